"""Loads, changes and compacts a large table under a memory limit, and prints each step's peak.

    python3 scripts/memory.py target/release/lake [GIGABYTES] [LIMIT]

It needs about seven times the table's size in the temporary folder.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Hashes, so that Parquet cannot make the table any smaller.
TEXTS = ", ".join(f"sha256((range + {n})::VARCHAR) AS text{n}" for n in range(3))
ROW_BYTES = 196
MERGE = """MERGE INTO t USING (FROM t WHERE id % 2 = 0) s USING (id)
    WHEN MATCHED THEN UPDATE SET version = t.version + 1, text0 = s.text1"""
TOTALS = "SELECT count(*), count(DISTINCT id), sum(version), sum(rowid - id) FROM t"


def run(command: list[str], folder: str) -> tuple[str, int, float]:
    """The last line that it prints, its peak resident bytes, and its seconds."""
    started = time.monotonic()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        lines = process.stdout.read().splitlines()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {command}")
    unit = 1 if sys.platform == "darwin" else 1024
    return lines[-1] if lines else "", usage.ru_maxrss * unit, time.monotonic() - started


def main() -> None:
    binary = str(Path(sys.argv[1]).resolve())
    gigabytes = float(sys.argv[2]) if len(sys.argv) > 2 else 5.0
    limit = sys.argv[3] if len(sys.argv) > 3 else "1GB"
    rows = int(gigabytes * 1e9 / ROW_BYTES) // 100 * 100
    source = f"SELECT range AS id, 0 AS version, {TEXTS} FROM range({rows})"
    steps = {
        "Create the lake": ["init", "study"],
        "Write the CSV file": ["sql", f"COPY ({source}) TO 't.csv'"],
        "Import it": ["import", "t.csv"],
        "Update 1% of the rows": ["sql", "UPDATE t SET version = 1 WHERE id % 100 = 0"],
        "MERGE half of the rows": ["sql", MERGE],
        "Write a tenth of the keys": [
            "sql",
            "COPY (SELECT id, 3 AS version, text0 FROM t WHERE id % 10 = 1) TO 'fix.parquet'",
        ],
        "Apply them": ["apply", "t", "fix.parquet", "--by", "id", "--mode", "update"],
        "Choose a sort key": [
            "sql",
            "ALTER TABLE t SET SORTED BY (text2); ALTER TABLE t SET (target_file_size = '100GB')",
        ],
        "Compact to one sorted file": ["compact"],
        "Check the totals": ["sql", TOTALS],
    }
    with tempfile.TemporaryDirectory() as folder:
        options = ["--lake", "study", "--memory-limit", limit, "--format", "csv"]
        for name, arguments in steps.items():
            last, peak, seconds = run([binary, *arguments, *options], folder)
            if arguments[0] == "import":
                Path(folder, "t.csv").unlink()
            stored = sum(file.stat().st_size for file in Path(folder).glob("study/**/*.parquet"))
            print(f"{name}: {peak / 1e6:.0f} MB, {seconds:.0f} s, {stored / 1e9:.2f} GB stored")
            sys.stdout.flush()
        expected = f"{rows},{rows},{rows // 100 + rows // 2 + rows // 10 * 3},0"
        if last != expected:
            sys.exit(f"the totals are {last}, and not {expected}")


if __name__ == "__main__":
    main()
