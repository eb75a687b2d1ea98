//! What a user with a grant can reach, and the tokens that stand for grants.

use lake_engine::{ErrorKind, Grant, Session};

use crate::support::{Cli, TestLake, assert_says, cells, lines};

/// Every name and value that analysts must not learn has "secret" in it.
const LAYERS: &str = "
    BEGIN; CALL lake.set_commit_message('Data Manager', 'Load secret transfer');
    CREATE SCHEMA bronze;
    CREATE TABLE bronze.secret_dm AS SELECT range AS id, 'secret ' || range AS secret_name FROM range(20);
    CREATE MACRO bronze.salted(x) AS md5('secret salt' || x);
    CREATE TABLE codes AS SELECT 'secret' AS code;
    COMMIT;
    BEGIN; CALL lake.set_commit_message('Programmer', 'Build ADSL'); CALL lake.attach_lineage();
    CREATE SCHEMA gold; CREATE SCHEMA work;
    CREATE TABLE gold.adsl AS SELECT id, bronze.salted(secret_name) AS key FROM bronze.secret_dm WHERE secret_name <> 'secret 0';
    CREATE TABLE gold.total AS SELECT sum(id) AS n FROM gold.adsl;
    COMMIT;";

const WINDOWS: &str = "
    CREATE VIEW gold.raw AS FROM bronze.secret_dm;
    CREATE VIEW gold.unqualified AS FROM codes;
    CREATE MACRO gold.rows() AS TABLE FROM bronze.secret_dm;
    CREATE MACRO gold.one() AS (SELECT max(secret_name) FROM bronze.secret_dm)";

async fn answer(session: &mut Session, sql: &str) -> Result<Vec<String>, lake_engine::Error> {
    let Some(rows) = session.sql(sql).await?.rows else { return Ok(Vec::new()) };
    Ok(lines(cells(rows).await))
}

async fn assert_denied(session: &mut Session, statements: &[&str]) {
    for sql in statements {
        let error = answer(session, sql).await.expect_err(sql);
        assert_eq!(error.kind(), ErrorKind::Denied, "{sql}: {error}");
    }
}

#[tokio::test]
async fn a_closed_schema_is_closed_by_every_way_in() {
    let test = TestLake::new(&format!("{LAYERS} {WINDOWS}")).await;
    let mut analyst = test.lake.session_for(&Grant::new("Analyst").schemas(["GOLD", "work"]));
    assert_eq!(
        answer(&mut analyst, "SELECT count(*), (FROM total) FROM adsl").await.unwrap(),
        ["19|190"]
    );
    // Or it would stand in for the table that the view means.
    analyst.sql("CREATE TABLE work.codes AS SELECT 'mine' AS code; USE work").await.unwrap();
    let head = test.head().await;
    let ways = [
        "FROM bronze.secret_dm",
        "FROM lake.BRONZE.secret_dm AT (VERSION => 1)",
        "FROM bronze.no_such_table",
        "FROM no_such_schema.t",
        "FROM main.codes",
        "FROM gold.raw",
        "FROM gold.unqualified",
        "FROM gold.rows()",
        "SELECT gold.one()",
        "SELECT bronze.salted('x')",
        "FROM query_table('bronze.secret_dm')",
        "DESCRIBE bronze.secret_dm",
        "SUMMARIZE bronze.secret_dm",
        "SHOW TABLES FROM bronze",
        "EXPLAIN FROM bronze.secret_dm",
        "FROM ducklake_table_changes('lake', 'bronze', 'secret_dm', 0, 1)",
        "FROM ducklake_list_files('lake', 'secret_dm', schema => 'bronze')",
        "FROM lineage_steps('bronze.secret_dm')",
        "FROM lineage_edges(sql => 'FROM bronze.secret_dm')",
        "FROM run_checks(schema => 'bronze')",
        "FROM stale_tables()",
        "CREATE TEMP TABLE copy AS FROM bronze.secret_dm",
        "CREATE VIEW work.v AS FROM bronze.secret_dm",
        "USE bronze",
        "INSERT INTO bronze.secret_dm VALUES (1, 'x')",
        "DELETE FROM gold.adsl USING bronze.secret_dm",
        "UPDATE main.codes SET code = NULL",
        "CREATE TABLE bronze.t (n INTEGER)",
        "CREATE MACRO main.f() AS 1",
        "CREATE SCHEMA IF NOT EXISTS bronze",
        "DROP SCHEMA bronze CASCADE",
        "DROP TABLE IF EXISTS bronze.secret_dm",
        "DROP MACRO bronze.salted",
        "ALTER TABLE bronze.secret_dm DROP id",
        "COMMENT ON TABLE bronze.secret_dm IS 'x'",
        "CALL lake.restore_table('bronze.secret_dm', 1)",
        "CALL lake.set_option('data_inlining_row_limit', 0)",
        "CALL lake.set_option('data_inlining_row_limit', 0, schema => 'bronze')",
        "CALL lake.rebuild()",
        "CALL lake.merge_adjacent_files()",
        "FROM lake.expire_snapshots(versions => [1], dry_run => true)",
        "CHECKPOINT",
    ];
    assert_denied(&mut analyst, &ways).await;
    assert_eq!(test.head().await, head);
}

#[tokio::test]
async fn listings_history_and_lineage_name_nothing_that_is_closed() {
    let test = TestLake::new(LAYERS).await;
    let mut analyst = test.lake.session_for(&Grant::new("Analyst").schemas(["gold"]));
    for sql in [
        "SHOW ALL TABLES",
        "FROM information_schema.columns",
        "FROM duckdb_tables()",
        "FROM lake.table_info()",
        "FROM lake.snapshots()",
        "FROM lineage_edges(indirect => true)",
        "FROM lineage_edges(snapshot_version => 2)",
        "FROM lineage_tables()",
        "FROM lineage_steps()",
        "FROM lineage_upstream('gold.total.n')",
        "FROM lineage_edges(sql => 'FROM gold.adsl', whole_lake => true)",
    ] {
        assert_says(test.rows(sql).await.concat(), &["secret"]);
        let shown = answer(&mut analyst, sql).await.unwrap().concat();
        assert!(
            !shown.is_empty() && !shown.contains("secret") && !shown.contains("bronze"),
            "{sql}: {shown}"
        );
    }
    let upstream = "SELECT \"column\" FROM lineage_upstream('gold.total.n')";
    assert_eq!(answer(&mut analyst, upstream).await.unwrap(), ["gold.adsl.id"]);
    let log = "SELECT author, commit_message FROM lake.snapshots() WHERE snapshot_id > 0";
    assert_eq!(answer(&mut analyst, log).await.unwrap(), ["NULL|NULL", "Programmer|Build ADSL"]);
}

#[tokio::test]
async fn a_user_reaches_no_file_lake_secret_or_key() {
    let test = TestLake::on("encrypted", "CREATE TABLE t AS FROM range(20)").await;
    let (csv, parquet, lake) = (test.path("a.csv"), test.path("a.parquet"), test.path("lake"));
    test.run(&format!(
        "COPY t TO '{csv}'; COPY t TO '{parquet}'; CREATE VIEW v AS FROM '{csv}';
         CREATE MACRO m(path) AS TABLE FROM read_csv(path);
         CREATE TABLE both_ AS FROM t UNION FROM '{csv}'; INSERT INTO t VALUES (20)"
    ))
    .await;
    let mut user = test.lake.session_for(&Grant::new("Writer"));
    let ways = [
        format!("FROM '{csv}'"),
        format!("FROM \"{csv}\""),
        format!("FROM query_table('\"{csv}\"')"),
        "FROM v".into(),
        format!("FROM m('{csv}')"),
        format!("FROM read_parquet('{lake}/data/**')"),
        format!("FROM lineage_edges(sql => 'FROM ''{csv}''')"),
        format!("COPY t TO '{csv}'"),
        format!("CREATE TEMP TABLE x AS FROM '{csv}'"),
        format!("CALL ducklake_add_data_files('lake', 't', '{parquet}')"),
        format!("ATTACH 'ducklake:{lake}' AS again"),
        "CREATE SECRET (TYPE s3, KEY_ID 'a', SECRET 'b')".into(),
        "CALL lake.rebuild()".into(),
        "CALL lake.delete_orphaned_files(cleanup_all => true, sole_owner => true)".into(),
    ];
    assert_denied(&mut user, &ways.each_ref().map(String::as_str)).await;
    let keys =
        "SELECT count(*), count(data_file_encryption_key) FROM ducklake_list_files('lake', 't')";
    assert_eq!(test.rows(keys).await, ["1|1"]);
    assert_eq!(answer(&mut user, keys).await.unwrap(), ["1|0"]);
}

#[tokio::test]
async fn every_commit_is_the_users_and_a_reader_makes_none() {
    let test = TestLake::new("CREATE TABLE t AS SELECT 1 AS n").await;
    let mut writer = test.lake.session_for(&Grant::new("Writer")).author("Boss");
    writer.sql("INSERT INTO t VALUES (2); BEGIN").await.unwrap();
    let claimed = writer.sql("CALL lake.set_commit_message('Boss', 'Mine')").await.unwrap();
    assert_eq!(claimed.notes, ["the author stays Writer, and is not Boss"]);
    writer.sql("DELETE FROM t WHERE n = 1; COMMIT; CALL lake.flush_inlined_data()").await.unwrap();
    assert_denied(
        &mut writer,
        &["CALL lake.amend_snapshot(2, author => 'Boss', overwrite => true)"],
    )
    .await;
    assert_eq!(
        writer.begin().add_token(&Grant::new("Boss")).await.unwrap_err().kind(),
        ErrorKind::Denied
    );
    assert_eq!(
        test.rows("SELECT author FROM snapshots() WHERE snapshot_id > 1").await,
        ["Writer"; 3]
    );

    let stored = test.deployment.stored();
    let mut reader = test.lake.session_for(&Grant::new("Reader").read_only(true));
    let writes = [
        "INSERT INTO t VALUES (3)",
        "WITH x AS (SELECT 1) DELETE FROM t",
        "CREATE VIEW v AS FROM t",
        "DROP TABLE t",
        "CALL lake.set_option('data_inlining_row_limit', 0)",
        "CALL lake.restore_table('t', 1)",
        "FROM lake.expire_snapshots(versions => [1])",
        "CHECKPOINT",
    ];
    assert_denied(&mut reader, &writes).await;
    assert_eq!(
        answer(&mut reader, "CREATE TEMP TABLE own AS FROM t; FROM own").await.unwrap(),
        ["2"]
    );
    assert_eq!(test.deployment.stored(), stored);
}

#[tokio::test]
async fn tokens_are_stored_as_hashes_logged_and_chained() {
    let cli = Cli::with_lake("CREATE SCHEMA gold");
    let add = |args: &[&str]| cli.ok(&[&["token", "add"], args].concat()).out.trim().to_owned();
    let tokens =
        [add(&["Ann", "--read-only", "--schema", "gold"]), add(&["O'Neil"]), add(&["O'Neil"])];
    let listed = || -> Vec<_> {
        cli.csv(&["token", "list"])[1..]
            .iter()
            .map(|line| line.rsplitn(3, ',').last().unwrap().to_owned())
            .collect()
    };
    assert_eq!(listed(), ["Ann,1,true,gold", "O'Neil,2,false,", "O'Neil,3,false,"]);
    let stored =
        cli.1.in_catalog("SELECT * FROM lake_token").concat() + &cli.ok(&["log", "--all"]).out;
    assert!(tokens.iter().all(|token| token.len() > 40 && !stored.contains(&token[6..])));
    assert_says(stored, &["Added a token for Ann, to read the schema gold"]);

    cli.ok(&["token", "revoke", "O'Neil", "--id", "2"]);
    let lake = lake_engine::Lake::open(&cli.1.location).await.unwrap();
    let mut found = Vec::new();
    for token in &tokens {
        found.push(lake.authenticate(token).await.unwrap().map(|own| own.grant));
    }
    assert_eq!(
        found,
        [
            Some(Grant::new("Ann").read_only(true).schemas(["gold"])),
            None,
            Some(Grant::new("O'Neil"))
        ]
    );
    cli.ok(&["token", "revoke", "O'Neil"]);
    assert_eq!(listed(), ["Ann,1,true,gold"]);
    assert_says(cli.fails(1, &["token", "revoke", "O'Neil"]), &["O'Neil has no token"]);
    assert_says(cli.fails(1, &["token", "add", "Ann\nCommitted"]), &["control character"]);

    cli.ok(&["verify", "--strict"]);
    cli.1.in_catalog("UPDATE lake_token SET schema_names = NULL");
    assert_says(cli.run(&["verify"]).out, &["a token"]);
}

#[tokio::test]
async fn a_rebuild_lends_its_rights_to_no_user() {
    let adsl = "CREATE OR REPLACE TABLE gold.out AS SELECT id FROM bronze.secret_dm, gold.m()";
    let with_macro = "CREATE TABLE gold.out AS FROM gold.m()";
    let to =
        |body: &str| format!("CREATE OR REPLACE MACRO gold.m() AS TABLE FROM gold.src, {body}");
    // What the owner has built, what the user then does, and why the rebuild is refused.
    let cases = [
        (with_macro, to("bronze.secret_dm"), "now reads bronze.secret_dm, which is closed to Wr"),
        (with_macro, to("'FILE'"), "now reads the file"),
        (with_macro, to("duckdb_tables()"), "now reads a listing"),
        (adsl, to("(SELECT secret_name FROM bronze.secret_dm)"), "changed the macro gold.m"),
        (
            "",
            "CREATE TABLE gold.out AS FROM gold.src, query_table((SELECT max(s) FROM gold.src)) q;
             UPDATE gold.src SET s = 'bronze.secret_dm'"
                .into(),
            "now reads bronze.secret_dm",
        ),
        (
            "",
            "CREATE TABLE gold.out AS SELECT commit_message FROM gold.src, snapshots()".into(),
            "a listing",
        ),
        (with_macro, to("gold.total"), ""),
        (adsl, String::new(), ""),
    ];
    for (built, trap, why) in cases {
        let test = TestLake::new(LAYERS).await;
        let (grant, file) = (Grant::new("Wr").schemas(["gold"]), test.path("a.csv"));
        test.run(&format!(
            "COPY codes TO '{file}'; CREATE TABLE gold.src AS SELECT 'gold.total' AS s;
             CREATE MACRO gold.m() AS TABLE FROM gold.src; {built}"
        ))
        .await;
        let mut tx = test.lake.begin();
        tx.add_token(&grant).await.unwrap();
        tx.revoke_tokens("Wr", None).await.unwrap();
        tx.commit().await.unwrap();
        let trap = trap.replace("FILE", &file) + "; INSERT INTO gold.src VALUES ('a')";
        test.lake.session_for(&grant).sql(&trap).await.unwrap();
        let head = test.head().await;
        match test.lake.session().sql("CALL lake.rebuild()").await {
            Ok(_) => assert!(why.is_empty() && test.head().await > head, "{trap}"),
            Err(error) => {
                assert!(!why.is_empty() && test.head().await == head, "{trap}: {error}");
                assert_says(error, &[why]);
            }
        }
    }
}

#[tokio::test]
async fn extra_info_gives_no_closed_table_a_lineage() {
    let test = TestLake::new(LAYERS).await;
    let mut writer = test.lake.session_for(&Grant::new("Wr").schemas(["gold"]));
    let commit = |target: &str| {
        let edge = format!(
            r#"{{"source":"gold.total","source_column":"n","target":"{target}","target_column":"id"}}"#
        );
        format!(
            r#"BEGIN; CREATE TABLE gold.z AS SELECT 1 AS id;
            CALL lake.set_commit_message(NULL, 'm', extra_info => '{{"nodes":[],"edges":[{edge}]}}'); COMMIT"#
        )
    };
    assert_denied(&mut writer, &[&commit("bronze.secret_dm"), &commit("codes")]).await;
    writer.sql(&commit("gold.z")).await.unwrap();
    let upstream = "SELECT \"column\" FROM lineage_upstream('gold.z.id') WHERE hops = 1";
    assert_eq!(test.rows(upstream).await, ["gold.total.n"]);
}
