//! Data and users' files in S3, GCS and Azure.

mod credentials;
mod published;

use lake_engine::{Cutoff, Lake, OpenOptions, Secret};

use crate::support::deployment::{PASSWORD, objects, variable};
use crate::support::{
    Cli, Deployment, DuckDb, Fate, Proxy, TestLake, agree, assert_says, cells, lines,
};

const STORES: [&str; 3] = ["s3", "gs", "az"];

/// A proxy before the store, and options that go through it.
fn through_proxy(on: &str) -> (Proxy, OpenOptions) {
    let usual = match on {
        "s3" => variable("AWS_ENDPOINT_URL"),
        "gs" => format!("http://{}", variable("STORAGE_EMULATOR_HOST")),
        _ => variable("AZURE_STORAGE_CONNECTION_STRING"),
    };
    let (proxy, token) = (Proxy::to(&usual), variable("GOOGLE_OAUTH_ACCESS_TOKEN"));
    let (kind, options) = match on {
        "s3" => ("s3", vec![("endpoint", &*proxy.url), ("key_id", "lake"), ("secret", PASSWORD)]),
        "gs" => ("gcs", vec![("endpoint", &*proxy.url), ("bearer_token", &*token)]),
        _ => ("azure", vec![("connection_string", &*proxy.url)]),
    };
    let secret = options.into_iter().fold(Secret::new(kind).unwrap(), |secret, (name, value)| {
        secret.option(name, value).unwrap()
    });
    (proxy, OpenOptions::new().secret(secret))
}

/// A folder of its own in the bucket.
fn new_folder(on: &str) -> String {
    Deployment::new(on, "".as_ref()).data_path.unwrap()
}

async fn rows(lake: &Lake, sql: &str) -> Vec<String> {
    lines(cells(lake.latest().query(sql).await.unwrap()).await)
}

#[tokio::test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
async fn a_query_lists_nothing_asks_for_no_size_and_reads_its_columns_at_once() {
    for on in STORES {
        let test = TestLake::on(
            on,
            "CREATE TABLE t AS SELECT range AS a, -range AS b, 'x' || range AS c FROM range(100)",
        )
        .await;
        test.run("INSERT INTO t SELECT a + 100, b, c FROM t; DELETE FROM t WHERE a >= 180").await;
        let (proxy, options) = through_proxy(on);
        let lake = options.open(&test.deployment.location).await.unwrap();
        test.run("INSERT INTO t SELECT range, 0, md5(range::VARCHAR) FROM range(1000, 6000)").await;
        // A small data or delete file comes whole. Of a large one the footer comes, and then the columns.
        for (filter, answer, expected) in [
            ("a < 0", "0|NULL|NULL", 0),
            ("a < 10", "10|-9|x9", 1),
            ("a < 1000", "180|-99|x99", 3),
            ("true", "5180|-99|x99", 3 + 2),
        ] {
            assert_eq!(
                rows(&lake, &format!("SELECT count(a), min(b), max(c) FROM t WHERE {filter}"))
                    .await,
                [answer]
            );
            let requests = proxy.take_requests();
            assert_eq!(requests.len(), expected, "{requests:#?}");
            assert!(
                requests
                    .iter()
                    .all(|request| request.starts_with("GET ") && !request.contains('?')),
                "{requests:#?}"
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
async fn a_large_file_goes_in_parts_which_a_failure_takes_back() {
    let large = "SELECT range AS id, range || repeat('x', 2000) AS s FROM range(12000)";
    for on in STORES {
        let test = TestLake::on(on, "CALL set_option('parquet_compression', 'uncompressed'); CALL set_option('parquet_row_group_size', 1000)").await;
        let (proxy, options) = through_proxy(on);
        let lake = options.open(&test.deployment.location).await.unwrap();
        lake.session().sql(&format!("CREATE TABLE t AS {large}")).await.unwrap();
        let is_part =
            |request: &&String| request.contains("partNumber=") || request.contains("comp=block&");
        assert_eq!(proxy.take_requests().iter().filter(is_part).count(), 3, "{on}");
        assert_eq!(test.rows("SELECT count(*), min(length(s)) FROM t").await, ["12000|2001"]);
        if on == "s3" {
            let mut command = Cli::empty().command(&["--lake", &test.deployment.location, "sql"]);
            command
                .arg("INSERT INTO t SELECT if(id < 11999, id, s::INTEGER), s FROM t")
                .current_dir(test.path(""));
            assert_eq!(Cli::finish(command.env("AWS_ENDPOINT_URL", &proxy.url)).code, 1);
            assert!(
                proxy
                    .take_requests()
                    .iter()
                    .any(|request| request.starts_with("DELETE ") && request.contains("uploadId="))
            );
        }
        assert_eq!(test.data_files().len(), 1);
    }
}

#[tokio::test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
async fn files_are_deleted_in_bulk_and_orphans_found_on_any_page_of_a_listing() {
    for (on, most_requests) in STORES.into_iter().zip([1, 20, 1]) {
        let test = TestLake::on(on, "CREATE TABLE t (n BIGINT); ALTER TABLE t SET PARTITIONED BY (n); INSERT INTO t FROM range(20)").await;
        let mut abandoned = test.lake.begin();
        abandoned.sql("INSERT INTO t FROM range(11)").await.unwrap();
        std::mem::forget(abandoned);
        let (proxy, options) = through_proxy(on);
        let lake = options.open(&test.deployment.location).await.unwrap();
        // A store's clock counts whole seconds, and may round up.
        std::thread::sleep(std::time::Duration::from_secs(1));
        assert_eq!(
            lake.maintenance().delete_orphans(Some(Cutoff::ALL)).await.unwrap().done.len(),
            11
        );
        assert_eq!(test.rows("SELECT sum(n) FROM t").await, ["190"]);
        test.run("DROP TABLE t; CALL expire_snapshots(older_than => now())").await;
        proxy.take_requests();
        lake.maintenance().delete_released_files(Some(Cutoff::ALL)).await.unwrap();
        assert_eq!(
            (proxy.take_requests().len(), test.data_files().len()),
            (most_requests, 0),
            "{on}"
        );
    }
}

#[tokio::test]
#[cfg_attr(not(all(has_servers, has_duckdb)), ignore = "needs the servers and DuckDB")]
async fn odd_characters_in_paths_name_the_same_objects_as_in_duckdb() {
    for on in ["s3", "az"] {
        let folder = tempfile::tempdir().unwrap();
        let mut deployment = Deployment::new(on, &folder.path().join("lake"));
        deployment.data_path.as_mut().unwrap().push_str("é 100%25+/");
        let lake =
            deployment.options(OpenOptions::new()).create(&deployment.location).await.unwrap();
        let (mut duck, test) = (DuckDb::on(&deployment), TestLake { lake, folder, deployment });
        let insert = "INSERT INTO t SELECT ['a/b c', '50%', 'ü😀', 'x+y=z&#', '%2F'][range % 5 + 1], range FROM range(15)";
        test.run(&format!(
            "CREATE TABLE t (s VARCHAR, n BIGINT); ALTER TABLE t SET PARTITIONED BY (s); {insert}"
        ))
        .await;
        duck.rows(insert);
        agree(&test, &mut duck, "FROM t ORDER BY ALL", 30).await;
        let mut stored: Vec<_> = test.deployment.objects().unwrap();
        stored.sort();
        assert_eq!(
            duck.rows("SELECT data_file FROM ducklake_list_files('lake', 't') ORDER BY 1"),
            stored
        );
        let folders: std::collections::HashSet<_> =
            stored.iter().map(|url| url.rsplit_once('/').unwrap().0).collect();
        assert_eq!(folders.len(), 5);
        test.run("CHECKPOINT; CALL cleanup_old_files(cleanup_all => true); CALL delete_orphaned_files(cleanup_all => true)").await;
        assert_eq!(test.data_files().len(), 5);
        agree(&test, &mut duck, "FROM t ORDER BY ALL", 30).await;
    }
}

#[test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
fn imports_exports_and_backups_take_urls() {
    for on in STORES {
        let (cli, folder) = (
            Cli::on(on, "CREATE TABLE t AS FROM range(30); COMMENT ON COLUMN t.range IS 'Label'"),
            new_folder(on),
        );
        let url = |name| format!("{folder}{name}");
        cli.ok(&["export", "t", &url("in/ü 1%.parquet")]);
        cli.ok(&[
            "sql",
            &format!(
                "COPY (FROM t LIMIT 2) TO '{}'; COPY t TO '{}'",
                url("in/b.csv"),
                url("in/deep/c.csv")
            ),
        ]);
        assert_says(cli.ok(&["import", &url("in/*")]).err, &["into b: 2 rows", "30 rows, 1 label"]);
        cli.ok(&["import", &url("in/*.parquet"), "--into", "t", "--mode", "append", "--in-place"]);
        cli.ok(&["apply", "b", &url("in/deep/c.csv"), "--by", "range", "--mode", "upsert"]);
        let sql = format!(
            "SELECT (SELECT sum(range) FROM t), (SELECT count(*) FROM b), count(*) FROM '{}'",
            url("in/**/*.csv")
        );
        assert_eq!(cli.csv(&["sql", &sql])[1], "870,30,32");
        assert_says(
            cli.fails(1, &["import", &url("none.csv")]),
            &["none.csv: there is no such file"],
        );
        assert_says(cli.fails(1, &["import", &url("*.xpt")]), &["no file matches"]);
        assert_says(
            cli.fails(1, &["export", "t", &format!("{}x.csv", cli.1.data_path.as_ref().unwrap())]),
            &["belongs to the lake"],
        );
        cli.fails(
            1,
            &[
                "sql",
                &format!("COPY (SELECT ('x' || range)::INTEGER FROM t) TO '{}'", url("in/b.csv")),
            ],
        );
        assert_eq!(cli.csv(&["sql", &format!("FROM '{}'", url("in/b.csv"))]), ["range", "0", "1"]);

        assert_says(cli.ok(&["backup", &url("copy")]).err, &["copied 4 files"]);
        cli.ok(&["sql", "INSERT INTO t FROM range(30)"]);
        assert_says(cli.ok(&["backup", &url("copy")]).err, &["copied 1 file"]);
        assert_eq!(objects(&url("copy/")).len(), 6);
        assert_says(
            cli.fails(1, &["--lake", &url("copy"), "sql", "DROP TABLE t"]),
            &["read-only", "lake backup"],
        );
        cli.ok(&["--lake", &url("copy"), "backup", "restored"]);
        cli.ok(&["--lake", "restored", "sql", "DELETE FROM t WHERE range > 1"]);
        assert_eq!(cli.csv(&["--lake", "restored", "sql", "SELECT count(*) FROM t"])[1], "6");

        // What a failed command has written is gone when it ends.
        let before = cli.1.objects();
        cli.fails(1, &["sql", "INSERT INTO t FROM range(30); FROM nowhere", "-m", "Half"]);
        assert_eq!(cli.1.objects(), before);
    }
}

#[tokio::test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
async fn a_store_that_is_busy_for_a_while_is_asked_again() {
    for on in STORES {
        let test = TestLake::on(on, "").await;
        let (proxy, options) = through_proxy(on);
        let lake = options.open(&test.deployment.location).await.unwrap();
        // Of every four requests, two are refused and one is cut off.
        let mut fates = [Fate::Busy, Fate::Cut, Fate::Busy, Fate::Pass].into_iter().cycle();
        proxy.set_rule(move |text| {
            if text.contains(" HTTP/1.1\r\n") { fates.next().unwrap() } else { Fate::Pass }
        });
        lake.session().sql("CREATE TABLE t AS FROM range(30)").await.unwrap();
        assert_eq!(rows(&lake, "SELECT sum(range) FROM t").await, ["435"]);
        assert_eq!(proxy.take_requests().len(), 3 * 4);
    }
}

#[tokio::test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
async fn a_store_that_stops_fails_the_write_and_loses_nothing() {
    let test = TestLake::on("s3", "CREATE TABLE t AS FROM range(30)").await;
    let (proxy, options) = through_proxy("s3");
    let lake = options.open(&test.deployment.location).await.unwrap();
    proxy.set_rule(|_| Fate::Cut);
    assert_says(
        lake.session().sql("INSERT INTO t FROM range(30)").await.unwrap_err(),
        &["cannot write s3://", "cannot reach s3://lakes"],
    );
    proxy.set_rule(|_| Fate::Pass);
    assert_eq!(rows(&lake, "SELECT count(range) FROM t").await, ["30"]);
}

#[test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
fn a_missing_bucket_or_file_is_named() {
    for on in STORES {
        let cli = Cli::empty();
        assert_says(
            cli.fails(1, &["init", "--data-path", &format!("{on}://nowhere/x")]),
            &[&format!("there is no bucket {on}://nowhere")],
        );
        assert!(!cli.path("study").exists());
        let cli = Cli::on(on, "CREATE TABLE t AS FROM range(30)");
        assert_says(
            cli.fails(1, &["sql", "FROM t", "--data-path", &new_folder(on)]),
            &["ducklake-", "the file is missing"],
        );
    }
}

#[test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
fn a_backup_shares_its_data_path_with_nobody_and_can_be_pruned() {
    let (cli, shared) =
        (Cli::on("gs", "CREATE TABLE t AS FROM range(30); INSERT INTO t FROM t"), new_folder("gs"));
    let own = cli.1.data_path.as_ref().unwrap();
    assert_says(
        cli.fails(1, &["backup", "a", "--dest-data-path", &own.replace("gs:", "gcs:")]),
        &["the lake itself"],
    );
    assert_says(
        cli.fails(1, &["export", "t", &(own.replace("gs:", "gcs:") + "t.csv")]),
        &["the lake itself"],
    );
    cli.ok(&["backup", &shared]);
    assert_says(
        cli.fails(1, &["backup", "b", "--dest-data-path", &format!("{shared}data")]),
        &["another lake or backup"],
    );
    assert_says(
        cli.fails(1, &["--lake", &shared, "backup", "c", "--dest-data-path", own]),
        &["another lake or backup"],
    );

    cli.ok(&["compact"]);
    cli.ok(&["backup", &shared]);
    assert_eq!(objects(&format!("{shared}data/")).len(), 3);
    assert_says(cli.ok(&["backup", &shared, "--prune"]).err, &["Deleted 2 files"]);
    assert_eq!(objects(&format!("{shared}data/")).len(), 1);
    assert_eq!(cli.csv(&["--lake", &shared, "sql", "SELECT sum(range) FROM t"])[1], "870");
}
