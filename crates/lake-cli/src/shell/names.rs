//! The names that a session can see.

use lake_engine::text;

use crate::connection::Connection;

const COLUMNS: &str = "SELECT table_catalog, table_schema, table_name, column_name \
    FROM information_schema.columns \
    ORDER BY table_catalog, table_schema, table_name, ordinal_position";

#[derive(Default)]
pub(super) struct Names {
    pub(super) tables: Vec<Table>,
    /// The catalog and schema of a name that has none.
    pub(super) current: [String; 2],
}

/// A table or a view.
pub(super) struct Table {
    /// Its catalog, schema and name.
    pub(super) path: [String; 3],
    pub(super) columns: Vec<String>,
}

impl Names {
    /// `None` if they cannot be had, which is not worth an error.
    pub(super) async fn load(session: &mut Connection) -> Option<Self> {
        let columns = rows(session, COLUMNS).await?;
        let current = rows(session, "SELECT current_database(), current_schema()").await?.pop()?;
        Some(Self::new(columns, current))
    }

    pub(super) fn new(columns: Vec<[String; 4]>, current: [String; 2]) -> Self {
        let mut tables: Vec<Table> = Vec::new();
        for [catalog, schema, name, column] in columns {
            let path = [catalog, schema, name];
            match tables.last_mut().filter(|table| table.path == path) {
                Some(table) => table.columns.push(column),
                None => tables.push(Table { path, columns: vec![column] }),
            }
        }
        Self { tables, current }
    }
}

async fn rows<const N: usize>(session: &mut Connection, sql: &str) -> Option<Vec<[String; N]>> {
    let mut rows = Vec::new();
    for batch in session.sql(sql).await.ok()?.rows?.batches().await.ok()? {
        let whole = |row: Vec<Option<String>>| {
            <[String; N]>::try_from(row.into_iter().flatten().collect::<Vec<_>>()).ok()
        };
        rows.extend(text::cells(&batch).ok()?.into_iter().filter_map(whole));
    }
    Some(rows)
}
