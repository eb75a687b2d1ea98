//! How old a snapshot or a file has to be to go.

use std::time::{Duration, SystemTime};

use lake_spec::{ColumnType, Interval, Time, Value};

use crate::scope::Scope;
use crate::{Error, Result, sql};

/// A time, or an age.
///
/// It converts from a [`SystemTime`] and a [`Duration`], and parses from `2026-03-01 09:30` or
/// `30 days`. A time with no offset is in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cutoff(Kind);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Time(Time),
    Age(Interval),
}

impl Cutoff {
    /// Everything, however new.
    pub const ALL: Self = Self(Kind::Time(Time(i64::MAX)));

    pub(crate) const TWO_DAYS: Self = Self(Kind::Age(Interval { months: 0, days: 2, micros: 0 }));

    /// What is before this goes.
    pub(super) fn time(self, scope: &Scope) -> Time {
        match self.0 {
            Kind::Time(time) => time,
            Kind::Age(age) => {
                let now = Time::from((scope.lake.0.options.clock)());
                Time(sql::add_interval(now.0.into(), age, -1).try_into().unwrap_or(i64::MIN))
            }
        }
    }

    pub(crate) fn of_option(scope: &Scope, key: &str) -> Result<Option<Self>> {
        let text = scope.state.options.of_lake(key).filter(|text| !text.trim().is_empty());
        text.map(|text| {
            text.parse().map_err(|error: Error| error.context(format!("the option {key}")))
        })
        .transpose()
    }
}

impl From<SystemTime> for Cutoff {
    fn from(time: SystemTime) -> Self {
        Self(Kind::Time(time.into()))
    }
}

impl From<Duration> for Cutoff {
    fn from(age: Duration) -> Self {
        Self(Kind::Age(Interval {
            micros: age.as_micros().try_into().unwrap_or(i64::MAX),
            ..Interval::default()
        }))
    }
}

impl std::str::FromStr for Cutoff {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // A bare number would be seconds, and `09:30` an age of nine hours and a half.
        let has_unit = text.contains(char::is_alphabetic);
        match (text.parse(), Value::parse_scalar(text, &ColumnType::Interval)) {
            (Ok(time), _) => Ok(Self(Kind::Time(time))),
            (_, Some(Value::Interval(age)))
                if has_unit && age.months >= 0 && age.days >= 0 && age.micros >= 0 =>
            {
                Ok(Self(Kind::Age(age)))
            }
            _ => Err(Error::invalid(format!(
                "{text} is neither an age such as 30 days nor a time such as 2026-03-01 09:30"
            ))),
        }
    }
}
