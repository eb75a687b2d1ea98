//! The encoding of files that do not state theirs.

use std::io::{BufRead, BufReader, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use lake_spec::{Error, Result};

use crate::input::Input;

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

    pub(crate) fn has_utf8(&self) -> bool {
        self.has_utf8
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

/// The encoding of a file that is all text.
pub(crate) fn encoding_of(
    input: &Input,
    given: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<&'static Encoding> {
    let start = input.start()?;
    if let Some(encoding) =
        Encoding::for_bom(&start).map(|found| found.0).or(named_encoding(given)?)
    {
        return match start.starts_with(b"\xff\xfe\0\0") {
            true => Err(Error::unsupported("it is in UTF-32").hint("save it in UTF-8")),
            false => Ok(encoding),
        };
    }
    // In UTF-16, each Latin letter has a zero beside it.
    let zeros =
        [0, 1].map(|first| start.iter().skip(first).step_by(2).filter(|byte| **byte == 0).count());
    match zeros {
        [0, odd] if odd * 4 > start.len() => return Ok(UTF_16LE),
        [even, 0] if even * 4 > start.len() => return Ok(UTF_16BE),
        _ if start.iter().take_while(|byte| **byte != b'\n').any(|byte| *byte == 0) => {
            return Err(
                Error::invalid("it is not text, or not in a usual encoding").hint(ENCODING_HINT)
            );
        }
        _ => {}
    }
    let (mut file, mut guess, mut bytes) =
        (input.open_metered("Find the encoding")?, EncodingGuess::default(), Vec::new());
    while file.by_ref().take(1 << 16).read_to_end(&mut bytes)? > 0 {
        // A character may go on in the next piece.
        let end = bytes.iter().rposition(|byte| byte & 0xC0 != 0x80).unwrap_or(bytes.len());
        if !bytes[..end].is_ascii() {
            bytes[..end].split(|byte| b"\n\r".contains(byte)).for_each(|line| guess.see(line));
        }
        bytes.drain(..if end == 0 { bytes.len().saturating_sub(4) } else { end });
    }
    guess.see(&bytes);
    guess.finish(notes)
}

/// As UTF-8, and without a byte order mark.
pub(crate) fn decoded(
    file: impl Read + Send + 'static,
    encoding: &'static Encoding,
) -> Box<dyn BufRead + Send> {
    // UTF-8 passes through unmended, so that a bad byte is an error and not a replacement.
    let decoder = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding).filter(|encoding| *encoding != UTF_8))
        .utf8_passthru(true)
        .strip_bom(true)
        .build(BufReader::with_capacity(1 << 16, file));
    Box::new(BufReader::with_capacity(1 << 16, decoder))
}

/// Fails unless these bytes of [`decoded`] were valid in the file.
pub(crate) fn checked(bytes: Vec<u8>, encoding: &'static Encoding, line: usize) -> Result<String> {
    let text = String::from_utf8(bytes)
        .ok()
        .filter(|text| encoding == UTF_8 || !text.contains('\u{FFFD}'));
    text.ok_or_else(|| {
        Error::invalid(format!("line {line} is not valid {}", encoding.name())).hint(ENCODING_HINT)
    })
}
