//! What a statement sees: one snapshot, with its own transaction's changes on top.

use std::collections::BTreeMap;
use std::sync::Arc;

use lake_catalog::{ChangeSet, Objects, Schema, State, Table, View};
use lake_spec::{SchemaId, SnapshotId, TableId, same_name, sql_name};

use crate::names::{CATALOG_NAME, DEFAULT_SCHEMA, TEMPORARY_CATALOG, unknown};
use crate::runtime::blocking;
use crate::scan::Positions;
use crate::{At, Error, Lake, Result, TableName};

#[derive(Debug, Clone)]
pub(crate) struct Scope {
    /// What SQL calls the lake.
    pub(crate) name: String,
    pub(crate) lake: Lake,
    pub(crate) state: State,
    pub(crate) changes: Arc<ChangeSet>,
    /// The rows that the transaction has deleted, which become changes when it commits.
    pub(crate) deleted: BTreeMap<TableId, Arc<Positions>>,
    /// Whether the snapshot was asked for, rather than simply the latest.
    pub(crate) is_pinned: bool,
    /// If its grant closes some schemas: the snapshot with those, which `state` lacks.
    pub(crate) with_closed: Option<Arc<Objects>>,
}

impl Scope {
    pub(crate) async fn load(lake: &Lake, at: Option<At>) -> Result<Self> {
        let lake = lake.clone();
        blocking(move || Self::load_blocking(&lake, at)).await
    }

    pub(crate) fn load_blocking(lake: &Lake, at: Option<At>) -> Result<Self> {
        Ok(Self {
            is_pinned: at.is_some(),
            ..Self::of(lake, lake.0.catalog.state(at.map(|at| at.0))?)
        })
    }

    pub(crate) fn of(lake: &Lake, mut state: State) -> Self {
        let open = lake.0.grant.as_ref().and_then(|grant| grant.open_objects(&state.objects));
        Self {
            with_closed: open.map(|open| std::mem::replace(&mut state.objects, Arc::new(open))),
            name: CATALOG_NAME.into(),
            lake: lake.clone(),
            changes: Arc::new(ChangeSet::new(Arc::clone(&state.objects))),
            state,
            deleted: BTreeMap::new(),
            is_pinned: false,
        }
    }

    /// The same lake at an earlier snapshot.
    pub(crate) fn at(&self, at: At) -> Result<Self> {
        let load = |at| {
            Self::load_blocking(&self.lake, Some(at))
                .map(|past| Self { name: self.name.clone(), ..past })
        };
        let past = load(at)?;
        let (pin, wanted) = (self.state.snapshot.id, past.state.snapshot.id);
        match at.0 {
            _ if wanted <= pin => Ok(past),
            _ if self.is_pinned => Err(Error::invalid(format!(
                "snapshot {wanted} is later than snapshot {pin}, to which the lake is pinned"
            ))),
            // A transaction sees nothing that was committed after it began.
            lake_catalog::At::Time(_) => load(pin.0.into()),
            lake_catalog::At::Id(_) => Err(Error::not_found(format!(
                "snapshot {wanted} was committed after this transaction began"
            ))),
        }
    }

    /// The same snapshot without the transaction's changes.
    pub(crate) fn committed(&self) -> Self {
        let changes = Arc::new(ChangeSet::new(Arc::clone(&self.state.objects)));
        Self { changes, deleted: BTreeMap::new(), ..self.clone() }
    }

    /// The first snapshot of a range that starts at `at`, for which a time rounds up.
    pub(crate) fn first_from(&self, at: At) -> Result<SnapshotId> {
        let lake_catalog::At::Time(time) = at.0 else { return Ok(self.at(at)?.state.snapshot.id) };
        let last = self.state.snapshot.id;
        let mut records = self.lake.0.catalog.snapshots(last)?.into_iter();
        let first = records.find(|record| record.snapshot.time >= time);
        Ok(first.map_or(SnapshotId(last.0 + 1), |record| record.snapshot.id))
    }

    pub(crate) fn is_temporary(&self) -> bool {
        self.name == TEMPORARY_CATALOG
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
            [name] if same_name(name, &self.name) && self.objects().schema(name).is_none() => {
                Ok(DEFAULT_SCHEMA)
            }
            [name] => Ok(name),
            [catalog, name] if same_name(catalog, &self.name) => Ok(name),
            [catalog, _] => {
                Err(Error::not_found(format!("there is no catalog {}", sql_name(catalog)))
                    .with_hint(format!("the opened lake is called {}", self.name)))
            }
            _ => Err(Error::invalid(format!(
                "{} has too many parts for a schema's name",
                qualifier.join(".")
            ))),
        }
    }

    pub(crate) fn schema(&self, name: &str) -> Result<&Schema> {
        self.check_is_open(name)?;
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
        let schema = self.schema_name_of(name)?;
        self.check_is_open(schema)?;
        let Some(schema) = self.objects().schema(schema) else {
            return Ok(None);
        };
        if self.objects().view(schema.id, name.name()).is_some() {
            return Err(Error::invalid(format!("{name} is a view, and not a table")));
        }
        Ok(self.objects().table(schema.id, name.name()))
    }

    pub(crate) fn find_view(&self, name: &TableName) -> Option<&View> {
        self.objects().view(self.objects().schema(self.schema_name_of(name).ok()?)?.id, name.name())
    }

    pub(crate) fn view(&self, name: &TableName) -> Result<&View> {
        self.check_is_open(self.schema_name_of(name)?)?;
        self.find_view(name).ok_or_else(|| {
            if self.has_relation(name) {
                return Error::invalid(format!("{name} is a table, and not a view"));
            }
            let known = self.objects().views.iter().map(|view| {
                (view.name.clone(), self.name_in(view.schema_id, &view.name).to_string())
            });
            unknown(format!("view {name}{}", self.when()), name.name(), known.collect())
        })
    }

    /// Whether a table or a view has this name.
    pub(crate) fn has_relation(&self, name: &TableName) -> bool {
        self.find_view(name).is_some() || matches!(self.find_table(name), Ok(Some(_)))
    }

    pub(crate) fn label_of(&self, name: &TableName) -> Option<String> {
        match self.find_view(name) {
            Some(view) => view.comment.clone(),
            None => self.find_table(name).ok()??.comment.clone(),
        }
    }

    pub(crate) fn table(&self, name: &TableName) -> Result<&Arc<Table>> {
        self.find_table(name)?.ok_or_else(|| {
            let known = |compare: &dyn Fn(&TableName) -> String| {
                let views = self
                    .objects()
                    .views
                    .iter()
                    .map(|view| self.name_in(view.schema_id, &view.name));
                let names =
                    self.objects().tables.iter().map(|table| self.name_of(table)).chain(views);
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
        self.name_in(table.schema_id, &table.name)
    }

    pub(crate) fn name_in(&self, schema: SchemaId, name: &str) -> TableName {
        TableName::new(
            self.objects().schema_by_id(schema).map_or(DEFAULT_SCHEMA, |schema| &schema.name),
            name,
        )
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
