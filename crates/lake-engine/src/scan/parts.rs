//! Where a table's rows are: the catalog's answer, and then the transaction's own writes.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use lake_catalog::{
    Change, Contents, ContentsQuery, DataFile, InlinedRow, InlinedRows, NewFile, NewRows,
};
use lake_spec::arrow::schema;
use lake_spec::{Column, FileId, PartitionKey, sql_name};
use roaring::RoaringTreemap;

use super::spec::{Feed, Part, Positions, ScanColumn, ScanSpec};
use super::{LakeTable, file, lifetimes, overtaken, sequence};
use crate::{Error, Result, Rows};

/// New rows have no ids before their commit; until then they count from here, as in DuckDB.
const PROVISIONAL_ROW_IDS: i64 = 1_000_000_000_000_000_000;

impl LakeTable {
    /// Asks for all the rows, with these columns.
    pub(super) fn query(&self, columns: &[ScanColumn]) -> Result<ContentsQuery> {
        let mut ids = Vec::new();
        for column in columns {
            let ScanColumn::Stored(column) = column else { continue };
            column.check_supported().map_err(|error| {
                let hint =
                    format!("leave it out, as in SELECT * EXCLUDE ({})", sql_name(&column.name));
                Error::from(error).context(self.scope.name_of(&self.table)).with_hint(hint)
            })?;
            ids.push(column.id);
        }
        Ok(ContentsQuery {
            table: self.table.id,
            snapshot: self.scope.state.snapshot.id,
            folder: self.scope.folder_of(&self.table)?,
            columns: ids,
            stats_for: Vec::new(),
            ranges: Vec::new(),
            partitions_for: Vec::new(),
            changed_since: self.feed.as_ref().map(|feed| feed.first),
        })
    }

    /// Only files that may pass the ranges of `query` are listed.
    pub(super) async fn spec(
        &self,
        columns: Vec<ScanColumn>,
        query: ContentsQuery,
    ) -> Result<ScanSpec> {
        let Contents { mut files, inlined, rewrites } = match self.table.id.0 < 0 {
            true => Contents::default(),
            false => self
                .scope
                .lake
                .with_catalog(move |catalog| catalog.contents(&query))
                .await
                .map_err(|error| overtaken::if_expired(error, self.scope.is_pinned))?,
        };
        let mut spec = self.spec_of(columns, Vec::new());
        if let Some(feed) = &self.feed {
            let feed = spec.feed.insert(Feed { rewrites, ..feed.clone() });
            files.retain(|file| lifetimes::may_have_changes(file, feed, spec.snapshot));
        }
        // So that a merged file stands where its rows stood.
        files.sort_by_key(|file| file.begin_snapshot);
        spec.parts.extend(files.into_iter().map(Part::File));
        spec.parts.extend(inlined.into_iter().map(Part::Inlined));
        spec.parts.extend(self.new_parts()?);
        spec.parts.sort_by_key(|part| matches!(part, Part::Inlined(_)));
        Ok(spec)
    }

    fn spec_of(&self, columns: Vec<ScanColumn>, parts: Vec<Part>) -> ScanSpec {
        ScanSpec {
            table: self.scope.name_of(&self.table).to_string(),
            snapshot: self.scope.state.snapshot.id,
            is_pinned: self.scope.is_pinned,
            columns,
            parts,
            all_files: None,
            deleted: self.scope.deleted.get(&self.table.id).cloned().unwrap_or_default(),
            feed: self.feed.clone(),
        }
    }

    /// Every part, without the values of inlined rows.
    pub(crate) async fn parts(&self) -> Result<Vec<Part>> {
        Ok(self.spec(Vec::new(), self.query(&[])?).await?.parts)
    }

    /// The committed files among these parts.
    pub(crate) async fn files_among(&self, parts: &Positions) -> Result<Vec<DataFile>> {
        let (query, ids): (_, Vec<_>) =
            (self.query(&[])?, parts.keys().map(|part| FileId(part.id())).collect());
        let files = self.scope.lake.with_catalog(move |catalog| catalog.some_files(&query, &ids));
        files.await.map_err(|error| overtaken::if_expired(error, self.scope.is_pinned))
    }

    /// Every part, with the inlined values of `columns`, and the table that can read those.
    ///
    /// For a feed, that one knows which snapshots only moved rows.
    pub(crate) async fn listed(self, columns: &[ScanColumn]) -> Result<(Self, Vec<Part>)> {
        let ScanSpec { parts, feed, .. } = self.spec(Vec::new(), self.query(columns)?).await?;
        Ok((self.with_feed(feed), parts))
    }

    /// What the transaction has written.
    pub(crate) fn new_parts(&self) -> Result<Vec<Part>> {
        let (mut parts, mut next_id) = (Vec::new(), PROVISIONAL_ROW_IDS);
        for change in
            self.scope.changes.changes().iter().filter(|c| c.table() == Some(self.table.id))
        {
            let part = match change {
                Change::AddFile(file) => Part::File(self.new_file(file, next_id)?),
                Change::InlineRows(rows) => Part::Inlined(new_rows(rows, next_id)),
                _ => continue,
            };
            next_id += part.stored_rows();
            parts.push(part);
        }
        Ok(parts)
    }

    fn new_file(&self, file: &NewFile, first_id: i64) -> Result<DataFile> {
        let holds = |key: &PartitionKey| {
            let columns = file.table.column(key.column).zip(self.table.column(key.column));
            columns.is_some_and(|(old, new)| {
                key.transform.survives(&old.column_type, &new.column_type)
            })
        };
        let partition = file.table.partition_keys.iter().cloned().zip(file.partition.clone());
        Ok(DataFile {
            id: file.id,
            path: file.path.under(&self.scope.folder_of(&self.table)?),
            record_count: file.record_count,
            size: file.size,
            footer_size: Some(file.footer_size),
            encryption_key: file.encryption_key.clone(),
            row_id_start: Some(first_id),
            mapping: file.mapping.clone(),
            partition: partition.filter(|(key, _)| holds(key)).collect(),
            stats: file.stats_in(&self.table),
            ..DataFile::default()
        })
    }

    /// The live rows of these parts, one part after another.
    pub(crate) fn read(
        &self,
        columns: Vec<ScanColumn>,
        parts: Vec<Part>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        self.read_around(columns, parts, None)
    }

    /// The same, but of a file only the row groups that have one of `positions`.
    pub(crate) fn read_around(
        &self,
        columns: Vec<ScanColumn>,
        parts: Vec<Part>,
        positions: Option<Arc<RoaringTreemap>>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let column = |column: &ScanColumn| match column {
            ScanColumn::Stored(column) => column.clone(),
            ScanColumn::Virtual(column) => column.column(),
        };
        let schema = schema(&columns.iter().map(column).collect::<Vec<_>>());
        let spec = Arc::new(self.spec_of(columns, Vec::new()));
        let request = file::Request {
            schema,
            positions,
            ..file::Request::whole(spec, self.scope.lake.clone())
        };
        sequence::read(request, parts.into_iter(), drop)
    }

    /// All the live rows.
    pub(crate) async fn read_all(&self) -> Result<Rows> {
        let columns: Vec<_> = self.table.columns.iter().cloned().map(ScanColumn::Stored).collect();
        let parts = self.spec(Vec::new(), self.query(&columns)?).await?.parts;
        Ok(Rows::from_stream(schema(&self.table.columns), self.read(columns, parts)))
    }

    /// The live values of one column, from the parts that are `wanted` for their statistics.
    pub(crate) async fn read_column(
        &self,
        column: &Column,
        wanted: impl Fn(&DataFile) -> bool,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let columns = vec![ScanColumn::Stored(column.clone())];
        let query = ContentsQuery { stats_for: vec![column.clone()], ..self.query(&columns)? };
        let mut parts = self.spec(Vec::new(), query).await?.parts;
        parts.retain(|part| !matches!(part, Part::File(file) if !wanted(file)));
        Ok(self.read(columns, parts))
    }

    /// Every part, with its number of live rows. A file is opened only if the catalog cannot tell.
    pub(crate) async fn counted_parts(&self) -> Result<Vec<(Part, i64)>> {
        let mut counted = Vec::new();
        for part in self.parts().await? {
            let rows = match &part {
                Part::File(data)
                    if data.has_rows_after(self.scope.state.snapshot.id)
                        || !data.delete_files.is_empty()
                        || !data.inlined_deletes.is_empty() =>
                {
                    let batches = self.read(Vec::new(), vec![part.clone()]);
                    batches
                        .try_fold(0, async |rows, batch| Ok(rows + batch.num_rows() as i64))
                        .await?
                }
                part => part.stored_rows(),
            };
            counted.push((part, rows));
        }
        Ok(counted)
    }
}

fn new_rows(new: &NewRows, first_id: i64) -> InlinedRows {
    let row = |((row_id, values), provisional): (&(Option<i64>, Vec<_>), i64)| InlinedRow {
        row_id: row_id.unwrap_or(provisional),
        is_id_provisional: row_id.is_none(),
        snapshot: None,
        end_snapshot: None,
        values: values.clone(),
    };
    let rows = new.rows.iter().zip(first_id..).map(row).collect();
    InlinedRows { columns: new.table.columns.clone(), rows, new_part: Some(new.id) }
}
