//! Values that must not reach a table.

use std::collections::HashSet;

use datafusion::arrow::array::ArrayRef;
use lake_spec::arrow::to_values;
use lake_spec::{Column, ColumnType, Value, same_name};

use crate::{Error, Result};

/// Fails on a value that fits its Arrow type, but would keep DuckDB from reading the table.
pub(super) fn check_storable(array: &ArrayRef, column: &Column) -> Result<()> {
    if !column.walk().iter().any(|c| matches!(c.column_type, ColumnType::Json | ColumnType::Map)) {
        return Ok(());
    }
    to_values(array, column)?.iter().try_for_each(|value| storable(value, column))
}

fn storable(value: &Value, column: &Column) -> Result<()> {
    match (value, column.children.as_slice()) {
        (Value::Text(text), _) if column.column_type == ColumnType::Json => {
            Ok(Value::parse(text, column).map(drop)?)
        }
        (Value::List(items), [element]) => {
            items.iter().try_for_each(|item| storable(item, element))
        }
        (Value::Struct(values), fields) => {
            values.iter().zip(fields).try_for_each(|(value, field)| storable(value, field))
        }
        (Value::Map(entries), [keys, values]) => {
            let mut seen = HashSet::new();
            entries.iter().try_for_each(|(key, value)| {
                match seen.replace(key.to_text(keys).unwrap_or_default()) {
                    Some(key) => Err(Error::invalid(format!("a map has the key {key} twice"))),
                    None => storable(key, keys).and_then(|()| storable(value, values)),
                }
            })
        }
        _ => Ok(()),
    }
}

/// Fails if a cast has rounded a number, or cut a time.
pub(super) fn check_unchanged(
    before: &ArrayRef,
    from: &Column,
    after: &ArrayRef,
    to: &Column,
) -> Result<()> {
    if from.sql_type() == to.sql_type() {
        return Ok(());
    }
    let mut pairs = to_values(before, from)?.into_iter().zip(to_values(after, to)?);
    pairs.try_for_each(|(old, new)| unchanged(&old, from, &new, to))
}

fn unchanged(old: &Value, from: &Column, new: &Value, to: &Column) -> Result<()> {
    let (source, target) = (&from.column_type, &to.column_type);
    match (old, new) {
        _ if matches!(target, ColumnType::Varchar | ColumnType::Json) => Ok(()),
        (Value::List(old), Value::List(new)) => old
            .iter()
            .zip(new)
            .try_for_each(|(old, new)| unchanged(old, from.child(0)?, new, to.child(0)?)),
        (Value::Map(old), Value::Map(new)) => old.iter().zip(new).try_for_each(|(old, new)| {
            unchanged(&old.0, from.child(0)?, &new.0, to.child(0)?)?;
            unchanged(&old.1, from.child(1)?, &new.1, to.child(1)?)
        }),
        (Value::Struct(old), Value::Struct(new)) => {
            old.iter().zip(&from.children).enumerate().try_for_each(|(index, (old, from))| {
                let mut fields = new.iter().zip(&to.children);
                let field = fields
                    .clone()
                    .find(|(_, to)| same_name(&to.name, &from.name))
                    .or_else(|| fields.nth(index));
                field.map_or(Ok(()), |(new, to)| unchanged(old, from, new, to))
            })
        }
        (Value::Text(text), _) if *source == ColumnType::Varchar => {
            Ok(Value::parse_exactly(text, to).map(drop)?)
        }
        (Value::Text(_), _) => Ok(()),
        // 0.1 is as much 0.1 as a FLOAT as it is as a DOUBLE.
        _ if old.to_text(from) == new.to_text(to) => Ok(()),
        _ if new.clone().cast(target, source).is_ok_and(|back| back == *old) => Ok(()),
        _ => {
            let text = old.to_text(from).unwrap_or_default();
            Err(Error::invalid(format!(
                "{text} would change if it were stored as {}",
                to.sql_type()
            ))
            .with_hint("to allow that, cast it in an INSERT statement"))
        }
    }
}
