//! The page with its answers inside, for those who have no access to the lake.

use std::collections::HashMap;
use std::time::SystemTime;

use lake_engine::{ChangedRows, RowFilter, Snapshot, TableName, text};
use serde_json::{Map, Value, json};

use super::answers::Question;
use super::{Viewer, page};
use crate::failure::Result;
use crate::output::count;

const FORMAT_VERSION: u32 = 1;
/// Unless a cap is given, it is the highest up to `USUAL_CAP` that keeps the file to about 20 MB.
const USUAL_CAP: usize = 10_000;
const LEAST_CAP: usize = 10;
const MOST_CELLS: u64 = 2_000_000;
/// How many of the latest replaces are compared with the version before, and up to which size.
const MOST_COMPARISONS: usize = 50;
const MOST_COMPARED_ROWS: u64 = 1_000_000;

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
    let cap = match options.max_rows {
        _ if !viewer.shows_values => 0,
        Some(cap) => cap,
        None => affordable_cap(&reader.changed_rows(0..=last, None, &filter).await?),
    };
    (filter.limit, filter.counts_cells) = (cap, true);
    let changes = reader.changed_rows(0..=last, None, &filter).await?;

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
    add_tables_and_commits(&viewer, &snapshots, &mut data).await?;
    data["diffs"] = comparisons(&viewer, &snapshots, &changes, &filter).await;

    let (mut layouts, mut places) = (Vec::new(), HashMap::new());
    let changed = changes.iter().map(|own| {
        let (columns, mut answer) = (Viewer::columns(own), Viewer::changed_rows(own, false));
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
            "{} cut to the first {}, as the page says; --max-rows sets that",
            count(cut, "larger change"),
            count(cap, "row")
        ));
    }
    let rows = changes.iter().map(|own| own.rows.len()).sum();
    Ok(File { html: page::html(Some(&data))?, snapshots: snapshots.len(), rows, notes })
}

/// One cap for all, so that it is the bulk loads that are cut, and never a correction.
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
    data: &mut Value,
) -> Result {
    let reader = viewer.reader();
    let steps = reader.steps(None).await?;
    let (mut by_table, mut by_snapshot) =
        (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for step in &steps {
        by_table.entry(&step.table).or_default().push(step);
        by_snapshot.entry(step.snapshot).or_default().push(step);
    }
    let (mut definitions, mut recipes) = (Map::new(), Map::new());
    for table in reader.tables().await? {
        let id = table.name.to_string();
        let steps = by_table.remove(&id).unwrap_or_default();
        definitions.insert(id.clone(), viewer.or_failure(viewer.definition(&table.name).await));
        recipes.insert(id, viewer.or_failure(viewer.recipe_of(&table.name, steps).await));
    }
    let commits = snapshots.iter().map(|own| {
        let steps = by_snapshot.remove(&Some(own.id)).unwrap_or_default();
        (own.id.to_string(), viewer.details(own.extra_info.clone(), steps))
    });
    data["commits"] = commits.collect();
    (data["definitions"], data["recipes"]) = (definitions.into(), recipes.into());
    Ok(())
}

/// A replace shows as a creation, so what it really changed takes a comparison.
async fn comparisons(
    viewer: &Viewer,
    snapshots: &[Snapshot],
    changes: &[ChangedRows],
    filter: &RowFilter,
) -> Value {
    let is_replace = |own: &&ChangedRows| {
        let place = snapshots.binary_search_by_key(&own.snapshot, |snapshot| snapshot.id).ok()?;
        let name = own.table.to_string();
        snapshots[place]
            .changes
            .iter()
            .find(|change| change.action == "replaced" && change.object == name)?;
        Some((own.table.clone(), [snapshots.get(place.checked_sub(1)?)?.id, own.snapshot]))
    };
    let small = changes.iter().rev().filter(|own| own.matches <= MOST_COMPARED_ROWS);
    let replaces: Vec<(TableName, _)> =
        small.filter_map(|own| is_replace(&own)).take(MOST_COMPARISONS).collect();
    // Together they get as many cells as the commits do.
    let (mut answers, mut filter) = (Vec::new(), filter.clone());
    let (cap, share) = (filter.limit, MOST_CELLS as usize / replaces.len().max(1));
    for (table, [from, to]) in replaces {
        let columns =
            viewer.lake.at(to).describe(&table).await.map_or(1, |table| table.columns.len());
        filter.limit = cap.min((share / (2 * columns.max(1))).max(LEAST_CAP));
        let mut answer = viewer.or_failure(viewer.diff(&table, [from, to], None, &filter).await);
        (answer["table"], answer["from"], answer["snapshot"]) =
            (table.to_string().into(), from.into(), to.into());
        answers.push(answer);
    }
    answers.into()
}
