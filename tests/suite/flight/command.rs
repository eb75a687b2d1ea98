//! `lake serve` as a process, and `lake sql` as its client.

use lake_server::{Client, Trust};

use crate::support::deployment::variable;
use crate::support::{Cli, Daemon, VALUES, assert_says, cells, lines, quoted};

fn token(cli: &Cli, user: &str) -> String {
    cli.ok(&["token", "add", user]).out.trim().into()
}

#[test]
fn a_client_prints_what_a_local_run_prints() {
    let table = |(index, (kind, values)): (usize, &(&str, &[&str]))| {
        let rows: Vec<_> = values.iter().map(|value| format!("({})", quoted(value))).collect();
        format!(
            "CREATE TABLE t{index} (v {kind}); INSERT INTO t{index} VALUES {}, (NULL);",
            rows.join(", ")
        )
    };
    let cli = Cli::with_lake(&format!(
        "BEGIN; {} COMMIT",
        VALUES.iter().enumerate().map(table).collect::<String>()
    ));
    let (token, server) = (token(&cli, "Ann"), Daemon::start(&mut cli.command(&["serve"])));
    let remote =
        |args: &[&str]| cli.run(&[&["--lake", &server.url, "--token", &token], args].concat());
    let all: String = (0..VALUES.len()).map(|index| format!("FROM t{index};")).collect();
    let failing = "SELECT 1;\n\n  SELECT 'é',\n nope FROM t0";
    let late = "SELECT 1;\nSELECT v + 1::TINYINT FROM t1";
    for (script, format) in [
        (&*all, "table"),
        (&all, "json"),
        (failing, "csv"),
        (late, "csv"),
        ("FROM t0 LIMIT 0", "csv"),
    ] {
        let [ours, theirs] = [
            remote(&["sql", script, "--format", format]),
            cli.run(&["sql", script, "--format", format]),
        ];
        assert_eq!((ours.code, ours.out, ours.err), (theirs.code, theirs.out, theirs.err));
    }

    let written =
        remote(&["sql", "DELETE FROM t0; DELETE FROM t1", "-m", "It's done", "--author", "Boss"]);
    assert_eq!(
        written.err,
        "Deleted 3 rows\nDeleted 3 rows\nCommitted snapshot 2 (Ann): It's done\n"
    );
    assert_eq!(remote(&["sql", "DELETE FROM t2; FROM nope", "-m", "Half"]).code, 1);
    assert_says(remote(&["sql", "BEGIN; DELETE FROM t2"]).err, &["was rolled back"]);
    assert_eq!(cli.csv(&["sql", "SELECT count(*) FROM t2"])[1], "3");

    assert_says(remote(&["tables"]).err, &["only `lake sql` can use a server"]);
    assert_says(remote(&["sql", "FROM t0", "--at", "1"]).err, &["--at cannot be sent"]);
    assert_says(cli.fails(1, &["sql", "SELECT 1", "--lake", &server.url]), &["LAKE_TOKEN"]);
    cli.ok(&["token", "revoke", "Ann"]);
    assert_says(remote(&["sql", "SELECT 1"]).err, &["wrong, or has been revoked"]);
}

#[test]
fn another_address_than_loopback_needs_tls_or_a_flag() {
    let cli = Cli::with_lake("").with_variable("LAKE_CLUSTER_TOKEN", "0123456789abcdef");
    for command in [&["serve"][..], &["cluster", "worker"]] {
        let error = cli.fails(1, &[command, &["--listen", "0.0.0.0:0"]].concat());
        assert_says(error, &["unencrypted", "--tls-cert", "--insecure"]);
    }
}

#[test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
fn over_tls_a_client_trusts_only_whom_it_is_told_to() {
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(100)")
        .with_variable("LAKE_CLUSTER_TOKEN", "0123456789abcdef");
    let [certificate, key, ours, other] = ["server.crt", "server.key", "ca.crt", "other.crt"]
        .map(|name| format!("{}/{name}", variable("LAKE_TEST_CERTIFICATES")));
    let start = |args: &[&str]| {
        let own = Daemon::start(cli.command(args).args([
            "--tls-cert",
            &certificate,
            "--tls-key",
            &key,
            "--tls-ca",
            &ours,
        ]));
        (own.url.replace("127.0.0.1", "localhost"), own)
    };
    let [(first, _first), (second, _second)] = [(); 2].map(|()| start(&["cluster", "worker"]));
    let ((url, _server), token) =
        (start(&["serve", "--workers", &format!("{first},{second}")]), token(&cli, "Ann"));
    let sql = "EXPLAIN ANALYZE SELECT range % 2, count(*) FROM t GROUP BY 1";
    let ask = |url: &str, ca: &str| {
        cli.run(&["sql", sql, "--lake", url, "--token", &token, "--tls-ca", ca])
    };
    assert_says(ask(&url, &ours).out, &["Result: rows=2", &format!("Worker {first}: tasks=")]);
    assert_says(ask(&url, &other).err, &["cannot reach", "certificate", "--tls-ca"]);
    assert_says(ask(&url.replace("+tls", ""), &ours).err, &["cannot reach", "grpc+tls://"]);
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn sigterm_lets_work_end_and_takes_no_more() {
    let cli = Cli::with_lake("CREATE TABLE t (n BIGINT)");
    let (token, mut server) =
        (token(&cli, "Ann"), Daemon::start(&mut cli.command(&["serve", "--drain-timeout", "2m"])));
    let connect = async || Client::connect(&server.url, &token, &Trust::System).await.unwrap();
    let [mut reader, mut writer, mut idler, mut late] =
        [connect().await, connect().await, connect().await, connect().await];
    // Too many to lie in the connection's buffers, so the query is under way until they are read.
    let rows = reader.sql("FROM range(3000000)").await.unwrap().rows.unwrap();
    writer.sql("BEGIN; INSERT INTO t VALUES (1)").await.unwrap();
    idler.sql("BEGIN; INSERT INTO t FROM range(100)").await.unwrap();
    assert_eq!(lines(cells(late.sql("SELECT 1").await.unwrap().rows.unwrap()).await), ["1"]);

    server.signal("TERM");
    server.says("Stopping").await;
    assert_says(late.sql("INSERT INTO t VALUES (5)").await.unwrap_err(), &["is stopping"]);
    writer.sql("INSERT INTO t VALUES (2); COMMIT").await.unwrap();
    assert_eq!(
        rows.batches().await.unwrap().iter().map(|own| own.num_rows()).sum::<usize>(),
        3_000_000
    );
    assert_eq!(server.exit_code().await, Some(0));
    assert_eq!(cli.csv(&["sql", "FROM t"])[1..], ["1", "2"]);
    assert_eq!(cli.1.data_files().len(), 0);
    assert_says(idler.sql("SELECT 1").await.unwrap_err(), &["was lost"]);
}
