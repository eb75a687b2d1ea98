//! Reads CDISC Dataset-JSON 1.1, whose columns are declared.

use std::sync::Arc;

use lake_spec::{Attributes, Column, ColumnType, Comment, Error, Result, Value, count, sql_name};

use super::parser::Json;
use super::{Document, check_width};
use crate::infer::ungrouped;
use crate::names::quoted;
use crate::rows;
use crate::source::Survey;

const MOST_DIGITS: usize = 38;

fn text(object: &Json, key: &str) -> Option<String> {
    object
        .get(key)
        .filter(|value| **value != Json::Null)
        .map(Json::to_text)
        .filter(|text| !text.is_empty())
}

fn declared(json: &Json) -> Result<Column> {
    let name =
        text(json, "name").ok_or_else(|| Error::invalid("one of its columns has no name"))?;
    let data_type = text(json, "dataType").unwrap_or_default();
    // Without that, a date is text, and may be partial.
    let is_numeric = text(json, "targetDataType").is_some_and(|target| target == "integer");
    let column_type = match data_type.as_str() {
        "date" if is_numeric => ColumnType::Date,
        "datetime" if is_numeric => ColumnType::TIMESTAMP,
        "time" if is_numeric => ColumnType::Time,
        "string" | "URI" | "date" | "datetime" | "time" => ColumnType::Varchar,
        "integer" => ColumnType::Int64,
        "float" | "double" => ColumnType::Float64,
        "decimal" => ColumnType::Decimal { precision: MOST_DIGITS as u8, scale: 0 },
        "boolean" => ColumnType::Boolean,
        other => {
            return Err(Error::invalid(format!(
                "column {} has the unknown dataType {}",
                sql_name(&name),
                quoted(other)
            )));
        }
    };
    let number = |key| text(json, key).and_then(|text| text.parse().ok());
    let attributes = Attributes {
        format: text(json, "displayFormat"),
        length: number("length"),
        item_oid: text(json, "itemOID"),
        data_type: Some(data_type),
        key_sequence: number("keySequence"),
        ..Attributes::default()
    };
    let comment = text(json, "label").map_or(Comment::Unset, |label| Comment::Own(Some(label)));
    Ok(Column { comment, attributes: attributes.if_any(), ..Column::new(name, column_type) })
}

/// `None` if it is missing.
fn cell_text(cell: &Json, column: &Column) -> Option<String> {
    let text = Some(cell)
        .filter(|cell| **cell != Json::Null)
        .map(|cell| if let Json::Number(text) = cell { text.clone() } else { cell.to_text() })?;
    match column.column_type {
        ColumnType::Varchar => Some(text),
        // A decimal may have commas between its thousands.
        ColumnType::Decimal { .. } if let Some(plain) = ungrouped(&text) => Some(plain),
        _ => Some(text).filter(|text| !text.is_empty()),
    }
}

fn cells(row: Json, width: usize, line: usize) -> Result<Vec<Json>> {
    let Json::Array(cells) = row else {
        return Err(Error::invalid(format!("a row on line {line} is not an array")));
    };
    check_width(&cells, width, line).map(|()| cells)
}

pub(super) fn survey(document: Document, around: &Json, notes: &mut Vec<String>) -> Result<Survey> {
    let version = text(around, "datasetJSONVersion").unwrap_or_default();
    let Some(Json::Array(declarations)) =
        around.get("columns").filter(|_| version == "1.1" || version.starts_with("1.1."))
    else {
        return Err(Error::unsupported(format!(
            "it is Dataset-JSON {version} or has no columns, and only version 1.1 is read"
        )));
    };
    let mut columns = declarations.iter().map(declared).collect::<Result<Vec<_>>>()?;
    if columns.is_empty() {
        return Err(Error::invalid("its dataset has no columns"));
    }
    // For each decimal, its digits before and after the point.
    let (mut digits, mut rows, mut total) =
        (vec![(0, 0); columns.len()], document.rows_metered()?, 0);
    while let Some((line, row)) = rows.next()? {
        total += 1;
        for ((column, digits), cell) in
            columns.iter_mut().zip(&mut digits).zip(cells(row, declarations.len(), line)?)
        {
            let Some(text) = Some(&cell)
                .filter(|_| column.column_type != ColumnType::Varchar)
                .and_then(|cell| cell_text(cell, column))
            else {
                continue;
            };
            if let ColumnType::Decimal { .. } = column.column_type {
                let (whole, fraction) =
                    text.trim_start_matches(['-', '0']).split_once('.').unwrap_or((&text, ""));
                *digits = (digits.0.max(whole.len()), digits.1.max(fraction.len()));
                let scale = digits.1.min(MOST_DIGITS) as u8;
                column.column_type = ColumnType::Decimal { precision: MOST_DIGITS as u8, scale };
            }
            if digits.0 + digits.1 > MOST_DIGITS || Value::parse_exactly(&text, column).is_err() {
                let is_fraction = column.column_type == ColumnType::Int64
                    && text.contains('.')
                    && text.parse::<f64>().is_ok();
                column.column_type =
                    if is_fraction { ColumnType::Float64 } else { ColumnType::Varchar };
                notes.push(format!(
                    "column {} is {}, though declared otherwise, because of {} in row {total}",
                    sql_name(&column.name),
                    column.sql_type(),
                    quoted(&text)
                ));
            }
        }
    }
    if let Some(stated) = text(around, "records").filter(|stated| stated.parse() != Ok(total)) {
        return Err(Error::invalid(format!(
            "it has {}, where its header says {stated}",
            count(total, "row")
        ))
        .hint("the file may be cut short"));
    }
    notes.extend(around.get("studyOID").map(|_| "the lake keeps the OIDs of its columns, but not those of the study, the file and the dataset".into()));
    let shared = Arc::new(columns.clone());
    let reader = move || {
        let mut rows = document.rows()?;
        Ok(rows::batched(shared.to_vec(), move |columns, values| {
            let Some((line, row)) = rows.next()? else { return Ok(None) };
            for ((column, values), cell) in
                columns.iter().zip(values).zip(cells(row, columns.len(), line)?)
            {
                let value = cell_text(&cell, column)
                    .map_or(Ok(Value::Null), |text| Value::parse_exactly(&text, column));
                values.push(value.map_err(|error| {
                    error.context(format!("line {line}, column {}", sql_name(&column.name)))
                })?);
            }
            Ok(Some(rows.row_size()))
        }))
    };
    Ok(Survey {
        columns,
        guesses: Vec::new(),
        label: text(around, "label"),
        rows: total,
        reader: Box::new(reader),
    })
}
