"""Runs each make.sql in real DuckDB, and records what DuckDB reads at every snapshot."""

import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from duck import Row, connect, rows

ATTACH = "ATTACH 'ducklake:sqlite:catalog.sqlite' AS lake (DATA_PATH 'data/'{}); USE lake"


def quote(name: str | None) -> str:
    return '"' + str(name).replace('"', '""') + '"'


def read_snapshot(snapshot: int, truths: dict[str, list[Row]]) -> dict[str, object]:
    """Every table at a snapshot, with its rows' ids first. A variant column is left out."""
    tables: dict[str, object] = {}
    with connect() as duck:
        duck.execute(ATTACH.format(f", SNAPSHOT_VERSION {snapshot}"))
        # A rewrite narrows the table's bounds, and ORDER BY then garbles older snapshots' values.
        duck.execute("SET disabled_optimizers = 'statistics_propagation'")
        listing = "SELECT schema_name, table_name, comment, table_oid FROM duckdb_tables()"
        for schema, name, comment, oid in rows(duck, f"{listing} WHERE database_name = 'lake'"):
            table = f"{quote(schema)}.{quote(name)}"
            columns = rows(
                duck,
                "SELECT column_name, data_type, comment FROM duckdb_columns() "
                f"WHERE table_oid = {oid} AND database_name = 'lake' ORDER BY column_index",
            )
            readable = ", ".join(
                f"ST_AsWKB({quote(column)})" if kind == "GEOMETRY" else quote(column)
                for column, kind, _ in columns
                if kind != "VARIANT"
            )
            query = f"SELECT rowid, snapshot_id, {readable} FROM {table} ORDER BY 1"
            if name in truths:
                found = [row for row in truths[name] if int(str(row[1])) <= snapshot]
            else:
                found = rows(duck, query)
            tables[table] = {"comment": comment, "columns": columns, "rows": found}
    return tables


def regenerate(folder: Path) -> None:
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name != "make.sql":
            path.unlink()
    os.chdir(folder)
    with connect() as duck:
        duck.execute("CREATE SCHEMA memory.truth;" + ATTACH.format(""))
        duck.execute(Path("make.sql").read_text(encoding="utf-8"))
        snapshots = rows(
            duck,
            "SELECT snapshot_id, snapshot_time, schema_version, changes, author, commit_message, "
            "commit_extra_info FROM lake.snapshots() ORDER BY snapshot_id",
        )
        names = rows(duck, "SELECT table_name FROM duckdb_tables() WHERE schema_name = 'truth'")
        truths = {str(name): rows(duck, f"FROM memory.truth.{name}") for (name,) in names}

    # A table is recorded again only when it has changed, and as null when it is gone.
    lines = []
    before: dict[str, object] = {}
    for snapshot in snapshots:
        now = read_snapshot(int(str(snapshot[0])), truths)
        changed = {
            name: now.get(name) for name in {**before, **now} if now.get(name) != before.get(name)
        }
        lines.append(json.dumps({"snapshot": snapshot, "tables": changed}, ensure_ascii=False))
        before = now
    Path("expected.jsonl").write_text("\n".join(lines) + "\n", encoding="utf-8")
    with closing(sqlite3.connect("catalog.sqlite")) as catalog:
        catalog.executescript("PRAGMA page_size = 512; VACUUM")


def main() -> None:
    root = Path(__file__).resolve().parent
    for name in sys.argv[1:] or sorted(path.parent.name for path in root.glob("*/make.sql")):
        print(name, flush=True)
        regenerate(root / name)


if __name__ == "__main__":
    main()
