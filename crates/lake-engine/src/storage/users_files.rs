//! Users' own files, local or at a URL: finding them, reading them and putting them in place.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use lake_spec::{Sha256, url_scheme};
use object_store::ObjectStoreExt;
use tempfile::TempPath;

use super::secret::kind_of;
use super::{Storage, Upload, background};
use crate::runtime::blocking;
use crate::text::shown;
use crate::{Error, ErrorKind, Result, find_files};

const CHUNK_BYTES: u64 = 8 << 20;

pub(crate) fn as_url(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| url_scheme(text).is_some())
}

/// Whether it may have other contents, or none, when it is read again.
pub(crate) fn is_pipe(path: &Path) -> bool {
    path == "-" || (as_url(path).is_none() && !path.is_file())
}

impl Storage {
    /// Blocks. Like [`find_files`], in object stores too.
    pub(crate) fn find(&self, pattern: &str) -> Result<Vec<PathBuf>> {
        let Some(wildcard) =
            pattern.find(['*', '?', '[']).filter(|_| url_scheme(pattern).is_some())
        else {
            return find_files(pattern);
        };
        if kind_of(pattern) == Some("http") {
            return Ok(vec![pattern.into()]);
        }
        check_has_no_credentials(pattern)?;
        let folder =
            pattern[..pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1)].to_owned();
        let matcher = glob::Pattern::new(pattern)
            .map_err(|error| Error::invalid(format!("{pattern} is no valid pattern: {error}")))?;
        let (options, storage) = (
            glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() },
            self.clone(),
        );
        let all: Vec<_> = background::wait(async move { storage.list(&folder).await })?
            .into_iter()
            .map(|file| file.path)
            .collect();
        let is_name = all.iter().any(|path| path == pattern);
        let wanted = all.iter().filter(|path| {
            if is_name { *path == pattern } else { matcher.matches_with(path, options) }
        });
        let found: Vec<_> = wanted.map(PathBuf::from).collect();
        if found.is_empty() {
            Err(Error::not_found(format!("no file matches {pattern}")))
        } else {
            Ok(found)
        }
    }

    /// Blocks. A file's name and, if it is at a URL, a temporary copy, since readers go over it twice.
    pub(crate) fn at_hand(&self, path: &Path) -> Result<(PathBuf, Option<TempPath>)> {
        let Some(url) = as_url(path) else { return Ok((path.into(), None)) };
        let copy = tempfile::NamedTempFile::new()?.into_temp_path();
        self.fetch(url, &copy)
            .map_err(|error| error.context(format!("cannot read {}", shown(path))))?;
        Ok((shown(path).into(), Some(copy)))
    }

    /// Blocks. A file that is not there is [`ErrorKind::NotFound`].
    pub(crate) fn fetch(&self, url: &str, to: &Path) -> Result<()> {
        let (storage, url, mut file) = (self.clone(), url.to_owned(), std::fs::File::create(to)?);
        background::wait(async move {
            let mut chunks = storage.get(&url).await?;
            while let Some(chunk) = chunks.try_next().await? {
                file.write_all(&chunk)?;
            }
            Ok(())
        })
    }

    /// That of a file's bytes, which are streamed.
    pub(crate) async fn sha256(&self, path: &Path) -> Result<String> {
        let Some(url) = as_url(path) else {
            let path = path.to_owned();
            return blocking(move || Sha256::of(std::fs::File::open(path)?)).await;
        };
        let (mut chunks, mut digest) = (self.get(url).await?, Sha256::default());
        while let Some(chunk) = chunks.try_next().await? {
            digest.update(&chunk);
        }
        Ok(digest.finish())
    }

    async fn get(&self, url: &str) -> Result<BoxStream<'static, Result<Bytes>>> {
        #[cfg(feature = "http")]
        if kind_of(url) == Some("http") && self.given_for(url).is_none() {
            check_has_no_credentials(url.split('?').next().unwrap_or(url))?;
            let secret = self.secret_for(url).map(|(_, secret)| secret);
            return super::clouds::http::get(
                super::split_url(url.split('?').next().unwrap_or(url)).0,
                url,
                secret,
            )
            .await;
        }
        as_url(url.as_ref()).map(check_has_no_credentials).transpose()?;
        let object = self.locate(url)?;
        match object.store.inner.get(&object.key).await.map_err(|error| object.explain(&error)) {
            Ok(file) => Ok(file.into_stream().map_err(move |error| object.explain(&error)).boxed()),
            Err(error) if error.kind() == ErrorKind::Corrupt => {
                Err(Error::not_found("there is no such file"))
            }
            Err(error) => Err(error),
        }
    }

    /// The file appears at the URL only once it is whole, and a failure leaves what was there.
    pub(crate) async fn put(&self, from: &Path, url: &str) -> Result<()> {
        let (mut upload, mut file) =
            (Upload::replacing(self.locate(url)?)?, std::fs::File::open(from)?);
        loop {
            let mut chunk = Vec::new();
            (file, chunk) = blocking(move || {
                (&file).take(CHUNK_BYTES).read_to_end(&mut chunk).map(|_| (file, chunk))
            })
            .await?;
            if chunk.is_empty() {
                return upload.finish().await.map(drop);
            }
            upload.write(chunk.into()).await?;
        }
    }
}

/// They would be stored in the catalog, and repeated in errors.
pub(crate) fn check_has_no_credentials(url: &str) -> Result<()> {
    match shown(url) == url {
        true => Ok(()),
        false => Err(Error::invalid("this URL cannot have a password or a query")
            .with_hint("give credentials in the provider's variables, or with CREATE SECRET")),
    }
}
