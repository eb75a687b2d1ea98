//! Users' files to Arrow and back, with their labels.
//!
//! - [`Source::open`] checks a SAS transport, CSV or Parquet file and finds its columns;
//!   [`Source::batches`] then streams its rows. What a reader had to decide is in its notes.
//! - [`FileWriter`] writes CSV or Parquet, and puts the file in place only once it is whole.
//! - [`parquet`] is how each column type is stored in Parquet, which a lake's data files share.
//!
//! All calls block. This crate is a part of `lake-engine`, which is the one to depend on.

mod csv;
mod format;
mod input;
mod output;
pub mod parquet;
mod source;
mod text;
mod xpt;

pub use csv::CsvWriter;
pub use format::{Format, ReadOptions, WriteOptions};
pub use output::FileWriter;
pub use source::{Batches, Source};

/// How many rows a reader puts in one batch.
const BATCH_ROWS: usize = 8192;

#[cfg(test)]
mod testing {
    use lake_spec::Result;
    use lake_spec::arrow::to_values;

    use crate::{ReadOptions, Source};

    /// A file as lines of text: `name TYPE` for each column, then each row, with `|` between cells.
    pub(crate) fn read(
        name: &str,
        bytes: &[u8],
        options: &ReadOptions,
    ) -> Result<(Source, Vec<String>)> {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join(name), bytes)?;
        let source = Source::open(&folder.path().join(name), options, &[])?;
        let header: Vec<_> =
            source.columns.iter().map(|c| format!("{} {}", c.name, c.sql_type())).collect();
        let mut lines = vec![header.join("|")];
        for batch in source.batches()? {
            let batch = batch?;
            for row in 0..batch.num_rows() {
                let cells = batch.columns().iter().zip(&source.columns).map(|(array, column)| {
                    to_values(&array.slice(row, 1), column).unwrap()[0]
                        .to_text(column)
                        .unwrap_or("NULL".into())
                });
                lines.push(cells.collect::<Vec<_>>().join("|"));
            }
        }
        Ok((source, lines))
    }
}
