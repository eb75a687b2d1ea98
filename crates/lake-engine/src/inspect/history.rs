//! A lake's snapshots, with their changes by name.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use lake_catalog::{ObjectName, SnapshotRecord};
use lake_spec::{ChangeKind, SnapshotId, Subject, TableId, same_name};

use super::Lives;
use crate::runtime::blocking;
use crate::scope::Scope;
use crate::{Reader, Result, TableName};

/// One commit.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Snapshot {
    /// Its id.
    pub id: i64,
    /// When it was committed.
    pub time: SystemTime,
    /// Who committed it.
    pub author: Option<String>,
    /// Why.
    pub message: Option<String>,
    /// Any further text that came with it.
    pub extra_info: Option<String>,
    /// Whether one of those three was filled in or changed afterwards. An [`Event`] then says how.
    pub is_amended: bool,
    /// What it did.
    pub changes: Vec<SnapshotChange>,
}

/// One thing that a commit did.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SnapshotChange {
    /// What, in words such as `created`, `replaced`, `inserted into` and `dropped schema`.
    pub action: &'static str,
    /// To which schema, table, view or macro, by the name that it had then.
    pub object: String,
    /// For `renamed`, the name before.
    pub old_name: Option<String>,
}

/// A change to a lake that is in no snapshot.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Event {
    /// When it happened.
    pub time: SystemTime,
    /// The latest snapshot at that moment.
    pub after_snapshot: i64,
    /// Who did it.
    pub author: Option<String>,
    /// One word for what happened: `moved`, `option`, `amended`, `expired` or `deleted`.
    pub kind: String,
    /// A sentence on what happened.
    pub detail: String,
    /// For `amended`, which snapshot was.
    pub amended_snapshot: Option<i64>,
}

impl Reader {
    /// The snapshots up to this one, oldest first.
    pub async fn snapshots(&self) -> Result<Vec<Snapshot>> {
        let history = History::load(&self.scope().await?).await?;
        Ok(history.records.iter().map(|record| history.describe(record)).collect())
    }

    /// Those of [`Reader::snapshots`] that touched a table, through its renames and replaces.
    pub async fn table_snapshots(&self, name: impl Into<TableName>) -> Result<Vec<Snapshot>> {
        let (name, scope) = (name.into(), self.scope().await?);
        let history = History::load(&scope).await?;
        let (lake, wanted) = (scope.clone(), name.clone());
        let ids = blocking(move || Lives::load(&lake)?.ids(&lake, &wanted)).await?;
        let lives: Vec<_> = ids.iter().filter_map(|id| history.names.get(id)).flatten().collect();
        if lives.is_empty() {
            scope.table(&name)?;
        }
        let touches = |record: &&SnapshotRecord| {
            let id = record.snapshot.id;
            lives.iter().any(|life| {
                life.begin_snapshot == id
                    || record.changes.made_to(TableId(life.id)).next().is_some()
            })
        };
        Ok(history.records.iter().filter(touches).map(|record| history.describe(record)).collect())
    }

    /// What changed up to this snapshot without making one, oldest first.
    pub async fn events(&self) -> Result<Vec<Event>> {
        let scope = self.scope().await?;
        let events = scope.lake.with_catalog(|catalog| catalog.events()).await?.into_iter();
        let events =
            events.filter(|event| event.after_snapshot <= scope.state.snapshot.id).map(|event| {
                Event {
                    time: event.time.into(),
                    after_snapshot: event.after_snapshot.0,
                    author: event.author,
                    kind: event.kind,
                    detail: event.detail,
                    amended_snapshot: event.amended_snapshot.map(|id| id.0),
                }
            });
        Ok(events.collect())
    }
}

struct History {
    records: Vec<SnapshotRecord>,
    /// The names of each object, oldest first.
    names: HashMap<i64, Vec<ObjectName>>,
    amended: HashSet<SnapshotId>,
}

impl History {
    async fn load(scope: &Scope) -> Result<Self> {
        let last = scope.state.snapshot.id;
        let (records, all, amended) = scope
            .lake
            .with_catalog(move |catalog| {
                Ok((catalog.snapshots(last)?, catalog.names()?, catalog.amended_snapshots()?))
            })
            .await?;
        let mut names: HashMap<_, Vec<_>> = HashMap::new();
        for name in all.into_iter().filter(|name| name.begin_snapshot <= last) {
            names.entry(name.id).or_default().push(name);
        }
        Ok(Self { records, names, amended })
    }

    fn describe(&self, record: &SnapshotRecord) -> Snapshot {
        let id = record.snapshot.id;
        let show = |parts: &[String]| TableName(parts.to_vec()).to_string();
        let named = record.changes.entries().iter().map(|change| {
            let object = match &change.subject {
                Subject::Name(parts) => show(parts),
                Subject::Id(object) => (self.names.get(object).into_iter().flatten())
                    .rfind(|name| name.begin_snapshot <= id)
                    .map_or_else(|| format!("#{object}"), |name| show(&name.parts)),
            };
            (change.kind, object)
        });
        let named: Vec<_> = named.collect();
        let has = |kind, object: &str| {
            named.iter().any(|other| other.0 == kind && same_name(&other.1, object))
        };
        let old_name = |object: &str| {
            let mut renames = self.names.values().flat_map(|names| names.windows(2));
            let found =
                renames.find(|pair| pair[1].begin_snapshot == id && show(&pair[1].parts) == object);
            found.map(|pair| show(&pair[0].parts))
        };
        let is_rename = |object: &str| old_name(object).is_some();
        let mut changes = Vec::new();
        for (kind, object) in &named {
            let action = match kind {
                ChangeKind::CreatedTable if is_rename(object) => "renamed",
                ChangeKind::CreatedTable if has(ChangeKind::DroppedTable, object) => "replaced",
                ChangeKind::DroppedTable
                    if has(ChangeKind::CreatedTable, object) && !is_rename(object) =>
                {
                    continue;
                }
                // Rows that a table starts with go without saying.
                _ if kind.is_insert()
                    && has(ChangeKind::CreatedTable, object)
                    && !is_rename(object) =>
                {
                    continue;
                }
                // The format records an update as both.
                _ if (kind.is_insert() || kind.is_delete())
                    && [ChangeKind::is_insert, ChangeKind::is_delete]
                        .iter()
                        .all(|is| named.iter().any(|other| is(other.0) && other.1 == *object)) =>
                {
                    "changed rows of"
                }
                _ => action(*kind),
            };
            let old_name = old_name(object).filter(|_| *kind == ChangeKind::CreatedTable);
            let change = SnapshotChange { action, object: object.clone(), old_name };
            if !changes.contains(&change) {
                changes.push(change);
            }
        }
        let info = record.info.clone();
        Snapshot {
            id: id.0,
            time: record.snapshot.time.into(),
            author: info.author,
            message: info.message,
            extra_info: info.extra_info,
            is_amended: self.amended.contains(&id),
            changes,
        }
    }
}

fn action(kind: ChangeKind) -> &'static str {
    use ChangeKind as K;
    match kind {
        K::CreatedSchema => "created schema",
        K::DroppedSchema => "dropped schema",
        K::CreatedTable => "created",
        K::DroppedTable => "dropped",
        K::AlteredTable => "altered",
        K::CreatedView => "created view",
        K::DroppedView => "dropped view",
        K::AlteredView => "altered view",
        K::CreatedScalarMacro | K::CreatedTableMacro => "created macro",
        K::DroppedScalarMacro | K::DroppedTableMacro => "dropped macro",
        K::InsertedIntoTable | K::InlinedInsert => "inserted into",
        K::DeletedFromTable | K::InlinedDelete => "deleted from",
        K::InlineFlush => "flushed",
        K::MergeAdjacent | K::RewriteDelete => "compacted",
        K::Unknown => "made the unknown change",
    }
}
