//! A table's partition keys and sort keys.

use std::sync::Arc;

use lake_catalog::{SortKey, Table};
use lake_spec::{Column, PartitionKey, Transform, same_name, sql_name};

use super::Pending;
use crate::names::find_column;
use crate::scan::{LakeTable, Part};
use crate::{Error, Result, sql};

impl Pending {
    /// Returns what the user should know.
    pub(crate) async fn set_partition_keys(
        &mut self,
        table: &Arc<Table>,
        wanted: Vec<(String, Transform)>,
    ) -> Result<Vec<String>> {
        let (name, mut keys) = (self.scope.name_of(table), Vec::new());
        for (column, transform) in wanted {
            let column = find_column(&column, &name, &table.columns)?;
            let shown = transform.to_sql(&sql_name(&column.name));
            if !transform.takes(&column.column_type) {
                return Err(Error::invalid(format!(
                    "{shown} cannot be a partition key: the column is {}",
                    column.sql_type()
                )));
            }
            let key = PartitionKey { column: column.id, transform };
            if keys.contains(&key) {
                return Err(Error::invalid(format!("the partition key {shown} is given twice")));
            }
            keys.push(key);
        }
        let mut notes = Vec::new();
        if keys != table.partition_keys
            && keys.iter().any(|key| matches!(key.transform, Transform::Bucket(_)))
        {
            let parts = LakeTable::labelled(self.scope.clone(), Arc::clone(table)).parts().await?;
            if parts.iter().any(|part| matches!(part, Part::File(file) if file.id >= 0)) {
                notes.push(format!(
                    "DuckDB 1.5 misses the rows of older files when it looks for a value in a bucketed column; \
                     CREATE OR REPLACE TABLE {name} AS FROM {name} lays them out anew"
                ));
            }
        }
        self.redefine(Table { partition_keys: keys, ..Table::clone(table) });
        Ok(notes)
    }

    pub(crate) fn set_sort_keys(&mut self, table: &Table, sort_keys: Vec<SortKey>) {
        self.redefine(Table { sort_keys, ..table.clone() });
    }

    /// Fails if a change of columns takes away what a key needs.
    pub(super) fn check_layout(&self, old: &Table, new: &Table) -> Result<()> {
        for key in &old.partition_keys {
            let Some(before) = old.column(key.column) else { continue };
            let holds = |now: &Column| {
                now.column_type == before.column_type
                    || key.transform.survives(&before.column_type, &now.column_type)
            };
            if !new.column(key.column).is_some_and(holds) {
                let key = key.transform.to_sql(&sql_name(&before.name));
                return Err(Error::invalid(format!("the table is partitioned by {key}"))
                    .with_hint(
                        "first change that, with SET PARTITIONED BY or RESET PARTITIONED BY",
                    ));
            }
        }
        let works = |table: &Table, key: &SortKey| {
            sql::compile_sort_key(&self.scope, &table.columns, &key.expression).is_ok()
        };
        for (before, key) in old.sort_keys.iter().zip(&new.sort_keys) {
            if !sql::has_sort_key_columns(&new.columns, &key.expression)
                || (works(old, before) && !works(new, key))
            {
                return Err(Error::invalid(format!(
                    "the table is sorted by {}",
                    before.expression
                ))
                .with_hint("first change that, with SET SORTED BY or RESET SORTED BY"));
            }
        }
        Ok(())
    }

    /// Gives a replacement those keys of the old table whose columns it has too.
    pub(super) fn carry_over_layout(&self, old: &Table, new: &mut Table) {
        let namesake = |key: &PartitionKey| {
            let name = &old.column(key.column)?.name;
            let column = new.columns.iter().find(|column| same_name(&column.name, name))?;
            key.transform
                .takes(&column.column_type)
                .then(|| PartitionKey { column: column.id, ..key.clone() })
        };
        new.partition_keys = old.partition_keys.iter().filter_map(namesake).collect();
        let works = |key: &&SortKey| {
            sql::compile_sort_key(&self.scope, &new.columns, &key.expression).is_ok()
        };
        new.sort_keys = old.sort_keys.iter().filter(works).cloned().collect();
    }
}
