//! Finds a table's columns in one data file: by field id, by name mapping, or in its path.

use lake_catalog::{DataFile, MappedField};
use lake_spec::{
    Column, ColumnId, ColumnType, ROW_ID_FIELD, ROW_ID_NAME, SNAPSHOT_ID_FIELD, SNAPSHOT_ID_NAME,
    Value, WRITTEN_BY_FIELD, same_name, sql_name,
};
use percent_encoding::percent_decode_str;

use super::spec::{PartId, ScanColumn, ScanSpec, Virtual};
use crate::{Error, Result};

/// Where the values of one column come from.
#[derive(Clone)]
pub(super) enum Origin {
    /// The file's top-level column at this index, to be cast to the column.
    Stored(usize, Column),
    Constant(Value, Column),
    /// Each row's position in the file, plus this.
    Position(i64),
    /// The snapshot under which the change feed lists each row.
    ChangedAt,
    /// The snapshot that ended it.
    EndedAt,
}

/// Gives a file's columns the ids of the table's.
pub(super) fn identify(columns: &mut [Column], file: &DataFile) -> Result<()> {
    if let Some(mapping) = &file.mapping {
        columns
            .iter_mut()
            .for_each(|column| column.walk_mut(&mut |column| column.id = ColumnId::NONE));
        return apply_mapping(columns, mapping);
    }
    for column in columns.iter_mut().filter(|column| column.id == ColumnId::NONE) {
        match column.name.as_str() {
            ROW_ID_NAME => column.id = ROW_ID_FIELD,
            SNAPSHOT_ID_NAME => column.id = SNAPSHOT_ID_FIELD,
            _ => return Err(no_field_id(column)),
        }
    }
    Ok(())
}

fn no_field_id(column: &Column) -> Error {
    Error::corrupt(format!(
        "its column {} has no field id, and the catalog has no name mapping for it",
        sql_name(&column.name)
    ))
}

fn apply_mapping(columns: &mut [Column], mapping: &[MappedField]) -> Result<()> {
    for field in mapping.iter().filter(|field| !field.is_partition) {
        let exact = columns.iter().position(|column| column.name == field.name);
        let index = exact
            .or_else(|| columns.iter().position(|column| same_name(&column.name, &field.name)));
        let missing = || {
            Error::corrupt(format!(
                "it lacks the column {} that its name mapping lists",
                sql_name(&field.name)
            ))
        };
        map_column(&mut columns[index.ok_or_else(missing)?], field)?;
    }
    Ok(())
}

fn map_column(column: &mut Column, field: &MappedField) -> Result<()> {
    column.id = field.target;
    match column.column_type {
        ColumnType::Struct => apply_mapping(&mut column.children, &field.children),
        // Writers call the members of lists and maps by many names.
        _ => column
            .children
            .iter_mut()
            .zip(&field.children)
            .try_for_each(|(child, field)| map_column(child, field)),
    }
}

pub(super) fn origin(
    wanted: &ScanColumn,
    spec: &ScanSpec,
    columns: &[Column],
    file: &DataFile,
) -> Result<Origin> {
    let stored =
        |id, column: Column| Some(Origin::Stored(columns.iter().position(|c| c.id == id)?, column));
    Ok(match wanted {
        ScanColumn::Stored(column) => {
            if file.mapping.is_none() {
                check_field_ids(columns.iter().filter(|stored| stored.id == column.id))?;
            }
            let mut mapping = file.mapping.iter().flat_map(|mapping| mapping.iter());
            match (
                stored(column.id, column.clone()),
                mapping.find(|f| f.is_partition && f.target == column.id),
            ) {
                (Some(origin), _) => origin,
                (None, Some(field)) => {
                    let missing =
                        || Error::corrupt(format!("its path has no folder {}=…", field.name));
                    let (_, value) =
                        hive_value(&file.path, &field.name, column).ok_or_else(missing)?;
                    Origin::Constant(value?, column.clone())
                }
                (None, None) => Origin::Constant(column.initial_value()?, column.clone()),
            }
        }
        // An embedded column wins: the catalog's `row_id_start` then means nothing.
        ScanColumn::Virtual(id @ Virtual::LastingId) if file.begin_snapshot.is_none() => {
            stored(ROW_ID_FIELD, id.column()).unwrap_or(Origin::Constant(Value::Null, id.column()))
        }
        ScanColumn::Virtual(id @ (Virtual::RowId | Virtual::LastingId)) => {
            (stored(ROW_ID_FIELD, id.column()))
                .or(file.row_id_start.map(Origin::Position))
                .ok_or_else(|| Error::corrupt("neither the file nor the catalog has its row ids"))?
        }
        ScanColumn::Virtual(Virtual::SnapshotId) if spec.feed.is_some() => Origin::ChangedAt,
        ScanColumn::Virtual(Virtual::EndedAt) if spec.feed.is_some() => Origin::EndedAt,
        ScanColumn::Virtual(id @ Virtual::EndedAt) => Origin::Constant(Value::Null, id.column()),
        ScanColumn::Virtual(id @ (Virtual::SnapshotId | Virtual::WrittenBy)) => {
            stored(WRITTEN_BY_FIELD, id.column())
                .or_else(|| stored(SNAPSHOT_ID_FIELD, id.column()))
                .unwrap_or_else(|| {
                    Origin::Constant(
                        file.begin_snapshot.map_or(Value::Null, |id| Value::Integer(id.0.into())),
                        id.column(),
                    )
                })
        }
        ScanColumn::Virtual(name @ Virtual::Filename) => {
            Origin::Constant(Value::Text(file.path.clone()), name.column())
        }
        ScanColumn::Virtual(part @ Virtual::Part) => {
            Origin::Constant(Value::Integer(PartId::of(file.id).0.into()), part.column())
        }
        ScanColumn::Virtual(Virtual::FileRowNumber | Virtual::Position) => Origin::Position(0),
    })
}

/// A struct's field without an id would be taken for one that the file lacks.
fn check_field_ids<'a>(columns: impl Iterator<Item = &'a Column>) -> Result<()> {
    let structs =
        columns.flat_map(Column::walk).filter(|column| column.column_type == ColumnType::Struct);
    let unknown =
        structs.flat_map(|column| &column.children).find(|field| field.id == ColumnId::NONE);
    unknown.map_or(Ok(()), |field| Err(no_field_id(field)))
}

/// The `name=value` folder of a path: the name as it is spelled there, and the value.
pub(crate) fn hive_value(
    path: &str,
    name: &str,
    column: &Column,
) -> Option<(String, Result<Value>)> {
    let decode = |text| percent_decode_str(text).decode_utf8().map(String::from).ok();
    let folders = path.rsplit(['/', '\\']).skip(1).filter_map(|folder| folder.split_once('='));
    let mut named = folders.filter(|(key, _)| {
        same_name(key, name) || decode(*key).is_some_and(|key| same_name(&key, name))
    });
    let (key, value) = named.next()?;
    let value = match decode(value)?.as_str() {
        "__HIVE_DEFAULT_PARTITION__" => Ok(Value::Null),
        text if same_name(text, "NULL") => Ok(Value::Null),
        "" if column.column_type != ColumnType::Varchar => Ok(Value::Null),
        text => folder_value(text, column),
    };
    Some((key.into(), value))
}

fn folder_value(text: &str, column: &Column) -> Result<Value> {
    match Value::parse_scalar(text, &ColumnType::Boolean) {
        // The column may have been widened since the file was registered.
        Some(flag) if column.column_type.is_integer() && text.len() > 1 => {
            Ok(flag.cast(&ColumnType::Boolean, &column.column_type)?)
        }
        _ => Ok(Value::parse(text, column)?),
    }
}
