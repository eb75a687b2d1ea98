use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::stream::BoxStream;
use lake_engine::OpenOptions;
use lake_engine::object_store::local::LocalFileSystem;
use lake_engine::object_store::path::Path;
use lake_engine::object_store::{
    CopyOptions, Error, GetOptions, GetRange, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

/// The local file system, which notes each range that is read and can refuse to write.
///
/// A lake knows its files and their sizes, so listing them or asking for a size fails the test.
#[derive(Debug, Default)]
pub(crate) struct WatchedStore {
    inner: LocalFileSystem,
    reads: Mutex<Vec<(String, u64)>>,
    pub(crate) is_full: AtomicBool,
}

impl WatchedStore {
    pub(crate) fn options() -> (Arc<Self>, OpenOptions) {
        let store = Arc::new(Self::default());
        (store.clone(), OpenOptions::new().object_store("file://", store))
    }

    /// How many files and how many bytes were read since the last call.
    pub(crate) fn take_reads(&self) -> (usize, u64) {
        let reads = std::mem::take(&mut *self.reads.lock().unwrap());
        let files: std::collections::HashSet<_> = reads.iter().map(|read| &read.0).collect();
        (files.len(), reads.iter().map(|read| read.1).sum())
    }

    fn check_space(&self) -> Result<()> {
        match self.is_full.load(Ordering::SeqCst) {
            true => Err(Error::Generic { store: "test", source: "no space left".into() }),
            false => Ok(()),
        }
    }
}

impl std::fmt::Display for WatchedStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("WatchedStore")
    }
}

#[async_trait]
impl ObjectStore for WatchedStore {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.check_space()?;
        self.inner.put_opts(path, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.check_space()?;
        self.inner.put_multipart_opts(path, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let Some(GetRange::Bounded(range)) = &options.range else {
            panic!("a request without a range")
        };
        self.reads.lock().unwrap().push((path.to_string(), range.end - range.start));
        self.inner.get_opts(path, options).await
    }

    async fn get_ranges(
        &self,
        path: &Path,
        ranges: &[std::ops::Range<u64>],
    ) -> Result<Vec<bytes::Bytes>> {
        self.reads
            .lock()
            .unwrap()
            .extend(ranges.iter().map(|range| (path.to_string(), range.end - range.start)));
        self.inner.get_ranges(path, ranges).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.inner.delete_stream(paths)
    }

    fn list(&self, _: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        panic!("a listing")
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        panic!("a listing")
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}
