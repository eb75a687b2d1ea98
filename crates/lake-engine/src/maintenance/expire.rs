//! Expiring snapshots.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lake_catalog::Change;
use lake_spec::SnapshotId;

use super::{Cutoff, Maintained, Maintenance};
use crate::runtime::blocking;
use crate::{Lake, Result, Snapshot, lineage};

pub(super) const OPTION: &str = "expire_older_than";

/// Which snapshots are to go.
pub(crate) enum Expiry {
    /// By default those before the lake's option.
    Before(Option<Cutoff>),
    Listed(Vec<i64>),
}

impl Maintenance {
    /// Removes for good the snapshots before the cutoff, but never the latest, nor one that a set cites.
    ///
    /// The default is the option `expire_older_than`; without it, none goes. Inlined values that no
    /// other snapshot has are erased. Such files are released, for [`Maintenance::delete_released_files`].
    pub async fn expire(&self, older_than: Option<Cutoff>) -> Result<Maintained<Snapshot>> {
        self.expire_by(Expiry::Before(older_than)).await
    }

    /// The same for the snapshots with these ids.
    pub async fn expire_snapshots(&self, ids: &[i64]) -> Result<Maintained<Snapshot>> {
        self.expire_by(Expiry::Listed(ids.into())).await
    }

    pub(crate) async fn expire_by(&self, expiry: Expiry) -> Result<Maintained<Snapshot>> {
        let (scope, mut outcome) = (self.scope().await?, Maintained::default());
        let (head, mut snapshots) =
            (scope.state.snapshot.id.0, scope.lake.latest().snapshots().await?);
        snapshots.retain(|snapshot| snapshot.id < head);
        match expiry {
            Expiry::Before(given) => {
                let cutoff = given
                    .map_or_else(|| Cutoff::of_option(&scope, OPTION), |given| Ok(Some(given)))?;
                if cutoff.is_none() {
                    outcome.notes.push(format!("no snapshot expires, since no age was given and the option {OPTION} is not set"));
                }
                let time = cutoff.map(|cutoff| cutoff.time(&scope));
                snapshots.retain(|snapshot| time.is_some_and(|time| time > snapshot.time.into()));
            }
            Expiry::Listed(mut ids) => {
                ids.sort_unstable();
                snapshots.retain(|snapshot| ids.binary_search(&snapshot.id).is_ok());
                ids.retain(|id| {
                    snapshots.binary_search_by_key(id, |snapshot| snapshot.id).is_err()
                });
                outcome.notes.extend(ids.iter().map(|id| match *id == head {
                    true => format!("snapshot {id} is the latest, which never expires"),
                    false => format!("there is no snapshot {id}"),
                }));
            }
        }
        let mut spared = BTreeMap::<_, BTreeSet<_>>::new();
        for pin in scope.lake.with_catalog(|catalog| catalog.pins()).await? {
            if snapshots.iter().any(|snapshot| snapshot.id == pin.snapshot.0) {
                spared.entry(pin.snapshot.0).or_default().insert(pin.name);
            }
        }
        snapshots.retain(|snapshot| !spared.contains_key(&snapshot.id));
        outcome.notes.extend(spared.into_iter().map(|(id, sets)| {
            let sets: Vec<_> = sets.into_iter().collect();
            format!("snapshot {id} stays, since the set {} cites it", sets.join(" and the set "))
        }));
        if !snapshots.is_empty() && !self.dry_run {
            let ids: Arc<[_]> = snapshots.iter().map(|snapshot| SnapshotId(snapshot.id)).collect();
            let (own, expiring) = (scope.clone(), Arc::clone(&ids));
            let declared = blocking(move || lineage::steps_to_keep(&own, &expiring)).await?;
            let mut transaction = self.begin(vec![Change::Expire(ids)]).await?;
            let changes = transaction.writable(&self.catalog)?.scope.changes_mut();
            declared.into_iter().for_each(|step| changes.note(step));
            outcome.commits.push(transaction.commit().await?);
            outcome.notes.extend(scrub(&scope.lake).await);
        }
        Ok(Maintained { done: snapshots, ..outcome })
    }
}

/// Returns a note if it fails.
pub(super) async fn scrub(lake: &Lake) -> Option<String> {
    let error = lake.with_catalog(|catalog| catalog.scrub()).await.err()?;
    Some(format!(
        "until the next expiry, unused parts of the catalog's file may still hold expired values: {}",
        error.message()
    ))
}
