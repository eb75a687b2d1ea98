//! Intervals as text.

use super::number::parse_scaled;
use super::time::{format_clock, take_clock};
use crate::Interval;

const MILLION: i128 = 1_000_000;
const DAY_SECONDS: i128 = 86_400;

pub(super) fn format(interval: Interval) -> String {
    let counts =
        [(interval.months / 12, "year"), (interval.months % 12, "month"), (interval.days, "day")];
    let mut parts: Vec<String> = counts
        .into_iter()
        .filter(|(count, _)| *count != 0)
        .map(|(count, unit)| {
            format!("{count} {unit}{}", if count.unsigned_abs() == 1 { "" } else { "s" })
        })
        .collect();
    if interval.micros != 0 || parts.is_empty() {
        let sign = if interval.micros < 0 { "-" } else { "" };
        parts.push(format!("{sign}{}", format_clock(i128::from(interval.micros).abs() * 1000)));
    }
    parts.join(" ")
}

pub(super) fn parse(text: &str) -> Option<Interval> {
    let text = text.trim_start_matches(['@', ' ']).to_ascii_lowercase();
    let (mut rest, direction) = text.strip_suffix(" ago").map_or((&*text, 1), |rest| (rest, -1));
    (!rest.is_empty()).then_some(())?;
    // Months, days and microseconds.
    let mut total = [0_i128; 3];
    while !rest.is_empty() {
        let length = rest.find(|c: char| !"+-.:0123456789".contains(c)).unwrap_or(rest.len());
        let (amount, after) = rest.split_at(length);
        rest = after.trim_start();
        let sign = if amount.starts_with('-') { -direction } else { direction };
        let part = if amount.contains(':') {
            let mut clock = amount.strip_prefix(['-', '+']).unwrap_or(amount);
            let nanos = take_clock(&mut clock)?;
            clock.is_empty().then_some([0, 0, nanos / 1000])?
        } else {
            let length = rest.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(rest.len());
            let (unit, after) = rest.split_at(length);
            rest = after.trim_start();
            // Only a number that stands alone needs no unit.
            (!unit.is_empty() || amount == text).then_some(())?;
            let millionths = i128::try_from(parse_scaled(amount, 6)?.1).ok()?;
            (millionths < MILLION << 64).then_some(())?;
            split(millionths, unit)?
        };
        for (total, part) in total.iter_mut().zip(part) {
            *total = total.checked_add(sign * part)?;
        }
    }
    let [months, days, micros] = total;
    Some(Interval {
        months: months.try_into().ok()?,
        days: days.try_into().ok()?,
        micros: micros.try_into().ok()?,
    })
}

/// Millionths of a unit as months, days and microseconds; a fraction flows into the next part.
fn split(millionths: i128, unit: &str) -> Option<[i128; 3]> {
    let months = |n: i128| [millionths * n / MILLION, 0, 0];
    let days = |amount: i128| [0, amount / MILLION, amount % MILLION * DAY_SECONDS];
    Some(match unit {
        "ms" | "millisecond" | "milliseconds" => [0, 0, millionths / 1000],
        "us" | "microsecond" | "microseconds" => [0, 0, millionths / MILLION],
        "s" | "" => [0, 0, millionths],
        _ => match unit.strip_suffix('s').unwrap_or(unit) {
            "millennium" | "millennia" => months(12_000),
            "century" | "centurie" => months(1200),
            "decade" => months(120),
            "year" | "yr" | "y" => months(12),
            "quarter" => split(millionths * 3, "month")?,
            "month" | "mon" => {
                let [_, days, micros] = days(millionths % MILLION * 30);
                [millionths / MILLION, days, micros]
            }
            "week" | "w" => days(millionths * 7),
            "day" | "d" => days(millionths),
            "hour" | "hr" | "h" => [0, 0, millionths * 3600],
            "minute" | "min" | "m" => [0, 0, millionths * 60],
            "second" | "sec" => [0, 0, millionths],
            _ => return None,
        },
    })
}
