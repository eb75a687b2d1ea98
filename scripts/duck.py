"""Real DuckDB for the tests.

As a program it answers one JSON string of SQL per line of input with one line of JSON:
{"rows": [[text or null, ...], ...]} or {"error": message}. Its arguments are further extensions.
"""

import json
import sys
from importlib.resources import files

import duckdb

Row = list[str | None]


def load(connection: duckdb.DuckDBPyConnection, name: str) -> None:
    folder = files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
    connection.load_extension(str(folder / f"{name}.duckdb_extension"))


def connect() -> duckdb.DuckDBPyConnection:
    """Starts DuckDB with the extensions from their wheels, and downloads nothing."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name in ("sqlite_scanner", "ducklake", "tpch"):
        load(connection, name)
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def rows(connection: duckdb.DuckDBPyConnection, sql: str) -> list[Row]:
    """Runs statements, and returns the rows of the last as DuckDB's own text."""
    result = connection.sql(sql)
    if result is None:
        return []
    casts = ", ".join(f"CAST(#{n + 1} AS VARCHAR)" for n in range(len(result.columns)))
    return [list(row) for row in result.project(casts).fetchall()]


def main() -> None:
    connection = connect()
    for name in sys.argv[1:]:
        load(connection, name)
    for line in sys.stdin:
        try:
            answer = json.dumps({"rows": rows(connection, json.loads(line))})
        except duckdb.Error as error:
            answer = json.dumps({"error": str(error)})
        print(answer, flush=True)


if __name__ == "__main__":
    main()
