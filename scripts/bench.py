"""Gives the same SQL to lake and to DuckDB, in turn, on copies of lakes that DuckDB made.

    scripts/bench.sh [--runs N] [WORK...]

It checks that both give the same answers, and prints the medians as a table. lake is timed as a
whole process, and DuckDB from ATTACH on. LAKE_MEMORY_LIMIT holds for both.
"""

import argparse
import contextlib
import csv
import io
import json
import math
import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

Rows = list[list[str]]
ATTACH = "ATTACH 'ducklake:sqlite:lake/catalog.sqlite' AS lake (DATA_PATH '{}/lake/data'); USE lake"
TPCH = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
FILES, ROWS_IN_FILE = 2000, 100


@dataclass
class Work:
    title: str
    lake: str
    statements: list[str]
    # The table whose rows must be the same afterwards.
    changed: str | None = None
    counts_start: bool = False


@dataclass
class Run:
    seconds: float
    peak: int
    answers: Rows


def tpch_setup(scale: int) -> list[str]:
    return [
        "ATTACH 'generated.duckdb' AS generated",
        f"CALL dbgen(sf = {scale}, catalog = 'generated')",
        *(f"CREATE TABLE {table} AS FROM generated.{table}" for table in TPCH),
    ]


def setups() -> dict[str, list[str]]:
    rows = "SELECT range AS id, range % 97 AS site, 'v' || range AS note FROM range({}, {})"
    starts = range(0, FILES * ROWS_IN_FILE, ROWS_IN_FILE)
    create = "CREATE TABLE t (id BIGINT, site BIGINT, note VARCHAR)"
    return {
        "empty": [create],
        "wal": [create],
        "files": [create, *(f"INSERT INTO t {rows.format(n, n + ROWS_IN_FILE)}" for n in starts)],
        "tpch": [
            *tpch_setup(1),
            "COPY generated.lineitem TO 'lineitem.parquet'",
            "COPY generated.lineitem TO 'lineitem.csv'",
        ],
        "tpch10": tpch_setup(10),
    }


def works() -> dict[str, Work]:
    queries = run_duckdb(["SELECT query FROM tpch_queries() ORDER BY query_nr"]).answers[1:]
    tpch = [query.strip().rstrip(";") for (query,) in queries]
    inserts = [f"INSERT INTO t VALUES ({n}, {n % 97}, 'v{n}')" for n in range(300)]
    lookup = "SELECT * FROM t WHERE id = {}"
    update = "UPDATE orders SET o_comment = 'checked' WHERE o_orderkey = {}"
    merge = """MERGE INTO orders USING (SELECT range * 40 + 1 AS key FROM range(150000)) s
        ON o_orderkey = key WHEN MATCHED THEN UPDATE SET o_totalprice = o_totalprice + 1
        WHEN NOT MATCHED THEN INSERT (o_orderkey) VALUES (key)"""
    some = "UPDATE lineitem SET l_quantity = l_quantity + 1 WHERE l_partkey % 100 = 0"
    load = "CREATE TABLE loaded AS FROM 'lineitem.{}'"
    return {
        "inserts": Work("300 single-row inserts, a commit each", "empty", inserts, "t"),
        "wal": Work("The same in a catalog in WAL mode", "wal", inserts, "t"),
        "open": Work(
            "Start, open a lake of 2,000 snapshots and files, one lookup",
            "files",
            [lookup.format(123456)],
            counts_start=True,
        ),
        "lookups": Work(
            "200 lookups by key in that lake",
            "files",
            [lookup.format(n * 997) for n in range(200)],
        ),
        "compact": Work(
            "Merge its 2,000 files of 100 rows",
            "files",
            ["CALL ducklake_merge_adjacent_files('lake')"],
            "t",
        ),
        "updates": Work(
            "50 single-row updates of TPC-H `orders`",
            "tpch",
            [update.format(n * 96000 + 1) for n in range(50)],
            "orders",
        ),
        "merge": Work("MERGE 150,000 keys into `orders`", "tpch", [merge], "orders"),
        "update": Work("Update 1% of `lineitem`", "tpch", [some], "lineitem"),
        "parquet": Work(
            "Load `lineitem` from Parquet", "empty", [load.format("parquet")], "loaded"
        ),
        "csv": Work("Load `lineitem` from CSV", "empty", [load.format("csv")], "loaded"),
        "tpch": Work("The 22 TPC-H queries", "tpch", tpch),
        "scale10": Work("The 22 TPC-H queries at scale 10", "tpch10", tpch),
        **{f"q{n}": Work(f"TPC-H query {n}", "tpch", [sql]) for n, sql in enumerate(tpch, 1)},
    }


def in_duckdb(statements: list[str]) -> tuple[float, Rows]:
    # Only here: a process's peak of memory counts that of its parent.
    from duck import connect

    connection, answers = connect(), []
    if limit := os.environ.get("LAKE_MEMORY_LIMIT"):
        connection.execute("SET memory_limit = ?", [limit])
    started = time.monotonic()
    connection.execute(ATTACH.format(Path.cwd()))
    for statement in statements:
        result = connection.execute(statement)
        answers.append(([column[0] for column in result.description], result.fetchall()))
    connection.close()
    seconds = time.monotonic() - started
    rows = [row for names, found in answers for row in [names, *found]]
    return seconds, [["" if cell is None else str(cell) for cell in row] for row in rows]


def timed(command: list[str], text: str) -> tuple[float, int, str]:
    """Its seconds, its peak resident bytes, and what it prints, given `text` to read."""
    Path("input").write_text(text)
    with open("input") as source, open("output", "w") as out, open("errors", "w") as errors:
        started = time.monotonic()
        process = subprocess.Popen(command, stdin=source, stdout=out, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
    if status != 0:
        sys.exit(Path("errors").read_text())
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds, usage.ru_maxrss * unit, Path("output").read_text()


def run_duckdb(statements: list[str], counts_start: bool = False) -> Run:
    whole, peak, output = timed([sys.executable, __file__, "--duckdb"], json.dumps(statements))
    seconds, answers = json.loads(output)
    return Run(whole if counts_start else seconds, peak, answers)


def run_lake(binary: Path, statements: list[str]) -> Run:
    command = [str(binary), "sql", "--lake", "lake", "--format", "csv"]
    seconds, peak, output = timed(command, ";\n".join(statements))
    return Run(seconds, peak, [row for row in csv.reader(io.StringIO(output)) if row])


def fresh_copy(name: str) -> None:
    """Each lake is made and used in one place, since its catalog has the path of its data."""
    shutil.rmtree("lake", ignore_errors=True)
    if not Path(name).exists():
        Path("lake").mkdir()
        run_duckdb(setups()[name])
        Path("generated.duckdb").unlink(missing_ok=True)
        if name == "wal":
            with contextlib.closing(sqlite3.connect("lake/catalog.sqlite")) as catalog:
                catalog.execute("PRAGMA journal_mode = WAL")
        Path("lake").rename(name)
    # Data files never change, so a link is as good as a copy.
    shutil.copytree(name, "lake", copy_function=os.link)
    Path("lake/catalog.sqlite").unlink()
    shutil.copy(f"{name}/catalog.sqlite", "lake")
    os.sync()


def contents(table: str) -> Rows:
    """As DuckDB reads it, whoever wrote it."""
    return run_duckdb([f"SELECT count(*), sum(hash(t)) FROM {table} t"]).answers


def are_same(ours: Rows, theirs: Rows) -> bool:
    def is_same(a: str, b: str) -> bool:
        try:
            return a == b or ("." in a + b and math.isclose(float(a), float(b), rel_tol=1e-9))
        except ValueError:
            return False

    shapes = [[len(row) for row in rows] for rows in (ours, theirs)]
    cells = zip(*([cell for row in rows for cell in row] for rows in (ours, theirs)), strict=False)
    return shapes[0] == shapes[1] and all(is_same(a, b) for a, b in cells)


def compare(binary: Path, work: Work, runs: int) -> str:
    ours, theirs = [], []
    for _ in range(runs):
        fresh_copy(work.lake)
        ours.append(run_lake(binary, work.statements))
        found = contents(work.changed) if work.changed else ours[-1].answers
        fresh_copy(work.lake)
        theirs.append(run_duckdb(work.statements, work.counts_start))
        if not are_same(found, contents(work.changed) if work.changed else theirs[-1].answers):
            sys.exit(f"{work.title}: the answers differ")
    ratio = statistics.median(b.seconds / a.seconds for a, b in zip(ours, theirs, strict=True))
    times = [f"{statistics.median(run.seconds for run in own):.3f} s" for own in (ours, theirs)]
    peaks = [f"{max(run.peak for run in own) / 1e6:.0f} MB" for own in (ours, theirs)]
    return "| " + " | ".join([work.title, *times, f"{ratio:.1f}×", *peaks]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--folder", type=Path, required=True, help="keeps the lakes between runs")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("work", nargs="*", help="such as inserts, tpch, q9 or scale10")
    arguments = parser.parse_args()
    binary = arguments.binary.resolve()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.folder)
    fresh_copy("tpch")
    known = works()
    print("| Work | lake | DuckDB | Our speed over DuckDB's | lake's peak | DuckDB's peak |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in arguments.work or [name for name in known if not name.startswith(("q", "scale"))]:
        print(compare(binary, known[name], arguments.runs), flush=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["--duckdb"]:
        print(json.dumps(in_duckdb(json.load(sys.stdin))))
    else:
        main()
