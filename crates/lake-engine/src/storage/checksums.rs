//! The CRC-32 of each column chunk and of the footer, kept in the footer, so that a scan notices damage.
//!
//! Parquet has a field for the checksum of a page, but our writer does not fill it, and it would
//! leave out the pages' headers and the footer. `docs/storage.md` has the format.

use std::collections::HashMap;
use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD as BASE64;
use parquet::file::metadata::{KeyValue, ParquetMetaData, RowGroupMetaData};

use crate::{Error, ErrorKind, Result};

const KEY: &str = "lake.crc32.v1";
/// What stands in the place of the footer's own checksum while that is computed.
const BLANK: &[u8; 8] = b"00000000";

/// Where a footer has its own checksum, which follows the file's name.
fn place_in(footer: &[u8], name: &str) -> Option<Range<usize>> {
    let mark = format!("{name} crc32 ");
    let start =
        footer.windows(mark.len()).rposition(|bytes| bytes == mark.as_bytes())? + mark.len();
    Some(start..start + BLANK.len()).filter(|place| place.end <= footer.len())
}

fn of_footer(footer: &[u8], place: &Range<usize>) -> String {
    let mut crc = crc32fast::Hasher::new();
    [&footer[..place.start], BLANK, &footer[place.end..]]
        .iter()
        .for_each(|bytes| crc.update(bytes));
    format!("{:08x}", crc.finalize())
}

fn chunks(groups: &[RowGroupMetaData]) -> impl Iterator<Item = Range<u64>> {
    let ranges = groups.iter().flat_map(RowGroupMetaData::columns).map(|chunk| chunk.byte_range());
    ranges.map(|(start, length)| start..start + length)
}

fn lost_track() -> Error {
    Error::new(ErrorKind::Internal, "internal error: the checksums of a file do not fit its parts")
}

/// Follows the bytes of a new file.
pub(crate) struct Summer {
    name: String,
    sums: Vec<u8>,
    /// How many bytes and row groups have passed.
    passed: (u64, usize),
}

impl Summer {
    pub(crate) fn new(name: &str) -> Self {
        Self { name: name.into(), sums: Vec::new(), passed: (0, 0) }
    }

    /// `bytes` are the next, and hold all of each row group that is new among `groups`.
    pub(crate) fn add(&mut self, bytes: &[u8], groups: &[RowGroupMetaData]) -> Result<()> {
        let (offset, known) = self.passed;
        for range in chunks(groups.get(known..).unwrap_or_default()) {
            let start = range.start.checked_sub(offset).ok_or_else(lost_track)?;
            let chunk = bytes.get(start as usize..(range.end - offset) as usize);
            self.sums.extend(crc32fast::hash(chunk.ok_or_else(lost_track)?).to_be_bytes());
        }
        self.passed = (offset + bytes.len() as u64, groups.len());
        Ok(())
    }

    /// For the footer, once all row groups have passed.
    pub(crate) fn pair(&self) -> KeyValue {
        let (blank, sums) = (String::from_utf8_lossy(BLANK), BASE64.encode(&self.sums));
        KeyValue::new(KEY.into(), format!("{} crc32 {blank} {sums}", self.name))
    }

    /// Gives the footer, which has the pair, its own checksum.
    pub(crate) fn finish(&self, footer: &mut [u8]) -> Result<()> {
        let place = place_in(footer, &self.name).ok_or_else(lost_track)?;
        let crc = of_footer(footer, &place);
        footer[place].copy_from_slice(crc.as_bytes());
        Ok(())
    }
}

/// Those of a file that is being read, by the bytes of each chunk.
pub(super) struct Checksums(HashMap<Range<u64>, u32>);

fn damaged(part: &str) -> Error {
    Error::corrupt(format!("the file is damaged: {part} does not match its checksum"))
        .with_hint("restore it from a backup; lake verify checks all files")
}

impl Checksums {
    /// Before the footer is parsed, since damage could hide the pair from the parser.
    pub(super) fn check_footer(footer: &[u8], name: &str) -> Result<()> {
        match place_in(footer, name) {
            Some(place) if of_footer(footer, &place).as_bytes() != &footer[place.clone()] => {
                Err(damaged("its footer"))
            }
            _ => Ok(()),
        }
    }

    /// `None` for a file that another program wrote.
    pub(super) fn of(footer: &ParquetMetaData, name: &str) -> Result<Option<Self>> {
        let mut pairs = footer.file_metadata().key_value_metadata().into_iter().flatten();
        let Some(value) = pairs.find(|pair| pair.key == KEY).and_then(|pair| pair.value.as_ref())
        else {
            return Ok(None);
        };
        let [own, "crc32", _, sums] = value.split(' ').collect::<Vec<_>>()[..] else {
            return Err(damaged("its footer"));
        };
        if own != name {
            return Err(Error::corrupt(format!(
                "another file has taken its place: this one was written as {own}"
            ))
            .with_hint("restore it from a backup; lake verify checks all files"));
        }
        let sums = BASE64.decode(sums).map_err(|_| damaged("its footer"))?;
        let sums = sums.as_chunks().0.iter().map(|sum| u32::from_be_bytes(*sum));
        Ok(Some(Self(chunks(footer.row_groups()).zip(sums).collect())))
    }

    pub(super) fn check(&self, range: &Range<u64>, bytes: &[u8]) -> Result<()> {
        match *self.0.get(range).ok_or_else(lost_track)? == crc32fast::hash(bytes) {
            true => Ok(()),
            false => Err(damaged(&format!("the column chunk at byte {}", range.start))),
        }
    }
}
