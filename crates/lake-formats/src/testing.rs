//! What the tests of the formats share.

use arrow::array::RecordBatch;
use lake_spec::arrow::{schema, to_array};
use lake_spec::{Result, Value};

use crate::{FileWriter, Heading, ReadOptions, Request, Source, WriteOptions, rows};

/// The same 100 made-up rows, as ReadStat writes them without and with compression.
pub(crate) const SAS7BDAT: [&[u8]; 2] = [
    include_bytes!("../fixtures/plain.sas7bdat"),
    include_bytes!("../fixtures/compressed.sas7bdat"),
];

pub(crate) fn values(
    name: &str,
    bytes: &[u8],
    request: &Request,
) -> Result<(Source, Vec<Vec<Value>>)> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join(name), bytes)?;
    let (source, mut all) = (Source::open(&folder.path().join(name), None, request)?, Vec::new());
    for batch in source.batches()? {
        rows::each_row(&batch?, &source.columns, |row| {
            all.push(row.to_vec());
            Ok(())
        })?;
    }
    Ok((source, all))
}

/// A file as lines of text: `name TYPE` for each column, then each row, with `|` between cells.
pub(crate) fn read(
    name: &str,
    bytes: &[u8],
    options: &ReadOptions,
) -> Result<(Source, Vec<String>)> {
    read_as(name, bytes, &Request::new(options))
}

pub(crate) fn read_as(
    name: &str,
    bytes: &[u8],
    request: &Request,
) -> Result<(Source, Vec<String>)> {
    let (source, rows) = values(name, bytes, request)?;
    let header = source
        .columns
        .iter()
        .map(|column| format!("{} {}", column.name, column.sql_type()))
        .collect();
    let cells = rows.iter().map(|row| {
        row.iter()
            .zip(&source.columns)
            .map(|(value, column)| value.to_text(column).unwrap_or("NULL".into()))
            .collect()
    });
    let lines = std::iter::once(header).chain(cells).map(|cells: Vec<_>| cells.join("|")).collect();
    Ok((source, lines))
}

/// The file's bytes, and the writer's notes.
pub(crate) fn write(
    name: &str,
    heading: &Heading,
    rows: &[Vec<Value>],
    options: &WriteOptions,
) -> Result<(Vec<u8>, Vec<String>)> {
    let (folder, columns) = (tempfile::tempdir()?, &heading.columns);
    let mut writer = FileWriter::create(&folder.path().join(name), heading, 1, options)?;
    let arrays = columns
        .iter()
        .enumerate()
        .map(|(place, column)| to_array(rows.iter().map(|row| &row[place]), column));
    writer.write(&RecordBatch::try_new(schema(columns), arrays.collect::<Result<_>>()?)?)?;
    let notes = writer.finish()?;
    Ok((std::fs::read(folder.path().join(name))?, notes))
}
