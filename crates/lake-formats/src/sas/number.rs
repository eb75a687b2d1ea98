//! SAS numbers: their missing values, and the formats that make dates and times of them.

use lake_spec::{Column, ColumnType, TimeUnit, Value};

/// Days from 1960, where SAS counts from, to 1970.
const EPOCH_DAYS: f64 = 3653.0;
/// Years 1582 to 20000 are the dates that SAS has.
const DAYS: std::ops::RangeInclusive<f64> = -138_061.0..=6_589_335.0;

#[derive(Debug, PartialEq)]
pub(crate) enum Number {
    Value(f64),
    Missing,
    /// `.A` to `.Z`, and `._`.
    SpecialMissing,
}

/// The type that a display format gives a number.
pub(crate) fn type_of_format(format: &str) -> ColumnType {
    const DATES: &str = "DATE DAY DOWNAME JULDAY JULIAN MONNAME MONTH MONYY QTR QTRR WEEKDATE WEEKDATX \
        WEEKDAY WEEKU WEEKV WEEKW WORDDATE WORDDATX YEAR YYMON E8601DA B8601DA IS8601DA ND8601DA NLDATE \
        EURDFDD EURDFDE EURDFMY EURDFWDX EURDFWKX MINGUO NENGO NLDATEW NLDATEL NLDATEM NLDATES \
        NLDATEMD NLDATEYM NLDATEYQ NLDATEYR NLDATEYW YYWEEKU YYWEEKV YYWEEKW";
    /// These take one more letter, for the separator.
    const SEPARATED_DATES: &str = "DDMMYY MMDDYY YYMMDD MMYY YYMM YYQ YYQR";
    const TIMESTAMPS: &str = "DATETIME DATEAMPM DTDATE DTMONYY DTWKDATX DTYEAR DTYYQC MDYAMPM NLDATM \
        E8601DT B8601DT IS8601DT E8601DN B8601DN IS8601DN E8601DZ B8601DZ IS8601DZ E8601DX B8601DX EURDFDT \
        E8601LX B8601LX NLDATML NLDATMM NLDATMS NLDATMAP NLDATMW";
    const TIMES: &str = "TIME TIMEAMPM TOD HHMM HOUR MMSS NLTIME E8601TM B8601TM IS8601TM \
        E8601TZ B8601TZ E8601LZ B8601LZ";
    let format = format.to_ascii_uppercase();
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

/// A column's declared format, unless its type has changed to one that the format would garble.
pub(crate) fn suited_format(column: &Column) -> Option<&str> {
    use ColumnType as T;
    let format = column.attributes.as_ref()?.format.as_deref()?;
    let suits = match &column.column_type {
        T::Date => type_of_format(format) == T::Date,
        T::Timestamp(_) | T::TimestampTz => type_of_format(format) == T::TIMESTAMP,
        T::Time | T::TimeNs => type_of_format(format) == T::Time,
        T::Varchar | T::Json | T::Uuid => true,
        _ => !format.starts_with('$'),
    };
    suits.then_some(format)
}

/// The number as a value of that type, unless that would change it.
pub(crate) fn to_value(number: f64, column_type: &ColumnType) -> Option<Value> {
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

/// The number that stands for a value, if one does so exactly.
pub(crate) fn from_value(value: &Value, column_type: &ColumnType) -> Option<f64> {
    let checked = |number: f64, of: ColumnType, like: Value| {
        (to_value(number, &of) == Some(like)).then_some(number)
    };
    let seconds = |micros: i64| {
        micros.div_euclid(1_000_000) as f64 + micros.rem_euclid(1_000_000) as f64 / 1e6
    };
    match (value, column_type) {
        (Value::Boolean(flag), _) => Some(u8::from(*flag).into()),
        (Value::Float(number), ColumnType::Float64) => Some(*number),
        (Value::Date(days), _) => {
            checked(f64::from(*days) + EPOCH_DAYS, ColumnType::Date, value.clone())
        }
        (Value::Time(ticks) | Value::Timestamp(ticks), _) => {
            let nanos = i128::from(*ticks)
                * match column_type {
                    ColumnType::Timestamp(TimeUnit::Second) => 1_000_000_000,
                    ColumnType::Timestamp(TimeUnit::Milli) => 1_000_000,
                    ColumnType::Timestamp(TimeUnit::Nano) | ColumnType::TimeNs => 1,
                    _ => 1000,
                };
            let micros = i64::try_from(nanos / 1000).ok().filter(|_| nanos % 1000 == 0)?;
            match value {
                Value::Time(_) => checked(seconds(micros), ColumnType::Time, Value::Time(micros)),
                _ => checked(
                    seconds(micros.checked_add(EPOCH_DAYS as i64 * 86_400_000_000)?),
                    ColumnType::TIMESTAMP,
                    Value::Timestamp(micros),
                ),
            }
        }
        _ => crate::rows::as_double(value, column_type),
    }
}

/// A format's or an informat's name, width and decimals as SAS spells them: `DATE9.`, `$20.` or `8.2`.
pub(crate) fn spell_format(name: &str, width: usize, decimals: usize) -> Option<String> {
    // Some writers put all of it into the name.
    let (name, own_width, own_decimals) = split_format(name);
    let [width, decimals] = [width.max(own_width), decimals.max(own_decimals)]
        .map(|number| if number > 0 { number.to_string() } else { String::new() });
    Some(format!("{name}{width}.{decimals}")).filter(|format| format != ".")
}

pub(crate) fn split_format(format: &str) -> (&str, usize, usize) {
    let (rest, decimals) = format.trim().split_once('.').unwrap_or((format.trim(), ""));
    let name = rest.trim_end_matches(|c: char| c.is_ascii_digit());
    (name, rest[name.len()..].parse().unwrap_or(0), decimals.parse().unwrap_or(0))
}
