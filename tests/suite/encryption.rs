//! Encrypted lakes, which DuckDB shares too.

use std::collections::HashSet;

use lake_engine::{Cutoff, ErrorKind, Lake};

use crate::support::{Cli, Deployment, DuckDb, TestLake, agree, assert_says, contents};

/// Several row groups, of several pages, with and without dictionaries; then each kind of file.
const HISTORY: &str = "
    CREATE TABLE t AS SELECT range AS id, 'patient' || range AS s, [range % 3, NULL] AS l, {'a': range % 2 = 0} AS st FROM range(130000);
    DELETE FROM t WHERE id % 1000 = 1; DELETE FROM t WHERE id % 1000 = 2; UPDATE t SET s = s || '!' WHERE id % 5000 = 0;
    INSERT INTO t (id, s) VALUES (-1, 'patient-1'); CALL ducklake_flush_inlined_data('lake')";

async fn both_read(test: &TestLake, duck: &mut DuckDb) {
    let totals =
        "SELECT count(*), sum(id), sum(length(s)), sum(l[1]), count(*) FILTER (st.a) FROM t";
    for id in 1..=test.head().await {
        agree(test, duck, &format!("{totals} AT (VERSION => {id})"), 1).await;
    }
    assert_eq!(
        test.rows("SELECT count(*), max(s) FILTER (id = 5000) FROM t").await,
        ["129741|patient5000!"]
    );
    for bytes in contents(test.path("lake/data").as_ref()).into_values() {
        assert!(
            bytes.starts_with(b"PARE")
                && bytes.ends_with(b"PARE")
                && !String::from_utf8_lossy(&bytes).contains("patient")
        );
    }
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn duckdb_reads_our_encrypted_lake_and_writes_on() {
    let test = TestLake::on("encrypted", HISTORY).await;
    let mut duck = DuckDb::on(&test.deployment);
    both_read(&test, &mut duck).await;
    agree(&test, &mut duck, "FROM ducklake_list_files('lake', 't') ORDER BY 1", 3).await;
    duck.rows("UPDATE t SET l = [7] WHERE id % 100 = 7");
    test.run("CHECKPOINT").await;
    both_read(&test, &mut duck).await;
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn we_read_duckdbs_encrypted_lake_and_write_on() {
    let folder = tempfile::tempdir().unwrap();
    let mut deployment = Deployment::new("encrypted", &folder.path().join("lake"));
    deployment.data_path = Some(format!("{}/data/", deployment.location));
    std::fs::create_dir(&deployment.location).unwrap();
    let mut duck = DuckDb::on(&deployment);
    duck.rows(HISTORY);
    let test =
        TestLake { lake: Lake::open(&deployment.location).await.unwrap(), folder, deployment };
    both_read(&test, &mut duck).await;
    test.run("UPDATE t SET l = [7] WHERE id % 100 = 7").await;
    both_read(&test, &mut duck).await;
}

#[tokio::test]
async fn no_key_or_nonce_repeats_and_no_value_is_in_a_path() {
    let test = TestLake::on(
        "encrypted",
        "CREATE TABLE t (site VARCHAR, n BIGINT); ALTER TABLE t SET PARTITIONED BY (site); CALL set_option('write_deletion_vectors', true);
         INSERT INTO t SELECT 'clinic' || range % 2, range FROM range(100); DELETE FROM t WHERE n < 40",
    )
    .await;
    let keys = test.deployment.in_catalog("SELECT encryption_key FROM ducklake_data_file UNION SELECT encryption_key FROM ducklake_delete_file");
    assert_eq!(keys.iter().map(String::len).collect::<Vec<_>>(), [24; 4]);
    let mut nonces = HashSet::new();
    for (path, bytes) in contents(test.path("lake/data").as_ref()) {
        assert!(!path.to_str().unwrap().contains("clinic"));
        let length = |at: usize| u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap()) as usize;
        let (mut at, end) = (4, bytes.len() - 8 - length(bytes.len() - 8));
        while at < end {
            assert!(nonces.insert(bytes[at + 4..at + 16].to_vec()));
            at += 4 + length(at);
        }
        assert_eq!(at, end);
    }
}

#[tokio::test]
async fn a_changed_byte_or_another_key_is_an_error_and_never_another_value() {
    let test = TestLake::on("encrypted", "CREATE TABLE t AS FROM range(30)").await;
    let path = test.data_files().remove(0);
    let (whole, mut errors) = (std::fs::read(&path).unwrap(), 0);
    for place in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[place] ^= 1 << (place % 8);
        std::fs::write(&path, bytes).unwrap();
        match test.lake.latest().query("SELECT sum(range) FROM t").await.unwrap().batches().await {
            Ok(batches) => {
                assert_eq!(lake_engine::text::cells(&batches[0]).unwrap(), [[Some("435".into())]])
            }
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
                errors += 1;
            }
        }
    }
    // All but the first magic word, and the clear text before the footer.
    assert!(errors >= whole.len() - 4 - 43, "{errors} of {}", whole.len());
    std::fs::write(&path, whole).unwrap();
    for (key, says) in [
        ("'AAAAAAAAAAAAAAAAAAAAAA=='", "cannot be decrypted"),
        ("'x'", "key in the catalog is damaged"),
        ("NULL", "encrypted"),
    ] {
        test.deployment
            .in_catalog(&format!("UPDATE ducklake_data_file SET encryption_key = {key}"));
        assert_says(test.error("FROM t").await, &["ducklake-", says]);
    }
}

#[tokio::test]
async fn an_orphan_is_known_without_its_key() {
    let [ours, other] = [TestLake::on("encrypted", "").await, TestLake::on("encrypted", "").await];
    for test in [&ours, &other] {
        test.run("CREATE TABLE t AS FROM range(30)").await;
    }
    let own = ours.data_files().remove(0);
    let [orphan, foreign] = [&own, &other.data_files()[0]].map(|file| {
        let copy = own.with_file_name(format!("ducklake-{}.parquet", lake_engine::Uuid::new_v4()));
        std::fs::copy(file, &copy).map(|_| copy).unwrap()
    });
    ours.lake.maintenance().delete_orphans(Some(Cutoff::ALL)).await.unwrap();
    assert_eq!([own, orphan, foreign].map(|file| file.exists()), [true, false, true]);
}

#[test]
fn the_command_creates_one_backs_it_up_and_lets_no_plain_file_in() {
    let cli = Cli::on("encrypted", "CREATE TABLE t AS FROM range(30); COPY t TO 't.parquet'");
    assert!(cli.csv(&["info"]).contains(&"encrypted,true".into()));
    assert_says(
        cli.fails(1, &["import", "t.parquet", "--into", "u", "--in-place"]),
        &["clear text"],
    );
    assert_says(cli.ok(&["backup", "copy"]).err, &["has the keys"]);
    assert_eq!(cli.csv(&["--lake", "copy", "sql", "SELECT sum(range) FROM t"])[1], "435");
    cli.ok(&["init", "plain"]);
    assert_says(cli.fails(1, &["sql", "ATTACH 'plain' (ENCRYPTED)"]), &["not encrypted"]);
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn duckdb_reads_them_under_every_option_for_parquet() {
    let test = TestLake::on(
        "encrypted",
        "CREATE TABLE t (c INTEGER, b BOOLEAN, l VARCHAR[]); CALL set_option('parquet_version', 2)",
    )
    .await;
    for compression in ["snappy", "uncompressed", "zstd", "gzip", "lz4", "brotli"] {
        test.run(&format!("CALL set_option('parquet_compression', '{compression}'); INSERT INTO t SELECT 1, range < 5, ['a', NULL] FROM range(100)")).await;
    }
    agree(&test, &mut DuckDb::on(&test.deployment), "FROM t ORDER BY ALL", 600).await;
}
