"""The content hash of docs/hashes.md, computed without lake: DuckDB reads the rows.

    python scripts/content_hash.py "ATTACH 'ducklake:sqlite:study/catalog.sqlite' AS l" "FROM l.dm"

The first argument is run, and each further one is a query whose hash is printed.
"""

import hashlib
import math
import struct
import sys
from typing import Any

import duckdb
from duck import connect
from duckdb.sqltypes import DuckDBPyType

NAMES = {
    "tinyint": "int8",
    "smallint": "int16",
    "integer": "int32",
    "bigint": "int64",
    "hugeint": "int128",
    "utinyint": "uint8",
    "usmallint": "uint16",
    "uinteger": "uint32",
    "ubigint": "uint64",
    "uhugeint": "uint128",
    "float": "float32",
    "double": "float64",
    "time with time zone": "timetz",
    "timestamp with time zone": "timestamptz",
}
TICKS = {
    "timestamp_s": "epoch_ms({}) // 1000",
    "timestamp_ms": "epoch_ms({})",
    "timestamp": "epoch_us({})",
    "timestamptz": "epoch_us({})",
    "timestamp_ns": "epoch_ns({})",
}
DAY = 86_400_000_000
Columns = list[tuple[str, DuckDBPyType]]


def type_name(of: DuckDBPyType) -> str:
    if of.id == "decimal" or str(of) == "JSON":
        return str(of).lower()
    return NAMES.get(of.id, of.id)


def members(of: DuckDBPyType) -> Columns:
    children: list[Any] = of.children if of.id in ("list", "map", "struct") else []
    return [(name if of.id == "struct" else "", own) for name, own in children]


def endless(value: str, ticks: str, limit: int) -> str:
    sign = f"CASE WHEN {value}::VARCHAR = 'infinity' THEN 1 ELSE -1 END"
    return f"CASE WHEN isinf({value}) THEN {sign} * {limit} ELSE {ticks} END"


def plain(value: str, of: DuckDBPyType, depth: int = 0) -> str:
    """SQL for a value in a form that reaches Python without loss."""
    name, own, item = type_name(of), [member[1] for member in members(of)], f"x{depth}"
    if name == "list":
        return f"list_transform({value}, lambda {item}: {plain(item, own[0], depth + 1)})"
    if name == "map":
        key = plain(f"{item}.key", own[0], depth + 1)
        entry = f"row({key}, {plain(f'{item}.value', own[1], depth + 1)})"
        return f"list_transform(map_entries({value}), lambda {item}: {entry})"
    if name == "struct":
        fields = (
            plain(f"struct_extract_at({value}, {n + 1})", t, depth) for n, t in enumerate(own)
        )
        return f"CASE WHEN {value} IS NOT NULL THEN row({', '.join(fields)}) END"
    if name == "interval":
        parts = ("year", "month", "day", "hour", "minute", "microsecond")
        listed = ", ".join(f"date_part('{part}', {value})" for part in parts)
        return f"CASE WHEN {value} IS NOT NULL THEN [{listed}] END"
    if name in TICKS:
        return endless(value, TICKS[name].format(value), 2**63 - 1)
    if name == "date":
        return endless(value, f"{value} - DATE '1970-01-01'", 2**31 - 1)
    if name == "time":
        return f"epoch_us({value})"
    if name == "timetz":
        offset = f"date_part('timezone', {value}) * 1000000"
        return f"(epoch_us({value}::TIME) - {offset} + {DAY}) % {DAY}"
    if name.startswith("decimal"):
        return f"replace({value}::VARCHAR, '.', '')::HUGEINT"
    return value


def count(number: int) -> bytes:
    return number.to_bytes(8, "big")


def counted(data: bytes) -> bytes:
    return count(len(data)) + data


def integer(number: int) -> bytes:
    return number.to_bytes(16, "big", signed=number < 0)


def payload(value: Any, of: DuckDBPyType) -> bytes:
    name, own = type_name(of), [member[1] for member in members(of)]
    if name == "list":
        return count(len(value)) + b"".join(encode(element, own[0]) for element in value)
    if name == "map":
        return count(len(value)) + b"".join(encode_row(entry, own) for entry in value)
    if name == "struct":
        return encode_row(value, own)
    if name == "interval":
        years, months, days, hours, minutes, micros = value
        micros += (hours * 60 + minutes) * 60_000_000
        return integer(years * 12 + months) + integer(days) + integer(micros)
    if name == "boolean":
        return bytes([value])
    if name.startswith("float"):
        if math.isnan(value):
            return bytes.fromhex("7ff8000000000000")
        return struct.pack(">d", value if value != 0 else 0.0)
    if name in ("varchar", "json"):
        return counted(value.encode())
    if name == "blob":
        return counted(value)
    return integer(value.int if name == "uuid" else value)


def encode(value: Any, of: DuckDBPyType) -> bytes:
    return b"\x00" if value is None else b"\x01" + payload(value, of)


def encode_row(values: Any, types: list[DuckDBPyType]) -> bytes:
    return b"".join(encode(value, of) for value, of in zip(values, types, strict=True))


def encode_columns(columns: Columns) -> bytes:
    return count(len(columns)) + b"".join(
        counted(name.encode()) + counted(type_name(of).encode()) + encode_columns(members(of))
        for name, of in columns
    )


def content_hash(relation: duckdb.DuckDBPyRelation) -> str:
    names, types = relation.columns, relation.types
    renamed = relation.project(", ".join(f"#{n + 1} AS c{n}" for n in range(len(names))))
    rows = renamed.project(", ".join(plain(f"c{n}", of) for n, of in enumerate(types))).fetchall()
    digests = sorted(hashlib.sha256(encode_row(row, types)).digest() for row in rows)
    header = b"lake content hash 1\n" + encode_columns(list(zip(names, types))) + count(len(rows))
    return hashlib.sha256(header + b"".join(digests)).hexdigest()


def main() -> None:
    connection = connect()
    connection.execute(sys.argv[1])
    for query in sys.argv[2:]:
        print(content_hash(connection.sql(query)))


if __name__ == "__main__":
    main()
