//! What a session's statements run under: the attached lakes, the author, and the access to files.

use std::path::{Path, PathBuf};

use lake_catalog::{CommitInfo, RetryPolicy};
use lake_formats::Source;
use lake_spec::Column;

use crate::catalogs::Place;
use crate::duties::Duties;
use crate::names::CATALOG_NAME;
use crate::storage::Storage;
use crate::{At, Error, Lake, OpenOptions, OpenSet, ReadOptions, Result};

#[derive(Debug, Clone)]
pub(crate) struct Settings {
    pub(crate) info: CommitInfo,
    pub(crate) duties: Duties,
    pub(crate) retry: RetryPolicy,
    pub(crate) files: FileGate,
    pub(crate) attached: Vec<Attached>,
    pub(crate) current: Place,
    /// What `ATTACH` opens lakes with.
    pub(crate) options: OpenOptions,
    /// Whose members are read at their pinned versions.
    pub(crate) set: Option<OpenSet>,
}

#[derive(Debug, Clone)]
pub(crate) struct Attached {
    pub(crate) name: String,
    pub(crate) lake: Lake,
    pub(crate) at: Option<At>,
}

impl Settings {
    pub(crate) fn new(lake: &Lake) -> Self {
        let attached = vec![Attached { name: CATALOG_NAME.into(), lake: lake.clone(), at: None }];
        Self { attached, ..Self::without_lake(&lake.0.options) }
    }

    pub(crate) fn without_lake(options: &OpenOptions) -> Self {
        Self {
            info: options.info.clone(),
            duties: Duties::default(),
            retry: options.retry,
            files: FileGate { is_open: true, storage: options.storage.clone() },
            attached: Vec::new(),
            current: Place::main_of(CATALOG_NAME),
            options: options.for_another_lake(),
            set: None,
        }
    }
}

/// The one gate that every file or URL named in SQL passes.
#[derive(Debug, Clone)]
pub(crate) struct FileGate {
    pub(crate) is_open: bool,
    pub(crate) storage: Storage,
}

impl FileGate {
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

    /// Blocks.
    pub(crate) fn open(
        &self,
        path: &Path,
        options: &ReadOptions,
        expected: &[Column],
    ) -> Result<Source> {
        self.check_open().and_then(|()| self.storage.open(path, options, expected))
    }
}
