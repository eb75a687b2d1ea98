//! Whether changes can still be committed after the commits that they did not see.

use lake_spec::{ChangeKind, Column, Error, ErrorKind, Result, SchemaId, Subject, TableId, ViewId};

use super::writer::changes_made;
use crate::{Change, ChangeSet, Objects, Requirement, SnapshotRecord, State};

/// `later` are the snapshots after `base`, and `now` the objects at the last of them.
pub(super) fn check(
    base: &State,
    changes: &ChangeSet,
    later: &[SnapshotRecord],
    now: &Objects,
) -> Result<()> {
    let ours = changes_made(changes, |id| id)?;
    for (expected, record) in (base.snapshot.id.0 + 1..).zip(later) {
        if record.snapshot.id.0 != expected {
            return Err(conflict(format!(
                "snapshot {expected} was committed meanwhile, and has already expired"
            )));
        }
        let broken = changes.requirements().iter().find_map(|requirement| {
            let (table, breaks): (_, fn(ChangeKind) -> bool) = match *requirement {
                Requirement::Unchanged(table) => (table, |kind| !kind.is_maintenance()),
                Requirement::Unaltered(table) => (table, |kind| kind == ChangeKind::AlteredTable),
            };
            record.changes.made_to(table).any(breaks).then_some(Subject::Id(table.0))
        });
        if let Some(subject) =
            ours.conflict_with(&record.changes).map(|c| c.subject.clone()).or(broken)
        {
            let author = record
                .info
                .author
                .as_ref()
                .map(|author| format!(" by {author}"))
                .unwrap_or_default();
            let message =
                record.info.message.as_ref().map(|text| format!(" ({text})")).unwrap_or_default();
            let (thing, id) = (describe(&subject, &base.objects), record.snapshot.id);
            return Err(conflict(format!(
                "{thing} was changed meanwhile, in snapshot {id}{author}{message}"
            )));
        }
    }
    // `changes_made` does not say which table was renamed, nor which schema id a name stands for.
    match changes.changes().iter().find_map(|change| moved_under(change, &base.objects, now)) {
        Some(id) => Err(conflict(format!(
            "{} was changed meanwhile",
            describe(&Subject::Id(id), &base.objects)
        ))),
        None => Ok(()),
    }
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
                new.name == old.name && Column::same_shape(&new.columns, &old.columns)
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

fn conflict(cause: String) -> Error {
    Error::new(ErrorKind::Conflict, format!("commit conflict: {cause}"))
        .hint("nothing was committed; run the transaction again")
}
