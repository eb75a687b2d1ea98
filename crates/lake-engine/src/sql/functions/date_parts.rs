//! The parts of dates, times and intervals: taking, truncating to and counting them.

use lake_spec::{Column, ColumnType, Interval, Value, fold};

use super::calendar::{Civil, DAY, HOUR, MINUTE, SECOND, age, interval, length, micros};
use super::kernel::Row;
use super::text::text;
use super::{Function, Nulls, Typed, built, each_row, is_among, rows, scalar};
use crate::{Error, Result};

const OF_DATE: &str = "INSTANT -> BIGINT | INTERVAL -> BIGINT";
const OF_TIME: &str = "INSTANT -> BIGINT | INTERVAL -> BIGINT | TIME -> BIGINT";
const BETWEEN: &str = "VARCHAR, INSTANT, INSTANT -> BIGINT | VARCHAR, TIME, TIME -> BIGINT";

pub(super) const FUNCTIONS: &[Function] = &[
    rows("millennium", OF_DATE, |row| take(Part::Millennium, row.get(0))),
    rows("century", OF_DATE, |row| take(Part::Century, row.get(0))),
    rows("decade", OF_DATE, |row| take(Part::Decade, row.get(0))),
    rows("year", OF_DATE, |row| take(Part::Year, row.get(0))),
    rows("isoyear", OF_DATE, |row| take(Part::IsoYear, row.get(0))),
    rows("era", OF_DATE, |row| take(Part::Era, row.get(0))),
    rows("quarter", OF_DATE, |row| take(Part::Quarter, row.get(0))),
    rows("month", OF_DATE, |row| take(Part::Month, row.get(0))),
    rows("week weekofyear", OF_DATE, |row| take(Part::Week, row.get(0))),
    rows("yearweek", OF_DATE, |row| take(Part::YearWeek, row.get(0))),
    rows("day dayofmonth", OF_DATE, |row| take(Part::Day, row.get(0))),
    rows("dayofweek weekday", OF_DATE, |row| take(Part::Weekday, row.get(0))),
    rows("isodow", OF_DATE, |row| take(Part::IsoWeekday, row.get(0))),
    rows("dayofyear", OF_DATE, |row| take(Part::DayOfYear, row.get(0))),
    rows("hour", OF_TIME, |row| take(Part::Hour, row.get(0))),
    rows("minute", OF_TIME, |row| take(Part::Minute, row.get(0))),
    rows("second", OF_TIME, |row| take(Part::Second, row.get(0))),
    rows("millisecond", OF_TIME, |row| take(Part::Millisecond, row.get(0))),
    rows("microsecond", OF_TIME, |row| take(Part::Microsecond, row.get(0))),
    rows("epoch", "INSTANT -> DOUBLE | INTERVAL -> DOUBLE | TIME -> DOUBLE", |row| {
        take(Part::Epoch, row.get(0))
    }),
    rows("julian", "INSTANT -> DOUBLE", |row| take(Part::Julian, row.get(0))),
    rows("epoch_ms", OF_TIME, |row| since_epoch(row, |micros| micros / 1000)),
    rows("epoch_us", OF_TIME, |row| since_epoch(row, |micros| micros)),
    rows("epoch_ns", OF_TIME, |row| since_epoch(row, |micros| micros * 1000)),
    rows("epoch_ns", "TIMESTAMP_NS -> BIGINT", |row| since_epoch(row, |nanos| nanos)),
    rows("monthname", "INSTANT -> VARCHAR", |row| name(row, Civil::month_name)),
    rows("dayname", "INSTANT -> VARCHAR", |row| name(row, Civil::weekday_name)),
    built(
        "date_part datepart",
        "VARCHAR, INSTANT -> BIGINT | VARCHAR, INTERVAL -> BIGINT | VARCHAR, TIME -> BIGINT",
        date_part,
    ),
    rows("date_trunc datetrunc", "VARCHAR, DATE -> TIMESTAMP | VARCHAR, MOMENT -> MOMENT", |row| {
        let unit = Part::named(row.text(0))?.unit()?;
        super::datetime::map(row, 1, |at| Ok(unit.truncate(at)))
    }),
    rows("date_trunc datetrunc", "VARCHAR, INTERVAL -> INTERVAL", |row| {
        let Interval { months, days, micros } = row.interval(1);
        let cut = |count: i64, unit: i128| i128::from(count) / unit * unit;
        match Part::named(row.text(0))?.unit()? {
            Unit::Months(unit) => interval(cut(months.into(), unit), 0, 0),
            Unit::IsoYear => interval(cut(months.into(), 12), 0, 0),
            Unit::Micros(unit @ DAY..) => interval(months.into(), cut(days.into(), unit / DAY), 0),
            Unit::Micros(unit) => interval(months.into(), days.into(), cut(micros, unit)),
        }
    }),
    rows("date_diff datediff", BETWEEN, |row| count(row, Unit::boundaries)),
    rows("date_sub datesub", BETWEEN, |row| count(row, Unit::complete)),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Era,
    Millennium,
    Century,
    Decade,
    Year,
    IsoYear,
    Quarter,
    Month,
    Week,
    YearWeek,
    Day,
    Weekday,
    IsoWeekday,
    DayOfYear,
    Julian,
    // Those of a time of day start here.
    Hour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
    Epoch,
}

const NAMES: [(Part, &str); 21] = [
    (Part::Year, "year years y yr yrs"),
    (Part::Month, "month months mon mons"),
    (Part::Day, "day days d dayofmonth"),
    (Part::Hour, "hour hours h hr hrs"),
    (Part::Minute, "minute minutes m min mins"),
    (Part::Second, "second seconds s sec secs"),
    (Part::Millisecond, "millisecond milliseconds ms msec msecs msecond mseconds"),
    (Part::Microsecond, "microsecond microseconds us usec usecs usecond useconds"),
    (Part::Week, "week weeks w weekofyear"),
    (Part::Quarter, "quarter quarters"),
    (Part::Decade, "decade decades dec decs"),
    (Part::Century, "century centuries cent"),
    (Part::Millennium, "millennium millennia millenniums millenium mil mils"),
    (Part::Weekday, "dow dayofweek weekday"),
    (Part::IsoWeekday, "isodow"),
    (Part::DayOfYear, "doy dayofyear"),
    (Part::IsoYear, "isoyear"),
    (Part::YearWeek, "yearweek"),
    (Part::Era, "era"),
    (Part::Epoch, "epoch"),
    (Part::Julian, "julian jd"),
];

#[derive(Clone, Copy)]
enum Unit {
    Months(i128),
    IsoYear,
    Micros(i128),
}

impl Part {
    fn named(name: &str) -> Result<Self> {
        let folded = fold(name);
        let found = NAMES.iter().find(|(_, names)| is_among(&folded, names));
        found.map(|(part, _)| *part).ok_or_else(|| {
            Error::invalid(format!("{name} is no part of a date"))
                .with_hint("use one such as year, month, day or hour")
        })
    }

    fn unit(self) -> Result<Unit> {
        Ok(match self {
            Self::Era => return Err(self.missing("a span of time")),
            Self::Millennium => Unit::Months(12_000),
            Self::Century => Unit::Months(1200),
            Self::Decade => Unit::Months(120),
            Self::Year => Unit::Months(12),
            Self::IsoYear => Unit::IsoYear,
            Self::Quarter => Unit::Months(3),
            Self::Month => Unit::Months(1),
            Self::Week | Self::YearWeek => Unit::Micros(7 * DAY),
            Self::Hour => Unit::Micros(HOUR),
            Self::Minute => Unit::Micros(MINUTE),
            Self::Second | Self::Epoch => Unit::Micros(SECOND),
            Self::Millisecond => Unit::Micros(1000),
            Self::Microsecond => Unit::Micros(1),
            _ => Unit::Micros(DAY),
        })
    }

    fn missing(self, of: &str) -> Error {
        Error::invalid(format!("{} is no part of {of}", fold(&format!("{self:?}"))))
    }

    fn of_clock(self, time: i128) -> Option<i128> {
        Some(match self {
            Self::Hour => time / HOUR,
            Self::Minute => time % HOUR / MINUTE,
            Self::Second => time % MINUTE / SECOND,
            Self::Millisecond => time % MINUTE / 1000,
            Self::Microsecond => time % MINUTE,
            _ => return None,
        })
    }

    fn of_date(self, date: Civil) -> Option<i128> {
        let ordinal =
            |years| if date.year > 0 { (date.year - 1) / years + 1 } else { date.year / years - 1 };
        Some(match self {
            Self::Era => (date.year > 0).into(),
            Self::Millennium => ordinal(1000),
            Self::Century => ordinal(100),
            Self::Decade => date.year / 10,
            Self::Year => date.year,
            Self::IsoYear => date.iso_week().0,
            Self::Quarter => (date.month - 1) / 3 + 1,
            Self::Month => date.month,
            Self::Week => date.iso_week().1,
            Self::YearWeek => {
                let (year, week) = date.iso_week();
                year * 100 + if year > 0 { week } else { -week }
            }
            Self::Day => date.day,
            Self::Weekday => date.weekday(),
            Self::IsoWeekday => date.days_since_monday() + 1,
            Self::DayOfYear => date.day_of_year(),
            _ => return self.of_clock(date.time),
        })
    }

    fn of_interval(self, span: Interval) -> Option<i128> {
        let months = i128::from(span.months);
        Some(match (self, self.unit().ok()?) {
            (Self::Month, _) => months % 12,
            (Self::Quarter, _) => months % 12 / 3 + 1,
            (_, Unit::Months(unit)) => months / unit,
            (Self::Day, _) => span.days.into(),
            _ => return self.of_clock(span.micros.into()),
        })
    }
}

fn take(part: Part, value: &Value) -> Result<Value> {
    let seconds = |micros: i128| Ok(Value::Float(micros as f64 / 1e6));
    let (number, of) = match (value, micros(value), part) {
        // A year has 365.25 days here.
        (Value::Interval(span), _, Part::Epoch) => {
            return seconds(length(*span) + i128::from(span.months / 12) * (5 * DAY + 6 * HOUR));
        }
        (Value::Interval(span), ..) => (part.of_interval(*span), "an interval"),
        (_, None, _) => return Ok(Value::Null),
        (_, Some(at), Part::Epoch) => return seconds(at),
        (Value::Time(_), Some(at), _) => (part.of_clock(at), "a time"),
        (_, Some(at), Part::Julian) => {
            let days = (at.div_euclid(DAY) + 2_440_588) as f64;
            return Ok(Value::Float(days + at.rem_euclid(DAY) as f64 / DAY as f64));
        }
        (_, Some(at), _) => (part.of_date(Civil::of(at)), "a date"),
    };
    number.map(Value::Integer).ok_or_else(|| part.missing(of))
}

fn date_part(args: Vec<Typed>, mut returns: Column) -> Result<Typed> {
    let known =
        args[0].constant_text("").ok().flatten().map(|name| Part::named(&name)).transpose()?;
    if matches!(known, Some(Part::Epoch | Part::Julian)) {
        returns = scalar(ColumnType::Float64);
    }
    Ok(each_row("date_part", args, returns, Nulls::Propagate, move |row| {
        Ok(match take(known.map_or_else(|| Part::named(row.text(0)), Ok)?, row.get(1))? {
            Value::Float(number) if known.is_none() => Value::Integer(number as i128),
            value => value,
        })
    }))
}

fn since_epoch(row: &Row, convert: fn(i128) -> i128) -> Result<Value> {
    let micros = if let Value::Interval(span) = row.get(0) {
        Some(length(*span))
    } else {
        micros(row.get(0))
    };
    Ok(micros.map(convert).map_or(Value::Null, Value::Integer))
}

fn name(row: &Row, pick: fn(Civil) -> &'static str) -> Result<Value> {
    micros(row.get(0)).map_or(Ok(Value::Null), |at| text(pick(Civil::of(at))))
}

fn count(row: &Row, counter: fn(Unit, i128, i128) -> i128) -> Result<Value> {
    let part = Part::named(row.text(0))?;
    if matches!(row.get(1), Value::Time(_)) && part < Part::Hour {
        return Err(part.missing("a time"));
    }
    let (unit, span) = (part.unit()?, micros(row.get(1)).zip(micros(row.get(2))));
    Ok(span.map_or(Value::Null, |(start, end)| Value::Integer(counter(unit, start, end))))
}

impl Unit {
    fn truncate(self, at: i128) -> i128 {
        let date = Civil::of(at);
        let monday = (date.days() - date.days_since_monday()) * DAY;
        match self {
            Self::Months(unit @ 12..) => Civil::first_of(date.year * 12 / unit * unit).micros(),
            Self::Months(unit) => {
                Civil::first_of(date.months() - date.months().rem_euclid(unit)).micros()
            }
            Self::IsoYear => monday - (date.iso_week().1 - 1) * 7 * DAY,
            Self::Micros(unit) if unit > DAY => monday,
            Self::Micros(unit) => at - at.rem_euclid(unit),
        }
    }

    /// How many times a new unit starts; for weeks, as in DuckDB, how many times seven days do.
    fn boundaries(self, start: i128, end: i128) -> i128 {
        let number = |at: i128| match self {
            Self::Months(unit @ 12..) => Civil::of(at).year * 12 / unit,
            Self::Months(unit) => Civil::of(at).months() / unit,
            Self::IsoYear => Civil::of(at).iso_week().0,
            Self::Micros(unit) => at.div_euclid(unit.min(DAY)),
        };
        (number(end) - number(start))
            / if matches!(self, Self::Micros(unit) if unit > DAY) { 7 } else { 1 }
    }

    fn complete(self, start: i128, end: i128) -> i128 {
        let months = match self {
            Self::Micros(unit) => return (end - start) / unit,
            _ if end < start => return -self.complete(end, start),
            Self::Months(months) => months,
            Self::IsoYear => 12,
        };
        // From 31 January, a month is complete on the last day of February.
        let (first, last) = (Civil::of(start), Civil::of(end));
        let day = if last.day == last.month_length() { first.day.min(last.day) } else { first.day };
        age(end, Civil { day, ..first }.micros())[0] / months
    }
}
