//! What a statement sees: one snapshot, with its own transaction's changes on top.

use std::sync::Arc;

use lake_catalog::{ChangeSet, Objects, Schema, State, Table};
use lake_spec::{same_name, sql_name};

use crate::names::{CATALOG_NAME, DEFAULT_SCHEMA, unknown};
use crate::runtime::blocking;
use crate::{At, Error, Lake, Result, TableName};

#[derive(Debug, Clone)]
pub(crate) struct Scope {
    pub(crate) lake: Lake,
    pub(crate) state: State,
    pub(crate) changes: Arc<ChangeSet>,
    /// Whether the snapshot was asked for, rather than simply the latest.
    pub(crate) is_pinned: bool,
}

impl Scope {
    pub(crate) async fn load(lake: &Lake, at: Option<At>) -> Result<Self> {
        let lake = lake.clone();
        blocking(move || Self::load_blocking(&lake, at)).await
    }

    pub(crate) fn load_blocking(lake: &Lake, at: Option<At>) -> Result<Self> {
        let state = lake.0.catalog.state(at.map(|at| at.0))?;
        let changes = Arc::new(ChangeSet::new(Arc::clone(&state.objects)));
        Ok(Self { lake: lake.clone(), state, changes, is_pinned: at.is_some() })
    }

    pub(crate) fn objects(&self) -> &Objects {
        self.changes.objects()
    }

    pub(crate) fn changes_mut(&mut self) -> &mut ChangeSet {
        Arc::make_mut(&mut self.changes)
    }

    /// The name of the schema that `qualifier`, the parts before a table's own name, stands for.
    pub(crate) fn schema_name<'a>(&self, qualifier: &'a [String]) -> Result<&'a str> {
        match qualifier {
            [] => Ok(DEFAULT_SCHEMA),
            [name] if same_name(name, CATALOG_NAME) && self.objects().schema(name).is_none() => {
                Ok(DEFAULT_SCHEMA)
            }
            [name] => Ok(name),
            [catalog, name] => check_catalog(catalog).map(|()| name.as_str()),
            _ => Err(Error::invalid(format!(
                "{} has too many parts for a schema's name",
                qualifier.join(".")
            ))),
        }
    }

    pub(crate) fn schema(&self, name: &str) -> Result<&Schema> {
        self.objects().schema(name).ok_or_else(|| {
            let known = self
                .objects()
                .schemas
                .iter()
                .map(|s| (s.name.clone(), sql_name(&s.name)))
                .collect();
            unknown(format!("schema {}{}", sql_name(name), self.when()), name, known)
        })
    }

    /// The name of the schema that a table of this name is in, or would be in.
    pub(crate) fn schema_name_of<'a>(&self, name: &'a TableName) -> Result<&'a str> {
        self.schema_name(name.0.split_last().map_or(&[], |(_, qualifier)| qualifier))
    }

    pub(crate) fn find_table(&self, name: &TableName) -> Result<Option<&Arc<Table>>> {
        let Some(schema) = self.objects().schema(self.schema_name_of(name)?) else {
            return Ok(None);
        };
        if self.objects().view(schema.id, name.name()).is_some() {
            return Err(Error::unsupported(format!(
                "{name} is a view, and views are not supported"
            ))
            .with_hint("query its tables, or read it in DuckDB"));
        }
        Ok(self.objects().table(schema.id, name.name()))
    }

    pub(crate) fn table(&self, name: &TableName) -> Result<&Arc<Table>> {
        self.find_table(name)?.ok_or_else(|| {
            let known = |compare: &dyn Fn(&TableName) -> String| {
                let names = self.objects().tables.iter().map(|table| self.name_of(table));
                names.map(|name| (compare(&name), name.to_string())).collect()
            };
            let thing = format!("table {name}{}", self.when());
            let in_schema = self.objects().schema(name.schema()).filter(|_| name.0.len() > 1);
            let has_namesake =
                self.objects().tables.iter().any(|table| same_name(&table.name, name.name()));
            match name.0.len() == 1 || (has_namesake && in_schema.is_some()) {
                true => unknown(thing, name.name(), known(&|name| name.name().to_owned())),
                false => {
                    let full = |name: &TableName| format!("{}.{}", name.schema(), name.name());
                    unknown(thing, &full(name), known(&full))
                }
            }
        })
    }

    pub(crate) fn name_of(&self, table: &Table) -> TableName {
        let schema = self.objects().schema_by_id(table.schema_id);
        TableName::new(schema.map_or(DEFAULT_SCHEMA, |schema| &schema.name), &table.name)
    }

    /// The full path of a table's folder.
    pub(crate) fn folder_of(&self, table: &Table) -> Result<String> {
        let schema = self.objects().schema_by_id(table.schema_id)?;
        Ok(table.path.under(&schema.path.under(&self.lake.0.data.root)))
    }

    fn when(&self) -> String {
        if self.is_pinned {
            format!(" at snapshot {}", self.state.snapshot.id)
        } else {
            String::new()
        }
    }
}

pub(crate) fn check_catalog(name: &str) -> Result<()> {
    match same_name(name, CATALOG_NAME) {
        true => Ok(()),
        false => Err(Error::not_found(format!("there is no catalog {}", sql_name(name)))
            .with_hint(format!("the opened lake is called {CATALOG_NAME}"))),
    }
}
