//! A bar for each commit: inserts and updates upward, and deletes downward.

use std::collections::{HashMap, HashSet};

use lake_engine::{Reader, RowFilter, TableName};

use super::canvas::{AMBER, Canvas, GREEN, INK, LEGEND, MARGIN, MUTED, RED, width_of};
use super::{Commits, as_of, grouped, share};
use crate::failure::Result;
use crate::output::count;

const HEIGHT: f64 = 240.0;
const WIDTH: f64 = 880.0;
/// So that one row shows beside a million.
const LEAST_BAR: f64 = 2.0;

pub(crate) async fn volume(
    reader: &Reader,
    table: Option<TableName>,
    limit: usize,
) -> Result<String> {
    let commits = Commits::load(reader, table).await?;
    let Commits { all, table, .. } = &commits;
    let shown = &all[all.len().saturating_sub(limit)..];
    let mut canvas = Canvas::new(
        &format!("Changed rows of {}", commits.subject()),
        &format!("{}, {}", share("latest", shown.len(), all.len(), "commit"), as_of(reader).await?),
    );
    let kinds = [(GREEN, "inserted"), (AMBER, "updated"), (RED, "deleted")];
    canvas.legend(&kinds);
    let Some((first, last)) = shown.first().zip(shown.last()) else { return canvas.finish() };

    let (mut counts, mut one_sided) = (HashMap::<_, [u64; 3]>::new(), HashSet::new());
    for changes in
        reader.changed_rows(first.id..=last.id, table.clone(), &RowFilter::default()).await?
    {
        one_sided.extend(changes.is_one_sided.then_some(changes.snapshot));
        let [inserted, updated, deleted] = counts.entry(changes.snapshot).or_default();
        *inserted += changes.counts.inserted;
        *updated += changes.counts.updated;
        *deleted += changes.counts.deleted;
    }
    let most_up = counts.values().map(|rows| rows[0] + rows[1]).max().unwrap_or(0);
    let most_down = counts.values().map(|rows| rows[2]).max().unwrap_or(0);
    let length = |rows: u64| match rows {
        0 => 0.0,
        _ => (HEIGHT * rows as f64 / (most_up + most_down) as f64).max(LEAST_BAR),
    };
    let step = (WIDTH / shown.len() as f64).clamp(16.0, 72.0);
    let widest = width_of(&grouped(most_up.max(most_down))).max(width_of(&last.id.to_string()));
    let is_narrow = widest + 4.0 > step;
    let label_room = if is_narrow { widest + 8.0 } else { 18.0 };
    let zero = LEGEND + 24.0 + label_room + length(most_up);
    let ids_y = zero + if most_down > 0 { length(most_down) + label_room } else { 0.0 } + 6.0;
    // A label takes up `label_room` below `y`, or above it.
    let label = |canvas: &mut Canvas, (x, y), text: &str, is_below: bool, colour| match (
        is_narrow, is_below,
    ) {
        (true, true) => canvas.turned_text((x, y + 4.0 + width_of(text)), text, colour, 90),
        (true, false) => canvas.turned_text((x, y - 4.0), text, colour, 90),
        (false, _) => {
            canvas.text((x, y + if is_below { 10.0 } else { -10.0 }), text, colour, "middle")
        }
    };

    for (index, commit) in shown.iter().enumerate() {
        let (x, rows) = (
            MARGIN + step * (index as f64 + 0.5),
            counts.get(&commit.id).copied().unwrap_or_default(),
        );
        let [inserted, updated, deleted] = rows.map(length);
        let tops = [zero - inserted, zero - inserted - updated, zero];
        for (((colour, verb), rows), top) in
            kinds.iter().zip(rows).zip(tops).filter(|own| own.0.1 > 0)
        {
            let title = format!("Snapshot {}: {} {verb}", commit.id, count(grouped(rows), "row"));
            canvas.bar((x - step * 0.35, top), (step * 0.7, length(rows)), colour, &title);
        }
        for (rows, y, is_below) in
            [(rows[0] + rows[1], tops[1], false), (rows[2], zero + deleted, true)]
        {
            if rows > 0 {
                label(&mut canvas, (x, y), &grouped(rows), is_below, INK);
            }
        }
        let star = if one_sided.contains(&commit.id) { "*" } else { "" };
        label(&mut canvas, (x, ids_y), &format!("{}{star}", commit.id), true, MUTED);
    }
    let right = MARGIN + step * shown.len() as f64;
    canvas.line((MARGIN, zero), (right, zero), MUTED);
    canvas.text(((MARGIN + right) / 2.0, ids_y + label_room + 12.0), "snapshot", MUTED, "middle");
    let expired = commits
        .expired_between(if shown.len() < all.len() { first.id - 1 } else { -1 }, last.id + 1);
    let notes = [
    (expired > 0).then(|| format!("Not drawn: {} of the lake.", count(expired, "expired snapshot"))),
    (!one_sided.is_empty()).then(|| "* The snapshot before has expired, so updates may count as inserts, and deletes may be missing.".into()),
];
    for (note, line) in notes.into_iter().flatten().zip(2..) {
        canvas.text((MARGIN, ids_y + label_room + 18.0 * f64::from(line)), &note, MUTED, "start");
    }
    canvas.finish()
}
