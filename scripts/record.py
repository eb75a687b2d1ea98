"""Records real DuckDB's answers in tests/sql/*.test. tests/sql/README.md has the format."""

import argparse
import difflib
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from duck import Row, connect, rows

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "sql"
ANSWER = re.compile(r"error$|[:=>] ")
QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
BRACKETED = re.compile(r"\([^()]*\)")

Connection = duckdb.DuckDBPyConnection


def entries(text: str) -> Iterator[str]:
    """Each line with its indented continuations, and without the old answers."""
    for entry in re.split(r"\n(?! )", text.removesuffix("\n")):
        if not ANSWER.match(entry):
            yield entry


def cell(text: str | None) -> str:
    if text is None:
        return "NULL"
    is_plain = text.isprintable() and text == text.strip(' "') and " | " not in f" {text} "
    if is_plain and text not in ("", "NULL"):
        return text
    return json.dumps(text, ensure_ascii=False).replace("|", "\\u007c")


def line(row: Row) -> str:
    return " | ".join(map(cell, row))


def is_ordered(sql: str) -> bool:
    """Whether the query has an ORDER BY outside all brackets."""
    sql = QUOTED.sub("", sql)
    while BRACKETED.search(sql):
        sql = BRACKETED.sub("", sql)
    return re.search(r"\bORDER\s+BY\b", sql, re.IGNORECASE) is not None


def columns(duck: Connection, sql: str) -> tuple[Row, Row]:
    """The names and the types of a query's columns."""
    try:
        described = rows(duck, f"DESCRIBE {sql}")
    except duckdb.Error:
        # DESCRIBE takes only plain queries.
        result = duck.sql(sql)
        return list(result.columns), [str(kind) for kind in result.types]
    return [row[0] for row in described], [row[1] for row in described]


def query_answer(duck: Connection, sql: str) -> list[str]:
    found = [line(row) for row in rows(duck, sql)]
    body = [f"> {row}" for row in found] if is_ordered(sql) else [f"= {r}" for r in sorted(found)]
    return [f": {line(header)}" for header in columns(duck, sql)] + body


def expression_answer(duck: Connection, expression: str, table: str) -> list[str]:
    sql = f"SELECT {expression} AS v"
    if table != "nothing":
        sql += f" FROM {table} ORDER BY id"
    values = [value for (value,) in rows(duck, sql)]
    _, (kind,) = columns(duck, sql)
    return [f"= {line([kind, *values])}"]


def record(duck: Connection, text: str, explain: bool) -> Iterator[str]:
    table = "nothing"
    for entry in entries(text):
        yield entry
        word, _, rest = entry.partition(" ")
        if not entry or entry.startswith("#"):
            continue
        if word == "load":
            duck.execute((FOLDER / "tables" / f"{rest}.sql").read_text(encoding="utf-8"))
            continue
        if word == "over":
            table = rest
            continue
        try:
            if word == "do":
                duck.execute(rest)
            elif word == "?":
                yield from expression_answer(duck, rest, table)
            else:
                yield from query_answer(duck, entry)
        except (duckdb.InternalException, duckdb.FatalException):
            # A fault in DuckDB is no answer to hold another engine to.
            print(entry, file=sys.stderr)
            raise
        except duckdb.Error as error:
            if explain:
                print(f"{entry}\n    {str(error).splitlines()[0]}")
            yield "error"


def refreshed(text: str, explain: bool) -> str:
    with TemporaryDirectory() as folder, connect() as duck:
        place = folder.replace("'", "''")
        duck.execute(
            f"ATTACH 'ducklake:sqlite:{place}/catalog.sqlite' AS lake (DATA_PATH '{place}/data/');"
            "USE lake; SET threads = 1"
        )
        return "".join(f"{entry}\n" for entry in record(duck, text, explain))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="by default, all of them")
    parser.add_argument("--check", action="store_true", help="print changes, and write nothing")
    parser.add_argument("--explain", action="store_true", help="print why DuckDB refuses a case")
    options = parser.parse_args()
    is_stale = False
    for path in options.files or sorted(FOLDER.glob("*.test")):
        old = path.read_text(encoding="utf-8")
        new = refreshed(old, options.explain)
        if not options.check:
            path.write_text(new, encoding="utf-8", newline="\n")
        elif new != old:
            is_stale = True
            sides = old.splitlines(keepends=True), new.splitlines(keepends=True)
            sys.stdout.writelines(difflib.unified_diff(*sides, path.name, "DuckDB", n=1))
    return int(is_stale)


if __name__ == "__main__":
    sys.exit(main())
