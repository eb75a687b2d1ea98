//! Spellings that are all read alike, so that only the first value of each needs study.

use super::{Kind, is_missing, plain, word_kind};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Whole,
    NegativeWhole,
    Fraction,
    NegativeFraction,
    Date,
    Words,
}

impl Shape {
    #[inline]
    pub(super) fn of(text: &str) -> Option<Self> {
        let (first, last) = (*text.as_bytes().first()?, *text.as_bytes().last()?);
        if first.is_ascii_alphabetic() || first == b' ' {
            // Only what is short can be a word with a meaning, and only what has a digit a value.
            let is_plain = (text.len() > 9 && first != b' ' && last.is_ascii_graphic())
                || (text.len() == 1 && first != b' ')
                || (!is_missing(text) && word_kind(text.trim()) == Kind::Text);
            let has_digit = text.bytes().fold(false, |has, byte| has | byte.is_ascii_digit());
            return (is_plain && !has_digit).then_some(Self::Words);
        }
        if plain::date(text).is_some() {
            return Some(Self::Date);
        }
        match (first == b'-', plain::decimals(text)?) {
            (_, 3) => None,
            (true, 0) => Some(Self::NegativeWhole),
            (false, 0) => Some(Self::Whole),
            (true, _) => Some(Self::NegativeFraction),
            (false, _) => Some(Self::Fraction),
        }
    }
}
