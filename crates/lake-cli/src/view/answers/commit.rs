//! What the list of snapshots leaves out of a commit, for its size.

use lake_engine::{Definition, Result, Snapshot, SnapshotChange, Step};
use serde_json::{Value, json};

use super::each;
use crate::view::Viewer;

/// Whether the table was put where another had been, by a replace or by a rename.
pub(in crate::view) fn took_a_place(change: &SnapshotChange, commit: &Snapshot) -> bool {
    let made_room = |other: &SnapshotChange| {
        (other.action == "dropped" && other.object == change.object)
            || other.old_name.as_ref() == Some(&change.object)
    };
    change.action == "replaced"
        || (change.action == "renamed" && commit.changes.iter().any(made_room))
}

impl Viewer {
    pub(super) async fn commit(&self, id: i64) -> Result<Value> {
        // At that snapshot, where the tables that were dropped since still have their steps.
        let reader = self.up_to(Some(id)).reader();
        let (snapshots, steps) = futures::try_join!(reader.snapshots(), reader.steps(None))?;
        let steps = steps.iter().filter(|step| step.snapshot == Some(id)).collect();
        match snapshots.split_last().filter(|(last, _)| last.id == id) {
            Some((commit, earlier)) => {
                self.details(commit, earlier.last().map(|own| own.id), steps).await
            }
            None => Ok(json!({ "error": format!("there is no snapshot {id} here") })),
        }
    }

    /// `previous` is the last snapshot before it that has not expired.
    pub(in crate::view) async fn details(
        &self,
        commit: &Snapshot,
        previous: Option<i64>,
        mut steps: Vec<&Step>,
    ) -> Result<Value> {
        let mut dropped = Vec::new();
        for change in &commit.changes {
            let Some(previous) =
                previous.filter(|id| change.action == "dropped" && id + 1 == commit.id)
            else {
                continue;
            };
            let files = self.lake.at(previous).files(&change.object).await;
            let rows = files.ok().map(|files| files.iter().map(|file| file.rows).sum::<i64>());
            dropped.push(json!({ "table": change.object, "rows": rows }));
        }
        // That another program has committed is no statement.
        steps.retain(|step| !step.kind.starts_with("external"));
        Ok(json!({
            "extra_info": self.quoting(&commit.extra_info),
            "steps": each(steps, |step| self.step(step)),
            "dropped": dropped,
            "definitions": self.redefinitions(commit, previous).await?,
        }))
    }

    /// The views and macros that it changed, with their SQL before and after.
    async fn redefinitions(&self, commit: &Snapshot, previous: Option<i64>) -> Result<Value> {
        let is_of_one = |change: &&SnapshotChange| {
            change.action.ends_with("view") || change.action.ends_with("macro")
        };
        let mut names: Vec<_> = commit
            .changes
            .iter()
            .filter(is_of_one)
            .map(|change| (&change.object, change.action.ends_with("view")))
            .collect();
        names.sort();
        names.dedup();
        let mut versions = [Vec::new(), Vec::new()];
        for (all, snapshot) in versions.iter_mut().zip([previous, Some(commit.id)]) {
            if let Some(snapshot) = snapshot.filter(|_| !names.is_empty()) {
                *all = self.lake.at(snapshot).definitions().await?;
            }
        }
        let changed = names.into_iter().filter_map(|(name, is_view)| {
            let is_it = |own: &&Definition| own.is_view == is_view && own.name.to_string() == *name;
            let [old, new] =
                versions.each_ref().map(|all| all.iter().find(is_it).map(|own| &own.sql));
            let [before, after] = [old, new].map(|sql| sql.map(|sql| self.sql(sql)));
            (old != new)
                .then(|| json!({ "name": name, "is_view": is_view, "old": before, "new": after }))
        });
        Ok(changed.collect())
    }

    pub(super) fn step(&self, step: &Step) -> Value {
        /// An INSERT can be as long as its rows.
        const LONGEST: usize = 20_000;
        let sql = step.sql_with_parameters().map(|sql| self.sql(&sql)).map(|sql| {
            match sql.char_indices().nth(LONGEST) {
                Some((end, _)) => format!(
                    "{}\n-- Cut here. lake lineage steps --format csv has the rest.",
                    &sql[..end]
                ),
                None => sql,
            }
        });
        json!({
            "snapshot": step.snapshot,
            "table": step.table,
            "kind": step.kind,
            "rows": step.rows,
            "sql": sql,
            "inputs": each(&step.inputs, |input| json!({ "table": input.table, "version": input.version })),
            "files": each(&step.files, |file| json!({ "path": file.path, "sha256": file.sha256 })),
        })
    }
}
