//! `lake view`: its server, and what its file holds. `tests/browser` clicks through the page.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Cli, assert_says, contents, repository};

struct Server {
    child: Child,
    url: String,
    host: String,
    token: String,
}

impl Server {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (host, token) = url.strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Self { host: host.into(), token: token.into(), child, url }
    }

    fn send(&self, method: &str, target: &str, host: &str) -> (u16, String) {
        let (mut stream, mut answer) = (TcpStream::connect(&self.host).unwrap(), String::new());
        write!(stream, "{method} {target} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n")
            .unwrap();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
    }

    fn ask(&self, question: &str) -> Value {
        serde_json::from_str(
            &self.send("GET", &format!("/api/{question}&token={}", self.token), &self.host).1,
        )
        .unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}

/// The file, and the data in it.
fn written(cli: &Cli, args: &[&str]) -> (String, Value) {
    cli.ok(&[&["view", "-o", "audit.html"], args].concat());
    let html = std::fs::read_to_string(cli.path("audit.html")).unwrap();
    let data =
        html.split_once("type=\"application/json\">").unwrap().1.split_once("</script>").unwrap().0;
    let data = serde_json::from_str(data).unwrap();
    (html, data)
}

#[test]
#[cfg_attr(not(has_browser), ignore = "needs Chromium")]
fn in_chromium() {
    let tests = contents(&repository().join("tests/browser"))
        .into_keys()
        .filter(|name| name.to_str().unwrap().ends_with(".test.js"));
    let mut node = Command::new("node");
    node.arg("--test").args(tests).current_dir(repository().join("tests/browser"));
    let run = Cli::finish(node.env("LAKE_BINARY", env!("CARGO_BIN_EXE_lake-under-test")));
    assert_eq!(run.code, 0, "{}{}", run.out, run.err);
    assert_says(run.out, &["the correction is found"]);
}

#[test]
fn the_server_answers_only_its_own_name_with_the_token_and_changes_nothing() {
    let cli = Cli::with_lake("CREATE TABLE secrets AS SELECT 1 AS n");
    let before = contents(&cli.path("study"));
    let [server, other] = [(); 2].map(|()| Server::start(&mut cli.command(&["view", "--no-open"])));
    let (host, port) = (server.host.as_str(), server.host.strip_prefix("127.0.0.1:").unwrap());
    assert!(server.token.len() == 32 && server.token != other.token);
    for path in ["/", "/api/lake"] {
        let good = format!("{path}?token={}", server.token);
        for name in [host, &format!("localhost:{port}")] {
            assert_eq!(server.send("GET", &good, name).0, 200);
        }
        let names = [
            format!("example.test:{port}"),
            format!("localhost.example.test:{port}"),
            "127.0.0.1".into(),
            other.host.clone(),
            format!("{host}\r\nHost: {host}"),
        ];
        let tokens = [
            path.into(),
            format!("{path}?token="),
            format!("{path}?token={}", other.token),
            good[..good.len() - 1].into(),
            format!("http://example.test{good}"),
        ];
        for (target, name) in names
            .iter()
            .map(|name| (&good, name.as_str()))
            .chain(tokens.iter().map(|target| (target, host)))
        {
            let (status, body) = server.send("GET", target, name);
            assert!(
                status == 403 && !body.contains("secrets") && !body.contains(&server.token),
                "{target} at {name}: {status}"
            );
        }
        assert_eq!(server.send("POST", &good, host).0, 405);
    }
    assert_eq!(
        server.send("GET", &format!("/../catalog.sqlite?token={}", server.token), host).0,
        404
    );
    for question in [
        "rows?to=1&table=secrets&offset=-1",
        "rows?table=%22",
        "rows?to=1&table=secrets&column=n%22;--",
        "diff?table=secrets&from=1&to=1&by=%5B",
        "changes?to=99",
    ] {
        assert!(server.ask(question)["error"].is_string(), "{question}");
    }
    assert_eq!(server.ask("verification?")["problem_count"], 0);
    assert_says(cli.fails(1, &["view", "--port", port]), &["cannot listen on port", "--port"]);
    // SQLite keeps two files of its own beside an open catalog.
    let mut after = contents(&cli.path("study"));
    after.retain(|name, bytes| !bytes.is_empty() && *name != *"catalog.sqlite-shm");
    assert!(after == before, "{:?}", after.keys());
}

#[test]
#[cfg(unix)]
fn it_opens_the_browser_and_ends_quietly() {
    use std::os::unix::fs::PermissionsExt;
    let cli = Cli::with_lake("SELECT 1");
    cli.write("browser", "#!/bin/sh\necho \"$1\" > opened; kill -TERM $PPID\n");
    std::fs::set_permissions(cli.path("browser"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let mut server = Server::start(cli.command(&["view"]).env("BROWSER", cli.path("browser")));
    assert_eq!(server.child.wait().unwrap().code(), Some(0));
    assert_eq!(std::fs::read_to_string(cli.path("opened")).unwrap().trim(), server.url);
}

#[test]
fn nothing_later_than_at_is_shown() {
    let cli = Cli::with_lake("CREATE TABLE t AS SELECT 'early' AS v; UPDATE t SET v = 'belated'");
    let (html, data) = written(&cli, &["--at", "1", "--read-only"]);
    assert!(html.contains("early") && !html.contains("belated"));
    assert_eq!((&data["format_version"], &data["lake"]["is_latest"]), (&json!(1), &json!(false)));
    let server = Server::start(&mut cli.command(&["view", "--no-open", "--at", "1"]));
    assert_eq!(server.ask("rows?table=t&at=2&to=1")["rows"], json!([["early"]]));
    for question in [
        "changes?table=t&to=2",
        "diff?table=t&from=1&to=2",
        "commit?to=2",
        "rows?table=t&to=2",
        "feed?table=t",
    ] {
        assert!(!server.ask(question).to_string().contains("belated"), "{question}");
    }
}

#[test]
fn the_cap_cuts_loads_spares_corrections_and_splits_no_update() {
    let cli = Cli::with_lake(
        "CREATE TABLE t AS SELECT range AS id, 0 AS v FROM range(10001); UPDATE t SET v = 1 WHERE id < 4; UPDATE t SET v = 2 WHERE id = 10000",
    );
    let kept = |data: &Value| {
        data["changes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|own| (own["rows"].as_array().unwrap().len(), own["matches"].as_u64().unwrap()))
            .collect::<Vec<_>>()
    };
    assert_eq!(kept(&written(&cli, &[]).1), [(10_000, 10_001), (4, 4), (1, 1)]);
    let (_, data) = written(&cli, &["--max-rows", "3"]);
    assert_eq!(kept(&data), [(3, 10_001), (3, 4), (1, 1)]);
    assert_eq!(
        data["changes"][1]["rows"][2],
        json!({ "rowid": "2", "change": "update", "old": ["2", "0"], "new": ["2", "1"], "changed": [1] })
    );
    assert_eq!(data["changes"][1]["changed_cells"], json!([0, 4]));
    assert_says(
        cli.ok(&["view", "-o", "audit.html", "--max-rows", "3"]).err,
        &["2 larger changes cut to 3 rows"],
    );
}

#[test]
fn a_cap_is_shared_among_the_kinds_of_change() {
    let cli = Cli::with_lake(
        "CREATE TABLE t AS FROM range(90); BEGIN; UPDATE t SET range = -1 WHERE range < 80; DELETE FROM t WHERE range = 89; INSERT INTO t FROM range(50); COMMIT",
    );
    let (_, data) = written(&cli, &["--max-rows", "5"]);
    let kinds: Vec<_> =
        data["changes"][1]["rows"].as_array().unwrap().iter().map(|row| &row["change"]).collect();
    assert_eq!(kinds, ["update", "update", "delete", "insert", "insert"]);
}

#[test]
fn a_damaged_lake_is_shown_with_what_is_wrong() {
    let cli = Cli::with_lake(
        "CREATE TABLE t AS FROM range(50); DELETE FROM t WHERE range < 20; INSERT INTO t VALUES (7); CREATE TABLE u AS SELECT 1 AS n",
    );
    for name in contents(&cli.path("study/data")).into_keys() {
        std::fs::remove_file(cli.path("study/data").join(name)).unwrap();
    }
    let (_, data) = written(&cli, &[]);
    assert_eq!(
        (&data["verification"]["problem_count"], &data["lake"]["tables"][1]["id"]),
        (&json!(2), &json!("u"))
    );
    assert_says(&data["lake"]["tables_error"]["error"], &["missing"]);
    assert_says(&data["changes"][0]["failure"]["error"], &["missing"]);
    assert_eq!(data["changes"][3]["rows"][0]["new"], json!(["1"]));
    assert_says(cli.ok(&["view", "-o", "audit.html"]).err, &["could not be read"]);
    assert_says(cli.fails(1, &["plot", "changes"]), &["missing"]);
}

#[test]
fn no_rows_leaves_out_every_way_in_which_a_value_could_show() {
    let cli = Cli::with_lake(
        "CREATE TABLE t (who VARCHAR DEFAULT 'zq-default', dose INTEGER); ALTER TABLE t SET PARTITIONED BY (who);
         ALTER TABLE t SET SORTED BY (who = 'zq-sort');
         INSERT INTO t SELECT 'zq-cell', 7654321 FROM range(20); UPDATE t SET who = who || 'zq-update' /* zq-comment */ WHERE dose = 7654321;
         CREATE VIEW v AS SELECT who || 'zq-view' AS w FROM t; CREATE TABLE d AS SELECT who = 'zq-recipe', who FROM t;
         CREATE OR REPLACE TABLE d AS SELECT who || 'zq-again' AS who FROM t;
         CREATE SCHEMA checks; CREATE VIEW checks.failing AS FROM t; CREATE VIEW checks.broken AS FROM t WHERE who::INTEGER > 0",
    );
    cli.ok(&[
        "sql",
        "--attach-lineage",
        "-m",
        "A reason",
        "INSERT INTO d SELECT who || 'zq-extra' FROM t",
    ]);
    cli.ok(&["amend", "2", "--set-extra-info", "zq-amended", "-m", "Late"]);
    let (whole, _) = written(&cli, &[]);
    let marks =
        ["default", "sort", "cell", "update", "view", "recipe", "again", "extra", "amended"]
            .map(|mark| format!("zq-{mark}"));
    assert!(marks.iter().all(|mark| whole.contains(mark)) && whole.contains("7654321"));

    let (html, data) = written(&cli, &["--no-rows"]);
    let leak = |text: &str| {
        ["zq-", "7654321"]
            .iter()
            .find_map(|mark| text.find(mark))
            .map(|at| text[at.saturating_sub(80)..at + 12].to_owned())
    };
    assert_eq!(leak(&html), None);
    cli.ok(&["sql", "CREATE TABLE p AS PIVOT (SELECT 'a' AS k) ON k"]);
    assert_says(
        cli.ok(&["view", "-o", "audit.html", "--no-rows"]).err,
        &["PIVOT has made cell values into names"],
    );
    assert_says(&html, &["A reason", "UPDATE t SET who = who || ?"]);
    assert_eq!(
        (&data["changes"][4]["update"], &data["checks"][1]["n_fail"]),
        (&json!(20), &json!(20))
    );

    let server = Server::start(&mut cli.command(&["view", "--no-open", "--no-rows"]));
    let questions = [
        "lake?",
        "checks?",
        "lineage?",
        "table?table=t&to=5",
        "recipe?table=v&to=6",
        "commit?to=5",
        "commit?to=6",
        "feed?table=t",
        "feed-cells?table=d",
        "changes?table=t&to=5",
        "diff?table=t&from=4&to=5",
        "diff?table=t&from=4&to=5&by=%5B%22who%22%5D",
    ];
    questions.iter().for_each(|question| {
        assert_eq!(leak(&server.ask(question).to_string()), None, "{question}")
    });
    assert_eq!(server.ask("changes?table=t&to=5&search=nowhere")["matches"], 20);
    assert_eq!(
        server
            .send("GET", &format!("/api/rows?table=t&to=5&token={}", server.token), &server.host)
            .0,
        404
    );
}

#[test]
fn the_pages_of_a_table_or_a_view_hold_each_row_once() {
    let cli = Cli::with_lake(
        "CREATE TABLE t AS SELECT range AS id, range % 3 AS \"a\"\"b\" FROM range(250); UPDATE t SET id = id WHERE id % 50 = 0;
         CREATE TABLE own AS SELECT id, 1 AS rowid FROM t; CREATE VIEW v AS SELECT id, count(*) AS n FROM t GROUP BY id",
    );
    let server = Server::start(&mut cli.command(&["view", "--no-open"]));
    for question in
        ["table=t", "table=t&column=a%22b&descending=true", "table=own", "table=v&column=n"]
    {
        let pages = [0, 100, 200]
            .map(|offset| server.ask(&format!("rows?to=4&{question}&offset={offset}")));
        let mut ids: Vec<i64> = pages
            .iter()
            .flat_map(|page| page["rows"].as_array().unwrap())
            .map(|row| row[0].as_str().unwrap().parse().unwrap())
            .collect();
        ids.sort_unstable();
        assert_eq!(ids, (0..250).collect::<Vec<_>>(), "{question}");
    }
    assert_eq!(server.ask("rows?to=4&table=t&search=249")["rows"], json!([["249", "0"]]));
    assert_eq!(server.ask("rows?to=4&table=t&search=%27%25")["matches"], 0);
}
