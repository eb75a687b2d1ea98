//! Brings the rows of a keyed change to the types of their table.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::catalog::{MemTable, TableProvider};
use futures::{StreamExt, TryStreamExt, stream};
use lake_catalog::Table;
use lake_spec::arrow::{check_cast, columns_of, schema};
use lake_spec::{Column, ColumnType, same_name, sql_name};

use super::{ApplyMode, ApplyOptions};
use crate::names::{find_column, unknown};
use crate::pipe::Pipe;
use crate::sql::{Joins, Keyed, make_names_distinct};
use crate::write::{Casts, blame, fit};
use crate::{Error, Result, Rows, TableName};

/// Rows that fit in `buffer` bytes are held, and are then the side of the join that is hashed.
pub(super) async fn prepare(
    table: &Table,
    name: &TableName,
    rows: Rows,
    options: &ApplyOptions,
    buffer: usize,
    notes: &mut Vec<String>,
) -> Result<(Keyed, Joins)> {
    let given = columns_of(&rows.schema());
    let (mut order, keys) =
        (key_places(table, name, &given, &options.by)?, options.by.len().max(1));
    let others: Vec<_> = (0..given.len()).filter(|index| !order.contains(index)).collect();
    match options.mode {
        ApplyMode::Update if others.is_empty() => {
            return Err(Error::invalid(
                "there is nothing to update: the rows have no columns but their keys",
            ));
        }
        ApplyMode::Delete if !others.is_empty() => {
            let names: Vec<_> = others.iter().map(|index| sql_name(&given[*index].name)).collect();
            notes.push(format!(
                "a delete goes by the key alone, and passes over {}",
                names.join(", ")
            ));
        }
        _ => order.extend(others),
    }

    let (mut columns, mut casts) = (Vec::new(), Vec::new());
    for index in order {
        let (from, to) = (&given[index], find_column(&given[index].name, name, &table.columns)?);
        if given.iter().filter(|other| same_name(&other.name, &from.name)).count() > 1 {
            return Err(Error::invalid(format!("column {} is given twice", sql_name(&from.name))));
        }
        check_cast(from, to).map_err(|error| blame(error.into(), name, to))?;
        columns.push(table.columns.iter().take_while(|column| column.id != to.id).count());
        casts.push((index, from.clone(), to.clone()));
    }

    let mut fitted: Vec<_> = casts
        .iter()
        .map(|(_, _, to)| to.clone())
        .chain([Column::new("number", ColumnType::Int64)])
        .collect();
    make_names_distinct(&mut fitted);
    let (schema, name, mut next) = (schema(&fitted), name.clone(), 1);
    let batch_schema = Arc::clone(&schema);
    let conform = move |batch: Result<RecordBatch>| {
        let batch = batch?;
        let numbers = next..next + batch.num_rows() as i64;
        next = numbers.end;
        let array = |(index, from, to): &(usize, Column, Column)| {
            fit(batch.column(*index), from, to, Casts::Exact)
                .map_err(|error| blame(error, &name, to))
        };
        let arrays = casts
            .iter()
            .map(array)
            .chain([Ok(Arc::new(Int64Array::from_iter_values(numbers)) as ArrayRef)]);
        Ok::<_, Error>(RecordBatch::try_new(
            Arc::clone(&batch_schema),
            arrays.collect::<Result<_>>()?,
        )?)
    };
    let (mut rest, mut held, mut bytes) = (rows.map(conform), Vec::new(), 0);
    while bytes <= buffer
        && let Some(batch) = rest.try_next().await?
    {
        bytes += batch.get_array_memory_size();
        held.push(batch);
    }
    let (rows, joins): (Arc<dyn TableProvider>, _) = if bytes <= buffer {
        (Arc::new(MemTable::try_new(schema, vec![held])?), Joins::Hashed)
    } else {
        (
            Pipe::new(Rows::from_stream(schema, stream::iter(held).map(Ok).chain(rest)))
                .into_table()?,
            Joins::Sorted,
        )
    };
    Ok((Keyed { rows, columns, keys, mode: options.mode, with_old_rows: options.dry_run }, joins))
}

/// Where the keys are among the given columns.
fn key_places(
    table: &Table,
    name: &TableName,
    given: &[Column],
    by: &[String],
) -> Result<Vec<usize>> {
    if given.is_empty() {
        return Err(Error::invalid("the rows have no columns, and so no key"));
    }
    let mut places = Vec::new();
    for key in by {
        let key = &find_column(key, name, &table.columns)?.name;
        let known =
            || given.iter().map(|column| (column.name.clone(), sql_name(&column.name))).collect();
        let place = given.iter().position(|column| same_name(&column.name, key));
        let place = place.ok_or_else(|| {
            unknown(format!("key column {} among those given", sql_name(key)), key, known())
        })?;
        if places.contains(&place) {
            return Err(Error::invalid(format!("the key names {} twice", sql_name(key))));
        }
        places.push(place);
    }
    Ok(if places.is_empty() { vec![0] } else { places })
}
