//! Parameters, in which users' text stays text.

use lake_engine::Params;
use lake_engine::datafusion::common::ScalarValue;

use crate::support::{TestLake, assert_says, cells, lines};

const SETUP: &str = "CREATE TABLE dm (name VARCHAR, age INTEGER, born DATE)";

#[tokio::test]
async fn text_is_stored_and_found_as_it_is() {
    let test = TestLake::new(SETUP).await;
    let texts =
        ["O'Brien", "'); DROP TABLE dm; --", "$1 ? \\ \"", "", "NULL", "{DUCKLAKE_CATALOG}."];
    let mut tx = test.lake.begin();
    for text in texts {
        tx.sql_with("INSERT INTO dm (name) VALUES (?)", [text]).await.unwrap();
    }
    tx.commit().await.unwrap();
    for text in texts {
        let rows = test
            .lake
            .latest()
            .query_with("SELECT name FROM dm WHERE name = $1", [text])
            .await
            .unwrap();
        assert_eq!(cells(rows).await, [[Some(text.to_owned())]]);
    }
}

#[tokio::test]
async fn values_go_by_position_or_name_and_take_the_type_beside_them() {
    let test = TestLake::new(SETUP).await;
    let mut session = test.lake.session();
    let row = Params::new().value("Ann").value(63_i64).value("1963-02-28");
    session.sql_with("INSERT INTO dm VALUES (?, ?, ?)", row).await.unwrap();
    session
        .sql_with(
            "INSERT INTO dm SELECT ?, ?, ?",
            [ScalarValue::Utf8(None), 1.into(), ScalarValue::Null],
        )
        .await
        .unwrap();
    for (sql, params, expected) in [
        ("SELECT $2, $1, $2", Params::from([1, 2]), "2|1|2"),
        (
            "SELECT born + $days FROM dm WHERE born < $Day",
            Params::new().named("days", 1_i64).named("day", "2000-01-01"),
            "1963-03-01",
        ),
        ("SELECT age FROM dm ORDER BY age LIMIT ? OFFSET ?", [1, 1].into(), "63"),
        ("SELECT count(*) FROM dm AT (VERSION => ?)", [2].into(), "1"),
        ("SELECT ? / 2, ?", Params::new().value(7_u8).value(true), "3.5|true"),
    ] {
        assert_eq!(
            lines(cells(session.query_with(sql, params).await.unwrap()).await),
            [expected],
            "{sql}"
        );
    }
}

#[tokio::test]
async fn a_value_too_few_or_too_many_is_an_error() {
    let test = TestLake::new(SETUP).await;
    for (sql, expected) in [
        ("SELECT ?, ?", "$2 has no value"),
        ("SELECT 1", "a value is given for $1"),
        ("SELECT ?; SELECT ?", "not a single statement"),
        ("FROM ?", "syntax error"),
        ("CREATE VIEW v AS SELECT ?", "cannot have parameters"),
        ("CREATE MACRO m() AS ?", "cannot have parameters"),
    ] {
        assert_says(test.lake.session().sql_with(sql, ["dm"]).await.unwrap_err(), &[expected]);
    }
    assert_eq!(test.head().await, 1);
}
