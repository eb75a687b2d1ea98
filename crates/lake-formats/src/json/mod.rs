//! JSON and JSON Lines. `layout` finds the rows, `shape` their columns, and `dataset` is CDISC's form.

mod dataset;
mod layout;
mod parser;
mod shape;
mod stream;
mod write;

use std::io::Read;
use std::sync::Arc;

use encoding_rs::Encoding;
use lake_spec::{Error, Result, count};

use self::layout::{KEY_COLUMN, Layout};
use self::parser::{Json, Parser};
use self::shape::Fields;
use self::stream::Rows;
pub(crate) use self::write::{DatasetWriter, JsonWriter};
use crate::input::Input;
use crate::source::Survey;
use crate::{Request, rows, text};

#[derive(Clone)]
struct Document {
    input: Input,
    encoding: &'static Encoding,
    layout: Layout,
}

impl Document {
    fn parser(&self, file: impl Read + Send + 'static) -> Parser {
        Parser::new(text::decoded(file, self.encoding), self.encoding)
    }

    fn index(&self) -> Result<Rows> {
        Rows::new(self.parser(self.input.open()?), &Layout::Under(vec!["index".into()]))
    }

    fn rows_of(&self, parser: Parser) -> Result<Rows> {
        match self.layout {
            Layout::Indexed => {
                Ok(Rows::new(parser, &Layout::Under(vec!["data".into()]))?.with_keys(self.index()?))
            }
            _ => Rows::new(parser, &self.layout),
        }
    }

    fn rows(&self) -> Result<Rows> {
        self.rows_of(self.parser(self.input.open()?))
    }

    fn rows_metered(&self) -> Result<Rows> {
        self.rows_of(self.parser(self.input.open_metered("Check")?))
    }
}

pub(crate) fn survey(
    input: &Input,
    is_lines: bool,
    request: &Request,
    notes: &mut Vec<String>,
) -> Result<Survey> {
    let options = request.options;
    let encoding = text::encoding_of(input, options.encoding.as_deref(), notes)?;
    let parser =
        Parser::new(text::decoded(input.open_metered("Find the rows")?, encoding), encoding);
    let outline = layout::outline(parser, is_lines, options.member.as_deref(), notes)?;
    let mut document = Document { input: input.clone(), encoding, layout: outline.layout.clone() };
    if outline.is_dataset() {
        return dataset::survey(document, &outline.around, notes);
    }

    if matches!(document.layout, Layout::Indexed) && document.index()?.is_a_count()? {
        document.layout = Layout::Under(vec!["data".into()]);
    }
    if options.date_format.is_some() || options.decimal.is_some() {
        notes.push("--date-format and --decimal do not apply to JSON".into());
    }

    // Rows that are arrays have their names beside them, or in the first.
    let mut rows = document.rows_metered()?;
    let (mut first, mut skipped) = (rows.next()?, 0);
    let name = |column: &Json| column.get("name").unwrap_or(column).to_text();
    let keys: Vec<String> = match (outline.around.get("columns"), &first) {
        (Some(Json::Array(columns)), _) => matches!(document.layout, Layout::Indexed)
            .then(|| KEY_COLUMN.into())
            .into_iter()
            .chain(columns.iter().map(name))
            .collect(),
        (_, Some((_, Json::Array(cells)))) => {
            let has_header =
                options.header.unwrap_or(cells.iter().all(|cell| matches!(cell, Json::Text(_))));
            notes.extend((has_header && options.header.is_none()).then(|| {
                "its first array was read as the names of the columns (see --header)".into()
            }));
            skipped = usize::from(has_header);
            cells
                .iter()
                .enumerate()
                .map(|(place, cell)| if has_header { name(cell) } else { format!("column{place}") })
                .collect()
        }
        _ => Vec::new(),
    };
    let keys = crate::names::distinct(&keys.into_iter().enumerate().collect::<Vec<_>>(), notes);
    if skipped > 0 {
        first = rows.next()?;
    }
    let (mut fields, mut total) = (Fields::default(), 0);
    fields.see(0, keys.iter().map(|key| (key.as_str(), &Json::Null)), true)?;
    while let Some((line, row)) = first {
        fields.see(line, members(&row, &keys, line)?, true)?;
        (first, total) = (rows.next()?, total + 1);
    }
    if total == 0 && fields.is_empty() {
        fields.see(
            0,
            request.expected.iter().map(|column| (column.name.as_str(), &Json::Null)),
            true,
        )?;
    }
    if fields.is_empty() {
        return Err(Error::invalid("it has no keys, and so no columns"));
    }
    let (columns, plan) = fields.finish(Some(request), notes)?;
    let guesses =
        fields.guesses(&columns).filter(|own| request.settled(&own.name).is_none()).collect();
    let shared = Arc::new((plan, keys, columns.clone()));
    let reader = move || {
        let (mut rows, shared) = (document.rows()?, Arc::clone(&shared));
        (0..skipped).try_for_each(|_| rows.next().map(drop))?;
        Ok(rows::batched(shared.2.clone(), move |columns, values| {
            let Some((line, row)) = rows.next()? else { return Ok(None) };
            let row = shared
                .0
                .members(members(&row, &shared.1, line)?, columns)
                .map_err(|error| error.context(format!("line {line}")))?;
            values.iter_mut().zip(row).for_each(|(values, value)| values.push(value));
            Ok(Some(rows.row_size()))
        }))
    };
    Ok(Survey { columns, guesses, label: None, rows: total, reader: Box::new(reader) })
}

/// `keys` are those of a row that is an array.
fn members<'a>(row: &'a Json, keys: &'a [String], line: usize) -> Result<Vec<(&'a str, &'a Json)>> {
    match row {
        Json::Object(members) => {
            Ok(members.iter().map(|(key, value)| (key.as_str(), value)).collect())
        }
        Json::Array(cells) if !keys.is_empty() => check_width(cells, keys.len(), line)
            .map(|()| keys.iter().map(String::as_str).zip(cells).collect()),
        Json::Null => Ok(Vec::new()),
        _ => Err(Error::invalid(format!(
            "line {line} has {}, where a row is due",
            crate::names::quoted(&row.to_text())
        ))
        .hint("each row must be an object")),
    }
}

fn check_width(cells: &[Json], width: usize, line: usize) -> Result<()> {
    match cells.len() == width {
        true => Ok(()),
        false => Err(Error::invalid(format!(
            "a row on line {line} has {}, where the table has {}",
            count(cells.len(), "value"),
            count(width, "column")
        ))),
    }
}

#[cfg(test)]
mod tests;
