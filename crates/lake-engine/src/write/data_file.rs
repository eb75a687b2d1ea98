//! Writes one Parquet data file, with field ids and statistics.

use std::str::FromStr;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use lake_catalog::{NewFile, Options, Table};
use lake_formats::parquet::{Encoder, Purpose, properties};
use lake_spec::Column;
use lake_spec::arrow::StatsCollector;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{WriterPropertiesBuilder, WriterVersion};

use crate::data_path::ID_KEY;
use crate::runtime::blocking;
use crate::scope::Scope;
use crate::storage::{Uncommitted, Upload};
use crate::{Error, Lake, Result};

const DEFAULT_TARGET_SIZE: usize = 1 << 29;

/// The table's value of a lake option.
pub(super) fn option<T: FromStr>(options: &Options, table: &Table, key: &str) -> Result<Option<T>> {
    let parse = |text: &str| {
        text.parse()
            .map_err(|_| Error::corrupt(format!("the option {key} has the invalid value {text}")))
    };
    options.of_table(key, table).map(parse).transpose()
}

/// How the files of one table are written.
pub(super) struct FileSettings {
    folder: String,
    properties: WriterPropertiesBuilder,
    target_size: usize,
}

impl FileSettings {
    pub(super) async fn new(scope: &Scope, table: &Table) -> Result<Self> {
        // DuckDB skips a file that has no bucket when it looks for a value.
        if table.partition_transforms.iter().any(|transform| transform.starts_with("bucket")) {
            let name = scope.name_of(table);
            return Err(Error::unsupported(format!(
                "{name} is partitioned by bucket, and its files cannot be written"
            ))
            .with_hint("insert these rows with DuckDB"));
        }
        let lake = scope.lake.clone();
        blocking(move || lake.0.data.check_is_there(&lake.0.catalog)).await?;

        let options = &scope.state.options;
        let level = option(options, table, "parquet_compression_level")?;
        let mut builder = properties(options.of_table("parquet_compression", table), level)?
            .set_key_value_metadata(Some(vec![KeyValue::new(
                ID_KEY.into(),
                scope.lake.0.data.lake_id.to_string(),
            )]));
        if let Some(rows) =
            option::<std::num::NonZeroUsize>(options, table, "parquet_row_group_size")?
        {
            builder = builder.set_max_row_group_row_count(Some(rows.get()));
        }
        if let Some(bytes) =
            option::<std::num::NonZeroUsize>(options, table, "parquet_row_group_size_bytes")?
        {
            builder = builder.set_max_row_group_bytes(Some(bytes.get()));
        }
        if options.of_table("parquet_version", table) == Some("V2") {
            builder = builder.set_writer_version(WriterVersion::PARQUET_2_0);
        }
        let target_size =
            option(options, table, "target_file_size")?.unwrap_or(DEFAULT_TARGET_SIZE);
        Ok(Self { folder: scope.folder_of(table)?, properties: builder, target_size })
    }
}

pub(super) struct DataFileWriter<'a> {
    table: Arc<Table>,
    settings: &'a FileSettings,
    name: String,
    encoder: Encoder<Vec<u8>>,
    upload: Upload,
    stats: StatsCollector,
    record_count: i64,
}

impl<'a> DataFileWriter<'a> {
    pub(super) fn new(lake: &Lake, table: &Arc<Table>, settings: &'a FileSettings) -> Result<Self> {
        let name = format!("ducklake-{}.parquet", (lake.0.options.ids)());
        Ok(Self {
            encoder: Encoder::new(
                Vec::new(),
                &table.columns,
                Purpose::DataFile,
                settings.properties.clone(),
            )?,
            upload: Upload::new(lake.0.storage.locate(&format!("{}{name}", settings.folder))?),
            table: Arc::clone(table),
            settings,
            name,
            stats: StatsCollector::default(),
            record_count: 0,
        })
    }

    pub(super) fn is_full(&self) -> bool {
        self.record_count > 0 && self.encoder.size() >= self.settings.target_size
    }

    pub(super) async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for (array, column) in batch.columns().iter().zip(&self.table.columns) {
            self.stats.add(array, column)?;
        }
        self.record_count += batch.num_rows() as i64;
        self.encoder.write(batch)?;
        let bytes = std::mem::take(self.encoder.output());
        self.upload.write(bytes).await.map_err(|error| blame(error, self.settings, &self.name))
    }

    pub(super) async fn finish(mut self) -> Result<(NewFile, Uncommitted)> {
        let footer = self.encoder.finish()?;
        let last_bytes = std::mem::take(self.encoder.output());
        let length =
            last_bytes.last_chunk::<8>().and_then(|trailer| trailer.first_chunk().copied());
        let footer_size = u32::from_le_bytes(length.unwrap_or_default()).into();
        let failed = |error| blame(error, self.settings, &self.name);
        self.upload.write(last_bytes).await.map_err(failed)?;
        let (size, guard) = self.upload.finish().await.map_err(failed)?;

        let leaves = self.table.columns.iter().flat_map(Column::leaves).enumerate();
        let bytes_of = |leaf| {
            footer.row_groups().iter().map(|group| group.column(leaf).compressed_size()).sum()
        };
        let column_sizes = leaves.map(|(leaf, column)| (column.id, bytes_of(leaf))).collect();
        let (record_count, stats) = (self.record_count, self.stats.finish());
        Ok((
            NewFile { path: self.name, record_count, size, footer_size, stats, column_sizes },
            guard,
        ))
    }
}

fn blame(error: Error, settings: &FileSettings, name: &str) -> Error {
    error.context(format!("cannot write {}{name}", settings.folder))
}
