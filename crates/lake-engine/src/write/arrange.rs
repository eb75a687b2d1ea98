//! Brings rows into the order in which they are written: by partition, and then by sort key.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::compute::{SortOptions, partition};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::physical_expr::expressions::Column as ColumnAt;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::sorts::sort::SortExec;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use lake_catalog::Table;
use lake_spec::arrow::{data_type, to_values};
use lake_spec::{Column, ColumnType, PartitionKey, Transform, fold, sql_name};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::pipe::Pipe;
use crate::scope::Scope;
use crate::{Error, Result, Rows, sql};

/// The table's columns, the id of each row that has one, and perhaps more.
pub(super) type Batches = BoxStream<'static, Result<RecordBatch>>;

/// With `by_partition`, the values of the partition keys follow the row ids.
pub(super) fn arrange(
    scope: &Scope,
    table: &Arc<Table>,
    by_partition: bool,
    is_sorted: bool,
    batches: Batches,
) -> Result<Batches> {
    let sort_keys = if is_sorted { &table.sort_keys[..] } else { &[] };
    let partition_keys = if by_partition { &table.partition_keys[..] } else { &[] };
    if sort_keys.is_empty() && partition_keys.is_empty() {
        return Ok(batches);
    }

    let mut types: Vec<_> = table.columns.iter().map(data_type).chain([DataType::Int64]).collect();
    let (first_key, mut orders, mut exprs) = (types.len(), Vec::new(), Vec::new());
    for key in partition_keys {
        types.push(data_type(&value_type(table, key)?));
        orders.push(SortOptions::default());
    }
    for key in sort_keys {
        let (expr, column) = sql::compile_sort_key(scope, &table.columns, &key.expression)
            .map_err(|error| {
                (error.context(format!(
                    "cannot sort {} by {}",
                    scope.name_of(table),
                    key.expression
                )))
                .with_hint(
                    "change the order with ALTER TABLE, or turn off the option sort_on_insert",
                )
            })?;
        types.push(data_type(&column));
        orders.push(SortOptions::new(key.descending, key.nulls_first));
        exprs.push(expr);
    }
    // Rows with equal keys stay in the order in which they came.
    types.push(DataType::Int64);
    orders.push(SortOptions::default());

    let fields =
        types.into_iter().enumerate().map(|(index, of)| Field::new(index.to_string(), of, true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let (table, keyed, mut count) = (Arc::clone(table), Arc::clone(&schema), 0);
    let add_keys = move |batch: Result<RecordBatch>| {
        let batch = batch?;
        let (mut arrays, rows) = (batch.columns().to_vec(), batch.num_rows());
        if by_partition {
            arrays.extend(partition_values(&table, &batch)?);
        }
        for expr in &exprs {
            arrays.push(expr.evaluate(&batch)?.into_array(rows)?);
        }
        arrays.push(Arc::new(Int64Array::from_iter_values(count..count + rows as i64)));
        count += rows as i64;
        Ok::<_, Error>(RecordBatch::try_new(Arc::clone(&keyed), arrays)?)
    };
    let input = Pipe::new(Rows::from_stream(schema, batches.map(add_keys))).into_plan()?;
    let key = |(index, order): (usize, _)| {
        PhysicalSortExpr::new(Arc::new(ColumnAt::new(&index.to_string(), index)), order)
    };
    let ordering = LexOrdering::new((first_key..).zip(orders).map(key));
    let sorted =
        ordering.map_or(Arc::clone(&input), |ordering| Arc::new(SortExec::new(ordering, input)));
    Ok(sorted.execute(0, scope.lake.0.options.memory.context()?)?.err_into().boxed())
}

/// The place and the definition of the column that a key reads.
fn source<'a>(table: &'a Table, key: &PartitionKey) -> Result<(usize, &'a Column)> {
    let found = table.columns.iter().enumerate().find(|(_, column)| column.id == key.column);
    let found = found.ok_or_else(|| Error::corrupt("a partition key has no column"))?;
    if !key.transform.takes(&found.1.column_type) {
        let key = key.transform.to_sql(&sql_name(&found.1.name));
        return Err(Error::unsupported(format!("rows cannot be partitioned by {key}"))
            .with_hint("change it with ALTER TABLE … SET PARTITIONED BY"));
    }
    Ok(found)
}

fn value_type(table: &Table, key: &PartitionKey) -> Result<Column> {
    let (_, column) = source(table, key)?;
    Ok(if key.transform == Transform::Identity {
        column.clone()
    } else {
        Column::new("", ColumnType::Int64)
    })
}

fn partition_values(table: &Table, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
    let values = |key: &PartitionKey| {
        let (index, column) = source(table, key)?;
        if key.transform == Transform::Identity {
            return Ok(Arc::clone(batch.column(index)));
        }
        let values = to_values(batch.column(index), column)?;
        let numbers: Int64Array =
            values.iter().map(|value| key.transform.number(value, column)).collect();
        Ok(Arc::new(numbers) as ArrayRef)
    };
    table.partition_keys.iter().map(values).collect()
}

/// A batch that is arranged by partition, cut where the partition changes, with the values of each.
pub(super) fn partition_runs(
    table: &Table,
    batch: &RecordBatch,
) -> Result<Vec<(Vec<Option<String>>, RecordBatch)>> {
    let values = &batch.columns()[table.columns.len() + 1..][..table.partition_keys.len()];
    let runs = match values {
        [] => std::iter::once(0..batch.num_rows()).collect(),
        _ => partition(values)?.ranges(),
    };
    let runs = runs.into_iter().filter(|run| !run.is_empty());
    runs.map(|run| {
        Ok((partition_text(table, values, run.start)?, batch.slice(run.start, run.len())))
    })
    .collect()
}

/// One row's partition values, as the catalog stores them.
fn partition_text(table: &Table, values: &[ArrayRef], row: usize) -> Result<Vec<Option<String>>> {
    let text = |(key, array): (&PartitionKey, &ArrayRef)| {
        let column = value_type(table, key)?;
        Ok(to_values(&array.slice(row, 1), &column)?.pop().and_then(|value| value.to_text(&column)))
    };
    table.partition_keys.iter().zip(values).map(text).collect()
}

/// The partitions that a batch of the table's columns has rows of.
pub(crate) fn partition_texts(
    table: &Table,
    batch: &RecordBatch,
) -> Result<HashSet<Vec<Option<String>>>> {
    let values = partition_values(table, batch)?;
    if values.is_empty() {
        return Ok(HashSet::new());
    }
    partition(&values)?
        .ranges()
        .iter()
        .map(|run| partition_text(table, &values, run.start))
        .collect()
}

/// `site=A%2F1/year=2024/`. No reader takes values from these, so long ones can be cut.
pub(super) fn hive_folders(table: &Table, values: &[Option<String>]) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.').remove(b'~');
    const LONGEST: usize = 120;
    let escape = |text: &str| {
        let (mut escaped, mut bytes) = (String::new(), [0; 4]);
        for character in text.chars() {
            let next = utf8_percent_encode(character.encode_utf8(&mut bytes), ESCAPED).to_string();
            if escaped.len() + next.len() > LONGEST {
                break;
            }
            escaped += &next;
        }
        escaped
    };
    let mut used = HashSet::new();
    let folder = |(key, value): (&PartitionKey, &Option<String>)| {
        let column = table.column(key.column).map_or("", |column| &column.name);
        let mut name =
            if key.transform == Transform::Identity { column } else { key.transform.name() }
                .to_owned();
        if !used.insert(fold(&name)) {
            name = format!("{name}_{column}");
        }
        format!(
            "{}={}/",
            escape(&name),
            value.as_deref().map_or("__HIVE_DEFAULT_PARTITION__".into(), escape)
        )
    };
    table.partition_keys.iter().zip(values).map(folder).collect()
}

/// Joins the small batches of small files, since only a large one is encoded on several threads.
pub(super) fn gathered(batches: Batches, scope: &Scope) -> Batches {
    let memory = &scope.lake.0.options.memory;
    let (most_rows, most_bytes) = (memory.batch_rows() / 2, memory.buffer_size() / 4);
    let next = move |mut batches: futures::stream::Fuse<Batches>| async move {
        let (mut all, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while rows < most_rows
            && bytes < most_bytes
            && let Some(batch) = batches.try_next().await?
        {
            (rows, bytes) = (rows + batch.num_rows(), bytes + batch.get_array_memory_size());
            all.push(batch);
        }
        let joined =
            all.first().map(|first| concat_batches(first.schema_ref(), &all)).transpose()?;
        Ok(joined.map(|batch| (batch, batches)))
    };
    futures::stream::try_unfold(batches.fuse(), next).boxed()
}
