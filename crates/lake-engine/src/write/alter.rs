//! Changes to a table's name and columns, none of which touches a file.

use std::sync::Arc;

use datafusion::arrow::array::Array;
use futures::TryStreamExt;
use lake_catalog::{Change, Requirement, Table};
use lake_spec::arrow::{Match, cast, to_values};
use lake_spec::{
    Column, ColumnDefault, ColumnId, ColumnType, SnapshotId, Value, Widening, same_name, sql_name,
};

use super::Pending;
use super::ddl::check_columns;
use crate::names::{check_new_name, find_column};
use crate::scan::{Feed, LakeTable, Listed};
use crate::{Error, ErrorKind, Result, TableName, sql};

/// What to do to one column, or to one field in it.
pub(crate) enum ColumnChange {
    Add(Column),
    Drop,
    Rename(String),
    SetType(Column),
    SetDefault(Option<ColumnDefault>),
    SetNotNull(bool),
}

impl Pending {
    pub(super) fn redefine(&mut self, table: Table) {
        self.scope.changes_mut().push(Change::AlterTable(Arc::new(table)));
    }

    pub(crate) fn rename_table(&mut self, table: &Table, name: &str) -> Result<()> {
        self.check_name_is_free(&self.scope.name_in(table.schema_id, name), &table.name)?;
        self.redefine(Table { name: name.into(), ..table.clone() });
        Ok(())
    }

    pub(super) fn check_name_is_free(&self, name: &TableName, own: &str) -> Result<()> {
        check_new_name("table", name.name())?;
        if self.scope.has_relation(name) && !same_name(name.name(), own) {
            return Err(Error::new(ErrorKind::AlreadyExists, format!("{name} already exists")));
        }
        Ok(())
    }

    /// `path` names a column, and then fields within it. Returns what the user should know.
    pub(crate) async fn alter_column(
        &mut self,
        old: &Arc<Table>,
        path: &[String],
        change: ColumnChange,
    ) -> Result<Vec<String>> {
        let (mut table, name, mut notes) = (Table::clone(old), self.scope.name_of(old), Vec::new());
        let Some((own, parents)) = path.split_last() else { return Ok(notes) };
        let mut siblings = &mut table.columns;
        let mut parent_type = &ColumnType::Struct;
        for parent in parents {
            let index = position(parent, &name, siblings)?;
            let Column { children, column_type, .. } = &mut siblings[index];
            (siblings, parent_type) = (children, column_type);
        }
        if *parent_type != ColumnType::Struct && !matches!(change, ColumnChange::SetType(_)) {
            return Err(Error::invalid(format!("{} is not a struct", parents.join("."))));
        }
        let index = match change {
            ColumnChange::Add(_) => Ok(siblings.len()),
            _ => position(own, &name, siblings),
        }?;
        match change {
            ColumnChange::Add(mut column) if column.nulls_allowed || parents.is_empty() => {
                number(&mut column, &mut table.last_column_id);
                siblings.push(column);
            }
            ColumnChange::Drop if siblings.len() == 1 => {
                return Err(Error::invalid(format!(
                    "{} cannot be dropped, since it is the last one",
                    sql_name(own)
                )));
            }
            ColumnChange::Drop => drop(siblings.remove(index)),
            ColumnChange::Rename(new) => {
                if parents.is_empty() {
                    for key in &mut table.sort_keys {
                        key.expression = sql::rename_in_sort_key(&key.expression, |name| {
                            same_name(name, own).then(|| new.clone())
                        })?;
                    }
                }
                siblings[index].name = new;
            }
            ColumnChange::SetType(to) => {
                retype(&mut siblings[index], &to, &mut table.last_column_id, &mut notes)?;
            }
            ColumnChange::SetDefault(default) if parents.is_empty() => {
                siblings[index].default = default
            }
            ColumnChange::SetNotNull(is_set) if parents.is_empty() => {
                siblings[index].nulls_allowed = !is_set
            }
            _ => {
                return Err(Error::unsupported(
                    "only a whole column can be NOT NULL, or have its default changed",
                ));
            }
        }
        check_columns(&table.columns)?;
        self.check_layout(old, &table)?;
        self.check_rows(old, &table).await?;
        self.redefine(table);
        Ok(notes)
    }

    /// Fails unless the rows that are there keep their values, and meet any new `NOT NULL`.
    async fn check_rows(&mut self, old: &Arc<Table>, new: &Table) -> Result<()> {
        let rows = LakeTable::labelled(self.scope.clone(), Arc::clone(old));
        for column in &new.columns {
            let before = old.columns.iter().find(|before| before.id == column.id);
            let is_required =
                !column.nulls_allowed && before.is_none_or(|before| before.nulls_allowed);
            let is_doubtful = before.filter(|before| {
                before.walk().iter().any(|part| {
                    let now = new.column(part.id).map(|now| &now.column_type);
                    now.and_then(|now| part.column_type.widening_to(now))
                        == Some(Widening::IfValuesFit)
                })
            });
            if is_required {
                let hint =
                    before.map_or("add it with a DEFAULT", |_| "fill it in with UPDATE first");
                check_no_nulls(&rows, column, hint).await?;
            }
            if let Some(before) = is_doubtful {
                check_values_fit(&rows, before, new, "").await?;
                // The change feed shows old versions in the newest type.
                let feed =
                    Feed { listed: Listed::Deletions, first: SnapshotId(0), rewrites: Vec::new() };
                let past = LakeTable::labelled(self.scope.committed(), Arc::clone(old));
                check_values_fit(&past.with_feed(Some(feed)), before, new, "the history of ")
                    .await?;
            }
            // The format lets an alteration pass an insert, whose rows nobody would have checked.
            if is_required || is_doubtful.is_some() {
                self.scope.changes_mut().require(Requirement::Unchanged(old.id));
            }
        }
        Ok(())
    }
}

fn position(wanted: &str, table: &TableName, columns: &[Column]) -> Result<usize> {
    let id = find_column(wanted, table, columns)?.id;
    Ok(columns.iter().take_while(|column| column.id != id).count())
}

fn number(column: &mut Column, last: &mut ColumnId) {
    column.walk_mut(&mut |column| {
        last.0 += 1;
        column.id = *last;
    });
}

/// A struct's fields are paired by name, and keep their order.
fn retype(
    column: &mut Column,
    to: &Column,
    last_id: &mut ColumnId,
    notes: &mut Vec<String>,
) -> Result<()> {
    let (from, name) = (column.column_type.clone(), sql_name(&column.name));
    if from.widening_to(&to.column_type).is_none() {
        return Err(narrowing(
            format!("{name} is {}, and {} is not wider", column.sql_type(), to.sql_type()),
            to,
        ));
    }
    if from != to.column_type {
        let old = column.clone();
        let convert = |text: &str| {
            let value = Value::parse(text, &old)?.cast(&from, &to.column_type)?;
            Ok::<_, Error>(value.to_text(to))
        };
        column.initial_default = old.initial_default.as_deref().map(convert).transpose()?.flatten();
        if let Some(ColumnDefault::Literal(text)) = &old.default
            && Value::parse(text, to).is_err()
        {
            column.default = convert(text)?.map(ColumnDefault::Literal);
        }
        column.column_type = to.column_type.clone();
    }
    let namesake =
        |a: &Column, b: &Column| from != ColumnType::Struct || same_name(&a.name, &b.name);
    for dropped in
        column.children.extract_if(.., |old| !to.children.iter().any(|new| namesake(old, new)))
    {
        notes.push(format!(
            "the field {} of {name} is dropped, since the new type lacks it",
            sql_name(&dropped.name)
        ));
    }
    for (index, new) in to.children.iter().enumerate() {
        let mut children = column.children.iter_mut();
        let old = if from == ColumnType::Struct {
            children.find(|old| namesake(old, new))
        } else {
            children.nth(index)
        };
        if let Some(old) = old {
            retype(old, new, last_id, notes)?;
        } else {
            let mut new = new.clone();
            number(&mut new, last_id);
            column.children.push(new);
        }
    }
    Ok(())
}

fn narrowing(cause: String, to: &Column) -> Error {
    Error::invalid(format!("a type can only be widened: {cause}")).with_hint(format!(
        "in one transaction: ADD COLUMN new {}, UPDATE … SET new = old, DROP COLUMN old, and RENAME COLUMN new TO old",
        to.sql_type()
    ))
}

async fn check_no_nulls(rows: &LakeTable, column: &Column, hint: &str) -> Result<()> {
    let may_have_nulls = |file: &lake_catalog::DataFile| {
        file.stats.get(&column.id).is_none_or(|stats| stats.null_count != Some(0))
    };
    let batches = rows.read_column(column, may_have_nulls).await?;
    match batches.try_fold(0, async |nulls, batch| Ok(nulls + batch.column(0).null_count())).await?
    {
        0 => Ok(()),
        nulls => {
            let rows = if nulls == 1 { "1 row has".into() } else { format!("{nulls} rows have") };
            Err(Error::invalid(format!(
                "{} cannot be NOT NULL: {rows} no value for it",
                sql_name(&column.name)
            ))
            .with_hint(hint))
        }
    }
}

async fn check_values_fit(rows: &LakeTable, old: &Column, new: &Table, of: &str) -> Result<()> {
    let mut widened = old.clone();
    widened.walk_mut(&mut |part| {
        if let Some(now) = new.column(part.id) {
            part.column_type = now.column_type.clone();
        }
    });
    let refuse =
        |cause: String| narrowing(format!("in {of}{}, {cause}", sql_name(&old.name)), &widened);
    let mut batches = rows.read_column(old, |_| true).await?;
    while let Some(batch) = batches.try_next().await? {
        let values = batch.column(0);
        let there =
            cast(values, old, &widened, Match::Id).map_err(|error| refuse(error.message))?;
        let back = cast(&there, &widened, old, Match::Id);
        let back =
            back.map_err(|_| refuse(format!("a value would change as {}", widened.sql_type())))?;
        if let Some(row) = sql::differences(values, &back)?.values().set_indices().next() {
            let value =
                to_values(&values.slice(row, 1), old)?.pop().and_then(|value| value.to_text(old));
            return Err(refuse(format!(
                "{} would change as {}",
                value.unwrap_or_default(),
                widened.sql_type()
            )));
        }
    }
    Ok(())
}
