//! Hands a transaction's changes to the catalog, and keeps the files that the commit took.

use std::cell::RefCell;
use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use lake_catalog::{Change, CommitInfo, Committed, Removal, RetryPolicy};
use lake_spec::SnapshotId;

use super::Pending;
use crate::runtime::blocking;
use crate::{ErrorKind, Result};

impl Pending {
    pub(crate) async fn commit(
        mut self,
        info: CommitInfo,
        retry: RetryPolicy,
    ) -> Result<Committed> {
        let dated = self.settle().await?;
        let Self { scope, files, .. } = self;
        if scope.changes.changes().is_empty() {
            return Ok(Committed { record: None, events: Vec::new() });
        }
        let needed: HashSet<_> = scope.changes.changes().iter().flat_map(Change::paths).collect();
        let checks: Vec<_> = files
            .iter()
            .filter(|(path, _)| needed.contains(path))
            .map(|(_, file)| file.check_is_there())
            .collect();
        stream::iter(checks).buffer_unordered(16).try_collect::<()>().await?;
        // The files go with the work: if this future is dropped, the commit may still land.
        blocking(move || {
            let (lake, redated) = (&scope.lake.0, RefCell::new(Vec::new()));
            let redate = |file, snapshot| {
                let unknown =
                    || lake_spec::Error::new(ErrorKind::Internal, "a delete file was lost");
                let written = dated.get(&file).ok_or_else(unknown)?.write(snapshot);
                let (new, guard) = tokio::runtime::Handle::current()
                    .block_on(written)
                    .map_err(|error| error.cause)?;
                let mut redated = redated.borrow_mut();
                redated.retain(|(other, _)| *other != file);
                redated.push((file, (snapshot, guard)));
                Ok(new)
            };
            let commit = lake_catalog::Commit {
                changes: &scope.changes,
                info: &info,
                settings: &lake.data.settings,
                clock: &|| (lake.options.clock)().into(),
                redate: &redate,
            };
            let outcome = lake.catalog.commit(&scope.state, &commit, retry);
            let id = match &outcome {
                Ok(committed) => committed.record.as_ref().map(|record| record.snapshot.id),
                // An orphan is the lesser harm.
                Err(error) if error.kind == ErrorKind::Uncertain => None,
                Err(_) => return Ok(outcome?),
            };
            let taken: HashSet<_> = scope
                .changes
                .changes()
                .iter()
                .filter(|change| is_taken(change, id))
                .flat_map(Change::paths)
                .collect();
            files
                .into_iter()
                .filter(|(path, _)| taken.contains(path))
                .for_each(|(_, file)| file.keep());
            for (_, (meant_for, file)) in redated.take() {
                if id.is_none_or(|id| id == meant_for) {
                    file.keep();
                }
            }
            if let Some(id) = id {
                *lake.last_commit.lock() = Some(id);
            }
            outcome.map_err(crate::Error::from)
        })
        .await
    }
}

/// Whether a commit that got this id has taken the files of a change.
fn is_taken(change: &Change, id: Option<SnapshotId>) -> bool {
    match change {
        Change::DeleteFromFile(_, delete) if let Removal::File(file) = &delete.removal => {
            file.partial_max.zip(id).is_none_or(|(meant_for, id)| meant_for == id)
        }
        _ => true,
    }
}
