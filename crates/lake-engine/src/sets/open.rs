//! Reading the members of a set, and checking that they are what it cites.

use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lake_spec::{Sha256, same_name};

use super::document::labels_digest;
use super::{CodeFile, Lakes, Member, SetVersion};
use crate::catalogs::Catalogs;
use crate::names::DEFAULT_SCHEMA;
use crate::scope::Scope;
use crate::sql::{self, Planned, Planner};
use crate::{
    At, ContentHash, Error, ErrorKind, Exported, Result, Session, TableName, WriteOptions, export,
    hash,
};

/// A version of a set, through which its members are read. Made by [`Sets::open`](super::Sets::open).
#[derive(Clone)]
pub struct OpenSet {
    set: Arc<SetVersion>,
    pub(super) lakes: Lakes,
}

impl std::fmt::Debug for OpenSet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "OpenSet({})", self.set)
    }
}

/// Whether one member, or one file, is what a set cites.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SetCheck {
    /// The member, or the file.
    pub name: String,
    /// The content hash or the SHA-256 that it should have.
    pub hash: Option<String>,
    /// What is wrong with it, if anything.
    pub problem: Option<String>,
}

impl SetCheck {
    /// It fails only for an error that says nothing about the data.
    pub(super) fn of(name: impl ToString, hash: Option<&str>, outcome: Result<()>) -> Result<Self> {
        match outcome {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::OutOfMemory | ErrorKind::Busy | ErrorKind::Internal
                ) =>
            {
                Err(error)
            }
            _ => Ok(Self {
                name: name.to_string(),
                hash: hash.map(Into::into),
                problem: outcome.err().map(|error| error.message().into()),
            }),
        }
    }
}

impl Member {
    pub(super) fn check(&self, found: &ContentHash, labels: &str) -> Result<()> {
        if found.hash != self.hash {
            Err(Error::corrupt(format!(
                "its content has changed: it has {} rows, and the hash {}",
                found.rows, found.hash
            )))
        } else if found.rows != self.rows {
            Err(Error::corrupt(format!(
                "it is said to have {} rows, and has {}",
                self.rows, found.rows
            )))
        } else if labels != self.labels {
            Err(Error::corrupt("its labels have changed"))
        } else {
            Ok(())
        }
    }
}

impl OpenSet {
    pub(super) fn new(set: SetVersion, lakes: Lakes) -> Self {
        Self { set: set.into(), lakes }
    }

    /// What it cites.
    pub fn version(&self) -> &SetVersion {
        &self.set
    }

    /// Starts a SQL session in which the members have their pinned versions. Other tables are read with a warning.
    /// A member can be replaced in it, and not changed.
    ///
    /// A member of another lake goes by its own name, with that lake's alias in front where that is needed.
    pub fn session(&self) -> Session {
        self.lakes.own.session().with_set(self.clone())
    }

    async fn plan(&self, name: &TableName) -> Result<Planned> {
        let planner =
            Planner::of(&Scope::load(&self.lakes.own, None).await?).with_set(self.clone());
        let planned = planner.all_of(name).await?;
        match planner.non_members.lock().first() {
            Some(table) => {
                Err(Error::not_found(format!("{table} is no member of the set {}", self.set))
                    .with_hint("lake set show lists the members"))
            }
            None => Ok(planned),
        }
    }

    /// The content hash of a member, or of a view of members. It is computed anew.
    pub async fn hash(&self, name: impl Into<TableName>) -> Result<ContentHash> {
        let planned = self.plan(&name.into()).await?;
        hash::of_rows(
            planned.columns.clone(),
            planned.run().await?,
            &self.lakes.own.0.options.memory,
        )
        .await
    }

    /// Like [`Reader::export`](crate::Reader::export), for a member or a view of members.
    pub async fn export_table(
        &self,
        name: impl Into<TableName>,
        path: impl AsRef<Path>,
        options: &WriteOptions,
    ) -> Result<Exported> {
        self.export_tables(&[name.into()], path, options).await
    }

    /// The same for several, each to a sheet of one workbook.
    pub async fn export_tables(
        &self,
        names: &[TableName],
        path: impl AsRef<Path>,
        options: &WriteOptions,
    ) -> Result<Exported> {
        let mut parts = Vec::new();
        for name in names {
            parts.push((Some(name.name().into()), self.plan(name).await?));
        }
        export::write(
            self.lakes.all_open(),
            &self.lakes.own.0.storage,
            parts,
            path.as_ref(),
            options,
        )
        .await
    }

    /// The bytes of one of its code files.
    pub async fn read_code(&self, file: &CodeFile) -> Result<Vec<u8>> {
        let sha256 = file.sha256.clone();
        let text = self.lakes.own.with_catalog(move |catalog| catalog.set_file(&sha256)).await?;
        let bytes = text.and_then(|text| BASE64_STANDARD.decode(text).ok());
        let bytes = bytes.filter(|bytes| Sha256::hex(bytes) == file.sha256);
        bytes.ok_or_else(|| {
            Error::corrupt(format!("the catalog's copy of {} was changed or removed", file.name))
        })
    }

    /// Reads every member and code file, and compares its hash with the cited one.
    pub async fn verify(&self) -> Result<Vec<SetCheck>> {
        let mut checks = Vec::new();
        for member in self.set.members() {
            let check = async {
                let (scope, name) = (self.lakes.scope(member).await?, member.name());
                let planned = sql::plan_all_of(&scope, &name).await?;
                let (columns, memory) = (planned.columns.clone(), &scope.lake.0.options.memory);
                let labels = labels_digest(scope.label_of(&name).as_deref(), &columns);
                member.check(&hash::of_rows(columns, planned.run().await?, memory).await?, &labels)
            };
            checks.push(SetCheck::of(member, Some(&member.hash), check.await)?);
        }
        for file in self.set.code() {
            checks.push(SetCheck::of(
                &file.name,
                Some(&file.sha256),
                self.read_code(file).await.map(drop),
            )?);
        }
        Ok(checks)
    }

    /// Blocks. The snapshot that a read of `name` gets, and its name there, if that is a member.
    ///
    /// The text of a view or a macro means its own lakes. Only the user's `own_text` reaches the set's others.
    pub(crate) fn find(
        &self,
        catalogs: &Catalogs,
        name: &[String],
        is_own_text: bool,
        at: Option<At>,
    ) -> Result<Option<(Scope, TableName)>> {
        let usual = catalogs.find_relation(name).ok();
        if usual.as_ref().is_some_and(|(scope, _)| scope.is_temporary() || scope.is_pinned) {
            return Ok(None);
        }
        let mut found = usual
            .as_ref()
            .map_or(Ok(Vec::new()), |(scope, local)| self.members_in(scope, local))?;
        let hidden = usual.filter(|(scope, local)| found.is_empty() && scope.has_relation(local));
        for member in self.set.members().iter().filter(|_| is_own_text) {
            let Some(alias) = &member.source else { continue };
            let fits = match name {
                [table] => member.is_called(DEFAULT_SCHEMA, table),
                [first, table] => {
                    member.is_called(first, table)
                        || (same_name(first, alias) && member.is_called(DEFAULT_SCHEMA, table))
                }
                [lake, schema, table] => same_name(lake, alias) && member.is_called(schema, table),
                _ => false,
            };
            if fits && !found.iter().any(|(known, _)| *known == member) {
                found.push((member, alias.clone()));
            }
        }
        found.retain(|(member, _)| at.is_none_or(|at| at == member.snapshot.into()));
        let mut meanings: Vec<_> = found
            .iter()
            .map(|(member, lake)| {
                format!("{lake}.{} AT (VERSION => {})", member.name(), member.snapshot)
            })
            .collect();
        meanings.extend(
            hidden.map(|(scope, local)| format!("{}.{local}, which is no member", scope.name)),
        );
        match found.as_slice() {
            [] => Ok(None),
            [(member, lake)] if meanings.len() == 1 => Ok(Some((
                Scope { name: lake.clone(), ..self.lakes.scope_now(member)? },
                member.name(),
            ))),
            _ => Err(Error::invalid(format!(
                "with the set {}, {} is ambiguous",
                self.set,
                TableName(name.into())
            ))
            .with_hint(format!("write {}", meanings.join(", or ")))),
        }
    }

    /// Blocks. Whether a write to `name` would go to a member.
    pub(crate) fn has(&self, catalogs: &Catalogs, name: &[String]) -> Result<bool> {
        match catalogs.find_relation(name) {
            Ok((scope, local)) if !scope.is_temporary() && scope.has_relation(&local) => {
                Ok(!self.members_in(scope, &local)?.is_empty())
            }
            _ => Ok(false),
        }
    }

    /// Those that `name` means in an attached lake, each with what SQL calls that.
    fn members_in(&self, scope: &Scope, name: &TableName) -> Result<Vec<(&Member, String)>> {
        let (schema, uuid) = (
            scope.schema_name_of(name)?,
            scope.find_table(name).ok().flatten().map(|table| table.uuid),
        );
        let is_own = scope.lake.0.name == self.lakes.own.0.name;
        let mut found = Vec::new();
        for member in self
            .set
            .members()
            .iter()
            .filter(|own| own.is_called(schema, name.name()) || Some(own.uuid) == uuid)
        {
            let is_there = match &member.source {
                None => is_own,
                Some(alias) => {
                    !is_own
                        && self.lakes.birthmark(alias) == Some(scope.lake.0.catalog.birthmark()?)
                }
            };
            found.extend(is_there.then(|| (member, scope.name.clone())));
        }
        // A table that has been renamed since is a member under its new name too, unless another member has that.
        if found.iter().any(|(member, _)| member.is_called(schema, name.name())) {
            found.retain(|(member, _)| member.is_called(schema, name.name()));
        }
        Ok(found)
    }
}
