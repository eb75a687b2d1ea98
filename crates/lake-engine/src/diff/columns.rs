//! How the columns of two versions differ.

use std::sync::Arc;

use lake_catalog::Table;
use lake_spec::{Column, same_name};

use super::cells::Line;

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

/// The old table, read with the fields that its nested columns have come to have. A field that is
/// renamed or added then shows once, and not in every row.
pub(super) fn with_new_fields([old, new]: &[Arc<Table>; 2]) -> Table {
    let mut table = Table::clone(old);
    for column in table.columns.iter_mut().filter(|_| old.id == new.id) {
        if let Some(now) = new.column(column.id) {
            column.children.clone_from(&now.children);
        }
    }
    table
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
