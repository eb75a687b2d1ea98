//! The one gate that every file or URL named by a user passes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lake_formats::{Request, Source, Stage, Watcher};
use lake_spec::{Column, sql_name};

use crate::progress::Listener;
use crate::storage::Storage;
use crate::{Error, Progress, ReadOptions, Result, sql};

#[derive(Clone)]
pub(crate) struct FileGate {
    pub(crate) is_open: bool,
    pub(crate) storage: Storage,
    pub(crate) progress: Option<Listener>,
}

impl std::fmt::Debug for FileGate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("FileGate").field(&self.is_open).finish()
    }
}

impl FileGate {
    pub(crate) fn new(is_open: bool, storage: &Storage) -> Self {
        Self { is_open, storage: storage.clone(), progress: None }
    }

    pub(crate) fn check_open(&self) -> Result<()> {
        match self.is_open {
            true => Ok(()),
            false => {
                Err(Error::unsupported("this session may use the lake alone, and no other files"))
            }
        }
    }

    /// Blocks.
    pub(crate) fn find(&self, pattern: &str) -> Result<Vec<PathBuf>> {
        self.check_open().and_then(|()| self.storage.find(pattern))
    }

    /// Blocks. Text in a column that has a namesake among `expected` is read as that type.
    pub(crate) fn open(
        &self,
        path: &Path,
        options: &ReadOptions,
        expected: &[Column],
    ) -> Result<Source> {
        self.check_open()?;
        let typed = options.types.iter().map(|(name, text)| {
            let column = sql::parse_type(text)
                .map_err(|error| error.context(format!("the type of {}", sql_name(name))))?;
            Ok(column.named(name))
        });
        let forced = typed.collect::<Result<Vec<_>>>()?;
        let (name, copy) = self.storage.at_hand(path)?;
        Ok(Source::open(
            &name,
            copy,
            &Request { options, forced: &forced, expected, watcher: self.watcher() },
        )?)
    }

    /// Blocks.
    pub(crate) fn members(&self, path: &Path, options: &ReadOptions) -> Result<Vec<String>> {
        self.check_open()?;
        let (name, copy) = self.storage.at_hand(path)?;
        Ok(Source::members(&name, copy, &Request::new(options))?)
    }

    fn watcher(&self) -> Option<Watcher> {
        let listener = self.progress.clone()?;
        Some(Arc::new(move |Stage { task, done, total, is_over }| {
            listener(Progress { task, done, total, is_over })
        }))
    }
}
