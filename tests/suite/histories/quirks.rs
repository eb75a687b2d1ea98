//! DuckDB 1.5.5's own bugs, and how a history stays clear of each. We are checked regardless.

use std::collections::HashSet;

use super::model::{Column, Filter, Table};

#[derive(Clone, Default)]
pub(super) struct Quirks {
    pub(super) has_duckdb_updates: bool,
    pub(super) has_other_columns: bool,
    pub(super) was_flushed: bool,
    pub(super) was_sorted: bool,
    pub(super) was_rewritten: bool,
    /// Whether some file says when each of its rows was written.
    pub(super) has_dated_rows: bool,
    /// The snapshots that its feed gets wrong: its own after that, and our merges across columns.
    pub(super) misread: HashSet<i64>,
    is_key_bucketed: bool,
    widened: HashSet<usize>,
    bucketed: HashSet<usize>,
}

impl Quirks {
    pub(super) fn can_filter(&self, filter: &Filter) -> bool {
        // Rewrite narrows the table's bounds, which its filters rely on at every snapshot.
        if self.was_rewritten {
            return matches!(filter, Filter::EveryNth(..));
        }
        let Some(column) = filter.column() else { return true };
        // A filter on a column at a snapshot before its widening is an internal error, and after
        // float to double it takes the old bounds for exact.
        if self.widened.contains(&column.id) {
            return false;
        }
        match filter {
            // Equality on a bucketed column skips the files from before the bucketing.
            Filter::Compare(_, "=", _) if self.bucketed.contains(&column.id) => false,
            // Bounds leave NaN out, and it prunes by them. A blob with a high byte equals nothing in a file.
            Filter::Compare(..) => !["DOUBLE", "BLOB"].contains(&column.family.types[0]),
            _ => true,
        }
    }

    pub(super) fn allows_widening(&mut self, column: &Column, is_duckdb: bool) -> bool {
        // It keeps the text of a default, which for these is no longer that value.
        let has_default = column.default.is_some() || (is_duckdb && column.initial.is_some());
        let is_allowed = !(has_default
            && (column.type_name() == "FLOAT" || (is_duckdb && column.type_name() == "BOOLEAN")));
        self.widened.extend(is_allowed.then_some(column.id));
        is_allowed
    }

    pub(super) fn note_partitioning(&mut self, column: &Column, key: &str) {
        self.bucketed.extend(key.starts_with("bucket").then_some(column.id));
        self.is_key_bucketed |= key.ends_with(", k)");
    }

    /// A join turns into a list of equalities, which on a bucketed key skip the earlier files.
    pub(super) fn can_join(&self) -> bool {
        !self.is_key_bucketed
    }

    /// Merge numbers rows anew if the table is sorted, or if its own updates look like plain inserts.
    pub(super) fn can_merge(&self) -> bool {
        !self.was_sorted && !self.has_duckdb_updates
    }

    /// Rewrite fails on inlined floats, and on the inlined tables from before a change of columns.
    pub(super) fn can_rewrite(&self, table: &Table) -> bool {
        let is_float = |column: &Column| ["FLOAT", "DOUBLE"].contains(&column.type_name());
        !self.has_other_columns && !table.columns.iter().any(is_float)
    }

    /// Flush finds the positions of deleted rows by sorting the catalog's text, and the file by
    /// sorting values. Where the two orders differ, it deletes the wrong rows. It also binds sort keys
    /// to the inlined tables from before a change of columns, and fails.
    pub(super) fn can_flush(&self, table: &Table) -> bool {
        let mut keys = table.columns.iter().filter(|column| table.sorted_by.contains(&column.id));
        keys.all(|column| {
            !self.has_other_columns
                && ["TINYINT", "INTEGER", "BIGINT", "VARCHAR"].contains(&column.type_name())
        })
    }

    /// Its feed lists each row that survives a rewrite as an update. And of two deleted versions of a
    /// row in one flushed file, it dates both like the one. Its first delete file for a flushed or
    /// merged file has no dates, and the feed then takes those of the inserts.
    pub(super) fn can_read_feed(&self, [first, last]: [i64; 2]) -> bool {
        !self.was_rewritten
            && (!self.was_flushed || first == last)
            && !(first..=last).any(|id| self.misread.contains(&id))
    }

    /// It cannot make the name of a folder of a blob that is not text.
    pub(super) fn can_partition_by(column: &Column, key: &str) -> bool {
        column.type_name() != "BLOB" || key != column.name
    }
}
