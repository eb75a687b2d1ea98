//! Writes rows that are already committed to new files, with their ids and their history.
//!
//! Live rows go to one file for each partition. Old versions go to files that have ended, which only
//! earlier snapshots read, and which expiry releases.

use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::{filter_record_batch, is_null};
use datafusion::arrow::datatypes::Int64Type;
use futures::{StreamExt, TryStreamExt};
use lake_catalog::{
    DataFile, FoldedDeletes, PackedFile, Placement, Repack, SeenFile, Source, Table,
};
use lake_spec::{
    ChangeKind, Column, ColumnId, ColumnType, ROW_ID_FIELD, ROW_ID_NAME, SNAPSHOT_ID_FIELD,
    SNAPSHOT_ID_NAME, SnapshotId, Value, WRITTEN_BY_FIELD, WRITTEN_BY_NAME, same_name,
};
use roaring::RoaringTreemap;

use super::arrange::{arrange, gathered, partition_runs};
use super::data_file::DataFileWriter;
use super::delete_file::DeleteList;
use super::file_settings::FileSettings;
use crate::progress::Meter;
use crate::scan::{Deletes, Feed, LakeTable, Listed, Part, ScanColumn, Virtual};
use crate::scope::Scope;
use crate::storage::Uncommitted;
use crate::{Error, Result, sql};

/// DuckDB's feed gives one date to all the versions of a row that one file holds. So each goes to
/// another file, up to this many.
const GENERATIONS: usize = 8;

type Guards = Vec<(String, Uncommitted)>;

/// One piece of a flush, a merge or a rewrite.
pub(crate) enum Job {
    Pack(Source, Packing),
    /// Makes one delete file of a data file's inlined deletes and its others.
    FoldDeletes(DataFile),
}

pub(crate) struct Packing {
    /// Those that the new files get.
    pub(crate) columns: Vec<Column>,
    pub(crate) parts: Vec<Part>,
    /// The partition of all the rows, or `None` to lay them out by the table's keys.
    pub(crate) placement: Option<Placement>,
    /// The id of those keys.
    pub(crate) partition_id: Option<i64>,
    /// The snapshot from which on the files hold the history, or `None` for the live rows alone.
    pub(crate) oldest: Option<SnapshotId>,
    /// Whether a row can have been written before its file began.
    pub(crate) keeps_writers: bool,
}

impl Job {
    /// The data files that it reads.
    pub(crate) fn files(&self) -> Vec<&DataFile> {
        match self {
            Self::Pack(_, packing) => (packing.parts.iter())
                .filter_map(|part| if let Part::File(file) = part { Some(file) } else { None })
                .collect(),
            Self::FoldDeletes(file) => vec![file],
        }
    }

    pub(crate) fn rows(&self) -> u64 {
        match self {
            Self::Pack(_, packing) => {
                packing.parts.iter().map(|part| part.stored_rows().unsigned_abs()).sum()
            }
            Self::FoldDeletes(_) => 0,
        }
    }

    pub(crate) async fn write(
        self,
        scope: &Scope,
        table: &Arc<Table>,
        kind: ChangeKind,
        meter: &Meter,
    ) -> Result<(Repack, Guards)> {
        let mut guards = Guards::new();
        let (source, files) = match self {
            Self::Pack(source, packing) => {
                (source, packing.write(scope, table, meter, &mut guards).await?)
            }
            Self::FoldDeletes(file) => {
                let (settings, deletes) = (
                    FileSettings::new(scope, table).await?,
                    Deletes::load(scope, &file, true).await?,
                );
                let folded =
                    write_deletes(settings, file.path.clone(), deletes, &mut guards).await?;
                let folded = folded.ok_or_else(|| {
                    Error::corrupt(format!("the deletes of {} are lost", file.path))
                })?;
                (Source::Deletes(SeenFile::from(&file), folded), Vec::new())
            }
        };
        Ok((Repack { table: Arc::clone(table), kind, source, files }, guards))
    }
}

async fn write_deletes(
    settings: Arc<FileSettings>,
    data_file: String,
    mut deletes: Deletes,
    guards: &mut Guards,
) -> Result<Option<FoldedDeletes>> {
    deletes.0.retain(|_, positions| !positions.is_empty());
    let Some((&begin_snapshot, &last)) = deletes.0.keys().next().zip(deletes.0.keys().next_back())
    else {
        return Ok(None);
    };
    let list = DeleteList {
        settings,
        data_file,
        earlier: deletes,
        positions: RoaringTreemap::new(),
        as_vector: false,
        has_dated_rows: true,
    };
    let (file, guard) = list.write(last).await?;
    guards.push((file.path.clone(), guard));
    Ok(Some(FoldedDeletes { file, begin_snapshot }))
}

impl Packing {
    async fn write(
        mut self,
        scope: &Scope,
        now: &Table,
        meter: &Meter,
        guards: &mut Guards,
    ) -> Result<Vec<PackedFile>> {
        let shape = Arc::new(self.shape(scope, now)?);
        let internal = self.internal_columns();
        if let Some((column, _)) = internal
            .iter()
            .find(|(own, _)| shape.columns.iter().any(|c| same_name(&c.name, &own.name)))
        {
            return Err(Error::unsupported(format!("it has a column named {}", column.name)));
        }
        let mut stored = Table::clone(&shape);
        stored.columns.extend(internal.iter().map(|(column, _)| column.clone()));
        let stored = Arc::new(stored);

        let virtuals = internal.iter().map(|(_, column)| *column).chain([Virtual::EndedAt]);
        let columns = shape
            .columns
            .iter()
            .cloned()
            .map(ScanColumn::Stored)
            .chain(virtuals.map(ScanColumn::Virtual));
        let feed =
            self.oldest.map(|first| Feed { listed: Listed::Versions, first, rewrites: Vec::new() });
        let rows = LakeTable::labelled(scope.clone(), Arc::clone(&shape)).with_feed(feed);
        let count_read = meter.counter();
        let rows = rows
            .read(columns.collect(), std::mem::take(&mut self.parts))
            .inspect_ok(move |batch| count_read(batch.num_rows() as u64));
        let mut batches = arrange(scope, &stored, true, true, gathered(rows.boxed(), scope))?;

        let settings = FileSettings::new(scope, &stored).await?;
        let mut files = Files {
            packing: &self,
            settings,
            shape: for_statistics(&shape, now),
            partition: Vec::new(),
            live: None,
            old: Vec::new(),
            written: Vec::new(),
            guards,
        };
        while let Some(batch) = batches.try_next().await? {
            for (partition, rows) in partition_runs(&stored, &batch)? {
                if partition != files.partition {
                    files.finish().await?;
                    files.partition = partition;
                }
                files.write(&rows).await?;
                meter.advance(rows.num_rows() as u64);
            }
        }
        files.finish().await?;
        Ok(files.written)
    }

    /// The table with these columns, and with those of its keys that they can serve.
    fn shape(&self, scope: &Scope, now: &Table) -> Result<Table> {
        let mut shape = Table { columns: self.columns.clone(), ..now.clone() };
        // Sort keys go by the present names. Readers of a file go by the ids.
        for column in &mut shape.columns {
            column.check_supported()?;
            column.name = match now.column(column.id) {
                Some(present) => present.name.clone(),
                None => format!("{} (dropped, {})", column.name, column.id),
            };
        }
        let type_in = |table: &Table, id| table.column(id).map(|column| column.column_type.clone());
        if self.placement.is_some()
            || now
                .partition_keys
                .iter()
                .any(|key| type_in(&shape, key.column) != type_in(now, key.column))
        {
            shape.partition_keys.clear();
        }
        shape
            .sort_keys
            .retain(|key| sql::compile_sort_key(scope, &shape.columns, &key.expression).is_ok());
        Ok(shape)
    }

    /// The first is the row id.
    fn internal_columns(&self) -> Vec<(Column, Virtual)> {
        let all: [(bool, ColumnId, &str, Virtual); 3] = [
            (true, ROW_ID_FIELD, ROW_ID_NAME, Virtual::RowId),
            (self.oldest.is_some(), SNAPSHOT_ID_FIELD, SNAPSHOT_ID_NAME, Virtual::SnapshotId),
            (self.keeps_writers, WRITTEN_BY_FIELD, WRITTEN_BY_NAME, Virtual::WrittenBy),
        ];
        let wanted = all.into_iter().filter(|(is_wanted, ..)| *is_wanted);
        wanted
            .map(|(_, id, name, from)| {
                (Column { id, ..Column::new(name, ColumnType::Int64) }, from)
            })
            .collect()
    }
}

/// The shortest text of a `FLOAT` is another number as a `DOUBLE`, which is how DuckDB would read it.
fn for_statistics(shape: &Table, now: &Table) -> Arc<Table> {
    let mut table = shape.clone();
    for column in &mut table.columns {
        column.walk_mut(&mut |part| {
            let is_double =
                now.column(part.id).is_some_and(|now| now.column_type == ColumnType::Float64);
            if is_double && part.column_type == ColumnType::Float32 {
                part.column_type = ColumnType::Float64;
            }
        });
    }
    Arc::new(table)
}

/// The files of the partition at hand, and those that are finished.
struct Files<'a> {
    packing: &'a Packing,
    settings: Arc<FileSettings>,
    shape: Arc<Table>,
    partition: Vec<Option<String>>,
    live: Option<DataFileWriter>,
    old: Vec<OldVersions>,
    written: Vec<PackedFile>,
    guards: &'a mut Guards,
}

struct OldVersions {
    writer: DataFileWriter,
    row_ids: RoaringTreemap,
    ends: Deletes,
    rows: u64,
}

impl Files<'_> {
    fn start(&self) -> Result<DataFileWriter> {
        match &self.packing.placement {
            Some(placement) => DataFileWriter::in_folders(
                &self.settings,
                placement.values.clone(),
                &placement.folders,
                false,
            ),
            None => DataFileWriter::new(&self.settings, self.partition.clone(), false),
        }
    }

    async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let [row_ids, ends] = [&self.shape, &self.settings.table]
            .map(|table| batch.column(table.columns.len()).as_primitive::<Int64Type>());
        if ends.null_count() > 0 {
            let mut writer = self.live.take().map_or_else(|| self.start(), Ok)?;
            writer.write(&filter_record_batch(batch, &is_null(ends)?)?).await?;
            self.live = Some(writer);
        }
        if ends.null_count() == ends.len() {
            return Ok(());
        }
        let mut generations = vec![GENERATIONS; batch.num_rows()];
        for ((generation, id), end) in generations.iter_mut().zip(row_ids.values()).zip(ends) {
            let (id, Some(end)) = (id.cast_unsigned(), end) else { continue };
            *generation = self
                .old
                .iter()
                .take(GENERATIONS - 1)
                .take_while(|old| old.row_ids.contains(id))
                .count();
            if *generation == self.old.len() {
                self.old.push(OldVersions {
                    writer: self.start()?,
                    row_ids: RoaringTreemap::new(),
                    ends: Deletes::default(),
                    rows: 0,
                });
            }
            let old = &mut self.old[*generation];
            old.row_ids.insert(id);
            old.ends.0.entry(SnapshotId(end)).or_default().insert(old.rows);
            old.rows += 1;
        }
        for (index, old) in self.old.iter_mut().enumerate() {
            let mask: BooleanArray = generations.iter().map(|own| Some(*own == index)).collect();
            old.writer.write(&filter_record_batch(batch, &mask)?).await?;
        }
        Ok(())
    }

    async fn finish(&mut self) -> Result<()> {
        let live = self.live.take().map(|writer| (writer, Deletes::default()));
        for (writer, mut ends) in live
            .into_iter()
            .chain(std::mem::take(&mut self.old).into_iter().map(|old| (old.writer, old.ends)))
        {
            let (mut file, guard) = writer.finish().await?;
            self.guards.push((file.path.path.clone(), guard));
            let bounds = file.stats.get(&SNAPSHOT_ID_FIELD).and_then(|stats| stats.bounds.clone());
            let span = match (bounds, self.packing.oldest) {
                // Its columns may be those of the last snapshot that has expired, and of no earlier one.
                (Some((Value::Integer(first), Value::Integer(last))), Some(oldest)) => {
                    Some([first, last].map(|id| SnapshotId((id as i64).max(oldest.0 - 1))))
                }
                _ => None,
            };
            let end_snapshot = ends.0.pop_last().map(|(last, _)| last);
            let path = file.path.under(&self.settings.folder);
            let deletes =
                write_deletes(Arc::clone(&self.settings), path, ends, self.guards).await?;
            let partition_id = self
                .packing
                .placement
                .as_ref()
                .map_or(self.packing.partition_id, |placement| placement.partition_id);
            let partition_id = partition_id.filter(|_| !file.partition.is_empty());
            file.table = Arc::clone(&self.shape);
            self.written.push(PackedFile { file, partition_id, span, end_snapshot, deletes });
        }
        Ok(())
    }
}
