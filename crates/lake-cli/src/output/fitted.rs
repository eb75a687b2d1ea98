//! Rows as a table that fits the terminal's window.

use std::collections::VecDeque;
use std::io::IsTerminal;

use lake_engine::arrow::array::RecordBatch;
use lake_engine::arrow::datatypes::SchemaRef;
use lake_engine::text;
use terminal_size::{Height, Width, terminal_size_of};
use unicode_width::UnicodeWidthStr;

use super::count;
use super::table::{Table, printable};
use crate::failure::Result;

const GAP: &str = "…";
/// A border and two spaces.
const CELL_FRAME: usize = 3;
/// The lines that are not rows: the statement, borders, header, gap, footer and the next prompt.
const FRAME_LINES: usize = 8;
const MIN_ROWS: usize = 10;
/// Columns are left out rather than cut shorter than this.
const MIN_CUT: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum MaxRows {
    Window,
    Fixed(usize),
}

/// Holds the first and the last rows only, and makes text of no others.
pub(super) struct Fitted {
    schema: SchemaRef,
    width: usize,
    max_rows: usize,
    rows: usize,
    head: Vec<RecordBatch>,
    tail: VecDeque<RecordBatch>,
    tail_rows: usize,
}

impl Fitted {
    /// `None` if the rows do not go to a terminal.
    pub(super) fn to_window(schema: &SchemaRef, max_rows: MaxRows) -> Option<Self> {
        let output = Some(std::io::stdout()).filter(IsTerminal::is_terminal)?;
        let (Width(width), Height(height)) =
            terminal_size_of(output).unwrap_or((Width(80), Height(24)));
        let max_rows = match max_rows {
            MaxRows::Window => usize::from(height).saturating_sub(FRAME_LINES).max(MIN_ROWS),
            MaxRows::Fixed(rows) => rows,
        };
        Some(Self::new(schema.clone(), width.into(), max_rows))
    }

    fn new(schema: SchemaRef, width: usize, max_rows: usize) -> Self {
        let (head, tail) = Default::default();
        Self { schema, width, max_rows, rows: 0, head, tail, tail_rows: 0 }
    }

    pub(super) fn add(&mut self, batch: &RecordBatch) {
        let length = batch.num_rows();
        let first = length.min(self.max_rows.div_ceil(2).saturating_sub(self.rows));
        self.rows += length;
        if first > 0 {
            self.head.push(batch.slice(0, first));
        }
        if length > first {
            self.tail.push_back(batch.slice(first, length - first));
            self.tail_rows += length - first;
        }
        while self.tail_rows > self.max_rows / 2
            && let Some(oldest) = self.tail.pop_front()
        {
            let extra = oldest.num_rows().min(self.tail_rows - self.max_rows / 2);
            self.tail_rows -= extra;
            if extra < oldest.num_rows() {
                self.tail.push_front(oldest.slice(extra, oldest.num_rows() - extra));
            }
        }
    }

    pub(super) fn finish(self) -> Result<String> {
        let fields = self.schema.fields();
        let mut lines = vec![fields.iter().map(|field| field.name().clone()).collect::<Vec<_>>()];
        lines.extend(texts(&self.head)?);
        if self.rows > self.max_rows {
            lines.push(vec![GAP.to_owned(); fields.len()]);
        }
        lines.extend(texts(&self.tail)?);

        lines.iter_mut().flatten().for_each(|cell| *cell = printable(cell));

        let is_number = |column: usize| fields[column].data_type().is_numeric();
        let widths = (0..fields.len()).map(|column| {
            let widest = |lines: &[Vec<String>]| {
                lines.iter().map(|line| line[column].width()).max().unwrap_or(0)
            };
            let full = widest(&lines);
            // Half of a number says nothing.
            let digits = if is_number(column) { widest(&lines[1..]) } else { 0 };
            Widths { least: full.min(MIN_CUT).max(digits), full }
        });
        let slots = layout(&widths.collect::<Vec<_>>(), self.width);

        let mut lines = lines.iter().map(|line| {
            slots.iter().map(|slot| match *slot {
                Some((column, width)) => cut(&line[column], width),
                None => GAP.to_owned(),
            })
        });
        let mut table = Table::with_header(
            lines.next().into_iter().flatten().collect(),
            slots.iter().map(|slot| slot.is_some_and(|(column, _)| is_number(column))).collect(),
        );
        let start = table.add(lines.map(|line| line.map(Some).collect()).collect());
        Ok(format!(
            "{start}{}{}, {}\n",
            table.finish(),
            tally(self.rows, self.max_rows, "row"),
            tally(fields.len(), slots.iter().flatten().count(), "column")
        ))
    }
}

fn texts<'a>(batches: impl IntoIterator<Item = &'a RecordBatch>) -> Result<Vec<Vec<String>>> {
    let mut lines = Vec::new();
    for batch in batches {
        lines.extend(text::cells(batch)?.into_iter().map(|row| {
            row.into_iter().map(|cell| cell.unwrap_or_else(|| "NULL".into())).collect()
        }));
    }
    Ok(lines)
}

fn tally(all: usize, shown: usize, noun: &str) -> String {
    if shown < all { format!("{} ({shown} shown)", count(all, noun)) } else { count(all, noun) }
}

struct Widths {
    least: usize,
    full: usize,
}

/// The columns to show, with their widths. `None` stands for those that are left out.
fn layout(columns: &[Widths], window: usize) -> Vec<Option<(usize, usize)>> {
    let needed: usize = columns.iter().map(|column| column.least + CELL_FRAME).sum();
    let has_gap = needed >= window && columns.len() > 1;
    let mut room = window.saturating_sub(1 + if has_gap { GAP.width() + CELL_FRAME } else { 0 });

    // From both ends in turn, and the first column whatever the room.
    let (mut left, mut right) = (Vec::new(), Vec::new());
    while left.len() + right.len() < columns.len() {
        let fits = |index: &usize| columns[*index].least + CELL_FRAME <= room;
        let (first, last) = (left.len(), columns.len() - 1 - right.len());
        let turns = if left.len() > right.len() { [last, first] } else { [first, last] };
        let next = if left.is_empty() { Some(first) } else { turns.into_iter().find(fits) };
        let Some(index) = next else { break };
        let width = columns[index].least.min(room.saturating_sub(CELL_FRAME).max(1));
        room = room.saturating_sub(width + CELL_FRAME);
        if index == first { &mut left } else { &mut right }.push((index, width));
    }

    // The columns that are cut share what is left.
    while room > 0 {
        let shown = left.iter_mut().chain(&mut right);
        let short = shown.filter(|(index, width)| *width < columns[*index].full);
        let Some((_, width)) = short.min_by_key(|(_, width)| *width) else { break };
        *width += 1;
        room -= 1;
    }
    let gap = (left.len() + right.len() < columns.len()).then_some(None);
    left.into_iter().map(Some).chain(gap).chain(right.into_iter().rev().map(Some)).collect()
}

fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    // Measured as a whole, since a character can change the width of the one before it.
    let ends = text.char_indices().map(|(end, _)| end).take(width.saturating_mul(8));
    let end = ends.take_while(|end| text[..*end].width() < width).last().unwrap_or(0);
    format!("{}{GAP}", &text[..end])
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use lake_engine::arrow::array::{ArrayRef, Int64Array, StringArray};

    use super::*;

    fn numbers(range: std::ops::Range<i64>) -> RecordBatch {
        let array: ArrayRef = Arc::new(Int64Array::from_iter_values(range));
        RecordBatch::try_from_iter([("n", array)]).unwrap()
    }

    fn one_row(cells: &[&str]) -> RecordBatch {
        let column = |(index, cell): (usize, &&str)| {
            (format!("c{index}"), Arc::new(StringArray::from(vec![*cell])) as ArrayRef)
        };
        RecordBatch::try_from_iter(cells.iter().enumerate().map(column)).unwrap()
    }

    fn show(batch: &RecordBatch, width: usize, max_rows: usize) -> String {
        let mut fitted = Fitted::new(batch.schema(), width, max_rows);
        fitted.add(batch);
        fitted.finish().unwrap()
    }

    #[test]
    fn a_long_result_holds_only_its_ends() {
        for size in [1, 2, 3, 50, 300] {
            let mut fitted = Fitted::new(numbers(0..0).schema(), 80, 5);
            for start in (0..300).step_by(size) {
                fitted.add(&numbers(start..start + size as i64));
                let held = fitted.head.iter().chain(&fitted.tail).map(RecordBatch::num_rows);
                assert!(held.sum::<usize>() <= 5);
            }
            let text = fitted.finish().unwrap();
            let cells = text.lines().filter_map(|line| line.split('│').nth(1)).map(str::trim);
            assert_eq!(cells.collect::<Vec<_>>(), ["n", "0", "1", "2", "…", "298", "299"]);
            assert!(text.ends_with("300 rows (5 shown), 1 column\n"), "{text}");
        }
    }

    #[test]
    fn a_result_that_fits_is_whole() {
        let text = show(&numbers(0..5), 80, 5);
        assert!(!text.contains(GAP) && text.ends_with("5 rows, 1 column\n"), "{text}");
        assert!(show(&numbers(0..0), 80, 5).ends_with("0 rows, 1 column\n"));
    }

    #[test]
    fn cells_are_cut_before_the_middle_columns_go() {
        let batch = one_row(&["first", &"x".repeat(100), "last"]);
        assert!(show(&batch, 40, 5).contains("│ first │ xxxxxxxxxxxxxxxxxxxx… │ last │"));
        let narrow = show(&batch, 30, 5);
        assert!(narrow.contains("│ first │ … │ last │"), "{narrow}");
        assert!(narrow.ends_with("1 row, 3 columns (2 shown)\n"), "{narrow}");
    }

    #[test]
    fn no_line_is_wider_than_the_window() {
        let cells = [&"漢字".repeat(30), "a\tb\n", "", &"e\u{301}❤\u{fe0f}".repeat(20), "z"];
        for (columns, width) in (1..=5).flat_map(|columns| (9..200).map(move |w| (columns, w))) {
            let text = show(&one_row(&cells[..columns]), width, 5);
            assert!(text.lines().rev().skip(1).all(|line| line.width() <= width), "{text}");
        }
        assert!(show(&one_row(&cells), 0, 0).ends_with("(1 shown)\n"));
    }
}
