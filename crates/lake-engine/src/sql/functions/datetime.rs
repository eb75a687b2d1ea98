//! Arithmetic on dates, times and intervals, and the functions that make them.

use chrono::{DateTime, LocalResult, Offset, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz};
use lake_spec::{Interval, Value};

use super::calendar::{
    Civil, DAY, HOUR, MINUTE, SECOND, add, age, instant, interval, length, micros,
};
use super::kernel::Row;
use super::{Function, checked_length, out_of_range, rows};
use crate::{Error, Result};

const COUNT: &str = "INTEGER -> INTERVAL | BIGINT -> INTERVAL";

pub(super) const FUNCTIONS: &[Function] = &[
    rows("+ add", "DATE, INTEGER -> DATE", |row| map(row, 0, |at| Ok(at + row.integer(1) * DAY))),
    rows("+ add", "INTEGER, DATE -> DATE", |row| map(row, 1, |at| Ok(at + row.integer(0) * DAY))),
    rows("- subtract", "DATE, INTEGER -> DATE", |row| {
        map(row, 0, |at| Ok(at - row.integer(1) * DAY))
    }),
    rows("- subtract", "DATE, DATE -> BIGINT", |row| {
        Ok(Value::Integer(row.integer(0) - row.integer(1)))
    }),
    rows("+ add", "DATE, INTERVAL -> TIMESTAMP | MOMENT, INTERVAL -> MOMENT", |row| {
        map(row, 0, |at| Ok(add(at, row.interval(1), 1)))
    }),
    rows("+ add", "INTERVAL, DATE -> TIMESTAMP | INTERVAL, MOMENT -> MOMENT", |row| {
        map(row, 1, |at| Ok(add(at, row.interval(0), 1)))
    }),
    rows("- subtract", "DATE, INTERVAL -> TIMESTAMP | MOMENT, INTERVAL -> MOMENT", |row| {
        map(row, 0, |at| Ok(add(at, row.interval(1), -1)))
    }),
    rows("+ add", "DATE, TIME -> TIMESTAMP", |row| map(row, 0, |at| Ok(at + row.integer(1)))),
    rows("+ add", "TIME, DATE -> TIMESTAMP", |row| map(row, 1, |at| Ok(at + row.integer(0)))),
    rows("+ add", "TIME, INTERVAL -> TIME", |row| clock(row.integer(0), row.interval(1), 1)),
    rows("+ add", "INTERVAL, TIME -> TIME", |row| clock(row.integer(1), row.interval(0), 1)),
    rows("- subtract", "TIME, INTERVAL -> TIME", |row| clock(row.integer(0), row.interval(1), -1)),
    rows("- subtract", "MOMENT, MOMENT -> INTERVAL", |row| {
        let difference = finite(row, 0)? - finite(row, 1)?;
        interval(0, difference / DAY, difference % DAY)
    }),
    rows("+ add", "INTERVAL, INTERVAL -> INTERVAL", |row| sum(row.interval(0), row.interval(1), 1)),
    rows("- subtract", "INTERVAL, INTERVAL -> INTERVAL", |row| {
        sum(row.interval(0), row.interval(1), -1)
    }),
    rows("- subtract", "INTERVAL -> INTERVAL", |row| sum(Interval::default(), row.interval(0), -1)),
    rows("* multiply", "INTERVAL, BIGINT -> INTERVAL", |row| {
        sum(Interval::default(), row.interval(0), row.integer(1))
    }),
    rows("* multiply", "BIGINT, INTERVAL -> INTERVAL", |row| {
        sum(Interval::default(), row.interval(1), row.integer(0))
    }),
    rows("* multiply", "INTERVAL, DOUBLE -> INTERVAL", |row| scale(row.interval(0), row.float(1))),
    rows("* multiply", "DOUBLE, INTERVAL -> INTERVAL", |row| scale(row.interval(1), row.float(0))),
    rows("/", "INTERVAL, DOUBLE -> INTERVAL", |row| match row.float(1) {
        0.0 => Ok(Value::Null),
        divisor => scale(row.interval(0), 1.0 / divisor),
    }),
    rows("to_millennia", COUNT, |row| interval(row.integer(0) * 12_000, 0, 0)),
    rows("to_centuries", COUNT, |row| interval(row.integer(0) * 1200, 0, 0)),
    rows("to_decades", COUNT, |row| interval(row.integer(0) * 120, 0, 0)),
    rows("to_years", COUNT, |row| interval(row.integer(0) * 12, 0, 0)),
    rows("to_quarters", COUNT, |row| interval(row.integer(0) * 3, 0, 0)),
    rows("to_months", COUNT, |row| interval(row.integer(0), 0, 0)),
    rows("to_weeks", COUNT, |row| interval(0, row.integer(0) * 7, 0)),
    rows("to_days", COUNT, |row| interval(0, row.integer(0), 0)),
    rows("to_hours", COUNT, |row| interval(0, 0, row.integer(0) * HOUR)),
    rows("to_minutes", COUNT, |row| interval(0, 0, row.integer(0) * MINUTE)),
    rows("to_seconds", "DOUBLE -> INTERVAL", |row| interval(0, 0, whole(row.float(0) * 1e6)?)),
    rows("to_milliseconds", "DOUBLE -> INTERVAL", |row| interval(0, 0, whole(row.float(0) * 1e3)?)),
    rows("to_microseconds", COUNT, |row| interval(0, 0, row.integer(0))),
    rows("age", "MOMENT, MOMENT -> INTERVAL", |row| {
        let parts = micros(row.get(0)).zip(micros(row.get(1))).map(|(end, start)| age(end, start));
        parts.map_or(Ok(Value::Null), |[months, days, micros]| interval(months, days, micros))
    }),
    rows("make_date", "BIGINT, BIGINT, BIGINT -> DATE", |row| instant(date(row, 0)?, row.returns)),
    rows("make_date", "INTEGER -> DATE", |row| instant(row.integer(0) * DAY, row.returns)),
    rows("make_time", "BIGINT, BIGINT, DOUBLE -> TIME", |row| {
        Ok(Value::Time(time(row, 0)? as i64))
    }),
    rows("make_timestamp", "BIGINT, BIGINT, BIGINT, BIGINT, BIGINT, DOUBLE -> TIMESTAMP", |row| {
        instant(date(row, time(row, 3)?)?, row.returns)
    }),
    rows("make_timestamp", "BIGINT -> TIMESTAMP", |row| instant(row.integer(0), row.returns)),
    rows("epoch_ms make_timestamp_ms", "BIGINT -> TIMESTAMP", |row| {
        instant(row.integer(0) * 1000, row.returns)
    }),
    rows("to_timestamp", "DOUBLE -> TIMESTAMPTZ", |row| {
        instant(whole(row.float(0) * 1e6)?, row.returns)
    }),
    rows("last_day", "INSTANT -> DATE", |row| {
        let last = |at| Civil::first_of(Civil::of(at).months() + 1).micros() - DAY;
        micros(row.get(0)).map_or(Ok(Value::Null), |at| instant(last(at), row.returns))
    }),
    rows("isfinite", "INSTANT -> BOOLEAN", |row| Ok(Value::Boolean(micros(row.get(0)).is_some()))),
    rows("isinf", "INSTANT -> BOOLEAN", |row| Ok(Value::Boolean(micros(row.get(0)).is_none()))),
    rows(
        "time_bucket",
        "INTERVAL, INSTANT -> INSTANT | INTERVAL, INSTANT, INSTANT -> INSTANT",
        |row| map(row, 1, |at| bucket(at, row.interval(0), micros(row.get(2)))),
    ),
    rows("time_bucket", "INTERVAL, INSTANT, INTERVAL -> INSTANT", |row| {
        let offset = row.interval(2);
        map(row, 1, |at| Ok(add(bucket(add(at, offset, -1), row.interval(0), None)?, offset, 1)))
    }),
    rows("timezone", "VARCHAR, TIMESTAMPTZ -> TIMESTAMP", |row| {
        map(row, 1, |at| Ok(at + offset(zone(row.text(0))?.offset_from_utc_datetime(&naive(at)?))))
    }),
    rows("timezone", "VARCHAR, TIMESTAMP -> TIMESTAMPTZ", |row| {
        map(row, 1, |at| from_zone(at, zone(row.text(0))?))
    }),
    rows("range", "MOMENT, MOMENT, INTERVAL -> MOMENT[]", |row| series(row, false)),
    rows("generate_series", "MOMENT, MOMENT, INTERVAL -> MOMENT[]", |row| series(row, true)),
];

/// Moves the instant at `index`, unless it is infinite.
pub(super) fn map(row: &Row, index: usize, change: impl Fn(i128) -> Result<i128>) -> Result<Value> {
    match micros(row.get(index)) {
        Some(at) => instant(change(at)?, row.returns),
        None => Ok(row
            .get(index)
            .clone()
            .cast(&row.types[index].column_type, &row.returns.column_type)?),
    }
}

fn finite(row: &Row, index: usize) -> Result<i128> {
    micros(row.get(index)).ok_or_else(|| out_of_range(row.shown(index)))
}

fn whole(number: f64) -> Result<i128> {
    if number.abs() < 1e19 {
        Ok(number.round_ties_even() as i128)
    } else {
        Err(out_of_range("the time"))
    }
}

fn clock(time: i128, interval: Interval, sign: i128) -> Result<Value> {
    Ok(Value::Time((time + sign * i128::from(interval.micros)).rem_euclid(DAY) as i64))
}

/// `a + factor * b`.
fn sum(a: Interval, b: Interval, factor: i128) -> Result<Value> {
    let part = |a: i64, b: i64| i128::from(a) + factor * i128::from(b);
    interval(
        part(a.months.into(), b.months.into()),
        part(a.days.into(), b.days.into()),
        part(a.micros, b.micros),
    )
}

/// Fractions of a month become days, and those of a day time, each rounded to six places.
fn scale(span: Interval, factor: f64) -> Result<Value> {
    let round = |number: f64| (number * 1e6).round_ties_even() / 1e6;
    let (months, days) = (f64::from(span.months) * factor, f64::from(span.days) * factor);
    let more_days = round(months.fract() * 30.0);
    let seconds = round((days.fract() + more_days - more_days.trunc()) * 86_400.0);
    let days = days.trunc() + more_days.trunc() + (seconds / 86_400.0).trunc();
    let micros = span.micros as f64 * factor + seconds % 86_400.0 * 1e6;
    interval(whole(months.trunc())?, whole(days)?, whole(micros)?)
}

fn date(row: &Row, time: i128) -> Result<i128> {
    Ok(Civil::checked(row.integer(0), row.integer(1), row.integer(2), time)?.micros())
}

fn time(row: &Row, index: usize) -> Result<i128> {
    let (hours, minutes, seconds) =
        (row.integer(index), row.integer(index + 1), row.float(index + 2));
    let is_valid = hours >= 0 && (0..60).contains(&minutes) && (0.0..=60.0).contains(&seconds);
    let time = hours * HOUR + minutes * MINUTE + whole((seconds * 1e6).round())?;
    if is_valid && time <= DAY {
        Ok(time)
    } else {
        Err(out_of_range(format!("the time {hours}:{minutes}:{seconds}")))
    }
}

/// By default months count from January 2000, and other widths from that year's first Monday.
fn bucket(at: i128, width: Interval, origin: Option<i128>) -> Result<i128> {
    let floor = |value: i128, origin: i128, width: i128| value - (value - origin).rem_euclid(width);
    match (width.months, length(Interval { months: 0, ..width })) {
        (0, width @ 1..) => Ok(floor(at, origin.unwrap_or(10_959 * DAY), width)),
        (months @ 1.., 0) => {
            let origin = origin.map_or(2000 * 12, |origin| Civil::of(origin).months());
            Ok(Civil::first_of(floor(Civil::of(at).months(), origin, months.into())).micros())
        }
        _ => Err(Error::invalid(
            "a bucket's width must be positive, and in months alone or without any",
        )),
    }
}

fn zone(name: &str) -> Result<Tz> {
    let in_any_case =
        || TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(name));
    (name.parse().ok().or_else(in_any_case))
        .ok_or_else(|| Error::not_found(format!("there is no time zone {name}")))
}

fn naive(at: i128) -> Result<chrono::NaiveDateTime> {
    let time = at.try_into().ok().and_then(DateTime::from_timestamp_micros);
    Ok(time.ok_or_else(|| out_of_range("the date"))?.naive_utc())
}

fn offset(offset: impl Offset) -> i128 {
    i128::from(offset.fix().local_minus_utc()) * SECOND
}

/// An hour that occurs twice is the later one, and one that is skipped has the offset before it.
fn from_zone(local: i128, zone: Tz) -> Result<i128> {
    Ok(local
        - match zone.offset_from_local_datetime(&naive(local)?) {
            LocalResult::Single(found) | LocalResult::Ambiguous(_, found) => offset(found),
            LocalResult::None => offset(zone.offset_from_utc_datetime(&naive(local - DAY)?)),
        })
}

fn series(row: &Row, includes_end: bool) -> Result<Value> {
    let (mut at, end, step) = (finite(row, 0)?, finite(row, 1)?, row.interval(2));
    let signs = [step.months.into(), step.days.into(), step.micros].map(i64::signum);
    if signs.contains(&1) && signs.contains(&-1) {
        return Err(Error::invalid("the parts of the step differ in sign"));
    }
    let (direction, mut items) = (length(step).signum(), Vec::new());
    checked_length((end - at).checked_div(length(step)).unwrap_or(0))?;
    while direction != 0 && ((end - at).signum() == direction || (includes_end && at == end)) {
        items.push(instant(at, &row.types[0])?);
        at = add(at, step, 1);
    }
    Ok(Value::List(items))
}
