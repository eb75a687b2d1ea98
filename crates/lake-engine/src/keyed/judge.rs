//! Counts what becomes of the rows of a keyed change, and refuses the keys that are at fault.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::Int64Type;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use lake_catalog::Table;
use lake_spec::arrow::to_values;
use parking_lot::Mutex;

use crate::names::shown_key;
use crate::write::EDIT_COLUMNS;
use crate::{Error, Result, RowCounts, Rows, TableName};

/// What becomes of a row. Those before `Inserted` are faults.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    /// Its key is given more than once.
    Repeated,
    /// Its key is not in the table.
    Unmatched,
    /// Its key is in the table already.
    Taken,
    Inserted,
    Updated,
    Deleted,
    Unchanged,
}

const FATES: [Fate; 7] = [
    Fate::Repeated,
    Fate::Unmatched,
    Fate::Taken,
    Fate::Inserted,
    Fate::Updated,
    Fate::Deleted,
    Fate::Unchanged,
];
/// How many faulty rows are named.
const NAMED: usize = 5;

#[derive(Clone)]
pub(super) struct Judge {
    table: Arc<Table>,
    name: TableName,
    keys: Arc<[usize]>,
    skip: bool,
    tally: Arc<Mutex<Tally>>,
}

#[derive(Default)]
struct Tally {
    /// For each fate, how many rows have it, and for a fault the first few.
    by_fate: [(u64, Vec<String>); FATES.len()],
    /// A faulty row comes once for each row of the table that has its key.
    last_fault: Option<i64>,
    /// How many new rows have a NULL in their key.
    keyless: u64,
}

impl Judge {
    pub(super) fn new(
        table: &Arc<Table>,
        name: &TableName,
        keys: Arc<[usize]>,
        skip: bool,
    ) -> Self {
        Self { table: Arc::clone(table), name: name.clone(), keys, skip, tally: Arc::default() }
    }

    /// The edits that change something. If there are faults, the error comes before any of them.
    pub(super) fn pass(&self, rows: Rows) -> BoxStream<'static, Result<RecordBatch>> {
        let judge = self.clone();
        let batches = rows.map(Some).chain(stream::iter([None]));
        let pass = move |batch: Option<Result<RecordBatch>>| {
            let edits = batch.map(|batch| judge.count(&batch?)).transpose()?;
            if edits.as_ref().is_none_or(|edits| edits.num_rows() > 0) {
                judge.check()?;
            }
            Ok(edits)
        };
        batches.filter_map(move |batch| std::future::ready(pass(batch).transpose())).boxed()
    }

    fn count(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let column = |offset| {
            batch
                .column(EDIT_COLUMNS + self.table.columns.len() + offset)
                .as_primitive::<Int64Type>()
        };
        let (mut tally, mut is_edit) = (self.tally.lock(), Vec::new());
        for (row, (fate, number)) in column(0).values().iter().zip(column(1)).enumerate() {
            let fate = *fate as usize;
            is_edit.push(matches!(FATES[fate], Fate::Inserted | Fate::Updated | Fate::Deleted));
            let lacks = |key: &usize| batch.column(EDIT_COLUMNS + key).is_null(row);
            tally.keyless +=
                u64::from(FATES[fate] == Fate::Inserted && self.keys.iter().any(lacks));
            let is_fault = fate < Fate::Inserted as usize;
            if is_fault && std::mem::replace(&mut tally.last_fault, number) == number {
                continue;
            }
            let (count, named) = &mut tally.by_fate[fate];
            *count += 1;
            if is_fault && named.len() < NAMED {
                named.push(format!(
                    "{} (row {})",
                    self.key(batch, row)?,
                    number.unwrap_or_default()
                ));
            }
        }
        Ok(filter_record_batch(batch, &BooleanArray::from(is_edit))?)
    }

    fn key(&self, batch: &RecordBatch, row: usize) -> Result<String> {
        let part = |index: &usize| {
            let column = &self.table.columns[*index];
            Ok((
                column,
                to_values(&batch.column(EDIT_COLUMNS + index).slice(row, 1), column)?.remove(0),
            ))
        };
        Ok(shown_key(self.keys.iter().map(part).collect::<Result<Vec<_>>>()?))
    }

    /// A sentence on the rows with this fault, if there are any.
    fn describe(&self, fault: Fate) -> Option<String> {
        let tally = self.tally.lock();
        let (count, named) =
            Some(&tally.by_fate[fault as usize]).filter(|(count, _)| *count > 0)?;
        let (name, more) = (&self.name, if *count > NAMED as u64 { "; …" } else { "" });
        let what = match (fault, count) {
            (Fate::Repeated, _) => format!("{count} rows share their key with another"),
            (Fate::Unmatched, 1) => format!("1 key matches no row of {name}"),
            (Fate::Unmatched, _) => format!("{count} keys match no row of {name}"),
            (_, 1) => format!("1 key already exists in {name}"),
            _ => format!("{count} keys already exist in {name}"),
        };
        Some(format!("{what}: {}{more}", named.join("; ")))
    }

    fn check(&self) -> Result<()> {
        if let Some(rows) = self.describe(Fate::Repeated) {
            return Err(Error::invalid(format!("duplicate keys: {rows}"))
                .with_hint("keep one row for each key, or add a column to the key"));
        }
        let hints = [
            (Fate::Unmatched, "correct the keys, or pass over them with --skip-unmatched"),
            (Fate::Taken, "upsert the rows, or pass over them with --skip-existing"),
        ];
        let fault = hints.into_iter().find_map(|(fault, hint)| Some((self.describe(fault)?, hint)));
        fault
            .filter(|_| !self.skip)
            .map_or(Ok(()), |(rows, hint)| Err(Error::invalid(rows).with_hint(hint)))
    }

    pub(super) fn finish(self, notes: &mut Vec<String>) -> RowCounts {
        let skipped =
            [Fate::Unmatched, Fate::Taken].into_iter().filter_map(|fault| self.describe(fault));
        notes.extend(skipped.map(|rows| format!("skipped, since {rows}")));
        if let keyless @ 1.. = self.tally.lock().keyless {
            notes.push(format!(
                "{keyless} of the inserted rows had a NULL in the key, and so could match no row of {}",
                self.name
            ));
        }
        let [_, unmatched, taken, inserted, updated, deleted, unchanged] =
            self.tally.lock().by_fate.each_ref().map(|(count, _)| *count);
        RowCounts { inserted, updated, deleted, unchanged, skipped: unmatched + taken }
    }
}
