"""Uses `lake serve` through the ADBC driver, as its users do. It fails if anything is not as expected.

flight_sql.py flow|driver|crowd URL TOKENS_AS_JSON [ARGUMENT...]
"""

import contextlib
import datetime
import decimal
import json
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped, unused-ignore]
import pyreadstat
from adbc_driver_flightsql import DatabaseOptions, dbapi
from adbc_driver_manager.dbapi import Connection, Error

URL = sys.argv[2]
TOKENS: dict[str, str] = json.loads(sys.argv[3])


def connect(user: str, autocommit: bool = False) -> Connection:
    header = {DatabaseOptions.AUTHORIZATION_HEADER.value: f"Bearer {TOKENS.get(user, user)}"}
    return dbapi.connect(URL, db_kwargs=header if user else {}, autocommit=autocommit)


def rows(connection: Connection, sql: str, values: Any = None) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        return cursor.execute(sql, values).fetchall()


def check(found: object, expected: object) -> None:
    if found != expected:
        raise AssertionError(f"expected {expected!r}, found {found!r}")


def refused(words: str, work: Callable[[], object]) -> None:
    try:
        work()
    except Error as error:
        check(words if words in str(error) else str(error), words)
    else:
        raise AssertionError(f"no error with {words!r}")


def labelled(path: Path) -> Any:
    columns, about = pyreadstat.read_xport(str(path), output_format="dict")
    types = {"string": pa.string(), "double": pa.float64()}
    fields = [
        pa.field(name, types[about.readstat_variable_types[name]], metadata={"label": label or ""})
        for name, label in about.column_names_to_labels.items()
    ]
    return pa.Table.from_pydict(columns, pa.schema(fields))


def flow(scripts: str, transfer: str) -> None:
    """The demo's scripts, each by the author that it names, with bronze sent as Arrow."""
    for path in sorted(Path(scripts).glob("[1-8]_*.sql")):
        script = path.read_text()
        author = re.findall(r"set_commit_message\('([^']*)'", script)[0]
        body = script[script.index("BEGIN;") + len("BEGIN;") : script.index("COMMIT;")]
        # Whatever the client says.
        body = body.replace(f"set_commit_message('{author}'", "set_commit_message('Someone Else'")
        load = r"CREATE TABLE bronze\.(\w+) AS FROM 'transfer/.*';"
        with connect(author) as connection, connection.cursor() as cursor:
            for domain in re.findall(load, body):
                table = labelled(Path(transfer, f"{domain}.xpt"))
                check(cursor.adbc_ingest(domain, table, db_schema_name="bronze"), len(table))
            cursor.execute(re.sub(load, "", body))
            connection.commit()
    with connect("Analyst") as connection, connection.cursor() as cursor:
        schema = cursor.execute("SELECT USUBJID, AGE FROM gold.adsl").fetch_arrow_table().schema
        check(schema.field("AGE").metadata[b"label"], b"Age")
        refused("closed to Analyst", lambda: cursor.execute("FROM bronze.dm"))


def parameters(connection: Connection) -> None:
    rows(connection, "CREATE TABLE t (id INTEGER, name VARCHAR, day DATE, dose DECIMAL(6, 2))")
    day, dose = datetime.date(2026, 3, 1), decimal.Decimal("2.50")
    given = [(1, "O'Brien; DROP TABLE t", day, dose), (2, None, None, None)]
    with connection.cursor() as cursor:
        cursor.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", given)
        check(cursor.rowcount, 2)
        check(cursor.execute("UPDATE t SET dose = dose WHERE id = ?", (1,)).rowcount, 1)
        bad = [(3, "x", "2026-01-01", 1), (4, "x", "no date", 1)]
        refused("no date", lambda: cursor.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", bad))
    check(rows(connection, "FROM t ORDER BY id"), given)
    check(rows(connection, "SELECT id FROM t WHERE day = $1", ("2026-03-01",)), [(1,)])
    check(rows(connection, "SELECT $a - $b", pa.record_batch({"b": [1], "a": [10]})), [(9,)])
    refused("has 2, and 1", lambda: rows(connection, "SELECT ?, ?", (1,)))


def transactions(other: Connection) -> None:
    def count() -> Any:
        return rows(other, "SELECT count(*) FROM t")[0][0]

    with connect("Writer") as connection, connection.cursor() as cursor:
        cursor.execute("CREATE TEMP TABLE mine AS SELECT 1 AS n")
        connection.commit()
        # The driver prepares this once, and runs it in three transactions.
        for end, after in [
            (connection.commit, 3),
            (connection.rollback, 3),
            (connection.commit, 4),
        ]:
            before = count()
            cursor.execute("INSERT INTO t (id) FROM mine")
            check(count(), before)
            end()
            check(count(), after)
        cursor.adbc_ingest("t", pa.table({"id": [7]}), mode="append")
        connection.rollback()
        check(count(), 4)

        cursor.execute("UPDATE t SET name = 'ours'")
        rows(other, "UPDATE t SET name = 'theirs'")
        refused("conflict", lambda: cursor.execute("COMMIT"))
        check(rows(connection, "SELECT DISTINCT name FROM t"), [("theirs",)])

        cursor.execute("UPDATE t SET name = 'ours'")
        rows(other, "UPDATE t SET name = 'theirs'")
        refused("conflict", connection.commit)
        # The driver now has no transaction, and its user does not know.
        refused("commit has failed", lambda: cursor.execute("UPDATE t SET name = 'ours'"))
    refused("mine", lambda: rows(other, "FROM mine"))


def ingest(connection: Connection) -> None:
    table = pa.table({"n": [1, 2], "arm": pa.array(["A", "B"]).dictionary_encode()})
    with connection.cursor() as cursor:
        refused("there is no table", lambda: cursor.adbc_ingest("u", table, mode="append"))
        for mode, count in [("create", 2), ("append", 4), ("create_append", 6), ("replace", 2)]:
            check(cursor.adbc_ingest("u", table, mode=mode), 2)  # type: ignore[arg-type]
            check(rows(connection, "SELECT count(*), max(arm) FROM u"), [(count, "B")])
        refused("already exists", lambda: cursor.adbc_ingest("u", table))

        def breaks_off() -> Iterator[Any]:
            yield from table.to_batches() * 3
            raise OSError("the source has failed")

        reader = pa.RecordBatchReader.from_batches(table.schema, breaks_off())
        refused("the source has failed", lambda: cursor.adbc_ingest("u", reader, mode="append"))
        check(rows(connection, "SELECT count(*) FROM u"), [(2,)])
    with connect("Writer") as other, other.cursor() as cursor:
        reader = pa.RecordBatchReader.from_batches(table.schema, breaks_off())
        refused("the source has failed", lambda: cursor.adbc_ingest("u", reader, mode="append"))
        # It is refused unless it reaches the server before the upload does.
        with contextlib.suppress(Error):
            other.commit()
    check(rows(connection, "SELECT count(*) FROM u"), [(2,)])


def listings(connection: Connection) -> None:
    rows(connection, "CREATE VIEW v AS FROM u; COMMENT ON COLUMN u.arm IS 'Planned arm'")
    [catalog] = connection.adbc_get_objects().read_all().to_pylist()
    [schema] = catalog["catalog_db_schemas"]
    check((catalog["catalog_name"], schema["db_schema_name"]), ("lake", "main"))
    found = {own["table_name"]: own["table_type"] for own in schema["db_schema_tables"]}
    check(found, {"t": "TABLE", "u": "TABLE", "v": "VIEW"})
    arm = connection.adbc_get_table_schema("u").field("arm")
    check((arm.type, arm.metadata[b"label"]), (pa.string(), b"Planned arm"))
    check(connection.adbc_get_info()["vendor_name"], "lake")
    with connection.cursor() as cursor:
        check(cursor.adbc_execute_schema("SELECT n FROM v").names, ["n"])


def driver() -> None:
    with connect("Writer", autocommit=True) as connection:
        for part in (parameters, transactions, ingest, listings):
            part(connection)
    for user, why in [("", "there is no token"), ("lake1_guess", "the token is wrong")]:
        with connect(user, autocommit=True) as connection:
            refused(why, lambda: rows(connection, "SELECT 1"))
    with connect("Reader", autocommit=True) as connection, connection.cursor() as cursor:
        check(rows(connection, "SELECT count(*) FROM u"), [(2,)])
        refused("may only read", lambda: cursor.execute("DELETE FROM u"))
        refused("may only read", lambda: cursor.adbc_ingest("w", pa.table({"n": [1]})))
    login = {"username": "Writer", "password": TOKENS["Reader"]}
    with dbapi.connect(URL, db_kwargs=login) as connection:
        refused("Reader may only read", lambda: rows(connection, "DELETE FROM u"))


def crowd(rounds: str) -> None:
    """Each user adds to `t (who, n)` in three ways in each round, and 1 to `counter (n)` once."""

    def work(user: str) -> None:
        with connect(user, autocommit=True) as connection, connection.cursor() as cursor:
            for n in range(0, int(rounds) * 33, 33):
                cursor.execute("INSERT INTO t VALUES (?, ?)", (user, n))
                cursor.executemany("INSERT INTO t VALUES (?, ?)", [(user, n + 1), (user, n + 2)])
                table = pa.table({"who": [user] * 30, "n": range(n + 3, n + 33)})
                cursor.adbc_ingest("t", table, mode="append")
            cursor.execute("UPDATE counter SET n = n + 1")

    with ThreadPoolExecutor(len(TOKENS)) as threads:
        list(threads.map(work, TOKENS))


if __name__ == "__main__":
    modes: dict[str, Callable[..., None]] = {"flow": flow, "driver": driver, "crowd": crowd}
    modes[sys.argv[1]](*sys.argv[4:])
