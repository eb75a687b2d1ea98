//! Options, at each scope, and what each does.

use crate::support::{Cli, DuckDb, TestLake, agree, assert_says, shared};

#[test]
fn a_table_comes_before_its_schema_and_that_before_the_lake() {
    let cli = Cli::with_lake(
        "CREATE SCHEMA s; CREATE TABLE a (n BIGINT); CREATE TABLE s.b (n BIGINT); CREATE TABLE s.c (n BIGINT)",
    );
    let option = "data_inlining_row_limit";
    assert_eq!(
        cli.ok(&["option", option, "0", "-m", "Files only"]).err,
        "Set data_inlining_row_limit to 0 for the lake (Files only)\n"
    );
    cli.ok(&["option", option, "50", "--schema", "S"]);
    cli.ok(&[
        "sql",
        "CALL lake.set_option('data_inlining_row_limit', 5, schema => 's', table_name => 'c')",
    ]);
    let values = |args: &[&str]| {
        cli.csv(&[&["option", option], args].concat())[1..]
            .iter()
            .map(|line| line.split(',').skip(1).take(2).collect::<Vec<_>>().join(" "))
            .collect::<Vec<_>>()
    };
    assert_eq!(values(&[]), ["0 the lake", "50 schema s", "5 table s.c"]);
    assert_eq!(values(&["--table", "s.b"]), ["50 schema s"]);

    cli.ok(&[
        "sql",
        "INSERT INTO a VALUES (1); INSERT INTO s.b FROM range(30); INSERT INTO s.c FROM range(6)",
    ]);
    assert_eq!(["a", "s.b", "s.c"].map(|table| cli.csv(&["files", table]).len() - 1), [1, 0, 1]);
    cli.ok(&["option", option, "--unset", "--table", "s.c", "--author", "Ann"]);
    assert_eq!(values(&["--table", "s.c"]), ["50 schema s"]);
    assert_eq!(cli.csv(&["log"]).len(), 1 + 8);
    assert_says(
        cli.csv(&["log", "--all"]).pop().unwrap(),
        &["Ann,Removed data_inlining_row_limit for table s.c; it was 5,option"],
    );
}

#[test]
fn a_bad_option_is_refused() {
    let cli = Cli::with_lake("CREATE TABLE t (n INTEGER)");
    for (args, says) in [
        (&["parquet_compresion", "zstd"][..], "did you mean parquet_compression?"),
        (&["parquet_compression", "zip"], "one of snappy, zstd"),
        (&["target_file_size", "big"], "a size such as"),
        (&["parquet_row_group_size", "0"], "from 1 to"),
        (&["rewrite_delete_threshold", "2"], "from 0 to 1"),
        (&["sort_on_insert", "perhaps"], "true or false"),
        (&["expire_older_than", "30"], "an interval such as"),
        (&["expire_older_than", "1 day", "--table", "t"], "whole lake only"),
        (&["data_path", "/elsewhere"], "no option data_path"),
        (&["auto_compact", "false", "--table", "u"], "no table u"),
        (&["auto_compact", "false", "--read-only"], "read-only"),
        (&["auto_compact", "false", "--at", "1"], "pinned"),
        (&["nothing"], "no option nothing"),
    ] {
        assert_says(cli.fails(1, &[&["option"], args].concat()), &[says]);
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn options_are_stored_as_duckdb_stores_them() {
    let script = "CREATE SCHEMA s; CREATE TABLE s.t (n INTEGER); CALL lake.set_option('target_file_size', '1.5 MiB');
        CALL ducklake_set_option('lake', 'PARQUET_COMPRESSION', 'ZSTD', schema => 's'); CALL set_option('parquet_version', 2, schema => 's', table_name => 't');
        CALL set_option('parquet_row_group_size_bytes', '2 megabytes'); CALL set_option('rewrite_delete_threshold', 0.5); CALL set_option('auto_compact', 0);
        CALL set_option('expire_older_than', '1 month'); CALL set_option('delete_older_than', INTERVAL 2 DAY); CALL set_option('parquet_compression_level', 9)";
    let (ours, (theirs, mut duck)) = (TestLake::new(script).await, shared("").await);
    duck.rows(script);
    let query = "SELECT option_name, value, scope, scope_entry FROM options() WHERE option_name NOT LIKE 'lake.%' AND option_name <> 'data_path' ORDER BY ALL";
    assert_eq!(ours.rows(query).await, duck.rows(query));
    agree(&theirs, &mut duck, query, 12).await;
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn each_option_shapes_the_files() {
    let (test, mut duck) = shared("").await;
    let threads = std::thread::available_parallelism().unwrap().get().min(5).to_string();
    for ((options, measure, expected), number) in [
        ("parquet_compression = zstd, parquet_compression_level = 19", "min(compression)", "ZSTD"),
        ("parquet_compression = gzip, parquet_compression_level = 1", "min(compression)", "GZIP"),
        ("parquet_row_group_size = 1000", "max(row_group_num_rows)", "1000"),
        ("parquet_row_group_size_bytes = '64KB'", "max(row_group_num_rows) < 20000", "true"),
        (
            "parquet_version = 2",
            "bool_or(encodings LIKE '%DELTA%' OR encodings NOT LIKE '%BIT_PACKED%')",
            "true",
        ),
        ("target_file_size = '1KB'", "count(DISTINCT file_name)", "5"),
        ("per_thread_output = true", "count(DISTINCT file_name)", &*threads),
        (
            "sort_on_insert = false, parquet_row_group_size = 10000",
            "arg_min(stats_max_value, row_group_id)",
            "9999",
        ),
        (
            "sort_on_insert = true, parquet_row_group_size = 10000",
            "arg_min(stats_max_value, row_group_id)",
            "39999",
        ),
    ]
    .into_iter()
    .zip(0..)
    {
        test.run(&format!(
            "CREATE TABLE t{number} SORTED BY (n DESC) WITH ({options}) AS FROM range(40000) r(n)"
        ))
        .await;
        let files = test.path(&format!("lake/data/main/t{number}/*.parquet"));
        assert_eq!(
            duck.rows(&format!("SELECT {measure} FROM parquet_metadata('{files}')")),
            [expected],
            "{options}"
        );
        agree(
            &test,
            &mut duck,
            &format!("SELECT count(DISTINCT n), count(DISTINCT rowid) FROM t{number}"),
            1,
        )
        .await;
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn deletion_vectors_keep_the_past_of_earlier_deletes() {
    let test = TestLake::new("CREATE TABLE t AS FROM range(100)").await;
    for (is_on, limit) in [(false, 12), (true, 24), (true, 36), (false, 48), (false, 60)] {
        test.run(&format!("CALL set_option('write_deletion_vectors', {is_on}); DELETE FROM t WHERE range < {limit}")).await;
        let file = test.lake.latest().files("t").await.unwrap().remove(0).delete_files.remove(0);
        assert_eq!(file.ends_with(".puffin"), is_on);
    }
    let mut duck = DuckDb::on(&test.deployment);
    for snapshot in 1..=6 {
        agree(
            &test,
            &mut duck,
            &format!("FROM t AT (VERSION => {snapshot}) ORDER BY 1"),
            112 - 12 * snapshot,
        )
        .await;
    }
    assert_eq!(
        test.rows("SELECT snapshot_id, min(range), count(*) FROM table_changes('t', 2, 6) GROUP BY 1 ORDER BY 1").await,
        ["2|0|12", "3|12|12", "4|24|12", "5|36|12", "6|48|12"]
    );
}

#[tokio::test]
async fn a_required_message_cannot_be_blank_at_any_scope() {
    let test = TestLake::new("CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1 AS n; CREATE TABLE free AS FROM s.t; CALL set_option('require_commit_message', true, schema => 's')").await;
    test.run("DELETE FROM free").await;
    for sql in [
        "DELETE FROM s.t",
        "DROP TABLE s.t",
        "CREATE TABLE s.u (n INTEGER)",
        "CREATE VIEW s.v AS SELECT 1",
        "BEGIN; CALL set_commit_message('Ann', ' '); TRUNCATE s.t; COMMIT",
    ] {
        assert_says(test.error(sql).await, &["requires a message"]);
    }
    assert_says(
        test.error("BEGIN; CALL set_commit_message(NULL, 'Why'); TRUNCATE s.t; COMMIT").await,
        &["requires an author"],
    );
    test.run("BEGIN; CALL set_option('require_commit_message', false, schema => 's'); ROLLBACK; BEGIN; CALL set_commit_message('Ann', 'Why'); TRUNCATE s.t; COMMIT").await;
    assert_says(test.error("INSERT INTO s.t VALUES (1)").await, &["requires a message"]);
}

#[tokio::test]
async fn a_mandate_binds_the_transaction_that_sets_it() {
    let test = TestLake::new("").await;
    let sql = "BEGIN; CREATE TABLE t (a INTEGER) WITH (require_commit_message = true); INSERT INTO t VALUES (1); COMMIT";
    assert_says(test.error(sql).await, &["requires a message"]);
}
