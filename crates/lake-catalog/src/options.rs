//! `ducklake_metadata`: settings of the lake, a schema or a table. They have no history.

use std::collections::HashMap;

use lake_spec::{Result, SchemaId, TableId};

use crate::Table;
use crate::backend::{Backend, Row, cells};
use crate::events::Recorder;

/// The lake's settings at one moment.
#[derive(Debug, Clone, Default)]
pub struct Options(Vec<Setting>);

#[derive(Debug, Clone)]
struct Setting {
    key: String,
    value: String,
    scope: OptionScope,
}

/// What an option holds for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum OptionScope {
    Lake,
    Schema(SchemaId),
    Table(TableId),
}

/// Sets an option, or removes it.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct OptionChange {
    pub key: String,
    pub value: Option<String>,
    pub scope: OptionScope,
    /// The scope in words, for the record. A table that takes over another's options makes none.
    pub recorded_for: Option<String>,
}

impl Options {
    // Formats before 0.2 have no scopes, and must get as far as the version check.
    pub(crate) const QUERY: &str = "SELECT * FROM ducklake_metadata";

    pub(crate) fn load(db: &mut dyn Backend) -> Result<Self> {
        Self::from_rows(&db.query(Self::QUERY, &[])?)
    }

    pub(crate) fn from_rows(rows: &[Row]) -> Result<Self> {
        let settings = rows.iter().map(|row| {
            let scope = match (row.find::<String>(2).as_deref(), row.find(3)) {
                (Some("schema"), Some(id)) => OptionScope::Schema(SchemaId(id)),
                (_, Some(id)) => OptionScope::Table(TableId(id)),
                _ => OptionScope::Lake,
            };
            Ok(Setting { key: row.get(0)?, value: row.get(1)?, scope })
        });
        settings.collect::<Result<_>>().map(Self)
    }

    /// The key, value and scope of each setting.
    pub fn all(&self) -> impl Iterator<Item = (&str, &str, OptionScope)> {
        self.0.iter().map(|setting| (&*setting.key, &*setting.value, setting.scope))
    }

    fn find(&self, key: &str, scope: OptionScope) -> Option<&str> {
        self.all().find(|setting| (setting.0, setting.2) == (key, scope)).map(|setting| setting.1)
    }

    /// A setting of the whole lake.
    pub fn of_lake(&self, key: &str) -> Option<&str> {
        self.find(key, OptionScope::Lake)
    }

    /// The table's setting, or else its schema's, or else the lake's.
    pub fn of_table(&self, key: &str, table: &Table) -> Option<&str> {
        self.find(key, OptionScope::Table(table.id))
            .or_else(|| self.of_schema(key, table.schema_id))
    }

    pub(crate) fn of_schema(&self, key: &str, schema: SchemaId) -> Option<&str> {
        self.find(key, OptionScope::Schema(schema)).or_else(|| self.of_lake(key))
    }

    /// Makes a change to this copy alone.
    pub fn apply(&mut self, OptionChange { key, value, scope, .. }: &OptionChange) {
        self.0.retain(|setting| (&setting.key, setting.scope) != (key, *scope));
        self.0.extend(value.clone().map(|value| Setting {
            key: key.clone(),
            value,
            scope: *scope,
        }));
    }
}

impl OptionChange {
    /// `ids` has the real id of each new object.
    pub(crate) fn write(
        &self,
        db: &mut dyn Backend,
        ids: &HashMap<i64, i64>,
        events: &mut Recorder<'_>,
    ) -> Result<()> {
        let (scope, id) = match self.scope {
            OptionScope::Lake => (None, None),
            OptionScope::Schema(id) => (Some("schema"), Some(id.0)),
            OptionScope::Table(id) => (Some("table"), Some(id.0)),
        };
        let id = id.map(|id| ids.get(&id).copied().unwrap_or(id));
        if id.is_some_and(|id| id < 0) {
            return Ok(());
        }
        let (key, row) = (
            &*self.key,
            r#"FROM ducklake_metadata WHERE "key" = $1 AND coalesce(scope_id, -1) = $2"#,
        );
        let params = cells![key, id.unwrap_or(-1)];
        let old = db.query(&format!(r#"SELECT "value" {row}"#), params)?.pop();
        let old = old.map(|row| row.get::<String>(0)).transpose()?;
        db.execute(&format!("DELETE {row}"), params)?;
        if let Some(value) = &self.value {
            db.insert("ducklake_metadata", cells![key, &**value, scope, id])?;
        }
        let Some(place) = self.recorded_for.as_ref().filter(|_| old != self.value) else {
            return Ok(());
        };
        let was = old.map(|old| format!("; it was {old}")).unwrap_or_default();
        let detail = match &self.value {
            Some(value) => format!("Set {key} to {value} for {place}{was}"),
            None => format!("Removed {key} for {place}{was}"),
        };
        events.record(db, "option", events.with_reason(detail)).map(drop)
    }
}

/// Sets a key for the whole lake.
pub(crate) fn set(db: &mut dyn Backend, key: &str, value: &str) -> Result<()> {
    db.execute(r#"DELETE FROM ducklake_metadata WHERE "key" = $1 AND scope IS NULL"#, cells![key])?;
    db.insert("ducklake_metadata", cells![key, value, None::<&str>, None::<i64>])
}
