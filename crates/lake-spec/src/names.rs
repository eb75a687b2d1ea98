//! Names keep their case and match without it. As in DuckDB, only ASCII letters have a case.

/// The form in which names are compared.
pub fn fold(name: &str) -> String {
    name.to_ascii_lowercase()
}

/// Whether two spellings name the same thing.
pub fn same_name(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b)
}

/// A name as a quoted SQL identifier.
pub fn quote_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Text as a SQL string literal.
pub fn quote_text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// A name as one would type it: quoted only if it holds more than letters, digits and `_`.
pub fn sql_name(name: &str) -> String {
    let plain = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphabetic() || c.is_ascii_digit() || c == '_');
    if plain { name.to_owned() } else { quote_name(name) }
}

/// The parts of a dotted name such as `"my.schema".t`, without their quotes.
pub fn split_name(text: &str) -> Vec<String> {
    split_unquoted(text, '.').map(unquote).collect()
}

/// The names in a list such as `"a","b"`, without their quotes.
pub fn split_list(text: &str) -> Vec<String> {
    split_unquoted(text, ',').filter(|name| !name.is_empty()).map(unquote).collect()
}

pub(crate) fn split_unquoted(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    text.split(move |c| {
        quoted ^= c == '"';
        c == separator && !quoted
    })
}

fn unquote(name: &str) -> String {
    let inner = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
    inner.map_or_else(|| name.to_owned(), |inner| inner.replace("\"\"", "\""))
}

/// `1 row`, `2 rows`.
pub fn count(number: impl std::fmt::Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}
