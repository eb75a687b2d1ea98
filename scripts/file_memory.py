"""Exports and imports a small and a large table in each format, and prints the peaks of memory.

python3 scripts/file_memory.py target/release/lake
"""

import sys
import tempfile
from pathlib import Path

from memory import run

# About 100 bytes in CSV.
COLUMNS = """range AS ID, range / 7 AS DOSE, DATE '2020-01-01' + (range % 999)::INTEGER AS DAY,
    sha256(range::VARCHAR) AS TEXT"""
FILES = ["t.csv", "t.csv.zst", "t.json", "t.jsonl", "t.dsjc", "t.xpt", "t.parquet", "t.arrow"]
SIZES = [1_000_000, 10_000_000]
# A sheet holds no more.
SHEET_SIZES = [100_000, 1_000_000]


def measure(binary: str, file: str, rows: int) -> str:
    with tempfile.TemporaryDirectory() as folder:

        def lake(*arguments: str) -> tuple[str, int, float]:
            return run([binary, *arguments, "--lake", "study", "--format", "csv"], folder)

        lake("init")
        lake("sql", f"CREATE TABLE source AS SELECT {COLUMNS} FROM range({rows})")
        written, read = lake("export", "source", file), lake("import", file)
        totals = lake("sql", "SELECT count(*), sum(ID::BIGINT) FROM t")[0]
        if totals != f"{rows},{rows * (rows - 1) // 2}":
            sys.exit(f"{file} came back with the totals {totals}")
        size = Path(folder, file).stat().st_size
    steps = [f"{peak / 1e6:.0f} MB in {seconds:.0f} s" for _, peak, seconds in (written, read)]
    return f"{file}, {rows} rows, {size / 1e6:.0f} MB: export {steps[0]}, import {steps[1]}"


if __name__ == "__main__":
    for name in sys.argv[2:] or [*FILES, "t.xlsx"]:
        for count in SHEET_SIZES if name.endswith(".xlsx") else SIZES:
            print(measure(str(Path(sys.argv[1]).resolve()), name, count), flush=True)
