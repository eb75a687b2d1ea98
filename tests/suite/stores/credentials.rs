//! Where credentials come from, and where they never go.

use lake_engine::Lake;

use super::{STORES, new_folder, rows};
use crate::support::deployment::{PASSWORD, objects, variable};
use crate::support::{Cli, TestLake, assert_says, contents};

const SETUP: &str = "CREATE TABLE t AS FROM range(30)";
const READ: &str = "SELECT sum(range) FROM t";

fn s3_secret(name: &str, secret: &str, more: &str) -> String {
    let endpoint = variable("AWS_ENDPOINT_URL").replace("http://", "");
    format!(
        "CREATE SECRET {name} (KEY_ID 'lake', SECRET '{secret}', ENDPOINT '{endpoint}', USE_SSL false, URL_STYLE 'path', {more})"
    )
}

#[test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
fn wrong_credentials_are_said_to_be_and_are_not_repeated() {
    let azure = variable("AZURE_STORAGE_CONNECTION_STRING");
    let endpoint = azure.split(';').find(|part| part.starts_with("BlobEndpoint")).unwrap();
    let sas = format!(
        "AccountName=lake;{endpoint};SharedAccessSignature=sv=2021-08-06&sr=c&sp=r&se=2099-01-01&sig=hunter22"
    );
    let wrong = [
        ("AWS_SESSION_TOKEN", "hunter22"),
        ("GOOGLE_OAUTH_ACCESS_TOKEN", "hunter22"),
        ("AZURE_STORAGE_CONNECTION_STRING", &sas),
    ];
    for (on, (name, value)) in STORES.into_iter().zip(wrong) {
        let (cli, folder) = (Cli::on(on, SETUP), new_folder(on));
        for args in [
            &["sql", READ][..],
            &["sql", "INSERT INTO t FROM range(30)"],
            &["backup", &folder],
            &["export", "t", &format!("{folder}t.csv")],
        ] {
            let run = Cli::finish(cli.command(args).env(name, value));
            assert!(
                run.code == 1
                    && run.err.contains("refused the credentials")
                    && !run.err.contains("hunter22"),
                "{}",
                run.err
            );
        }
        assert_eq!(cli.csv(&["sql", READ])[1], "435");
    }
}

#[test]
fn no_error_repeats_a_secret() {
    let cli = Cli::with_lake("");
    for sql in [
        "CREATE SECRET (TYPE s3, SECRET 'hunter2' 'hunter2')",
        "CREATE SECRET (TYPE s3,\nKEY_ID 'a',\nSECRET 'hunter2)",
        "CREATE SECRET (TYPE s3, SECRET hunter2/x)",
        "CREATE SECRET (TYPE s3, SECRET 'a', hunter2)",
        "CREATE SECRET (TYPE s3, USE_SSL 'hunter2')",
        "CREATE SECRET (TYPE s4, SECRET 'hunter2')",
        "CREATE SECRET (TYPE s3, SECRET 'hunter2', SCOPE 'bucket')",
        "CREATE PERSISTENT SECRET (TYPE s3, SECRET 'hunter2')",
        "CRATE SECRET (TYPE s3, KEY_ID 'a', SECRET 'hunter2')",
        "CREATE SECRET (TYPE s3, SECRET 'hunter2'); FROM nowhere",
        "CREATE SECRET (TYPE s3); CREATE SECRET (TYPE s3, SECRET 'hunter2')",
        "CREATE SECRET (TYPE s3, KEY_ID 'a\nhunter2', SECRET 'b', ENDPOINT '127.0.0.1:1'); FROM 's3://b/x.csv'",
        "CREATE SECRET (TYPE s3, ENDPOINT 'me:hunter2@127.0.0.1:1'); FROM 's3://b/x.csv'",
        "SET s3_secret_access_key = 'hunter2'",
        "FROM \"ftp://host/a?sig=hunter2\"",
        "FROM 's3://key:hunter2@bucket/x.csv'",
        "COPY (SELECT 1) TO 's3://bucket/x.csv?s3_secret_access_key=hunter2'",
        "ATTACH 'ducklake:sqlite:o.sqlite' AS o (DATA_PATH 'az://container/x?sig=hunter2')",
    ] {
        let error = cli.fails(1, &["sql", sql]);
        assert!(!error.contains("hunter2") && !error.contains("internal"), "{error}");
    }
}

#[tokio::test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
async fn the_secret_with_the_longest_scope_counts_and_only_in_its_session() {
    let test = TestLake::on("s3", SETUP).await;
    let (mut session, own) = (test.lake.session(), test.deployment.data_path.clone().unwrap());
    let insert = "INSERT INTO t FROM range(30)";
    assert!(
        session
            .sql(&s3_secret("wrong", "hunter22", "TYPE s3, SCOPE 's3://lakes'"))
            .await
            .unwrap()
            .commit
            .is_none()
    );
    assert_says(session.sql(insert).await.unwrap_err(), &["refused the credentials"]);
    assert_eq!(rows(&test.lake, READ).await, ["435"]);
    let right = s3_secret("own", PASSWORD, &format!("TYPE S3, SCOPE ['s3://other', '{own}']"));
    session.sql(&format!("BEGIN; {right}; {insert}; COMMIT; {insert}")).await.unwrap();
    assert_says(
        session.sql(&format!("COPY t TO '{}t.csv'", new_folder("s3"))).await.unwrap_err(),
        &["refused"],
    );
    session.sql("DROP SECRET own; DROP SECRET IF EXISTS own").await.unwrap();
    assert_says(session.sql(insert).await.unwrap_err(), &["refused the credentials"]);
    assert_says(
        test.lake.session().file_access(false).sql(&right).await.unwrap_err(),
        &["the lake alone"],
    );

    assert_eq!(rows(&Lake::open(&test.deployment.location).await.unwrap(), READ).await, ["1305"]);
    assert!(!format!("{session:?}").contains("hunter22"));
    assert!(
        contents(test.path("lake").as_ref())
            .values()
            .all(|bytes| !String::from_utf8_lossy(bytes).contains(PASSWORD))
    );
}

#[test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
fn r2_and_hmac_keys_for_gcs_speak_s3() {
    for (scheme, kind) in [("r2", "r2"), ("gcs", "gcs"), ("gs", "gcs")] {
        let (cli, folder) = (Cli::empty(), new_folder("s3"));
        let start = format!(
            "{}; ATTACH 'ducklake:sqlite:o.sqlite' AS o (DATA_PATH '{}'); USE o",
            s3_secret("", PASSWORD, &format!("TYPE {kind}, REGION 'us-east-1'")),
            folder.replacen("s3", scheme, 1)
        );
        let run =
            |sql| Cli::finish(cli.command(&["sql", &format!("{start}; {sql}")]).env_remove("LAKE"));
        assert_says(run(format!("{SETUP}; INSERT INTO t FROM t; CHECKPOINT; CALL cleanup_old_files(cleanup_all => true); {READ}")).out, &["870"]);
        assert_eq!(objects(&folder).len(), 1);
    }
}

#[test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
fn the_providers_profiles_and_variables_are_read() {
    let cli = Cli::on("s3", SETUP);
    cli.write("config", format!("[profile trial]\r\nregion = us-east-1\r\nendpoint_url={}\r\n[profile sso]\nsso_session = x\n", variable("AWS_ENDPOINT_URL")));
    cli.write("keys", format!("[default]\naws_access_key_id = no\n# A comment\n[trial]\naws_access_key_id = lake\naws_secret_access_key = {PASSWORD}\n"));
    let run = |profile| {
        let mut command = cli.command(&["sql", READ]);
        command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
        Cli::finish(command.envs([
            ("AWS_CONFIG_FILE", "config"),
            ("AWS_SHARED_CREDENTIALS_FILE", "keys"),
            ("AWS_PROFILE", profile),
        ]))
    };
    assert_says(run("trial").out, &["435"]);
    assert_says(run("sso").err, &["export-credentials"]);
    assert_says(run("none").err, &["no AWS profile none"]);

    let cli = Cli::on("az", SETUP);
    let (text, key) = (
        variable("AZURE_STORAGE_CONNECTION_STRING"),
        cli.1.data_path.as_ref().unwrap().replace("az://lakes/", ""),
    );
    let part = |name| text.split(';').find_map(|part| part.strip_prefix(name)).unwrap();
    for start in [
        "abfss://lakes@lake.dfs.core.windows.net",
        "abfss://lake.dfs.core.windows.net/lakes",
        "azure://lake.blob.core.windows.net/lakes",
    ] {
        let mut command = cli.command(&["sql", READ, "--data-path", &format!("{start}/{key}")]);
        command.env_remove("AZURE_STORAGE_CONNECTION_STRING");
        let run = Cli::finish(command.envs([
            ("AZURE_STORAGE_KEY", part("AccountKey=")),
            ("AZURE_STORAGE_ENDPOINT", part("BlobEndpoint=")),
        ]));
        assert!(run.out.contains("435"), "{start}: {}", run.err);
    }
}
