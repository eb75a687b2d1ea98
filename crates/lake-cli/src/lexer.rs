//! SQL as it is being typed. The engine's tokeniser refuses text that ends inside quotes.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Word,
    QuotedName,
    Text,
    Comment,
    Symbol,
    /// A line such as `.help`, where a statement could start.
    DotCommand,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Token<'a> {
    pub(crate) kind: Kind,
    pub(crate) start: usize,
    pub(crate) text: &'a str,
    /// Whether the input ended before its closing quote, or before the end of a `/*` comment.
    pub(crate) is_open: bool,
}

impl Token<'_> {
    pub(crate) fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether it is this keyword or symbol.
    pub(crate) fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub(crate) fn ends_statement(&self) -> bool {
        self.kind == Kind::DotCommand || self.is(";")
    }

    /// The name that it stands for, without quotes.
    pub(crate) fn name(&self) -> Option<String> {
        let quoted = || self.text.get(1..self.text.len() - usize::from(!self.is_open));
        match self.kind {
            Kind::Word => Some(self.text.to_owned()),
            Kind::QuotedName => quoted().map(|name| name.replace("\"\"", "\"")),
            _ => None,
        }
    }
}

pub(crate) fn tokens(input: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut is_at_start = true;
    let mut rest = input.trim_start();
    while let Some(first) = rest.chars().next() {
        let line = || Some(rest.find('\n').unwrap_or(rest.len()));
        let (kind, length) = match (first, rest.as_bytes().get(1)) {
            ('.', _) if is_at_start => (Kind::DotCommand, line()),
            ('-', Some(b'-')) => (Kind::Comment, line()),
            ('/', Some(b'*')) => (Kind::Comment, comment(rest)),
            ('"', _) => (Kind::QuotedName, quoted(rest, b'"', false)),
            ('\'', _) => (Kind::Text, quoted(rest, b'\'', false)),
            ('e' | 'E', Some(b'\'')) => {
                (Kind::Text, quoted(&rest[1..], b'\'', true).map(|length| length + 1))
            }
            ('$', _) => match dollar_tag(rest) {
                Some(tag) => (Kind::Text, rest[tag.len()..].find(tag).map(|n| n + 2 * tag.len())),
                None => (Kind::Symbol, Some(1)),
            },
            _ if is_in_word(first) => {
                (Kind::Word, rest.find(|c| !is_in_word(c) && c != '$').or(Some(rest.len())))
            }
            _ => (Kind::Symbol, Some(first.len_utf8())),
        };
        let (text, after) = rest.split_at(length.unwrap_or(rest.len()));
        let token =
            Token { kind, start: input.len() - rest.len(), text, is_open: length.is_none() };
        if kind != Kind::Comment {
            is_at_start = token.ends_statement();
        }
        tokens.push(token);
        rest = after.trim_start();
    }
    tokens
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn quoted(text: &str, quote: u8, has_escapes: bool) -> Option<usize> {
    let (bytes, mut index) = (text.as_bytes(), 1);
    loop {
        index += match *bytes.get(index)? {
            b'\\' if has_escapes => 2,
            byte if byte != quote => 1,
            _ if bytes.get(index + 1) == Some(&quote) => 2,
            _ => return Some(index + 1),
        };
    }
}

fn comment(text: &str) -> Option<usize> {
    let (mut depth, mut index) = (1_usize, 2);
    while depth > 0 {
        (depth, index) = match text.as_bytes().get(index..index + 2)? {
            b"/*" => (depth + 1, index + 2),
            b"*/" => (depth - 1, index + 2),
            _ => (depth, index + 1),
        };
    }
    Some(index)
}

/// The `$$` or `$tag$` that the text starts with.
fn dollar_tag(text: &str) -> Option<&str> {
    let end = 1 + text.get(1..)?.find(|c| !is_in_word(c))?;
    text[end..].starts_with('$').then(|| &text[..=end])
}

/// Whether Enter runs the input, as opposed to adding a line to it.
pub(crate) fn is_complete(input: &str) -> bool {
    let last =
        tokens(input).into_iter().rfind(|token| token.kind != Kind::Comment || token.is_open);
    last.is_none_or(|token| token.ends_statement())
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Piece<'a> {
    /// With blank lines for what came before it, so that an error gives the input's line.
    Sql(String),
    DotCommand(&'a str),
}

/// Pasted input can have dot commands among its statements.
pub(crate) fn pieces(input: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    let sql = |start: usize, end: usize| {
        Piece::Sql("\n".repeat(input[..start].matches('\n').count()) + &input[start..end])
    };
    for command in tokens(input).into_iter().filter(|token| token.kind == Kind::DotCommand) {
        pieces.extend([sql(start, command.start), Piece::DotCommand(command.text)]);
        start = command.end();
    }
    pieces.push(sql(start, input.len()));
    pieces.retain(|piece| !matches!(piece, Piece::Sql(sql) if sql.trim().is_empty()));
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn input_ends_at_a_semicolon_outside_quotes_and_comments() {
        for input in [
            "",
            "-- it's a note",
            "SELECT 1;",
            "SELECT 1; -- done",
            "SELECT 1; /* a /* b */ c */ ",
            "SELECT 'it''s', \"a\"\"b\", '\\';",
            "SELECT E'\\'é', $$'$$, $a$ $$ $a$, $1, a$b$;",
            ".read it's.sql",
            "SELECT 1;\n.timing on",
        ] {
            assert!(is_complete(input), "{input}");
        }
        for input in [
            "SELECT 1",
            "SELECT 1; SELECT",
            "SELECT ';",
            "SELECT 'a'';",
            "SELECT \";",
            "SELECT E'\\';",
            "SELECT E'\\",
            "SELECT $$;",
            "SELECT 1 -- ;",
            "SELECT 1; /* /* */ ;",
            "FROM bronze\n.dm",
            ".timing on\nSELECT 1",
        ] {
            assert!(!is_complete(input), "{input}");
        }
    }

    #[test]
    fn dot_commands_stand_between_statements() {
        assert_eq!(
            pieces(".mode csv\nSELECT '\n.no',\n.5;\n.quit"),
            [
                Piece::DotCommand(".mode csv"),
                Piece::Sql("\nSELECT '\n.no',\n.5;\n".into()),
                Piece::DotCommand(".quit")
            ]
        );
    }
}
