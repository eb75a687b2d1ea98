//! Lineage: what is recorded, and the questions on it. Expected edges are reasoned from each statement.

mod documents;
mod edges;
mod lasting;

use lake_engine::{ErrorKind, Params};

use crate::support::{Cli, TestLake, assert_says};

/// As `source -> target kind expression`, in order.
pub(crate) async fn edges(test: &TestLake, arguments: &str) -> Vec<String> {
    let line = "concat_ws(' ', source_table || '.' || source_column, '->', target_table || '.' || target_column, \
                transformation, CASE WHEN transformation <> 'identity' THEN expression END)";
    test.rows(&format!("SELECT {line} FROM lineage_edges({arguments}) ORDER BY 1")).await
}

pub(crate) async fn upstream(test: &TestLake, column: &str) -> Vec<String> {
    test.rows(&format!("SELECT \"column\" FROM lineage_upstream('{column}')")).await
}

fn first_column(cli: &Cli, args: &[&str]) -> Vec<String> {
    cli.csv(args)[1..].iter().map(|line| line.split(',').next().unwrap().into()).collect()
}

/// The answers are those that dplyneage's article "Column lineage for ducklake pipelines" prints.
#[test]
fn the_pipeline_of_orders_and_customers() {
    let cli = Cli::with_lake("");
    cli.write("customers.csv", "customer_id,name,region\n1,Alice,east\n");
    cli.write("orders.csv", "order_id,customer_id,amount\n1,1,400\n");
    cli.ok(&["import", "customers.csv", "orders.csv"]);
    let sales = "SELECT region, sum(amount) AS total_sales FROM orders LEFT JOIN customers USING (customer_id) GROUP BY region";
    assert_eq!(
        cli.csv(&["lineage", "graph", "--sql", sales])[1..],
        [
            "customers,region,output,region,identity,region",
            "orders,amount,output,total_sales,aggregation,sum(amount)"
        ]
    );
    cli.ok(&["sql", &format!("CREATE TABLE region_sales AS {sales}; CREATE TABLE top_regions AS FROM region_sales WHERE total_sales > 300")]);
    assert_eq!(
        first_column(&cli, &["lineage", "upstream", "top_regions.total_sales"]),
        ["orders.amount", "region_sales.total_sales"]
    );
    assert_eq!(
        cli.csv(&["sql", "SELECT * EXCLUDE (n_columns) FROM lineage_tables()"])[1..],
        ["customers,source", "orders,source", "region_sales,transform", "top_regions,target"]
    );
    let total = |from| format!("SELECT customer_id, sum(amount) AS total FROM {from} GROUP BY 1");
    let graph = |from| cli.csv(&["lineage", "graph", "--sql", &total(from)]);
    assert_eq!(graph("orders AT (VERSION => 1)"), graph("orders"));

    for name in ["ORDERS.Amount", "main.orders.amount", "lake.main.orders.\"amount\""] {
        assert_eq!(
            first_column(&cli, &["lineage", "downstream", name]),
            ["region_sales.total_sales", "top_regions.total_sales"]
        );
    }
    assert_eq!(
        first_column(&cli, &["lineage", "upstream", "region_sales"]),
        ["customers.region", "orders.amount"]
    );
    assert_eq!(first_column(&cli, &["lineage", "downstream", "orders.order_id"]), [""; 0]);
    assert_eq!(
        first_column(&cli, &["--at", "2", "lineage", "downstream", "orders.amount"]),
        ["region_sales.total_sales"]
    );
    assert_eq!(
        first_column(&cli, &["lineage", "unused", "--indirect"]),
        ["customers.name", "orders.order_id"]
    );
    assert_eq!(first_column(&cli, &["lineage", "unused"]).len(), 4);
    assert_says(cli.ok(&["lineage", "unused"]).err, &["need 2 columns"]);
    assert_says(
        cli.fails(1, &["lineage", "upstream", "orders.amont"]),
        &["did you mean orders.amount?"],
    );
    assert_says(cli.fails(2, &["tables", "--format", "mermaid"]), &["lake lineage graph"]);
}

/// The answers are those that the overview of the R package ducklake prints.
#[tokio::test]
async fn the_layers_of_vehicles() {
    let test = TestLake::new(
        "CREATE SCHEMA bronze; CREATE SCHEMA silver; CREATE SCHEMA gold;
         CREATE TABLE bronze.vehicles AS SELECT 21.0 AS mpg, 6.0 AS cyl, 160.0 AS disp, 4.0 AS gear;
         CREATE TABLE silver.vehicles AS SELECT mpg, CAST(cyl AS INTEGER) AS cyl, gear FROM bronze.vehicles;
         CREATE TABLE gold.vehicle_efficiency AS SELECT *, mpg > 25 AS efficient FROM silver.vehicles;
         CREATE OR REPLACE TABLE silver.vehicles AS SELECT * REPLACE (gear::INTEGER AS gear) FROM silver.vehicles",
    )
    .await;
    assert_eq!(
        upstream(&test, "gold.vehicle_efficiency.efficient").await,
        ["bronze.vehicles.mpg", "silver.vehicles.mpg"]
    );
    let computed: Vec<_> =
        edges(&test, "").await.into_iter().filter(|edge| !edge.ends_with("identity")).collect();
    assert_eq!(
        computed,
        [
            "bronze.vehicles.cyl -> silver.vehicles.cyl transformation CAST(cyl AS INTEGER)",
            "silver.vehicles.gear -> silver.vehicles.gear transformation CAST(gear AS INTEGER)",
            "silver.vehicles.mpg -> gold.vehicle_efficiency.efficient transformation mpg > 25",
        ]
    );
    assert_eq!(test.rows("FROM lineage_unused()").await, ["bronze.vehicles.disp|NULL"]);
    assert_eq!(
        test.rows("FROM stale_tables()").await,
        ["gold.vehicle_efficiency|silver.vehicles was replaced in snapshot 7|rebuild"]
    );
}

#[tokio::test]
async fn a_step_has_its_sql_and_the_versions_that_it_read() {
    let test = TestLake::new("CREATE TABLE a AS SELECT 1 AS x; COMMENT ON TABLE a IS 'A'; CALL lake.flush_inlined_data()").await;
    let mut tx = test.lake.begin().extra_info("mine");
    tx.sql("-- first\nCREATE TABLE b AS FROM a; INSERT INTO a VALUES (2)").await.unwrap();
    let params = Params::new().value("it's").value(5_i64);
    tx.sql_with(
        "INSERT INTO b SELECT x + length(?) FROM a, a o(y) AT (VERSION => 2) LIMIT ?",
        params,
    )
    .await
    .unwrap();
    let id = tx.commit().await.unwrap().id();
    assert_eq!(
        test.rows("SELECT snapshot_id, kind, rows, inputs, sql FROM lineage_steps('b')").await,
        [
            format!("{id}|create|1|a@1|CREATE TABLE b AS FROM a"),
            format!(
                "{id}|insert|2|a@{id}, a@1|INSERT INTO b SELECT x + length(?) FROM a, a o(y) AT (VERSION => 2) LIMIT ? \
                 -- $1 = 'it''s', $2 = CAST('5' AS BIGINT)"
            )
        ]
    );
    assert_eq!(test.rows("SELECT max(commit_extra_info) FROM snapshots()").await, ["mine"]);

    test.run("BEGIN; CREATE TABLE c AS FROM b; ROLLBACK; UPDATE b SET x = 0 WHERE false").await;
    test.error("INSERT INTO b SELECT error('no') FROM a").await;
    assert_eq!(test.rows("SELECT count(*) FROM lineage_steps()").await, ["4"]);
}

#[test]
fn each_way_to_load_a_file_records_its_sha256() {
    // As sha256sum has them: of "x\n1\n", and of that in gzip.
    const PLAIN: &str = "daff832f802000e645771a60983c76c963f6ee602a6230e45237bd360e91cc1a";
    const PACKED: &str = "ce0cb8862fba46f6b636dabc7458e7140c8ef051ab0d2bbfaa1b31f1d641512c";
    let cli = Cli::with_lake("");
    cli.write("a.csv", "x\n1\n");
    cli.write("b.csv.gz", b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\xab\xe0\x32\xe4\x02\x00\x15\x3c\xd0\xa4\x04\x00\x00\x00");
    cli.ok(&["import", "a.csv", "b.csv.gz", "--into", "t"]);
    cli.ok(&[
        "sql",
        "INSERT INTO t FROM 'a*.csv'; CREATE TABLE u AS SELECT x + 1 AS y FROM 'a.csv'",
    ]);
    cli.ok(&["apply", "t", "a.csv", "--by", "x", "--mode", "delete"]);
    let files = cli.csv(&["sql", "SELECT kind, files FROM lineage_steps('t')"]);
    let plain = |kind| format!("{kind},a.csv sha256:{PLAIN}");
    assert_eq!(
        files[1..],
        [
            plain("import"),
            format!("import,b.csv.gz sha256:{PACKED}"),
            plain("insert"),
            plain("apply")
        ]
    );
    assert_eq!(cli.csv(&["lineage", "graph"])[1..], ["a.csv,x,u,y,transformation,x + 1"]);
    let run = cli.ok(&["lineage", "upstream", "u.y", "--format", "csv"]);
    assert_eq!(run.out, "column,label,hops,file\n");
    assert_says(run.err, &["a.csv.x, which is outside the lake"]);

    // The same bytes have the same hash, whether they are copied or registered.
    cli.ok(&["export", "u", "u.parquet"]);
    cli.ok(&["import", "u.parquet", "--into", "copied"]);
    cli.ok(&["import", "u.parquet", "--into", "registered", "--in-place"]);
    let files = |table| cli.csv(&["sql", &format!("SELECT files FROM lineage_steps('{table}')")]);
    assert_says(&files("copied")[1], &["u.parquet sha256:"]);
    assert_eq!(files("copied"), files("registered"));
}

#[tokio::test]
async fn a_script_is_traced_and_not_run() {
    let test =
        TestLake::new("CREATE TABLE a AS SELECT 1 AS x, 2 AS y; CREATE TABLE b AS SELECT x FROM a")
            .await;
    let script = "CREATE SCHEMA s; CREATE MACRO twice(v) AS v * 2; CREATE VIEW v AS SELECT y FROM a;
        BEGIN; DROP TABLE a; ROLLBACK;
        CREATE TABLE b AS SELECT twice(y) AS x, error('ran') AS e FROM v;
        CREATE TABLE s.c (z INTEGER); INSERT INTO s.c SELECT x FROM b; INSERT INTO a VALUES (3, 4);
        CALL lake.expire_snapshots(older_than => now()); COPY (SELECT max(z) AS m FROM s.c) TO 'nowhere/out.csv'; FROM s.c";
    assert_eq!(
        edges(&test, &format!("sql => $${script}$$")).await,
        [
            "a.y -> b.x transformation twice(y)",
            "a.y -> v.y identity",
            "b.x -> s.c.z identity",
            "s.c.z -> output.m aggregation max(z)",
            "s.c.z -> output_2.z identity"
        ]
    );
    assert_eq!((test.head().await, test.rows("FROM a, b").await), (2, vec!["1|2|1".into()]));
    assert_eq!(test.rows("SELECT count(*) FROM snapshots()").await, ["3"]);
    assert_eq!(
        test.error("FROM lineage_edges(sql => 'ATTACH ''ducklake:x'' AS x')").await.kind(),
        ErrorKind::Unsupported
    );
    assert_says(
        test.error("FROM lineage_edges(sql => 'FROM lineage_edges()')").await,
        &["cannot be used"],
    );

    // A view that asks for the lineage of all views does not ask for ever.
    test.run("CREATE VIEW all_edges AS FROM lineage_edges()").await;
    assert_eq!(test.rows("SELECT count(*) FROM all_edges").await, ["1"]);
}

#[test]
fn dropping_or_renaming_what_feeds_others_warns() {
    let cli = Cli::with_lake(
        "CREATE TABLE a (x INT, y INT, z INT, w INT); CREATE TABLE b AS SELECT x, x + 1 AS next FROM a WHERE y > 0;
         CREATE VIEW v AS SELECT x FROM a",
    );
    cli.ok(&[
        "check",
        "add",
        "positive",
        "--table",
        "a",
        "--rule",
        "y > 0",
        "--columns",
        "w",
        "--label",
        "L",
    ]);
    let said = |sql| cli.ok(&["sql", sql]).err;
    assert!(!said("ALTER TABLE a DROP z").contains("warning"));
    assert_says(
        said("ALTER TABLE a RENAME X TO x2"),
        &["warning: the renamed column a.x feeds b.next, b.x, v.x\n"],
    );
    assert_says(
        said("ALTER TABLE a DROP y"),
        &[
            "warning: the dropped column a.y chooses, pairs or orders the rows of b, checks.positive\n",
        ],
    );
    assert_says(said("DROP TABLE a"), &["warning: the dropped table a feeds b\n"]);
    assert_says(
        cli.ok(&["lineage", "upstream", "b.x"]).err,
        &["one source is a.x, which has been dropped", "view v is left out"],
    );
}
