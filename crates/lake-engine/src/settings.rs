//! What a session's statements run under: the attached lakes, the author, and the access to files.

use std::sync::Arc;

use lake_catalog::{CommitInfo, RetryPolicy};

use crate::catalogs::Place;
use crate::duties::Duties;
use crate::file_gate::FileGate;
use crate::hosting::Workers;
use crate::names::CATALOG_NAME;
use crate::{At, Lake, OpenOptions, OpenSet};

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
    pub(crate) workers: Option<Arc<dyn Workers>>,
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
            files: FileGate {
                progress: Some(Arc::clone(&options.progress)),
                ..FileGate::new(true, &options.storage)
            },
            attached: Vec::new(),
            current: Place::main_of(CATALOG_NAME),
            options: options.for_another_lake(),
            set: None,
            workers: None,
        }
    }
}
