//! Whether all is well: stale tables, checks, sets and the hash chain.

use lake_engine::{CHECKS_SCHEMA, RebuildOptions, Result, TableName, text};
use serde_json::{Value, json};

use super::each;
use crate::view::Viewer;

/// Of a lake in ruins.
const MOST_PROBLEMS: usize = 100;

impl Viewer {
    pub(super) async fn stale(&self) -> Result<Value> {
        let stale = self.reader().stale_tables(&RebuildOptions::default()).await?;
        Ok(each(
            stale,
            |own| json!({ "table": own.table.to_string(), "reasons": own.reasons, "obstacles": own.obstacles }),
        ))
    }

    pub(super) async fn checks(&self) -> Result<Value> {
        let mut answers = Vec::new();
        for check in self.reader().checks(CHECKS_SCHEMA).await? {
            // One by one, so that a check that cannot run hides no other.
            let session =
                self.at.into_iter().fold(self.lake.session(), |session, at| session.at(at));
            let results =
                session.begin().run_checks(CHECKS_SCHEMA, std::slice::from_ref(&check.name)).await;
            let outcome = results.and_then(|results| {
                let Some(result) = results.first() else { return Ok(json!({})) };
                let columns = each(
                    result.sample.schema_ref().fields(),
                    |field| json!({ "name": field.name() }),
                );
                let sample = json!({ "columns": columns, "rows": text::cells(&result.sample)? });
                Ok(json!({ "n_fail": result.n_fail, "sample": self.quoting(sample) }))
            });
            let mut answer = self.or_failure(outcome);
            answer["view"] = TableName::new(CHECKS_SCHEMA, &check.name).to_string().into();
            (answer["name"], answer["label"]) = (check.name.into(), check.label.into());
            answers.push(answer);
        }
        Ok(answers.into())
    }

    pub(super) async fn sets(&self) -> Result<Value> {
        Ok(each(self.lake.sets().list().await?, |set| {
            let members = each(set.members(), |member| {
                json!({
                    "name": member.to_string(),
                    "table": member.source.is_none().then(|| member.name().to_string()),
                    "snapshot": member.snapshot,
                    "rows": member.rows,
                    "hash": member.hash,
                })
            });
            json!({
                "name": set.name,
                "version": set.version,
                "citation": set.citation,
                "time": text::time(set.time),
                "author": set.author,
                "message": set.message,
                "members": members,
            })
        }))
    }

    pub(super) async fn verification(&self) -> Result<Value> {
        let found = self.lake.verify(None).await?;
        let problems = each(
            found.problems.iter().take(MOST_PROBLEMS),
            |problem| json!({ "kind": problem.kind, "snapshot": problem.snapshot, "detail": self.quoting(&problem.detail) }),
        );
        Ok(json!({
            "problem_count": found.problems.len(),
            "problems": problems,
            "unsealed": each(&found.unsealed, |run| json!([run.start(), run.end()])),
            // The head of a lake with problems is nothing to keep.
            "head": found.head.filter(|_| found.problems.is_empty()),
            "snapshot": found.snapshot,
            "files_hashed": found.files_hashed,
            "files_unsealed": found.files_unsealed,
            "notes": found.notes,
        }))
    }
}
