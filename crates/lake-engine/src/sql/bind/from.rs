//! What the items of a `FROM` clause stand for: tables, views, their past, and files.

use std::sync::Arc;

use lake_catalog::{Table, View};
use lake_spec::{Column, SnapshotId, Time, fold};

use super::{Binder, Env, Relation};
use crate::lineage::stored::{self, DefinitionKind};
use crate::scan::{Feed, LakeTable, Virtual};
use crate::scope::Scope;
use crate::sql::functions::Typed;
use crate::sql::syntax::ast::{self, From, Source};
use crate::sql::syntax::{Parser, Span};
use crate::sql::{files, make_names_distinct};
use crate::{At, Error, Format, ReadOptions, Result};

impl Binder<'_> {
    pub(super) fn from(&self, from: &From, env: Env) -> Result<Relation> {
        let bind = || {
            let (mut rows, table) = self.source(from, env)?;
            let Some(table) = from.alias.clone().map(|alias| vec![alias]).or(table) else {
                return Ok(rows);
            };
            rows.fields.retain(|field| !field.is_merged);
            let mut visible: Vec<_> =
                rows.fields.iter_mut().filter(|field| field.is_visible()).collect();
            if from.columns.len() > visible.len() {
                let (given, found) = (from.columns.len(), visible.len());
                return Err(Error::invalid(format!(
                    "{given} column names are given, but there are {found} columns"
                )));
            }
            visible
                .iter_mut()
                .zip(&from.columns)
                .for_each(|(field, name)| field.name.clone_from(name));
            let mut columns: Vec<_> =
                visible.iter().map(|field| field.value.ty.clone().named(&field.name)).collect();
            make_names_distinct(&mut columns);
            visible.iter_mut().zip(columns).for_each(|(field, column)| field.name = column.name);
            rows.fields.iter_mut().for_each(|field| field.table.clone_from(&table));
            Ok(rows)
        };
        bind().map_err(|error| error.at(from.span))
    }

    /// The rows, and the name that they go by without an alias. A join has none.
    fn source(&self, from: &From, env: Env) -> Result<(Relation, Option<Vec<String>>)> {
        let (rows, name) = match &from.source {
            Source::Join(join) => return Ok((self.nested(|| self.join(join, env))?, None)),
            Source::Table { name, at } => {
                return self
                    .table(name, at.as_ref(), from.span, env)
                    .map(|(rows, name)| (rows, Some(name)));
            }
            Source::File(path) => {
                (self.file(path, &ReadOptions::default(), env)?, Format::file_stem(path.as_ref()))
            }
            Source::Function { name, args, ordinality } => {
                let mut rows = self.table_function(name, args, from.span, env)?;
                if *ordinality {
                    rows = self.with_ordinality(rows)?;
                }
                (rows, name.last().cloned().unwrap_or_default())
            }
            Source::Query(query) => (self.query(query, env)?, "unnamed_subquery".into()),
            Source::Values(rows) => (self.values(rows, env)?, "valueslist".into()),
            Source::Pivot(pivot) => (self.pivot(pivot, from.span, env)?, "unnamed_pivot".into()),
            Source::Unpivot(unpivot) => (self.unpivot(unpivot, env)?, "unnamed_pivot".into()),
            Source::Describe(query) => (self.describe(query, env)?, "unnamed_subquery".into()),
            Source::Summarize(query) => (self.summarize(query, env)?, "unnamed_subquery".into()),
            Source::Show(show) => (self.show(show, env)?, "unnamed_subquery".into()),
        };
        Ok((rows, Some(vec![name])))
    }

    pub(super) fn file(&self, pattern: &str, options: &ReadOptions, env: Env) -> Result<Relation> {
        let sources = self.planner.files.sources(pattern, options)?;
        let (provider, columns) = files::table(sources.clone())?;
        self.note_source(&columns, None, env);
        let rows = self.scan("file", provider, &columns)?;
        self.trace_files(pattern, sources, &rows.fields);
        Ok(rows)
    }

    fn table(
        &self,
        name: &[String],
        at: Option<&ast::At>,
        span: Span,
        env: Env,
    ) -> Result<(Relation, Vec<String>)> {
        if let ([only], None) = (name, at)
            && let Some(rows) = self.cte(only, env)?
        {
            return Ok((rows, name.to_vec()));
        }
        if let ([.., schema, table], None) = (name, at)
            && fold(schema) == "information_schema"
        {
            return Ok((self.information_schema(table, env)?, name.to_vec()));
        }
        // The text of a view or a macro is today's, and goes by today's names.
        let is_own_text = std::ptr::eq(env.catalogs, &self.planner.catalogs);
        let renamed = self.planner.recording.as_ref().filter(|_| at.is_none() && is_own_text);
        let at = at.map(|at| self.snapshot(at, env)).transpose()?;
        let member =
            env.catalogs.set.as_ref().map(|set| set.find(env.catalogs, name, is_own_text, at));
        let member = member.transpose()?.flatten();
        let (scope, known, renamed) = match (&member, renamed) {
            (Some((scope, name)), _) => {
                self.trace_set();
                (scope, name.clone(), None)
            }
            (None, Some(recording)) => recording.find_relation(env.catalogs, name)?,
            (None, None) => {
                env.catalogs.find_relation(name).map(|(scope, name)| (scope, name, None))?
            }
        };
        let (mut scope, local) = (scope.clone(), renamed.map_or(&known, |renamed| &renamed.now));
        if let Some(at) = at {
            scope = scope.at(at)?;
        }
        let own_name =
            name.last().filter(|_| member.is_some()).map_or(known.name(), String::as_str);
        let full_name =
            vec![scope.name.clone(), scope.schema_name_of(&known)?.into(), own_name.into()];
        if let Some(view) = scope.find_view(local) {
            let name = stored::full_name(&scope.name_in(view.schema_id, &view.name));
            self.trace_definition(&scope, DefinitionKind::View, name);
            let (rows, columns) = self.view(&scope, view, span, env)?;
            self.note_source(&columns, None, env);
            return Ok((rows, full_name));
        }
        match (scope.table(local), name) {
            (Ok(table), _) => {
                if env.catalogs.set.is_some() && !scope.is_pinned && !scope.is_temporary() {
                    self.planner.non_members.lock().insert(scope.name_of(table).to_string());
                }
                self.note_source(
                    &table.columns,
                    (at.is_none() && member.is_none()).then(|| (scope.name.clone(), table.id)),
                    env,
                );
                let (mut rows, []) = self.scan_table_with(&scope, table, None, [])?;
                for field in rows.fields.iter_mut().filter(|field| !field.is_virtual) {
                    let old = renamed.and_then(|renamed| renamed.old_name_of(&field.name));
                    field.name = old.unwrap_or(&field.name).to_owned();
                }
                self.trace_table(
                    (&scope, table),
                    renamed.map(|own| own.known.clone()),
                    &rows.fields,
                );
                Ok((rows, full_name))
            }
            // DuckDB stores `FROM 'dm.csv'` with the file as a name.
            (Err(_), [path])
                if at.is_none()
                    && path
                        .rsplit_once('.')
                        .is_some_and(|(_, end)| Format::from_name(end).is_some()) =>
            {
                Ok((
                    self.file(path, &ReadOptions::default(), env)?,
                    vec![Format::file_stem(path.as_ref())],
                ))
            }
            (Err(error), _) => Err(error),
        }
    }

    /// That of the table or the view that a statement's own text calls `name`.
    pub(crate) fn label_of(&self, name: &[String]) -> Option<String> {
        let catalogs = &self.planner.catalogs;
        match catalogs.set.as_ref().and_then(|set| set.find(catalogs, name, true, None).ok()?) {
            Some((scope, name)) => scope.label_of(&name),
            None => {
                catalogs.find_relation(name).ok().and_then(|(scope, name)| scope.label_of(&name))
            }
        }
    }

    /// The rows, and the values of the `hidden` columns, which no name reaches.
    pub(super) fn scan_table_with<const N: usize>(
        &self,
        scope: &Scope,
        table: &Arc<Table>,
        feed: Option<Feed>,
        hidden: [Virtual; N],
    ) -> Result<(Relation, [Typed; N])> {
        let virtuals = [Virtual::beside(&table.columns), hidden.into()].concat();
        let columns =
            [table.columns.clone(), virtuals.iter().map(|column| column.column()).collect()]
                .concat();
        let provider = LakeTable::with_virtuals(
            scope.clone(),
            Arc::clone(table),
            &virtuals,
            self.planner.counts_files,
        );
        let mut rows = self.scan(&table.name, Arc::new(provider.with_feed(feed)), &columns)?;
        let hidden = rows.fields.split_off(columns.len() - N);
        for (index, field) in rows.fields.iter_mut().enumerate() {
            match table.columns.get(index) {
                Some(column) => field.origin = Some(Arc::new(column.clone())),
                None => field.is_virtual = true,
            }
        }
        Ok((rows, std::array::from_fn(|index| hidden[index].value.clone())))
    }

    /// A view's rows, and its columns with the labels that pass through it.
    pub(super) fn view(
        &self,
        scope: &Scope,
        view: &View,
        span: Span,
        env: Env,
    ) -> Result<(Relation, Vec<Column>)> {
        let (catalogs, first_source) =
            (env.catalogs.within(scope, view.schema_id), self.sources.borrow().len());
        let bind = || {
            let query = Parser::stored(&view.sql, &scope.name, span, |parser| parser.query())?;
            self.query(&query, Env::new(&catalogs))
        };
        let name = scope.name_in(view.schema_id, &view.name);
        let identity = (scope.name.clone(), view.id, scope.state.snapshot.id);
        if self.open_views.borrow().contains(&identity) {
            return Err(Error::invalid(format!("view {name} reads itself")));
        }
        self.open_views.borrow_mut().push(identity);
        let rows = bind();
        self.open_views.borrow_mut().pop();
        let mut rows = rows.map_err(|error| error.within(format!("view {name}"), span))?;
        let sources = self.sources.borrow_mut().split_off(first_source);
        rows.fields
            .iter_mut()
            .zip(&view.column_aliases)
            .for_each(|(field, name)| field.name.clone_from(name));
        let mut columns = rows.columns(&sources);
        make_names_distinct(&mut columns);
        for (field, column) in rows.fields.iter_mut().zip(&columns) {
            (field.name, field.origin) = (column.name.clone(), None);
        }
        // Only which tables it reads is of further use: its labels are in its own columns now.
        for table in sources.into_iter().filter_map(|source| source.table) {
            self.note_source(&[], Some(table), env);
        }
        Ok((rows, columns))
    }

    fn snapshot(&self, at: &ast::At, env: Env) -> Result<At> {
        let value = self.detached(&at.value, "AT", env)?;
        let text = value.constant_text("a snapshot")?.unwrap_or_else(|| "NULL".into());
        let found = match at.is_time {
            true => text.parse::<Time>().ok().map(lake_catalog::At::Time),
            false => text.parse().ok().map(|id| lake_catalog::At::Id(SnapshotId(id))),
        };
        found.map(At).ok_or_else(|| {
            Error::invalid(format!("{text} names no snapshot"))
                .with_hint("write AT (VERSION => 3) or AT (TIMESTAMP => '2026-03-01 09:30')")
                .at(at.value.span)
        })
    }
}
