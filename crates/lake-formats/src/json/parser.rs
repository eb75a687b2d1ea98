//! Reads JSON a value at a time.
//!
//! `serde_json` rounds a long number before anyone can see it, refuses the `NaN` that Python writes,
//! and cannot pause within an array.

use std::io::BufRead;

use encoding_rs::Encoding;
use lake_spec::{Error, Result};

use crate::{limits, text};

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Json {
    Null,
    Boolean(bool),
    /// As it is written.
    Number(String),
    Text(String),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        let Self::Object(members) = self else { return None };
        members.iter().find(|member| member.0 == key).map(|member| &member.1)
    }

    /// A string's own text, and for all else its JSON.
    pub(super) fn to_text(&self) -> String {
        if let Self::Text(text) = self { text.clone() } else { self.to_string() }
    }
}

pub(super) fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl std::fmt::Display for Json {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Boolean(flag) => write!(f, "{flag}"),
            Self::Number(text) if text.ends_with(|c: char| c.is_ascii_digit()) => f.write_str(text),
            Self::Number(text) | Self::Text(text) => f.write_str(&string(text)),
            Self::Array(items) => {
                write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(","))
            }
            Self::Object(members) => {
                let members: Vec<_> =
                    members.iter().map(|(key, value)| format!("{}:{value}", string(key))).collect();
                write!(f, "{{{}}}", members.join(","))
            }
        }
    }
}

pub(super) struct Parser {
    input: Box<dyn BufRead + Send>,
    encoding: &'static Encoding,
    pub(super) line: usize,
    /// About how much memory the value that is being read takes.
    pub(super) size: usize,
    /// Whether the array or object that was entered last has had no item yet.
    is_first: bool,
}

impl Parser {
    pub(super) fn new(input: Box<dyn BufRead + Send>, encoding: &'static Encoding) -> Self {
        Self { input, encoding, line: 1, size: 0, is_first: false }
    }

    fn error(&mut self, expected: &str) -> Error {
        let line = self.line;
        match self.input.fill_buf().map(|rest| String::from_utf8_lossy(&rest[..rest.len().min(20)]))
        {
            Ok(rest) if rest.is_empty() => {
                Error::invalid(format!("it ends on line {line}, where {expected} is due"))
                    .hint("the file may be cut short")
            }
            Ok(rest) => Error::invalid(format!(
                "line {line} has {}, where {expected} is due",
                crate::names::quoted(rest.lines().next().unwrap_or_default())
            ))
            .hint("it is no valid JSON; if it is another format, name that with --file-format"),
            Err(error) => error.into(),
        }
    }

    fn byte(&mut self) -> Result<Option<u8>> {
        Ok(self.input.fill_buf()?.first().copied())
    }

    fn take(&mut self, byte: u8) -> Result<bool> {
        let is_next = self.byte()? == Some(byte);
        self.input.consume(is_next.into());
        Ok(is_next)
    }

    /// The first byte of what comes next, past blanks and comments.
    pub(super) fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            match self.byte()? {
                // Among lines of JSON, the separator of RFC 7464 and DOS's end mark.
                Some(byte @ (b' ' | b'\t' | b'\r' | b'\n' | 0x1e | 0x1a)) => {
                    self.line += usize::from(byte == b'\n');
                    self.input.consume(1);
                }
                Some(b'/') => self.comment()?,
                next => return Ok(next),
            }
        }
    }

    fn comment(&mut self) -> Result<()> {
        self.input.consume(1);
        let is_line = self.take(b'/')?;
        if !is_line && !self.take(b'*')? {
            return Err(self.error("a comment"));
        }
        while let Some(byte) = self.byte()? {
            self.input.consume(1);
            self.line += usize::from(byte == b'\n');
            if if is_line {
                byte == b'\n' || byte == b'\r'
            } else {
                byte == b'*' && self.take(b'/')?
            } {
                return Ok(());
            }
        }
        if is_line { Ok(()) } else { Err(self.error("the end of a comment")) }
    }

    /// Goes into an array or an object, if that is what comes next.
    pub(super) fn enter(&mut self, bracket: u8) -> Result<bool> {
        self.peek()?;
        let is_next = self.take(bracket)?;
        self.is_first |= is_next;
        Ok(is_next)
    }

    /// Whether another item comes before the closing `bracket`, which it otherwise passes.
    pub(super) fn has_next(&mut self, bracket: u8) -> Result<bool> {
        self.peek()?;
        let may_go_on = std::mem::take(&mut self.is_first) || self.take(b',')?;
        self.peek()?;
        match self.take(bracket)? {
            false if !may_go_on => Err(self.error(&format!("a comma or {}", char::from(bracket)))),
            is_closed => Ok(!is_closed),
        }
    }

    /// Whether another value follows at the top, after a comma or none.
    pub(super) fn has_more(&mut self) -> Result<bool> {
        self.peek()?;
        self.take(b',')?;
        Ok(self.peek()?.is_some())
    }

    pub(super) fn next_key(&mut self) -> Result<Option<String>> {
        if !self.has_next(b'}')? {
            return Ok(None);
        }
        if !self.take(b'"')? {
            return Err(self.error("a key in double quotes"));
        }
        let key = self.string()?;
        self.peek()?;
        if self.take(b':')? { Ok(Some(key)) } else { Err(self.error("a colon")) }
    }

    pub(super) fn value(&mut self) -> Result<Json> {
        self.size = 0;
        self.nested(0, true)
    }

    /// Checks a value of any size, and keeps none of it.
    pub(super) fn skip(&mut self) -> Result<()> {
        self.nested(0, false).map(drop)
    }

    fn nested(&mut self, depth: usize, keeps: bool) -> Result<Json> {
        self.size = if keeps { self.size + size_of::<Json>() } else { 0 };
        if depth > limits::NESTING {
            return Err(Error::invalid(format!(
                "line {} is nested more than {} deep, which is the limit",
                self.line,
                limits::NESTING
            )));
        }
        self.check_size(0)?;
        if self.enter(b'[')? {
            let mut items = Vec::new();
            while self.has_next(b']')? {
                items.extend(Some(self.nested(depth + 1, keeps)?).filter(|_| keeps));
            }
            Ok(Json::Array(items))
        } else if self.enter(b'{')? {
            let mut members = Vec::new();
            while let Some(key) = self.next_key()? {
                members.extend(Some((key, self.nested(depth + 1, keeps)?)).filter(|_| keeps));
            }
            Ok(Json::Object(members))
        } else if self.take(b'"')? {
            self.string().map(Json::Text)
        } else {
            self.word()
        }
    }

    fn check_size(&self, more: usize) -> Result<()> {
        if self.size + more > limits::ROW_BYTES { Err(limits::too_long(self.line)) } else { Ok(()) }
    }

    /// Adds the bytes up to one that `ends` it, or up to the end.
    fn until(&mut self, bytes: &mut Vec<u8>, ends: impl Fn(u8) -> bool) -> Result<()> {
        loop {
            let buffer = self.input.fill_buf()?;
            let length = buffer.iter().position(|byte| ends(*byte)).unwrap_or(buffer.len());
            let is_done = length < buffer.len() || buffer.is_empty();
            bytes.extend_from_slice(&buffer[..length]);
            self.input.consume(length);
            self.check_size(bytes.len())?;
            if is_done {
                return Ok(());
            }
        }
    }

    fn word(&mut self) -> Result<Json> {
        let mut bytes = Vec::new();
        self.until(&mut bytes, |byte| !(byte.is_ascii_alphanumeric() || b"+-.".contains(&byte)))?;
        self.size += bytes.len();
        let word = text::checked(bytes, self.encoding, self.line)?;
        Ok(match word.as_str() {
            "" => return Err(self.error("a value")),
            "null" => Json::Null,
            "true" | "false" => Json::Boolean(word == "true"),
            _ if is_number(&word) => Json::Number(word),
            _ => return Err(Error::invalid(format!("line {} has {}, which is no JSON value", self.line, crate::names::quoted(&word))).hint("put text in double quotes; if this is another format, name that with --file-format")),
        })
    }

    /// After its first quote.
    fn string(&mut self) -> Result<String> {
        let mut bytes = Vec::new();
        loop {
            self.until(&mut bytes, |byte| matches!(byte, b'"' | b'\\' | b'\n'))?;
            if self.take(b'"')? {
                self.size += bytes.len();
                return text::checked(bytes, self.encoding, self.line);
            }
            if !self.take(b'\\')? {
                return Err(self.error("a closing quote"));
            }
            let c = self.escape()?.ok_or_else(|| {
                Error::invalid(format!(
                    "line {} has a backslash that stands for no character",
                    self.line
                ))
            })?;
            bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }

    fn escape(&mut self) -> Result<Option<char>> {
        if !self.take(b'u')? {
            let letter = self.byte()?;
            self.input.consume(letter.is_some().into());
            return Ok(b"\"\\/bfnrt"
                .iter()
                .zip("\"\\/\x08\x0c\n\r\t".chars())
                .find(|pair| Some(*pair.0) == letter)
                .map(|pair| pair.1));
        }
        let mut units = vec![self.unit()?];
        if matches!(units[0], Some(0xD800..=0xDBFF)) && self.take(b'\\')? && self.take(b'u')? {
            units.push(self.unit()?);
        }
        Ok(units
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .and_then(|units| char::decode_utf16(units).next()?.ok()))
    }

    fn unit(&mut self) -> Result<Option<u16>> {
        let mut unit = 0;
        for _ in 0..4 {
            let Some(digit) = self.byte()?.and_then(|byte| char::from(byte).to_digit(16)) else {
                return Ok(None);
            };
            self.input.consume(1);
            unit = unit << 4 | digit as u16;
        }
        Ok(Some(unit))
    }
}

fn is_number(word: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = word.strip_prefix('-').unwrap_or(word);
    let (mantissa, power) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    ["NaN", "Infinity"].contains(&unsigned)
        || ([whole, fraction, power.strip_prefix(['+', '-']).unwrap_or(power)]
            .into_iter()
            .all(is_digits)
            && (whole == "0" || !whole.starts_with('0')))
}
