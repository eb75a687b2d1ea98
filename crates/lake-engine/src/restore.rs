//! Bringing an earlier version of a table back.

use std::sync::Arc;

use lake_catalog::{Requirement, Step, Table};
use lake_spec::{Column, Comment, same_name};

use crate::inspect::Lives;
use crate::lineage::EdgeKind;
use crate::lineage::stored::{Lineage, Origin, Read};
use crate::runtime::blocking;
use crate::scan::LakeTable;
use crate::sql::{self, Version};
use crate::write::{Casts, Draft, Existing, Pending, Repeats, Shape};
use crate::{At, Result, RowCounts, TableName, Transaction};

/// What a restore did.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Restored {
    /// The snapshot whose rows the table has again.
    pub snapshot: i64,
    /// Whether the table was made anew, since it was dropped or replaced, or had other columns.
    pub is_replaced: bool,
    /// How many rows were written to get there.
    pub counts: RowCounts,
}

impl Transaction {
    /// Gives a table the rows and columns that it had at a snapshot, even if it has been dropped.
    ///
    /// It keeps the labels, layout, options, defaults and `NOT NULL`s that it has now. If its columns
    /// are still the same, only the rows that differ are written, under their old row ids. A transaction
    /// that does nothing else, and has no message, gets one that names the snapshot.
    pub async fn restore(
        &mut self,
        table: impl Into<TableName>,
        to: impl Into<At>,
    ) -> Result<Restored> {
        let (name, catalogs) = (table.into(), self.start_write().await?);
        let (scope, name) = catalogs.find_relation(&name.0)?;
        let restored = self.restore_in(&scope.name, &name, to.into()).await?;
        Ok(self.end_write(restored))
    }

    pub(crate) async fn restore_in(
        &mut self,
        lake: &str,
        name: &TableName,
        to: At,
    ) -> Result<Restored> {
        let pending = self.writable(lake)?;
        let (scope, wanted) = (pending.scope.clone(), name.clone());
        let load = move || -> Result<(Version, Option<Arc<Table>>)> {
            let (then, lives) = (scope.at(to)?, Lives::load(&scope)?);
            // The catalog does not know a name that this transaction has given.
            let renamed =
                scope.find_table(&wanted)?.and_then(|now| then.objects().table_by_id(now.id));
            let table =
                lives.table_at(&then, &wanted).or_else(|error| renamed.cloned().ok_or(error))?;
            // What a dropped table was last, unless that has expired.
            let end = lives.ids(&scope, &wanted)?.first().and_then(|id| lives.end_of(*id));
            let last = end
                .and_then(|end| lives.table_at(&scope.at((end.0 - 1).into()).ok()?, &wanted).ok());
            let dropped_here = scope.committed().find_table(&wanted).ok().flatten().cloned();
            Ok(((then, table), dropped_here.or(last)))
        };
        let (then, last) = blocking(load).await?;
        let (snapshot, now) =
            (then.0.state.snapshot.id.0, pending.scope.find_table(name)?.cloned());
        if let Some(now) = &now {
            // Or rows that someone adds meanwhile would be in a table that claims to be as it was.
            pending.scope.changes_mut().require(Requirement::Unchanged(now.id));
        }
        let (read, old) = (Read::of(&then.0, &then.1), Arc::clone(&then.1));
        let same = now
            .clone()
            .filter(|now| now.id == then.1.id && Column::same_shape(&now.columns, &then.1.columns));
        let counts = match &same {
            Some(table) => {
                let edits =
                    sql::plan_restoration((pending.scope.clone(), Arc::clone(table)), then).await?;
                pending.edit(table, edits.run().await?, Repeats::AreAnError).await?
            }
            None => RowCounts {
                inserted: pending.recreate(name, now.or(last).as_deref(), then).await?,
                ..RowCounts::default()
            },
        };
        let table = Arc::clone(pending.scope.table(name)?);
        // A table that was dropped goes on in the new one, as a replaced one does.
        pending
            .unnoted
            .entry(table.uuid)
            .and_modify(|before| *before = before.take().or(Some(Arc::clone(&old))));
        let pairs = table.columns.iter().zip(&old.columns);
        let lineage = Lineage {
            reads: vec![read],
            edges: pairs
                .map(|(new, old)| (new.id, Origin(0, old.id), EdgeKind::Identity))
                .collect(),
            overwritten: table.columns.iter().map(|column| column.id).collect(),
            ..Lineage::default()
        };
        let rows = Some(counts.changed());
        pending.note(&table, Draft { kind: Step::RESTORE, rows, lineage, text: None })?;
        let name = pending.scope.name_of(&table);
        self.default_message = Some(format!("Restore {name} to snapshot {snapshot}"));
        Ok(Restored { snapshot, is_replaced: same.is_none(), counts })
    }
}

impl Pending {
    async fn recreate(
        &mut self,
        name: &TableName,
        now: Option<&Table>,
        (then, old): Version,
    ) -> Result<u64> {
        let schema = self.scope.schema_name_of(name)?;
        self.create_schema(schema, Existing::Keep)?;
        let columns = old.columns.iter().map(|column| as_it_is_now(column, &old, now)).collect();
        let own_name = now.map_or(&*old.name, |now| &now.name);
        let name = &TableName::new(
            schema,
            if same_name(own_name, name.name()) { own_name } else { name.name() },
        );
        self.create_table(name, columns, now.unwrap_or(&old).comment.clone(), Existing::Replace)?;
        let mut table = Table::clone(self.scope.table(name)?);
        self.inherit_settings(&under_old_names(now.unwrap_or(&old), &old)?, &mut table);

        let rows = LakeTable::labelled(then, Arc::clone(&old)).read_all().await?;
        self.insert(Shape::new(Arc::new(table), name.clone(), &old.columns, Casts::Sql)?, rows)
            .await
    }
}

/// An old column with the label, default and `NOT NULL` of what it has become.
fn as_it_is_now(column: &Column, old: &Table, now: Option<&Table>) -> Column {
    let mut column = column.clone();
    let successor = now.and_then(|now| {
        let by_id = now.column(column.id).filter(|_| now.id == old.id);
        by_id.or_else(|| now.columns.iter().find(|other| same_name(&other.name, &column.name)))
    });
    // A namesake may be another of the old columns, renamed.
    let is_another = |found: &&Column| {
        found.id != column.id
            && now.is_some_and(|now| now.id == old.id)
            && old.column(found.id).is_some()
    };
    if successor.as_ref().is_some_and(is_another) {
        column.comment = Comment::Own(column.comment.text().map(Into::into));
    } else if let Some(successor) = successor {
        if successor.comment != Comment::Unset {
            column.comment = successor.comment.clone();
        }
        column.nulls_allowed = successor.nulls_allowed;
        if successor.column_type == column.column_type {
            column.default.clone_from(&successor.default);
        }
    }
    column.walk_mut(&mut |column| column.initial_default = None);
    column
}

/// A table with the renames of its columns since `old` undone, in its sort keys too.
fn under_old_names(now: &Table, old: &Table) -> Result<Table> {
    let mut table = now.clone();
    let old_name = |name: &str| {
        let column = now.columns.iter().find(|column| same_name(&column.name, name))?;
        Some(old.column(column.id).filter(|_| now.id == old.id)?.name.clone())
    };
    for key in &mut table.sort_keys {
        key.expression = sql::rename_in_sort_key(&key.expression, old_name)?;
    }
    for column in &mut table.columns {
        column.name = old_name(&column.name).unwrap_or_else(|| column.name.clone());
    }
    Ok(table)
}
