//! What one commit does to the facts.
//!
//! New rows are noted as they are written, which takes no query. Where a commit changes or removes
//! rows, their facts are read before and after, so that it cannot hide an edit that was made earlier.

use std::collections::BTreeSet;

use lake_spec::{ColumnType, Error, ErrorKind, Result};

use super::facts::{self, Digests, Facts, Selection};
use super::link::{self, Link, Others, Tip};
use super::parts::{DELETE_FILE, FILE_STATS, OF_ROWS, PIN, Part, SNAPSHOT};
use crate::backend::{Backend, Cell, Dialect, Row, cells};
use crate::{Change, ChangeSet, Citing, Options, Removal, Snapshot};

/// What the writer of a snapshot knows, and its inserts do not show.
#[derive(Debug, Default)]
pub(crate) struct Notes {
    pub(crate) inlined: Facts,
    /// The catalog's tables in which it has ended rows.
    pub(crate) ended: BTreeSet<String>,
    /// The id and the SHA-256 of each new file.
    pub(crate) files: Vec<(i64, String)>,
}

pub(crate) struct Journal {
    tip: Tip,
    others: Option<Others>,
    selection: Selection,
    before: Digests,
    /// Whether the database may keep times in whole seconds, as the tables that DuckDB makes in MySQL do.
    rounds_times: bool,
}

fn selection(changes: &ChangeSet) -> Selection {
    let mut selection = Selection::default();
    for change in changes.changes() {
        match change {
            Change::Expire(_) => {
                let own = selection.0.remove(FILE_STATS).map(|tables| (FILE_STATS, tables));
                selection = Selection::all();
                // They only go with their files, and none that is missing can do harm.
                selection.0.remove(FILE_STATS);
                selection.0.extend(own);
            }
            Change::Repack(repack) => {
                let parts = OF_ROWS.iter().chain([&FILE_STATS]);
                parts.for_each(|part| selection.add(part, repack.table.id));
            }
            Change::DeleteFromFile(table, delete)
                if !delete.delete_files.is_empty()
                    && matches!(delete.removal, Removal::File(_)) =>
            {
                selection.add(DELETE_FILE, *table);
            }
            Change::AlterTable(new) => {
                let old = changes.old_table(new.id).into_iter().flat_map(|old| &old.columns);
                let is_widened = old.flat_map(|column| column.leaves()).any(|leaf| {
                    leaf.column_type == ColumnType::Float32
                        && new
                            .column(leaf.id)
                            .is_some_and(|now| now.column_type != leaf.column_type)
                });
                if is_widened {
                    selection.add(FILE_STATS, new.id);
                }
            }
            Change::Amend(_) => drop(selection.0.insert(SNAPSHOT, None)),
            Change::Cite(citing) if matches!(**citing, Citing::Release { .. }) => {
                selection.0.insert(PIN, None);
            }
            _ => {}
        }
    }
    selection
}

impl Journal {
    /// Before any of the changes is written.
    pub(crate) fn open(
        db: &mut dyn Backend,
        options: &Options,
        head: &Snapshot,
        changes: &ChangeSet,
    ) -> Result<Self> {
        let stored = Tip::of(options)?;
        let mut tip = stored.clone().map_or_else(|| Tip::start(db), Ok)?;
        let mut others = tip.others(db, head)?;
        for change in changes.changes() {
            let Change::Seal(seal) = change else { continue };
            if seal.expected != (stored.clone(), *head) {
                return Err(Error::new(
                    ErrorKind::Conflict,
                    "commit conflict: the lake was written to while it was being sealed",
                )
                .hint("nothing was sealed; run it again"));
            }
            (tip, others) = (seal.tip.clone(), None);
        }
        let selection = selection(changes);
        let before = facts::load(db, &selection, &tip.salt)?;
        let rounds_times = db.dialect().identity.is_some() && head.time.0 % 1_000_000 == 0;
        Ok(Self { tip, others, selection, before, rounds_times })
    }

    /// After all of them are. `last` is then the latest snapshot.
    pub(crate) fn close(
        mut self,
        recording: Recording<'_>,
        notes: Notes,
        last: &Snapshot,
        changes: &ChangeSet,
    ) -> Result<()> {
        let Recording { db, mut new } = recording;
        let queries: Vec<_> = notes
            .ended
            .iter()
            .map(|table| facts::select(table) + " WHERE end_snapshot = $1")
            .collect();
        if !queries.is_empty() {
            let (params, mut ended) = (cells![last.id], Facts::default());
            let queries: Vec<_> = queries.iter().map(|sql| (sql.as_str(), &params[..])).collect();
            for (table, rows) in notes.ended.iter().zip(db.query_all(&queries)?) {
                rows.iter().for_each(|row| ended.add(table, &row.0));
            }
            new.0.extend(ended.0.into_iter().filter(|(key, _)| key.is_end));
        }
        if self.rounds_times && new.0.keys().any(|key| key.part == SNAPSHOT) {
            new.0.retain(|key, _| key.part != SNAPSHOT);
            for table in Part::named(SNAPSHOT).iter().flat_map(|part| part.tables) {
                let sql = facts::select(table) + " WHERE snapshot_id = $1";
                db.query(&sql, cells![last.id])?.iter().for_each(|row| new.add(table, &row.0));
            }
        }
        new.0.extend(notes.inlined.0);
        new.0.retain(|key, _| !self.selection.has(key.part, key.table));

        let mut link =
            Link { next: last.into(), others: self.others, files: notes.files, ..Link::default() };
        for change in changes.changes() {
            match change {
                // The digests of the values that go are of no use without the salt that they had.
                Change::Expire(_) => self.tip.salt = link::new_salt(),
                Change::Seal(seal) => link = Link { next: link.next, ..seal.link.clone() },
                _ => {}
            }
        }
        let mut after = facts::load(db, &self.selection, &self.tip.salt)?;
        after.extend(new.digests(&self.tip.salt));
        link.facts.extend(link::differences(&self.before, &after));
        self.tip.append(db, link)
    }
}

/// A connection that notes the rows that are added through it.
pub(crate) struct Recording<'a> {
    db: &'a mut dyn Backend,
    new: Facts,
}

impl<'a> Recording<'a> {
    pub(crate) fn new(db: &'a mut dyn Backend) -> Self {
        Self { db, new: Facts::default() }
    }
}

impl Backend for Recording<'_> {
    fn insert(&mut self, table: &str, row: &[Cell]) -> Result<()> {
        self.new.add(table, row);
        self.db.insert(table, row)
    }

    fn dialect(&self) -> &'static Dialect {
        self.db.dialect()
    }

    fn query(&mut self, sql: &str, params: &[Cell]) -> Result<Vec<Row>> {
        self.db.query(sql, params)
    }

    fn query_all(&mut self, queries: &[(&str, &[Cell])]) -> Result<Vec<Vec<Row>>> {
        self.db.query_all(queries)
    }

    fn execute(&mut self, sql: &str, params: &[Cell]) -> Result<()> {
        self.db.execute(sql, params)
    }

    fn count(&mut self, sql: &str, params: &[Cell]) -> Result<usize> {
        self.db.count(sql, params)
    }

    fn define(&mut self, sql: &str) -> Result<()> {
        self.db.define(sql)
    }

    fn tidy(&mut self, sql: &str) -> Result<()> {
        self.db.tidy(sql)
    }

    fn begin_read(&mut self) -> Result<()> {
        self.db.begin_read()
    }

    fn begin_write(&mut self, lock: Option<&str>) -> Result<()> {
        self.db.begin_write(lock)
    }

    fn commit(&mut self) -> Result<()> {
        self.db.commit()
    }

    fn rollback(&mut self) -> Result<()> {
        self.db.rollback()
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        self.db.has_table(name)
    }
}
