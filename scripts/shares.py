"""Runs the 22 TPC-H queries on three workers on loopback, and prints what each has done.

    shares.py BINARY LAKE

It needs the packages in requirements.txt. The lake has the TPC-H tables, as bench.py makes them.
"""

import os
import re
import secrets
import subprocess
import sys
from collections import Counter, defaultdict
from contextlib import ExitStack

from duck import connect

WORK = re.compile(r"Worker (\S+): tasks=(\d+), files_read=(\d+), rows_read=(\d+)")


def start_worker(binary: str, stack: ExitStack) -> str:
    command = [binary, "cluster", "worker", "--listen", "127.0.0.1:0"]
    worker = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
    stack.callback(worker.terminate)
    first = next(iter(worker.stderr or []), "")
    return first.split()[-1] if first.startswith("Working at") else sys.exit(first)


def main(binary: str, lake: str) -> None:
    os.environ["LAKE_CLUSTER_TOKEN"] = secrets.token_hex()
    queries = connect().execute("SELECT query FROM tpch_queries() ORDER BY query_nr").fetchall()
    done: dict[str, Counter[str]] = defaultdict(Counter)
    with ExitStack() as stack:
        urls = [start_worker(binary, stack) for _ in range(3)]
        command = [binary, "sql", "--lake", lake, "--format", "csv", "--workers", ",".join(urls)]
        for (query,) in queries:
            plan = subprocess.check_output([*command, f"EXPLAIN ANALYZE {query}"], text=True)
            for url, tasks, files, rows in WORK.findall(plan):
                done[url].update(queries=int(files != "0"), tasks=int(tasks), rows=int(rows))
    total = sum(own["rows"] for own in done.values())
    print("| Worker | Queries in which it read files | Tasks | Rows read | Share |")
    print("| --- | --- | --- | --- | --- |")
    for number, url in enumerate(urls, 1):
        queries_read, tasks, rows = (done[url][name] for name in ("queries", "tasks", "rows"))
        print(f"| {number} | {queries_read} | {tasks} | {rows:,} | {rows / total:.1%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
