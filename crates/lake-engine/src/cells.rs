//! The change feed cell by cell, with who made each change, when and why.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::physical_expr::PhysicalExpr;
use futures::{StreamExt, TryStreamExt, stream};
use lake_catalog::SnapshotRecord;
use lake_spec::arrow::{schema, to_array, to_values};
use lake_spec::{Column, ColumnType, Value};

use crate::names::{find_column, shown_key};
use crate::runtime::blocking;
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
    /// delete have a row for each cell that is not NULL, or one with no column if all are.
    pub async fn changed_cells(
        &self,
        table: impl Into<TableName>,
        options: &CellOptions,
    ) -> Result<Report> {
        let (name, scope, options) = (table.into(), self.scope().await?, options.clone());
        let prepare = move || -> Result<_> {
            let (range, notes) = feed::range(&scope, &name, options.from, options.to)?;
            let columns = range.table.columns.clone();
            let place = |key: &String| {
                let id = find_column(key, &name, &columns)?.id;
                Ok(columns.iter().position(|column| column.id == id).unwrap_or(0))
            };
            let keys = if options.by.is_empty() {
                vec![0]
            } else {
                options.by.iter().map(place).collect::<Result<_>>()?
            };
            let mut visible = [result_columns(), columns.clone()].concat();
            sql::make_names_distinct(&mut visible);
            let compile = |text: &String| sql::compile_condition(&range.last, &visible, text);
            let condition = options.condition.as_ref().map(compile).transpose()?;
            let records = scope.lake.0.catalog.snapshots(range.last.state.snapshot.id)?;
            let records =
                records.into_iter().map(|record| (record.snapshot.id.0.into(), record)).collect();
            Ok((range, notes, Lister { columns, keys, visible, condition, records, before: None }))
        };
        let (range, notes, mut lister) = blocking(prepare).await?;
        let changes = sql::plan_changes(range).await?.run().await?;
        // A few rows at a time, since each makes a line for every column.
        let rows = (BATCH_LINES / lister.columns.len().max(1)).max(1);
        let slices = changes.map_ok(move |batch| {
            let starts = (0..batch.num_rows()).step_by(rows);
            stream::iter(
                starts.map(move |start| Ok(batch.slice(start, rows.min(batch.num_rows() - start)))),
            )
        });
        let lines = slices.try_flatten().map(move |batch: Result<_>| lister.list(&batch?));
        Ok(Report { rows: Rows::from_stream(schema(&result_columns()), lines), notes })
    }
}

type Row = Arc<[Value]>;

struct Lister {
    /// The table's.
    columns: Vec<Column>,
    keys: Vec<usize>,
    /// What the condition sees: those of the result, and then the table's.
    visible: Vec<Column>,
    condition: Option<Arc<dyn PhysicalExpr>>,
    records: HashMap<i128, SnapshotRecord>,
    /// The old version of an updated row, whose new one may come with the next batch.
    before: Option<Row>,
}

/// A row of the result, and the changed row before and after. Where one of those is missing, the other stands in.
struct Line(Vec<Value>, [Row; 2]);

fn text(text: Option<impl Into<String>>) -> Value {
    text.map_or(Value::Null, |text| Value::Text(text.into()))
}

impl Lister {
    fn list(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let own = [ColumnType::Int64, ColumnType::Int64, ColumnType::Varchar]
            .map(|of| Column::new("", of));
        let mut rows = vec![Vec::new(); batch.num_rows()];
        for (array, column) in batch.columns().iter().zip(own.iter().chain(&self.columns)) {
            rows.iter_mut().zip(to_values(array, column)?).for_each(|(row, value)| row.push(value));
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
        let (kind, rows) = match versions.clone() {
            [Some(old), Some(new)] => ("update", [old, new]),
            [None, Some(new)] => ("insert", [Arc::clone(&new), new]),
            [Some(old), None] => ("delete", [Arc::clone(&old), old]),
            [None, None] => return,
        };
        let record = self.records.get(&snapshot);
        let key = shown_key(
            self.keys.iter().map(|key| (&self.columns[*key], rows[1][*key].clone())).collect(),
        );
        let start = [
            Value::Integer(snapshot),
            record.map_or(Value::Null, |record| Value::Timestamp(record.snapshot.time.0)),
            text(record.and_then(|record| record.info.author.as_ref())),
            text(record.and_then(|record| record.info.message.as_ref())),
            text(Some(kind)),
            row_id.clone(),
            Value::Text(key),
        ];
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
