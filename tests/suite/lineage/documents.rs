//! Lineage for other programs, and from them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use super::{edges, upstream};
use crate::support::{Cli, DuckDb, TestLake, assert_says, quoted, shared};

const LAYERS: &str = "
    CREATE TABLE orders (id INT, region VARCHAR, amount INT); COMMENT ON COLUMN orders.region IS 'Region';
    CREATE TABLE sales AS SELECT region AS area, sum(amount) AS total FROM orders WHERE id > 0 GROUP BY 1;
    CREATE TABLE top AS SELECT total FROM sales";

/// A name that means something in each of the formats.
const ODD: &str =
    "CREATE TABLE \"a<b>&\"\"c\" AS SELECT region || '\n]]>\"#`' AS \"end\" FROM orders";

fn json_of(cli: &Cli, args: &[&str]) -> Value {
    serde_json::from_str(&cli.ok(args).out).unwrap()
}

#[test]
fn the_json_document_has_dplyneages_keys() {
    let cli = Cli::with_lake(LAYERS);
    let document = json_of(&cli, &["lineage", "graph", "sales.area", "--format", "json"]);
    let sql = "CREATE TABLE sales AS SELECT region AS area, sum(amount) AS total FROM orders WHERE id > 0 GROUP BY 1";
    assert_eq!(
        document,
        json!({
            "format_version": 1,
            "metadata": {
                "dialect": "duckdb", "engine": "lake", "node_count": 2, "edge_count": 1,
                "models": {"sales": {"sql": sql, "engine": "lake", "dialect": "duckdb"}},
            },
            "nodes": [
                {"id": "orders", "type": "source", "columns": ["region"], "types": {"region": "VARCHAR"}, "labels": {"region": "Region"}},
                {"id": "sales", "type": "transform", "columns": ["area"], "types": {"area": "VARCHAR"}, "labels": {"area": "Region"}},
            ],
            "edges": [{
                "source": "orders", "source_column": "region", "target": "sales", "target_column": "area",
                "transformation": "identity", "expression": "region",
            }],
        })
    );
    let both = [
        "lineage",
        "graph",
        "--indirect",
        "--format",
        "json",
        "--sql",
        "SELECT amount FROM orders WHERE id > 0 ORDER BY id",
    ];
    assert_eq!(
        json_of(&cli, &both)["edges"][1],
        json!({
            "source": "orders", "source_column": "id", "target": "output", "target_column": "amount",
            "transformation": "filter", "transformations": ["filter", "sort"],
        })
    );
}

#[test]
fn mermaid_keeps_names_as_text() {
    let cli = Cli::with_lake(&format!("{LAYERS}; {ODD}"));
    cli.ok(&["lineage", "graph", "orders.region", "orders.id", "--indirect", "-o", "graph.mmd"]);
    assert_says(
        std::fs::read_to_string(cli.path("graph.mmd")).unwrap(),
        &[
            "flowchart LR\n  subgraph t1[\"#34;a#60;b>#38;#34;#34;c#34;\"]\n    t1c1[\"end\"]\n  end\n",
            "  t2c2 -->|\"region || ' ]]>#34;#35;#96;'\"| t1c1\n",
            "  t2c2 --> t3c1\n  t2c1 -.-> t3c1\n",
        ],
    );
    assert_says(cli.fails(2, &["lineage", "graph", "-o", "graph.txt"]), &["--format"]);
}

#[test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
fn other_programs_read_graphml_and_open_lineage() {
    let cli = Cli::with_lake(&format!("{LAYERS}; {ODD}"));
    let graphml = cli.ok(&["lineage", "graph", "orders.region", "--format", "graphml"]).out;
    assert_eq!(
        DuckDb::second_opinion("graphml", &graphml),
        json!([
            ["orders.region", "\"a<b>&\"\"c\".end", "transformation", "region || '\n]]>\"#`'"],
            ["orders.region", "sales.area", "identity", "region"]
        ])
    );
    let events = |kind| {
        cli.ok(&["lineage", "graph", "--indirect", "--format", "openlineage", "--events", kind]).out
    };
    let kinds =
        DuckDb::second_opinion("openlineage", &["run", "job", "dataset"].map(events).concat());
    assert_eq!(
        kinds,
        json!([&["RunEvent"; 3][..], &["JobEvent"; 3], &["DatasetEvent"; 4]].concat())
    );
}

#[test]
fn open_lineage_events_are_repeatable_and_can_be_posted() {
    let cli = Cli::with_lake(LAYERS);
    let id = "00000000-0000-4000-8000-000000000000";
    let graph = [
        "lineage",
        "graph",
        "--indirect",
        "--run-id",
        id,
        "--event-time",
        "2026-01-01",
        "--namespace",
        "shop",
    ];
    let printed = cli.ok(&[&graph[..], &["--format", "openlineage"]].concat()).out;
    let event: Value = serde_json::from_str(printed.lines().next().unwrap()).unwrap();
    assert_eq!(
        [&event["run"]["runId"], &event["eventTime"], &event["job"]["name"]],
        [id, "2026-01-01T00:00:00.000Z", "sales"]
    );
    let field = |name, how| json!({"namespace": "shop", "name": "orders", "field": name, "transformations": [how]});
    let facet = &event["outputs"][0]["facets"]["columnLineage"];
    let sum = json!({"type": "DIRECT", "subtype": "AGGREGATION", "description": "sum(amount)"});
    assert_eq!(facet["fields"]["total"]["inputFields"], json!([field("amount", sum)]));
    assert_eq!(facet["dataset"][0], field("id", json!({"type": "INDIRECT", "subtype": "FILTER"})));

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        ["201 Created", "201 Created", "401 Unauthorized"].map(|status| {
            let mut client = BufReader::new(listener.accept().unwrap().0);
            let head: Vec<_> = (&mut client)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            let length =
                head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let mut body = vec![0; length.parse().unwrap()];
            client.read_exact(&mut body).unwrap();
            write!(
                client.get_mut(),
                "HTTP/1.1 {status}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
            )
            .unwrap();
            (head.join("\n"), String::from_utf8(body).unwrap() + "\n")
        })
    });
    let emit = || {
        let mut command = cli.command(&[&graph[..], &["--emit"]].concat());
        Cli::finish(command.env("OPENLINEAGE_URL", &url).env("OPENLINEAGE_API_KEY", "hunter2"))
    };
    assert_says(emit().err, &["Posted 2 events"]);
    let refused = emit();
    assert!(
        refused.code == 1 && refused.err.contains("401") && !refused.err.contains("hunter2"),
        "{}",
        refused.err
    );
    let [(head, first), (_, second), _] = server.join().unwrap();
    assert_says(
        head,
        &[
            "POST /api/v1/lineage ",
            "authorization: Bearer hunter2",
            "content-type: application/json",
        ],
    );
    assert_eq!(first + &second, printed);
}

#[test]
fn a_check_fails_on_what_breaks() {
    let cli = Cli::with_lake(LAYERS);
    cli.ok(&["lineage", "graph", "-o", "saved.json"]);
    cli.ok(&["lineage", "graph", "--indirect", "-o", "indirect.json"]);
    let check = |args: &[&str]| {
        let run = cli.run(&[&["lineage", "check", "--format", "csv"], args].concat());
        (run.code, run.out.lines().skip(1).collect::<Vec<_>>().join("\n"))
    };
    for against in ["saved.json", "indirect.json", "4"] {
        assert_eq!(check(&["--against", against]), (0, String::new()));
    }
    let sales = |items| {
        format!("CREATE OR REPLACE TABLE sales AS SELECT {items} FROM orders GROUP BY region")
    };
    let same = sales("REGION area,  SUM( Amount ) total");
    assert_eq!(check(&["--sql", &same]), (0, String::new()));
    // Nothing is made from area, and its table is not the last.
    let less = sales("sum(amount) AS total");
    assert_eq!(
        check(&["--sql", &less]),
        (0, "non-breaking,column removed,sales.area,,,\nnon-breaking,edge removed,sales.area,orders.region,identity,".into())
    );
    assert_eq!(check(&["--sql", &less, "--fail-on", "any"]).0, 1);

    cli.ok(&["sql", &sales("region AS area, avg(amount) AS total, max(id) AS last")]);
    let found = "breaking,edge changed,sales.total,orders.amount,aggregation: sum(amount),aggregation: avg(amount)\n";
    for against in ["saved.json", "4"] {
        let (code, findings) = check(&["--against", against]);
        assert!(
            code == 1
                && findings.starts_with(found)
                && findings.matches("non-breaking").count() >= 2,
            "{findings}"
        );
    }
    assert_eq!(check(&["--against", "4", "--fail-on", "none"]).0, 0);
    let run = Cli::finish(
        cli.command(&["lineage", "check", "--against", "4"]).env("GITHUB_ACTIONS", "true"),
    );
    assert_says(
        run.err,
        &["::error title=Lineage::edge changed: orders.amount -> sales.total\n", "::warning "],
    );
    assert_eq!(check(&["--sql", "ALTER TABLE orders DROP amount"]).0, 1);

    for (text, cause) in [
        ("[1", "not JSON"),
        ("{}", "no list"),
        (r#"{"format_version": 2}"#, "version 2"),
        (r#"{"nodes": [], "edges": [1]}"#, "an edge"),
    ] {
        cli.write("bad.json", text);
        assert_says(
            cli.fails(1, &["lineage", "check", "--against", "bad.json"]),
            &["bad.json", cause],
        );
    }
}

#[test]
fn extra_info_gets_the_document_on_request_and_keeps_what_it_had() {
    let cli = Cli::with_lake(LAYERS);
    let info = |args: &[&str]| -> Value {
        cli.ok(&[
            &["sql", "CREATE OR REPLACE TABLE top AS SELECT total FROM sales", "--attach-lineage"],
            args,
        ]
        .concat());
        let last = json_of(
            &cli,
            &[
                "sql",
                "SELECT commit_extra_info AS i FROM snapshots() ORDER BY snapshot_id DESC LIMIT 1",
                "--format",
                "json",
            ],
        );
        let text = last[0]["i"].as_str().unwrap();
        assert!(!text.contains('\n'));
        serde_json::from_str(text).unwrap()
    };
    let document = info(&[]);
    assert_eq!(
        [&document["nodes"][0]["id"], &document["nodes"][1]["id"], &document["nodes"][1]["type"]],
        ["sales", "top", "target"]
    );
    assert_eq!(document["edges"].as_array().unwrap().len(), 1);
    let with = |key: &str, value: Value| {
        let mut document = document.clone();
        document[key] = value;
        document
    };
    assert_eq!(
        info(&["--extra-info", r#" {"ticket": {"id": 42}}"#]),
        with("ticket", json!({"id": 42}))
    );
    for own in ["free text", r#"{"nodes": 3}"#] {
        assert_eq!(info(&["--extra-info", own]), with("extra_info", own.into()));
    }
    assert_eq!(
        cli.csv(&["sql", "SELECT DISTINCT kind FROM lineage_steps('top') ORDER BY 1"])[1..],
        ["create", "replace"]
    );
}

/// In the shape that `lineage_json()` gives in R.
fn document(target: &str) -> String {
    json!({
        "format_version": 1,
        "metadata": {"dialect": "duckdb", "engine": "r", "models": {target: {"sql": "SELECT …", "engine": "r"}}},
        "nodes": [
            {"id": "orders", "type": "source", "columns": ["amount"], "types": []},
            {"id": target, "type": "target", "columns": "total"},
        ],
        "edges": [
            {"source": "orders", "source_column": "amount", "target": target, "target_column": "total",
             "transformation": "aggregation", "expression": "sum(amount, na.rm = TRUE)"},
            {"source": "edc.rates", "source_column": "rate", "target": target, "target_column": "total"},
        ],
        "checks_failed": [],
    })
    .to_string()
}

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_document_from_r_is_read_and_outlasts_its_snapshot() {
    for target in ["totals", "output"] {
        let (test, mut duck) = shared("CREATE TABLE orders AS SELECT 1 AS amount").await;
        duck.rows(&format!(
            "BEGIN; CREATE TABLE totals AS SELECT sum(amount)::INT AS total FROM orders;
             CALL lake.set_commit_message('R', 'Totals', extra_info => {}); COMMIT",
            quoted(&document(target))
        ));
        test.run("ALTER TABLE orders RENAME amount TO net").await;
        for _ in 0..2 {
            assert_eq!(
                edges(&test, "").await,
                [
                    "edc.rates.rate -> totals.total",
                    "orders.net -> totals.total aggregation sum(amount, na.rm = TRUE)"
                ]
            );
            assert_eq!(test.rows("FROM stale_tables()").await, [""; 0]);
            test.run("CALL lake.expire_snapshots(older_than => now())").await;
        }
        test.run("INSERT INTO orders VALUES (2)").await;
        assert_says(
            test.error("CALL lake.rebuild()").await,
            &["totals is stale, but it was made outside of SQL", "--skip totals"],
        );
    }
}

#[tokio::test]
async fn lineage_is_declared_for_a_step_that_is_no_query() {
    let test =
        TestLake::new("CREATE TABLE orders AS SELECT 1 AS amount; CREATE TABLE old (total INT)")
            .await;
    let declare = |target| format!("CALL lake.declare_lineage({})", quoted(&document(target)));
    assert_says(test.error(&declare("old")).await, &["this transaction has not written"]);
    let wrong = format!("BEGIN; CREATE TABLE t AS SELECT 1 AS sum; {}", declare("t"));
    assert_says(test.error(&wrong).await, &["no column total in t"]);
    test.run(&format!("BEGIN; CREATE TABLE t AS SELECT 1 AS total; {}; COMMIT", declare("t")))
        .await;
    assert_eq!(upstream(&test, "t.total").await, ["orders.amount"]);
    assert_eq!(test.rows("SELECT count(commit_extra_info) FROM snapshots()").await, ["0"]);
}

#[test]
fn the_loss_of_a_column_that_only_a_filter_uses_breaks() {
    let cli = Cli::with_lake(
        "CREATE TABLE a AS SELECT 1 AS x, 2 AS y, 3 AS z; CREATE TABLE b AS SELECT x FROM a WHERE y > 0",
    );
    let check = |sql| cli.run(&["lineage", "check", "--sql", sql]).code;
    assert_eq!(["ALTER TABLE a DROP y", "ALTER TABLE a DROP z"].map(check), [1, 0]);
}
