//! Queries on workers give the answers of one process.

use futures::TryStreamExt;
use lake_engine::{ErrorKind, OpenOptions, Session};
use lake_server::{Cluster, Listener, Security, Trust, Worker};

use crate::support::answer::{Answer, column};
use crate::support::{Cli, Daemon, DuckDb, TestLake, VALUES, assert_says, cells, lines, quoted};

const TOKEN: &str = "a-secret-of-the-tests";

/// Three workers in this process.
pub(crate) async fn cluster() -> Cluster {
    let mut urls = Vec::new();
    for _ in 0..3 {
        let listener = Listener::bind("127.0.0.1:0", Security::Loopback).await.unwrap();
        urls.push(listener.url());
        let worker = Worker::new(TOKEN, OpenOptions::new()).unwrap();
        tokio::spawn(worker.serve(listener, std::future::pending()));
    }
    Cluster::connect(&urls, TOKEN, &Trust::System).await.unwrap()
}

fn processes(cli: &Cli) -> ([Daemon; 3], Vec<String>) {
    let start =
        |()| Daemon::start(cli.command(&["cluster", "worker"]).env("LAKE_CLUSTER_TOKEN", TOKEN));
    let workers = [(); 3].map(start);
    let urls = workers.iter().map(|own| own.url.clone()).collect();
    (workers, urls)
}

/// Its rows, which must have come from the workers.
async fn spread(session: &mut Session, sql: &str) -> Vec<String> {
    let outcome = session.sql(sql).await.unwrap_or_else(|error| panic!("{sql}\n{error}"));
    assert_eq!(outcome.notes, [""; 0], "{sql}");
    lines(cells(outcome.rows.unwrap()).await)
}

/// Leaves each table with the rows that it had but a few, in files of three ages, delete files and the catalog.
const EVOLVE: &str = "
    DELETE FROM lineitem WHERE l_partkey % 17 = 0; DELETE FROM orders WHERE o_orderkey % 101 = 0;
    DELETE FROM customer WHERE c_custkey = 7; DELETE FROM partsupp WHERE ps_availqty % 50 = 0;
    ALTER TABLE lineitem RENAME quantity TO l_quantity; ALTER TABLE lineitem DROP junk;
    ALTER TABLE lineitem ALTER l_linenumber TYPE BIGINT; ALTER TABLE lineitem ALTER l_suppkey TYPE BIGINT;
    ALTER TABLE orders ADD o_shippriority INTEGER DEFAULT 3;
    UPDATE lineitem SET l_discount = 0.06 WHERE l_orderkey % 40 = 1;
    UPDATE orders SET o_shippriority = 4 WHERE o_orderkey < 6; UPDATE part SET p_size = 15 WHERE p_partkey % 90 = 0";

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(all(has_duckdb, has_servers)), ignore = "needs DuckDB and the servers")]
async fn three_processes_give_the_tpch_answers_over_s3_and_postgres() {
    let test = TestLake::on("postgres s3 encrypted", "").await;
    let mut duck = DuckDb::on(&test.deployment);
    duck.cells("USE memory; CALL dbgen(sf = 0.01)");
    for table in duck.rows("SHOW TABLES") {
        let columns = match &*table {
            "lineitem" => {
                "0 AS junk, * EXCLUDE (l_quantity) REPLACE (l_linenumber::SMALLINT AS l_linenumber, l_suppkey::INTEGER AS l_suppkey), l_quantity AS quantity"
            }
            "orders" => "* EXCLUDE (o_shippriority)",
            _ => "*",
        };
        let rows = format!("SELECT {columns} FROM memory.{table} WHERE rowid % 2");
        duck.cells(&format!(
            "CREATE TABLE lake.{table} AS {rows} = 0; INSERT INTO lake.{table} {rows} = 1"
        ));
    }
    test.run(EVOLVE).await;
    duck.cells("USE lake");
    let cli = Cli::empty();
    let (workers, urls) = processes(&cli);
    let mut session =
        Cluster::connect(&urls, TOKEN, &Trust::System).await.unwrap().attach(test.lake.session());

    let queries = column(&duck.cells("SELECT query FROM tpch_queries() ORDER BY query_nr"), 0);
    assert_eq!(queries.len(), 22);
    for (sql, number) in queries.iter().zip(1..) {
        let alone = Answer::ours(&mut test.lake.session(), sql).await.unwrap();
        assert_eq!(
            Answer::duckdb(&mut duck, sql).unwrap().difference(&alone, true),
            None,
            "query {number}"
        );
        let outcome =
            session.sql(sql).await.unwrap_or_else(|error| panic!("query {number}: {error}"));
        assert_eq!(outcome.notes, [""; 0], "query {number}");
        assert_eq!(
            alone.row_difference(&cells(outcome.rows.unwrap()).await, true),
            None,
            "query {number}"
        );
    }
    for worker in &workers {
        worker.says("files_read=").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_type_and_each_kind_of_row_survives_the_trip_in_its_order() {
    let (test, cluster) = (TestLake::new("").await, cluster().await);
    let mut session = cluster.attach(test.lake.session());
    let columns: Vec<_> =
        VALUES.iter().zip(0..).map(|((kind, _), n)| format!("c{n} {kind}")).collect();
    let row = |id: usize| {
        let values = VALUES.iter().map(|(_, values)| quoted(values[id % values.len()]));
        format!("({id}, {})", values.collect::<Vec<_>>().join(", "))
    };
    let insert = |ids: std::ops::Range<usize>| {
        format!("INSERT INTO t VALUES {};", ids.map(row).collect::<Vec<_>>().join(", "))
    };
    test.run(&format!(
        "CREATE TABLE t (id INTEGER, {}); CALL lake.set_option('parquet_row_group_size', 8); {} {} {}
         DELETE FROM t WHERE id % 9 = 1; DELETE FROM t WHERE id = 2;
         ALTER TABLE t ADD late DOUBLE DEFAULT 'nan'; ALTER TABLE t ALTER id TYPE BIGINT",
        columns.join(", "),
        insert(0..70),
        insert(70..76),
        insert(76..100),
    ))
    .await;
    let mut alone = test.lake.session();
    for session in [&mut session, &mut alone] {
        session
            .sql("BEGIN; DELETE FROM t WHERE id IN (3, 71); INSERT INTO t (id) VALUES (-1)")
            .await
            .unwrap();
    }
    for sql in [
        "SELECT rowid, snapshot_id, file_row_number, * FROM t",
        "SELECT id, late FROM t WHERE id % 20 = 0 AND id > 10",
        "FROM t AT (VERSION => 3) ORDER BY id",
        "FROM table_changes('t', 1, 6) ORDER BY snapshot_id, rowid",
        "SELECT count(*), median(id), count(DISTINCT c12), max(late) FROM t",
        "SELECT id, lag(c12) OVER (PARTITION BY c0 ORDER BY id) FROM t ORDER BY id",
        "SELECT id FROM t UNION SELECT count(*) + 100 AS n FROM t EXCEPT SELECT id * 2 FROM t ORDER BY 1",
    ] {
        assert_eq!(spread(&mut session, sql).await, spread(&mut alone, sql).await, "{sql}");
    }
    let made = "CREATE TABLE u AS SELECT id FROM t; INSERT INTO u SELECT sum(id) FROM t; FROM u";
    assert_eq!(spread(&mut session, made).await, spread(&mut alone, made).await);
    // Three rows of one side, whichever they are, and not three for each machine.
    let limited =
        "SELECT count(DISTINCT a.id), count(*) FROM (SELECT DISTINCT id FROM t LIMIT 3) a, t b";
    assert_eq!(spread(&mut session, limited).await, ["3|261"]);

    let failed = session
        .query("SELECT 1,\n  c1 + 1::TINYINT FROM t")
        .await
        .unwrap()
        .batches()
        .await
        .unwrap_err();
    assert_eq!(
        (failed.kind(), failed.position().map(|own| own.line())),
        (ErrorKind::InvalidInput, Some(2))
    );
    // DataFusion's encoding would drop a part of each.
    for window in [
        "lag(nullif(id % 3, 0) IGNORE NULLS) OVER (PARTITION BY c0 ORDER BY id)",
        "count(*) FILTER (id % 3 = 0) OVER (PARTITION BY c0 ORDER BY id)",
        "lag(id) OVER (ORDER BY id), lag(id) OVER (ORDER BY id DESC NULLS FIRST)",
    ] {
        let sql = format!("SELECT {window} FROM t ORDER BY id");
        let outcome = session.sql(&sql).await.unwrap();
        assert!(outcome.notes.concat().contains("since it has a window"), "{sql}");
        assert_eq!(
            lines(cells(outcome.rows.unwrap()).await),
            spread(&mut alone, &sql).await,
            "{sql}"
        );
    }
    let stays = session
        .sql("CREATE TEMP TABLE own AS FROM range(20); FROM t JOIN own ON id = range")
        .await
        .unwrap();
    assert_eq!(
        stays.notes,
        ["the query does not run on the workers, since it reads a temporary table"]
    );
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn a_lost_worker_or_a_wrong_token_is_an_error_and_never_fewer_rows() {
    let cli = Cli::with_lake(
        "CREATE TABLE t AS SELECT range AS n FROM range(100); INSERT INTO t FROM t; INSERT INTO t FROM t",
    );
    let (mut workers, urls) = processes(&cli);
    let run = |token: &str, sql: &str| {
        cli.run(&["sql", sql, "--workers", &urls.join(","), "--cluster-token", token])
    };
    assert_says(run("another-long-secret", "FROM t").err, &["worker grpc://", "token is wrong"]);
    assert_says(cli.fails(2, &["sql", "FROM t", "--workers", &urls[0]]), &["LAKE_CLUSTER_TOKEN"]);
    assert_says(
        cli.fails(1, &["cluster", "worker", "--cluster-token", "short"]),
        &["16 characters"],
    );
    let explained = run(TOKEN, "EXPLAIN ANALYZE SELECT sum(n) FROM t").out;
    urls.iter()
        .for_each(|url| assert_says(&explained, &[&format!("Worker {url}: tasks=1, files_read=")]));

    let lake = lake_engine::Lake::open(&cli.1.location).await.unwrap();
    let mut session =
        Cluster::connect(&urls, TOKEN, &Trust::System).await.unwrap().attach(lake.session());
    // Far more than the buffers hold, so no worker has finished when the first rows come.
    let mut rows =
        session.query("SELECT md5(a.n || ' ' || b.n || c.n) FROM t a, t b, t c").await.unwrap();
    rows.try_next().await.unwrap();
    workers[1].signal("KILL");
    workers[1].exit_code().await;
    let error = rows.try_for_each(async |_| Ok(())).await.unwrap_err();
    assert_says(error, &[&format!("worker {} does not answer", urls[1])]);
    assert_says(session.sql("CREATE TABLE u AS FROM t").await.unwrap_err(), &[&urls[1]]);
    assert_eq!(cli.csv(&["sql", "SHOW TABLES"]), ["name", "t"]);
    workers[0].signal("TERM");
    assert_eq!(workers[0].exit_code().await, Some(0));
}

/// Which rows these have is open, but each mention must have the same.
#[tokio::test(flavor = "multi_thread")]
async fn each_mention_of_a_cte_has_the_same_rows() {
    let inserts = (1..8).map(|n| format!("INSERT INTO t SELECT range + {n}00 FROM range(100);"));
    let create = "CREATE TABLE t AS SELECT range AS n FROM range(100);";
    let test = TestLake::new(&format!("{create} {}", inserts.collect::<String>())).await;
    let ctes = [
        "FROM t LIMIT 50",
        "FROM t WHERE n % 2 = 0 LIMIT 50",
        "FROM t ORDER BY n % 2 LIMIT 50",
        "SELECT DISTINCT ON (n % 7) n FROM t ORDER BY n % 7",
        "SELECT n, row_number() OVER (ORDER BY n % 2) FROM t",
        "SELECT n % 3, sum(pow(-1.1, n % 397)) FROM t GROUP BY 1",
    ];
    for mut session in [cluster().await.attach(test.lake.session()), test.lake.session()] {
        for cte in ctes.repeat(4) {
            let sql = format!("WITH x AS ({cte}) SELECT count(*) FROM (FROM x EXCEPT FROM x)");
            assert_eq!(lines(cells(session.query(&sql).await.unwrap()).await), ["0"], "{sql}");
        }
    }
}
