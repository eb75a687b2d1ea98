//! Python's ADBC driver against a real server, by `scripts/flight_sql.py`.

use serde_json::{Map, Value};

use crate::pilot::{data, labels};
use crate::support::{Cli, Daemon, DuckDb, repository};

/// Each user comes with the options of their token.
fn run(cli: &Cli, mode: &str, users: &[&[&str]], args: &[&str]) {
    let token = |user: &&[&str]| {
        (user[0].to_owned(), cli.ok(&[&["token", "add"], *user].concat()).out.trim().into())
    };
    let tokens = Value::from(users.iter().map(token).collect::<Map<_, _>>()).to_string();
    let server = Daemon::start(&mut cli.command(&["serve"]));
    let run =
        Cli::finish(DuckDb::script("flight_sql.py").args([mode, &server.url, &tokens]).args(args));
    assert_eq!(run.code, 0, "{}", run.err);
    cli.ok(&["verify", "--strict"]);
}

/// The expected values are those published with the data.
#[test]
#[cfg_attr(not(has_pilot_data), ignore = "needs LAKE_PILOT_DATA")]
#[cfg_attr(all(has_pilot_data, not(has_duckdb)), ignore = "needs Python")]
fn the_clinical_flow_runs_with_a_token_for_each_author() {
    let (cli, scripts) = (Cli::with_lake(""), repository().join("crates/lake-cli/demo"));
    let (manager, programmer) = ("Data Manager", "Statistical Programmer");
    let users: [&[_]; 4] =
        [&[manager], &[programmer], &["Statistician"], &["Analyst", "--schema", "gold"]];
    run(&cli, "flow", &users, &[scripts.to_str().unwrap(), &data("")]);

    let sql = |sql| cli.csv(&["sql", sql]).split_off(1);
    assert_eq!(
        sql("SELECT author FROM snapshots() WHERE snapshot_id > 0"),
        [manager, manager, manager, programmer, programmer, "Statistician", programmer, manager]
    );
    assert_eq!(sql("SELECT commit_message FROM snapshots() WHERE snapshot_id = 4"), ["Build ADSL"]);
    assert_eq!(
        sql("SELECT count(*), (SELECT count(*) FROM bronze.dm) FROM bronze.ae"),
        ["1191,306"]
    );
    assert_eq!(labels(&cli, "gold.adae").iter().filter(|column| column.1.is_some()).count(), 96);
    assert_eq!(
        sql("SELECT TRT01A, ASEV, n_subjects, n_events, n_saf, round(pct_subjects, 2) \
             FROM (FROM results.teae_summary EXCEPT FROM results.teae_summary AT (VERSION => 6)) ORDER BY 2"),
        ["Placebo,MILD,58,209,86,67.44", "Placebo,SEVERE,6,7,86,6.98"]
    );
}

#[test]
#[cfg_attr(not(has_duckdb), ignore = "needs Python")]
fn the_driver_binds_commits_ingests_lists_and_is_refused() {
    let cli = Cli::with_lake("");
    run(&cli, "driver", &[&["Writer"], &["Reader", "--read-only"]], &[]);
    assert_eq!(
        cli.csv(&["sql", "SELECT DISTINCT author FROM snapshots() WHERE snapshot_id > 0"]),
        ["author", "Writer"]
    );
    assert_eq!(cli.csv(&["sql", "SELECT count(*) FROM u"])[1], "2");
}

#[test]
#[cfg_attr(not(has_duckdb), ignore = "needs Python")]
fn sixteen_clients_that_write_at_once_lose_nothing() {
    let cli = Cli::with_lake(
        "CREATE TABLE t (who VARCHAR, n BIGINT); CREATE TABLE counter AS SELECT 0 AS n",
    );
    let names: Vec<_> = (0..16).map(|n| format!("User {n}")).collect();
    let users: Vec<_> = names.iter().map(|name| [name.as_str()]).collect();
    run(&cli, "crowd", &users.iter().map(|user| &user[..]).collect::<Vec<_>>(), &["3"]);
    // Each has 0 to 98 once, in nine commits of their own.
    let each = "SELECT count(*) AS rows, sum(n), count(DISTINCT snapshot_id), bool_and(who = author)
                FROM (SELECT *, snapshot_id FROM t) JOIN snapshots() USING (snapshot_id) GROUP BY who";
    assert_eq!(cli.csv(&["sql", each])[1..], ["99,4851,9,true"; 16]);
    assert_eq!(cli.csv(&["sql", "FROM counter"])[1], "16");
}

#[test]
#[cfg_attr(not(has_duckdb), ignore = "needs Python")]
fn the_manuals_python_runs() {
    let cli = Cli::with_lake("");
    let token = cli.ok(&["token", "add", "Ann"]).out;
    let server = Daemon::start(&mut cli.command(&["serve"]));
    let page = std::fs::read_to_string(repository().join("docs/server.md")).unwrap();
    let code =
        crate::docs::blocks(&page, "python")[0].replace("grpc://127.0.0.1:32010", &server.url);
    let run = Cli::finish(DuckDb::python().args(["-c", &code]).env("LAKE_TOKEN", token.trim()));
    assert_eq!(run.out, "[(1,)]\n", "{}", run.err);
    let log = "SELECT author, commit_message FROM snapshots() WHERE snapshot_id > 0";
    assert_eq!(cli.csv(&["sql", log])[1..], ["Ann,Load the transfer"]);
}
