//! Catalogs in PostgreSQL and MySQL.

mod faults;
mod logins;

use lake_engine::{BackupOptions, ErrorKind, Lake, OpenOptions};

use crate::support::deployment::PASSWORD;
use crate::support::{
    Cli, Deployment, DuckDb, Proxy, TestLake, VALUES, agree, answers, assert_says, history_queries,
    quoted,
};

const SERVERS: [&str; 2] = ["postgres", "mysql"];

/// The lake's location through a proxy, in clear text.
fn through_proxy(lake: &Deployment) -> (Proxy, String) {
    let proxy = Proxy::to(&lake.location);
    let location = proxy.url.clone()
        + if proxy.url.contains('?') { "&sslmode=disable" } else { "?ssl_mode=disabled" };
    (proxy, location)
}

fn rows_of(values: &[&str]) -> String {
    let rows = values.iter().enumerate().map(|(id, value)| format!("({id}, {}), ", quoted(value)));
    format!("VALUES {}(99, NULL)", rows.collect::<String>())
}

#[tokio::test]
#[cfg_attr(not(all(has_servers, has_duckdb)), ignore = "needs the servers and DuckDB")]
async fn our_tables_are_laid_out_as_duckdbs_and_we_read_all_that_it_inlines() {
    let (ours, folder) = (TestLake::on("postgres", "").await, tempfile::tempdir().unwrap());
    let theirs = Deployment::new("postgres", &folder.path().join("lake"));
    let mut duck = DuckDb::on(&theirs);
    // It writes the fields of a struct in a way that loses some.
    let types = VALUES.iter().filter(|(name, _)| !name.starts_with("STRUCT")).enumerate();
    let script = types.clone().map(|(n, (name, values))| {
        format!("CREATE TABLE t{n} (id INTEGER, v {name}); INSERT INTO t{n} {};", rows_of(values))
    });
    let script: String = script.collect();
    duck.rows(&script);
    ours.run(&script).await;
    let layout = "SELECT table_name, column_name, data_type, numeric_precision, numeric_scale, is_nullable \
                  FROM information_schema.columns WHERE table_schema = current_schema() AND table_name LIKE 'ducklake%' \
                  ORDER BY table_name, ordinal_position";
    assert_eq!(ours.deployment.in_catalog(layout), theirs.in_catalog(layout));

    let test =
        TestLake { lake: Lake::open(&theirs.location).await.unwrap(), folder, deployment: theirs };
    for (n, (name, values)) in types {
        let expected: Vec<_> =
            values.iter().map(|value| vec![Some(value.to_string())]).chain([vec![None]]).collect();
        assert_eq!(
            test.cells(&format!("SELECT v FROM t{n} ORDER BY id")).await,
            expected,
            "{name}"
        );
    }
    duck.rows("CREATE TABLE z (t TIMETZ, d DECIMAL(12,8)); INSERT INTO z VALUES ('01:02:03-03:30', 0.00000001), ('23:00:00+02', 1000), (NULL, 0)");
    assert_eq!(
        test.rows("FROM z").await,
        ["04:32:03+00|0.00000001", "21:00:00+00|1000.00000000", "NULL|0.00000000"]
    );
    test.lake.backup(test.path("copy")).await.unwrap();
    assert_eq!(
        DuckDb::attach(test.path("copy")).rows("SELECT t FROM z LIMIT 1"),
        ["01:02:03-03:30"]
    );
    test.run("UPDATE t1 SET v = 5 WHERE id = 0").await;
    agree(&test, &mut duck, "FROM t1 ORDER BY id", 3).await;
}

#[tokio::test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
async fn what_postgres_cannot_inline_goes_to_a_file() {
    let wide =
        |count| (0..count).map(|n| format!("'{n:023}' AS c{n}")).collect::<Vec<_>>().join(", ");
    for (row, files) in [
        ("'a' || chr(0) || 'b' AS s, 'é''$1\\' AS \"$1 \"\"x\"".to_owned(), 0),
        (wide(280), 0),
        (wide(700), 1),
        ("1 AS xmin".into(), 1),
        (format!("1 AS {0}a, 2 AS {0}b", "x".repeat(63)), 1),
        ("['a' || chr(0)] AS l".into(), 1),
        ("'01:02:03.123456789'::TIME_NS AS t".into(), 1),
    ] {
        let test = TestLake::on("postgres", &format!("CREATE TABLE t AS SELECT {row}")).await;
        assert_eq!(test.cells("FROM t").await, test.cells(&format!("SELECT {row}")).await);
        assert_eq!(test.data_files().len(), files, "{row}");
    }
    let test = TestLake::on("postgres", "CREATE TABLE t (n INTEGER)").await;
    assert_says(test.error("COMMENT ON TABLE t IS 'a' || chr(0)").await, &["NUL"]);
    assert_eq!(test.head().await, 1);
}

#[tokio::test]
#[cfg_attr(not(all(has_servers, has_duckdb)), ignore = "needs the servers and DuckDB")]
async fn on_mysql_inlined_rows_are_read_and_none_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let deployment = Deployment::new("mysql", folder.path());
    let mut duck = DuckDb::on(&deployment);
    duck.rows(
        "CREATE TABLE t (id INTEGER, s VARCHAR, d DECIMAL(9,2), f DOUBLE, b BOOLEAN, ts TIMESTAMP, day DATE, x BLOB, u UBIGINT);
         INSERT INTO t VALUES (1, 'é😀', 1.50, 0.1, true, '2024-01-02 03:04:05', '2024-02-29', 'ab', 18446744073709551615),
                              (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL); CREATE TABLE u (a INTEGER, b INTEGER)",
    );
    let test =
        TestLake { lake: Lake::open(&deployment.location).await.unwrap(), folder, deployment };
    assert_eq!(
        test.rows("FROM t LIMIT 1").await,
        ["1|é😀|1.50|0.1|true|2024-01-02 03:04:05|2024-02-29|ab|18446744073709551615"]
    );
    test.run("UPDATE t SET ts = '2024-01-02 03:04:05.678' WHERE id = 2; INSERT INTO t (id) VALUES (3), (4); DELETE FROM t WHERE id = 3").await;
    assert_eq!(test.deployment.in_catalog("SELECT count(*) FROM ducklake_inlined_data_1_1"), ["2"]);
    assert_eq!(test.deployment.in_catalog("SHOW TABLES LIKE '%inlined_delete%'"), [""; 0]);
    agree(&test, &mut duck, "FROM t ORDER BY id", 3).await;

    // DuckDB inserts by position, into the newest inlined table.
    test.run("ALTER TABLE u DROP COLUMN a; ALTER TABLE u ADD COLUMN c INTEGER").await;
    DuckDb::on(&test.deployment).rows("INSERT INTO u VALUES (1, 2)");
    assert_eq!(test.rows("SELECT b, c FROM u").await, ["1|2"]);
    test.run("CHECKPOINT").await;
    assert_eq!(
        test.rows("SELECT id, ts FROM t ORDER BY 1").await,
        ["1|2024-01-02 03:04:05", "2|2024-01-02 03:04:05.678", "4|NULL"]
    );
    assert_eq!(test.lake.verify(None).await.unwrap().problems, []);

    let ours = TestLake::on("mysql", "CREATE TABLE \"T 😀\" AS SELECT 'a' AS s, true AS b; COMMENT ON TABLE \"T 😀\" IS 'it''s \\ $1'").await;
    let layout = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = database() \
                  AND table_name LIKE 'ducklake%' AND table_name NOT LIKE '%inlined_data_%\\_%' ORDER BY table_name, ordinal_position";
    assert_eq!(ours.deployment.in_catalog(layout), test.deployment.in_catalog(layout));
    let mut duck = DuckDb::on(&ours.deployment);
    agree(&ours, &mut duck, "FROM \"T 😀\"", 1).await;
    agree(&ours, &mut duck, "SELECT snapshot_time FROM ducklake_snapshots('lake')", 3).await;
    assert_eq!(
        duck.rows("SELECT comment FROM duckdb_tables() WHERE database_name = 'lake'"),
        ["it's \\ $1"]
    );
}

#[tokio::test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
async fn a_commit_takes_few_round_trips_however_much_it_holds() {
    for (on, inlined, in_files) in [("postgres", 6, 5), ("mysql", 5, 5)] {
        let test = TestLake::on(
            on,
            "CREATE TABLE t (a BIGINT, b BIGINT, c VARCHAR); INSERT INTO t VALUES (0, 0, '')",
        )
        .await;
        test.run("ALTER TABLE t SET PARTITIONED BY (a)").await;
        let (proxy, location) = through_proxy(&test.deployment);
        let lake = Lake::open(location).await.unwrap();
        proxy.slow_down();
        for (rows, most) in [(3, inlined), (40, in_files)] {
            let mut transaction = lake.begin();
            transaction
                .sql(&format!("INSERT INTO t SELECT range, range, range FROM range({rows})"))
                .await
                .unwrap();
            proxy.take_requests();
            transaction.commit().await.unwrap();
            let requests = proxy.take_requests();
            assert!(requests.len() <= most, "{on}: {requests:#?}");
        }
        assert_eq!(test.rows("SELECT count(*) FROM t").await, ["44"]);
    }
}

#[tokio::test]
#[cfg_attr(not(all(has_servers, has_duckdb)), ignore = "needs the servers and DuckDB")]
async fn a_delete_of_duckdbs_does_not_pass_our_maintenance() {
    let rewrite = "CALL rewrite_data_files(delete_threshold => 0.01)";
    for (ours, theirs) in
        [("CALL merge_adjacent_files()", 1), (rewrite, 1), ("CALL flush_inlined_data()", 20)]
    {
        let test = TestLake::on("postgres", "CREATE TABLE t AS FROM range(50); INSERT INTO t FROM range(50, 100); DELETE FROM t WHERE range = 0").await;
        let mut duck = DuckDb::on(&test.deployment);
        let delete = format!("DELETE FROM t WHERE range BETWEEN 1 AND {theirs}");
        duck.rows(&format!("BEGIN; {delete}"));
        test.run(ours).await;
        assert_says(duck.try_cells("COMMIT").unwrap_err(), &["conflict"]);
        duck.rows(&delete);
        agree(&test, &mut duck, "FROM t ORDER BY 1", 99 - theirs).await;
    }
}

#[test]
#[cfg_attr(not(all(has_servers, has_duckdb)), ignore = "needs the servers and DuckDB")]
fn both_engines_write_at_once_to_postgres_and_s3() {
    let cli = &Cli::on("postgres s3", "CREATE TABLE t (writer INTEGER, n BIGINT)");
    let inserts = |writer| {
        (0..25).map(move |n| {
            format!("INSERT INTO t SELECT {writer}, range FROM range({});", 1 + n % 2 * 29)
        })
    };
    let mut ducks = [(); 2].map(|()| DuckDb::on(&cli.1));
    std::thread::scope(|threads| {
        for (writer, duck) in ducks.iter_mut().enumerate() {
            duck.rows("SET ducklake_max_retry_count = 100; SET ducklake_retry_backoff = 1");
            threads.spawn(move || inserts(writer).for_each(|sql| drop(duck.rows(&sql))));
        }
        for writer in 2..6 {
            threads.spawn(move || cli.ok(&["sql", &inserts(writer).collect::<String>()]));
        }
    });
    let (sql, rows) = (
        "SELECT count(*), count(DISTINCT rowid), count(DISTINCT snapshot_id) FROM t",
        6 * (13 + 12 * 30),
    );
    assert_eq!(cli.csv(&["sql", sql])[1], format!("{rows},{rows},150"));
    assert_eq!(ducks[0].rows(sql), [format!("{rows}|{rows}|150")]);
}

#[tokio::test]
#[cfg_attr(not(all(has_servers, has_duckdb)), ignore = "needs the servers and DuckDB")]
async fn a_backup_takes_a_lake_from_catalog_to_catalog() {
    let test = TestLake::on(
        "",
        "CREATE TABLE t AS SELECT range AS id, 'é' || range AS s, [range / 8] AS l, (range / 4)::DECIMAL(9,2) AS d FROM range(30);
         INSERT INTO t VALUES (30, 'a', [], -0.5); UPDATE t SET s = NULL WHERE id IN (1, 30); DELETE FROM t WHERE id > 15 AND id < 30;
         COMMENT ON COLUMN t.s IS 'Label'; CREATE VIEW v AS FROM t; CALL amend_snapshot(1, message => 'Late');
         CREATE TABLE gone AS SELECT TIMESTAMP '2024-01-02 03:04:05.678' AS ts; DROP TABLE gone",
    )
    .await;
    let (mut lake, queries) = (test.lake.clone(), history_queries(&test.lake).await);
    let duckdbs = DuckDb::on(&test.deployment).answers(&queries);
    let more = [
        "FROM v ORDER BY 1",
        "FROM snapshots() LIMIT 9",
        "FROM gone AT (VERSION => 7)",
        "SELECT comment FROM duckdb_columns() WHERE table_name = 't'",
    ]
    .map(String::from);
    let rest = answers(&lake, &more).await;
    for (step, on) in ["postgres s3", "mysql az", "postgres", ""].into_iter().enumerate() {
        let (place, mut options) =
            (Deployment::new(on, test.path(&step.to_string()).as_ref()), BackupOptions::default());
        if on == "mysql az" {
            assert_says(lake.backup(&place.location).await.unwrap_err(), &["--dest-data-path"]);
            options.data_path = place.data_path.clone();
            assert_says(
                lake.backup_with(&place.location, &options).await.unwrap_err(),
                &["inlined rows", "lake flush"],
            );
            assert_eq!(place.objects(), Some(Vec::new()));
            lake.maintenance().flush().await.unwrap();
        }
        options.data_path = place.data_path.clone();
        lake.backup_with(&place.location, &options).await.unwrap();
        lake.session().sql(&format!("CREATE TABLE u{step} AS FROM range(30)")).await.unwrap();
        assert_eq!(lake.backup(&place.location).await.unwrap().files_copied, 1, "{on}");

        let copy = Lake::open(&place.location).await.unwrap();
        assert_eq!(answers(&copy, &queries).await, duckdbs, "{on}");
        assert_eq!(DuckDb::on(&place).answers(&queries), duckdbs, "{on}");
        assert_eq!(answers(&copy, &more).await, rest);
        assert_eq!(copy.latest().events().await.unwrap()[0].kind, "amended");
        assert_says(copy.backup(&place.location).await.unwrap_err(), &["the lake itself"]);
        copy.session().sql(&format!("DELETE FROM u{step} WHERE range = 1")).await.unwrap();
        assert_says(lake.backup(&place.location).await.unwrap_err(), &["has been written to"]);
        lake = copy;
    }
}

#[tokio::test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
async fn a_catalog_that_was_dumped_and_restored_deletes_no_file_of_its_original() {
    // Made by a backup, and so with no commit of its own yet.
    let TestLake { lake, folder, .. } = TestLake::on("", "CREATE TABLE t AS FROM range(30)").await;
    let (deployment, mut options) =
        (Deployment::new("postgres s3", folder.path()), BackupOptions::default());
    options.data_path = deployment.data_path.clone();
    lake.backup_with(&deployment.location, &options).await.unwrap();
    let test =
        TestLake { lake: Lake::open(&deployment.location).await.unwrap(), folder, deployment };
    test.deployment.in_catalog(
        "DO $$ DECLARE name text; copy text := current_schema() || '_copy'; BEGIN EXECUTE format('CREATE SCHEMA %I', copy);
         FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = current_schema()
         LOOP EXECUTE format('CREATE TABLE %I.%I AS TABLE %2$I', copy, name); END LOOP; END $$",
    );
    let mut copy = Lake::open(test.deployment.location.clone() + "_copy").await.unwrap().session();
    let sql = "DROP TABLE t; CALL expire_snapshots(older_than => now()); CALL cleanup_old_files(cleanup_all => true)";
    assert_says(copy.sql(sql).await.unwrap().notes.concat(), &["another copy of this lake"]);
    assert_eq!(test.rows("SELECT sum(range) FROM t").await, ["435"]);

    // Under another name for its host, it is the same lake.
    let mut same = Lake::open(test.deployment.location.replace("127.0.0.1", "localhost"))
        .await
        .unwrap()
        .session();
    same.sql(sql).await.unwrap();
    assert!(test.data_files().is_empty());
}

#[tokio::test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
async fn only_init_and_attach_create_a_lake_and_only_once() {
    for on in SERVERS {
        let (cli, folder) = (Cli::empty(), tempfile::tempdir().unwrap());
        let place = Deployment::new(on, folder.path());
        assert_says(
            cli.fails(1, &["--lake", &place.location, "info"]),
            &["there is no lake at", "lake init"],
        );
        assert_says(cli.fails(1, &["init", &place.location]), &["--data-path"]);
        OpenOptions::new()
            .session()
            .sql(&format!("{}; CREATE TABLE o.t AS SELECT 1", place.attach("o")))
            .await
            .unwrap();
        assert_says(cli.fails(1, &place.init()), &["already a lake"]);
        assert_says(
            cli.csv(&["--lake", &place.location, "--read-only", "info"]).join("\n"),
            &[&format!("catalog_type,{on}"), "rows,1"],
        );
        let refused = OpenOptions::new()
            .read_only(true)
            .open(&place.location)
            .await
            .unwrap()
            .session()
            .sql("DROP TABLE t")
            .await;
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::ReadOnly);
    }
}

#[test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
fn a_teams_members_share_their_tables_and_a_reader_deletes_nothing() {
    let cli = Cli::on(
        "postgres",
        "CREATE TABLE gone AS FROM range(30); DROP TABLE gone; CALL expire_snapshots(older_than => now())",
    );
    let schema = cli.1.location.rsplit('=').next().unwrap();
    cli.1.in_catalog(&format!(
        "CREATE ROLE {schema}_writer LOGIN PASSWORD '{PASSWORD}'; GRANT lake TO {schema}_writer; CREATE ROLE {schema}_reader LOGIN PASSWORD '{PASSWORD}';
         GRANT USAGE ON SCHEMA {schema} TO {schema}_reader; GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {schema}_reader;
         ALTER DEFAULT PRIVILEGES IN SCHEMA {schema} GRANT SELECT ON TABLES TO {schema}_reader"
    ));
    let [writer, reader] = ["writer", "reader"]
        .map(|role| cli.1.location.replace("//lake:", &format!("//{schema}_{role}:")));
    cli.ok(&["--lake", &writer, "sql", "CREATE TABLE t AS SELECT 1 AS n"]);
    cli.ok(&["sql", "INSERT INTO t VALUES (2)"]);
    assert_eq!(cli.csv(&["--lake", &reader, "sql", "FROM t"]), ["n", "1", "2"]);
    assert_says(cli.fails(1, &["--lake", &reader, "cleanup", "--all"]), &["permission denied"]);
    assert_eq!(cli.1.data_files().len(), 1);
}
