//! A column of a table, with the columns nested in it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Attributes, ColumnId, ColumnType, Error, ErrorKind, Result, Value, sql_name};

/// What a new row gets in a column that its statement leaves out.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ColumnDefault {
    /// A value in its text form.
    Literal(String),
    /// An expression in DuckDB's SQL.
    Expression(String),
}

/// A column's comment, which users know as its label.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Comment {
    /// There is none, and nobody has said that there should be none.
    #[default]
    Unset,
    /// Taken from a table that this one was derived from.
    Inherited(String),
    /// Set, or cleared, on this table itself.
    Own(Option<String>),
}

impl Comment {
    /// The text, wherever it came from.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Inherited(text) | Self::Own(Some(text)) => Some(text),
            Self::Unset | Self::Own(None) => None,
        }
    }
}

/// A row of `ducklake_column`, with its children.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Column {
    /// Stays the same through renames and changes of type.
    pub id: ColumnId,
    /// The name as it was typed.
    pub name: String,
    /// The type; for a nested one, see `children`.
    pub column_type: ColumnType,
    /// A struct's fields, a list's `element`, or a map's `key` and `value`.
    pub children: Vec<Column>,
    /// False for `NOT NULL`.
    pub nulls_allowed: bool,
    /// The value, as text, of rows written before the column was added.
    pub initial_default: Option<String>,
    /// The default for new rows.
    pub default: Option<ColumnDefault>,
    /// The label.
    pub comment: Comment,
    /// What the file that it came from declared of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Arc<Attributes>>,
}

impl Column {
    /// A nullable column with no id, default or comment.
    pub fn new(name: impl Into<String>, column_type: ColumnType) -> Self {
        Self::nested(name, column_type, Vec::new())
    }

    /// A list, struct or map of `children`.
    pub fn nested(name: impl Into<String>, column_type: ColumnType, children: Vec<Self>) -> Self {
        Self {
            id: ColumnId::NONE,
            name: name.into(),
            column_type,
            children,
            nulls_allowed: true,
            initial_default: None,
            default: None,
            comment: Comment::Unset,
            attributes: None,
        }
    }

    /// A list of `element`.
    pub fn list(name: impl Into<String>, element: Self) -> Self {
        Self::nested(name, ColumnType::List, vec![element.named("element")])
    }

    /// A map from `key` to `value`.
    pub fn map(name: impl Into<String>, key: Self, value: Self) -> Self {
        Self::nested(name, ColumnType::Map, vec![key.named("key"), value.named("value")])
    }

    /// The same column under another name.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// The child at `index`, which a sound list or map always has.
    pub fn child(&self, index: usize) -> Result<&Self> {
        self.children.get(index).ok_or_else(|| {
            Error::corrupt(format!("the nested column {} lacks a member", sql_name(&self.name)))
        })
    }

    /// This column and all below it, each parent before its children.
    pub fn walk(&self) -> Vec<&Self> {
        let mut all = vec![self];
        all.extend(self.children.iter().flat_map(Self::walk));
        all
    }

    /// Calls `visit` on the columns of [`Column::walk`], in that order.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        for child in &mut self.children {
            child.walk_mut(visit);
        }
    }

    /// The columns at or below this one that hold values.
    pub fn leaves(&self) -> Vec<&Self> {
        self.walk().into_iter().filter(|column| !column.column_type.is_nested()).collect()
    }

    /// Numbers the columns of a new table from 1, depth first.
    pub fn assign_ids(columns: &mut [Self]) {
        let mut last = 0;
        for column in columns {
            column.walk_mut(&mut |column| {
                last += 1;
                column.id = ColumnId(last);
            });
        }
    }

    /// Whether two lists of columns have the same ids, names and types.
    pub fn same_shape(a: &[Self], b: &[Self]) -> bool {
        a.len() == b.len()
            && a.iter().zip(b).all(|(a, b)| {
                (a.id, &a.name, &a.column_type) == (b.id, &b.name, &b.column_type)
                    && Self::same_shape(&a.children, &b.children)
            })
    }

    /// The whole type as DuckDB spells it, such as `STRUCT(a INTEGER)[]`.
    pub fn sql_type(&self) -> String {
        match (&self.column_type, self.children.as_slice()) {
            (ColumnType::List, [element]) => format!("{}[]", element.sql_type()),
            (ColumnType::Map, [key, value]) => {
                format!("MAP({}, {})", key.sql_type(), value.sql_type())
            }
            (ColumnType::Struct, fields) => {
                let field = |f: &Self| match f.name.as_str() {
                    "" => f.sql_type(),
                    name => format!("{} {}", sql_name(name), f.sql_type()),
                };
                format!("STRUCT({})", fields.iter().map(field).collect::<Vec<_>>().join(", "))
            }
            (other, _) => other.sql_name(),
        }
    }

    /// Fails if this column, or one in it, has a type whose values cannot be handled.
    pub fn check_supported(&self) -> Result<()> {
        let unsupported = |c: &&Self| matches!(c.column_type, ColumnType::Unsupported(_));
        if self.walk().iter().any(unsupported) {
            let (name, type_name) = (sql_name(&self.name), self.sql_type());
            return Err(Error::unsupported(format!(
                "column {name} has the type {type_name}, which is not supported"
            )));
        }
        Ok(())
    }

    /// The value of this column in rows that are older than it.
    pub fn initial_value(&self) -> Result<Value> {
        let Some(text) = &self.initial_default else { return Ok(Value::Null) };
        Value::parse(text, self).map_err(|error| {
            let thing = format!("the default of column {}", sql_name(&self.name));
            error.context(thing).as_kind(ErrorKind::Corrupt)
        })
    }
}
