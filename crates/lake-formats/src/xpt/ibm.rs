//! IBM floating point.

use crate::sas::Number;

/// Decodes the first two to eight bytes of an IBM double.
pub(super) fn decode(bytes: &[u8]) -> Number {
    let bits = (bytes.iter().chain(&[0; 8]).take(8))
        .fold(0_u64, |bits, byte| bits << 8 | u64::from(*byte));
    let (first, fraction) = ((bits >> 56) as u8, bits & ((1 << 56) - 1));
    match (first, fraction) {
        (b'.', 0) => Number::Missing,
        (b'A'..=b'Z' | b'_', 0) => Number::SpecialMissing,
        (_, 0) => Number::Value(0.0),
        _ => {
            // The exponent is a power of 16, offset by 64; the fraction has 56 bits.
            let size = fraction as f64 * 2_f64.powi(4 * (i32::from(first & 0x7f) - 64) - 56);
            Number::Value(if first & 0x80 == 0 { size } else { -size })
        }
    }
}

/// `None` for what is no number, or is beyond about 1e-78 to 1e75. Within that range nothing is rounded.
pub(super) fn encode(number: f64) -> Option<[u8; 8]> {
    if number == 0.0 {
        return Some([0; 8]);
    }
    let bits = number.to_bits();
    // The number is `fraction` / 2^53 * 2^`power`.
    let (fraction, power) = (bits & ((1 << 52) - 1) | 1 << 52, (bits >> 52 & 0x7ff) as i32 - 1022);
    let exponent = (power + 3).div_euclid(4);
    let first = u8::try_from(exponent + 64).ok().filter(|first| *first < 0x80)?;
    Some(
        (bits & 1 << 63 | u64::from(first) << 56 | fraction << (3 + power - 4 * exponent))
            .to_be_bytes(),
    )
}

pub(super) const MISSING: [u8; 8] = [b'.', 0, 0, 0, 0, 0, 0, 0];
