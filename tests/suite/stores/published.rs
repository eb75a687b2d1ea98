//! Lakes and files on a web server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;

use crate::support::{Cli, assert_says};

/// Serves a folder, with or without ranges. What is in `private` needs a token, and a query hides the length.
fn serve(folder: PathBuf, has_ranges: bool) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                continue;
            };
            let name =
                target[1..].split('?').next().unwrap().replace("%20", " ").replace("%25", "%");
            let range = head
                .iter()
                .find_map(|line| line.strip_prefix("range: bytes=")?.split_once('-'))
                .filter(|_| has_ranges);
            let range =
                range.map(|(first, last)| first.parse::<usize>().unwrap()..=last.parse().unwrap());
            let is_allowed = !name.starts_with("private")
                || head.iter().any(|line| line == "authorization: Bearer open");
            let (status, body) = match (std::fs::read(folder.join(name)), range) {
                _ if !is_allowed => ("401 Unauthorized".into(), Vec::new()),
                (Err(_), _) => ("404 Not Found".into(), Vec::new()),
                (Ok(all), None) => ("200 OK".into(), all),
                (Ok(all), Some(range)) => (
                    format!(
                        "206 Partial\r\ncontent-range: bytes {}-{}/{}",
                        range.start(),
                        range.end(),
                        all.len()
                    ),
                    all[range].to_vec(),
                ),
            };
            let length = if target.contains('?') {
                String::new()
            } else {
                format!("content-length: {}\r\n", body.len())
            };
            drop(
                client.write_all(
                    &[
                        format!("HTTP/1.1 {status}\r\n{length}connection: close\r\n\r\n")
                            .as_bytes(),
                        &body,
                    ]
                    .concat(),
                ),
            );
        }
    });
    url
}

#[test]
fn a_lake_that_is_published_as_static_files_is_read_and_never_written() {
    let cli = Cli::with_lake(
        "CREATE TABLE t (s VARCHAR, n BIGINT); ALTER TABLE t SET PARTITIONED BY (s);
         INSERT INTO t SELECT 'a/b c', range FROM range(30); DELETE FROM t WHERE n > 9; INSERT INTO t VALUES ('x', 100)",
    );
    cli.ok(&["backup", "site/my lake"]);
    for has_ranges in [true, false] {
        let url = serve(cli.path("site"), has_ranges);
        for lake in [
            format!("{url}/my%20lake"),
            format!("{url}/my lake/catalog.sqlite"),
            format!("ducklake:sqlite:{url}/my%20lake/catalog.sqlite"),
        ] {
            assert_eq!(
                cli.csv(&[
                    "--lake",
                    &lake,
                    "sql",
                    "SELECT sum(n), (SELECT sum(n) FROM t AT (VERSION => 3)) FROM t"
                ])[1],
                "145,435"
            );
            for write in
                [&["sql", "INSERT INTO t VALUES ('y', 1)"][..], &["flush"], &["cleanup", "--all"]]
            {
                assert_says(cli.fails(1, &[&["--lake", &lake], write].concat()), &["read-only"]);
            }
        }
        assert_says(
            cli.fails(1, &["--lake", &format!("{url}/none"), "info"]),
            &["none/catalog.sqlite", "no such file"],
        );
        assert_says(cli.fails(1, &["export", "t", &format!("{url}/t.csv")]), &["can only be read"]);
        assert_says(cli.fails(1, &["init", "other", "--data-path", &url]), &["can only be read"]);
    }
}

#[test]
fn a_file_is_read_from_a_web_address_whose_token_is_not_shown() {
    let cli = Cli::with_lake("");
    ["site/my dm.csv", "site/private/ae.csv"]
        .iter()
        .for_each(|name| cli.write(name, "id,age\n1,63\n2,64\n"));
    let url = serve(cli.path("site"), false);
    let run = cli.ok(&["import", &format!("{url}/my%20dm.csv?sig=hunter2"), "--into", "dm"]);
    assert!(run.err.contains("2 rows") && !run.err.contains("hunter2"), "{}", run.err);
    assert!(
        !cli.fails(1, &["sql", &format!("FROM '{url}/none.csv?sig=hunter2'")]).contains("hunter2")
    );
    let read = |scope: &str| {
        format!(
            "CREATE SECRET (TYPE http, BEARER_TOKEN 'open', SCOPE '{scope}'); SELECT sum(age) FROM '{url}/private/ae.csv'"
        )
    };
    assert_eq!(cli.csv(&["sql", &read(&url)])[1], "127");
    assert_says(
        cli.fails(1, &["sql", &read(&url[..url.len() - 1])]),
        &["refused the credentials: 401"],
    );
}

#[test]
fn a_download_is_tried_again_after_a_500_and_fails_if_it_stalls() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/t.csv", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (answer, client) in ["500 Oops\r\ncontent-length: 0", "200 OK\r\ncontent-length: 99"]
            .into_iter()
            .zip(listener.incoming())
        {
            let mut client = client.unwrap();
            let mut lines =
                BufReader::new(client.try_clone().unwrap()).lines().map_while(Result::ok);
            lines.find(String::is_empty);
            write!(client, "HTTP/1.1 {answer}\r\nconnection: close\r\n\r\n").unwrap();
            lines.count();
        }
    });
    assert_says(Cli::with_lake("").fails(1, &["import", &url]), &["does not answer"]);
}
