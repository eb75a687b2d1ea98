//! Rows as delimited text.

use std::io::Write;

use arrow::array::RecordBatch;
use lake_spec::arrow::to_values;
use lake_spec::{Column, Result};

/// Writes CSV in which NULL is an empty field and the empty string is `""`.
pub struct CsvWriter<W> {
    output: W,
    separator: char,
    columns: Vec<Column>,
}

impl<W: Write> CsvWriter<W> {
    /// A writer that has written nothing yet.
    pub fn new(output: W, separator: char, columns: Vec<Column>) -> Self {
        Self { output, separator, columns }
    }

    /// Writes the names of the columns.
    pub fn write_header(&mut self) -> Result<()> {
        let line = self.line(self.columns.iter().map(|column| Some(column.name.clone())));
        Ok(self.output.write_all(line.as_bytes())?)
    }

    /// Writes rows.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let values = batch
            .columns()
            .iter()
            .zip(&self.columns)
            .map(|(array, column)| to_values(array, column));
        let values = values.collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            let line = self.line(
                values
                    .iter()
                    .zip(&self.columns)
                    .map(|(values, column)| values[row].to_text(column)),
            );
            self.output.write_all(line.as_bytes())?;
        }
        Ok(())
    }

    /// Flushes the output.
    pub fn finish(mut self) -> Result<()> {
        Ok(self.output.flush()?)
    }

    fn line(&self, fields: impl Iterator<Item = Option<String>>) -> String {
        // In a file of one column, any usual separator could be taken for this file's.
        let others: &[char] = if self.columns.len() == 1 { &[',', ';', '\t', '|'] } else { &[] };
        let mut line = String::new();
        for (index, field) in fields.enumerate() {
            if index > 0 {
                line.push(self.separator);
            }
            match field {
                Some(text)
                    if text.trim().is_empty()
                        || text.contains([self.separator, '"', '\n', '\r'])
                        || text.contains(others) =>
                {
                    line.extend(["\"", &text.replace('"', "\"\""), "\""]);
                }
                Some(text) => line.push_str(&text),
                None => {}
            }
        }
        line + "\n"
    }
}
