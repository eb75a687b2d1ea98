//! Which changes of a column's type leave its files as they are.

use crate::{ColumnType, TimeUnit};

/// How safe a change of type is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Widening {
    /// The new type holds every value of the old.
    Always,
    /// DuckDB calls the new type wider, though it would round some values or fail on them.
    IfValuesFit,
}

impl ColumnType {
    /// `None` if `to` is not a wider scalar type.
    pub fn widening_to(&self, to: &Self) -> Option<Widening> {
        let always_if = |is_total| if is_total { Widening::Always } else { Widening::IfValuesFit };
        let digits = |number: i128| number.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1;
        let is_wider = match (self, to) {
            _ if self == to => true,
            (Self::Float32, Self::Float64) => true,
            (Self::Boolean, _) => to.is_integer(),
            (Self::Decimal { .. }, _) if to.is_float() => return Some(Widening::IfValuesFit),
            (Self::Decimal { precision, scale }, Self::Decimal { precision: p, scale: s }) => {
                scale <= s && precision - scale <= p - s
            }
            (Self::Date, Self::Timestamp(_) | Self::TimestampTz) => {
                return Some(Widening::IfValuesFit);
            }
            (Self::Timestamp(from), Self::Timestamp(unit)) if unit.nanos() < from.nanos() => {
                return Some(always_if(*unit != TimeUnit::Nano));
            }
            (Self::Timestamp(unit), Self::TimestampTz) => *unit != TimeUnit::Nano,
            (Self::UInt128, _) => return to.is_float().then_some(Widening::IfValuesFit),
            _ => {
                let (least, greatest) = self.integer_range()?;
                match to {
                    Self::Float32 => return Some(always_if(greatest < 1 << 24)),
                    Self::Float64 => return Some(always_if(greatest < 1 << 53)),
                    Self::Decimal { precision, scale } => digits(greatest) <= precision - scale,
                    _ => to.integer_range().is_some_and(|to| to.0 <= least && greatest <= to.1),
                }
            }
        };
        is_wider.then_some(Widening::Always)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_wider_if_it_holds_the_values() {
        let (always, maybe) = (Some(Widening::Always), Some(Widening::IfValuesFit));
        for (from, to, expected) in [
            ("int32", "int64", always),
            ("uint32", "int64", always),
            ("uint32", "int32", None),
            ("int8", "uint64", None),
            ("uint128", "int128", None),
            ("int32", "decimal(12,2)", always),
            ("int32", "decimal(11,2)", None),
            ("int32", "float64", always),
            ("int32", "float32", maybe),
            ("int64", "float64", maybe),
            ("float64", "float32", None),
            ("decimal(9,2)", "decimal(10,3)", always),
            ("decimal(9,2)", "decimal(9,3)", None),
            ("timestamp_s", "timestamp", always),
            ("timestamp", "timestamp_ns", maybe),
            ("timestamp", "date", None),
            ("int32", "varchar", None),
            ("varchar", "json", None),
        ] {
            let [a, b] = [from, to].map(ColumnType::from_catalog_name);
            assert_eq!(a.widening_to(&b), expected, "{from} to {to}");
        }
    }
}
