//! What pyreadstat and openpyxl read in the files that we read and write.

use serde_json::{Value, json};

use crate::pilot::{data, labels};
use crate::support::{Cli, DuckDb, assert_says};

fn opinions(cli: &Cli, files: &[&str]) -> Vec<Value> {
    let run = Cli::finish(DuckDb::script("files.py").current_dir(cli.path("")).args(files));
    assert_eq!(run.code, 0, "{}", run.err);
    run.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
#[cfg_attr(not(has_pilot_data), ignore = "needs LAKE_PILOT_DATA")]
#[cfg_attr(all(has_pilot_data, not(has_duckdb)), ignore = "needs Python")]
fn the_pilot_study_comes_in_and_goes_out_as_pyreadstat_reads_it() {
    let files = ["*.xpt*", "sas-written/*.xpt"]
        .map(|pattern| lake_engine::find_files(&data(pattern)).unwrap())
        .concat();
    assert_eq!(files.len(), 11);
    let cli = Cli::with_lake("");
    for (place, file) in files.iter().enumerate() {
        let (file, table) = (file.to_str().unwrap(), format!("t{place}"));
        cli.ok(&["import", file, "--into", &table]);
        cli.ok(&["export", &table, "out.xpt"]);
        let [theirs, again] = &opinions(&cli, &[file, "out.xpt"])[..] else { panic!() };
        assert!(theirs == again, "{file} went out otherwise than it came");

        let (ours, columns) = (labels(&cli, &table), theirs["columns"].as_array().unwrap());
        let wanted: Vec<_> = columns.iter().map(|own| json!([own["name"], own["label"]])).collect();
        assert_eq!(json!(ours), json!(wanted), "{file}");
        let rows =
            cli.ok(&["sql", &format!("FROM {table} ORDER BY rowid"), "--format", "jsonl"]).out;
        assert_eq!(rows.lines().count(), theirs["rows"].as_array().unwrap().len(), "{file}");
        for (row, wanted) in rows.lines().zip(theirs["rows"].as_array().unwrap()) {
            let row: Value = serde_json::from_str(row).unwrap();
            assert!(
                ours.iter().map(|own| &row[&own.0]).eq(wanted.as_array().unwrap()),
                "{file}: {row} {wanted}"
            );
        }
    }
}

#[test]
#[cfg_attr(not(has_duckdb), ignore = "needs Python")]
fn what_version_5_cannot_hold_is_refused_and_version_8_holds() {
    let (label, long) =
        ("A label that goes on for far more than the forty bytes of old", "x".repeat(300));
    let cli = Cli::with_lake(&format!(
        "CREATE TABLE t AS SELECT DATE '2023-12-31' AS visit_date_first, 0.1::DOUBLE AS n; COMMENT ON COLUMN t.n IS '{label}';
         CREATE TABLE u AS SELECT '{long}' AS s; CREATE TABLE v AS SELECT 9007199254740993 AS n"
    ));
    for (table, parts) in [
        ("t", &["visit_date_first", "the label of n", "--xpt-version 8"][..]),
        ("u", &["s in row 1", "300 bytes"]),
        ("v", &["n in row 1", "9007199254740993"]),
    ] {
        assert_says(cli.fails(1, &["export", table, "t.xpt"]), parts);
        assert!(!cli.path("t.xpt").exists());
    }
    cli.ok(&["export", "t", "t.xpt", "--xpt-version", "8"]);
    cli.ok(&["sql", "COPY u TO 'u.xpt' (XPT_VERSION 8)"]);
    let found = opinions(&cli, &["t.xpt", "u.xpt"]);
    assert_eq!(found[0]["columns"][0]["name"], "visit_date_first");
    assert_eq!(found[0]["columns"][1]["label"], label);
    assert_eq!(
        [&found[0]["rows"], &found[1]["rows"]],
        [&json!([["2023-12-31", 0.1]]), &json!([[long]])]
    );
}

#[test]
#[cfg_attr(not(has_duckdb), ignore = "needs Python")]
fn a_workbook_has_a_sheet_for_each_table_with_typed_cells_and_no_formula() {
    let cli = Cli::with_lake(
        "CREATE TABLE dm AS SELECT '701' AS site, '=1+1' AS note, 63 AS age, DATE '2024-02-29' AS day, true AS ok;
         COMMENT ON COLUMN dm.age IS '=Age'; CREATE TABLE ae AS SELECT 12345678901234567 AS id",
    );
    assert_says(
        cli.ok(&["export", "dm", "ae", "all.xlsx"]).err,
        &["1 value as text", "2 rows of 2 tables"],
    );
    let expected = json!({
        "dm": [["s:site", "s:note", "s:age", "s:day", "s:ok"], ["s:701", "s:=1+1", "n:63", "d:2024-02-29 00:00:00", "b:True"]],
        "ae": [["s:id"], ["s:12345678901234567"]],
        "Labels": [["s:Sheet", "s:Column", "s:Label"], ["s:dm", "s:age", "s:=Age"]],
    });
    assert_eq!(opinions(&cli, &["all.xlsx"]), [expected]);

    cli.ok(&["import", "all.xlsx", "--all-sheets", "--schema", "again"]);
    assert_eq!(labels(&cli, "again.dm"), labels(&cli, "dm"));
    assert_eq!(
        cli.csv(&["sql", "SELECT typeof(site), * FROM again.dm, again.ae"])[1],
        "VARCHAR,701,=1+1,63,2024-02-29,true,12345678901234567"
    );
    assert_says(cli.fails(1, &["export", "dm", "ae", "all.csv"]), &["only a workbook"]);
}
