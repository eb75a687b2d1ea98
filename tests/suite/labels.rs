//! Labels are inherited by name, and outlast a replace.

use lake_engine::{ImportMode, LABEL_KEY, ReadOptions, WriteOptions};

use crate::support::TestLake;

const SOURCES: &str = "
    CREATE TABLE dm AS SELECT 1 AS ID, 63 AS AGE, 'F' AS SEX;
    COMMENT ON TABLE dm IS 'Demographics';
    COMMENT ON COLUMN dm.id IS 'Subject'; COMMENT ON COLUMN dm.age IS 'Age'; COMMENT ON COLUMN dm.sex IS 'Sex';
    CREATE TABLE ae AS SELECT 1 AS ID, 'MILD' AS AESEV;
    COMMENT ON COLUMN ae.id IS 'Subject of the event'; COMMENT ON COLUMN ae.aesev IS 'Severity'";

async fn labels(test: &TestLake, table: &str) -> Vec<String> {
    let columns = test.lake.latest().describe(table).await.unwrap().columns;
    columns
        .into_iter()
        .map(|column| format!("{}={}", column.name, column.label.unwrap_or_default()))
        .collect()
}

#[tokio::test]
async fn a_derived_column_takes_the_label_of_its_first_namesake() {
    let test = TestLake::new(SOURCES).await;
    for (query, expected) in [
        (
            "SELECT nullif(sex, '') AS SEX, age AS years, age + 1 AS age FROM dm",
            ["SEX=Sex", "years=", "age=Age"],
        ),
        (
            "SELECT dm.id, aesev, sex FROM ae JOIN dm ON ae.id = dm.id",
            ["ID=Subject of the event", "AESEV=Severity", "SEX=Sex"],
        ),
        ("FROM dm WHERE id IN (SELECT id FROM ae)", ["ID=Subject", "AGE=Age", "SEX=Sex"]),
        (
            "WITH c AS (FROM dm) SELECT sex, max(age) AS AGE, count(*) AS n FROM c GROUP BY sex",
            ["SEX=Sex", "AGE=Age", "n="],
        ),
        ("FROM dm AT (VERSION => 3)", ["ID=Subject", "AGE=", "SEX="]),
    ] {
        test.run(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t AS {query}")).await;
        assert_eq!(labels(&test, "t").await, expected, "{query}");
    }
    assert_eq!(test.lake.latest().describe("t").await.unwrap().label, None);
}

#[tokio::test]
async fn a_label_set_on_the_table_beats_an_inherited_one_at_every_replace() {
    let test = TestLake::new(SOURCES).await;
    test.run(
        "CREATE TABLE t AS SELECT *, 1 AS NEW FROM dm;
         COMMENT ON TABLE t IS 'Derived'; COMMENT ON COLUMN t.age IS 'Age at baseline';
         COMMENT ON COLUMN t.new IS 'New'; COMMENT ON COLUMN t.id IS NULL;
         COMMENT ON COLUMN dm.sex IS 'Sex at birth'; COMMENT ON COLUMN dm.age IS 'Years'",
    )
    .await;
    for _ in 0..2 {
        test.run("CREATE OR REPLACE TABLE t AS SELECT *, 2 AS new FROM dm").await;
        assert_eq!(
            labels(&test, "t").await,
            ["ID=", "AGE=Age at baseline", "SEX=Sex at birth", "new=New"]
        );
        assert_eq!(
            test.lake.latest().describe("t").await.unwrap().label.as_deref(),
            Some("Derived")
        );
    }
    test.run("CREATE OR REPLACE TABLE t (sex VARCHAR, other INTEGER)").await;
    assert_eq!(labels(&test, "t").await, ["sex=Sex at birth", "other="]);
}

#[tokio::test]
async fn a_label_set_in_the_creating_transaction_counts_as_the_tables_own() {
    let test = TestLake::new(SOURCES).await;
    test.run("BEGIN; CREATE TABLE t AS FROM ae; COMMENT ON COLUMN t.aesev IS 'Ours'; COMMIT").await;
    test.run("CREATE OR REPLACE TABLE t AS FROM ae").await;
    assert_eq!(labels(&test, "t").await, ["ID=Subject of the event", "AESEV=Ours"]);
}

#[tokio::test]
async fn labels_travel_through_parquet_and_win_on_a_replace() {
    let test = TestLake::new(SOURCES).await;
    test.lake
        .latest()
        .export("dm", test.path("dm.parquet"), &WriteOptions::default())
        .await
        .unwrap();
    let mut tx = test.lake.begin();
    let imported = tx
        .import(test.path("dm.parquet"), "ae", ImportMode::Replace, &ReadOptions::default())
        .await
        .unwrap();
    tx.commit().await.unwrap();
    assert_eq!((imported.rows, imported.labels), (1, 3));
    assert_eq!(labels(&test, "ae").await, ["ID=Subject", "AGE=Age", "SEX=Sex"]);
    assert_eq!(
        test.lake.latest().describe("ae").await.unwrap().label.as_deref(),
        Some("Demographics")
    );
}

#[tokio::test]
async fn labels_come_back_on_arrow_fields() {
    let test = TestLake::new(SOURCES).await;
    let batch = test
        .lake
        .latest()
        .query("SELECT age FROM dm")
        .await
        .unwrap()
        .batches()
        .await
        .unwrap()
        .remove(0);
    assert_eq!(batch.schema().field(0).metadata()[LABEL_KEY], "Age");

    let batch = test.lake.latest().table("DM").await.unwrap().collect().await.unwrap().remove(0);
    assert_eq!(batch.schema().field_with_name("SEX").unwrap().metadata()[LABEL_KEY], "Sex");
    assert_eq!(batch.schema().metadata()[LABEL_KEY], "Demographics");
}
