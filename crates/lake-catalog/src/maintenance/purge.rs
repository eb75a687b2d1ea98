//! Removes from the catalog the inlined values that no snapshot sees.

use std::collections::HashSet;

use lake_spec::{Column, ColumnId, ColumnStats, Result, TableId, Value, quote_name};

use super::expire::unseen;
use crate::backend::{Backend, Cell, cells};
use crate::{commit, inlined};

pub(super) fn inlined_values(db: &mut dyn Backend) -> Result<()> {
    let sql = "SELECT table_id, table_name, schema_version FROM ducklake_inlined_data_tables";
    for row in db.query(sql, &[])? {
        let (table, name) = (TableId(row.get(0)?), quote_name(&row.get::<String>(1)?));
        if db.query(&format!("SELECT 1 FROM {name} LIMIT 1"), &[])?.is_empty() {
            continue;
        }
        let (columns, seen) =
            (crate::columns::at_version(db, table, row.get(2)?)?, seen_columns(db, table)?);
        let dead = format!("FROM {name} WHERE {}", unseen(&name));
        let rows = db.query(&format!("SELECT * {dead}"), &[])?;
        db.execute(&format!("DELETE {dead}"), &[])?;
        for (index, column) in columns.iter().enumerate() {
            if seen.contains(&column.id) {
                let cells =
                    rows.iter().filter_map(|row| row.0.get(inlined::SYSTEM_COLUMNS.len() + index));
                forget_bounds(db, table, column, cells.collect())?;
                purge_fields(db, (table, &name), column, &seen)?;
            } else {
                let own = quote_name(&column.name);
                db.execute(
                    &format!("UPDATE {name} SET {own} = NULL WHERE {own} IS NOT NULL"),
                    &[],
                )?;
                drop_stats(db, table, column)?;
            }
        }
    }
    Ok(())
}

/// Erases the values of the dropped fields within a column.
fn purge_fields(
    db: &mut dyn Backend,
    (table, name): (TableId, &str),
    column: &Column,
    seen: &HashSet<ColumnId>,
) -> Result<()> {
    let dropped: Vec<_> =
        column.walk().into_iter().filter(|part| !seen.contains(&part.id)).collect();
    if dropped.is_empty() {
        return Ok(());
    }
    let own = quote_name(&column.name);
    for row in
        db.query(&format!("SELECT DISTINCT {own} FROM {name} WHERE {own} IS NOT NULL"), &[])?
    {
        let Some(old) = row.0.into_iter().next() else { continue };
        let value = inlined::decode(old.clone(), column)?;
        let mut kept = value.clone();
        erase(&mut kept, column, seen);
        if kept != value {
            db.execute(
                &format!("UPDATE {name} SET {own} = $1 WHERE {own} = $2"),
                &[inlined::encode(&kept, column), old],
            )?;
        }
    }
    dropped.into_iter().try_for_each(|field| drop_stats(db, table, field))
}

fn erase(value: &mut Value, column: &Column, seen: &HashSet<ColumnId>) {
    let members: Vec<_> = match value {
        _ if !seen.contains(&column.id) => return *value = Value::Null,
        Value::List(members) | Value::Struct(members) => members.iter_mut().collect(),
        Value::Map(entries) => entries.iter_mut().flat_map(|(key, value)| [key, value]).collect(),
        _ => return,
    };
    members
        .into_iter()
        .zip(column.children.iter().cycle())
        .for_each(|(member, of)| erase(member, of, seen));
}

fn seen_columns(db: &mut dyn Backend, table: TableId) -> Result<HashSet<ColumnId>> {
    let sql = format!(
        "SELECT column_id FROM ducklake_column c WHERE table_id = $1 AND NOT ({})",
        unseen("c")
    );
    db.query(&sql, cells![table])?.iter().map(|row| row.get(0).map(ColumnId)).collect()
}

/// A value that was the least or the greatest would live on in the table's statistics.
fn forget_bounds(
    db: &mut dyn Backend,
    table: TableId,
    column: &Column,
    gone: Vec<&Cell>,
) -> Result<()> {
    if gone.iter().all(|cell| **cell == Cell::Null) {
        return Ok(());
    }
    let sql = "SELECT min_value, max_value FROM ducklake_table_column_stats WHERE table_id = $1 AND column_id = $2";
    let texts = db.query(sql, cells![table, column.id])?.pop();
    let bounds = texts.and_then(|row| {
        ColumnStats::parse_bounds(
            &row.get::<String>(0).ok()?,
            &row.get::<String>(1).ok()?,
            &column.column_type,
        )
    });
    let is_harmless = |cell: &Cell| {
        let Some(((min, max), value)) =
            bounds.as_ref().zip(inlined::decode(cell.clone(), column).ok())
        else {
            return false;
        };
        [min, max].into_iter().all(|bound| match (bound, &value) {
            // A long bound is cut, and the last character of an upper one raised.
            (Value::Text(bound), Value::Text(text)) if bound.len() > 32 => {
                !text.as_bytes().starts_with(&bound.as_bytes()[..32])
            }
            _ => *bound != value,
        })
    };
    if gone.into_iter().all(is_harmless) { Ok(()) } else { drop_stats(db, table, column) }
}

fn drop_stats(db: &mut dyn Backend, table: TableId, column: &Column) -> Result<()> {
    column.leaves().iter().try_for_each(|leaf| commit::forget_stats(db, table, leaf.id))
}
