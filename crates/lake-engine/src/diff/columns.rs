//! How the columns of two versions differ.

use std::sync::Arc;

use lake_catalog::Table;
use lake_spec::{Column, Widening, same_name};

use super::cells::Line;
use crate::ColumnChange;

/// The places of each column that both have: under one id or, failing that, under one name.
pub(super) fn pairs(old: &Table, new: &Table) -> Vec<[usize; 2]> {
    let has_id = |table: &Table, column: &Column| {
        table.columns.iter().position(|other| old.id == new.id && other.id == column.id)
    };
    let partner = |column: &Column| {
        let is_namesake =
            |other: &Column| same_name(&other.name, &column.name) && has_id(new, other).is_none();
        has_id(old, column).or_else(|| old.columns.iter().position(is_namesake))
    };
    new.columns
        .iter()
        .enumerate()
        .filter_map(|(index, column)| Some([partner(column)?, index]))
        .collect()
}

/// The old table, with a second reading of each nested column whose fields have changed: with the new
/// fields. Compared so, a field that is renamed or added shows once, and not in every row.
pub(super) fn with_new_fields([old, new]: &[Arc<Table>; 2], pairs: &mut [[usize; 2]]) -> Table {
    let mut table = Table::clone(old);
    for [place, now] in pairs.iter_mut().filter(|_| old.id == new.id) {
        let (was, now) = (&old.columns[*place], &new.columns[*now]);
        if was.id == now.id && was.children != now.children {
            *place = table.columns.len();
            table.columns.push(Column { children: as_fields_of(was, now), ..was.clone() });
        }
    }
    table
}

/// The old fields under the names and in the order of the new, and in their types if that loses nothing.
fn as_fields_of(was: &Column, now: &Column) -> Vec<Column> {
    let field = |new: &Column| {
        let is_gone = |old: &Column| now.children.iter().all(|other| other.id != old.id);
        let namesake =
            || was.children.iter().find(|old| same_name(&old.name, &new.name) && is_gone(old));
        let Some(old) = was.children.iter().find(|old| old.id == new.id).or_else(namesake) else {
            return new.clone();
        };
        match old.column_type.widening_to(&new.column_type) {
            Some(Widening::Always) => {
                Column { id: old.id, children: as_fields_of(old, new), ..new.clone() }
            }
            _ => old.clone().named(&new.name),
        }
    };
    now.children.iter().map(field).collect()
}

pub(crate) fn column_changes(tables: &[Arc<Table>; 2], pairs: &[[usize; 2]]) -> Vec<ColumnChange> {
    let lines = differences(tables, pairs).into_iter();
    lines
        .map(|Line { change, column, old, new, .. }| ColumnChange { change, column, old, new })
        .collect()
}

pub(super) fn differences([old, new]: &[Arc<Table>; 2], pairs: &[[usize; 2]]) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut compare = |change, column: Option<&Column>, old: Option<&str>, new: Option<&str>| {
        let (column, text) = (column.map(|column| column.name.clone()), |text: Option<&str>| {
            text.map(str::to_owned)
        });
        lines.extend((old != new).then(|| Line {
            change,
            row: None,
            column,
            old: text(old),
            new: text(new),
        }));
    };
    compare("label_changed", None, old.comment.as_deref(), new.comment.as_deref());
    for (_, column) in old
        .columns
        .iter()
        .enumerate()
        .filter(|(index, _)| !pairs.iter().any(|pair| pair[0] == *index))
    {
        compare("column_dropped", Some(column), Some(&column.sql_type()), None);
    }
    for (index, column) in new.columns.iter().enumerate() {
        let Some(was) =
            pairs.iter().find(|pair| pair[1] == index).map(|pair| &old.columns[pair[0]])
        else {
            compare("column_added", Some(column), None, Some(&column.sql_type()));
            continue;
        };
        compare("column_renamed", Some(column), Some(&was.name), Some(&column.name));
        compare("type_changed", Some(column), Some(&was.sql_type()), Some(&column.sql_type()));
        compare("label_changed", Some(column), was.comment.text(), column.comment.text());
    }
    lines
}
