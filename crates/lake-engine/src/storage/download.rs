//! The way in for the bytes of a data or delete file.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use lake_formats::parquet::{Layout, explain};
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::{Object, store_error};
use crate::{Error, ErrorKind, Result};

/// Reads ranges of a file whose size the catalog gave, so that no request has to ask for it.
pub(crate) struct Download {
    object: Object,
    size: u64,
    footer_size: Option<usize>,
}

impl Download {
    pub(crate) fn new(object: Object, size: i64, footer_size: Option<i64>) -> Self {
        Self {
            object,
            size: size.unsigned_abs(),
            footer_size: footer_size.and_then(|size| size.try_into().ok()),
        }
    }

    pub(crate) async fn all(&self) -> Result<Bytes> {
        self.range(0..self.size).await
    }

    pub(crate) async fn range(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.ranges(&[range]).await?.pop().unwrap_or_default())
    }

    /// The length that a Parquet file gives for its footer.
    pub(crate) async fn footer_size(&self) -> Result<i64> {
        let trailer = self.size.saturating_sub(8)..self.size;
        let bytes = self.range(trailer).await?;
        Ok(u32::from_le_bytes(bytes.first_chunk().copied().unwrap_or_default()).into())
    }

    pub(crate) async fn layout(&mut self) -> Result<Layout> {
        let footer =
            self.get_metadata(None).await.map_err(|error| explain(error, ErrorKind::Corrupt))?;
        Ok(Layout::new(Arc::unwrap_or_clone(footer), false)?)
    }

    async fn ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let cut_short = || {
            Error::corrupt(format!("the file is damaged, or shorter than its {} bytes", self.size))
        };
        if ranges.iter().any(|range| range.start > range.end || range.end > self.size) {
            return Err(cut_short());
        }
        match self.object.store.get_ranges(&self.object.key, ranges).await {
            Ok(parts)
                if parts
                    .iter()
                    .zip(ranges)
                    .all(|(part, r)| part.len() as u64 == r.end - r.start) =>
            {
                Ok(parts)
            }
            Ok(_) => Err(cut_short()),
            Err(error) => {
                let actual = self.object.local_path().and_then(|path| path.metadata().ok());
                Err(if actual.is_some_and(|file| file.len() < self.size) {
                    cut_short()
                } else {
                    store_error(&error)
                })
            }
        }
    }
}

impl AsyncFileReader for Download {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        async move { Ok(self.get_byte_ranges(vec![range]).await?.pop().unwrap_or_default()) }
            .boxed()
    }

    fn get_byte_ranges(
        &mut self,
        ranges: Vec<Range<u64>>,
    ) -> BoxFuture<'_, ParquetResult<Vec<Bytes>>> {
        async move {
            self.ranges(&ranges)
                .await
                .map_err(|error| ParquetError::External(Box::new(error.cause)))
        }
        .boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        // The footer is followed by its length and the magic word.
        let hint = self.footer_size.map_or(64 << 10, |size| size.saturating_add(8));
        let (reader, size) =
            (ParquetMetaDataReader::new().with_prefetch_hint(Some(hint)), self.size);
        async move { reader.load_and_finish(self, size).await.map(Arc::new) }.boxed()
    }
}
