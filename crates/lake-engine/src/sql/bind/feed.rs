//! The change feed: a table's insertions and deletions, and the updates that pairs of them are.

use std::sync::Arc;

use datafusion::logical_expr::{JoinType, LogicalPlanBuilder, ident};
use lake_catalog::Table;
use lake_spec::{Column, ColumnType, SnapshotId, Value};

use super::{Arguments, Binder, Env, Field, Relation, plans};
use crate::scan::{Feed, Listed, Virtual};
use crate::scope::Scope;
use crate::sql::functions::{Typed, case};
use crate::{At, Error, Result};

/// A table as it is at the end of a range of snapshots, and the start of that range.
#[derive(Clone)]
pub(crate) struct FeedRange {
    pub(crate) last: Scope,
    pub(crate) table: Arc<Table>,
    pub(crate) first: SnapshotId,
}

impl Binder<'_> {
    /// `table_changes`, `table_insertions` or `table_deletions`.
    pub(super) fn feed_function(
        &self,
        name: &[String],
        mut args: Arguments,
        env: Env,
    ) -> Result<Relation> {
        let scope = args.take_catalog(name, env.catalogs)?;
        let own = name.last().map(|name| lake_spec::fold(name)).unwrap_or_default();
        let schema =
            own.starts_with("ducklake_").then(|| args.required_text("the schema")).transpose()?;
        let table = args.required_text("the table")?;
        let (from, to) = (args.next("the first snapshot")?, args.next("the last snapshot")?);
        args.finish()?;

        let last = scope.at(snapshot(to)?)?;
        let name = env.catalogs.argument_name(&last, schema, table);
        let table = Arc::clone(last.table(&name)?);
        let range = FeedRange { first: scope.first_from(snapshot(from)?)?, last, table };
        self.planner.notes.lock().extend(range.notes()?);
        self.note_source(&range.table.columns, None, env);
        match own.rsplit('_').next() {
            Some("changes") => self.changes(&range),
            kind => self.one_side(&range, kind == Some("deletions")).map(|(rows, _)| rows),
        }
    }

    /// The rows, and their snapshot and row id.
    fn one_side(&self, range: &FeedRange, is_deletions: bool) -> Result<(Relation, [Typed; 2])> {
        let listed = if is_deletions { Listed::Deletions } else { Listed::Insertions };
        let feed = Feed { listed, first: range.first, rewrites: Vec::new() };
        let keys = [Virtual::SnapshotId, Virtual::RowId];
        let (rows, keys) = self.scan_table_with(&range.last, &range.table, Some(feed), keys)?;
        self.trace_table((&range.last, &range.table), None, &rows.fields);
        Ok((rows, keys))
    }

    /// By snapshot and row id, with the old version of a row before the new.
    pub(crate) fn changes(&self, range: &FeedRange) -> Result<Relation> {
        let side = |is_deletions: bool| -> Result<Relation> {
            let (rows, keys) = self.one_side(range, is_deletions)?;
            let (others, other_keys) = self.one_side(range, !is_deletions)?;
            let (others, other_keys) = self.group(others.plan, &other_keys, Vec::new())?;
            let on = keys
                .iter()
                .zip(&other_keys)
                .map(|(ours, theirs)| ours.expr.clone().eq(theirs.clone()));
            let plan = plans::join(rows.plan, others, JoinType::Left, on.collect())?;
            let [paired, alone] = if is_deletions {
                ["update_preimage", "delete"]
            } else {
                ["update_postimage", "insert"]
            };
            let kind = case(vec![
                Typed::boolean(other_keys[0].clone().is_not_null()),
                Typed::text(paired),
                Typed::text(alone),
            ])?;
            let [snapshot, row_id] = keys;
            let mut fields = vec![
                Field::new("snapshot_id", snapshot),
                Field::new("rowid", row_id),
                Field::new("change_type", kind),
            ];
            fields.extend(rows.fields.into_iter().filter(Field::is_visible));
            self.project(plan, fields)
        };
        let (mut deletions, insertions) = (side(true)?, side(false)?);
        let renamed = insertions
            .fields
            .iter()
            .zip(plans::columns(&deletions.plan))
            .map(|(field, like)| field.value.expr.clone().alias(like.qualified_name().1));
        let insertions = plans::project(insertions.plan.clone(), renamed.collect())?;
        // `update_preimage` is the later of the two in the alphabet.
        let order =
            deletions.fields.iter().zip([true, true, false]).map(|(field, is_ascending)| {
                ident(field.value.expr.qualified_name().1).sort(is_ascending, false)
            });
        let order: Vec<_> = order.collect();
        deletions.plan = LogicalPlanBuilder::from(plans::union(vec![deletions.plan, insertions])?)
            .sort(order)?
            .build()?;
        Ok(deletions)
    }
}

/// A snapshot's id, or a time.
pub(crate) fn snapshot((value, column): (Value, Column)) -> Result<At> {
    let text = value.to_text(&column).unwrap_or_else(|| "NULL".into());
    let is_named = column.column_type.is_integer()
        || matches!(
            column.column_type,
            ColumnType::Varchar
                | ColumnType::Date
                | ColumnType::Timestamp(_)
                | ColumnType::TimestampTz
        );
    if is_named { text.parse() } else { Err(Error::invalid(format!("{text} names no snapshot"))) }
}
