//! What our own aggregates compute from the rows of a group.

use lake_spec::{Column, ColumnType, Value};

use super::arithmetic::{checked, from_bits, to_bits};
use super::calendar::{DAY, interval, length};
use super::coercion::decimal_size;
use super::compare::{order, order_by};
use super::out_of_range;
use crate::{Error, Result};

pub(super) struct Group<'a> {
    /// Never empty, and in the order of the call's `ORDER BY`.
    pub(super) rows: Vec<&'a [Value]>,
    pub(super) types: &'a [Column],
    pub(super) returns: &'a Column,
    /// Whether that order descends, which turns quantiles around.
    pub(super) is_descending: bool,
}

impl<'a> Group<'a> {
    pub(super) fn values(&self, index: usize) -> impl Iterator<Item = &'a Value> {
        self.rows.iter().filter_map(move |row| row.get(index))
    }

    pub(super) fn floats(&self, index: usize) -> impl Iterator<Item = f64> {
        self.values(index).map(float)
    }

    /// An argument that is the same in all rows.
    fn setting(&self, index: usize) -> Option<&'a Value> {
        self.values(index).next().filter(|_| index < self.types.len())
    }

    fn sorted(&self) -> Vec<&'a Value> {
        let mut values: Vec<_> = self.values(0).collect();
        values.sort_by(|a, b| order(a, b));
        values
    }

    /// Each value, in ascending order, with how often it occurs and where it first does.
    fn frequencies(&self) -> Vec<(&'a Value, usize, usize)> {
        let mut values: Vec<_> = self.values(0).enumerate().collect();
        values.sort_by(|a, b| order(a.1, b.1));
        let runs = values.chunk_by(|a, b| order(a.1, b.1).is_eq());
        runs.map(|run| (run[0].1, run.len(), run[0].0)).collect()
    }
}

fn float(value: &Value) -> f64 {
    if let Value::Float(number) = value { *number } else { whole(value) as f64 }
}

fn whole(value: &Value) -> i128 {
    match value {
        Value::Integer(number) | Value::Decimal(number) => *number,
        Value::Boolean(truth) => (*truth).into(),
        Value::Time(ticks) | Value::Timestamp(ticks) => (*ticks).into(),
        Value::Interval(span) => length(*span),
        _ => 0,
    }
}

pub(super) fn first(group: &Group) -> Result<Value> {
    Ok(group.values(0).next().cloned().unwrap_or(Value::Null))
}

pub(super) fn count(group: &Group) -> Result<Value> {
    super::text::count(group.rows.len())
}

pub(super) fn count_distinct(group: &Group) -> Result<Value> {
    super::text::count(group.frequencies().len())
}

fn total(group: &Group) -> Option<Value> {
    let exact = || group.values(0).map(whole).try_fold(0, i128::checked_add);
    match group.types[0].column_type {
        ColumnType::Float64 => Some(Value::Float(group.floats(0).fold(0.0, |a, b| a + b))),
        ColumnType::Decimal { .. } => exact().map(Value::Decimal),
        _ => exact().map(Value::Integer),
    }
}

pub(super) fn sum(group: &Group) -> Result<Value> {
    checked(total(group), group.returns, || "the sum".into())
}

pub(super) fn average(group: &Group) -> Result<Value> {
    let total = total(group).ok_or_else(|| out_of_range("the sum"))?;
    Ok(quotient(&total, &group.types[0], group.rows.len() as i128))
}

/// A sum over its count, in one division.
pub(super) fn quotient(total: &Value, ty: &Column, count: i128) -> Value {
    let scale = decimal_size(&ty.column_type).map_or(0, |(_, scale)| scale);
    Value::Float(float(total) / (count as f64 * 10_i128.pow(scale.into()) as f64))
}

pub(super) fn average_time(group: &Group) -> Result<Value> {
    let count = group.rows.len() as i128;
    if group.returns.column_type != ColumnType::Interval {
        let total: i128 = group.values(0).map(whole).sum();
        let ticks = (total / count + i128::from(total % count > count / 2)) as i64;
        let is_time = group.returns.column_type == ColumnType::Time;
        return Ok(if is_time { Value::Time(ticks) } else { Value::Timestamp(ticks) });
    }
    let part = |pick: fn(&lake_spec::Interval) -> i128| -> i128 {
        group
            .values(0)
            .map(|value| if let Value::Interval(span) = value { pick(span) } else { 0 })
            .sum()
    };
    let (months, days) = (part(|span| span.months.into()), part(|span| span.days.into()));
    let more_days = months % count * 30;
    let micros = part(|span| span.micros.into()) / count
        + more_days % count * DAY / count
        + days % count * DAY / count;
    interval(months / count, days / count + more_days / count, micros)
}

pub(super) fn kahan(group: &Group) -> f64 {
    let add = |(total, lost): (f64, f64), number: f64| {
        let next = total + (number - lost);
        (next, (next - total) - (number - lost))
    };
    group.floats(0).fold((0.0, 0.0), add).0
}

pub(super) fn bits(group: &Group, combine: fn(u128, u128) -> u128) -> Result<Value> {
    Ok(from_bits(group.values(0).map(to_bits).reduce(combine).unwrap_or(0), group.returns))
}

pub(super) fn join(group: &Group) -> Result<Value> {
    fn text(value: &Value) -> &str {
        if let Value::Text(text) = value { text } else { "" }
    }
    let parts: Vec<_> = group.values(0).map(text).collect();
    Ok(Value::Text(parts.join(group.setting(1).map_or(",", text))))
}

/// The first arguments of the rows with the least or greatest values of the argument `key`.
pub(super) fn top(group: &Group, key: usize, descending: bool) -> Result<Value> {
    let count = group.setting(key + 1).and_then(|count| usize::try_from(whole(count)).ok());
    let count = count
        .filter(|count| *count > 0)
        .ok_or_else(|| Error::invalid("the count must be positive"))?;
    let mut rows = group.rows.clone();
    rows.sort_by(|a, b| order_by(&a[key], &b[key], descending, false));
    Ok(Value::List(rows.iter().take(count).map(|row| row[0].clone()).collect()))
}

pub(super) fn mode(group: &Group) -> Result<Value> {
    let best = group
        .frequencies()
        .into_iter()
        .max_by_key(|(_, count, first)| (*count, std::cmp::Reverse(*first)));
    Ok(best.map_or(Value::Null, |(value, ..)| value.clone()))
}

pub(super) fn histogram(group: &Group) -> Result<Value> {
    let entry =
        |(value, count, _): (&Value, usize, usize)| (value.clone(), Value::Integer(count as i128));
    Ok(Value::Map(group.frequencies().into_iter().map(entry).collect()))
}

pub(super) fn entropy(group: &Group) -> Result<Value> {
    let shares =
        group.frequencies().into_iter().map(|(_, count, _)| count as f64 / group.rows.len() as f64);
    Ok(Value::Float(shares.map(|share| share * (1.0 / share).log2()).sum()))
}

pub(super) fn median(group: &Group) -> Result<Value> {
    quantile(&group.sorted(), 0.5, true)
}

pub(super) fn mad(group: &Group) -> Result<Value> {
    let middle = median(group)?;
    let distance = |value: &Value| match value {
        Value::Float(number) => Value::Float((number - float(&middle)).abs()),
        _ => Value::Decimal(whole(value).saturating_sub(whole(&middle)).saturating_abs()),
    };
    let mut distances: Vec<_> = group.values(0).map(distance).collect();
    distances.sort_by(order);
    quantile(&distances.iter().collect::<Vec<_>>(), 0.5, true)
}

pub(super) fn quantiles(group: &Group, is_continuous: bool) -> Result<Value> {
    let ascending = group.sorted();
    let one = |share: &Value| match float(share) {
        share if share.is_nan() || share.abs() > 1.0 => {
            Err(out_of_range(format!("the quantile {share}")))
        }
        share if (share < 0.0) != group.is_descending => quantile(
            &ascending.iter().rev().copied().collect::<Vec<_>>(),
            share.abs(),
            is_continuous,
        ),
        share => quantile(&ascending, share.abs(), is_continuous),
    };
    match group.setting(1).unwrap_or(&Value::Null) {
        Value::List(shares) => shares.iter().map(one).collect::<Result<_>>().map(Value::List),
        share => one(share),
    }
}

fn quantile(sorted: &[&Value], share: f64, is_continuous: bool) -> Result<Value> {
    let at = |index: f64| sorted.get(index as usize).copied().unwrap_or(&Value::Null);
    let position = (sorted.len() - 1) as f64 * share;
    let (low, high, part) = (at(position.floor()), at(position.ceil()), position.fract());
    let between = || float(low) * (1.0 - part) + float(high) * part;
    Ok(match low {
        _ if is_continuous && part == 0.0 => low.clone(),
        Value::Float(_) if is_continuous => Value::Float(between()),
        Value::Decimal(digits) if is_continuous => {
            Value::Decimal((*digits as f64 + (float(high) - float(low)) * part) as i128)
        }
        Value::Timestamp(_) if is_continuous => Value::Timestamp(between().round() as i64),
        Value::Time(_) if is_continuous => Value::Time(between().round() as i64),
        Value::Interval(_) if is_continuous => {
            let micros = between().round() as i128;
            return interval(micros / (30 * DAY), micros % (30 * DAY) / DAY, micros % DAY);
        }
        // 0.07 of 100 rows is 7, though as doubles it is a little more.
        _ => at((sorted.len() as f64 * share - 1e-9).ceil() - 1.0).clone(),
    })
}

/// The means of two columns, and their sums of squares and products about those.
#[derive(Default)]
pub(super) struct Moments {
    pub(super) n: f64,
    pub(super) x: f64,
    pub(super) y: f64,
    pub(super) xx: f64,
    pub(super) xy: f64,
    pub(super) yy: f64,
}

impl Moments {
    /// By Welford's method, which loses no digits to cancellation.
    fn of(pairs: impl Iterator<Item = (f64, f64)>) -> Self {
        pairs.fold(Self::default(), |mut m, (y, x)| {
            let (dx, dy) = (x - m.x, y - m.y);
            m.n += 1.0;
            (m.x, m.y) = (m.x + dx / m.n, m.y + dy / m.n);
            (m.xx, m.xy, m.yy) =
                (m.xx + dx * (x - m.x), m.xy + dx * (y - m.y), m.yy + dy * (y - m.y));
            m
        })
    }

    pub(super) fn correlation(&self) -> f64 {
        self.xy / self.n / ((self.xx / self.n).sqrt() * (self.yy / self.n).sqrt())
    }
}

pub(super) fn paired(group: &Group, finish: fn(&Moments) -> Option<f64>) -> Result<Value> {
    Ok(finish(&Moments::of(group.floats(0).zip(group.floats(1)))).map_or(Value::Null, Value::Float))
}

/// `finish` gets the variance with so many degrees of freedom lost, and the count.
pub(super) fn spread(group: &Group, lost: f64, finish: fn(f64, f64) -> f64) -> Result<Value> {
    let Moments { n, xx, .. } = Moments::of(group.floats(0).map(|x| (x, x)));
    if n <= lost {
        Ok(Value::Null)
    } else {
        finite_spread(finish(if n > 1.0 { xx / (n - lost) } else { 0.0 }, n))
    }
}

pub(super) fn finite_spread(spread: f64) -> Result<Value> {
    if spread.is_finite() { Ok(Value::Float(spread)) } else { Err(out_of_range("the variance")) }
}

/// The count, and the second central moment and that of this order.
fn central(group: &Group, order: i32) -> (f64, f64, f64) {
    let n = group.rows.len() as f64;
    let mean = group.floats(0).sum::<f64>() / n;
    let moment = |order| group.floats(0).map(|x| (x - mean).powi(order)).sum::<f64>() / n;
    (n, moment(2), moment(order))
}

pub(super) fn skewness(group: &Group) -> Result<Value> {
    let (n, second, third) = central(group, 3);
    let skewness = (n * (n - 1.0)).sqrt() / (n - 2.0) * third / second.powf(1.5);
    Ok(if n > 2.0 { Value::Float(skewness) } else { Value::Null })
}

pub(super) fn kurtosis(group: &Group) -> Result<Value> {
    let (n, second, fourth) = central(group, 4);
    let excess = (n - 1.0) * ((n + 1.0) * fourth / (second * second) - 3.0 * (n - 1.0))
        / ((n - 2.0) * (n - 3.0));
    Ok(if n > 3.0 && second > 0.0 { Value::Float(excess) } else { Value::Null })
}
