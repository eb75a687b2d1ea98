//! The CDISC pilot study. The expected values are those published with the data.

use crate::support::{Cli, DuckDb, assert_says};

const DOMAINS: [(&str, usize, usize); 4] =
    [("dm", 306, 28), ("ds", 850, 13), ("ex", 591, 17), ("ae", 1191, 35)];

pub(crate) fn data(name: &str) -> String {
    format!("{}/{name}", std::env::var("LAKE_PILOT_DATA").unwrap())
}

pub(crate) fn labels(cli: &Cli, table: &str) -> Vec<(String, Option<String>)> {
    let columns: Vec<serde_json::Value> =
        serde_json::from_str(&cli.ok(&["describe", table, "--format", "json"]).out).unwrap();
    columns
        .iter()
        .map(|c| (c["column"].as_str().unwrap().into(), c["label"].as_str().map(Into::into)))
        .collect()
}

/// Snapshot 1 loads bronze, 2 derives silver, and 3 replaces silver.dm by its treated subjects.
fn study() -> Cli {
    let cli = Cli::with_lake("");
    let run =
        cli.ok(&["import", &data("*.xpt"), "--schema", "bronze", "-m", "Load the SDTM transfer"]);
    assert!(run.err.ends_with("Committed snapshot 1 (Data Manager): Load the SDTM transfer\n"));

    let mut script = "CREATE SCHEMA silver;".to_owned();
    for (domain, ..) in DOMAINS {
        let described = cli.csv(&["describe", &format!("bronze.{domain}")]);
        let texts = described.iter().filter_map(|line| Some(line.split_once(",VARCHAR,")?.0));
        let blanks: Vec<_> =
            texts.map(|name| format!("nullif({}, '') AS {name}", name.to_lowercase())).collect();
        script += &format!(
            "CREATE TABLE silver.{domain} AS SELECT * REPLACE ({}) FROM bronze.{domain};",
            blanks.join(", ")
        );
    }
    cli.ok(&["sql", &script, "-m", "Blanks to NULL"]);
    let replace =
        "CREATE OR REPLACE TABLE silver.dm AS FROM silver.dm WHERE arm <> 'Screen Failure'";
    cli.ok(&["sql", replace, "-m", "Treated only", "--author", "Statistician"]);
    cli
}

#[test]
#[cfg_attr(not(has_pilot_data), ignore = "needs LAKE_PILOT_DATA")]
fn a_study_is_loaded_layered_and_read_in_the_past() {
    let cli = study();
    for (domain, rows, count) in DOMAINS {
        let bronze = labels(&cli, &format!("bronze.{domain}"));
        assert_eq!(bronze.iter().filter(|column| column.1.is_some()).count(), count);
        assert_eq!(labels(&cli, &format!("silver.{domain}")), bronze);
        assert_eq!(
            cli.csv(&["--at", "1", "sql", &format!("SELECT count(*) FROM bronze.{domain}")])[1],
            rows.to_string()
        );
    }
    assert!(labels(&cli, "silver.dm").contains(&("AGE".into(), Some("Age".into()))));
    assert_says(
        cli.csv(&["tables"]).join("\n"),
        &["bronze,dm,table,Demographics,306,28,", "silver,dm,table,,254,28,"],
    );

    let count = |from: &str| cli.csv(&["sql", &format!("SELECT count(*) FROM {from}")])[1].clone();
    assert_eq!(count("bronze.dm WHERE dthdtc = ''"), "303");
    assert_eq!(count("silver.dm AT (VERSION => 2) WHERE dthdtc IS NULL"), "303");
    assert_eq!(count("silver.dm AT (VERSION => 2)"), "306");
    assert_eq!(count("bronze.ds WHERE dsspid LIKE ' %'"), "58");
    assert_eq!(count("bronze.ex WHERE exdose = 0"), "226");
    assert_eq!(count("bronze.ae WHERE aeendtc = '' AND aeptcd IS NULL"), "473");

    let log = cli.csv(&["log"]);
    assert_says(&log[1], &[",Data Manager,Create lake,"]);
    assert_says(&log[2], &[",Data Manager,Load the SDTM transfer,"]);
    assert_says(&log[4], &[",Statistician,Treated only,replaced silver.dm"]);
}

#[test]
#[cfg_attr(not(has_pilot_data), ignore = "needs LAKE_PILOT_DATA")]
#[cfg_attr(all(has_pilot_data, not(has_duckdb)), ignore = "needs DuckDB")]
fn duckdb_returns_the_same_rows_and_comments() {
    let cli = study();
    let mut duck = DuckDb::on(&cli.1);
    for (schema, (domain, ..)) in
        ["bronze", "silver"].into_iter().flat_map(|schema| DOMAINS.map(|domain| (schema, domain)))
    {
        let comments = duck.cells(&format!(
            "SELECT column_name, comment FROM duckdb_columns() WHERE schema_name = '{schema}' AND table_name = '{domain}' ORDER BY column_index"
        ));
        let comments: Vec<_> =
            comments.into_iter().map(|row| (row[0].clone().unwrap(), row[1].clone())).collect();
        assert_eq!(comments, labels(&cli, &format!("{schema}.{domain}")));
        for id in [2, 3] {
            let query = format!("FROM {schema}.{domain} AT (VERSION => {id})");
            duck.rows(&format!("COPY ({query}) TO '{}'", cli.path("duckdb.csv").display()));
            assert_eq!(
                cli.ok(&["sql", &query, "--format", "csv"]).out,
                std::fs::read_to_string(cli.path("duckdb.csv")).unwrap()
            );
        }
    }
    assert_eq!(
        duck.rows(
            "SELECT comment FROM duckdb_tables() WHERE schema_name = 'bronze' AND table_name = 'dm'"
        ),
        ["Demographics"]
    );
}

#[test]
#[cfg_attr(not(has_pilot_data), ignore = "needs LAKE_PILOT_DATA")]
fn gzipped_files_and_those_that_sas_wrote_are_read() {
    let cli = Cli::with_lake("");
    let run = cli.ok(&["import", &data("*.xpt.gz"), &data("sas-written/*.xpt")]);
    assert_says(
        run.err,
        &[
            "ts.xpt: the text is not UTF-8",
            "into lb: 59580 rows, 23 labels",
            "into adae: 1191 rows, 55 labels",
        ],
    );
    for (query, expected) in [
        ("SELECT count(lbstresn), round(sum(lbstresn), 4) FROM lb", "58700,2642367.8012"),
        ("SELECT count(vsstresn), round(sum(vsstresn), 2) FROM vs", "29635,2600883.24"),
        (
            "SELECT string_agg(CAST(rowid + 1 AS VARCHAR), ' ' ORDER BY rowid) FROM ts WHERE tsval LIKE '%’%'",
            "9 14 29",
        ),
        ("SELECT trtsdt FROM adsl LIMIT 1", "2014-01-02"),
        ("SELECT count(*) - count(astdt) FROM adae", "11"),
        ("SELECT adt, aval FROM adtte LIMIT 1", "2014-01-03,2.0"),
    ] {
        assert_eq!(cli.csv(&["sql", query])[1], expected, "{query}");
    }
}

#[test]
#[cfg_attr(not(has_pilot_data), ignore = "needs LAKE_PILOT_DATA")]
fn one_cut_file_stops_the_whole_transfer() {
    let cli = Cli::with_lake("");
    cli.write("ae.xpt", &std::fs::read(data("ae.xpt")).unwrap()[..400_000]);
    assert_says(
        cli.fails(1, &["import", &data("dm.xpt"), "ae.xpt"]),
        &["cannot read ae.xpt", "cut short"],
    );
    assert_eq!(cli.csv(&["log"]).len(), 2);
    assert!(crate::support::contents(&cli.path("study/data")).is_empty());
}
