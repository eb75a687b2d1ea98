//! Which tables are one to the user: those that a name has stood for, through renames and replaces.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use lake_catalog::{ObjectName, Table};
use lake_spec::{SnapshotId, TableId, fold, same_name};

use crate::scope::Scope;
use crate::{Result, TableName};

/// Every name that a table or a view had up to one snapshot, oldest first.
pub(crate) struct Lives(Vec<ObjectName>);

fn is_same(a: &[String], b: &[String]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_name(a, b))
}

/// Whether a table replaced `other` and was renamed in that same commit, of which only its folder tells.
fn was_born_as(own: &ObjectName, other: &ObjectName) -> bool {
    let folder = own.folder.as_deref().and_then(|folder| folder.strip_suffix('/'));
    let first_name = own.parts.first().cloned().into_iter().chain(folder.map(Into::into));
    other.end_snapshot == Some(own.begin_snapshot)
        && is_same(&other.parts, &first_name.collect::<Vec<_>>())
}

impl Lives {
    pub(crate) fn load(scope: &Scope) -> Result<Self> {
        Ok(Self::up_to(scope.state.snapshot.id, scope.lake.0.catalog.names()?))
    }

    pub(super) fn up_to(last: SnapshotId, mut names: Vec<ObjectName>) -> Self {
        names.retain(|name| name.is_table && name.begin_snapshot <= last);
        names
            .iter_mut()
            .for_each(|name| name.end_snapshot = name.end_snapshot.filter(|end| *end <= last));
        Self(names)
    }

    /// For each id, its last name or, if it has ended, that of the next to take its place.
    pub(super) fn last_names(&self) -> HashMap<i64, TableName> {
        let key = |parts: &[String]| parts.iter().map(|part| fold(part)).collect::<Vec<_>>();
        // Under each name, who took it when, in order.
        let (mut takers, mut ends) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        let mut born_in = HashMap::<_, Vec<_>>::new();
        for name in &self.0 {
            takers.entry(key(&name.parts)).or_default().push(name);
            if ends.insert(name.id, name).is_none() {
                born_in.entry(name.begin_snapshot).or_default().push(name);
            }
        }
        // An heir ends later than the one whose place it took, so it is settled first.
        let mut ends: Vec<_> = ends.into_values().collect();
        ends.sort_by_key(|name| Reverse(name.end_snapshot.map_or(i64::MAX, |end| end.0)));
        let mut last_names = HashMap::new();
        for own in ends {
            let heir = own.end_snapshot.and_then(|end| {
                let takers = takers.get(&key(&own.parts))?;
                let later = &takers[takers.partition_point(|taker| taker.begin_snapshot < end)..];
                let renamed =
                    born_in.get(&end).into_iter().flatten().filter(|other| was_born_as(other, own));
                let mut heirs = later.iter().chain(renamed);
                heirs.find_map(|heir| last_names.get(&heir.id).cloned())
            });
            last_names.insert(own.id, heir.unwrap_or_else(|| TableName(own.parts.clone())));
        }
        last_names
    }

    pub(crate) fn names_of(&self, id: i64) -> impl DoubleEndedIterator<Item = &ObjectName> {
        self.0.iter().filter(move |name| name.id == id)
    }

    /// The snapshot that dropped or replaced a table.
    pub(crate) fn end_of(&self, id: i64) -> Option<SnapshotId> {
        self.names_of(id).next_back()?.end_snapshot
    }

    /// The ids that have had this name, latest first, and then those that they succeeded under another.
    pub(crate) fn ids(&self, scope: &Scope, name: &TableName) -> Result<Vec<i64>> {
        let wanted = [scope.schema_name_of(name)?.to_owned(), name.name().to_owned()];
        let mut ids = Vec::new();
        let add = |ids: &mut Vec<i64>, found: &mut dyn Iterator<Item = &ObjectName>| {
            found.for_each(|found| ids.extend(Some(found.id).filter(|id| !ids.contains(id))));
        };
        add(&mut ids, &mut self.0.iter().rev().filter(|known| is_same(&known.parts, &wanted)));
        let mut next = 0;
        while let Some(&id) = ids.get(next) {
            for own in self.names_of(id).rev() {
                let went_before = |other: &&ObjectName| {
                    (is_same(&other.parts, &own.parts) || was_born_as(own, other))
                        && other.end_snapshot.is_some_and(|end| end <= own.begin_snapshot)
                        && other.end_snapshot == self.end_of(other.id)
                };
                add(&mut ids, &mut self.0.iter().rev().filter(went_before));
            }
            next += 1;
        }
        Ok(ids)
    }

    /// The last snapshot in which a table took the place of another, by a replace or by a rename.
    pub(crate) fn succession(&self, id: i64) -> Option<SnapshotId> {
        let succeeds = |own: &&ObjectName| {
            self.0.iter().any(|other| {
                other.id != id
                    && (is_same(&other.parts, &own.parts) || was_born_as(own, other))
                    && other.end_snapshot.is_some_and(|end| end <= own.begin_snapshot)
            })
        };
        self.names_of(id).rfind(succeeds).map(|own| own.begin_snapshot)
    }

    /// The table that had this name at the snapshot of `then` or, if none had, that came to have it.
    pub(crate) fn table_at(&self, then: &Scope, name: &TableName) -> Result<Arc<Table>> {
        let by_id = |id| then.objects().table_by_id(TableId(id));
        let found = match then.find_table(name)? {
            Some(table) => Some(table),
            None => self.ids(then, name)?.into_iter().find_map(by_id),
        };
        found.map_or_else(|| then.table(name), Ok).cloned()
    }
}
