//! The way in for the bytes of a data or delete file.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use lake_formats::parquet::{Layout, explain};
use lake_spec::{EncryptionKey, Sha256};
use object_store::ObjectStoreExt;
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use tokio::sync::OnceCell;
use uuid::Uuid;

use super::Object;
use super::checksums::Checksums;
use super::encryption::{self, Cipher};
use crate::data_path::ID_KEY;
use crate::maintenance::is_lake_name;
use crate::runtime::blocking;
use crate::{Error, ErrorKind, Result};

const PIECE_BYTES: usize = 4 << 20;
/// Up to here, a second request costs more than the bytes that it could save.
const SMALL_FILE: u64 = 64 << 10;

/// Reads ranges of a file whose size the catalog gave, so that no request has to ask for it.
#[derive(Clone)]
pub(crate) struct Download {
    object: Object,
    size: u64,
    footer_size: Option<usize>,
    cipher: Option<Arc<Cipher>>,
    /// The name under which a lake would have written it, if its checksums count.
    own_name: Option<String>,
    checksums: Option<Arc<Checksums>>,
    /// Of a small file, or from a web server that serves no ranges.
    whole: Arc<OnceCell<Bytes>>,
}

impl Download {
    pub(crate) fn new(object: Object, size: i64, footer_size: Option<i64>) -> Self {
        Self {
            object,
            size: size.unsigned_abs(),
            footer_size: footer_size.and_then(|size| size.try_into().ok()),
            cipher: None,
            own_name: None,
            checksums: None,
            whole: Arc::default(),
        }
    }

    /// Parquet's readers then get plain bytes.
    pub(crate) fn with_key(self, key: Option<&EncryptionKey>) -> Result<Self> {
        Ok(Self { cipher: key.map(Cipher::new).transpose()?.map(Arc::new), ..self })
    }

    /// Has any checksums checked, unless it is a user's own file, which may be a copy of one of ours.
    pub(crate) fn checked(self, is_registered: bool) -> Self {
        let name = self.object.key.filename().filter(|name| !is_registered && is_lake_name(name));
        Self { own_name: name.map(Into::into), ..self }
    }

    /// Whether a request costs next to nothing.
    pub(crate) fn is_local(&self) -> bool {
        self.object.local_path().is_some()
    }

    /// The id of the lake that wrote it, encrypted or not.
    pub(crate) async fn lake_id(&mut self) -> Result<Option<Uuid>> {
        if let Some(tail) = self.tail(encryption::MAGIC).await? {
            return Ok(encryption::lake_id(&tail));
        }
        let metadata = self.layout().await?.reader_metadata();
        let mut pairs =
            metadata.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        Ok(pairs.find(|pair| pair.key == ID_KEY).and_then(|pair| pair.value.as_ref()?.parse().ok()))
    }

    /// How many of the last bytes hold the footer, its length and the magic word, or most likely do.
    fn tail_size(&self) -> usize {
        self.footer_size.map_or(64 << 10, |size| size.saturating_add(8))
    }

    /// What stands in the footer's place, or `None` if the file does not end in this word.
    async fn tail(&self, magic: &[u8]) -> Result<Option<Bytes>> {
        let last = self.range(self.size.saturating_sub(self.tail_size() as u64)..self.size).await?;
        let Some((known, length)) = last.strip_suffix(magic).and_then(<[u8]>::split_last_chunk)
        else {
            return Ok(None);
        };
        let length = u32::from_le_bytes(*length);
        Ok(Some(match known.len().checked_sub(length as usize) {
            Some(start) => last.slice(start..known.len()),
            None => {
                self.range((self.size - 8).saturating_sub(length.into())..self.size - 8).await?
            }
        }))
    }

    async fn get_ranges(&self, ranges: &[Range<u64>]) -> object_store::Result<Vec<Bytes>> {
        let (store, key) = (&self.object.store.inner, &self.object.key);
        if !self.whole.initialized() {
            let (is_small, all) = ((1..=SMALL_FILE).contains(&self.size), 0..self.size);
            let asked = if is_small { std::slice::from_ref(&all) } else { ranges };
            match store.get_ranges(key, asked).await {
                Err(object_store::Error::NotSupported { .. }) => {}
                Ok(mut parts) if is_small => drop(self.whole.set(parts.pop().unwrap_or_default())),
                outcome => return outcome,
            }
        }
        let whole =
            self.whole.get_or_try_init(|| async { store.get(key).await?.bytes().await }).await?;
        let within = |place: u64| whole.len().min(place as usize);
        Ok(ranges.iter().map(|range| whole.slice(within(range.start)..within(range.end))).collect())
    }

    pub(crate) async fn all(&self) -> Result<Bytes> {
        self.range(0..self.size).await
    }

    /// That of all its bytes. `advance` is told of each piece.
    pub(crate) async fn sha256(&self, advance: impl Fn(u64)) -> Result<String> {
        let mut digest = Sha256::default();
        for start in (0..self.size).step_by(PIECE_BYTES) {
            let bytes = self.range(start..self.size.min(start + PIECE_BYTES as u64)).await?;
            advance(bytes.len() as u64);
            digest = blocking(move || {
                digest.update(&bytes);
                Ok::<_, Error>(digest)
            })
            .await?;
        }
        Ok(digest.finish())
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
        match self.get_ranges(ranges).await {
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
                let is_short = match self.object.local_path() {
                    Some(path) => path.metadata().is_ok_and(|file| file.len() < self.size),
                    None => ["status code: 416", "Wanted range", "but got"]
                        .iter()
                        .any(|sign| error.to_string().contains(sign)),
                };
                Err(if is_short { cut_short() } else { self.object.explain(&error) })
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
            let parts = self.ranges(&ranges).await.map_err(external)?;
            // With no page index, what is asked for is whole column chunks.
            if let Some(checksums) = &self.checksums {
                let mut chunks = ranges.iter().zip(&parts);
                chunks
                    .try_for_each(|(range, bytes)| checksums.check(range, bytes))
                    .map_err(external)?;
            }
            let Some(cipher) = &self.cipher else { return Ok(parts) };
            parts
                .iter()
                .map(|chunk| cipher.open_chunk(chunk).map(Bytes::from).map_err(external))
                .collect()
        }
        .boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        async move {
            // Encryption has checks of its own.
            if let (None, Some(name)) = (&self.cipher, &self.own_name)
                && let Some(bytes) = self.tail(b"PAR1").await.map_err(external)?
            {
                Checksums::check_footer(&bytes, name).map_err(external)?;
                let footer = ParquetMetaDataReader::decode_metadata(&bytes)?;
                self.checksums = Checksums::of(&footer, name).map_err(external)?.map(Arc::new);
                return Ok(Arc::new(footer));
            }
            let Some(cipher) = &self.cipher else {
                let (reader, size) = (
                    ParquetMetaDataReader::new().with_prefetch_hint(Some(self.tail_size())),
                    self.size,
                );
                return reader.load_and_finish(self, size).await.map(Arc::new);
            };
            let tail = self.tail(encryption::MAGIC).await.map_err(external)?;
            let tail = tail.ok_or_else(|| {
                Error::corrupt(
                    "it is damaged, or not encrypted though the catalog has a key for it",
                )
            });
            let footer = tail.and_then(|tail| cipher.open_footer(&tail)).map_err(external)?;
            ParquetMetaDataReader::decode_metadata(&footer).map(Arc::new)
        }
        .boxed()
    }
}

fn external(error: Error) -> ParquetError {
    ParquetError::External(Box::new(error.cause))
}
