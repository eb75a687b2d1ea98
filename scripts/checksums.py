"""Measures what checksums add to a scan, and the time and memory of a content hash and a verify.

    python3 scripts/checksums.py target/release/lake

The same files are read by the lake that wrote them, which checks them, and by one that has only
registered them, which does not.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from memory import run

ROWS = 20_000_000
RUNS = 21
TABLE = f"""CREATE TABLE t AS SELECT range AS id, range * 7919 % 1000 AS code, random() AS x,
    md5(range::VARCHAR) AS text FROM range({ROWS})"""
SCANS = {
    "All columns": "SELECT sum(id), sum(code), sum(x), max(text) FROM t",
    "A column of few values": "SELECT sum(code) FROM t",
    "A column of random doubles": "SELECT sum(x) FROM t",
}


def main() -> None:
    binary = str(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as folder:

        def lake(name: str, *arguments: str) -> tuple[str, int, float]:
            return run([binary, "--lake", name, *arguments], folder)

        lake("checked", "init")
        lake("checked", "sql", TABLE)
        files = sorted(Path(folder).glob("checked/**/*.parquet"))
        print(f"{ROWS} rows, {sum(file.stat().st_size for file in files) / 1e6:.0f} MB")
        lake("plain", "init")
        lake("plain", "import", *map(str, files), "--into", "t", "--in-place")
        for title, query in SCANS.items():
            pairs = [
                [lake(name, "sql", query)[2] for name in ("checked", "plain")] for _ in range(RUNS)
            ]
            checked, plain = (statistics.median(times) for times in zip(*pairs))
            print(f"{title}: {checked:.3f} s, {plain:.3f} s unchecked, {checked / plain - 1:+.1%}")
        for arguments in (["hash", "t", "--memory-limit", "200MB"], ["verify"]):
            _, peak, seconds = lake("checked", *arguments)
            print(f"{' '.join(arguments)}: {seconds:.1f} s, {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
