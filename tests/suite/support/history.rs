use lake_engine::Lake;

use super::{DuckDb, cells, lines};

/// The queries that show all that a lake's snapshots hold of the table `t`, from its snapshot 1 on.
pub(crate) async fn history_queries(lake: &Lake) -> Vec<String> {
    let snapshots = lake.latest().snapshots().await.unwrap();
    let ids: Vec<_> = snapshots.iter().map(|snapshot| snapshot.id).filter(|id| *id > 0).collect();
    let rows = ids.iter().map(|id| {
        format!("SELECT rowid, snapshot_id, * FROM t AT (VERSION => {id}) ORDER BY rowid")
    });
    let feed = format!(
        "FROM ducklake_table_changes('lake', 'main', 't', {}, {}) ORDER BY 1, 2, 3",
        ids[0],
        ids[ids.len() - 1]
    );
    rows.chain([feed]).collect()
}

pub(crate) async fn answers(lake: &Lake, queries: &[String]) -> Vec<Vec<String>> {
    let mut all = Vec::new();
    for sql in queries {
        all.push(lines(
            cells(lake.latest().query(sql).await.unwrap_or_else(|error| panic!("{sql}\n{error}")))
                .await,
        ));
    }
    all
}

impl DuckDb {
    pub(crate) fn answers(&mut self, queries: &[String]) -> Vec<Vec<String>> {
        queries.iter().map(|sql| self.rows(sql)).collect()
    }
}
