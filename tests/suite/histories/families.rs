//! The types of the columns, each with the wider ones that it can become, and a few values.

pub(super) struct Family {
    pub(super) types: &'static [&'static str],
    /// In ascending order. Each is its text in the first type, and then in each wider one if that differs.
    values: &'static [&'static str],
}

impl Family {
    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    pub(super) fn text(&self, value: usize, stage: usize) -> &'static str {
        self.values[value].split(" → ").take(stage + 1).last().unwrap()
    }

    pub(super) fn is_nested(&self) -> bool {
        self.values[0].starts_with(['[', '{'])
    }

    pub(super) fn is_time(&self) -> bool {
        self.types[0] == "DATE" || self.types[0].starts_with("TIMESTAMP")
    }
}

const fn family(types: &'static [&'static str], values: &'static [&'static str]) -> Family {
    Family { types, values }
}

/// Left out: 128-bit integers, which DuckDB writes as doubles; `-0.0` beside `0.0` and `30 days` beside
/// `1 month`, which its Parquet writer takes for one value; text with NUL, after which its table bounds
/// are wrong; and structs with quotes or dates, which it cannot read back when it has inlined them.
pub(super) const FAMILIES: &[Family] = &[
    family(&["TINYINT", "INTEGER", "BIGINT"], &["-128", "-1", "0", "9", "10", "127"]),
    family(&["INTEGER", "DOUBLE"], &["-2147483648 → -2147483648.0", "2 → 2.0", "100 → 100.0"]),
    family(
        &["UTINYINT", "SMALLINT", "DECIMAL(9,1)"],
        &["0 → 0 → 0.0", "7 → 7 → 7.0", "255 → 255 → 255.0"],
    ),
    family(&["UBIGINT"], &["0", "5", "9223372036854775808", "18446744073709551615"]),
    family(&["BOOLEAN", "INTEGER"], &["false → 0", "true → 1"]),
    family(&["FLOAT", "DOUBLE"], &["-1.5", "0.1 → 0.10000000149011612", "0.25", "1024.0"]),
    family(&["DOUBLE"], &["-inf", "-2.5", "0.0", "1e-20", "2.5", "1e+100", "nan"]),
    family(
        &["DECIMAL(4,1)", "DECIMAL(18,2)", "DECIMAL(30,3)"],
        &["-999.9 → -999.90 → -999.900", "9.5 → 9.50 → 9.500", "10.0 → 10.00 → 10.000"],
    ),
    family(&["VARCHAR"], &["", " a/b=c%20 ", "NULL ", "it's", "z\\\"", "é日本"]),
    family(&["BLOB"], &["", "\\x00\\x01", "ab", "\\xFF"]),
    family(
        &["DATE", "TIMESTAMP"],
        &[
            "1969-12-31 → 1969-12-31 00:00:00",
            "2024-02-29 → 2024-02-29 00:00:00",
            "2025-02-01 → 2025-02-01 00:00:00",
        ],
    ),
    family(
        &["TIMESTAMP_S", "TIMESTAMP"],
        &["1900-01-01 00:00:00", "2024-03-01 23:59:59", "2024-03-02 00:00:00"],
    ),
    family(
        &["TIMESTAMP_NS"],
        &["1970-01-01 00:00:00", "2024-03-01 01:02:03.000000004", "2200-01-01 00:00:00"],
    ),
    family(
        &["TIMESTAMPTZ"],
        &["1969-12-31 23:59:59.5+00", "2024-06-30 22:00:00+00", "2024-07-01 00:00:00+00"],
    ),
    family(&["TIME"], &["00:00:00", "09:30:00.25", "23:59:59"]),
    family(&["INTERVAL"], &["00:00:01.5", "3 days", "1 year 2 months"]),
    family(
        &["UUID"],
        &[
            "00000000-0000-0000-0000-000000000001",
            "7fffffff-0000-0000-0000-000000000000",
            "f0000000-0000-0000-0000-00000000000a",
        ],
    ),
    family(&["INTEGER[]", "BIGINT[]"], &["[]", "[1, NULL]", "[3]"]),
    family(&["VARCHAR[]"], &["[]", "['', a b]", "['x,y']"]),
    family(&["MAP(VARCHAR, INTEGER)"], &["{}", "{a=1, b=NULL}"]),
    family(
        &[
            "STRUCT(a INTEGER, b VARCHAR)",
            "STRUCT(a BIGINT, b VARCHAR, c DOUBLE)",
            "STRUCT(a BIGINT, c DOUBLE)",
        ],
        &[
            "{'a': 1, 'b': x} → {'a': 1, 'b': x, 'c': NULL} → {'a': 1, 'c': NULL}",
            "{'a': NULL, 'b': y} → {'a': NULL, 'b': y, 'c': NULL} → {'a': NULL, 'c': NULL}",
        ],
    ),
];
