//! The page with its answers inside, for those who have no access to the lake.

use std::collections::HashMap;
use std::time::SystemTime;

use lake_engine::{
    ChangedRows, Definition, RowChange, RowCounts, RowFilter, Snapshot, Step, TableName, text,
};
use serde_json::{Map, Value, json};

use super::answers::{Question, took_a_place};
use super::{Viewer, page};
use crate::failure::Result;
use crate::lexer::tokens;
use crate::output::count;

const FORMAT_VERSION: u32 = 1;
/// Unless a cap is given, it is the highest up to `USUAL_CAP` that keeps the file to about 20 MB.
const USUAL_CAP: usize = 10_000;
const LEAST_CAP: usize = 10;
const MOST_CELLS: u64 = 2_000_000;
/// How many of the latest replaces are compared with the version before, and up to which size.
const MOST_COMPARISONS: usize = 50;
const MOST_COMPARED_ROWS: i64 = 1_000_000;

pub(crate) struct FileOptions {
    pub(crate) max_rows: Option<usize>,
    pub(crate) verifies: bool,
}

pub(crate) struct File {
    pub(crate) html: String,
    pub(crate) snapshots: usize,
    pub(crate) rows: usize,
    pub(crate) notes: Vec<String>,
}

pub(crate) async fn file(viewer: Viewer, options: FileOptions) -> Result<File> {
    let last = viewer.reader().info().await?.snapshot_id;
    let viewer = viewer.up_to(Some(last));
    let (reader, mut filter) = (viewer.reader(), RowFilter::default());
    let snapshots = reader.snapshots().await?;
    filter.keeps_going = true;
    let cap = match options.max_rows {
        _ if !viewer.shows_values => 0,
        Some(cap) => cap,
        None => affordable_cap(&reader.changed_rows(0..=last, None, &filter).await?),
    };
    (filter.limit, filter.counts_cells) = (cap, true);
    let mut changes = reader.changed_rows(0..=last, None, &filter).await?;
    for own in &mut changes {
        share_cap(&viewer, own, cap).await?;
    }

    let mut data = json!({
        "format_version": FORMAT_VERSION,
        "written": text::time(SystemTime::now()),
        "written_by": concat!("lake ", env!("CARGO_PKG_VERSION")),
        "cap": cap,
    });
    data["lake"] = viewer.overview().await?;
    let mut notes = Vec::new();
    for topic in ["stale", "checks", "sets", "lineage"]
        .into_iter()
        .chain(options.verifies.then_some("verification"))
    {
        data[topic] = viewer.answer(topic, Question::default()).await.into();
        let error = data[topic]["error"].as_str();
        notes.extend(
            error.map(|error| format!("in place of the {topic}, the file has this error: {error}")),
        );
    }
    let (steps, definitions) = futures::try_join!(reader.steps(None), reader.definitions())?;
    let has_pivot = steps
        .iter()
        .filter_map(|step| step.sql.as_ref())
        .chain(definitions.iter().map(|own| &own.sql))
        .any(|sql| tokens(sql).iter().any(|token| token.is("pivot")));
    add_tables_and_commits(&viewer, &snapshots, (&steps, &definitions), &mut data).await?;
    data["diffs"] = comparisons(&viewer, &snapshots, &filter, options.max_rows.is_none()).await;

    let (mut layouts, mut places) = (Vec::new(), HashMap::new());
    let changed = changes.iter().map(|own| {
        let (columns, mut answer) = (viewer.columns(own), viewer.changed_rows(own));
        let place = places.entry(columns).or_insert_with_key(|columns| {
            layouts.push(columns.clone());
            layouts.len() - 1
        });
        answer["layout"] = (*place).into();
        answer
    });
    data["changes"] = changed.collect();
    data["layouts"] = layouts.into();

    let cut = changes.iter().filter(|own| viewer.shows_values && own.matches > cap as u64).count();
    if cut > 0 {
        notes.push(format!(
            "{} cut to {}, as the page says; --max-rows sets that",
            count(cut, "larger change"),
            count(cap, "row")
        ));
    }
    let unread = changes.iter().filter(|own| own.error.is_some()).count();
    notes.extend((unread > 0).then(|| {
        format!(
            "{} could not be read, as the page says; lake verify tells why",
            count(unread, "change")
        )
    }));
    notes.extend((!viewer.shows_values && has_pivot).then(|| {
        "PIVOT has made cell values into names of columns, and names are not left out".into()
    }));
    let rows = changes.iter().map(|own| own.rows.len()).sum();
    Ok(File { html: page::html(Some(&data))?, snapshots: snapshots.len(), rows, notes })
}

/// Gives each kind of change its share of the cap, so that a load does not crowd out the one delete beside it.
async fn share_cap(viewer: &Viewer, changes: &mut ChangedRows, cap: usize) -> Result {
    let RowCounts { inserted, updated, deleted, .. } = changes.counts;
    let mut kinds = vec![
        (inserted, RowChange::Insert),
        (updated, RowChange::Update),
        (deleted, RowChange::Delete),
    ];
    kinds.retain(|kind| kind.0 > 0);
    kinds.sort_by_key(|kind| kind.0);
    if cap == 0 || kinds.len() < 2 || changes.matches <= cap as u64 {
        return Ok(());
    }
    let (mut filter, snapshot) = (RowFilter::default(), changes.snapshot);
    changes.rows.clear();
    while let Some(&(_, change)) = kinds.first() {
        (filter.change, filter.limit) =
            (Some(change), cap.saturating_sub(changes.rows.len()).div_ceil(kinds.len()));
        let found = viewer
            .lake
            .at(snapshot)
            .changed_rows(snapshot..=snapshot, Some(changes.table.clone()), &filter)
            .await?;
        changes.rows.extend(found.into_iter().flat_map(|own| own.rows));
        kinds.remove(0);
    }
    changes.rows.sort_by_key(|row| row.rowid);
    Ok(())
}

/// One cap for all, so that it is the largest changes that are cut.
fn affordable_cap(changes: &[ChangedRows]) -> usize {
    let cells = |cap: usize| -> u64 {
        let of = |own: &ChangedRows| {
            let rows = own.matches.min(cap as u64);
            (rows + rows.min(own.counts.updated)) * (own.columns.len() as u64 + 4)
        };
        changes.iter().map(of).sum()
    };
    let round = [USUAL_CAP, 5000, 2000, 1000, 500, 200, 100, 50, 20];
    round.into_iter().find(|cap| cells(*cap) <= MOST_CELLS).unwrap_or(LEAST_CAP)
}

async fn add_tables_and_commits(
    viewer: &Viewer,
    snapshots: &[Snapshot],
    (steps, definitions): (&[Step], &[Definition]),
    data: &mut Value,
) -> Result {
    let (mut by_table, mut by_snapshot) =
        (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for step in steps {
        by_table.entry(step.table.as_str()).or_default().push(step);
        by_snapshot.entry(step.snapshot).or_default().push(step);
    }
    let (mut tables, mut recipes, mut commits) = (Map::new(), Map::new(), Map::new());
    for table in data["lake"]["tables"].as_array().into_iter().flatten() {
        let id = table["id"].as_str().unwrap_or_default();
        let (name, steps) = (TableName::from(id), by_table.remove(id).unwrap_or_default());
        tables.insert(id.into(), viewer.or_failure(viewer.definition(&name).await));
        recipes.insert(id.into(), viewer.recipe_of(&name, &steps, definitions));
    }
    let mut previous = None;
    for commit in snapshots {
        let steps = by_snapshot.remove(&Some(commit.id)).unwrap_or_default();
        commits.insert(
            commit.id.to_string(),
            viewer.details(commit, previous.replace(commit.id), steps).await?,
        );
    }
    (data["tables"], data["recipes"], data["commits"]) =
        (tables.into(), recipes.into(), commits.into());
    Ok(())
}

/// A replace shows as a creation, so what it really changed takes a comparison.
async fn comparisons(
    viewer: &Viewer,
    snapshots: &[Snapshot],
    filter: &RowFilter,
    is_sparing: bool,
) -> Value {
    let mut replaces = Vec::new();
    for pair in snapshots.windows(2).rev() {
        let own = pair[1].changes.iter().filter(|change| took_a_place(change, &pair[1]));
        replaces
            .extend(own.map(|change| (TableName::from(&change.object), [pair[0].id, pair[1].id])));
    }
    replaces.truncate(MOST_COMPARISONS);
    // Together they get as many cells as the commits do.
    let (mut answers, mut filter) = (Vec::new(), filter.clone());
    let (cap, share) = (filter.limit, MOST_CELLS as usize / replaces.len().max(1));
    for (table, [from, to]) in replaces {
        let mut rows = 0;
        for snapshot in [from, to] {
            let files = viewer.lake.at(snapshot).files(&table).await.unwrap_or_default();
            rows = rows.max(files.iter().map(|file| file.rows).sum());
        }
        if rows > MOST_COMPARED_ROWS {
            continue;
        }
        if is_sparing {
            let columns =
                viewer.lake.at(to).describe(&table).await.map_or(1, |table| table.columns.len());
            filter.limit = cap.min((share / (2 * columns.max(1))).max(LEAST_CAP));
        }
        let mut answer = viewer.or_failure(viewer.diff(&table, [from, to], None, &filter).await);
        (answer["table"], answer["from"], answer["snapshot"]) =
            (table.to_string().into(), from.into(), to.into());
        answers.push(answer);
    }
    answers.into()
}
