//! Workbooks. A sheet is copied to a temporary file of delimited text, in which its table is then found as in CSV.

mod cells;
mod package;
mod write;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufReader, BufWriter, Write};

use calamine::{DataRef, Ods, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsb, Xlsx, XlsxError};
use lake_spec::{Comment, Error, Result, count, same_name};

use self::cells::Cell;
use self::package::Contents;
pub(crate) use self::write::ExcelWriter;
use crate::input::Input;
use crate::source::Survey;
use crate::{ReadOptions, Request, csv, limits};

/// The sheet in which we write the labels, and its header.
const LABELS: &str = "Labels";
const LABELS_HEADER: [&str; 3] = ["Sheet", "Column", "Label"];
const MOST_ROWS: u32 = 1 << 20;

type Place = (u32, u32);

struct Workbook {
    sheets: Sheets<BufReader<File>>,
    contents: Contents,
    input: Input,
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::invalid(format!("it is no workbook, or it is damaged or cut short ({error})"))
}

/// `B3`.
fn address((row, column): Place) -> String {
    rust_xlsxwriter::utility::row_col_to_cell(row, u16::try_from(column).unwrap_or(0))
}

impl Workbook {
    fn open(input: &Input, options: &ReadOptions) -> Result<Self> {
        let file = || input.open().map(BufReader::new);
        let is_package = input.start()?.starts_with(b"PK");
        let contents = if is_package {
            package::check(input, options.max_unpacked)?
        } else {
            Contents::default()
        };
        let sheets = match contents {
            Contents { is_binary: true, .. } => Sheets::Xlsb(Xlsb::new(file()?).map_err(damaged)?),
            Contents { is_open_document: true, .. } => {
                Sheets::Ods(Ods::new(file()?).map_err(damaged)?)
            }
            _ => match Xlsx::new(file()?) {
                Err(XlsxError::Password) => {
                    return Err(Error::unsupported("it is protected by a password")
                        .hint("save a copy without one"));
                }
                Err(_) if !is_package => Sheets::Xls(Xls::new(file()?).map_err(damaged)?),
                sheets => Sheets::Xlsx(sheets.map_err(damaged)?),
            },
        };
        Ok(Self { sheets, contents, input: input.clone() })
    }

    /// Calls `visit` on each cell that holds anything, row by row, for as long as that returns true.
    fn each_cell(
        &mut self,
        sheet: &str,
        mut visit: impl FnMut(Place, Cell) -> Result<bool>,
    ) -> Result<()> {
        if let Sheets::Xlsx(workbook) = &mut self.sheets {
            let mut reader = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
            let formats: Vec<_> = reader
                .styles()
                .iter()
                .map(|style| cells::Look::of(style.number_format.as_ref()))
                .collect();
            let mut meter = self.input.meter("Open the sheet", reader.dimensions().end.0.into());
            let mut done = 0;
            while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(damaged)? {
                let (place, value) = (
                    cell.get_position(),
                    Cell::of(&cell.get_value().clone().into(), formats.get(style)),
                );
                if place.0 > done + 1000 {
                    meter.advance((place.0 - std::mem::replace(&mut done, place.0)).into());
                }
                if !value.map_or(Ok(true), |value| visit(place, value))? {
                    break;
                }
            }
            return Ok(());
        }
        let range = self.sheets.worksheet_range(sheet).map_err(damaged)?;
        let (top, left) = range.start().unwrap_or_default();
        for (row, column, value) in range.used_cells() {
            if !Cell::of(value, None)
                .map_or(Ok(true), |value| visit((top + row as u32, left + column as u32), value))?
            {
                break;
            }
        }
        Ok(())
    }

    /// The rows of the sheet of labels, if it has ours.
    fn labels(&mut self) -> Result<Option<Vec<[String; 3]>>> {
        let mut rows = Vec::<[String; 3]>::new();
        if self.sheets.sheet_names().last().is_some_and(|name| name.starts_with(LABELS)) {
            let name = self.sheets.sheet_names().pop().unwrap_or_default();
            self.each_cell(&name, |(row, column), cell| {
                let (row, column) = (row as usize, column as usize);
                let goes_on =
                    column < 3 && row <= rows.len() && (row == 0 || rows[0] == LABELS_HEADER);
                if goes_on {
                    rows.resize(rows.len().max(row + 1), Default::default());
                    rows[row][column] = cell.text;
                }
                Ok(goes_on)
            })?;
        }
        Ok(Some(rows).filter(|rows| rows.first().is_some_and(|header| *header == LABELS_HEADER)))
    }

    /// The sheets that are shown and hold anything.
    fn tables(&mut self, notes: &mut Vec<String>) -> Result<Vec<String>> {
        let mut sheets = self.sheets.sheets_metadata().to_vec();
        if sheets.len() > 1 && self.labels()?.is_some() {
            sheets.pop();
        }
        let (mut names, mut hidden) = (Vec::new(), Vec::new());
        for sheet in sheets.into_iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
            let list =
                if sheet.visible == SheetVisible::Visible { &mut names } else { &mut hidden };
            self.each_cell(&sheet.name, |_, _| Ok((list.push(sheet.name.clone()), false).1))?;
        }
        notes.extend(
            (!hidden.is_empty())
                .then(|| format!("left out what is hidden: {} (see --sheet)", hidden.join(", "))),
        );
        Ok(names)
    }

    /// Whether two of its rows have two cells, as a cover or a page of remarks has not.
    fn has_grid(&mut self, sheet: &str) -> Result<bool> {
        let (mut last, mut rows) = (None, BTreeSet::new());
        self.each_cell(sheet, |(row, _), _| {
            rows.extend(last.replace(row).filter(|last| *last == row));
            Ok(rows.len() < 2)
        })?;
        Ok(rows.len() == 2)
    }

    /// The one sheet that can be meant.
    fn only_table(&mut self, notes: &mut Vec<String>) -> Result<String> {
        let names = self.tables(notes)?;
        let (mut grids, mut others) = (Vec::new(), Vec::new());
        for name in &names {
            if names.len() == 1 || self.has_grid(name)? { &mut grids } else { &mut others }
                .push(name.clone());
        }
        match grids.pop().filter(|_| grids.is_empty()) {
            Some(only) => {
                notes.extend((!others.is_empty()).then(|| {
                    format!(
                        "read the sheet {only}, and left out {} (see --sheet)",
                        others.join(", ")
                    )
                }));
                Ok(only)
            }
            None if names.is_empty() => Err(Error::invalid("its sheets are empty or hidden").hint(
                format!("name a hidden one with --sheet: {}", self.sheets.sheet_names().join(", ")),
            )),
            None => Err(Error::invalid(format!("it has the sheets {}", names.join(", ")))
                .hint("choose one with --sheet, or import each with --all-sheets")),
        }
    }

    fn choose(&mut self, wanted: Option<&str>, notes: &mut Vec<String>) -> Result<String> {
        let Some(wanted) = wanted else { return self.only_table(notes) };
        let all = self.sheets.sheet_names();
        let by_number = || all.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
        let found = all
            .iter()
            .find(|name| name.trim().to_lowercase() == wanted.trim().to_lowercase())
            .or_else(by_number);
        found.cloned().ok_or_else(|| {
            Error::invalid(format!("it has no sheet {wanted}"))
                .hint(format!("its sheets are {}", all.join(", ")))
        })
    }

    /// Writes a line for each row, and says of each column whether it is declared to be text.
    fn copy(&mut self, sheet: &str, output: &mut impl Write) -> Result<Vec<bool>> {
        let (mut next, mut declared) = ((0, 0), vec![false]);
        self.each_cell(sheet, |place, Cell { text, is_string, is_declared }| {
            if place < next || place.0 >= MOST_ROWS || place.1 as usize >= limits::COLUMNS {
                return Err(damaged(format!("cell {} is out of place", address(place))));
            }
            let commas =
                if place.0 > next.0 { place.1 } else { place.1 - next.1.saturating_sub(1) };
            write!(
                output,
                "{}{}",
                "\n".repeat((place.0 - next.0) as usize),
                ",".repeat(commas as usize)
            )?;
            match is_string {
                true => write!(output, "\"{}\"", text.replace('"', "\"\""))?,
                false => output.write_all(text.as_bytes())?,
            }
            next = (place.0, place.1 + 1);
            declared.resize(declared.len().max(next.1 as usize), false);
            declared[place.1 as usize] |= is_declared;
            Ok(true)
        })?;
        output.flush()?;
        Ok(declared)
    }

    /// What shows in a spreadsheet, and is NULL here.
    fn explain_gaps(&mut self, sheet: &str, notes: &mut Vec<String>) -> Result<()> {
        let Sheets::Xlsx(workbook) = &mut self.sheets else { return Ok(()) };
        if self.contents.has_merged_cells {
            let mut merged = workbook.merge_cells_by_sheet_name(sheet).map_err(damaged)?;
            merged.retain(|cells| cells.end.0 > cells.start.0);
            let first = merged
                .first()
                .map(|cells| format!("{}:{}", address(cells.start), address(cells.end)));
            notes.extend(first.map(|first| format!("cells are merged across rows in {}, such as {first}, and only the first of those has the value", count(merged.len(), "place"))));
        }
        if self.contents.has_formulas {
            let mut reader = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
            while let Some(cell) = reader.next_cell_with_formula().map_err(damaged)? {
                if cell.formula.is_some() && cell.value == DataRef::Empty {
                    notes.push(format!("formulas such as that in {} have no stored result, and were read as NULL; open the workbook in a spreadsheet and save it", address(cell.pos)));
                    break;
                }
            }
        }
        Ok(())
    }
}

pub(crate) fn members(
    input: &Input,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<Vec<String>> {
    Workbook::open(input, options)?.tables(notes)
}

pub(crate) fn survey(input: &Input, request: &Request, notes: &mut Vec<String>) -> Result<Survey> {
    let mut workbook = Workbook::open(input, request.options)?;
    let sheet = workbook.choose(request.options.member.as_deref(), notes)?;
    let in_sheet = |error: Error| error.context(format!("sheet {sheet}"));
    let (file, copy) = tempfile::NamedTempFile::new()?.into_parts();
    let declared =
        workbook.copy(&sheet, &mut BufWriter::with_capacity(1 << 16, file)).map_err(in_sheet)?;
    workbook.explain_gaps(&sheet, notes)?;
    let labels = workbook.labels()?.unwrap_or_default();
    drop(workbook);

    let mut survey =
        csv::survey_sheet(&input.beside(copy), &declared, request, notes).map_err(in_sheet)?;
    for [_, column, label] in
        labels.into_iter().skip(1).filter(|row| row[0] == sheet && !row[2].is_empty())
    {
        match survey.columns.iter_mut().find(|own| same_name(&own.name, &column)) {
            Some(column) => column.comment = Comment::Own(Some(label)),
            None if column.is_empty() => survey.label = Some(label),
            None => {}
        }
    }
    Ok(survey)
}

#[cfg(test)]
mod tests;
