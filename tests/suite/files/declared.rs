//! The formats, lengths and OIDs that files declare.

use serde_json::{Value, json};

use crate::support::{Cli, DuckDb, assert_says};

const DM: &str = r#"{"datasetJSONVersion":"1.1.0","records":1,"name":"DM","label":"Demographics","columns":[
    {"itemOID":"IT.DM.ID","name":"ID","label":"Subject","dataType":"string","length":20,"keySequence":1},
    {"itemOID":"IT.DM.DT","name":"DT","label":"Day","dataType":"date","targetDataType":"integer","displayFormat":"DATE9."}],
    "rows":[["007","2024-01-02"]]}"#;

fn imported() -> Cli {
    let cli = Cli::with_lake("");
    cli.write("in/dm.json", DM);
    cli.ok(&["import", "in/dm.json"]);
    cli
}

fn exported(cli: &Cli, table: &str) -> Value {
    cli.ok(&["export", table, "out.json", "--file-format", "dataset-json"]);
    serde_json::from_slice(&std::fs::read(cli.path("out.json")).unwrap()).unwrap()
}

#[test]
fn dataset_json_goes_out_as_it_came() {
    let (came, went): (Value, _) = (serde_json::from_str(DM).unwrap(), exported(&imported(), "dm"));
    for key in ["datasetJSONVersion", "records", "name", "label", "columns", "rows"] {
        assert_eq!(went[key], came[key], "{key}");
    }
}

#[test]
fn formats_follow_a_column_while_they_suit_it() {
    let cli = imported();
    cli.ok(&[
        "sql",
        "CREATE TABLE d AS SELECT nullif(ID, '') AS ID, DT FROM dm; ALTER TABLE d RENAME DT TO DAY",
    ]);
    for file in ["d.xpt", "d.parquet", "d.arrow"] {
        cli.ok(&["export", "d", file]);
        cli.ok(&["import", file, "--into", "again", "--mode", "replace", "--blank-as-null"]);
        assert_eq!(
            cli.csv(&["describe", "again", "--formats"])[1..],
            ["ID,VARCHAR,Subject,true,,,,20", "DAY,DATE,Day,true,,DATE9.,,"]
        );
        cli.ok(&["sql", "DROP TABLE again"]);
    }
    cli.ok(&["sql", "ALTER TABLE d ALTER DAY TYPE TIMESTAMP"]);
    let columns = &exported(&cli, "d")["columns"];
    assert_eq!(
        json!([columns[0]["itemOID"], columns[0]["keySequence"], columns[1]["displayFormat"]]),
        json!(["IT.D.ID", null, "E8601DT."])
    );
}

#[test]
fn a_delivery_with_other_lengths_is_a_change() {
    let cli = imported();
    cli.write("in/dm.json", DM.replace(":20", ":30"));
    assert_says(
        cli.ok(&["sync", "in", "--by", "ID", "--dry-run"]).err,
        &["keeps its formats and lengths"],
    );
    assert_eq!(cli.csv(&["sync", "in"])[1], "dm,changed");
    assert!(cli.csv(&["describe", "dm", "--formats"])[1].ends_with(",30"));
}

#[test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
fn duckdb_reads_and_alters_a_table_that_has_them() {
    let cli = imported();
    let mut duck = DuckDb::on(&cli.1);
    assert_eq!(duck.rows("FROM dm"), ["007|2024-01-02"]);
    duck.rows("ALTER TABLE dm RENAME ID TO SUBJECT");
    drop(duck);
    assert_eq!(cli.csv(&["describe", "dm", "--formats"])[1], "SUBJECT,VARCHAR,Subject,true,,,,20");
}
