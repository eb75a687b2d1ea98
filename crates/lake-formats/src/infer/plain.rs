//! Short ways for the spellings that most values have. What they do not know takes the long way.

use chrono::NaiveDate;

/// Any double holds so many digits.
const MOST_CHARACTERS: usize = 15;

/// For `12` or `-0.5`, how many digits follow the point.
pub(super) fn decimals(text: &str) -> Option<usize> {
    let bytes = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let whole = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if bytes.len() > MOST_CHARACTERS || whole == 0 || (whole > 1 && bytes[0] == b'0') {
        return None;
    }
    match &bytes[whole..] {
        [] => Some(0),
        [b'.', fraction @ ..]
            if !fraction.is_empty() && fraction.iter().all(u8::is_ascii_digit) =>
        {
            Some(fraction.len())
        }
        _ => None,
    }
}

/// For `2024-02-29`, the days since 1970.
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
