//! The steps that made a table, as users see them.

use std::fmt;

use lake_catalog::Step as Stored;
use serde::{Deserialize, Serialize};

use super::stored::{Input, table_name};
use super::{Ledger, Recorded};
use crate::scope::Scope;
use crate::{Result, TableName};

/// One statement's, or one call's, change to one table.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Step {
    /// The snapshot that it is part of, which may have expired. `None` until it is committed.
    pub snapshot: Option<i64>,
    /// The table, by the name that it has now.
    pub table: String,
    /// `create`, `replace`, `insert`, `update`, `delete`, `merge`, `alter`, `import`, `append`, `apply`,
    /// `sync`, `restore`, `declared`, or, for the work of another program, `external` and `external definition`.
    pub kind: String,
    /// How many rows it wrote or deleted.
    pub rows: Option<u64>,
    /// Its statement. That of a change in place goes when its snapshot expires.
    pub sql: Option<String>,
    /// The statement's parameters, each by its name and as SQL.
    pub parameters: Vec<(String, String)>,
    /// The tables that it read, other than its own as that was just then.
    pub inputs: Vec<StepInput>,
    /// The files that it read.
    pub files: Vec<SourceFile>,
}

/// A table as a step read it. It displays as `silver.ae@3`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct StepInput {
    /// By the name that the step knew, after that of its lake if that is another.
    pub table: String,
    /// The last snapshot that had changed its rows or columns. For another lake, the one that was read.
    /// `None` for a change that is not committed.
    pub version: Option<i64>,
}

/// A file that rows were read from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceFile {
    /// Its path as it was given, or its URL without credentials.
    pub path: String,
    /// That of its bytes, in hexadecimal. A script that is not run has none.
    pub sha256: Option<String>,
}

impl SourceFile {
    /// Blocks.
    pub(crate) fn of(source: &lake_formats::Source, is_hashed: bool) -> Result<Self> {
        Ok(Self {
            path: source.name().into(),
            sha256: is_hashed.then(|| source.sha256()).transpose()?,
        })
    }
}

impl fmt::Display for SourceFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        self.sha256.iter().try_for_each(|digest| write!(f, " sha256:{digest}"))
    }
}

impl fmt::Display for StepInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.version {
            Some(version) => write!(f, "{}@{version}", self.table),
            None => write!(f, "{}@pending", self.table),
        }
    }
}

fn listed(items: &[impl ToString]) -> Option<String> {
    (!items.is_empty())
        .then(|| items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
}

impl Step {
    /// Its inputs on one line.
    pub fn shown_inputs(&self) -> Option<String> {
        listed(&self.inputs)
    }

    /// Its files on one line.
    pub fn shown_files(&self) -> Option<String> {
        listed(&self.files)
    }

    /// Its statement, and after that a comment with its parameters.
    pub fn sql_with_parameters(&self) -> Option<String> {
        let values: Vec<_> =
            self.parameters.iter().map(|(name, sql)| format!("${name} = {sql}")).collect();
        let comment =
            listed(&values).map(|values| format!(" -- {}", values.replace(['\r', '\n'], " ")));
        Some(self.sql.clone()? + &comment.unwrap_or_default())
    }
}

fn committed(step: &Recorded) -> Option<i64> {
    Some(step.step.snapshot).filter(|id| *id != Stored::PENDING).map(|id| id.0)
}

fn describe(ledger: &Ledger, step: &Recorded, table: String) -> Step {
    let mut inputs = Vec::new();
    for read in &step.lineage.reads {
        let Input::Table(read) = &read.input else { continue };
        let (name, at) = (table_name(&read.name), Some(read.snapshot.0));
        let mut changes = ledger.steps(read.uuid).iter().filter(|other| other.changes_table());
        let input = match &read.lake {
            Some(lake) => {
                StepInput { table: format!("{}.{name}", lake_spec::sql_name(lake)), version: at }
            }
            None => {
                let last = changes.rfind(|other| step.has_seen(read, other));
                StepInput { table: name.to_string(), version: last.map_or(at, committed) }
            }
        };
        inputs.extend(Some(input).filter(|input| !inputs.contains(input)));
    }
    Step {
        snapshot: committed(step),
        table,
        kind: step.step.kind.clone(),
        rows: step.step.rows.map(i64::cast_unsigned),
        sql: step.sql().map(Into::into),
        parameters: step.text.as_ref().map(|text| text.parameters.clone()).unwrap_or_default(),
        inputs,
        files: step.lineage.files().cloned().collect(),
    }
}

/// Blocks. The steps of one table or of all that exist, with those of the tables whose place they took.
pub(crate) fn steps_of(scope: &Scope, table: Option<&TableName>) -> Result<Vec<Step>> {
    let wanted = table.map(|name| scope.table(name).map(|table| table.uuid)).transpose()?;
    let ledger = Ledger::load(scope)?;
    let mut steps = Vec::new();
    for (uuid, own) in &ledger.steps {
        let heir =
            ledger.heir(*uuid).filter(|heir| wanted.is_none_or(|wanted| wanted == heir.uuid));
        steps.extend(
            heir.into_iter()
                .flat_map(|heir| own.iter().map(|step| (step, scope.name_of(heir).to_string()))),
        );
    }
    steps.sort_by(|a, b| {
        (a.0.step.snapshot, a.0.step.position, &a.1).cmp(&(
            b.0.step.snapshot,
            b.0.step.position,
            &b.1,
        ))
    });
    Ok(steps.into_iter().map(|(step, table)| describe(&ledger, step, table)).collect())
}
