//! Whether changes can still be committed after the commits that they did not see.

use std::collections::BTreeSet;

use lake_spec::{
    ChangeKind, Column, Error, ErrorKind, Result, SchemaId, SnapshotId, Subject, TableId, ViewId,
};

use super::writer::changes_made;
use crate::backend::{Backend, cells};
use crate::{
    Catalog, Change, ChangeSet, FileDelete, NewFile, Objects, OptionScope, Options, Requirement,
    SnapshotRecord, State, inlined, snapshots,
};

impl Catalog {
    pub(super) fn check_conflicts(
        &self,
        db: &mut dyn Backend,
        base: &State,
        changes: &ChangeSet,
    ) -> Result<()> {
        let later = snapshots::since(db, base.snapshot.id)?;
        let blame =
            |subject: &Subject, record| changed_by(&describe(subject, &base.objects), record);
        let ours = changes_made(changes, |id| id)?;
        for (expected, record) in (base.snapshot.id.0 + 1..).zip(&later) {
            if record.snapshot.id.0 != expected {
                return Err(conflict(format!(
                    "snapshot {expected} was committed meanwhile, and has already expired"
                )));
            }
            let clash = ours.conflict_with(&record.changes).map(|change| change.subject.clone());
            if let Some(subject) = clash.or_else(|| broken_requirement(changes, record)) {
                return Err(blame(&subject, record));
            }
        }

        // `changes_made` does not say which table was renamed, nor which schema id a name stands for.
        let mut moved_by = |record: &SnapshotRecord| {
            let now = self.objects(db, &record.snapshot)?;
            let mut changes = changes.changes().iter();
            Ok::<_, Error>(changes.find_map(|change| moved_under(change, &base.objects, &now)))
        };
        let Some(last) = later.last() else { return Ok(()) };
        if moved_by(last)?.is_some() {
            for record in &later {
                if let Some(id) = moved_by(record)? {
                    return Err(blame(&Subject::Id(id), record));
                }
            }
        }

        // Nor from which files it deleted.
        for change in changes.changes() {
            if let Change::AddFile(file) = change
                && let Some(id) = registered_since(db, file, base.snapshot.id)?
                && let Some(record) = later.iter().find(|record| record.snapshot.id == id)
            {
                return Err(blame(&Subject::Id(file.table.id.0), record));
            }
            if let Change::DeleteFromFile(table, delete) = change
                && let Some(latest) = changed_file(db, *table, delete, base.snapshot.id)?
            {
                let of_table =
                    || later.iter().filter(|r| r.changes.made_to(*table).next().is_some());
                let record = of_table().find(|record| record.snapshot.id == latest);
                return Err(blame(
                    &Subject::Id(table.0),
                    record.or(of_table().next()).unwrap_or(last),
                ));
            }
        }
        Ok(())
    }
}

fn broken_requirement(changes: &ChangeSet, record: &SnapshotRecord) -> Option<Subject> {
    changes.requirements().iter().find_map(|requirement| {
        let (table, breaks): (_, fn(ChangeKind) -> bool) = match *requirement {
            Requirement::Unchanged(table) => (table, |kind| !kind.is_maintenance()),
            Requirement::UnchangedIfAltered(table) => {
                let alters = |c: &Change| matches!(c, Change::AlterTable(new) if new.id == table);
                (changes.changes().iter().any(alters).then_some(table)?, |kind| {
                    !kind.is_maintenance()
                })
            }
            Requirement::Unaltered(table) => (table, |kind| kind == ChangeKind::AlteredTable),
        };
        record.changes.made_to(table).any(breaks).then_some(Subject::Id(table.0))
    })
}

/// A repack knows exactly what it has read, and so can pass changes to the table's other files.
pub(super) fn check_repacks(
    db: &mut dyn Backend,
    objects: &Objects,
    changes: &ChangeSet,
) -> Result<()> {
    for change in changes.changes() {
        if let Change::Repack(repack) = change
            && !repack.holds(db, objects)?
        {
            return Err(conflict(format!("table {} was changed meanwhile", repack.table.name)));
        }
    }
    Ok(())
}

/// The snapshot in which someone else has registered the same file.
fn registered_since(
    db: &mut dyn Backend,
    file: &NewFile,
    base: SnapshotId,
) -> Result<Option<SnapshotId>> {
    if file.mapping.is_none() {
        return Ok(None);
    }
    let sql = "SELECT begin_snapshot FROM ducklake_data_file WHERE table_id = $1 AND begin_snapshot > $2 AND path = $3";
    let row = db.query(sql, cells![file.table.id, base, &*file.path.path])?.pop();
    row.map(|row| row.get(0).map(SnapshotId)).transpose()
}

/// Options make no snapshot, so a replace could hand on those that someone has changed meanwhile.
pub(super) fn check_options(now: &Options, base: &State, changes: &ChangeSet) -> Result<()> {
    for requirement in changes.requirements() {
        let Requirement::Unaltered(table) = *requirement else { continue };
        let mut now = now.clone();
        for change in changes.changes() {
            if let Change::SetOption(own) = change {
                now.apply(own);
            }
        }
        let [then, now] = [&*base.options, &now].map(|options| {
            options
                .all()
                .filter(|option| option.2 == OptionScope::Table(table))
                .map(|o| (o.0, o.1))
                .collect::<BTreeSet<_>>()
        });
        if then != now {
            let table = describe(&Subject::Id(table.0), &base.objects);
            return Err(conflict(format!("an option of {table} was changed meanwhile")));
        }
    }
    Ok(())
}

/// If the deletes of a data file are no longer those that `delete` builds on, their last snapshot.
fn changed_file(
    db: &mut dyn Backend,
    table: TableId,
    delete: &FileDelete,
    base: SnapshotId,
) -> Result<Option<SnapshotId>> {
    let params = cells![table, delete.file];
    let sql =
        "SELECT end_snapshot FROM ducklake_data_file WHERE table_id = $1 AND data_file_id = $2";
    let Some(file) = db.query(sql, params)?.pop() else { return Ok(Some(base)) };
    let mut latest = delete.last_seen.0.max(file.get::<Option<i64>>(0)?.unwrap_or(0));

    let sql = "SELECT delete_file_id, coalesce(partial_max, begin_snapshot) FROM ducklake_delete_file \
               WHERE table_id = $1 AND data_file_id = $2 AND end_snapshot IS NULL";
    let rows = db.query(sql, params)?;
    let mut is_same = rows.len() == delete.delete_files.len();
    for row in rows {
        let id = row.get::<i64>(0)?;
        is_same &= delete.delete_files.iter().any(|known| known.0 == id);
        latest = latest.max(row.get(1)?);
    }

    let inlined = inlined::deletes_table(table);
    if db.has_table(&inlined)? {
        let sql =
            format!("SELECT coalesce(max(begin_snapshot), 0) FROM {inlined} WHERE file_id = $1");
        for row in db.query(&sql, cells![delete.file])? {
            latest = latest.max(row.get(0)?);
        }
    }
    Ok((!is_same || latest > base.0).then_some(SnapshotId(latest)))
}

/// The id of an object that `change` relies on, and that is no longer as it was.
fn moved_under(change: &Change, then: &Objects, now: &Objects) -> Option<i64> {
    let is_gone =
        |schema: SchemaId| (schema.0 >= 0 && now.schema_by_id(schema).is_err()).then_some(schema.0);
    // Or a view's replacement would bring back the comment that someone has just corrected.
    let is_altered = |id: &ViewId| {
        let [old, new] =
            [then, now].map(|objects| objects.views.iter().find(|view| view.id == *id));
        (old != new).then_some(id.0)
    };
    match change {
        Change::CreateTable(table) => is_gone(table.schema_id),
        Change::CreateView(view) => is_gone(view.schema_id),
        Change::CreateMacro(new) => is_gone(new.schema_id),
        Change::DropView(view) | Change::CommentView { view, .. } => is_altered(view),
        Change::DropSchema(schema) => {
            let known = then.members(*schema);
            now.members(*schema).iter().any(|member| !known.contains(member)).then_some(schema.0)
        }
        _ => {
            let old = then.table_by_id(change.table()?)?;
            let same = now.table_by_id(old.id).is_some_and(|new| {
                let is_drop = matches!(change, Change::DropTable(_));
                new.name == old.name && (is_drop || Column::same_shape(&new.columns, &old.columns))
            });
            (!same).then_some(old.id.0)
        }
    }
}

fn describe(subject: &Subject, objects: &Objects) -> String {
    let id = match subject {
        Subject::Name(parts) => return parts.join("."),
        Subject::Id(id) => *id,
    };
    let kind = if objects.table_by_id(TableId(id)).is_some() { "table " } else { "" };
    let name = objects.schemas.iter().find_map(|schema| {
        let member = objects.members(schema.id).into_iter().find(|member| member.0 == id);
        let member = member.map(|(_, name)| format!("{kind}{}.{name}", schema.name));
        member.or_else(|| (schema.id.0 == id).then(|| format!("schema {}", schema.name)))
    });
    name.unwrap_or_else(|| "the lake".into())
}

fn changed_by(thing: &str, record: &SnapshotRecord) -> Error {
    let (id, info) = (record.snapshot.id, &record.info);
    let author = info.author.as_ref().map(|author| format!(" by {author}")).unwrap_or_default();
    let message = info.message.as_ref().map(|text| format!(" ({text})")).unwrap_or_default();
    conflict(format!("{thing} was changed meanwhile, in snapshot {id}{author}{message}"))
}

fn conflict(cause: String) -> Error {
    Error::new(ErrorKind::Conflict, format!("commit conflict: {cause}"))
        .hint("nothing was committed; run the transaction again")
}
