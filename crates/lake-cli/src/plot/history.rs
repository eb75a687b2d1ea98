//! Commits from the newest down, each with a mark in the lane of each table that it touched.

use lake_engine::{ChangeClass, Reader, Snapshot, SnapshotChange, TableName};

use super::canvas::{Canvas, INK, LEGEND, MARGIN, MUTED, RULE, cut, width_of};
use super::{Commits, as_of, minute, share};
use crate::failure::Result;
use crate::output::count;

const CLASSES: [ChangeClass; 5] = [
    ChangeClass::Created,
    ChangeClass::Schema,
    ChangeClass::Data,
    ChangeClass::Maintenance,
    ChangeClass::Other,
];
const ROW: f64 = 26.0;
const LANE: f64 = 22.0;
const DAY: u64 = 86_400;

pub(crate) async fn history(
    reader: &Reader,
    table: Option<TableName>,
    limit: usize,
) -> Result<String> {
    let commits = Commits::load(reader, table).await?;
    let Commits { all, table, .. } = &commits;
    let shown: Vec<_> = all.iter().rev().take(limit).collect();
    let mut canvas = Canvas::new(
        &format!("History of {}", commits.subject()),
        &format!(
            "{}, newest first, {}",
            share("latest", shown.len(), all.len(), "commit"),
            as_of(reader).await?
        ),
    );
    let mut x = MARGIN + 6.0;
    for class in CLASSES {
        canvas.mark((x, LEGEND), class, class.name());
        canvas.text((x + 12.0, LEGEND), class.name(), MUTED, "start");
        x += 32.0 + width_of(class.name());
    }

    // `None` is the lane of the lake itself: schemas, macros and commits that list no change.
    let lane_of =
        |change: &SnapshotChange| table.as_ref().or(change.table.as_ref()).map(ToString::to_string);
    // Oldest first, which is usually the order of the layers.
    let mut lanes = vec![table.as_ref().map(ToString::to_string)];
    for lane in shown.iter().rev().flat_map(|commit| &commit.changes).map(lane_of) {
        lanes.extend((!lanes.contains(&lane)).then_some(lane));
    }
    let lane_x = |index: usize| MARGIN + LANE * (index as f64 + 0.5);
    let headings: Vec<_> = lanes
        .iter()
        .map(|lane| cut(lane.as_deref().unwrap_or("the lake"), 32))
        .filter(|_| table.is_none())
        .collect();
    let top = LEGEND + 30.0 + 0.8 * headings.iter().map(|text| width_of(text)).fold(0.0, f64::max);
    let (mut bottom, mut rows) = (top, Vec::new());
    for (index, commit) in shown.iter().enumerate() {
        let earlier = all.len().checked_sub(index + 2).map(|place| &all[place]);
        let pause = pause(&commits, earlier, commit);
        rows.push((bottom + ROW / 2.0, commit, pause.clone()));
        bottom += if pause.is_some() { 2.0 * ROW } else { ROW };
    }
    for index in 0..lanes.len() {
        canvas.line((lane_x(index), top), (lane_x(index), bottom), RULE);
        headings
            .get(index)
            .into_iter()
            .for_each(|text| canvas.turned_text((lane_x(index), top - 6.0), text, INK, 55));
    }

    let author = |commit: &Snapshot| {
        cut(commit.author.as_deref().unwrap_or("no author"), 28)
            + if commit.is_amended { " (amended later)" } else { "" }
    };
    let id_x =
        lane_x(lanes.len()) + width_of(&shown.first().map_or(0, |commit| commit.id).to_string());
    let author_x = id_x + 130.0;
    let message_x =
        author_x + 12.0 + shown.iter().map(|commit| width_of(&author(commit))).fold(0.0, f64::max);
    for (y, commit, pause) in rows {
        for (index, lane) in lanes.iter().enumerate() {
            let changes = || commit.changes.iter().filter(|change| lane_of(change) == *lane);
            let class = changes().map(|change| change.class).min();
            let Some(class) =
                class.or((commit.changes.is_empty() && index == 0).then_some(ChangeClass::Other))
            else {
                continue;
            };
            let what: Vec<_> =
                changes().map(|change| format!("{} {}", change.action, change.object)).collect();
            canvas.mark(
                (lane_x(index), y),
                class,
                &format!("Snapshot {}: {}", commit.id, what.join("; ")),
            );
        }
        canvas.text((id_x, y), &commit.id.to_string(), INK, "end");
        canvas.text((id_x + 14.0, y), &minute(commit.time), MUTED, "start");
        canvas.text((author_x, y), &author(commit), MUTED, "start");
        let colour = if commit.message.is_some() { INK } else { MUTED };
        canvas.text(
            (message_x, y),
            &cut(commit.message.as_deref().unwrap_or("no message"), 80),
            colour,
            "start",
        );
        pause.iter().for_each(|text| canvas.text((id_x + 14.0, y + ROW), text, MUTED, "start"));
    }
    canvas.finish()
}

/// Spacing is by order, so a long gap has to be said, and so has one that expiry has made.
fn pause(commits: &Commits, earlier: Option<&Snapshot>, later: &Snapshot) -> Option<String> {
    match commits.expired_between(earlier.map_or(-1, |own| own.id), later.id) {
        0 => {
            let days = later.time.duration_since(earlier?.time).ok()?.as_secs() / DAY;
            (days > 0).then(|| format!("⋮ {} without a commit", count(days, "day")))
        }
        expired => Some(format!("⋮ {} of the lake expired", count(expired, "snapshot"))),
    }
}
