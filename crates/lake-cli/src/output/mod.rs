//! Rows on standard output, and words on standard error.

mod fitted;
mod listing;
mod marks;
pub(crate) mod progress;
mod save;
mod table;

use std::io::{self, Write};

use futures::TryStreamExt;
use lake_engine::arrow::array::RecordBatch;
use lake_engine::arrow::datatypes::SchemaRef;
use lake_engine::{Commit, RowCounts, Rows, text};

use self::fitted::Fitted;
pub(crate) use self::fitted::MaxRows;
pub(crate) use self::listing::Listing;
use self::marks::Marker;
pub(crate) use self::marks::Marks;
pub(crate) use self::save::{Destination, save};
use self::table::Table;
pub(crate) use self::table::printable;
use crate::failure::{Failure, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Table,
    Csv,
    Tsv,
    Json,
    Jsonl,
    Markdown,
}

#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub(crate) format: Format,
    /// Set to have tables fit the terminal's window.
    pub(crate) fit: Option<MaxRows>,
    /// Set to have a table show changes in colour.
    pub(crate) marks: Option<Marks>,
}

/// Writes a line to standard error. If that is closed there is nobody left to tell.
pub(crate) fn tell(line: impl std::fmt::Display) {
    let line: Vec<_> = line.to_string().split('\n').map(table::printable).collect();
    let _ = writeln!(io::stderr(), "{}", line.join("\n"));
}

pub(crate) fn confirm(commit: &Commit) {
    let author = commit.author().map(|author| format!(" ({author})")).unwrap_or_default();
    let message = commit.message().map(|message| format!(": {message}")).unwrap_or_default();
    let lake = if commit.catalog() == "lake" {
        String::new()
    } else {
        format!(" of {}", commit.catalog())
    };
    commit.events().iter().for_each(tell);
    if commit.changed() {
        tell(format_args!("Committed snapshot {}{lake}{author}{message}", commit.id()));
    } else if commit.events().is_empty() {
        tell("Nothing changed, so no snapshot was made");
    }
}

/// `Inserted 1 row, deleted 2 rows`.
pub(crate) fn counts(RowCounts { inserted, updated, deleted, .. }: RowCounts) -> String {
    let all = [("inserted", inserted), ("updated", updated), ("deleted", deleted)];
    let parts: Vec<_> = all
        .iter()
        .filter(|(_, rows)| *rows > 0)
        .map(|(verb, rows)| format!("{verb} {}", count(rows, "row")))
        .collect();
    match parts.join(", ").split_at_checked(1) {
        Some((first, rest)) => first.to_uppercase() + rest,
        None => "No row changed".into(),
    }
}

pub(crate) fn tell_notes(notes: &[String]) {
    notes.iter().for_each(|note| tell(format_args!("note: {note}")));
}

/// `1 row`, `2 rows`.
pub(crate) fn count(number: impl std::fmt::Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// Prints rows as they come. A reader that has had enough, as `head` does, is no error.
pub(crate) async fn print(mut rows: Rows, style: Style) -> Result {
    // The first batch comes before the header, so that a query that fails at once prints nothing.
    let mut batch = rows.try_next().await?;
    let (mut printer, mut text) = Printer::start(style, rows.schema())?;
    while let Some(next) = batch {
        text += &printer.rows(&next)?;
        if !write(&std::mem::take(&mut text))? {
            return Ok(());
        }
        batch = rows.try_next().await?;
    }
    write(&(text + &printer.finish()?)).map(drop)
}

/// A few rows, as text for a message.
pub(crate) fn as_table(batch: &RecordBatch) -> Result<String> {
    let (mut printer, text) =
        Printer::start(Style { format: Format::Table, fit: None, marks: None }, batch.schema())?;
    Ok(text + &printer.rows(batch)? + &printer.finish()?)
}

/// Prints rows of one column as plain lines, since a plan in a box, or cut short, is of no use.
pub(crate) async fn print_lines(rows: Rows) -> Result {
    for batch in rows.batches().await? {
        let lines = text::cells(&batch)?.into_iter().flatten().flatten();
        write(&lines.map(|line| table::printable(&line) + "\n").collect::<String>())?;
    }
    Ok(())
}

/// Returns whether anyone is still reading.
pub(crate) fn write(text: &str) -> Result<bool> {
    let mut output = io::stdout().lock();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Failure::from(error).context("cannot write to standard output")),
    }
}

enum Printer {
    Table(Table),
    Marked(Table, Marker),
    Fitted(Fitted),
    Delimited(char),
    Json { is_empty: bool },
    JsonLines,
    Markdown,
}

impl Printer {
    fn start(style: Style, schema: SchemaRef) -> Result<(Self, String)> {
        let delimited =
            |separator| Ok((Self::Delimited(separator), text::csv_header(&schema, separator)?));
        match style.format {
            Format::Table if let Some(marks) = style.marks => {
                Ok((Self::Marked(Table::new(&schema), Marker::new(marks)), String::new()))
            }
            Format::Table => {
                let fitted = style.fit.and_then(|max_rows| Fitted::to_window(&schema, max_rows));
                let whole = || Self::Table(Table::new(&schema));
                Ok((fitted.map_or_else(whole, Self::Fitted), String::new()))
            }
            Format::Csv => delimited(','),
            Format::Tsv => delimited('\t'),
            Format::Json => Ok((Self::Json { is_empty: true }, "[".into())),
            Format::Jsonl => Ok((Self::JsonLines, String::new())),
            Format::Markdown => {
                let fields = || schema.fields().iter();
                let rule: String = fields()
                    .map(|f| if f.data_type().is_numeric() { "| --: " } else { "| --- " })
                    .collect();
                Ok((
                    Self::Markdown,
                    format!("{}{rule}|\n", markdown_row(fields().map(|f| Some(f.name().clone())))),
                ))
            }
        }
    }

    fn rows(&mut self, batch: &RecordBatch) -> Result<String> {
        Ok(match self {
            Self::Table(table) => table.add(text::cells(batch)?),
            Self::Marked(table, marker) => table.add_styled(marker.mark(text::cells(batch)?)),
            Self::Fitted(fitted) => {
                fitted.add(batch);
                String::new()
            }
            Self::Delimited(separator) => text::csv_rows(batch, *separator)?,
            Self::Json { is_empty } => {
                let item =
                    |row| format!("{}\n  {row}", if std::mem::take(is_empty) { "" } else { "," });
                text::json_rows(batch)?.into_iter().map(item).collect()
            }
            Self::JsonLines => text::json_rows(batch)?.into_iter().map(|row| row + "\n").collect(),
            Self::Markdown => text::cells(batch)?.into_iter().map(markdown_row).collect(),
        })
    }

    fn finish(self) -> Result<String> {
        Ok(match self {
            Self::Table(table) => table.finish(),
            Self::Marked(mut table, marker) => table.add_styled(marker.finish()) + &table.finish(),
            Self::Fitted(fitted) => fitted.finish()?,
            Self::Json { is_empty } => if is_empty { "]\n" } else { "\n]\n" }.into(),
            Self::Delimited(_) | Self::JsonLines | Self::Markdown => String::new(),
        })
    }
}

fn markdown_row(cells: impl IntoIterator<Item = Option<String>>) -> String {
    let mut row = String::new();
    for cell in cells {
        row.push_str("| ");
        let chars: Vec<_> =
            table::printable(&cell.unwrap_or_else(|| "NULL".into())).chars().collect();
        for (index, c) in chars.iter().enumerate() {
            // An underscore between two letters marks nothing, and column names are full of them.
            let is_in_word = index > 0
                && chars[index - 1].is_alphanumeric()
                && chars.get(index + 1).is_some_and(|c| c.is_alphanumeric());
            if "\\|<>&*`[]~".contains(*c) || (*c == '_' && !is_in_word) {
                row.push('\\');
            }
            row.push(*c);
        }
        row.push(' ');
    }
    row + "|\n"
}
