//! Just enough of Thrift's compact encoding to find where a struct ends, which `parquet` keeps to itself.

pub(super) const BINARY: u8 = 8;
const MAX_DEPTH: usize = 16;

/// The number of a field of a struct, and its bytes.
pub(super) type Field<'a> = (i64, &'a [u8]);

/// Takes a struct from the start of `bytes`.
pub(super) fn take_struct<'a>(bytes: &mut &'a [u8]) -> Option<Vec<Field<'a>>> {
    fields(bytes, 0)
}

pub(super) fn take_integer(bytes: &mut &[u8]) -> Option<i64> {
    take_varint(bytes).map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
}

pub(super) fn take_binary<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(take_varint(bytes)?).ok()?;
    bytes.split_off(..length)
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = bytes.split_off_first()?;
        value |= u64::from(byte & 0x7F) << shift;
        if *byte < 0x80 {
            return Some(value);
        }
    }
    None
}

fn fields<'a>(bytes: &mut &'a [u8], depth: usize) -> Option<Vec<Field<'a>>> {
    let (mut found, mut number) = (Vec::new(), 0_i64);
    while let head @ 1.. = *bytes.split_off_first()? {
        number = if head >> 4 == 0 {
            take_integer(bytes)?
        } else {
            number.checked_add((head >> 4).into())?
        };
        let start = *bytes;
        // The headers that are read have no lists, maps or doubles.
        match head & 0x0F {
            1 | 2 => {}
            4..=6 => _ = take_varint(bytes)?,
            BINARY => _ = take_binary(bytes)?,
            12 if depth < MAX_DEPTH => drop(fields(bytes, depth + 1)?),
            _ => return None,
        }
        found.push((number, &start[..start.len() - bytes.len()]));
    }
    Some(found)
}
