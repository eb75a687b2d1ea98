//! Values as JSON.

use crate::{Column, ColumnType, Value};

impl Value {
    /// The value as JSON on one line. Numbers are bare, except NaN and the infinities.
    pub fn to_json(&self, column: &Column) -> String {
        let children = &column.children;
        let members = |members: Vec<String>| format!("{{{}}}", members.join(","));
        match (self, children.as_slice()) {
            (Self::List(items), [element]) => {
                let items: Vec<_> = items.iter().map(|item| item.to_json(element)).collect();
                format!("[{}]", items.join(","))
            }
            (Self::Struct(values), fields) => members(
                (fields.iter().zip(values))
                    .map(|(field, value)| {
                        format!("{}:{}", string(&field.name), value.to_json(field))
                    })
                    .collect(),
            ),
            (Self::Map(entries), [keys, values]) => members(
                (entries.iter())
                    .map(|(key, value)| {
                        let key = key.to_text(keys).unwrap_or_default();
                        format!("{}:{}", string(&key), value.to_json(values))
                    })
                    .collect(),
            ),
            _ => self.to_scalar_json(&column.column_type),
        }
    }

    pub(crate) fn to_scalar_json(&self, column_type: &ColumnType) -> String {
        let Some(text) = self.to_scalar_text(column_type) else { return "null".into() };
        match self {
            Self::Boolean(_) | Self::Integer(_) | Self::Unsigned(_) => text,
            // JSON has no `.5`.
            Self::Decimal(_) if text.trim_start_matches('-').starts_with('.') => {
                text.replace('.', "0.")
            }
            Self::Decimal(_) => text,
            Self::Float(value) if value.is_finite() => text,
            // Valid JSON has line ends only between its tokens.
            Self::Text(_)
                if *column_type == ColumnType::Json
                    && Self::parse_scalar(&text, column_type).is_some() =>
            {
                text.replace(['\n', '\r'], " ")
            }
            _ => string(&text),
        }
    }
}

fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
