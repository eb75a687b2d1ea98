//! A document as a file, whole or not at all.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use lake_engine::Lake;

use crate::failure::{Failure, Result};

/// A place that has been checked, before the work of making the document.
pub(crate) struct Destination {
    given: PathBuf,
    /// Renaming would replace a link, rather than write to what it stands for.
    real: PathBuf,
}

pub(crate) fn save(lake: &Lake, path: &Path, document: &str) -> Result {
    Destination::new(lake, path)?.write(document)
}

impl Destination {
    /// For a document that is a `format`, such as `svg`, which people may expect to follow the name.
    pub(crate) fn for_format(lake: &Lake, path: &Path, format: &str) -> Result<Self> {
        const OTHERS: [&str; 12] = [
            "csv", "docx", "gif", "htm", "html", "jpeg", "jpg", "parquet", "pdf", "png", "svg",
            "xlsx",
        ];
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if OTHERS.contains(&ending.as_str()) && !format.starts_with(&ending) {
            return Err(Failure::usage(format!(
                "this writes {}, and no other format",
                format.to_uppercase()
            ))
            .hint(format!("name the file {}", path.with_extension(format).display())));
        }
        Self::new(lake, path)
    }

    fn new(lake: &Lake, path: &Path) -> Result<Self> {
        let this =
            Self { given: path.into(), real: path.canonicalize().unwrap_or_else(|_| path.into()) };
        if this.real.is_dir() {
            return Err(this.blame(Failure::new("it is a folder")));
        }
        if !this.folder().is_dir() {
            return Err(
                this.blame(Failure::new(format!("there is no folder {}", this.folder().display())))
            );
        }
        lake.check_outside(path)?;
        Ok(this)
    }

    fn folder(&self) -> &Path {
        self.real.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
    }

    fn blame(&self, failure: Failure) -> Failure {
        failure.context(format_args!("cannot write {}", self.given.display()))
    }

    pub(crate) fn write(&self, document: &str) -> Result {
        let write = || {
            let old = self.real.metadata().ok();
            // A pipe or a device, such as /dev/stdout.
            if old.as_ref().is_some_and(|old| !old.is_file()) {
                return std::fs::write(&self.real, document);
            }
            let mut draft = tempfile::Builder::new()
                .prefix(".lake-")
                .make_in(self.folder(), |path| File::create_new(path))?;
            old.iter().try_for_each(|old| draft.as_file().set_permissions(old.permissions()))?;
            draft.write_all(document.as_bytes())?;
            draft.as_file().sync_all()?;
            draft.persist(&self.real).map(drop).map_err(|failure| failure.error)
        };
        write().map_err(|error| self.blame(error.into()))
    }
}
