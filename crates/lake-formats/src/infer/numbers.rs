//! Numbers as people write them, with either decimal mark and with groups of thousands.

use std::borrow::Cow;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Mark {
    #[default]
    Point,
    Comma,
}

pub(super) const MARKS: [Mark; 2] = [Mark::Point, Mark::Comma];

#[derive(Debug, PartialEq)]
pub(super) struct Number<'a> {
    /// As SQL has it, with any `+` left out.
    pub(super) plain: Cow<'a, str>,
    pub(super) has_plus: bool,
    /// Whether plain blanks part its thousands, as they do the parts of a telephone number.
    pub(super) is_spaced: bool,
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn read(text: &str, mark: Mark) -> Option<Number<'_>> {
    let (point, other) = if mark == Mark::Point { ('.', ',') } else { (',', '.') };
    let unsigned = text.strip_prefix(['-', '+', '−']).unwrap_or(text);
    let (mantissa, exponent) =
        unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) =
        mantissa.split_once(point).map_or((mantissa, None), |(whole, rest)| (whole, Some(rest)));
    let power = exponent.get(1..).map(|power| power.strip_prefix(['-', '+']).unwrap_or(power));
    if !fraction.is_none_or(is_digits)
        || whole.len() + fraction.map_or(0, str::len) == 0
        || power.is_some_and(|power| power.is_empty() || !is_digits(power))
    {
        return None;
    }
    let between = whole.chars().find(|c| !c.is_ascii_digit());
    if let Some(between) = between {
        let mut groups = whole.split(between);
        let starts_well = groups
            .next()
            .is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'));
        let is_address = between == '.' && fraction.is_none() && groups.clone().count() == 3;
        let is_mark = between == other || " '’\u{a0}\u{202f}\u{2009}".contains(between);
        (is_mark
            && starts_well
            && !is_address
            && power.is_none()
            && groups.all(|group| group.len() == 3 && is_digits(group)))
        .then_some(())?;
    }
    let has_plus = text.starts_with('+');
    let plain = if between.is_none()
        && !text.starts_with('−')
        && (fraction.is_none() || mark == Mark::Point)
    {
        Cow::Borrowed(if has_plus { unsigned } else { text })
    } else {
        let sign = if unsigned.len() < text.len() && !has_plus { "-" } else { "" };
        let digits: String = whole.matches(|c: char| c.is_ascii_digit()).collect();
        [sign, &digits, fraction.map_or("", |_| "."), fraction.unwrap_or_default(), exponent]
            .concat()
            .into()
    };
    Some(Number { plain, has_plus, is_spaced: between == Some(' ') })
}

/// A number with a decimal point, less any commas between its thousands.
pub(crate) fn ungrouped(text: &str) -> Option<String> {
    read(text, Mark::Point).map(|number| number.plain.into_owned())
}

/// What a plain number needs to be held without a change.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Size {
    /// Either type.
    Small,
    /// A `BIGINT`, since a double would round it.
    Large,
    Fraction,
}

/// `None` for `007`, which is an identifier, and for more digits than a number holds.
pub(super) fn size_of(plain: &str) -> Option<Size> {
    let unsigned = plain.trim_start_matches('-');
    if matches!(unsigned.as_bytes(), [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    if is_digits(unsigned) {
        return plain
            .parse::<i64>()
            .ok()
            .map(|value| if value.unsigned_abs() <= 1 << 53 { Size::Small } else { Size::Large });
    }
    let mantissa = unsigned.split(['e', 'E']).next()?;
    let significant = mantissa.trim_matches(['0', '.']).bytes().filter(u8::is_ascii_digit).count();
    let is_held = || {
        plain
            .parse::<f64>()
            .is_ok_and(|value| value.is_finite() && (value != 0.0 || significant == 0))
    };
    // Some programs print a double in more digits than it takes to tell it from the next.
    let is_a_double = || {
        plain.parse::<f64>().is_ok_and(|value| {
            let digits = format!("{:.*e}", significant - 1, value.abs());
            digits
                .bytes()
                .take_while(|byte| *byte != b'e')
                .filter(u8::is_ascii_digit)
                .eq(mantissa.trim_matches(['0', '.']).bytes().filter(u8::is_ascii_digit))
        })
    };
    ((plain.len() < 17 && mantissa.len() == unsigned.len())
        || (is_held() && (significant <= 17 || (significant <= 21 && is_a_double()))))
    .then_some(Size::Fraction)
}
