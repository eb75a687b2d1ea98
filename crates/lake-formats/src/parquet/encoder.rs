//! Rows as Parquet bytes.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_empty_array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use lake_spec::arrow::{Match, cast, data_type, labelled_schema};
use lake_spec::{Column, ColumnId, ColumnType, Error, ErrorKind, Result, TimeUnit, sql_name};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{BrotliLevel, Compression, GzipLevel, Type, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::metadata::{KeyValue, ParquetMetaData, RowGroupMetaData};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};

use super::interval::encode_intervals;
use super::layout::map_children;
use super::row_groups::RowGroups;
use super::{explain, schema};

/// Who will read the file.
#[derive(Debug, Clone, Copy)]
pub enum Purpose<'a> {
    /// Readers of a lake, who know the columns' types and find them by field id.
    DataFile,
    /// Anyone, with the file alone. It carries the labels, and this one of the table.
    Export {
        /// The table's label.
        label: Option<&'a str>,
    },
}

/// Writer settings with DuckDB's row groups, and the named compression.
pub fn properties(compression: Option<&str>, level: Option<u8>) -> Result<WriterPropertiesBuilder> {
    let invalid = |error| explain(error, ErrorKind::InvalidInput);
    let compression = match compression.unwrap_or("snappy").to_ascii_lowercase().as_str() {
        "snappy" => Compression::SNAPPY,
        "uncompressed" | "none" => Compression::UNCOMPRESSED,
        "zstd" => {
            Compression::ZSTD(ZstdLevel::try_new(level.unwrap_or(3).into()).map_err(invalid)?)
        }
        "gzip" => Compression::GZIP(
            level
                .map_or(Ok(GzipLevel::default()), |level| GzipLevel::try_new(level.min(9).into()))
                .map_err(invalid)?,
        ),
        "brotli" => Compression::BROTLI(
            level
                .map_or(Ok(BrotliLevel::default()), |level| {
                    BrotliLevel::try_new(level.min(11).into())
                })
                .map_err(invalid)?,
        ),
        "lz4" | "lz4_raw" => Compression::LZ4_RAW,
        other => {
            return Err(Error::invalid(format!("{other} is no known compression"))
                .hint("choose snappy, zstd, gzip, lz4, brotli or uncompressed"));
        }
    };
    Ok(WriterProperties::builder()
        .set_compression(compression)
        // Values that outgrow this gain little from a dictionary, and filling one takes most of the time.
        .set_dictionary_page_size_limit(128 << 10)
        .set_max_row_group_row_count(Some(122_880))
        .set_max_row_group_bytes(Some(128 << 20)))
}

/// Writes rows of fixed columns to one Parquet file.
pub struct Encoder<W: Write + Send> {
    writer: RowGroups<W>,
    /// Each column as it is given, and as it is stored.
    columns: Vec<(Column, Column)>,
    stored_schema: SchemaRef,
}

impl<W: Write + Send> Encoder<W> {
    /// Starts a file.
    pub fn new(
        output: W,
        columns: &[Column],
        purpose: Purpose<'_>,
        mut properties: WriterPropertiesBuilder,
    ) -> Result<Self> {
        let stored: Vec<_> = columns.iter().map(|column| stored_form(column, purpose)).collect();
        let fields = stored.iter().map(|column| {
            let encoded = encode_intervals(&new_empty_array(&data_type(column)), column)?;
            Ok(Field::new(&column.name, encoded.data_type().clone(), true))
        });
        let stored_schema = Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?));
        let parquet_schema = schema::parquet_schema(&stored).map_err(failed)?;
        // A float's bounds would leave NaN out, and DuckDB would then skip the rows that have one.
        for leaf in parquet_schema
            .columns()
            .iter()
            .filter(|leaf| matches!(leaf.physical_type(), Type::FLOAT | Type::DOUBLE))
        {
            properties = properties
                .set_column_statistics_enabled(leaf.path().clone(), EnabledStatistics::None);
        }
        let mut properties = properties.build();
        if let Purpose::Export { label } = purpose {
            add_encoded_arrow_schema_to_metadata(
                &portable_schema(&stored, label, Some(&DataType::FixedSizeBinary(12))),
                &mut properties,
            );
        }
        let options = ArrowWriterOptions::new()
            .with_properties(properties)
            .with_skip_arrow_metadata(true)
            .with_parquet_schema(parquet_schema);
        let writer = ArrowWriter::try_new_with_options(output, Arc::clone(&stored_schema), options)
            .and_then(RowGroups::new)
            .map_err(failed)?;
        Ok(Self { writer, columns: columns.iter().cloned().zip(stored).collect(), stored_schema })
    }

    /// Adds rows.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let store = |(array, (given, stored)): (&ArrayRef, &(Column, Column))| {
            cast(array, given, stored, Match::Name)
                .and_then(|array| encode_intervals(&array, stored))
                .map_err(|error| error.context(format!("column {}", sql_name(&given.name))))
        };
        let arrays = batch.columns().iter().zip(&self.columns).map(store).collect::<Result<_>>()?;
        self.writer
            .write(&RecordBatch::try_new(Arc::clone(&self.stored_schema), arrays)?)
            .map_err(failed)
    }

    /// About how large the file would be if it ended now.
    pub fn size(&self) -> usize {
        self.writer.file.bytes_written() + self.writer.unfinished_size()
    }

    /// Where the bytes go. A buffer may be emptied at any time.
    pub fn output(&mut self) -> &mut W {
        self.writer.file.inner_mut()
    }

    /// Hands all finished row groups to the output, and with `is_last` the unfinished one too.
    pub fn flush(&mut self, is_last: bool) -> Result<()> {
        if is_last {
            self.writer.flush().map_err(failed)?;
        }
        Ok(self.writer.file.flush()?)
    }

    /// Those that are finished.
    pub fn row_groups(&self) -> &[RowGroupMetaData] {
        self.writer.file.flushed_row_groups()
    }

    /// Adds a pair to the footer.
    pub fn add_metadata(&mut self, pair: KeyValue) {
        self.writer.file.append_key_value_metadata(pair);
    }

    /// Writes the last rows and the footer.
    pub fn finish(&mut self) -> Result<ParquetMetaData> {
        self.writer.flush().and_then(|()| self.writer.file.finish()).map_err(failed)
    }
}

fn failed(error: ParquetError) -> Error {
    explain(error, ErrorKind::Internal)
}

/// The column with the types that Parquet lacks replaced by ones that hold the same values.
fn stored_form(column: &Column, purpose: Purpose<'_>) -> Column {
    let is_export = matches!(purpose, Purpose::Export { .. });
    let mut stored = column.clone();
    stored.walk_mut(&mut |column| {
        column.column_type = match &column.column_type {
            ColumnType::Int128 | ColumnType::UInt128 if is_export => {
                ColumnType::Decimal { precision: 38, scale: 0 }
            }
            // DuckDB itself writes doubles, and loses digits; it reads text without loss.
            ColumnType::Int128 | ColumnType::UInt128 => ColumnType::Varchar,
            ColumnType::Timestamp(TimeUnit::Second) => ColumnType::TIMESTAMP,
            ColumnType::Null => ColumnType::Int32,
            other => other.clone(),
        };
        if is_export {
            column.id = ColumnId::NONE;
        }
    });
    stored
}

/// The labelled schema in the Arrow types that every other program reads, with `interval` for intervals.
pub(crate) fn portable_schema(
    columns: &[Column],
    label: Option<&str>,
    interval: Option<&DataType>,
) -> Schema {
    fn portable(data_type: &DataType, interval: Option<&DataType>) -> DataType {
        match (data_type, interval) {
            (DataType::Utf8View, _) => DataType::Utf8,
            (DataType::Interval(_), Some(interval)) => interval.clone(),
            (other, _) => map_children(other, &mut |child| portable(child, interval)),
        }
    }
    let schema = labelled_schema(columns, label);
    let fields = schema
        .fields()
        .iter()
        .map(|field| Field::clone(field).with_data_type(portable(field.data_type(), interval)));
    Schema::new_with_metadata(fields.collect::<Vec<_>>(), schema.metadata().clone())
}
