//! The change feed cell by cell, with who made each change, when and why.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::physical_expr::PhysicalExpr;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use lake_catalog::SnapshotRecord;
use lake_spec::arrow::{schema, to_array, to_values};
use lake_spec::{Column, ColumnType, SnapshotId, Value, sql_name};

use crate::names::{find_column, shown_key};
use crate::runtime::blocking;
use crate::sql::FeedRange;
use crate::{At, Reader, Report, Result, Rows, TableName, feed, sql};

/// How many lines go into one batch.
const BATCH_LINES: usize = 8192;
/// The feed's own columns, which come before the table's.
const FEED_COLUMNS: usize = 3;

/// Which changed cells are wanted.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct CellOptions {
    /// The first snapshot, by default the table's first.
    pub from: Option<At>,
    /// The last, by default the reader's.
    pub to: Option<At>,
    /// The columns that are shown as a row's key. The default is the table's first.
    pub by: Vec<String>,
    /// A condition in SQL, on the columns of the result and on those of the table.
    ///
    /// The table's have the values of the changed row, and an update counts if the row meets the
    /// condition before or after it. Where names clash, that of the result is meant.
    pub condition: Option<String>,
}

fn result_columns() -> Vec<Column> {
    use ColumnType::{Int64, TimestampTz, Varchar};
    let columns = [
        ("snapshot_id", Int64),
        ("snapshot_time", TimestampTz),
        ("author", Varchar),
        ("commit_message", Varchar),
        ("change_type", Varchar),
        ("rowid", Int64),
        ("key", Varchar),
        ("column", Varchar),
        ("old", Varchar),
        ("new", Varchar),
    ];
    columns.map(|(name, of)| Column::new(name, of)).into()
}

impl Reader {
    /// A row for each cell that a commit changed, oldest first.
    ///
    /// The columns are `snapshot_id`, `snapshot_time`, `author`, `commit_message`, `change_type`
    /// (`insert`, `update` or `delete`), `rowid`, `key`, `column`, `old` and `new`. An insert and a
    /// delete have a row for each cell that is not NULL, or one with no column if all are. A column goes by
    /// its last name, and is listed for the commits that had it, even if it has been dropped since.
    ///
    /// `change_type` can also be `column_added`, with the value that the rows got, or `column_dropped`;
    /// and `insert_or_update` or `delete_or_update` where expiry has removed the other half.
    pub async fn changed_cells(
        &self,
        table: impl Into<TableName>,
        options: &CellOptions,
    ) -> Result<Report> {
        let (name, scope, options) = (table.into(), self.scope().await?, options.clone());
        let prepare = move || -> Result<_> {
            let (range, mut notes) = feed::range(&scope, &name, options.from, options.to)?;
            let records = scope.lake.0.catalog.snapshots(range.last.state.snapshot.id)?;
            let ranges = split(range, &records)?;
            // Each column as it last was, and those that are still there first.
            let mut all = Vec::<Column>::new();
            for column in ranges.iter().rev().flat_map(|(_, range)| &range.table.columns) {
                all.extend(all.iter().all(|own| own.id != column.id).then(|| column.clone()));
            }
            let place = |key: &String| {
                let id = find_column(key, &name, &all)?.id;
                Ok(all.iter().position(|column| column.id == id).unwrap_or(0))
            };
            let keys = if options.by.is_empty() {
                notes.extend(all.first().map(|first| {
                    format!(
                        "the key is the first column, {}; --by chooses others",
                        sql_name(&first.name)
                    )
                }));
                vec![0]
            } else {
                options.by.iter().map(place).collect::<Result<_>>()?
            };
            let (latest, records) = (
                ranges.last().map(|(_, range)| range.last.clone()).unwrap_or(scope),
                records.into_iter().map(|record| (record.snapshot.id.0.into(), record)),
            );
            let records = Arc::new(records.collect::<HashMap<_, _>>());
            let born = ranges.first().map_or(0, |(begin, _)| begin.0.into());
            let mut earlier = None::<Vec<Option<usize>>>;
            let lister = |(begin, range): (SnapshotId, FeedRange)| {
                let then = &range.table.columns;
                let places: Vec<_> =
                    all.iter().map(|last| then.iter().position(|own| own.id == last.id)).collect();
                let columns = all.iter().zip(&places).map(|(last, place)| Column {
                    name: last.name.clone(),
                    nulls_allowed: true,
                    ..place.map_or(last, |place| &then[place]).clone()
                });
                let columns: Vec<_> = columns.collect();
                let mut visible = [result_columns(), columns.clone()].concat();
                sql::make_names_distinct(&mut visible);
                let compile = |text: &String| sql::compile_condition(&latest, &visible, text);
                let condition = options.condition.as_ref().map(compile).transpose()?;
                let (keys, records) = (keys.clone(), Arc::clone(&records));
                let (begin, earlier) = (begin.0.into(), earlier.replace(places.clone()));
                let lister = Lister {
                    columns,
                    places,
                    keys,
                    visible,
                    condition,
                    records,
                    begin,
                    born,
                    before: None,
                };
                Ok((lister.column_changes(earlier.as_deref())?, range, lister))
            };
            Ok((ranges.into_iter().map(lister).collect::<Result<Vec<_>>>()?, notes))
        };
        let (listers, notes) = blocking(prepare).await?;
        let lines = stream::iter(listers)
            .then(async |(first, range, lister)| {
                Ok::<_, crate::Error>(stream::iter([Ok(first)]).chain(lister.run(range).await?))
            })
            .try_flatten();
        Ok(Report { rows: Rows::from_stream(schema(&result_columns()), lines), notes })
    }
}

/// Blocks. A range for each version of the columns, since a feed shows only those that it ends with.
///
/// Each comes with the snapshot that began that version. The first is empty if only its columns matter.
fn split(mut range: FeedRange, records: &[SnapshotRecord]) -> Result<Vec<(SnapshotId, FeedRange)>> {
    let mut changes = range.last.lake.0.catalog.column_changes(range.table.id)?.into_iter();
    let (mut ranges, mut begin) = (Vec::new(), changes.next().unwrap_or(range.first));
    let (within, mut done) = (range.first..=range.last.state.snapshot.id, None);
    for change in changes.filter(|change| within.contains(change)) {
        let before = records.iter().map(|record| record.snapshot.id).rfind(|id| *id < change);
        let Some(end) = before.filter(|end| done.replace(*end) != Some(*end)) else { continue };
        let last = range.last.at(end.0.into())?;
        if let Some(table) = last.objects().table_by_id(range.table.id).cloned() {
            ranges.push((begin, FeedRange { last, table, first: range.first }));
            (begin, range.first) = (change, range.first.max(SnapshotId(end.0 + 1)));
        }
    }
    ranges.push((begin, range));
    Ok(ranges)
}

type Row = Arc<[Value]>;

struct Lister {
    /// All that the table has had, under their last names, and with the types that they have in this range.
    columns: Vec<Column>,
    /// Where the feed has each of them, if the table had it then.
    places: Vec<Option<usize>>,
    keys: Vec<usize>,
    /// What the condition sees: those of the result, and then the table's.
    visible: Vec<Column>,
    condition: Option<Arc<dyn PhysicalExpr>>,
    records: Arc<HashMap<i128, SnapshotRecord>>,
    /// The snapshot that gave the table these columns.
    begin: i128,
    /// The one that created it.
    born: i128,
    /// The old version of an updated row, whose new one may come with the next batch.
    before: Option<Row>,
}

/// A row of the result, and the changed row before and after. Where one of those is missing, the other stands in.
struct Line(Vec<Value>, [Row; 2]);

fn text(text: Option<impl Into<String>>) -> Value {
    text.map_or(Value::Null, |text| Value::Text(text.into()))
}

impl Lister {
    async fn run(mut self, range: FeedRange) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let changes = sql::plan_changes(range).await?.run().await?;
        // A few rows at a time, since each makes a line for every column.
        let rows = (BATCH_LINES / self.columns.len().max(1)).max(1);
        let slices = changes.map_ok(move |batch| {
            let starts = (0..batch.num_rows()).step_by(rows);
            stream::iter(
                starts.map(move |start| Ok(batch.slice(start, rows.min(batch.num_rows() - start)))),
            )
        });
        Ok(slices.try_flatten().map(move |batch: Result<_>| self.list(&batch?)))
    }

    /// A line for each column that has come or gone since the feed had them in the `earlier` places.
    fn column_changes(&self, earlier: Option<&[Option<usize>]>) -> Result<RecordBatch> {
        let (blank, mut lines): (Row, _) =
            (vec![Value::Null; self.columns.len()].into(), Vec::new());
        for ((column, now), then) in
            self.columns.iter().zip(&self.places).zip(earlier.unwrap_or_default())
        {
            let (kind, value) = match (then, now) {
                (None, Some(_)) => ("column_added", column.initial_default.as_ref()),
                (Some(_), None) => ("column_dropped", None),
                _ => continue,
            };
            let rest =
                [Value::Null, Value::Null, text(Some(&column.name)), Value::Null, text(value)];
            lines.push(Line(
                [&self.start(self.begin, kind)[..], &rest].concat(),
                [Arc::clone(&blank), Arc::clone(&blank)],
            ));
        }
        self.to_batch(&lines)
    }

    fn start(&self, snapshot: i128, kind: &str) -> [Value; 5] {
        let record = self.records.get(&snapshot);
        [
            Value::Integer(snapshot),
            record.map_or(Value::Null, |record| Value::Timestamp(record.snapshot.time.0)),
            text(record.and_then(|record| record.info.author.as_ref())),
            text(record.and_then(|record| record.info.message.as_ref())),
            text(Some(kind)),
        ]
    }

    fn list(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let own = [ColumnType::Int64, ColumnType::Int64, ColumnType::Varchar]
            .map(|of| Column::new("", of));
        let mut rows = vec![Vec::new(); batch.num_rows()];
        let places = self.places.iter().map(|place| place.map(|place| FEED_COLUMNS + place));
        let places = (0..FEED_COLUMNS).map(Some).chain(places);
        for (place, column) in places.zip(own.iter().chain(&self.columns)) {
            let values = match place {
                Some(place) => to_values(batch.column(place), column)?,
                None => vec![Value::Null; rows.len()],
            };
            rows.iter_mut().zip(values).for_each(|(row, value)| row.push(value));
        }
        let mut lines = Vec::new();
        for mut head in rows {
            let row: Row = head.split_off(FEED_COLUMNS).into();
            let [Value::Integer(snapshot), row_id, Value::Text(kind)] = &head[..] else { continue };
            let (old, new) = match kind.as_str() {
                "update_preimage" => {
                    self.before = Some(row);
                    continue;
                }
                "delete" => (Some(row), None),
                _ => (self.before.take(), Some(row)),
            };
            self.add_lines(*snapshot, row_id, [old, new], &mut lines);
        }
        self.to_batch(&lines)
    }

    fn add_lines(
        &self,
        snapshot: i128,
        row_id: &Value,
        versions: [Option<Row>; 2],
        lines: &mut Vec<Line>,
    ) {
        // Half of an update may have expired.
        let has_expired = |id: i128| !self.records.contains_key(&id);
        let (kind, rows) = match versions.clone() {
            [Some(old), Some(new)] => ("update", [old, new]),
            [None, Some(new)] if snapshot != self.born && has_expired(snapshot - 1) => {
                ("insert_or_update", [Arc::clone(&new), new])
            }
            [None, Some(new)] => ("insert", [Arc::clone(&new), new]),
            [Some(old), None] if has_expired(snapshot) => {
                ("delete_or_update", [Arc::clone(&old), old])
            }
            [Some(old), None] => ("delete", [Arc::clone(&old), old]),
            [None, None] => return,
        };
        let key = shown_key(
            self.keys.iter().map(|key| (&self.columns[*key], rows[1][*key].clone())).collect(),
        );
        let start = [&self.start(snapshot, kind)[..], &[row_id.clone(), Value::Text(key)]].concat();
        let line = |cells: [Value; 3]| Line([&start[..], &cells].concat(), rows.clone());
        let known = lines.len();
        for (index, column) in self.columns.iter().enumerate() {
            let [old, new] = versions
                .each_ref()
                .map(|row| row.as_ref().and_then(|row| row[index].to_text(column)));
            if old != new {
                lines.push(line([text(Some(&column.name)), text(old), text(new)]));
            }
        }
        if lines.len() == known && kind != "update" {
            lines.push(line([Value::Null, Value::Null, Value::Null]));
        }
    }

    fn to_batch(&self, lines: &[Line]) -> Result<RecordBatch> {
        let arrays = |columns: &[Column], row: &dyn Fn(&Line) -> &[Value]| {
            let array =
                |(index, column)| to_array(lines.iter().map(|line| &row(line)[index]), column);
            columns.iter().enumerate().map(array).collect::<lake_spec::Result<Vec<_>>>()
        };
        let columns = result_columns();
        let result = RecordBatch::try_new(schema(&columns), arrays(&columns, &|line| &line.0)?)?;
        let Some(condition) = &self.condition else { return Ok(result) };
        let meets = |side: usize| -> Result<_> {
            let all = [result.columns(), &arrays(&self.columns, &|line| &line.1[side])?].concat();
            let input = RecordBatch::try_new(schema(&self.visible), all)?;
            Ok(condition.evaluate(&input)?.into_array(lines.len())?.as_boolean().clone())
        };
        let kept = datafusion::arrow::compute::or_kleene(&meets(0)?, &meets(1)?)?;
        Ok(filter_record_batch(&result, &kept)?)
    }
}
