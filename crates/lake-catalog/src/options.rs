//! `ducklake_metadata`: settings of the lake, a schema or a table. They have no history.

use lake_spec::Result;

use crate::Table;
use crate::backend::{Backend, cells};

/// The lake's settings at one moment.
#[derive(Debug, Default)]
pub struct Options(Vec<Setting>);

#[derive(Debug)]
struct Setting {
    key: String,
    value: String,
    /// Schemas and tables share one range of ids, so the id alone tells the scope.
    scope_id: Option<i64>,
}

impl Options {
    pub(crate) fn load(db: &mut dyn Backend) -> Result<Self> {
        // Formats before 0.2 have no scopes, and must get as far as the version check.
        let rows = db.query("SELECT * FROM ducklake_metadata", &[])?;
        let settings = rows.iter().map(|row| {
            let scope_id = if row.0.len() > 3 { row.get(3)? } else { None };
            Ok(Setting { key: row.get(0)?, value: row.get(1)?, scope_id })
        });
        settings.collect::<Result<_>>().map(Self)
    }

    fn find(&self, key: &str, scope_id: Option<i64>) -> Option<&str> {
        let setting =
            self.0.iter().find(|setting| setting.key == key && setting.scope_id == scope_id);
        setting.map(|setting| setting.value.as_str())
    }

    /// A setting of the whole lake.
    pub fn of_lake(&self, key: &str) -> Option<&str> {
        self.find(key, None)
    }

    /// The table's setting, or else its schema's, or else the lake's.
    pub fn of_table(&self, key: &str, table: &Table) -> Option<&str> {
        [Some(table.id.0), Some(table.schema_id.0), None]
            .into_iter()
            .find_map(|id| self.find(key, id))
    }
}

/// Sets a key for the whole lake.
pub(crate) fn set(db: &mut dyn Backend, key: &str, value: &str) -> Result<()> {
    let update = r#"UPDATE ducklake_metadata SET "value" = $1 WHERE "key" = $2 AND scope IS NULL"#;
    if db.execute(update, cells![value, key])? == 0 {
        db.insert("ducklake_metadata", cells![key, value, None::<&str>, None::<i64>])?;
    }
    Ok(())
}
