//! SAS numbers: IBM floating point, and the formats that make dates and times of them.

use lake_spec::{ColumnType, Value};

/// Days from 1960, where SAS counts from, to 1970.
const EPOCH_DAYS: f64 = 3653.0;
/// Years 1582 to 20000 are the dates that SAS has.
const DAYS: std::ops::RangeInclusive<f64> = -138_061.0..=6_589_335.0;

#[derive(Debug, PartialEq)]
pub(super) enum Number {
    Value(f64),
    Missing,
    /// `.A` to `.Z`, and `._`.
    SpecialMissing,
}

/// Decodes the first two to eight bytes of an IBM double.
pub(super) fn decode(bytes: &[u8]) -> Number {
    let bits = (bytes.iter().chain(&[0; 8]).take(8))
        .fold(0_u64, |bits, byte| bits << 8 | u64::from(*byte));
    let (first, fraction) = ((bits >> 56) as u8, bits & ((1 << 56) - 1));
    match (first, fraction) {
        (b'.', 0) => Number::Missing,
        (b'A'..=b'Z' | b'_', 0) => Number::SpecialMissing,
        (_, 0) => Number::Value(0.0),
        _ => {
            // The exponent is a power of 16, offset by 64; the fraction has 56 bits.
            let size = fraction as f64 * 2_f64.powi(4 * (i32::from(first & 0x7f) - 64) - 56);
            Number::Value(if first & 0x80 == 0 { size } else { -size })
        }
    }
}

/// The type that a display format gives a number.
pub(super) fn type_of_format(format: &[u8]) -> ColumnType {
    const DATES: &str = "DATE DAY DOWNAME JULDAY JULIAN MONNAME MONTH MONYY QTR QTRR WEEKDATE WEEKDATX \
        WEEKDAY WEEKU WEEKV WEEKW WORDDATE WORDDATX YEAR YYMON E8601DA B8601DA IS8601DA ND8601DA NLDATE \
        EURDFDD EURDFDE EURDFMY EURDFWDX EURDFWKX MINGUO NENGO";
    /// These take one more letter, for the separator.
    const SEPARATED_DATES: &str = "DDMMYY MMDDYY YYMMDD MMYY YYMM YYQ YYQR";
    const TIMESTAMPS: &str = "DATETIME DATEAMPM DTDATE DTMONYY DTWKDATX DTYEAR DTYYQC MDYAMPM NLDATM \
        E8601DT B8601DT IS8601DT E8601DN B8601DN IS8601DN E8601DZ B8601DZ IS8601DZ E8601DX B8601DX EURDFDT";
    const TIMES: &str = "TIME TIMEAMPM TOD HHMM HOUR MMSS NLTIME E8601TM B8601TM IS8601TM";
    let format = String::from_utf8_lossy(format).to_ascii_uppercase();
    let name = format.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let among = |names: &str, name: &str| names.split_whitespace().any(|known| known == name);
    let stem = name.strip_suffix(['B', 'C', 'D', 'N', 'P', 'S']).unwrap_or(name);
    match name {
        _ if among(DATES, name) || among(SEPARATED_DATES, name) || among(SEPARATED_DATES, stem) => {
            ColumnType::Date
        }
        _ if among(TIMESTAMPS, name) => ColumnType::TIMESTAMP,
        _ if among(TIMES, name) => ColumnType::Time,
        _ => ColumnType::Float64,
    }
}

/// The number as a value of that type, unless that would change it.
pub(super) fn to_value(number: f64, column_type: &ColumnType) -> Option<Value> {
    let micros =
        |seconds: f64| seconds.trunc() as i64 * 1_000_000 + (seconds.fract() * 1e6).round() as i64;
    match column_type {
        ColumnType::Date => (number.fract() == 0.0 && DAYS.contains(&number))
            .then_some(Value::Date((number - EPOCH_DAYS) as i32)),
        ColumnType::Timestamp(_) => DAYS
            .contains(&(number / 86_400.0))
            .then(|| Value::Timestamp(micros(number - EPOCH_DAYS * 86_400.0))),
        ColumnType::Time => (0.0..=86_400.0).contains(&number).then(|| Value::Time(micros(number))),
        _ => Some(Value::Float(number)),
    }
}
