use std::time::SystemTime;

use lake_engine::arrow::array::RecordBatch;
use lake_engine::{Event, Reader, Snapshot, SnapshotChange};

use crate::failure::Result;
use crate::global::Global;
use crate::output::Listing;

/// Show who changed what, when and why, oldest first
#[derive(clap::Args, Default)]
pub(crate) struct Args {
    /// Only the commits that touched this table
    table: Option<String>,

    /// Also show each commit's extra info, and what changed without making a snapshot
    #[arg(long)]
    all: bool,
}

struct Entry {
    snapshot_id: Option<i64>,
    /// Where it stands among the snapshots.
    order: i64,
    time: SystemTime,
    author: Option<String>,
    message: Option<String>,
    changes: String,
    extra_info: Option<String>,
}

impl From<Snapshot> for Entry {
    fn from(
        Snapshot { id, time, author, message, extra_info, is_amended, changes, .. }: Snapshot,
    ) -> Self {
        let groups = changes.chunk_by(|a, b| a.action == b.action).map(|group| {
            let object = |change: &SnapshotChange| match &change.old_name {
                Some(old) => format!("{old} to {}", change.object),
                None => change.object.clone(),
            };
            let objects: Vec<_> = group.iter().map(object).collect();
            format!("{} {}", group[0].action, objects.join(", "))
        });
        let amended = is_amended.then(|| "attribution amended later".to_owned());
        Self {
            snapshot_id: Some(id),
            order: id,
            time,
            author,
            message,
            changes: groups.chain(amended).collect::<Vec<_>>().join("; "),
            extra_info,
        }
    }
}

impl From<Event> for Entry {
    fn from(Event { time, after_snapshot, author, kind, detail, .. }: Event) -> Self {
        Self {
            snapshot_id: None,
            order: after_snapshot,
            time,
            author,
            message: Some(detail),
            changes: kind,
            extra_info: None,
        }
    }
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    global.print(rows(&global.reader().await?, &args).await?).await
}

pub(super) async fn rows(reader: &Reader, args: &Args) -> Result<RecordBatch> {
    let snapshots = match &args.table {
        Some(table) => reader.table_snapshots(table).await?,
        None => reader.snapshots().await?,
    };
    let mut entries: Vec<Entry> = snapshots.into_iter().map(Entry::from).collect();
    if args.all {
        let mut events = reader.events().await?;
        let is_listed = |id| entries.iter().any(|entry| entry.snapshot_id == Some(id));
        events
            .retain(|event| args.table.is_none() || event.amended_snapshot.is_some_and(is_listed));
        entries.extend(events.into_iter().map(Entry::from));
        entries.sort_by_key(|entry| entry.order);
    }
    listing(&entries, args.all)
}

pub(super) fn of_snapshots(snapshots: Vec<Snapshot>) -> Result<RecordBatch> {
    listing(&snapshots.into_iter().map(Entry::from).collect::<Vec<_>>(), false)
}

fn listing(entries: &[Entry], with_extra_info: bool) -> Result<RecordBatch> {
    let listing = Listing::of(entries)
        .number("snapshot_id", |entry| entry.snapshot_id)
        .time("snapshot_time", |entry| entry.time)
        .text("author", |entry| entry.author.as_ref())
        .text("commit_message", |entry| entry.message.as_ref())
        .text("changes", |entry| Some(&entry.changes));
    if with_extra_info {
        listing.text("commit_extra_info", |entry| entry.extra_info.as_ref())
    } else {
        listing
    }
    .rows()
}
