//! Instants as microseconds since 1970, and their place in the calendar.

use lake_spec::calendar::{civil_from_days, days_from_civil};
use lake_spec::{Column, ColumnType, Interval, Value};

use super::out_of_range;
use crate::{Error, Result};

pub(super) const SECOND: i128 = 1_000_000;
pub(super) const MINUTE: i128 = 60 * SECOND;
pub(super) const HOUR: i128 = 60 * MINUTE;
pub(super) const DAY: i128 = 24 * HOUR;

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// The microseconds in an interval, with 30 days to a month.
pub(super) fn length(interval: Interval) -> i128 {
    (i128::from(interval.months) * 30 + i128::from(interval.days)) * DAY
        + i128::from(interval.micros)
}

pub(super) fn interval(months: i128, days: i128, micros: i128) -> Result<Value> {
    // Arrow counts nanoseconds in 64 bits, which reach 292 years.
    let micros = i64::try_from(micros).ok().filter(|micros| micros.checked_mul(1000).is_some());
    match (months.try_into(), days.try_into(), micros) {
        (Ok(months), Ok(days), Some(micros)) => {
            Ok(Value::Interval(Interval { months, days, micros }))
        }
        _ => Err(out_of_range("the interval")),
    }
}

/// The microseconds of a date, time or timestamp, unless it is infinite.
pub(super) fn micros(value: &Value) -> Option<i128> {
    match value {
        Value::Date(days) if days.unsigned_abs() < i32::MAX.unsigned_abs() => {
            Some(i128::from(*days) * DAY)
        }
        Value::Timestamp(ticks) | Value::Time(ticks)
            if ticks.unsigned_abs() < i64::MAX.unsigned_abs() =>
        {
            Some((*ticks).into())
        }
        _ => None,
    }
}

/// The date or timestamp at so many microseconds.
pub(super) fn instant(micros: i128, ty: &Column) -> Result<Value> {
    let value = match ty.column_type {
        ColumnType::Date => micros.div_euclid(DAY).try_into().ok().map(Value::Date),
        _ => micros.try_into().ok().map(Value::Timestamp),
    };
    value.filter(|value| self::micros(value).is_some()).ok_or_else(|| out_of_range("the date"))
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Civil {
    pub(super) year: i128,
    pub(super) month: i128,
    pub(super) day: i128,
    /// Microseconds since midnight.
    pub(super) time: i128,
}

impl Civil {
    pub(super) fn of(micros: i128) -> Self {
        let (year, month, day) = civil_from_days(micros.div_euclid(DAY) as i64);
        Self {
            year: year.into(),
            month: month.into(),
            day: day.into(),
            time: micros.rem_euclid(DAY),
        }
    }

    /// The start of a month, counted from January of the year 0.
    pub(super) fn first_of(months: i128) -> Self {
        Self { year: months.div_euclid(12), month: months.rem_euclid(12) + 1, day: 1, time: 0 }
    }

    pub(super) fn checked(year: i128, month: i128, day: i128, time: i128) -> Result<Self> {
        let civil = Self { year, month, day, time };
        let exists = year.abs() < 6_000_000
            && (1..=12).contains(&month)
            && (1..=civil.month_length()).contains(&day);
        exists
            .then_some(civil)
            .ok_or_else(|| Error::invalid(format!("there is no date {year}-{month}-{day}")))
    }

    pub(super) fn months(self) -> i128 {
        self.year * 12 + self.month - 1
    }

    pub(super) fn days(self) -> i128 {
        days_from_civil(self.year as i64, self.month as i64, self.day as i64).into()
    }

    pub(super) fn micros(self) -> i128 {
        self.days() * DAY + self.time
    }

    pub(super) fn month_length(self) -> i128 {
        Self::first_of(self.months() + 1).days() - Self::first_of(self.months()).days()
    }

    /// From 0 for Sunday.
    pub(super) fn weekday(self) -> i128 {
        (self.days() + 4).rem_euclid(7)
    }

    pub(super) fn days_since_monday(self) -> i128 {
        (self.weekday() + 6) % 7
    }

    pub(super) fn day_of_year(self) -> i128 {
        self.days() - Self::first_of(self.year * 12).days() + 1
    }

    /// The year and the number of its ISO week, which are those of that week's Thursday.
    pub(super) fn iso_week(self) -> (i128, i128) {
        let thursday = Self::of((self.days() - self.days_since_monday() + 3) * DAY);
        (thursday.year, (thursday.day_of_year() - 1) / 7 + 1)
    }

    pub(super) fn month_name(self) -> &'static str {
        MONTHS[(self.month - 1).rem_euclid(12) as usize]
    }

    pub(super) fn weekday_name(self) -> &'static str {
        WEEKDAYS[self.weekday() as usize]
    }
}

/// Adds the months first, and stops at the end of a shorter month.
pub(crate) fn add(micros: i128, interval: Interval, sign: i128) -> i128 {
    let start = Civil::of(micros);
    let month = Civil::first_of(start.months() + sign * i128::from(interval.months));
    let moved = Civil { day: start.day.min(month.month_length()), time: start.time, ..month };
    moved.micros() + sign * (i128::from(interval.days) * DAY + i128::from(interval.micros))
}

/// The months, days and microseconds from `start` to `end`, by the calendar.
pub(super) fn age(end: i128, start: i128) -> [i128; 3] {
    if end < start {
        return age(start, end).map(|part| -part);
    }
    let (end, start) = (Civil::of(end), Civil::of(start));
    let time = end.time - start.time;
    let days = end.day - start.day - i128::from(time < 0);
    let borrowed = i128::from(days < 0);
    [
        end.months() - start.months() - borrowed,
        days + borrowed * start.month_length(),
        time.rem_euclid(DAY),
    ]
}
