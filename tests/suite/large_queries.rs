//! What is done only for many rows changes no answer: joins in another order, and columns that are decoded late.

use crate::support::answer::Answer;
use crate::support::{DuckDb, Random, TestLake, assert_says, shared};

/// Each table has a key `k`, a coarser one `g`, and a value `v`, all with NULLs.
const TABLES: [(&str, usize); 4] =
    [("visits", 12_000), ("subjects", 900), ("sites", 40), ("none", 0)];

async fn study() -> (TestLake, DuckDb) {
    let create = |(name, rows)| {
        format!(
            "CREATE TABLE {name} AS SELECT nullif(range * 7 % 1000, 14) AS k, nullif(range % 301, 5) AS g, \
             nullif(range * 13 % 100, 39) AS v FROM range({rows});"
        )
    };
    shared(&TABLES.map(create).concat()).await
}

async fn difference(
    test: &TestLake,
    duck: &mut DuckDb,
    sql: &str,
    is_ordered: bool,
) -> Option<String> {
    let expected = Answer::duckdb(duck, sql).unwrap_or_else(|error| panic!("{sql}\n{error}"));
    let found = Answer::ours(&mut test.lake.session(), sql).await;
    let text = found
        .map_or_else(|error| Some(error.to_string()), |own| expected.difference(&own, is_ordered));
    text.map(|text| format!("{sql}\n    {text}"))
}

fn random_join(random: &mut Random) -> String {
    let count = 2 + random.below(3);
    let largest = random.below(count);
    let (mut from, mut filters, mut values) = (String::new(), vec!["true".to_owned()], Vec::new());
    for own in 0..count {
        let table = if own == largest { "visits" } else { TABLES[1 + random.below(9) / 4].0 };
        let other = random.below(own.max(1));
        let (key, mut on) = (random.pick(&["k", "k", "g"]), String::new());
        if random.percent(30) {
            on = format!(
                " AND t{own}.v {} t{}.v",
                random.pick(&["<", "<>", "="]),
                random.below(own.max(1))
            );
        }
        let kind = random.pick(&["", "", "", "LEFT", "RIGHT", "FULL"]);
        from += &match own {
            0 => format!("{table} t0"),
            _ => format!(" {kind} JOIN {table} t{own} ON t{own}.{key} = t{other}.{key}{on}"),
        };
        values.push(format!("count(t{own}.k), sum(t{own}.v * {} + t{other}.g)", own + 2));
        let inner = format!("FROM {} x WHERE x.g = t{own}.g", random.pick(&TABLES).0);
        filters.extend(match random.below(12) {
            0 | 1 => Some(format!("t{own}.v < {}", random.below(60))),
            2 => Some(format!("EXISTS ({inner} AND x.v > t{other}.v)")),
            3 => Some(format!("NOT EXISTS ({inner} AND x.v > 90)")),
            4 => Some(format!("t{own}.k IN (SELECT k FROM subjects WHERE v < 50)")),
            5 => Some(format!("t{own}.k NOT IN (SELECT k FROM sites WHERE v < 20)")),
            6 => Some(format!("t{own}.v <= (SELECT max(x.v) {inner})")),
            _ => None,
        });
    }
    format!("SELECT count(*), {} FROM {from} WHERE {}", values.join(", "), filters.join(" AND "))
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn joins_in_any_order_give_duckdbs_answers() {
    let ((test, mut duck), mut random) = (study().await, Random::new(11));
    let chosen = [
        "SELECT s.k, (SELECT count(*) FROM visits v WHERE v.k = s.k) AS n FROM subjects s WHERE s.g = 3",
        "SELECT s.k, n FROM subjects s LEFT JOIN (SELECT k, sum(v) AS n FROM visits GROUP BY k) USING (k) WHERE g = 2",
        "SELECT count(*), sum(n) FROM (FROM subjects WHERE g = 2) FULL JOIN (SELECT k, sum(v) AS n FROM visits GROUP BY k) USING (k)",
        "SELECT count(*) FROM visits a, sites b, sites c WHERE a.k = b.k + c.k",
        "SELECT count(*) FROM visits a, sites b, range(5) c WHERE a.k < b.k AND a.g = 7",
        "SELECT count(*) FROM visits a JOIN subjects b ON a.k IS NOT DISTINCT FROM b.k JOIN sites c ON c.g = b.g",
        "WITH c AS (FROM visits JOIN sites USING (k)) SELECT count(*) FROM c a JOIN c b USING (k)",
    ];
    let mut differences = Vec::new();
    for sql in chosen.map(String::from).into_iter().chain((0..80).map(|_| random_join(&mut random)))
    {
        differences.extend(difference(&test, &mut duck, &sql, false).await);
    }
    assert!(differences.is_empty(), "\n{}", differences.join("\n"));
}

#[tokio::test]
async fn the_smallest_join_comes_first_and_hashes_its_smaller_side() {
    let test = TestLake::new(
        "CREATE TABLE visits AS SELECT range % 900 AS subject FROM range(12000);
         CREATE TABLE subjects AS SELECT range AS subject, range % 40 AS site FROM range(900);
         CREATE TABLE sites AS SELECT range AS site, range AS code FROM range(40)",
    )
    .await;
    let query = "SELECT count(*) FROM visits JOIN subjects USING (subject) JOIN sites USING (site) WHERE code = 39";
    let plan = test.rows(&format!("EXPLAIN {query}")).await;
    let scans = plan.iter().filter_map(|line| line.strip_prefix("Scan of ")?.split(' ').next());
    assert_eq!(scans.collect::<Vec<_>>(), ["sites", "subjects", "visits"]);
    // 22 subjects, of whom the first 7 have 14 visits and the others 13.
    assert_eq!(test.rows(query).await, ["293"]);
    let correlated = "EXPLAIN SELECT (SELECT count(*) FROM visits v WHERE v.subject = s.subject) FROM subjects s WHERE site = 3";
    assert_says(test.rows(correlated).await.join("\n"), &["join_type=RightSemi"]);
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn the_few_rows_that_pass_a_filter_keep_their_own_values_and_their_order() {
    let (test, mut duck) = shared(
        "CREATE TABLE t (id INTEGER, code VARCHAR, amount DECIMAL(9,2), items INTEGER[], pair STRUCT(a INTEGER, b VARCHAR));
         ALTER TABLE t SET (parquet_row_group_size = 25000)",
    )
    .await;
    let rows = |first, last| {
        format!(
            "INSERT INTO t (id, code, amount, items, pair) SELECT range, CASE WHEN range % 1000 = 7 THEN 'NA' ELSE (range % 500)::VARCHAR END, \
             nullif(range % 977, 3) / 4, CASE range % 3 WHEN 0 THEN [range, NULL] WHEN 1 THEN [] END, \
             {{'a': range, 'b': 'row ' || range}} FROM range({first}, {last})"
        )
    };
    test.run(&rows(0, 60_000)).await;
    duck.cells(&rows(60_000, 70_000));
    test.run(&rows(70_000, 71_000)).await;
    test.run("CALL merge_adjacent_files(); DELETE FROM t WHERE id % 7 = 0; DELETE FROM t WHERE id = 1003").await;
    let mut differences = Vec::new();
    let add = "ALTER TABLE t ADD late INTEGER DEFAULT 5";
    for (change, table) in [("", "t AT (VERSION => 3)"), (add, "t")] {
        test.run(change).await;
        for filter in [
            "id = 24999",
            "id = 25004",
            "id % 1000 = 3",
            "id BETWEEN 24000 AND 26000",
            "amount IS NULL",
            "id % 2 = 1 AND id < 30000",
            "code = '499' AND amount > 100",
            "code <> 'NA' AND CASE WHEN code <> 'NA' THEN code::INTEGER END = 4",
            "pair.a % 9000 = 1",
            "rowid % 9000 = 1",
            "id % 1000 = 1000",
        ] {
            let sql = format!("SELECT rowid, file_row_number, * FROM {table} WHERE {filter}");
            differences.extend(difference(&test, &mut duck, &sql, true).await);
        }
    }
    assert!(differences.is_empty(), "\n{}", differences.join("\n"));
    // DuckDB fails to filter by a column that was widened.
    test.run("ALTER TABLE t ALTER id TYPE BIGINT").await;
    assert_eq!(test.rows("SELECT id, pair.b FROM t WHERE id = 24999").await, ["24999|row 24999"]);
    // Of the 142 rows with this code, the 2nd, 9th and so on are deleted, which are 21. The cast fails for rows that the filter leaves out.
    let guarded = "SELECT count(pair) FROM t WHERE code <> 'NA' AND code::INTEGER = 4";
    assert_eq!(test.rows(guarded).await, ["121"]);
}

#[tokio::test]
async fn only_the_join_with_a_large_hashed_side_is_split_among_threads() {
    let test = TestLake::new("").await;
    let sql = "EXPLAIN SELECT max(c.n) FROM range(5000000) a JOIN range(6000000) b USING (range)
               LEFT JOIN (VALUES (1), (2)) c (n) ON c.n = a.range % 20";
    let plan = test.rows(sql).await;
    let count = |mode| {
        plan.iter().filter(|line| line.contains(&format!("HashJoinExec: mode={mode}"))).count()
    };
    let split = usize::from(std::thread::available_parallelism().unwrap().get() > 1);
    assert_eq!([count("Partitioned"), count("CollectLeft")], [split, 2 - split], "{plan:#?}");
}

#[tokio::test]
async fn a_guess_neither_multiplies_the_rows_nor_meets_a_value_that_a_join_leaves_out() {
    let test = TestLake::new(
        "CREATE TABLE lb AS SELECT 'S' || range % 500 AS subject, 'P' || range % 20 AS test, range % 10 AS n, 'Y' AS flag FROM range(20000);
         CREATE TABLE dm AS SELECT 'S' || range AS subject, ['F', 'M'][range % 2 + 1] AS sex FROM range(500);
         CREATE TABLE normal AS SELECT 'P' || range // 2 AS test, ['F', 'M'][range % 2 + 1] AS sex FROM range(40);
         CREATE TABLE weights AS SELECT range AS n, if(range < 10, range, 9e18::BIGINT) AS weight FROM range(20);
         CREATE TABLE factors AS SELECT range + 2 AS factor FROM range(2)",
    )
    .await;
    let plan = async |query: &str| test.rows(&format!("EXPLAIN {query}")).await;
    let by_text =
        plan("SELECT count(*) FROM lb JOIN dm USING (subject) JOIN normal USING (test, sex)").await;
    let on_sex: Vec<_> =
        by_text.iter().filter(|line| line.contains("HashJoin") && line.contains("(sex@")).collect();
    assert!(matches!(on_sex[..], [only] if only.contains("(test@")), "{by_text:#?}");
    let filters = "flag = 'Y' AND flag LIKE '%Y' AND subject LIKE '%S%' AND test LIKE '%P%'";
    let crossed = plan(&format!(
        "SELECT max(lb.n + length(sex)) FROM lb, dm WHERE {}",
        filters.replace("subject", "lb.subject")
    ))
    .await;
    assert_says(&crossed[0], &["Scan of dm"]);
    let shielded =
        "SELECT count(*) FROM lb JOIN weights USING (n) JOIN factors ON weight * factor < 100";
    assert_eq!(test.rows(shielded).await, ["40000"]);
}
