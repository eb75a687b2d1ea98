//! Workbooks. A sheet is copied to a temporary file of delimited text, in which its table is then found as in CSV.

mod cells;
mod package;
mod write;

use std::fs::File;
use std::io::{BufReader, BufWriter, Write};

use calamine::{DataRef, Ods, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsb, Xlsx, XlsxError};
use lake_spec::{Comment, Error, Result, same_name};

use self::cells::Cell;
use self::package::Contents;
pub(crate) use self::write::ExcelWriter;
use crate::input::Input;
use crate::names::count;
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
    fn tables(&mut self) -> Result<Vec<String>> {
        let mut sheets = self.sheets.sheets_metadata().to_vec();
        if sheets.len() > 1 && self.labels()?.is_some() {
            sheets.pop();
        }
        let mut names = Vec::new();
        for sheet in sheets.into_iter().filter(|sheet| {
            sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible
        }) {
            self.each_cell(&sheet.name, |_, _| Ok((names.push(sheet.name.clone()), false).1))?;
        }
        Ok(names)
    }

    fn choose(&mut self, wanted: Option<&str>) -> Result<String> {
        let all = self.sheets.sheet_names();
        let Some(wanted) = wanted else {
            return match &self.tables()?[..] {
                [only] => Ok(only.clone()),
                [] => Err(Error::invalid("its sheets are empty or hidden")
                    .hint(format!("name a hidden one with --sheet: {}", all.join(", ")))),
                names => Err(Error::invalid(format!("it has the sheets {}", names.join(", ")))
                    .hint("choose one with --sheet, or import each with --all-sheets")),
            };
        };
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

    /// Writes a line for each row, and returns the number of columns.
    fn copy(&mut self, sheet: &str, output: &mut impl Write) -> Result<usize> {
        let (mut next, mut width) = ((0, 0), 1);
        self.each_cell(sheet, |place, Cell { text, is_string }| {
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
            (next, width) = ((place.0, place.1 + 1), width.max(place.1 as usize + 1));
            Ok(true)
        })?;
        output.flush()?;
        Ok(width)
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

pub(crate) fn members(input: &Input, options: &ReadOptions) -> Result<Vec<String>> {
    Workbook::open(input, options)?.tables()
}

pub(crate) fn survey(input: &Input, request: &Request, notes: &mut Vec<String>) -> Result<Survey> {
    let mut workbook = Workbook::open(input, request.options)?;
    let sheet = workbook.choose(request.options.member.as_deref())?;
    let in_sheet = |error: Error| error.context(format!("sheet {sheet}"));
    let (file, copy) = tempfile::NamedTempFile::new()?.into_parts();
    let width =
        workbook.copy(&sheet, &mut BufWriter::with_capacity(1 << 16, file)).map_err(in_sheet)?;
    workbook.explain_gaps(&sheet, notes)?;
    let labels = workbook.labels()?.unwrap_or_default();
    drop(workbook);

    let mut survey =
        csv::survey_sheet(&input.beside(copy), width, request, notes).map_err(in_sheet)?;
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
