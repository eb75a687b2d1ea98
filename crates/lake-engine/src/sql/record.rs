//! From a statement and its trace to the step that is committed with its rows.

use std::collections::BTreeSet;

use lake_catalog::Table;
use lake_spec::{ColumnId, SchemaId, fold, quote_text, same_name};
use uuid::Uuid;

use super::Statement;
use super::bind::Traced;
use super::planner::{Planned, Planner};
use super::syntax::tokens::{Token, tokenize};
use crate::catalogs::Catalogs;
use crate::lineage::stored::{Audience, FullName, Input, Lineage, Origin, Read, Text, full_name};
use crate::lineage::through_temporary_tables;
use crate::names::TEMPORARY_CATALOG;
use crate::runtime::blocking;
use crate::scope::Scope;
use crate::text::shown;
use crate::write::{Draft, Pending};
use crate::{Result, SourceFile, TableName};

/// Of a longer change of rows, which is mostly its values, the text is not kept.
const LONGEST_TEXT: usize = 1 << 20;
const NO_CREDENTIALS: &str = "reads a URL whose credentials were not kept";

/// How a statement is traced.
#[derive(Debug, Default)]
pub(super) struct Recording {
    pub(super) statement: Option<Statement>,
    /// Whether no rows are read or written.
    pub(super) is_rehearsal: bool,
    /// For a statement that is run again, what it calls its lake and its table.
    pub(super) known_as: Option<(String, FullName)>,
    pub(super) renamed: Vec<Renamed>,
    /// The columns that its values were given for, in their order then.
    pub(super) columns: Vec<String>,
}

/// A table that a stored statement knows by other names than it has now.
#[derive(Debug, Clone)]
pub(crate) struct Renamed {
    pub(crate) known: FullName,
    pub(crate) now: TableName,
    /// The name now and the name then of each column that has another.
    pub(crate) columns: Vec<[String; 2]>,
}

impl Renamed {
    pub(crate) fn old_name_of(&self, column: &str) -> Option<&str> {
        self.columns.iter().find(|[now, _]| same_name(now, column)).map(|[_, then]| then.as_str())
    }
}

impl Recording {
    /// Like [`Catalogs::find_relation`], where the statement's old names count too.
    pub(super) fn find_relation<'a>(
        &'a self,
        catalogs: &'a Catalogs,
        name: &'a [String],
    ) -> Result<(&'a Scope, TableName, Option<&'a Renamed>)> {
        let renamed = |scope: &Scope, schema: &str, name: &str| {
            self.known_as.as_ref().filter(|(lake, _)| *lake == scope.name && !scope.is_pinned)?;
            let is_it =
                |known: &FullName| same_name(&known[0], schema) && same_name(&known[1], name);
            self.renamed.iter().find(|renamed| is_it(&renamed.known))
        };
        let was_read = |scope: &Scope, schema: SchemaId, name: &str| {
            renamed(scope, scope.name_in(schema, name).schema(), name).is_some()
        };
        let is_known = |(scope, name): &(&Scope, TableName)| {
            scope.schema_name_of(name).is_ok_and(|own| renamed(scope, own, name.name()).is_some())
        };
        // What it read then comes before a namesake that a nearer schema has got since.
        let known = catalogs.locate(name, was_read).ok().filter(is_known);
        let (scope, name) = known.map_or_else(|| catalogs.find_relation(name), Ok)?;
        let renamed = renamed(scope, scope.schema_name_of(&name)?, name.name());
        Ok((scope, name, renamed))
    }
}

/// What a statement has done to a table.
#[derive(Default)]
pub(super) struct Write {
    pub(super) kind: &'static str,
    pub(super) rows: Option<u64>,
    pub(super) traced: Traced,
    /// The table's column for each of the traced ones.
    pub(super) columns: Vec<ColumnId>,
    /// Whether it decides which rows there are, and so bears on every column.
    pub(super) shapes_all: bool,
    pub(super) overwritten: Vec<ColumnId>,
    /// Whether it gives values in the order of the table's columns.
    pub(super) is_positional: bool,
}

pub(super) async fn record(
    pending: &mut Pending,
    planner: &Planner,
    table: &Table,
    write: Write,
) -> Result<()> {
    let Some(recording) = &planner.recording else { return Ok(()) };
    let Write { kind, rows, mut traced, columns, shapes_all, overwritten, is_positional } = write;
    let mut text = text_of(recording, planner, &pending.scope, table)?;
    let replaced = pending.unnoted.get(&table.uuid).map(|old| old.as_ref().map(|old| old.uuid));
    let reads_own = |read: &Read| matches!(&read.input, Input::Table(read) if replaced == Some(Some(read.uuid)) && !read.is_pinned);
    let is_in_place = replaced.is_none() || traced.reads.iter().any(reads_own);
    let mut obstacle = unrepeatable(&traced).filter(|_| is_in_place);
    if traced.definitions.iter().any(|(lake, _)| lake == TEMPORARY_CATALOG) {
        obstacle = Some("uses a temporary view or macro");
    }
    if traced.reads_set {
        obstacle = Some("reads the members of a set");
    }
    // A plain list of rows can be long, and needs no second look.
    let sql = text
        .sql
        .as_deref()
        .filter(|sql| replaced.is_some() || !traced.reads.is_empty() || sql.contains("://"));
    let tokens: Vec<_> =
        sql.and_then(|sql| tokenize(sql).ok()).into_iter().flatten().map(|own| own.0).collect();
    let is_union =
        |token: &Token| ["union", "except", "intersect"].iter().any(|word| token.is(word));
    let ordered = match pending.unnoted.get(&table.uuid) {
        Some(old) => old.as_deref().filter(|_| is_in_place && tokens.iter().any(is_union)),
        None => Some(table).filter(|_| is_positional),
    };
    if let Some(ordered) = ordered {
        text.columns = ordered.columns.iter().map(|own| own.name.clone()).collect();
    }
    if replaced.is_none() && text.sql.take_if(|sql| sql.len() > LONGEST_TEXT).is_some() {
        obstacle = Some("was too long for its text to be kept");
    }
    // Its literals are the very rows that go into encrypted files.
    let is_own = |read: &Read| matches!(&read.input, Input::Table(read) if kind == "merge" && read.uuid == table.uuid);
    if pending.scope.is_encrypted()
        && traced.reads.iter().all(is_own)
        && rows.is_some_and(|rows| rows > 0)
    {
        (text.sql, obstacle) = (None, Some("has no text, as the lake is encrypted"));
    }
    if text.sql.is_none() {
        text.parameters.clear();
    }

    let files = std::mem::take(&mut traced.files);
    let all = shapes_all.then(|| table.columns.iter().map(|column| column.id).collect());
    let mut lakes = planner.catalogs.scopes.iter().filter(|own| !own.is_temporary());
    let listed_for = traced.reads_listing.then(|| Audience::of(lakes.find_map(Scope::grant)));
    let mut lineage;
    (lineage, text.expressions) = lineage_of(traced, &text.lake, &columns, all);
    (lineage.overwritten, lineage.obstacle) = (overwritten, obstacle.map(Into::into));
    lineage.listed_for = listed_for;
    if !files.is_empty() || lineage.reads.iter().any(|read| read.temporary().is_some()) {
        let (catalogs, hashes, own) =
            (planner.catalogs.clone(), !recording.is_rehearsal, table.uuid);
        (lineage, text) = blocking(move || -> Result<_> {
            for (index, sources) in files {
                let Input::Files { pattern, files } = &mut lineage.reads[index].input else {
                    continue;
                };
                *files = sources
                    .iter()
                    .map(|file| SourceFile::of(file, hashes))
                    .collect::<Result<_>>()?;
                if hide_credentials(pattern, &mut text) {
                    lineage.obstacle = Some(NO_CREDENTIALS.into());
                }
            }
            through_temporary_tables(&catalogs, own, &mut lineage, &mut text.expressions)?;
            Ok((lineage, text))
        })
        .await?;
    }
    // One in a CTE that nothing uses was never opened.
    for mut url in urls_to_read(&tokens) {
        if text.sql.as_ref().is_some_and(|sql| sql.contains(&url))
            && hide_credentials(&mut url, &mut text)
        {
            lineage.obstacle = Some(NO_CREDENTIALS.into());
        }
    }
    localise(&mut lineage, &text.lake, Some(table.uuid));
    pending.note(table, Draft { kind, rows, lineage, text: Some(text) })
}

/// The lineage and the expressions of a query that is stored nowhere, in the terms of the lake `lake`.
pub(super) fn of_query(mut planned: Planned, lake: &str) -> Result<(Lineage, Text)> {
    let (mut traced, mut text) = (std::mem::take(&mut planned.traced), Text::default());
    let (files, columns) = (std::mem::take(&mut traced.files), 0..planned.columns.len() as i64);
    let columns: Vec<_> = columns.map(ColumnId).collect();
    let mut lineage;
    (lineage, text.expressions) = lineage_of(traced, lake, &columns, None);
    for (index, _) in files {
        if let Input::Files { pattern, .. } = &mut lineage.reads[index].input {
            hide_credentials(pattern, &mut text);
        }
    }
    through_temporary_tables(&planned.catalogs, Uuid::nil(), &mut lineage, &mut text.expressions)?;
    localise(&mut lineage, lake, None);
    Ok((lineage, text))
}

fn text_of(recording: &Recording, planner: &Planner, scope: &Scope, table: &Table) -> Result<Text> {
    let own = || (scope.name.clone(), full_name(&scope.name_of(table)));
    let ((lake, table), current) =
        (recording.known_as.clone().unwrap_or_else(own), planner.catalogs.current.clone());
    Ok(Text {
        sql: recording.statement.as_ref().map(|statement| statement.text().into()),
        parameters: planner.parameters.literals()?,
        expressions: Vec::new(),
        columns: recording.columns.clone(),
        lake,
        table,
        current: [current.catalog, current.schema],
    })
}

fn unrepeatable(traced: &Traced) -> Option<&'static str> {
    let direct = traced.columns.values().flat_map(|trace| trace.origins.keys());
    let mut origins = direct.chain(traced.indirect.iter().map(|(origin, _)| origin));
    if traced.is_changing {
        Some("depends on chance or on the time")
    } else {
        origins.any(is_virtual).then_some("reads rowid or another virtual column")
    }
}

fn is_virtual(origin: &Origin) -> bool {
    origin.1 == ColumnId::NONE
}

/// Indirect edges bear on the `shaped` columns, or else on those that are written.
fn lineage_of(
    traced: Traced,
    lake: &str,
    columns: &[ColumnId],
    shaped: Option<Vec<ColumnId>>,
) -> (Lineage, Vec<Option<String>>) {
    let Traced { reads, definitions, columns: traces, mut indirect, .. } = traced;
    let traces: Vec<_> = traces
        .into_iter()
        .filter_map(|(index, trace)| Some((*columns.get(index)?, trace)))
        .collect();
    let edges = traces.iter().flat_map(|(column, trace)| {
        let origins = trace.origins.iter().filter(|(origin, _)| !is_virtual(origin));
        origins.map(|(origin, (kind, text))| {
            ((*column, *origin, *kind), text.as_deref().map(Into::into))
        })
    });
    let (edges, expressions) = edges.unzip();
    indirect.retain(|(origin, _)| !is_virtual(origin));
    let shaped = shaped.unwrap_or_else(|| traces.iter().map(|(column, _)| *column).collect());
    let definitions = definitions.into_iter().filter(|(own, _)| own == lake).map(|own| own.1);
    let lineage = Lineage {
        reads,
        definitions: definitions.collect(),
        edges,
        indirect,
        shaped,
        ..Lineage::default()
    };
    (lineage, expressions)
}

/// Leaves out the name of the step's own lake, and all that changes from one like step to the next.
fn localise(lineage: &mut Lineage, lake: &str, table: Option<Uuid>) {
    let origins =
        lineage.edges.iter().map(|edge| edge.1).chain(lineage.indirect.iter().map(|own| own.0));
    let used: BTreeSet<_> = origins.collect();
    for (index, read) in lineage.reads.iter_mut().enumerate() {
        let Input::Table(own) = &mut read.input else { continue };
        if own.lake.take_if(|name| name == lake).is_some()
            && Some(own.uuid) == table
            && !own.is_pinned
        {
            read.input = Input::Own;
            read.columns.retain(|column| used.contains(&Origin(index, column.0)));
        }
    }
    if lineage.indirect.is_empty() {
        lineage.shaped.clear();
    }
}

/// The URLs that stand after `FROM` or `JOIN`, or first in a call of a `read_` function.
fn urls_to_read(tokens: &[Token]) -> impl Iterator<Item = String> {
    let is_reader =
        |token: &Token| matches!(token, Token::Word(word) if fold(word).starts_with("read_"));
    tokens.windows(3).filter_map(move |three| match three {
        [first, second, Token::Text(url)] if url.contains("://") => {
            (second.is("from") || second.is("join") || is_reader(first)).then(|| url.clone())
        }
        _ => None,
    })
}

/// Takes any password or token of a URL out of all that is kept, and returns whether there was one.
fn hide_credentials(url: &mut String, text: &mut Text) -> bool {
    let plain = shown(&url);
    if plain == *url {
        return false;
    }
    let (literal, harmless) = (quote_text(url), quote_text(&plain));
    // A URL that was put together from parts cannot be found in the text.
    let is_whole = text.sql.as_ref().is_some_and(|sql| sql.contains(&literal));
    for kept in text.expressions.iter_mut().chain([&mut text.sql]) {
        *kept = kept.take().filter(|_| is_whole).map(|kept| kept.replace(&literal, &harmless));
    }
    text.parameters.clear();
    *url = plain;
    true
}
