//! The content hash of a table, as `docs/hashes.md` defines it.

mod sorter;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt};
use lake_catalog::Table;
use lake_spec::arrow::to_values;
use lake_spec::{Column, Sha256, SnapshotId};

use self::sorter::{Digest, Sorter};
use crate::lineage::Ledger;
use crate::memory::Memory;
use crate::runtime::blocking;
use crate::scope::Scope;
use crate::{Error, Reader, Result, Rows, TableName, sql};

const TAG: &[u8] = b"lake content hash 1\n";

/// A digest of a table's column names, types and values, and of nothing else.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ContentHash {
    /// SHA-256, in hexadecimal.
    pub hash: String,
    /// How many rows it covers.
    pub rows: u64,
}

impl Reader {
    /// The content hash of a table or a view. It depends on neither the order of the rows nor on how they are stored.
    ///
    /// That of a table version is kept in the catalog, if the lake can be written.
    pub async fn hash(&self, table: impl Into<TableName>) -> Result<ContentHash> {
        of_relation(&self.scope().await?, &table.into(), None).await
    }

    /// The same from the rows themselves, whatever is kept.
    pub async fn recompute_hash(&self, table: impl Into<TableName>) -> Result<ContentHash> {
        compute(&self.scope().await?, &table.into()).await
    }
}

pub(crate) async fn compute(scope: &Scope, name: &TableName) -> Result<ContentHash> {
    let planned = sql::plan_all_of(scope, name).await?;
    of_rows(planned.columns.clone(), planned.run().await?, &scope.lake.0.options.memory).await
}

/// Of a scope without changes. `ledger` is one of its lake, at its snapshot or a later one.
pub(crate) async fn of_relation(
    scope: &Scope,
    name: &TableName,
    ledger: Option<&Ledger>,
) -> Result<ContentHash> {
    if scope.find_view(name).is_some() {
        return compute(scope, name).await;
    }
    let (table, own) = (Arc::clone(scope.table(name)?), scope.clone());
    let version = match ledger {
        Some(ledger) => version(ledger, &table, scope.state.snapshot.id),
        None => {
            blocking(move || {
                Ledger::load(&own).map(|all| version(&all, &table, own.state.snapshot.id))
            })
            .await?
        }
    };
    let (lake, wanted) = (&scope.lake, version.clone());
    if let Some((hash, rows)) =
        lake.with_catalog(move |catalog| catalog.cached_hash(&wanted)).await?
    {
        return Ok(ContentHash { hash, rows: rows.unsigned_abs() });
    }
    let computed = compute(scope, name).await?;
    if !lake.0.options.read_only && !lake.0.is_published {
        let ContentHash { hash, rows } = computed.clone();
        // A user who may only read gets the hash all the same.
        drop(
            lake.with_catalog(move |catalog| {
                catalog.cache_hash(&version, &hash, rows.cast_signed())
            })
            .await,
        );
    }
    Ok(computed)
}

/// Text that is the same at two snapshots only if the table is.
fn version(ledger: &Ledger, table: &Table, at: SnapshotId) -> String {
    let columns = table.columns.iter().flat_map(Column::walk).map(|column| column.id.to_string());
    let mut shape = [TAG, columns.collect::<Vec<_>>().join(",").as_bytes()].concat();
    Column::put_canonical(&table.columns, &mut shape);
    format!("{}@{}:{}", table.uuid, ledger.last_possible_change(table, at), Sha256::hex(shape))
}

/// `rows` have the Arrow types of `columns`.
pub(crate) async fn of_rows(
    columns: Vec<Column>,
    rows: Rows,
    memory: &Memory,
) -> Result<ContentHash> {
    let (columns, mut sorter) = (Arc::new(columns), Sorter::new(memory.buffer_size()));
    let of_batch = |batch: Result<RecordBatch>| {
        let columns = Arc::clone(&columns);
        blocking(move || row_digests(&batch?, &columns))
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let mut batches = rows.map(of_batch).buffer_unordered(threads);
    while let Some(digests) = batches.try_next().await? {
        sorter =
            blocking(move || sorter.add(digests).map(|()| sorter).map_err(cannot_spill)).await?;
    }
    let (mut header, rows) = (TAG.to_vec(), sorter.count());
    Column::put_canonical(&columns, &mut header);
    header.extend(rows.to_be_bytes());
    blocking(move || {
        let mut digest = Sha256::default();
        digest.update(&header);
        sorter.finish(|row| digest.update(row)).map_err(cannot_spill)?;
        Ok::<_, Error>(ContentHash { hash: digest.finish(), rows })
    })
    .await
}

fn cannot_spill(error: std::io::Error) -> Error {
    (Error::new(crate::ErrorKind::Io, format!("cannot spill to the temporary folder: {error}")))
        .with_hint("make room there, name another in TMPDIR, or raise --memory-limit")
}

fn row_digests(batch: &RecordBatch, columns: &[Column]) -> Result<Vec<Digest>> {
    let mut rows = vec![Vec::new(); batch.num_rows()];
    for (array, column) in batch.columns().iter().zip(columns) {
        to_values(array, column)?
            .iter()
            .zip(&mut rows)
            .for_each(|(value, row)| value.put_canonical(row));
    }
    Ok(rows.iter().map(|row| Sha256::raw(row)).collect())
}
