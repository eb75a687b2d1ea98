//! The TPC-H queries, as DuckDB ships them, give DuckDB's answers on a lake.

use crate::support::answer::{Answer, column};
use crate::support::{DuckDb, TestLake};

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn the_22_queries_give_duckdbs_answers() {
    let test = TestLake::new("").await;
    let mut duck = DuckDb::attach(test.path("lake"));
    // The generator writes only to DuckDB's own storage.
    duck.cells("USE memory; CALL dbgen(sf = 0.01)");
    for table in duck.rows("SHOW TABLES") {
        duck.cells(&format!("CREATE TABLE lake.{table} AS FROM memory.{table}"));
    }
    duck.cells("USE lake");
    let queries = column(&duck.cells("SELECT query FROM tpch_queries() ORDER BY query_nr"), 0);
    assert_eq!(queries.len(), 22);

    let mut session = test.lake.session();
    let mut differences = Vec::new();
    for (sql, number) in queries.iter().zip(1..) {
        let expected = Answer::duckdb(&mut duck, sql).unwrap();
        assert!(!expected.rows.is_empty(), "query {number} checks nothing");
        // Each query is either sorted or one row long.
        let difference = match Answer::ours(&mut session, sql).await {
            Ok(found) => expected.difference(&found, true),
            Err(failure) => Some(failure.to_string()),
        };
        differences.extend(difference.map(|text| format!("query {number}\n    {text}")));
    }
    assert!(differences.is_empty(), "\n{}", differences.join("\n"));
}
