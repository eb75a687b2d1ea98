//! Short ways for the spellings that most values have. What they do not know takes the long way.

use chrono::NaiveDate;

/// Any double holds so many digits.
const MOST_CHARACTERS: usize = 15;

/// For `12` or `-0.5`, its digits as one number without a sign, and how many follow the point.
#[inline]
pub(super) fn number(text: &str) -> Option<(i64, usize)> {
    let bytes = text.strip_prefix('-').unwrap_or(text).as_bytes();
    if bytes.len() > MOST_CHARACTERS {
        return None;
    }
    let (mut digits, mut whole) = (0, bytes.len());
    for (place, byte) in bytes.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' if whole == bytes.len() && place + 1 < bytes.len() => whole = place,
            _ => return None,
        }
    }
    (whole == 1 || (whole > 1 && bytes[0] != b'0'))
        .then_some((digits, bytes.len().saturating_sub(whole + 1)))
}

#[inline]
pub(super) fn decimals(text: &str) -> Option<usize> {
    number(text).map(|(_, decimals)| decimals)
}

#[inline]
pub(super) fn integer(text: &str) -> Option<i64> {
    let (digits, 0) = number(text)? else { return None };
    Some(if text.starts_with('-') { -digits } else { digits })
}

/// Both the digits and the power of ten are exact, so their quotient is the nearest double.
#[inline]
pub(super) fn double(text: &str, digits: i64, decimals: usize) -> f64 {
    let size = digits as f64 / 10_i64.pow(decimals as u32) as f64;
    if text.starts_with('-') { -size } else { size }
}

/// For `2024-02-29`, the days since 1970.
#[inline]
pub(super) fn date(text: &str) -> Option<i32> {
    let bytes @ [b'1'..=b'9', _, _, _, b'-', _, _, b'-', _, _] = text.as_bytes() else {
        return None;
    };
    let number = |digits: &[u8]| {
        digits
            .iter()
            .try_fold(0, |number, digit| Some(number * 10 + char::from(*digit).to_digit(10)?))
    };
    let date = NaiveDate::from_ymd_opt(
        number(&bytes[..4])?.cast_signed(),
        number(&bytes[5..7])?,
        number(&bytes[8..])?,
    )?;
    Some(date.to_epoch_days())
}

#[cfg(test)]
mod tests {
    use lake_spec::{ColumnType, Value};

    use super::*;

    #[test]
    fn a_number_is_the_double_that_the_standard_library_reads() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let (whole, places) = (random.i64(-999_999..=999_999), random.usize(1..=8));
            let text = format!("{whole}.{:0places$}", random.u32(..10_u32.pow(places as u32)));
            let (digits, decimals) = number(&text).unwrap();
            assert_eq!(Ok(double(&text, digits, decimals)), text.parse(), "{text}");
        }
        assert!(double("-0.0", 0, 1).is_sign_negative());
    }

    #[test]
    fn they_know_only_what_cannot_be_meant_otherwise() {
        assert_eq!(["0", "-12", "0.50"].map(decimals), [Some(0), Some(0), Some(2)]);
        for text in ["", "-", "007", "+1", "1.", ".5", "1e5", "1,5", "1.2.3", "1234567890123456"] {
            assert_eq!(decimals(text), None, "{text}");
        }
        for text in
            ["1970-01-01", "2024-02-29", "2023-02-29", "1000-13-01", "9999-12-31", "20x4-01-01"]
        {
            assert_eq!(date(text).map(Value::Date), Value::parse_scalar(text, &ColumnType::Date));
        }
    }
}
