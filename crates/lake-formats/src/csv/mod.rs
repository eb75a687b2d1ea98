//! Delimited text. A first pass over the whole file finds the types, so no late row can surprise.

mod dialect;
mod infer;
mod records;
mod write;

use arrow::array::RecordBatch;
use lake_spec::arrow::{schema, to_array};
use lake_spec::{Column, ColumnType, Error, Result, Value, quote_text, same_name, sql_name};

use self::dialect::Dialect;
use self::infer::{Inference, is_missing};
use self::records::{Record, Records};
pub use self::write::CsvWriter;
use crate::input::Input;
use crate::source::{Batches, Reader, Survey};
use crate::{BATCH_ROWS, ReadOptions};

#[derive(Debug, Clone)]
struct CsvReader {
    dialect: Dialect,
    has_header: bool,
    /// How many fields a row must have.
    width: usize,
    decimal_commas: Vec<bool>,
}

pub(crate) fn survey(
    input: &Input,
    usual: u8,
    options: &ReadOptions,
    expected: &[Column],
) -> Result<Survey> {
    let mut notes = Vec::new();
    let dialect = Dialect::detect(input, usual, options, &mut notes)?;
    let mut records = dialect.records(input)?;
    let first = first_record(&mut records)?;
    dialect.check_decoded(&first)?;
    let has_header = options.header != Some(false);

    let mut inferences = vec![Inference::default(); first.len()];
    // Separators at the end of every line make no columns.
    let mut width = if has_header { first.filled_len().max(1) } else { first.len() };
    let (mut record, mut shortest, mut empty_rows) = (first.clone(), first.clone(), 0);
    let mut more = !has_header || records.read(&mut record)?;
    while more {
        if !record.is_blank() {
            dialect.check_decoded(&record)?;
            let filled = record.filled_len();
            if filled > first.len() {
                return Err(wrong_width(&record, first.len()));
            }
            if record.len() < shortest.len() {
                shortest = record.clone();
            }
            width = width.max(filled);
            empty_rows += usize::from(filled == 0 && first.len() > 1);
            for (inference, text) in inferences.iter_mut().zip(record.fields()) {
                inference.see(record.line, text.unwrap_or_default());
            }
        }
        more = records.read(&mut record)?;
    }
    if shortest.len() < width {
        return Err(wrong_width(&shortest, width));
    }
    if empty_rows > 0 {
        notes.push(format!(
            "{empty_rows} of its rows hold only separators, and were read as rows of NULLs"
        ));
    }
    inferences.truncate(width);
    Inference::settle_points(&mut inferences, dialect.separator);
    let names = column_names(&first, width, has_header, &mut notes);
    let find_expected = |name: &str| expected.iter().find(|column| same_name(&column.name, name));
    if options.header.is_none() && names.iter().any(|name| find_expected(name).is_none()) {
        check_is_header(&first, &inferences)?;
    }

    for (name, inference) in names.iter().zip(&inferences) {
        let is_number = find_expected(name).is_some_and(|known| known.column_type.is_numeric());
        if let Some((line, value)) = inference.doubtful_point().filter(|_| is_number) {
            return Err(Error::invalid(format!(
                "line {line}, column {}: the point in {value} may stand between thousands",
                sql_name(name)
            ))
            .hint("read the file as text in SQL, and cast the column"));
        }
    }
    let column = |(name, inference): (String, &Inference)| match find_expected(&name) {
        Some(known) => Column::nested(name, known.column_type.clone(), known.children.clone()),
        None if options.all_text => Column::new(name, ColumnType::Varchar),
        None => {
            if let Some((line, value)) = inference.misfit() {
                notes.push(format!(
                    "column {} is text, because of {} on line {line}",
                    sql_name(&name),
                    quote_text(value)
                ));
            }
            Column::new(name, inference.column_type())
        }
    };
    let columns = names.into_iter().zip(&inferences).map(column).collect();
    let decimal_commas = inferences.iter().map(Inference::has_decimal_commas).collect();
    let reader = Box::new(CsvReader { dialect, has_header, width, decimal_commas });
    Ok(Survey { columns, label: None, notes, reader })
}

fn first_record(records: &mut Records) -> Result<Record> {
    let mut record = Record::default();
    while records.read(&mut record)? {
        if !record.is_blank() {
            return Ok(record);
        }
    }
    Err(Error::invalid("the file has no rows and no header"))
}

fn wrong_width(record: &Record, width: usize) -> Error {
    let (line, count) = (record.line, record.len());
    Error::invalid(format!(
        "line {line} has {count} field{}, where the table has {width}",
        if count == 1 { "" } else { "s" }
    ))
    .hint(match count < width {
        true => "the file may be cut short, or have a note below the table",
        false => "quote values that hold the separator, or set --separator or --skip",
    })
}

/// Taking a row of values for the header would lose it.
fn check_is_header(first: &Record, inferences: &[Inference]) -> Result<()> {
    let typed = inferences.iter().zip(first.fields()).filter(|(inference, text)| {
        inference.column_type() != ColumnType::Varchar && !is_missing(text.unwrap_or_default())
    });
    let mut fits = typed.map(|(inference, text)| {
        let mut with_first = inference.clone();
        with_first.see(first.line, text.unwrap_or_default());
        with_first.column_type() != ColumnType::Varchar
    });
    if fits.next() == Some(true) && fits.all(|fits| fits) {
        return Err(Error::invalid(format!(
            "line {} could be the header or a row of values",
            first.line
        ))
        .hint("say which with --header true or --header false"));
    }
    Ok(())
}

/// A name for each column: empty ones are numbered, and repeated ones get a suffix.
fn column_names(
    first: &Record,
    width: usize,
    has_header: bool,
    notes: &mut Vec<String>,
) -> Vec<String> {
    let typed: Vec<_> = first.fields().map(|text| text.unwrap_or_default().trim()).collect();
    let mut names: Vec<String> = Vec::new();
    for (index, text) in typed.iter().take(width).enumerate() {
        let base = if has_header && !text.is_empty() {
            (*text).to_owned()
        } else {
            format!("column{index}")
        };
        let mut name = base.clone();
        let mut suffix = 0;
        while names.iter().any(|n| same_name(n, &name))
            || (suffix > 0 && typed.iter().any(|t| same_name(t, &name)))
        {
            suffix += 1;
            name = format!("{base}_{suffix}");
        }
        if has_header && text.is_empty() {
            notes.push(format!(
                "field {} of the header is empty, so its column was named {name}",
                index + 1
            ));
        } else if suffix > 0 {
            notes.push(format!(
                "the repeated column {} was named {}",
                sql_name(&base),
                sql_name(&name)
            ));
        }
        names.push(name);
    }
    names
}

impl Reader for CsvReader {
    fn batches(&self, input: &Input, columns: &[Column]) -> Result<Batches> {
        let mut records = self.dialect.records(input)?;
        if self.has_header {
            first_record(&mut records)?;
        }
        let (reader, columns) = (self.clone(), columns.to_vec());
        Ok(Box::new(std::iter::from_fn(move || reader.batch(&mut records, &columns).transpose())))
    }
}

impl CsvReader {
    fn batch(&self, records: &mut Records, columns: &[Column]) -> Result<Option<RecordBatch>> {
        let mut values = vec![Vec::new(); columns.len()];
        let (mut record, mut rows) = (Record::default(), 0);
        while rows < BATCH_ROWS && records.read(&mut record)? {
            // With one column, an empty line is how NULL is written.
            if record.is_blank() && self.width > 1 {
                continue;
            }
            if record.len() < self.width {
                return Err(wrong_width(&record, self.width));
            }
            rows += 1;
            let targets = values.iter_mut().zip(columns).zip(&self.decimal_commas);
            for (((values, column), commas), text) in targets.zip(record.fields()) {
                values.push(parse(text, column, *commas).map_err(|error| {
                    error.context(format!(
                        "line {}, column {}",
                        record.line,
                        sql_name(&column.name)
                    ))
                })?);
            }
        }
        let arrays = values.iter().zip(columns).map(|(values, column)| to_array(values, column));
        let batch = RecordBatch::try_new(schema(columns), arrays.collect::<Result<_>>()?)?;
        Ok((rows > 0).then_some(batch))
    }
}

fn parse(text: Option<&str>, column: &Column, decimal_commas: bool) -> Result<Value> {
    let column_type = &column.column_type;
    let Some(text) = text else { return Ok(Value::Null) };
    if !matches!(column_type, ColumnType::Varchar | ColumnType::Blob) && is_missing(text) {
        return Ok(Value::Null);
    }
    let text = if *column_type == ColumnType::Boolean { text.trim_ascii() } else { text };
    let with_point =
        (decimal_commas && column_type.is_numeric()).then(|| text.replacen(',', ".", 1));
    Value::parse_exactly(with_point.as_deref().unwrap_or(text), column)
}

#[cfg(test)]
mod tests;
