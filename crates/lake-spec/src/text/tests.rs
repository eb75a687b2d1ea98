//! The expected texts are those of DuckDB 1.5.5.

use crate::{Column, ColumnType, Time, Value};

fn column(type_name: &str) -> Column {
    Column::new("c", ColumnType::from_catalog_name(type_name))
}

fn record(fields: &[(&str, Column)]) -> Column {
    let fields = fields.iter().map(|(name, field)| field.clone().named(*name)).collect();
    Column::nested("c", ColumnType::Struct, fields)
}

fn text(text: &str) -> Value {
    Value::Text(text.into())
}

#[test]
fn text_is_read_and_written_as_duckdb_does() {
    for (type_name, input, expected) in [
        ("int32", "2.5", "3"),
        ("int32", " 1e2 ", "100"),
        ("int8", "-128", "-128"),
        (
            "int128",
            "-170141183460469231731687303715884105728",
            "-170141183460469231731687303715884105728",
        ),
        (
            "uint128",
            "340282366920938463463374607431768211455",
            "340282366920938463463374607431768211455",
        ),
        ("boolean", "yes", "true"),
        ("float64", "1e15", "1000000000000000.0"),
        ("float64", "1e16", "1e+16"),
        ("float64", "0.0001", "0.0001"),
        ("float64", "0.00001", "1e-05"),
        ("float64", "-Infinity", "-inf"),
        ("float32", "1.1", "1.1"),
        ("decimal(5,2)", "1.005", "1.01"),
        ("decimal(5,2)", "-.5", "-0.50"),
        ("date", "2020-01-01 00:30:00+02", "2020-01-01"),
        ("date", "12345-01-01", "12345-01-01"),
        ("date", "2024/2/29", "2024-02-29"),
        ("date", "-infinity", "-infinity"),
        ("time", "01:02:03+02", "01:02:03"),
        ("time", "24:00:00", "24:00:00"),
        ("timetz", "01:02:03+02", "23:02:03+00"),
        ("timestamp", "2020-01-01 00:00:00+02", "2020-01-01 00:00:00"),
        ("timestamp", "2020-01-01T00:00:00.1234567", "2020-01-01 00:00:00.123456"),
        ("timestamp_s", "2020-01-01 00:00:00.6", "2020-01-01 00:00:01"),
        ("timestamp_s", "1960-01-01 00:00:00.5", "1960-01-01 00:00:00"),
        ("timestamp_ms", "2020-01-01 00:00:00.1236", "2020-01-01 00:00:00.124"),
        ("timestamptz", "0044-03-15 (BC) 01:00:00", "0044-03-15 (BC) 01:00:00+00"),
        ("timestamptz", "2020-01-01 05:30:00+05:30", "2020-01-01 00:00:00+00"),
        ("interval", "1.5 days", "1 day 12:00:00"),
        ("interval", "1 week 2 mons ago", "-2 months -7 days"),
        ("interval", "-1 year 2 days -03:00:00", "-1 year 2 days -03:00:00"),
        ("interval", "0 months 3 days 5 microseconds", "3 days 00:00:00.000005"),
        ("blob", r#"a"'\x5C~"#, r"a\x22\x27\x5C~"),
    ] {
        let column = column(type_name);
        let value = Value::parse(input, &column).unwrap();
        assert_eq!(value.to_text(&column).unwrap(), expected, "{type_name} {input}");
    }
}

#[test]
fn text_that_does_not_fit_is_refused() {
    for (type_name, input) in [
        ("int8", "128"),
        ("uint8", "-1"),
        ("int32", ""),
        ("int32", "1e30000"),
        ("float32", "1e39"),
        ("decimal(3,1)", "99.95"),
        ("date", "2023-02-29"),
        ("date", "2023-13-01"),
        ("date", "01/02/2023"),
        ("time", "24:00:01"),
        ("timestamp_ns", "9999-01-01"),
        ("interval", "3 fortnights"),
        ("interval", "é"),
        ("json", "{"),
        ("blob", "é"),
    ] {
        assert!(Value::parse(input, &column(type_name)).is_err(), "{type_name} {input}");
    }
}

#[test]
fn days_count_from_1970() {
    let date = column("date");
    for (days, text) in [(0, "1970-01-01"), (17_486, "2017-11-16"), (-719_163, "0001-12-31 (BC)")] {
        assert_eq!(Value::parse(text, &date).unwrap(), Value::Date(days));
    }
    for days in (-800_000..800_000).step_by(97).chain([i32::MAX - 1, 1 - i32::MAX]) {
        let text = Value::Date(days).to_text(&date).unwrap();
        assert_eq!(Value::parse(&text, &date).unwrap(), Value::Date(days), "{text}");
    }
}

#[test]
fn snapshot_times_compare_as_instants() {
    let time = |text: &str| text.parse::<Time>().unwrap();
    assert!(time("2026-03-01 09:00:00+09") < time("2026-03-01T00:00:01Z"));
}

#[test]
fn strings_in_a_list_are_quoted_only_where_needed() {
    let list = Column::list("c", column("varchar"));
    let value = Value::List(vec![
        text(r"a\b"),
        text(r"a'b\"),
        text("null"),
        Value::Null,
        text(" a"),
        text("a b"),
        text(""),
    ]);
    let expected = r"[a\b, 'a\'b\\', 'null', NULL, ' a', a b, '']";
    assert_eq!(value.to_text(&list).unwrap(), expected);
    assert_eq!(Value::parse(expected, &list).unwrap(), value);
}

#[test]
fn an_inlined_struct_is_read_in_both_of_its_forms() {
    let column = record(&[
        ("s", column("varchar")),
        ("d", column("date")),
        ("l", Column::list("l", column("varchar"))),
    ]);
    let value =
        Value::Struct(vec![text(r"it's \\"), Value::Date(1), Value::List(vec![text("c,'d")])]);
    let sql = r"{'s': 'it''s \\', 'd': CAST('1970-01-02' AS DATE), 'l': ['c,\'d']}";
    assert_eq!(Value::parse_inlined(sql, &column).unwrap(), value);

    let value = Value::Struct(vec![text(r"a,\\b"), Value::Null, Value::Null]);
    let ours = value.to_inlined_text(&column).unwrap();
    assert_eq!(Value::parse_inlined(&ours, &column).unwrap(), value);
}

#[test]
fn a_list_of_json_keeps_its_quotes() {
    let list = Column::list("c", column("json"));
    let value = Value::parse(r#"[{"a":"]"}, "x", null, NULL]"#, &list).unwrap();
    let expected = vec![text(r#"{"a":"]"}"#), text(r#""x""#), text("null"), Value::Null];
    assert_eq!(value, Value::List(expected));
}
