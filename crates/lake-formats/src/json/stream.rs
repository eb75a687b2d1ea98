//! The rows of a JSON file, one at a time.

use lake_spec::{Error, Result};

use super::layout::{KEY_COLUMN, Layout, are_counted};
use super::parser::{Json, Parser};

pub(super) struct Rows {
    parser: Parser,
    layout: Layout,
    is_inside: bool,
    /// For a layout that has to be read whole.
    held: std::vec::IntoIter<Json>,
    /// The keys of the rows, where they lie apart.
    keys: Option<Box<Rows>>,
}

impl Rows {
    pub(super) fn new(mut parser: Parser, layout: &Layout) -> Result<Self> {
        let changed = || Error::invalid("its rows are not in an array");
        let mut held = Vec::new();
        match layout {
            Layout::Values { skipped } => (0..*skipped).try_for_each(|_| parser.skip())?,
            Layout::Items | Layout::Indexed => {}
            Layout::Under(path) => {
                for key in path {
                    parser.enter(b'{')?;
                    while parser.next_key()?.ok_or_else(changed)? != *key {
                        parser.skip()?;
                    }
                }
                parser.enter(b'[')?.then_some(()).ok_or_else(changed)?;
            }
            Layout::Numbered { .. } => drop(parser.enter(b'{')?),
            Layout::Columns => {
                held = transposed(
                    parser
                        .value()
                        .map_err(|error| error.hint("save it with an object for each row"))?,
                )
            }
        }
        Ok(Self {
            parser,
            is_inside: matches!(layout, Layout::Under(_) | Layout::Numbered { .. }),
            layout: layout.clone(),
            held: held.into_iter(),
            keys: None,
        })
    }

    pub(super) fn with_keys(self, keys: Self) -> Self {
        Self { keys: Some(Box::new(keys)), ..self }
    }

    /// Whether its values are 0, 1, 2 and so on.
    pub(super) fn is_a_count(&mut self) -> Result<bool> {
        let mut place = 0_u64;
        while let Some((_, value)) = self.next()? {
            if value.to_text() != place.to_string() {
                return Ok(false);
            }
            place += 1;
        }
        Ok(true)
    }

    /// About the memory that the last row took, unless all are held anyway.
    pub(super) fn row_size(&self) -> usize {
        if matches!(self.layout, Layout::Columns) { 0 } else { self.parser.size }
    }

    /// A row, with the line on which it starts.
    pub(super) fn next(&mut self) -> Result<Option<(usize, Json)>> {
        let mut key =
            self.keys.as_mut().map(|keys| keys.next()).transpose()?.flatten().map(|own| own.1);
        let parser = &mut self.parser;
        match self.layout {
            Layout::Columns => return Ok(self.held.next().map(|row| (1, row))),
            Layout::Values { .. } => {
                // Lines that were cut out of an array keep their commas.
                self.is_inside =
                    if self.is_inside { parser.has_more()? } else { parser.peek()?.is_some() };
            }
            Layout::Under(_) => self.is_inside = self.is_inside && parser.has_next(b']')?,
            Layout::Numbered { has_ids } => {
                let found = if self.is_inside { parser.next_key()? } else { None };
                (self.is_inside, key) =
                    (found.is_some(), found.filter(|_| has_ids).map(Json::Text));
            }
            Layout::Items | Layout::Indexed => loop {
                self.is_inside = self.is_inside && parser.has_next(b']')?;
                if self.is_inside || parser.peek()?.is_none() {
                    break;
                }
                self.is_inside = parser.enter(b'[')?;
                if !self.is_inside {
                    return Err(Error::invalid(format!(
                        "line {} goes on after the array of its rows",
                        parser.line
                    )));
                }
            },
        }
        if !self.is_inside {
            return Ok(None);
        }
        parser.peek()?;
        let (line, mut row) = (parser.line, parser.value()?);
        match (key, &mut row) {
            (Some(key), Json::Object(members)) => members.insert(0, (KEY_COLUMN.into(), key)),
            (Some(key), Json::Array(cells)) => cells.insert(0, key),
            _ => {}
        }
        Ok(Some((line, row)))
    }
}

fn transposed(columns: Json) -> Vec<Json> {
    let Json::Object(columns) = columns else { return Vec::new() };
    let (mut rows, mut places) = (Vec::<Vec<_>>::new(), std::collections::HashMap::new());
    for (name, column) in columns {
        let cells = match column {
            Json::Array(cells) => {
                cells.into_iter().enumerate().map(|(row, cell)| (row.to_string(), cell)).collect()
            }
            Json::Object(cells) => cells,
            _ => Vec::new(),
        };
        for (row, cell) in cells {
            let place = *places.entry(row).or_insert(rows.len());
            rows.resize(rows.len().max(place + 1), Vec::new());
            rows[place].push((name.clone(), cell));
        }
    }
    let mut keys: Vec<_> = places.into_iter().collect();
    keys.sort_unstable_by_key(|own| own.1);
    if !are_counted(keys.iter().map(|own| &own.0)) {
        rows.iter_mut()
            .zip(keys)
            .for_each(|(row, (key, _))| row.insert(0, (KEY_COLUMN.into(), Json::Text(key))));
    }
    rows.into_iter().map(Json::Object).collect()
}
