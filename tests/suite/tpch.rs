//! The TPC-H queries, as DuckDB ships them, give DuckDB's answers on a lake, and sqlglot's lineage.

use lake_engine::LineageOptions;
use serde_json::json;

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

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn the_22_queries_have_sqlglots_source_columns() {
    let test = TestLake::new("").await;
    let mut duck = DuckDb::start(test.path(""));
    duck.cells("CALL dbgen(sf = 0)");
    let mut schema = json!({});
    for table in duck.rows("SHOW TABLES") {
        let columns =
            duck.rows(&format!("SELECT column_name || ' ' || column_type FROM (DESCRIBE {table})"));
        test.run(&format!("CREATE TABLE {table} ({})", columns.join(", "))).await;
        for (name, of) in columns.iter().filter_map(|column| column.split_once(' ')) {
            schema[&table][name] = of.into();
        }
    }
    let queries = column(&duck.cells("SELECT query FROM tpch_queries() ORDER BY query_nr"), 0);
    let theirs = DuckDb::second_opinion(
        "sqlglot",
        &json!({"schema": schema, "queries": queries}).to_string(),
    );
    let theirs: Vec<Vec<Vec<String>>> = serde_json::from_value(theirs).unwrap();
    assert_eq!(theirs.len(), 22);

    let mut differences = Vec::new();
    for ((sql, theirs), number) in queries.iter().zip(theirs).zip(1..) {
        let mut options = LineageOptions::default();
        options.sql = Some(sql.clone());
        let graph = test.lake.latest().lineage(&options).await.unwrap();
        let output = graph.nodes().iter().find(|node| node.id == "output").unwrap();
        assert_eq!(output.columns.len(), theirs.len());
        for (column, theirs) in output.columns.iter().zip(theirs) {
            let into = graph.edges().iter().filter(|edge| edge.target_column == column.name);
            let ours: Vec<_> =
                into.map(|edge| format!("{}.{}", edge.source, edge.source_column)).collect();
            if ours != theirs {
                differences.push(format!("{number} {}: {ours:?}, and not {theirs:?}", column.name));
            }
        }
    }
    assert_eq!(differences, [""; 0]);
}
