use async_trait::async_trait;
use futures::stream::BoxStream;
use lake_engine::object_store::local::LocalFileSystem;
use lake_engine::object_store::path::Path;
use lake_engine::object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

/// The local file system, on which each read fails if `fail` does, and each write before or after it is done.
pub(crate) struct FailingStore {
    inner: LocalFileSystem,
    fail: Box<dyn Fn() -> std::io::Result<()> + Send + Sync>,
}

impl FailingStore {
    pub(crate) fn new(fail: impl Fn() -> std::io::Result<()> + Send + Sync + 'static) -> Self {
        Self { inner: LocalFileSystem::new(), fail: Box::new(fail) }
    }

    fn step(&self) -> Result<()> {
        (self.fail)().map_err(|error| Error::Generic { store: "test", source: error.into() })
    }
}

impl std::fmt::Debug for FailingStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("FailingStore")
    }
}

impl std::fmt::Display for FailingStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self:?}")
    }
}

#[async_trait]
impl ObjectStore for FailingStore {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.step()?;
        let put = self.inner.put_opts(path, payload, options).await?;
        self.step().map(|()| put)
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.step()?;
        self.inner.put_multipart_opts(path, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.step()?;
        self.inner.get_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.inner.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}
