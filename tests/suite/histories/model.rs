//! What a table should hold, in plain collections.

use std::collections::BTreeMap;

use super::families::Family;
use crate::support::{Random, quoted};

/// One of a family's values, or NULL.
pub(super) type Cell = Option<usize>;

#[derive(Clone)]
pub(super) struct Column {
    pub(super) id: usize,
    pub(super) name: String,
    pub(super) family: &'static Family,
    /// How often it has been widened.
    pub(super) stage: usize,
    /// Its value in rows that are older than it, and in new rows that leave it out.
    pub(super) initial: Cell,
    pub(super) default: Cell,
    pub(super) is_required: bool,
}

#[derive(Clone)]
pub(super) struct Row {
    /// Stays the same for as long as the row id should.
    pub(super) life: usize,
    /// Changes whenever the change feed should show an update.
    pub(super) version: usize,
    pub(super) cells: BTreeMap<usize, Cell>,
}

#[derive(Clone, Default)]
pub(super) struct Table {
    pub(super) name: String,
    pub(super) columns: Vec<Column>,
    /// By the column `k`, which comes before the others.
    pub(super) rows: BTreeMap<usize, Row>,
    /// The ids of the columns in partition keys, and in sort keys.
    pub(super) partitioned_by: Vec<usize>,
    pub(super) sorted_by: Vec<usize>,
}

#[derive(Clone)]
pub(super) enum Filter {
    Keys(usize, usize),
    EveryNth(usize, usize),
    IsNull(Column),
    Compare(Column, &'static str, usize),
}

impl Column {
    pub(super) fn type_name(&self) -> &'static str {
        self.family.types[self.stage]
    }

    pub(super) fn literal(&self, cell: Cell) -> String {
        let text = cell.map_or("NULL".into(), |value| quoted(self.family.text(value, self.stage)));
        format!("CAST({text} AS {})", self.type_name())
    }

    pub(super) fn any_cell(&self, random: &mut Random) -> Cell {
        (self.is_required || random.percent(85)).then(|| random.below(self.family.len()))
    }
}

impl Row {
    pub(super) fn get(&self, column: &Column) -> Cell {
        self.cells.get(&column.id).copied().unwrap_or(column.initial)
    }
}

impl Filter {
    pub(super) fn sql(&self) -> String {
        match self {
            Self::Keys(first, last) => format!("k >= {first} AND k < {last}"),
            Self::EveryNth(n, rest) => format!("k % {n} = {rest}"),
            Self::IsNull(column) => format!("{} IS NULL", column.name),
            Self::Compare(column, operator, value) => {
                format!("{} {operator} {}", column.name, column.literal(Some(*value)))
            }
        }
    }

    pub(super) fn column(&self) -> Option<&Column> {
        if let Self::IsNull(column) | Self::Compare(column, ..) = self {
            Some(column)
        } else {
            None
        }
    }

    pub(super) fn passes(&self, key: usize, row: &Row) -> bool {
        match self {
            Self::Keys(first, last) => (*first..*last).contains(&key),
            Self::EveryNth(n, rest) => key % n == *rest,
            Self::IsNull(column) => row.get(column).is_none(),
            Self::Compare(column, operator, value) => {
                row.get(column).is_some_and(|own| match *operator {
                    "=" => own == *value,
                    "<>" => own != *value,
                    "<" => own < *value,
                    _ => own >= *value,
                })
            }
        }
    }
}

impl Table {
    pub(super) fn line(&self, key: usize, row: &Row) -> String {
        let text = |column: &Column| {
            row.get(column).map_or("NULL", |value| column.family.text(value, column.stage))
        };
        format!("{key}|{}", self.columns.iter().map(text).collect::<Vec<_>>().join("|"))
    }

    pub(super) fn lines(&self, filter: Option<&Filter>) -> Vec<String> {
        let rows = self
            .rows
            .iter()
            .filter(|(key, row)| filter.is_none_or(|filter| filter.passes(**key, row)));
        rows.map(|(key, row)| self.line(*key, row)).collect()
    }

    /// The change feed from one state to the next, in the columns of this one.
    pub(super) fn feed(&self, before: &Self, after: &Self) -> Vec<String> {
        let mut lines = Vec::new();
        for (ours, theirs, [alone, paired]) in [
            (before, after, ["delete", "update_preimage"]),
            (after, before, ["insert", "update_postimage"]),
        ] {
            for (key, row) in &ours.rows {
                match theirs.rows.get(key).filter(|other| other.life == row.life) {
                    Some(other) if other.version == row.version => {}
                    other => lines.push(format!(
                        "{}|{}",
                        if other.is_some() { paired } else { alone },
                        self.line(*key, row)
                    )),
                }
            }
        }
        lines
    }
}
