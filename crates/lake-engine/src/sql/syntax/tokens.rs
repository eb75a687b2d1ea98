//! From text to tokens.

use crate::{Error, Result};

/// Longest first, so that the first match is the right one.
const SYMBOLS: [&str; 50] = [
    "!~~*", "!~~", "~~*", "~~~", "->>", "~~", "!~", "<=", ">=", "<>", "!=", "==", "||", "&&", "//",
    "**", "<<", ">>", "::", ":=", "=>", "->", "^@", "@>", "<@", "+", "-", "*", "/", "%", "^", "<",
    ">", "=", "~", "!", "&", "|", "@", "#", "(", ")", "[", "]", "{", "}", ",", ".", ":", ";",
];

/// A range of a script's bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Span {
    pub(crate) start: usize,
    pub(crate) end: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Token {
    Word(String),
    /// A name in double quotes.
    Quoted(String),
    Number(String),
    Text(String),
    /// The name or number after `$`; empty for `?`.
    Parameter(String),
    Symbol(&'static str),
    End,
}

impl Token {
    /// Whether it is this symbol, or this word in any case.
    pub(crate) fn is(&self, expected: &str) -> bool {
        match self {
            Self::Word(word) => word.eq_ignore_ascii_case(expected),
            Self::Symbol(symbol) => *symbol == expected,
            _ => false,
        }
    }
}

/// Fails only on an unclosed quote or comment. A stray character is left to the parser.
pub(crate) fn tokenize(sql: &str) -> Result<Vec<(Token, Span)>> {
    let (mut tokens, mut start) = (Vec::new(), 0);
    while let Some(first) = sql[start..].chars().next() {
        let rest = &sql[start..];
        let (token, length) = next(rest, first).map_err(|what| {
            Error::invalid(format!("syntax error: this {what} is never closed"))
                .at(Span { start, end: start + 1 })
        })?;
        tokens.extend(token.map(|token| (token, Span { start, end: start + length })));
        start += length;
    }
    Ok(tokens)
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{FEFF}' | '\u{200B}')
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || !(c.is_ascii() || is_blank(c))
}

fn run(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.find(|c| !belongs(c)).unwrap_or(text.len())
}

/// The token at the start of `rest`, unless that is a blank or a comment, and its length.
fn next(rest: &str, first: char) -> Result<(Option<Token>, usize), &'static str> {
    let second = rest[first.len_utf8()..].chars().next().unwrap_or(' ');
    let (token, length) = match (first, second) {
        _ if is_blank(first) => return Ok((None, first.len_utf8())),
        ('-', '-') => return Ok((None, run(rest, |c| c != '\n' && c != '\r'))),
        ('/', '*') => return comment(rest).map(|length| (None, length)).ok_or("comment"),
        ('\'', _) => quoted(rest, false).map(|(text, n)| (Token::Text(text), n)).ok_or("quote")?,
        ('"', _) => quoted(rest, false).map(|(text, n)| (Token::Quoted(text), n)).ok_or("quote")?,
        ('e' | 'E', '\'') => {
            quoted(&rest[1..], true).map(|(text, n)| (Token::Text(text), n + 1)).ok_or("quote")?
        }
        ('?', _) => (Token::Parameter(String::new()), 1),
        ('$', _) => dollar(rest).ok_or("quote")?,
        ('0'..='9', _) | ('.', '0'..='9') => {
            let length = number(rest);
            (Token::Number(rest[..length].replace('_', "")), length)
        }
        _ if is_in_name(first) => {
            let length = run(rest, |c| is_in_name(c) || c == '$');
            (Token::Word(rest[..length].to_owned()), length)
        }
        _ => match SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
            Some(symbol) => (Token::Symbol(symbol), symbol.len()),
            None => (Token::Symbol(""), 1),
        },
    };
    Ok((Some(token), length))
}

fn comment(text: &str) -> Option<usize> {
    let (mut depth, mut at) = (0, 0);
    loop {
        let (change, step) = match text.as_bytes().get(at..at + 2)? {
            b"/*" => (1, 2),
            b"*/" => (-1, 2),
            _ => (0, 1),
        };
        (depth, at) = (depth + change, at + step);
        if depth == 0 {
            return Some(at);
        }
    }
}

fn quoted(text: &str, has_escapes: bool) -> Option<(String, usize)> {
    let mut chars = text.char_indices().peekable();
    let (quote, mut content) = (chars.next()?.1, String::new());
    loop {
        match chars.next()? {
            (at, c) if c == quote && chars.next_if(|next| next.1 == quote).is_none() => {
                return Some((content, at + 1));
            }
            (_, '\\') if has_escapes => {
                let escape = chars.next()?.1;
                let (radix, start) = match escape {
                    'x' => (16, 0),
                    '0'..='7' => (8, escape as u32 - '0' as u32),
                    _ => (0, 0),
                };
                let digits = std::iter::from_fn(|| {
                    chars.next_if(|next| radix > 0 && next.1.is_digit(radix))?.1.to_digit(radix)
                });
                let code = digits.take(2).fold(start, |code, digit| code * radix + digit);
                content.push(match escape {
                    'n' => '\n',
                    't' => '\t',
                    'r' => '\r',
                    'b' => '\u{8}',
                    'f' => '\u{c}',
                    _ if code > 0 => char::from_u32(code)?,
                    other => other,
                });
            }
            (_, c) => content.push(c),
        }
    }
}

/// `$1`, `$name`, or text between two `$tag$`.
fn dollar(text: &str) -> Option<(Token, usize)> {
    let end = 1 + run(&text[1..], is_in_name);
    if !text[end..].starts_with('$') {
        let name = &text[1..end];
        let token = if name.is_empty() { Token::Symbol("") } else { Token::Parameter(name.into()) };
        return Some((token, end));
    }
    let (tag, rest) = text.split_at(end + 1);
    let length = rest.find(tag)?;
    Some((Token::Text(rest[..length].to_owned()), length + 2 * tag.len()))
}

fn number(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    let digits = |mut at: usize| {
        while is_digit(at) || (at > 0 && is_digit(at - 1) && is_digit(at + 1) && bytes[at] == b'_')
        {
            at += 1;
        }
        at
    };
    let mut end = digits(0);
    if bytes.get(end) == Some(&b'.') {
        end = digits(end + 1);
    }
    let exponent = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
    if matches!(bytes.get(end), Some(b'e' | b'E')) && is_digit(exponent) {
        end = digits(exponent);
    }
    end
}
