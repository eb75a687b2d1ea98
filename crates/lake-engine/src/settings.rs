//! What a session's statements run under: the attached lakes, the author, and the access to files.

use std::path::Path;

use lake_catalog::{CommitInfo, RetryPolicy};

use crate::catalogs::Place;
use crate::names::CATALOG_NAME;
use crate::{At, Error, Lake, OpenOptions, Result};

#[derive(Debug, Clone)]
pub(crate) struct Settings {
    pub(crate) info: CommitInfo,
    pub(crate) retry: RetryPolicy,
    pub(crate) files: FileGate,
    pub(crate) attached: Vec<Attached>,
    pub(crate) current: Place,
    /// What `ATTACH` opens lakes with.
    pub(crate) options: OpenOptions,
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
            retry: options.retry,
            files: FileGate { is_open: true },
            attached: Vec::new(),
            current: Place::main_of(CATALOG_NAME),
            options: options.for_another_lake(),
        }
    }
}

/// The one gate that every file or URL named in SQL passes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct FileGate {
    pub(crate) is_open: bool,
}

impl FileGate {
    pub(crate) fn check_open(self) -> Result<()> {
        match self.is_open {
            true => Ok(()),
            false => {
                Err(Error::unsupported("this session may use the lake alone, and no other files"))
            }
        }
    }

    pub(crate) fn admit(self, name: &str) -> Result<&Path> {
        self.check_open()?;
        match lake_spec::url_scheme(name) {
            Some(scheme) => {
                Err(Error::unsupported(format!("files at {scheme}:// addresses are not supported"))
                    .with_hint("use a local file"))
            }
            None => Ok(Path::new(name)),
        }
    }
}
