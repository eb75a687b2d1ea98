//! A look at all that a zipped workbook unpacks to, before any of it is held in memory.

use std::io::{BufReader, Read};

use lake_spec::{Error, Result};
use memchr::memmem;
use zip::ZipArchive;

use super::damaged;
use crate::input::Input;
use crate::limits;

/// Long enough for any of the tags that are looked for.
const OVERLAP: usize = 16;

#[derive(Default)]
pub(super) struct Contents {
    pub(super) is_binary: bool,
    pub(super) is_open_document: bool,
    /// Each of these takes another pass over a sheet.
    pub(super) has_formulas: bool,
    pub(super) has_merged_cells: bool,
}

pub(super) fn check(input: &Input, most: Option<u64>) -> Result<Contents> {
    let mut archive =
        ZipArchive::new(BufReader::new(input.open_metered("Unpack")?)).map_err(damaged)?;
    let has = |name: &str| archive.index_for_name(name).is_some();
    let mut contents = Contents {
        is_binary: has("xl/workbook.bin"),
        is_open_document: has("content.xml"),
        ..Contents::default()
    };
    if !contents.is_open_document && !has("[Content_Types].xml") {
        return Err(Error::unsupported("it is a zip archive, and no workbook")
            .hint("unpack it, and name the files in it"));
    }
    let (packed, mut unpacked) = (input.len()?, 0);
    for index in 0..archive.len() {
        let (mut part, mut bytes) = (archive.by_index(index).map_err(damaged)?, Vec::new());
        // Reading to the end checks the part's checksum too.
        while let count @ 1.. =
            part.by_ref().take(1 << 18).read_to_end(&mut bytes).map_err(damaged)?
        {
            unpacked += count as u64;
            limits::check_unpacked(packed, unpacked, most)?;
            let has = |tags: &[&str]| {
                tags.iter().any(|tag| memmem::find(&bytes, tag.as_bytes()).is_some())
            };
            contents.has_formulas = contents.has_formulas || has(&["</f>", ":f>"]);
            contents.has_merged_cells = contents.has_merged_cells || has(&["mergeCell "]);
            bytes.drain(..bytes.len().saturating_sub(OVERLAP));
        }
    }
    Ok(contents)
}
