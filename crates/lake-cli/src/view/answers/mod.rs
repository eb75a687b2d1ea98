//! What the page asks, and the JSON that it gets. `viewer/types.d.ts` has the shapes.

mod changes;
mod commit;
mod lake;
mod lineage;
mod status;
mod table;

use lake_engine::{RowChange, RowFilter, TableName};
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) use self::commit::took_a_place;
use super::Viewer;

/// The most rows on one page.
const PAGE_ROWS: usize = 100;

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Question {
    /// The snapshot that the page was opened at, so that its parts agree while others commit.
    at: Option<i64>,
    table: Option<String>,
    from: i64,
    to: i64,
    offset: u64,
    search: Option<String>,
    change: Option<String>,
    /// The one to filter changes by, or to sort rows by.
    column: Option<String>,
    descending: bool,
    /// A list of names in JSON, or `guess`.
    by: Option<String>,
}

impl Question {
    fn filter(&self, limit: usize) -> RowFilter {
        let mut filter = RowFilter::default();
        let mut changes = [RowChange::Insert, RowChange::Update, RowChange::Delete].into_iter();
        filter.change = changes.find(|change| self.change.as_deref() == Some(change.name()));
        (filter.column, filter.search) = (self.column.clone(), self.search.clone());
        (filter.offset, filter.limit) = (self.offset, limit);
        filter
    }
}

impl Viewer {
    /// `None` if there is no such topic.
    pub(super) async fn answer(&self, topic: &str, mut question: Question) -> Option<Value> {
        let this = self.up_to(question.at);
        let table = question.table.as_deref().map(TableName::from);
        let name = table.clone().unwrap_or_else(|| "".into());
        let (from, to) = (question.from, question.to);
        if !this.shows_values {
            // A search would tell what a cell holds.
            (question.search, question.column) = (None, None);
        }
        let page = question.filter(if this.shows_values { PAGE_ROWS } else { 0 });
        let mut cells = RowFilter::default();
        cells.counts_cells = true;
        let answer = async {
            Ok(Some(match topic {
                "lake" => this.overview().await?,
                "stale" => this.stale().await?,
                "checks" => this.checks().await?,
                "sets" => this.sets().await?,
                "verification" => this.verification().await?,
                "lineage" => this.lineage().await?,
                "table" | "recipe" | "rows" => {
                    let (this, name) =
                        (this.up_to(Some(to)), this.reader().name_at(&name, to).await?);
                    match topic {
                        "table" => this.definition(&name).await?,
                        "recipe" => this.recipe(&name).await?,
                        _ if this.shows_values => this.rows(&name, &question).await?,
                        _ => return Ok(None),
                    }
                }
                "commit" => this.commit(to).await?,
                "volume" => this.volume(from..=to, table).await?,
                "changes" => this.changes(to, &name, &page).await?,
                "cells" => this.changes(to, &name, &cells).await?,
                "feed" => this.feed(&name, &page).await?,
                "feed-cells" => this.feed(&name, &cells).await?,
                "diff" => this.diff(&name, [from, to], question.by.as_deref(), &page).await?,
                _ => return Ok(None),
            }))
        };
        answer.await.transpose().map(|answer| this.or_failure(answer))
    }

    pub(super) fn or_failure(&self, answer: lake_engine::Result<Value>) -> Value {
        answer.unwrap_or_else(|error| self.failure(&error))
    }
}

pub(super) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(super) fn quoted(table: &TableName) -> String {
    format!("lake.{}.{}", quote(table.schema()), quote(table.name()))
}

fn each<T>(items: impl IntoIterator<Item = T>, to_json: impl FnMut(T) -> Value) -> Value {
    json!(items.into_iter().map(to_json).collect::<Vec<_>>())
}
