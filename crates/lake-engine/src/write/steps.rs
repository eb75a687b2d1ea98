//! Noting each change to a table as a step, which is committed with it.

use lake_catalog::{Step, Table};

use super::Pending;
use crate::lineage::stored::{Created, Input, Lineage, Read, Text, full_name};
use crate::{Error, ErrorKind, Result, SourceFile};

/// What the writer of a step knows of it.
#[derive(Debug, Default)]
pub(crate) struct Draft {
    pub(crate) kind: &'static str,
    pub(crate) rows: Option<u64>,
    pub(crate) lineage: Lineage,
    pub(crate) text: Option<Text>,
}

impl Draft {
    /// Rows that came from a program, or from these files.
    pub(crate) fn of_rows(kind: &'static str, rows: u64, files: Vec<SourceFile>) -> Self {
        let reads = (!files.is_empty()).then(|| Read::of_files(files)).into_iter().collect();
        Self {
            kind,
            rows: Some(rows),
            lineage: Lineage { reads, ..Lineage::default() },
            text: None,
        }
    }

    /// Without a position yet.
    pub(crate) fn into_step(self, table: &Table) -> Result<Step> {
        let Self { kind, rows, lineage, text } = self;
        let json = |text: serde_json::Result<String>| {
            text.map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))
        };
        let sources = lineage.reads.iter().filter_map(Read::table);
        // Without an input in the lake it is never run again, and its literals may be data.
        let has_input =
            sources.clone().any(|read| !read.is_pinned) || !lineage.definitions.is_empty();
        let sql = text.as_ref().and_then(|text| text.sql.as_deref());
        let is_recipe = match kind {
            Step::DECLARED => lineage.reads.iter().any(|read| read.input != Input::Own),
            Step::RESTORE => false,
            "alter" => sql.is_some_and(|sql| !lake_spec::fold(sql).contains("default")),
            _ => has_input && lineage.created.is_some(),
        };
        Ok(Step {
            rows: rows.map(u64::cast_signed),
            sources: sources.map(|read| (read.uuid, read.snapshot)).collect(),
            is_recipe,
            lineage: (lineage != Lineage::default())
                .then(|| json(serde_json::to_string(&lineage)))
                .transpose()?,
            statement: text.map(|text| json(serde_json::to_string(&text))).transpose()?,
            ..Step::new(table.uuid, kind)
        })
    }
}

impl Pending {
    /// Notes what was just done to `table`. Its first step is the one that created it.
    pub(crate) fn note(&mut self, table: &Table, mut draft: Draft) -> Result<()> {
        let names = |table: &Table| {
            table.columns.iter().map(|column| (column.id, column.name.clone())).collect()
        };
        let old = self.unnoted.remove(&table.uuid);
        if let Some(old) = &old {
            draft.lineage.created = Some(Created {
                name: full_name(&self.scope.name_of(table)),
                columns: names(table),
                old_columns: old.as_deref().map(names).unwrap_or_default(),
            });
            if draft.kind == "create" && old.is_some() {
                draft.kind = "replace";
            }
        }
        let predecessor = old.flatten().map(|old| old.uuid);
        // A replace that reads its own table is a change of rows, like an UPDATE.
        let is_rework = draft
            .lineage
            .reads
            .iter()
            .filter_map(Read::table)
            .any(|read| Some(read.uuid) == predecessor && !read.is_pinned);
        let step = draft.into_step(table)?;
        let is_recipe = step.is_recipe && !is_rework;
        self.scope.changes_mut().note(Step { predecessor, is_recipe, ..step });
        Ok(())
    }
}
