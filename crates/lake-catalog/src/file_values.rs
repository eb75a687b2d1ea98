//! What the catalog knows of the values in each file: statistics and partition values.

use std::collections::BTreeMap;

use lake_spec::{ColumnStats, ColumnType, FileId, Result};

use crate::backend::{Backend, cells};
use crate::objects::partition_key;
use crate::{ContentsQuery, DataFile};

pub(crate) fn add_stats(
    db: &mut dyn Backend,
    query: &ContentsQuery,
    files: &mut BTreeMap<FileId, DataFile>,
) -> Result<()> {
    let (Some((&first, _)), Some((&last, _))) = (files.first_key_value(), files.last_key_value())
    else {
        return Ok(());
    };
    let sql = "SELECT data_file_id, value_count, null_count, min_value, max_value, contains_nan \
               FROM ducklake_file_column_stats \
               WHERE table_id = $1 AND column_id = $2 AND data_file_id BETWEEN $3 AND $4";
    let params: Vec<_> = query
        .stats_for
        .iter()
        .map(|column| cells![query.table, column.id, first, last].to_vec())
        .collect();
    let answers =
        db.query_all(&params.iter().map(|params| (sql, &params[..])).collect::<Vec<_>>())?;
    for (column, rows) in query.stats_for.iter().zip(answers) {
        for row in rows {
            let Some(file) = files.get_mut(&FileId(row.get(0)?)) else { continue };
            // What cannot be read is unknown, and prunes nothing.
            let (value_count, null_count) = match (row.get(1).ok(), row.get(2).ok()) {
                (Some(0), Some(0)) => (None, None),
                counts => counts,
            };
            let bounds = row.get::<String>(3).ok().zip(row.get::<String>(4).ok());
            let bounds = bounds
                .and_then(|(min, max)| ColumnStats::parse_bounds(&min, &max, &column.column_type));
            file.stats.insert(
                column.id,
                ColumnStats { value_count, null_count, bounds, contains_nan: row.get(5).ok() },
            );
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
