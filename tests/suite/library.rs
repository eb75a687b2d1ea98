//! What embedders use: Arrow in and out, their own DataFusion context, their own store.

use std::sync::Arc;

use futures::TryStreamExt;
use lake_engine::arrow::array::{
    ArrayRef, DictionaryArray, Float64Array, Int64Array, LargeListArray, LargeStringArray,
    RecordBatch, RecordBatchIterator, TimestampNanosecondArray,
};
use lake_engine::arrow::datatypes::{Int8Type, Int32Type};
use lake_engine::datafusion::prelude::SessionContext;
use lake_engine::object_store::ObjectStore;
use lake_engine::object_store::memory::InMemory;
use lake_engine::{ErrorKind, OpenOptions, Rows, TableName};

use crate::support::{TestLake, assert_says, cells, lines};

fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

async fn in_context(context: &SessionContext, sql: &str) -> Vec<String> {
    lines(cells(context.sql(sql).await.unwrap().execute_stream().await.unwrap().into()).await)
}

#[tokio::test]
async fn any_arrow_form_of_a_type_is_taken() {
    let rows = batch([
        ("s", Arc::new(LargeStringArray::from(vec!["skipped", "a", "b"])) as _),
        (
            "arm",
            Arc::new(DictionaryArray::<Int8Type>::from_iter([Some("x"), Some("y"), None])) as _,
        ),
        (
            "at",
            Arc::new(TimestampNanosecondArray::from(vec![0, 1000, 0]).with_timezone("Asia/Tokyo"))
                as _,
        ),
        (
            "l",
            Arc::new(LargeListArray::from_iter_primitive::<Int32Type, _, _>([
                Some(vec![Some(99)]),
                None,
                Some(vec![Some(1)]),
            ])) as _,
        ),
    ])
    .slice(1, 2);
    for copies in [1, 15] {
        let test = TestLake::new("").await;
        let mut tx = test.lake.begin();
        let reader =
            RecordBatchIterator::new(vec![rows.clone(); copies].into_iter().map(Ok), rows.schema());
        assert_eq!(
            tx.create_table(TableName::new("main", "a.b"), Rows::from_reader(reader))
                .await
                .unwrap(),
            2 * copies as u64
        );
        tx.commit().await.unwrap();
        let expected =
            ["a|y|1970-01-01 00:00:00.000001+00|NULL", "b|NULL|1970-01-01 00:00:00+00|[1]"];
        assert_eq!(test.rows(r#"FROM "a.b""#).await, expected.repeat(copies));
    }
}

#[tokio::test]
async fn append_matches_by_name_and_never_rounds() {
    let test = TestLake::new("CREATE TABLE t (note VARCHAR DEFAULT 'none', N INTEGER)").await;
    let mut tx = test.lake.begin();
    tx.append("T", batch([("n", Arc::new(Float64Array::from(vec![2.0])) as _)])).await.unwrap();
    assert_eq!(tx.append("t", Vec::new()).await.unwrap(), 0);
    tx.commit().await.unwrap();
    assert_eq!(test.rows("FROM t").await, ["none|2"]);

    let half = batch([("n", Arc::new(Float64Array::from(vec![2.5])) as _)]);
    let other = batch([("n", Arc::new(Int64Array::from(vec![1])) as _)]);
    assert_says(
        test.lake.begin().append("t", half.clone()).await.unwrap_err(),
        &["2.5 would change"],
    );
    assert_says(
        test.lake.begin().append("t", vec![other, half]).await.unwrap_err(),
        &["other columns"],
    );
}

#[tokio::test]
async fn a_commit_without_changes_makes_no_snapshot() {
    let test = TestLake::new("CREATE SCHEMA s").await;
    let commit = test.lake.begin().message("Nothing").commit().await.unwrap();
    assert_eq!((commit.changed(), commit.id(), test.head().await), (false, 1, 1));
}

#[tokio::test]
async fn a_registered_lake_follows_commits_and_cannot_be_written() {
    let test = TestLake::new(
        "CREATE TABLE dm AS SELECT range AS ID FROM range(30); COMMENT ON TABLE dm IS 'A'; COMMENT ON COLUMN dm.id IS 'a';
         CREATE TABLE ae AS SELECT 1 AS ID; COMMENT ON TABLE ae IS 'B'; COMMENT ON COLUMN ae.id IS 'b'",
    )
    .await;
    let context = SessionContext::new();
    test.lake.register(&context, "now").unwrap();
    test.lake.at(6).register(&context, "cut").unwrap();
    test.run("INSERT INTO ae VALUES (2); CREATE SCHEMA s; CREATE TABLE s.new AS SELECT 5 AS n")
        .await;

    for (catalog, joined, united) in [("now", "2", "32"), ("cut", "1", "31")] {
        let join = format!(
            r#"SELECT count(*) FROM {catalog}.main.dm d JOIN {catalog}.main.ae a ON d."ID" = a."ID" WHERE d."ID" < 9"#
        );
        assert_eq!(in_context(&context, &join).await, [joined]);
        let union = format!(
            r#"SELECT count("ID") FROM (SELECT * FROM {catalog}.main.dm UNION ALL SELECT * FROM {catalog}.main.ae)"#
        );
        assert_eq!(in_context(&context, &union).await, [united]);
    }
    assert_eq!(in_context(&context, "SELECT n FROM now.s.new").await, ["5"]);
    for write in
        ["INSERT INTO now.main.ae VALUES (3)", "DELETE FROM now.main.ae", "DROP TABLE now.main.ae"]
    {
        assert!(async { context.sql(write).await?.collect().await }.await.is_err(), "{write}");
    }
    assert_eq!(test.rows("SELECT count(*) FROM ae").await, ["2"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_query_on_a_registered_lake_never_mixes_snapshots() {
    let test = TestLake::new("CREATE TABLE a (n INTEGER); CREATE TABLE b (n INTEGER)").await;
    let context = SessionContext::new();
    test.lake.register(&context, "l").unwrap();
    let mut session = test.lake.session();
    let writer = tokio::spawn(async move {
        session
            .sql(&"BEGIN; INSERT INTO a VALUES (1); INSERT INTO b VALUES (1); COMMIT;".repeat(300))
            .await
            .unwrap();
    });
    while !writer.is_finished() {
        assert_eq!(
            in_context(
                &context,
                "SELECT (SELECT count(*) FROM l.main.a) - (SELECT count(*) FROM l.main.b)"
            )
            .await,
            ["0"]
        );
    }
    writer.await.unwrap();
}

#[tokio::test]
async fn data_can_live_in_any_object_store() {
    let store = Arc::new(InMemory::new());
    let ids = std::sync::atomic::AtomicU64::new(0);
    let options = OpenOptions::new()
        .data_path("memory://bucket/a%20b")
        .object_store("memory://bucket", store.clone())
        .ids(move || {
            lake_engine::Uuid::from_u64_pair(
                0,
                ids.fetch_add(1, std::sync::atomic::Ordering::SeqCst),
            )
        });
    let test = TestLake::with(options, "CREATE TABLE t AS FROM range(30)").await;
    assert_eq!(test.rows("SELECT sum(range) FROM t").await, ["435"]);
    let objects: Vec<_> =
        store.list(None).map_ok(|object| object.location.to_string()).try_collect().await.unwrap();
    assert_eq!(objects, ["a%20b/main/t/ducklake-00000000-0000-0000-0000-000000000003.parquet"]);
}

#[tokio::test]
async fn a_session_can_be_kept_from_other_files() {
    let test = TestLake::new("CREATE TABLE t AS SELECT 1 AS n").await;
    let file = test.path("t.csv");
    test.run(&format!("COPY t TO '{file}'")).await;
    let mut session = test.lake.session().file_access(false);
    for sql in [
        format!("FROM '{file}'"),
        format!("FROM read_csv('{file}')"),
        format!("COPY t TO '{file}'"),
        format!("INSERT INTO t VALUES ((FROM '{file}'))"),
    ] {
        assert_eq!(session.sql(&sql).await.unwrap_err().kind(), ErrorKind::Denied, "{sql}");
    }
    assert_says(session.query("DROP TABLE t").await.unwrap_err(), &["not a single query"]);
    assert_eq!(test.head().await, 1);
}

#[tokio::test]
async fn append_does_not_round_inside_nested_values_either() {
    let test =
        TestLake::new("CREATE TABLE t (l INTEGER[], s STRUCT(b VARCHAR, a INTEGER), f FLOAT)")
            .await;
    for (column, is_exact) in [
        ("[1.0] AS l, {'a': 2.0} AS s, 0.1 AS f", true),
        ("[1.5] AS l", false),
        ("{'a': 1.7} AS s", false),
        ("0.1234567891 AS f", false),
    ] {
        let rows = test.lake.latest().query(&format!("SELECT {column}")).await.unwrap();
        assert_eq!(test.lake.begin().append("t", rows).await.is_ok(), is_exact, "{column}");
    }
}
