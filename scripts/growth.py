"""Times the same work in a lake and in one with ten times as much of something.

    python3 scripts/growth.py target/release/lake [ARGUMENTS OF lake init...]

Without such arguments, each lake is a folder. In them, NAME stands for a new name.
"""

import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path

BINARY = str(Path(sys.argv[1]).resolve())
CREATE = "CREATE TABLE t (id BIGINT, site BIGINT, note VARCHAR);"
SMALL = "CREATE TABLE small AS SELECT range AS id, 'v' AS note FROM range(100);"
ROWS = "SELECT range, range // 20, 'v' || range FROM range({}, {})"


def files(count: int) -> str:
    rows = ROWS.format(0, count * 20)
    return f"{CREATE} ALTER TABLE t SET PARTITIONED BY (site); INSERT INTO t {rows}; ALTER TABLE t RESET PARTITIONED BY;"


def snapshots(count: int) -> str:
    return CREATE + "".join(f"INSERT INTO t VALUES ({n}, 0, 'v');" for n in range(count))


def tables(count: int) -> str:
    return (
        CREATE
        + "BEGIN;"
        + "".join(CREATE.replace(" t ", f" t{n} ") for n in range(count))
        + "COMMIT;"
    )


def inlined(count: int) -> str:
    inserts = "".join(f"INSERT INTO t {ROWS.format(n, n + 1000)};" for n in range(0, count, 1000))
    return f"{CREATE} ALTER TABLE t SET (data_inlining_row_limit = 1000); {inserts}"


GROWN: dict[str, tuple[Callable[[int], str], int]] = {
    "snapshots": (snapshots, 2000),
    "files": (files, 6000),
    "tables": (tables, 500),
    "inlined rows": (inlined, 20_000),
}


def repeated(sql: str) -> list[str]:
    return ["sql", ";".join(sql.format(n) for n in range(20))]


WORK = {
    "Open, and read a small table": ["sql", "FROM small"],
    "20 inserts into it": repeated("INSERT INTO small VALUES ({}, 'w')"),
    "20 updates of it": repeated("UPDATE small SET note = 'x' WHERE id = {}"),
    "20 new tables": repeated("CREATE TABLE new{} (id INTEGER)"),
    "20 lookups in `t`": repeated("FROM t WHERE id = {} * 97"),
    "20 updates of `t`": repeated("UPDATE t SET note = 'x' WHERE id = {} * 97"),
    "Sum `t`": ["sql", "SELECT sum(id) FROM t"],
    "`log`": ["log"],
    "`verify`": ["verify"],
    "`checkpoint`": ["checkpoint"],
}


def run(arguments: list[str], folder: str, text: str = "") -> float:
    started = time.monotonic()
    done = subprocess.run(
        [BINARY, *arguments], cwd=folder, input=text, text=True, capture_output=True, check=False
    )
    if done.returncode != 0:
        sys.exit(done.stderr[-2000:])
    return time.monotonic() - started


def measure(setup: str) -> list[float]:
    name = f"l{uuid.uuid4().hex}"
    init = [word.replace("NAME", name) for word in sys.argv[2:] or ["NAME"]]
    with tempfile.TemporaryDirectory() as folder:
        run(["init", *init], folder)
        built = run(["sql", "--lake", init[0]], folder, SMALL + setup)
        return [built, *(run([*work, "--lake", init[0]], folder) for work in WORK.values())]


def main() -> None:
    columns = {
        f"{count:,} → {count * 10:,} {name}": [measure(setup(own)) for own in (count, count * 10)]
        for name, (setup, count) in GROWN.items()
    }
    print("| Seconds | " + " | ".join(columns) + " |")
    print("| --- " * (len(columns) + 1) + "|")
    for index, work in enumerate(["Make the lake", *WORK]):
        cells = [f"{small[index]:.2f} → {large[index]:.2f}" for small, large in columns.values()]
        print(f"| {work} | " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
