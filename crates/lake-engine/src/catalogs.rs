//! The lakes that a statement sees, and which of them a name is in.

use lake_catalog::Macro;
use lake_spec::{SchemaId, same_name, sql_name};

use crate::memory::Memory;
use crate::names::{DEFAULT_SCHEMA, TEMPORARY_CATALOG, unknown};
use crate::scope::Scope;
use crate::{Error, OpenSet, Result, TableName};

/// A schema of an attached lake.
#[derive(Debug, Clone)]
pub(crate) struct Place {
    pub(crate) catalog: String,
    pub(crate) schema: String,
}

impl Place {
    pub(crate) fn main_of(catalog: &str) -> Self {
        Self { catalog: catalog.into(), schema: DEFAULT_SCHEMA.into() }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Catalogs {
    pub(crate) scopes: Vec<Scope>,
    /// What `USE` has chosen, and so where new objects go.
    pub(crate) current: Place,
    /// Where a name without a schema is looked for, in order.
    path: Vec<Place>,
    /// Whose members are read at their pinned versions.
    pub(crate) set: Option<OpenSet>,
}

impl Catalogs {
    /// That of the session's own lake.
    pub(crate) fn memory(&self) -> Memory {
        self.scopes.first().map(|scope| scope.lake.0.options.memory.clone()).unwrap_or_default()
    }

    pub(crate) fn new(scopes: Vec<Scope>, current: Place) -> Self {
        let path = vec![
            Place::main_of(TEMPORARY_CATALOG),
            current.clone(),
            Place::main_of(&current.catalog),
        ];
        Self { scopes, current, path, set: None }
    }

    /// One lake alone.
    pub(crate) fn of(scope: &Scope) -> Self {
        Self::new(vec![scope.clone()], Place::main_of(&scope.name))
    }

    pub(crate) fn without_lakes(&self) -> Self {
        Self::new(Vec::new(), self.current.clone())
    }

    fn homes(scope: &Scope, schema: SchemaId) -> [Place; 2] {
        let schema =
            scope.objects().schema_by_id(schema).map_or(DEFAULT_SCHEMA, |schema| &schema.name);
        [Place { catalog: scope.name.clone(), schema: schema.into() }, Place::main_of(&scope.name)]
    }

    /// As a view in that schema sees them: its own lake first, at the snapshot of `scope`.
    pub(crate) fn within(&self, scope: &Scope, schema: SchemaId) -> Self {
        let others =
            self.scopes.iter().filter(|other| other.name != scope.name && !other.is_temporary());
        Self {
            scopes: [scope].into_iter().chain(others).cloned().collect(),
            current: self.current.clone(),
            path: Self::homes(scope, schema).into_iter().chain(self.path.clone()).collect(),
            set: self.set.clone(),
        }
    }

    /// The same for a new view, which must not depend on what this session has chosen with `USE`.
    pub(crate) fn for_new_view(&self, scope: &Scope, schema: SchemaId) -> Self {
        let mut catalogs = self.within(scope, schema);
        if !scope.is_temporary() {
            catalogs.path.truncate(2);
            catalogs.set = None;
        }
        catalogs
    }

    /// As a macro in that schema sees them: like its caller, and then its own lake.
    pub(crate) fn falling_back_on(&self, scope: &Scope, schema: SchemaId) -> Self {
        let mut catalogs = self.clone();
        catalogs.path.extend(Self::homes(scope, schema));
        catalogs
    }

    pub(crate) fn scope(&self, name: &str) -> Result<&Scope> {
        self.scopes.iter().find(|scope| same_name(&scope.name, name)).ok_or_else(|| {
            let known = self.scopes.iter().map(|scope| (scope.name.clone(), sql_name(&scope.name)));
            let error = unknown(format!("catalog {}", sql_name(name)), name, known.collect());
            if error.hint().is_some() {
                error
            } else {
                error.with_hint("ATTACH a lake, and choose it with USE")
            }
        })
    }

    /// The schemas that the parts before an object's own name can stand for, in order.
    pub(crate) fn places<'a>(
        &'a self,
        qualifier: &'a [String],
    ) -> Result<Vec<(&'a Scope, &'a str)>> {
        let path = self
            .path
            .iter()
            .filter_map(|place| Some((self.scope(&place.catalog).ok()?, place.schema.as_str())));
        Ok(match qualifier {
            [] => path.collect(),
            [name] => {
                let as_schema =
                    path.clone().filter(|(scope, _)| scope.objects().schema(name).is_some());
                let mut places: Vec<_> =
                    as_schema.map(|(scope, _)| (scope, name.as_str())).collect();
                if let Ok(scope) = self.scope(name) {
                    places.extend(
                        path.filter(|(other, _)| other.name == scope.name)
                            .chain([(scope, DEFAULT_SCHEMA)]),
                    );
                }
                if places.is_empty() {
                    vec![(self.scope(&self.current.catalog)?, name.as_str())]
                } else {
                    places
                }
            }
            [catalog, schema] => vec![(self.scope(catalog)?, schema.as_str())],
            _ => {
                return Err(Error::invalid(format!(
                    "{} has too many parts for a schema's name",
                    qualifier.join(".")
                )));
            }
        })
    }

    pub(crate) fn has_schema(&self, name: &[String]) -> bool {
        self.places(name).is_ok_and(|places| {
            places.iter().any(|(scope, schema)| scope.objects().schema(schema).is_some())
        })
    }

    /// The first lake in which the name `exists`, or else where it would be created, and its name there.
    pub(crate) fn locate<'a>(
        &'a self,
        name: &'a [String],
        exists: impl Fn(&Scope, SchemaId, &str) -> bool,
    ) -> Result<(&'a Scope, TableName)> {
        let (own, qualifier) =
            name.split_last().map_or(("", &[][..]), |(own, rest)| (own.as_str(), rest));
        let places = self.places(qualifier)?;
        let holds = |(scope, schema): &&(&Scope, &str)| {
            scope
                .objects_for(schema)
                .schema(schema)
                .is_some_and(|found| exists(scope, found.id, own))
        };
        let lasting = || places.iter().find(|(scope, _)| !scope.is_temporary());
        let (scope, schema) = match places
            .iter()
            .find(holds)
            .or_else(lasting)
            .or(places.first().filter(|_| !qualifier.is_empty()))
        {
            Some(place) => *place,
            None => (self.scope(&self.current.catalog)?, self.current.schema.as_str()),
        };
        let is_bare = qualifier.is_empty() && schema == DEFAULT_SCHEMA;
        Ok((scope, if is_bare { TableName(name.into()) } else { TableName::new(schema, own) }))
    }

    pub(crate) fn find_relation<'a>(
        &'a self,
        name: &'a [String],
    ) -> Result<(&'a Scope, TableName)> {
        self.locate(name, |scope, schema, name| {
            let closed = scope.with_closed.as_deref();
            let objects = closed.filter(|_| scope.objects().schema_by_id(schema).is_err());
            let objects = objects.unwrap_or(scope.objects());
            objects.table(schema, name).is_some() || objects.view(schema, name).is_some()
        })
    }

    /// The table of `scope` that a function's arguments name. `table` may hold the schema too.
    pub(crate) fn argument_name(
        &self,
        scope: &Scope,
        schema: Option<String>,
        table: String,
    ) -> TableName {
        if let Some(schema) = schema.filter(|schema| !schema.is_empty()) {
            return TableName::new(schema, table);
        }
        let current = (self.current.catalog == scope.name)
            .then(|| TableName::new(&self.current.schema, &table));
        let (dotted, bare) = (TableName::from(&table), TableName(vec![table]));
        current.into_iter().chain([bare]).find(|name| scope.has_relation(name)).unwrap_or(dotted)
    }

    pub(crate) fn find_macro<'a>(
        &'a self,
        name: &'a [String],
        returns_table: bool,
    ) -> Result<Option<(&'a Scope, &'a Macro)>> {
        let Some((own, qualifier)) = name.split_last() else { return Ok(None) };
        let find = |(scope, schema): (&'a Scope, &str)| {
            let objects = scope.objects_for(schema);
            let found = objects.find_macro(objects.schema(schema)?.id, own, returns_table)?;
            Some(scope.check_is_open(schema).map(|()| (scope, found)))
        };
        self.places(qualifier).unwrap_or_default().into_iter().find_map(find).transpose()
    }
}
