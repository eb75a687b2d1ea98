//! Late attribution.

use lake_catalog::{Change, CommitInfo};

use crate::runtime::blocking;
use crate::write::Pending;
use crate::{At, Error, Result, Transaction};

/// What to fill in on a snapshot that is already committed.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Amendment {
    /// Who made it.
    pub author: Option<String>,
    /// Why.
    pub message: Option<String>,
    /// Any further text.
    pub extra_info: Option<String>,
    /// Whether a field that is not empty may be replaced.
    pub overwrite: bool,
}

impl Transaction {
    /// Fills in the author, message or extra info of a snapshot, when this transaction commits.
    ///
    /// That makes no snapshot. It is recorded as an [`Event`](crate::Event) with the old and the new
    /// text, under this transaction's author and with its message as the reason.
    pub async fn amend(&mut self, snapshot: impl Into<At>, amendment: Amendment) -> Result<()> {
        self.start_writing_to_lake().await?.amend(snapshot.into(), amendment).await?;
        self.end_write(Ok(()))
    }
}

impl Pending {
    pub(crate) async fn amend(&mut self, at: At, amendment: Amendment) -> Result<()> {
        let Amendment { author, message, extra_info, overwrite } = amendment;
        let given: Vec<_> = [&author, &message, &extra_info].into_iter().flatten().collect();
        if given.is_empty() || given.iter().any(|text| text.trim().is_empty()) {
            return Err(Error::invalid(
                "an amendment needs an author, a message or extra info, and none can be blank",
            ));
        }
        let (scope, info) = (self.scope.clone(), CommitInfo { author, message, extra_info });
        let snapshot = blocking(move || scope.at(at)).await?.state.snapshot.id;
        self.scope.changes_mut().push(Change::Amend(lake_catalog::Amendment {
            snapshot,
            info,
            overwrite,
        }));
        Ok(())
    }
}
