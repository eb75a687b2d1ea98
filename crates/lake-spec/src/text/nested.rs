//! Lists, structs and maps as text: `[a, 'b,c']`, `{'x': 1}` and `{key=1}`.

use crate::{Column, ColumnType, Value, same_name};

pub(super) fn format(value: &Value, column: &Column) -> String {
    let (open, items, close): (_, Vec<String>, _) = match (value, column.children.as_slice()) {
        (Value::List(items), [element]) => {
            ('[', items.iter().map(|item| format(item, element)).collect(), ']')
        }
        (Value::Struct(values), fields) if fields.iter().all(|field| field.name.is_empty()) => (
            '(',
            fields.iter().zip(values).map(|(field, value)| format(value, field)).collect(),
            ')',
        ),
        (Value::Struct(values), fields) => {
            let item = |(field, value): (&Column, _)| {
                format!("{}: {}", quote(&field.name), format(value, field))
            };
            ('{', fields.iter().zip(values).map(item).collect(), '}')
        }
        (Value::Map(entries), [keys, values]) => {
            let item =
                |(key, value): &(_, _)| format!("{}={}", format(key, keys), format(value, values));
            ('{', entries.iter().map(item).collect(), '}')
        }
        _ => {
            return match value.to_scalar_text(&column.column_type) {
                None => "NULL".into(),
                Some(text) if needs_quotes(&text) => quote(&text),
                Some(text) => text,
            };
        }
    };
    format!("{open}{}{close}", items.join(", "))
}

/// See [`Value::survives_inlining`]. `depth` counts the lists, structs and maps around the value.
pub(super) fn is_at_risk(value: &Value, column: &Column, depth: usize) -> bool {
    let has_bracket = |text: &[u8]| text.iter().any(|byte| b"[]{}()".contains(byte));
    let below = |value, column| is_at_risk(value, column, depth + 1);
    match (value, column.children.as_slice()) {
        (Value::Text(text), _) => depth >= 2 && has_bracket(text.as_bytes()),
        (Value::Interval(interval), _) => interval.parquet_parts().is_none(),
        (Value::Blob(bytes), _) => depth >= 2 && has_bracket(bytes),
        (Value::List(items), [element]) => items.iter().any(|item| below(item, element)),
        (Value::Map(entries), [keys, values]) => {
            entries.iter().any(|(key, value)| below(key, keys) || below(value, values))
        }
        (Value::Struct(values), fields) => (values.iter().zip(fields)).any(|(value, field)| {
            below(value, field) || (depth >= 1 && has_bracket(field.name.as_bytes()))
        }),
        _ => false,
    }
}

fn is_space(c: char) -> bool {
    c.is_ascii_whitespace() || c == '\x0b'
}

fn needs_quotes(text: &str) -> bool {
    text.is_empty()
        || text.starts_with(is_space)
        || text.ends_with(is_space)
        || text.eq_ignore_ascii_case("null")
        || text.contains(|c| ",:='\"()[]{}".contains(c))
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

pub(super) fn parse(text: &str, column: &Column) -> Option<Value> {
    let mut reader = Reader(text);
    let value = reader.value(column)?;
    reader.at_end().then_some(value)
}

/// Reads a struct that DuckDB inlined as a SQL literal: `{'s': 'it''s', 'd': CAST('…' AS DATE)}`.
pub(super) fn parse_sql(text: &str, column: &Column) -> Option<Value> {
    let mut reader = Reader(text);
    let value = reader.sql_value(column)?;
    (text.starts_with("{'") && reader.at_end()).then_some(value)
}

/// The text that is left to read.
struct Reader<'a>(&'a str);

impl Reader<'_> {
    fn at_end(&self) -> bool {
        self.0.trim_matches(is_space).is_empty()
    }

    fn take(&mut self, token: &str) -> bool {
        self.0 = self.0.trim_start_matches(is_space);
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.take(token).then_some(())
    }

    /// Reads items, separated by commas, up to the closing bracket.
    fn items<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Some(items)
    }

    /// Reads a struct's fields in any order, with the readers of the one form or the other.
    fn fields(
        &mut self,
        fields: &[Column],
        name: fn(&mut Self) -> Option<String>,
        value: fn(&mut Self, &Column) -> Option<Value>,
    ) -> Option<Value> {
        let mut values = vec![Value::Null; fields.len()];
        self.items("}", |reader| {
            let name = name(reader)?;
            reader.expect(":")?;
            let (slot, field) =
                values.iter_mut().zip(fields).find(|(_, f)| same_name(&f.name, &name))?;
            *slot = value(reader, field)?;
            Some(())
        })?;
        Some(Value::Struct(values))
    }

    fn value(&mut self, column: &Column) -> Option<Value> {
        self.value_before(column, ",")
    }

    fn value_before(&mut self, column: &Column, stop: &str) -> Option<Value> {
        match (&column.column_type, column.children.as_slice()) {
            (ColumnType::List, [element]) if self.take("[") => {
                self.items("]", |reader| reader.value(element)).map(Value::List)
            }
            (ColumnType::Struct, fields) if self.take("{") => {
                self.fields(fields, |reader| reader.word(":")?, Self::value)
            }
            (ColumnType::Map, [keys, values]) if self.take("{") => {
                let entry = |reader: &mut Self| {
                    let key = reader.value_before(keys, "=").filter(|key| *key != Value::Null)?;
                    reader.expect("=")?;
                    Some((key, reader.value(values)?))
                };
                self.items("}", entry).map(Value::Map)
            }
            // DuckDB writes the elements of a JSON list bare, their own quotes included.
            (ColumnType::Json, _) if !self.0.trim_start().starts_with('\'') => {
                let text = self.bare(stop)?;
                Some(if text == "NULL" { Value::Null } else { Value::Text(text) })
            }
            (column_type, _) => match self.word(stop)? {
                Some(text) => Value::parse_scalar(&text, column_type),
                None => Some(Value::Null),
            },
        }
    }

    /// Quoted or bare text; a bare NULL is `Some(None)`.
    fn word(&mut self, stop: &str) -> Option<Option<String>> {
        let Some(quote) = ["'", "\""].into_iter().find(|quote| self.take(quote)) else {
            let text = self.bare(stop)?;
            return Some((!text.eq_ignore_ascii_case("null")).then_some(text));
        };
        let (mut text, mut chars) = (String::new(), self.0.chars());
        loop {
            match chars.next()? {
                '\\' => text.push(chars.next()?),
                c if quote.starts_with(c) => break,
                c => text.push(c),
            }
        }
        self.0 = chars.as_str();
        Some(Some(text))
    }

    /// Text up to `stop` or a closing bracket, outside of any brackets and double quotes in it.
    fn bare(&mut self, stop: &str) -> Option<String> {
        let (mut depth, mut quoted, mut escaped) = (0_usize, false, false);
        let end = self.0.find(|c| {
            match c {
                _ if escaped => escaped = false,
                '\\' if quoted => escaped = true,
                '"' => quoted = !quoted,
                _ if quoted => {}
                '[' | '{' => depth += 1,
                ']' | '}' if depth > 0 => depth -= 1,
                ']' | '}' => return true,
                _ => return depth == 0 && stop.contains(c),
            }
            false
        });
        let (text, rest) = self.0.split_at(end.unwrap_or(self.0.len()));
        self.0 = rest;
        Some(text.trim_matches(is_space).to_owned()).filter(|text| !text.is_empty())
    }

    fn sql_value(&mut self, column: &Column) -> Option<Value> {
        if self.take("NULL") {
            return Some(Value::Null);
        }
        match column.column_type {
            ColumnType::Struct => {
                self.expect("{")?;
                self.fields(&column.children, Self::sql_string, Self::sql_value)
            }
            ColumnType::Varchar | ColumnType::Json => self.sql_text().map(Value::Text),
            _ if self.take("CAST(") => {
                let text = self.sql_string()?;
                self.0 = self.0.split_once(')')?.1;
                Value::parse_scalar(&text, &column.column_type)
            }
            _ => self.value(column),
        }
    }

    /// A string literal, or the `CONCAT('a', chr(0), 'b')` that stands for text with a NUL in it.
    fn sql_text(&mut self) -> Option<String> {
        if !self.take("CONCAT(") {
            return self.sql_string();
        }
        let part = |reader: &mut Self| match reader.take("chr(0)") {
            true => Some("\0".to_owned()),
            false => reader.sql_string(),
        };
        Some(self.items(")", part)?.concat())
    }

    fn sql_string(&mut self) -> Option<String> {
        self.expect("'")?;
        let mut text = String::new();
        loop {
            let (part, rest) = self.0.split_once('\'')?;
            text.push_str(part);
            self.0 = rest.strip_prefix('\'').unwrap_or(rest);
            if !rest.starts_with('\'') {
                return Some(text);
            }
            text.push('\'');
        }
    }
}
