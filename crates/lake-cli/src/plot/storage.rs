//! A bar for each table: the bytes of its data files, and of its delete files.

use std::cmp::Reverse;

use lake_engine::{Reader, TableName, TableSummary};

use super::canvas::{BLUE, Canvas, INK, LEGEND, MARGIN, MUTED, RED, cut, width_of};
use super::{as_of, grouped, share, size};
use crate::failure::Result;
use crate::output::count;

const ROW: f64 = 26.0;
const LONGEST_BAR: f64 = 400.0;
const LEAST_BAR: f64 = 2.0;

pub(crate) async fn storage(
    reader: &Reader,
    table: Option<TableName>,
    limit: usize,
) -> Result<String> {
    let mut tables = reader.tables().await?;
    tables.retain(|table| !table.is_view);
    if let Some(table) = table {
        // This one refuses a view.
        reader.files(&table).await?;
        let name = reader.describe(table).await?.name;
        tables.retain(|table| table.name == name);
    }
    tables.sort_by_key(|table| Reverse(table.bytes));
    let (all, total) = (tables.len(), tables.iter().filter_map(|table| table.bytes).sum::<i64>());
    tables.truncate(limit);
    let mut canvas = Canvas::new(
        "Storage",
        &format!(
            "{}, {} in all, {}",
            share("largest", tables.len(), all, "table"),
            size(total as f64),
            as_of(reader).await?
        ),
    );
    canvas.legend(&[(BLUE, "data files"), (RED, "delete files")]);

    let name = |table: &TableSummary| cut(&table.name.to_string(), 48);
    let left =
        MARGIN + 10.0 + tables.iter().map(|table| width_of(&name(table))).fold(0.0, f64::max);
    let largest = tables.first().and_then(|table| table.bytes).unwrap_or(0) as f64;
    for (index, table) in tables.iter().enumerate() {
        let (mut x, y) = (left, LEGEND + 34.0 + ROW * index as f64);
        canvas.text((left - 10.0, y), &name(table), INK, "end");
        let [bytes, deletes] =
            [table.bytes, table.delete_bytes].map(|bytes| bytes.unwrap_or(0) as f64);
        let (files, delete_files) = (table.files.unwrap_or(0), table.delete_files.unwrap_or(0));
        let mut words = Vec::new();
        for (bytes, files, colour, noun) in
            [(bytes - deletes, files, BLUE, "file"), (deletes, delete_files, RED, "delete file")]
        {
            if files > 0 {
                let mean = if files > 1 {
                    format!(" of {} on average", size(bytes / files as f64))
                } else {
                    String::new()
                };
                let text =
                    format!("{} in {}{mean}", size(bytes), count(grouped(files as u64), noun));
                let length = (LONGEST_BAR * bytes / largest).max(LEAST_BAR);
                canvas.bar(
                    (x, y - 8.0),
                    (length, 16.0),
                    colour,
                    &format!("{}: {text}", table.name),
                );
                x += length;
                words.push(text);
            }
        }
        let inlined = table.inlined_rows.filter(|rows| *rows > 0);
        words.extend(
            inlined.map(|rows| format!("{} inlined", count(grouped(rows.unsigned_abs()), "row"))),
        );
        words.extend((files == 0).then(|| "no files".into()));
        canvas.text((if files > 0 { x + 8.0 } else { x }, y), &words.join("; "), MUTED, "start");
    }
    canvas.finish()
}
