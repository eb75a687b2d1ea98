//! A lake's snapshots, with their changes by name.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use lake_catalog::{ObjectName, SnapshotRecord};
use lake_spec::{ChangeKind, ChangeMade, SnapshotId, Subject, TableId, same_name};

use super::Lives;
use crate::runtime::blocking;
use crate::scope::Scope;
use crate::{At, Reader, Result, TableName};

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
    /// Which kind of change it is.
    pub class: ChangeClass,
    /// For a table or a view, its name at the reader's snapshot, through renames and replaces. One that was dropped has its last.
    pub table: Option<TableName>,
}

/// The kinds of [`SnapshotChange`], the weightiest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum ChangeClass {
    /// Something was created or replaced.
    Created,
    /// Something was altered, renamed or dropped.
    Schema,
    /// Rows were inserted, updated or deleted.
    Data,
    /// Rows only moved.
    Maintenance,
    /// A change of another version of the format.
    Other,
}

impl ChangeClass {
    /// `created`, `schema change`, `data change`, `maintenance` or `other`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Schema => "schema change",
            Self::Data => "data change",
            Self::Maintenance => "maintenance",
            Self::Other => "other",
        }
    }

    fn of(kind: ChangeKind) -> Self {
        use ChangeKind as K;
        match kind {
            K::CreatedSchema
            | K::CreatedTable
            | K::CreatedView
            | K::CreatedScalarMacro
            | K::CreatedTableMacro => Self::Created,
            K::Unknown => Self::Other,
            _ if kind.is_insert() || kind.is_delete() => Self::Data,
            _ if kind.is_maintenance() => Self::Maintenance,
            _ => Self::Schema,
        }
    }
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

    /// What a table or a view was called at an earlier snapshot.
    ///
    /// That is `name` itself if anything had it then, as in SQL. Otherwise it is the name of the table that came to have it.
    pub async fn name_at(
        &self,
        name: impl Into<TableName>,
        snapshot: impl Into<At>,
    ) -> Result<TableName> {
        let (name, at, scope) = (name.into(), snapshot.into(), self.scope().await?);
        blocking(move || -> Result<_> {
            let then = scope.at(at)?;
            if let Some(view) = then.find_view(&name) {
                return Ok(then.name_in(view.schema_id, &view.name));
            }
            Ok(then.name_of(&*Lives::load(&scope)?.table_at(&then, &name)?))
        })
        .await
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

/// The snapshots up to one, and what everything was called in them.
pub(crate) struct History {
    pub(crate) records: Vec<SnapshotRecord>,
    /// The names of each object, oldest first.
    names: HashMap<i64, Vec<ObjectName>>,
    /// The objects that each snapshot created or renamed.
    named_in: HashMap<SnapshotId, Vec<i64>>,
    /// See [`SnapshotChange::table`].
    pub(crate) last_names: HashMap<i64, TableName>,
    amended: HashSet<SnapshotId>,
}

impl History {
    pub(crate) async fn load(scope: &Scope) -> Result<Self> {
        let last = scope.state.snapshot.id;
        let (records, all, amended) = scope
            .lake
            .with_catalog(move |catalog| {
                Ok((catalog.snapshots(last)?, catalog.names()?, catalog.amended_snapshots()?))
            })
            .await?;
        let last_names = Lives::up_to(last, all.clone()).last_names();
        let (mut names, mut named_in) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for name in all.into_iter().filter(|name| name.begin_snapshot <= last) {
            named_in.entry(name.begin_snapshot).or_default().push(name.id);
            names.entry(name.id).or_default().push(name);
        }
        Ok(Self { records, names, named_in, last_names, amended })
    }

    pub(crate) fn name_at(&self, object: i64, snapshot: SnapshotId) -> Option<&ObjectName> {
        self.names.get(&object)?.iter().rfind(|name| name.begin_snapshot <= snapshot)
    }

    pub(crate) fn all_names(&self) -> impl Iterator<Item = TableName> {
        self.names
            .values()
            .flatten()
            .filter(|name| name.is_table)
            .map(|name| TableName(name.parts.clone()))
    }

    /// The id of the object that one of a snapshot's changes was made to.
    pub(crate) fn subject(&self, change: &ChangeMade, snapshot: SnapshotId) -> Option<i64> {
        let parts = match &change.subject {
            Subject::Id(id) => return Some(*id),
            Subject::Name(parts) => parts,
        };
        let is_table = matches!(change.kind, ChangeKind::CreatedTable | ChangeKind::CreatedView);
        self.named_in.get(&snapshot)?.iter().copied().rfind(|id| {
            self.name_at(*id, snapshot)
                .is_some_and(|name| name.is_table == is_table && name.parts == *parts)
        })
    }

    fn describe(&self, record: &SnapshotRecord) -> Snapshot {
        let id = record.snapshot.id;
        let show = |parts: &[String]| TableName(parts.to_vec()).to_string();
        let named = record.changes.entries().iter().map(|change| {
            let object = match &change.subject {
                Subject::Name(parts) => show(parts),
                Subject::Id(object) => self
                    .name_at(*object, id)
                    .map_or_else(|| format!("#{object}"), |name| show(&name.parts)),
            };
            (change.kind, object, self.subject(change, id))
        });
        let named: Vec<_> = named.collect();
        let has = |kind, object: &str| {
            named.iter().any(|other| other.0 == kind && same_name(&other.1, object))
        };
        let renames = (self.named_in.get(&id).into_iter().flatten())
            .filter_map(|object| self.names.get(object))
            .flat_map(|names| names.windows(2))
            .filter(|pair| pair[1].begin_snapshot == id)
            .map(|pair| (show(&pair[1].parts), show(&pair[0].parts)));
        let renames: HashMap<_, _> = renames.collect();
        let old_name = |object: &str| renames.get(object).cloned();
        let is_rename = |object: &str| renames.contains_key(object);
        let mut changes = Vec::<SnapshotChange>::new();
        for (kind, object, subject) in &named {
            let action = match kind {
                ChangeKind::CreatedTable if is_rename(object) => "renamed",
                ChangeKind::CreatedTable if has(ChangeKind::DroppedTable, object) => "replaced",
                ChangeKind::CreatedView if has(ChangeKind::DroppedView, object) => "replaced view",
                ChangeKind::DroppedView if has(ChangeKind::CreatedView, object) => continue,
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
            let class = match ChangeClass::of(*kind) {
                ChangeClass::Created if is_rename(object) => ChangeClass::Schema,
                class => class,
            };
            let table = subject.and_then(|id| self.last_names.get(&id)).cloned();
            if !changes.iter().any(|known| known.action == action && known.object == *object) {
                changes.push(SnapshotChange {
                    action,
                    object: object.clone(),
                    old_name,
                    class,
                    table,
                });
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
