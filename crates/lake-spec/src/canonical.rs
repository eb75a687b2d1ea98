//! The bytes by which values and columns are hashed. They are a stored format, which `docs/hashes.md` defines.

use crate::{Column, Value};

const NAN: u64 = 0x7ff8_0000_0000_0000;

fn put_count(count: usize, out: &mut Vec<u8>) {
    out.extend((count as u64).to_be_bytes());
}

fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    put_count(bytes.len(), out);
    out.extend(bytes);
}

fn put_integer(number: impl Into<i128>, out: &mut Vec<u8>) {
    out.extend(number.into().to_be_bytes());
}

impl Value {
    /// Appends bytes that no other value of its type has, or starts with.
    pub fn put_canonical(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self != Self::Null));
        match self {
            Self::Null => {}
            Self::Boolean(value) => out.push((*value).into()),
            Self::Integer(number) | Self::Decimal(number) => put_integer(*number, out),
            Self::Unsigned(number) | Self::Uuid(number) => out.extend(number.to_be_bytes()),
            Self::Float(number) if number.is_nan() => out.extend(NAN.to_be_bytes()),
            // The sum of the two zeros is the positive one.
            Self::Float(number) => out.extend((number + 0.0).to_be_bytes()),
            Self::Date(days) => put_integer(*days, out),
            Self::Time(ticks) | Self::Timestamp(ticks) => put_integer(*ticks, out),
            Self::Interval(span) => {
                let parts = [span.months.into(), span.days.into(), span.micros];
                parts.into_iter().for_each(|part: i64| put_integer(part, out));
            }
            Self::Text(text) => put_bytes(text.as_bytes(), out),
            Self::Blob(bytes) => put_bytes(bytes, out),
            Self::List(members) => {
                put_count(members.len(), out);
                members.iter().for_each(|member| member.put_canonical(out));
            }
            Self::Struct(fields) => fields.iter().for_each(|field| field.put_canonical(out)),
            Self::Map(entries) => {
                put_count(entries.len(), out);
                for (key, value) in entries {
                    key.put_canonical(out);
                    value.put_canonical(out);
                }
            }
        }
    }
}

impl Column {
    /// Appends the names and types of columns, and of all within them.
    pub fn put_canonical(columns: &[Self], out: &mut Vec<u8>) {
        put_members(columns, true, out);
    }
}

/// Writers differ in what they call the element of a list and the two sides of a map.
fn put_members(columns: &[Column], are_named: bool, out: &mut Vec<u8>) {
    put_count(columns.len(), out);
    for column in columns {
        put_bytes(if are_named { column.name.as_bytes() } else { &[] }, out);
        put_bytes(column.column_type.catalog_name().as_bytes(), out);
        put_members(&column.children, column.column_type == crate::ColumnType::Struct, out);
    }
}
