//! What the catalog knows of the values in tables and files: statistics and partition values.

use std::collections::BTreeMap;

use lake_spec::{Column, ColumnId, ColumnStats, ColumnType, FileId, Result, TableId, Value};

use crate::backend::{Backend, Row, cells};
use crate::objects::partition_key;
use crate::{Catalog, ContentsQuery, DataFile, Table};

pub(crate) const STATS_COLUMNS: &str =
    "data_file_id, value_count, null_count, min_value, max_value, contains_nan";

/// All that a table has ever held, which is good for estimates alone.
#[derive(Debug)]
pub struct TableSize {
    /// How many rows were written.
    pub rows: i64,
    /// The least and greatest values, where they are known.
    pub bounds: BTreeMap<ColumnId, (Value, Value)>,
}

impl Catalog {
    /// Reads the statistics of a whole table.
    pub fn table_size(&self, table: &Table) -> Result<TableSize> {
        let queries = [
            "SELECT record_count FROM ducklake_table_stats WHERE table_id = $1",
            "SELECT column_id, min_value, max_value FROM ducklake_table_column_stats WHERE table_id = $1",
        ];
        let params = cells![table.id];
        let [own, columns] =
            self.read(|db| db.query_each(queries.map(|sql| (sql, &params[..]))))?;
        let bounds = columns.iter().filter_map(|row| {
            let column = table.column(ColumnId(row.find(0)?))?;
            Some((column.id, bounds(row, 1, column)?))
        });
        let rows = own.first().and_then(|row| row.find(0)).unwrap_or(0);
        Ok(TableSize { rows, bounds: bounds.collect() })
    }
}

fn bounds(row: &Row, first: usize, column: &Column) -> Option<(Value, Value)> {
    let (min, max): (String, String) = row.find(first).zip(row.find(first + 1))?;
    ColumnStats::parse_bounds(&min, &max, &column.column_type)
}

/// From [`STATS_COLUMNS`]. What cannot be read is unknown, and prunes nothing.
pub(crate) fn typed_stats(row: &Row, column: &Column) -> ColumnStats {
    let (value_count, null_count) = match (row.find(1), row.find(2)) {
        (Some(0), Some(0)) => (None, None),
        counts => counts,
    };
    let (bounds, contains_nan) = (bounds(row, 3, column), row.find(5));
    ColumnStats { value_count, null_count, bounds, contains_nan }
}

pub(crate) fn add_stats(
    db: &mut dyn Backend,
    table: TableId,
    columns: &[&Column],
    files: &mut BTreeMap<FileId, DataFile>,
) -> Result<()> {
    let (Some((&first, _)), Some((&last, _))) = (files.first_key_value(), files.last_key_value())
    else {
        return Ok(());
    };
    let sql = format!(
        "SELECT {STATS_COLUMNS} FROM ducklake_file_column_stats \
         WHERE table_id = $1 AND column_id = $2 AND data_file_id BETWEEN $3 AND $4"
    );
    let params: Vec<_> =
        columns.iter().map(|column| cells![table, column.id, first, last].to_vec()).collect();
    let queries: Vec<_> = params.iter().map(|params| (sql.as_str(), &params[..])).collect();
    for (column, rows) in columns.iter().zip(db.query_all(&queries)?) {
        for row in rows {
            if let Some(file) = files.get_mut(&FileId(row.get(0)?)) {
                file.stats.insert(column.id, typed_stats(&row, column));
            }
        }
    }
    Ok(())
}

pub(crate) fn add_partition_values(
    db: &mut dyn Backend,
    query: &ContentsQuery,
    files: &mut BTreeMap<FileId, DataFile>,
) -> Result<()> {
    let types =
        "SELECT DISTINCT column_type FROM ducklake_column WHERE table_id = $1 AND column_id = $2";
    // The values of a file that was written elsewhere are only what its path claims.
    let values = "SELECT v.data_file_id, c.column_id, c.transform, v.partition_value \
                  FROM ducklake_file_partition_value v \
                  JOIN ducklake_data_file d ON d.data_file_id = v.data_file_id \
                  JOIN ducklake_partition_column c ON c.partition_id = d.partition_id \
                  AND c.partition_key_index = v.partition_key_index \
                  WHERE v.table_id = $1 AND c.column_id = $2 AND d.mapping_id IS NULL";
    for column in &query.partitions_for {
        let params = cells![query.table, column.id];
        let types = db.query(types, params)?;
        let types =
            types.iter().map(|row| Ok(ColumnType::from_catalog_name(&row.get::<String>(0)?)));
        let types = types.collect::<Result<Vec<_>>>()?;
        for row in db.query(values, params)? {
            let key = partition_key(&row, 1)?;
            let holds = types.iter().all(|old| key.transform.survives(old, &column.column_type));
            if let Some(file) = files.get_mut(&FileId(row.get(0)?)).filter(|_| holds) {
                file.partition.push((key, row.get(3).unwrap_or(None)));
            }
        }
    }
    Ok(())
}
