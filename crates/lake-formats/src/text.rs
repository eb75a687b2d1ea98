//! The encoding of files that do not state theirs.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use lake_spec::{Error, Result};

pub(crate) const ENCODING_HINT: &str = "name its encoding with --encoding";

pub(crate) fn named_encoding(name: Option<&str>) -> Result<Option<&'static Encoding>> {
    let find = |name: &str| {
        let name = if name.eq_ignore_ascii_case("latin-1") { "latin1" } else { name };
        Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
            Error::invalid(format!("{name} is no known encoding"))
                .hint("known ones include utf-8, utf-16le, windows-1252 and shift_jis")
        })
    };
    name.map(find).transpose()
}

/// Tells UTF-8 from Windows-1252, given all of a file's text in pieces.
#[derive(Debug, Default)]
pub(crate) struct EncodingGuess {
    has_utf8: bool,
    has_other: bool,
}

impl EncodingGuess {
    pub(crate) fn see(&mut self, bytes: &[u8]) {
        if !bytes.is_ascii() {
            let is_utf8 = str::from_utf8(bytes).is_ok();
            self.has_utf8 |= is_utf8;
            self.has_other |= !is_utf8;
        }
    }

    pub(crate) fn finish(self, notes: &mut Vec<String>) -> Result<&'static Encoding> {
        match (self.has_utf8, self.has_other) {
            (_, false) => Ok(UTF_8),
            (false, true) => {
                notes.push(
                    "the text is not UTF-8, and was read as Windows-1252 (see --encoding)".into(),
                );
                Ok(WINDOWS_1252)
            }
            (true, true) => Err(Error::invalid("some of its text is UTF-8 and some is not")
                .hint(format!("check that the file is whole, or {ENCODING_HINT}"))),
        }
    }
}
