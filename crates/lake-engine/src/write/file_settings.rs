//! Where and how the files of one table are written.

use std::num::NonZeroUsize;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use lake_catalog::Table;
use lake_formats::parquet::{Encoder, Purpose, properties};
use lake_spec::{Column, EncryptionKey, Sha256, file_name};
use parquet::file::metadata::{KeyValue, ParquetMetaData};
use parquet::file::properties::{WriterPropertiesBuilder, WriterVersion};

use crate::data_path::ID_KEY;
use crate::runtime::{blocking, started};
use crate::scope::Scope;
use crate::storage::{Claim, Sealer, Summer, Uncommitted, Upload};
use crate::{Error, Lake, Result};

pub(super) struct FileSettings {
    pub(super) lake: Lake,
    pub(super) table: Arc<Table>,
    pub(super) folder: String,
    claim: Claim,
    properties: WriterPropertiesBuilder,
    pub(super) target_size: usize,
    pub(super) has_hive_folders: bool,
    is_encrypted: bool,
}

impl FileSettings {
    pub(super) async fn new(scope: &Scope, table: &Arc<Table>) -> Result<Arc<Self>> {
        let lake = scope.lake.clone();
        let claim = blocking(move || {
            lake.0.data.check_is_own()?;
            lake.0.data.check_is_there(&lake.0.catalog).map(|()| lake.0.writers.claim())
        })
        .await?;

        let compression: Option<String> = scope.option(table, "parquet_compression")?;
        let level = scope.option(table, "parquet_compression_level")?;
        let id = KeyValue::new(ID_KEY.into(), scope.lake.0.data.lake_id.to_string());
        let mut builder =
            properties(compression.as_deref(), level)?.set_key_value_metadata(Some(vec![id]));
        if let Some(rows) = scope.option::<NonZeroUsize>(table, "parquet_row_group_size")? {
            builder = builder.set_max_row_group_row_count(Some(rows.get()));
        }
        let bytes = scope.option::<NonZeroUsize>(table, "parquet_row_group_size_bytes")?;
        let usual = scope.lake.0.options.memory.buffer_size().min(128 << 20);
        builder = builder.set_max_row_group_bytes(Some(bytes.map_or(usual, NonZeroUsize::get)));
        if scope.option::<String>(table, "parquet_version")?.as_deref() == Some("V2") {
            builder = builder.set_writer_version(WriterVersion::PARQUET_2_0);
        }
        let is_encrypted = scope.is_encrypted();
        Ok(Arc::new(Self {
            lake: scope.lake.clone(),
            table: Arc::clone(table),
            folder: scope.folder_of(table)?,
            claim,
            properties: if is_encrypted { Sealer::restrict(builder) } else { builder },
            target_size: scope.target_file_size(table)?,
            // The name of such a folder is a value.
            has_hive_folders: scope.option(table, "hive_file_pattern")?.unwrap_or(!is_encrypted),
            is_encrypted,
        }))
    }

    /// Starts a file of a new name, in `folders` below the table's.
    pub(super) fn start(&self, folders: &str, ending: &str) -> Result<NewObject> {
        let path = format!("{folders}ducklake-{}{ending}", (self.lake.0.options.ids)());
        let full_path = format!("{}{path}", self.folder);
        let upload = Upload::new(
            self.lake.0.storage.locate(&full_path)?,
            folders.matches('/').count(),
            self.claim.clone(),
        )?;
        Ok(NewObject { path, full_path, upload, digest: ready(Ok(Sha256::default())).boxed() })
    }

    pub(super) fn start_parquet(
        &self,
        folders: &str,
        ending: &str,
        columns: &[Column],
    ) -> Result<NewParquet> {
        let encoder =
            Encoder::new(Vec::new(), columns, Purpose::DataFile, self.properties.clone())?;
        let object = self.start(folders, ending)?;
        let guard = match self.is_encrypted {
            true => Guard::Encryption(Box::new(Sealer::new(self.lake.0.data.lake_id)?)),
            false => Guard::Checksums(Summer::new(file_name(&object.path))),
        };
        Ok(NewParquet { encoder, guard, object })
    }
}

/// A file on its way to the store.
pub(super) struct NewObject {
    path: String,
    full_path: String,
    upload: Upload,
    /// Another thread works on it while the next rows are encoded.
    digest: BoxFuture<'static, Result<Sha256>>,
}

/// A file that would survive a loss of power.
pub(super) struct Durable {
    /// Below the table's folder.
    pub(super) path: String,
    pub(super) size: i64,
    pub(super) sha256: String,
    pub(super) footer_size: i64,
    pub(super) encryption_key: Option<EncryptionKey>,
    pub(super) guard: Uncommitted,
}

impl NewObject {
    async fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (bytes, mut digest) = (Bytes::from(bytes), (&mut self.digest).await?);
        let piece = bytes.clone();
        let add = move || {
            digest.update(&piece);
            Ok::<_, Error>(digest)
        };
        self.digest = started(add).boxed();
        self.upload.write(bytes).await.map_err(|error| blame(error, &self.full_path))
    }

    pub(super) async fn finish(mut self, last_bytes: Vec<u8>) -> Result<Durable> {
        self.write(last_bytes).await?;
        let (size, guard) =
            self.upload.finish().await.map_err(|error| blame(error, &self.full_path))?;
        Ok(Durable {
            path: self.path,
            size,
            sha256: self.digest.await?.finish(),
            footer_size: 0,
            encryption_key: None,
            guard,
        })
    }
}

fn blame(error: Error, path: &str) -> Error {
    error.context(format!("cannot write {path}"))
}

/// What has a reader notice damage.
enum Guard {
    Checksums(Summer),
    Encryption(Box<Sealer>),
}

pub(super) struct NewParquet {
    encoder: Encoder<Vec<u8>>,
    guard: Guard,
    object: NewObject,
}

impl NewParquet {
    pub(super) fn size(&self) -> usize {
        self.encoder.size()
    }

    pub(super) async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.encoder.write(batch)?;
        self.pass_on(false).await
    }

    async fn pass_on(&mut self, is_last: bool) -> Result<()> {
        self.encoder.flush(is_last)?;
        let plain = std::mem::take(self.encoder.output());
        let bytes = match &mut self.guard {
            Guard::Checksums(summer) => {
                summer.add(&plain, self.encoder.row_groups()).map(|()| plain)?
            }
            Guard::Encryption(sealer) => sealer.pages(plain)?,
        };
        self.object.write(bytes).await
    }

    pub(super) async fn finish(mut self) -> Result<(Durable, ParquetMetaData)> {
        self.pass_on(true).await?;
        if let Guard::Checksums(summer) = &self.guard {
            self.encoder.add_metadata(summer.pair());
        }
        let footer = self.encoder.finish()?;
        let mut plain = std::mem::take(self.encoder.output());
        let (last_bytes, encryption_key) = match self.guard {
            Guard::Checksums(summer) => {
                let end = plain.len().saturating_sub(8);
                let start = end.saturating_sub(footer_size(&plain) as usize);
                summer.finish(&mut plain[start..end]).map(|()| (plain, None))?
            }
            Guard::Encryption(mut sealer) => (sealer.finish(plain, &footer)?, Some(sealer.key)),
        };
        let footer_size = footer_size(&last_bytes).into();
        Ok((
            Durable { footer_size, encryption_key, ..self.object.finish(last_bytes).await? },
            footer,
        ))
    }
}

fn footer_size(last_bytes: &[u8]) -> u32 {
    let length = last_bytes.last_chunk::<8>().and_then(|trailer| trailer.first_chunk().copied());
    u32::from_le_bytes(length.unwrap_or_default())
}
