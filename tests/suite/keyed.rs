//! Changes by key, in the library and with `lake apply`.

use lake_engine::{ApplyMode, ApplyOptions, RowCounts, Rows};

use crate::support::{Cli, SIZES, TestLake, assert_says};

const AE: &str = "CREATE TABLE ae (SUBJ VARCHAR, SEQ DOUBLE, SEV VARCHAR DEFAULT 'UNKNOWN', DAYS INTEGER);
                  INSERT INTO ae VALUES ('007', 1, 'MILD', 3), ('007', 2, 'MILD', NULL), ('010', 1, 'SEVERE', 9)";

fn all(counts: RowCounts) -> [usize; 4] {
    [counts.inserted, counts.updated, counts.deleted, counts.unchanged].map(|count| count as usize)
}

async fn rows(test: &TestLake, sql: &str) -> Rows {
    test.lake.latest().query(sql).await.unwrap()
}

#[tokio::test]
async fn each_kind_counts_its_rows_and_leaves_the_unchanged_out_of_the_feed() {
    for n in SIZES {
        let test = TestLake::new(&format!("CREATE TABLE t (id BIGINT, v BIGINT, other VARCHAR DEFAULT 'new'); INSERT INTO t SELECT range, 0, 'old' FROM range({n} * 3)")).await;
        // Of the table's thirds, the first is missing, the second is as it is, and the last differs.
        let given = format!("SELECT range // {n} - 1 AS V, range AS ID FROM range({n}, {n} * 4)");
        let part = async |filter: &str| rows(&test, &format!("{given} WHERE {filter}")).await;
        let mut tx = test.lake.begin();
        assert_eq!(all(tx.insert("t", part("v = 2").await, &["id"]).await.unwrap()), [n, 0, 0, 0]);
        assert_eq!(
            all(tx.update("t", part("true").await, &["id"]).await.unwrap()),
            [0, n, 0, 2 * n]
        );
        assert_eq!(
            all(tx.delete("t", part("v > 0").await, &["id"]).await.unwrap()),
            [0, 0, 2 * n, 0]
        );
        assert_eq!(
            all(tx.upsert("t", part("true").await, &["id"]).await.unwrap()),
            [2 * n, 0, 0, n]
        );
        tx.rollback();

        let mut tx = test.lake.begin();
        assert_eq!(all(tx.mirror("t", part("true").await, &["id"]).await.unwrap()), [n; 4]);
        tx.commit().await.unwrap();
        assert_eq!(
            test.rows(&format!("SELECT change_type, id // {n}, v, other, count_if(rowid = id) FROM table_changes('t', 3, 3) GROUP BY ALL ORDER BY 1")).await,
            ["delete|0|0|old", "insert|3|2|new", "update_postimage|2|1|old", "update_preimage|2|0|old"].map(|line| format!("{line}|{n}"))
        );
    }
}

#[tokio::test]
async fn keys_and_values_are_compared_with_care() {
    let test = TestLake::new("CREATE TABLE t AS FROM (VALUES (1, 0.0::DOUBLE), (1, 'nan'), (2, 'nan'), (3, NULL), (NULL, 5)) v(k, x)").await;
    let mut tx = test.lake.begin();
    // Both rows with the key 1 change, since -0.0 is not 0.0. A NULL key matches nothing, not even its like.
    let given =
        "FROM (VALUES (1, '-0.0'::DOUBLE), (2, 'nan'), (3, NULL), (NULL, 5), (NULL, 5)) v(k, x)";
    assert_eq!(all(tx.upsert("t", rows(&test, given).await, &[]).await.unwrap()), [2, 2, 0, 2]);
    assert_eq!(
        all(tx.upsert("t", rows(&test, "SELECT unnest([3, 4]) AS k").await, &["k"]).await.unwrap()),
        [1, 0, 0, 1]
    );
    let mut skipping = ApplyOptions::new(ApplyMode::Insert, &["k"]);
    skipping.skip = true;
    let applied =
        tx.apply("t", rows(&test, "SELECT unnest([1, 9]) AS k").await, &skipping).await.unwrap();
    assert_eq!((applied.counts.inserted, applied.counts.skipped), (1, 1));
    assert_eq!(
        all(tx.mirror("t", rows(&test, "FROM t WHERE false").await, &["k"]).await.unwrap()),
        [0, 0, 9, 0]
    );
}

#[tokio::test]
async fn a_key_that_repeats_far_apart_is_found_and_breaks_the_transaction() {
    let test = TestLake::new("CREATE TABLE t (id BIGINT)").await;
    let mut tx = test.lake.begin();
    let error = tx
        .insert("t", rows(&test, "SELECT range % 20000 AS id FROM range(20001)").await, &["id"])
        .await
        .unwrap_err();
    assert_says(error, &["duplicate keys", "id = 0 (row 1); id = 0 (row 20001)"]);
    assert!(tx.commit().await.is_err());
    assert_eq!((test.head().await, test.data_files().len()), (1, 0));
}

fn apply<'a>(mode: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [&["apply", "ae", "fix.csv", "--by", "subj, SEQ", "--mode", mode], more].concat()
}

#[test]
fn a_faulty_file_is_refused_whole_and_in_a_dry_run_too() {
    let cli = Cli::with_lake(&format!("{AE}; ALTER TABLE ae ALTER SEV SET NOT NULL"));
    for (mode, file, says) in [
        (
            "update",
            "SUBJ,SEQ,SEV\n007,1,X\n7,1,X\n",
            "1 key matches no row of ae: SUBJ = '7', SEQ = 1.0 (row 2)",
        ),
        (
            "delete",
            "SUBJ,SEQ\n007,1\n007,\n007,5\n",
            "2 keys match no row of ae: SUBJ = '007', SEQ = NULL (row 2); ",
        ),
        ("insert", "SUBJ,SEQ\n011,1\n010,1\n", "1 key already exists in ae: SUBJ = '010'"),
        ("upsert", "SUBJ,SEQ,SEV\n011,1,X\n011,1.0,X\n", "duplicate keys: 2 rows share their key"),
        ("delete", "SUBJ,SEQ\n007,1\n007,1\n", "duplicate keys"),
        ("upsert", "SUBJ,SEQ,SEVV\n007,1,X\n", "did you mean SEV?"),
        ("upsert", "SUBJ,SEV\n007,X\n", "no key column SEQ among those given"),
        ("update", "SUBJ,SEQ\n007,1\n", "nothing to update"),
        ("update", "SUBJ,SEQ,DAYS\n007,1,2.5\n", "2.5"),
        ("update", "SUBJ,SEQ,SEV\n007,1,\n", "NOT NULL"),
    ] {
        cli.write("fix.csv", file);
        assert_says(cli.fails(1, &apply(mode, &[])), &["fix.csv", says]);
        assert_says(cli.fails(1, &apply(mode, &["--dry-run"])), &[says]);
    }
    cli.fails(2, &apply("upsert", &["--skip-unmatched"]));
    assert_eq!(cli.csv(&["log"]).len(), 1 + 4);
}

#[test]
fn keys_are_skipped_on_request_and_named() {
    let cli = Cli::with_lake(AE);
    cli.write("fix.csv", "SEQ,SUBJ,DAYS\n1,007,4\n1,011,5\n");
    assert_says(
        cli.ok(&apply("update", &["--skip-unmatched"])).err,
        &["SUBJ = '011'", "0 inserted, 1 updated, 0 deleted, 0 unchanged, 1 skipped"],
    );
    assert_says(
        cli.ok(&apply("insert", &["--skip-existing"])).err,
        &["SUBJ = '007'", "1 inserted", "1 skipped"],
    );
    assert_eq!(
        cli.csv(&["sql", "FROM ae WHERE SEQ = 1 ORDER BY 1"])[1..],
        ["007,1.0,MILD,4", "010,1.0,SEVERE,9", "011,1.0,UNKNOWN,5"]
    );
    assert_says(cli.ok(&apply("delete", &[])).err, &["passes over DAYS", "2 deleted"]);
}

#[test]
fn a_dry_run_shows_what_the_feed_will_and_writes_nothing() {
    let cli = Cli::with_lake(AE);
    cli.write("fix.csv", "SUBJ,SEQ,SEV\n007,1,MILD\n007,2,SEVERE\n011,1,MILD\n");
    let before = cli.1.stored();
    let run = cli.ok(&apply("mirror", &["--dry-run", "--read-only", "--format", "csv"]));
    let shown = [
        "update_preimage,007,2.0,MILD,",
        "update_postimage,007,2.0,SEVERE,",
        "insert,011,1.0,MILD,",
        "delete,010,1.0,SEVERE,9",
    ];
    assert_eq!(run.out, format!("change_type,SUBJ,SEQ,SEV,DAYS\n{}\n", shown.join("\n")));
    assert_says(run.err, &["Dry run for ae: 1 inserted, 1 updated, 1 deleted, 1 unchanged"]);
    assert_eq!(cli.1.stored(), before);

    assert_eq!(cli.ok(&apply("mirror", &[])).out, "");
    assert_says(cli.csv(&["changes", "ae", "--from", "3"]).join("\n"), &shown);
    assert_says(cli.fails(1, &apply("mirror", &["--at", "2"])), &["pinned"]);
}

#[test]
fn text_that_its_column_would_change_is_refused() {
    let cli = Cli::with_lake(
        "CREATE TABLE t (k INTEGER, s TIMESTAMP_S, ts TIMESTAMP, clock TIME, f FLOAT); INSERT INTO t (k) VALUES (1)",
    );
    for (column, changed, kept) in [
        ("s", "2020-12-31 23:59:59.7", "2020-12-31 23:59:59.000"),
        ("ts", "2020-01-01 10:00:00+02", "2020-01-01T10:00:00Z"),
        ("ts", "2020-01-01 10:00:00.1234567", "2020-01-01 10:00:00.1234560"),
        ("clock", "10:00:00+02", "10:00"),
        ("f", "0.123456789012", "0.1"),
        ("f", "16777217.0", "0.10000000149011612"),
    ] {
        let args = ["apply", "t", "f.csv", "--by", "k", "--mode", "update"];
        std::fs::write(cli.path("f.csv"), format!("k,{column}\n1,{changed}\n")).unwrap();
        assert_says(cli.fails(1, &args), &[changed, "does not fit"]);
        std::fs::write(cli.path("f.csv"), format!("k,{column}\n1,{kept}\n")).unwrap();
        cli.ok(&args);
    }
}

#[test]
fn new_rows_with_a_null_key_are_noted() {
    let cli = Cli::with_lake("CREATE TABLE t (k INTEGER, v INTEGER)");
    std::fs::write(cli.path("f.csv"), "k,v\n1,1\n,2\n").unwrap();
    let run = cli.ok(&["apply", "t", "f.csv", "--by", "k", "--mode", "upsert"]);
    assert_says(run.err, &["1 of the inserted rows had a NULL in the key"]);
}
