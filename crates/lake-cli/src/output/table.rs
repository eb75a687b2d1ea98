//! Rows as a table for people.

use anstyle::Style;
use lake_engine::arrow::datatypes::Schema;
use unicode_width::UnicodeWidthStr;

/// How many rows are held back to measure the columns. A wider cell after those sticks out.
const MEASURED_ROWS: usize = 10_000;

pub(super) struct Table {
    is_number: Vec<bool>,
    widths: Vec<usize>,
    /// The header and the first rows, until the widths are settled.
    held: Vec<Vec<(String, Style)>>,
}

pub(super) type StyledRow = Vec<(Option<String>, Style)>;

pub(super) fn plain<T>(row: Vec<T>) -> Vec<(T, Style)> {
    row.into_iter().map(|cell| (cell, Style::new())).collect()
}

/// Text with its control characters spelled out, so that data cannot steer a terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

impl Table {
    pub(super) fn new(schema: &Schema) -> Self {
        let fields = || schema.fields().iter();
        Self::with_header(
            fields().map(|field| printable(field.name())).collect(),
            fields().map(|field| field.data_type().is_numeric()).collect(),
        )
    }

    pub(super) fn with_header(header: Vec<String>, is_number: Vec<bool>) -> Self {
        Self { is_number, widths: Vec::new(), held: vec![plain(header)] }
    }

    /// Returns what can be printed so far.
    pub(super) fn add(&mut self, rows: Vec<Vec<Option<String>>>) -> String {
        self.add_styled(rows.into_iter().map(plain).collect())
    }

    pub(super) fn add_styled(&mut self, rows: Vec<StyledRow>) -> String {
        let show = |row: StyledRow| {
            row.iter()
                .map(|(cell, style)| (printable(cell.as_deref().unwrap_or("NULL")), *style))
                .collect()
        };
        let rows = rows.into_iter().map(show);
        if self.held.is_empty() {
            return rows.map(|row: Vec<_>| self.line(&row)).collect();
        }
        self.held.extend(rows);
        if self.held.len() > MEASURED_ROWS { self.release() } else { String::new() }
    }

    pub(super) fn finish(mut self) -> String {
        self.release() + &self.rule(["└", "┴", "┘"])
    }

    fn release(&mut self) -> String {
        let held = std::mem::take(&mut self.held);
        let Some((header, rows)) = held.split_first() else { return String::new() };
        self.widths = (0..header.len())
            .map(|column| held.iter().map(|row| row[column].0.width()).max().unwrap_or(0))
            .collect();
        let top = [self.rule(["┌", "┬", "┐"]), self.line(header), self.rule(["├", "┼", "┤"])];
        top.into_iter().chain(rows.iter().map(|row| self.line(row))).collect()
    }

    fn rule(&self, [left, middle, right]: [&str; 3]) -> String {
        let parts: Vec<_> = self.widths.iter().map(|width| "─".repeat(width + 2)).collect();
        format!("{left}{}{right}\n", parts.join(middle))
    }

    fn line(&self, row: &[(String, Style)]) -> String {
        let mut line = String::new();
        for (((cell, style), width), is_number) in row.iter().zip(&self.widths).zip(&self.is_number)
        {
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            // The empty text has nothing to colour but its padding.
            let (cell, padding) =
                if cell.is_empty() { (&padding, String::new()) } else { (cell, padding.clone()) };
            let cell = if style.is_plain() { cell } else { &format!("{style}{cell}{style:#}") };
            let (first, second) = if *is_number { (&padding, cell) } else { (cell, &padding) };
            line.extend(["│ ", first, second, " "]);
        }
        line + "│\n"
    }
}
