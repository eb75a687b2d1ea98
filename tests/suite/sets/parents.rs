//! An output must have been built from the inputs that its set pins.

use super::{value, write};
use crate::support::{Cli, assert_says};

#[test]
fn also_by_way_of_tables_that_are_no_members() {
    let cli = Cli::with_lake(
        "CREATE TABLE dm AS FROM range(30); CREATE TABLE ae AS FROM range(3); CREATE TABLE step AS FROM dm;
         CREATE TABLE total AS SELECT count(*) AS n FROM step, ae",
    );
    write(&cli, &["create", "csr", "--member", "dm", "ae", "total"]);
    cli.ok(&["sql", "INSERT INTO dm VALUES (30); INSERT INTO ae VALUES (3)"]);
    let refusal = cli.fails(1, &["set", "update", "csr"]);
    assert_says(refusal, &["total was built from dm", "total was built from ae"]);
    cli.ok(&["rebuild"]);
    assert_says(
        cli.fails(1, &["set", "update", "csr", "--member", "total"]),
        &["total was built from dm"],
    );
    let citation = write(&cli, &["update", "csr"]);
    assert_eq!(value(&cli, &citation, "FROM total"), (31 * 4).to_string());
    write(&cli, &["create", "outputs", "--member", "total@4"]);
}

#[test]
fn also_by_way_of_a_table_in_another_lake() {
    let cli = Cli::on("", "");
    cli.ok(&["init", "raw"]);
    cli.ok(&[
        "sql",
        "--lake",
        "raw",
        "CREATE TABLE i AS FROM range(1); CREATE TABLE step AS FROM i",
    ]);
    cli.ok(&[
        "sql",
        "ATTACH 'ducklake:sqlite:raw/catalog.sqlite' AS other; CREATE TABLE o AS FROM other.step",
    ]);
    write(&cli, &["create", "s", "--source", "raw=raw", "--member", "raw:i", "o"]);
    cli.ok(&["sql", "--lake", "raw", "INSERT INTO i VALUES (2)"]);
    assert_says(cli.fails(1, &["set", "update", "s"]), &["o was built from raw:i"]);
}

#[test]
fn a_view_pins_its_text_and_its_tables() {
    for (change, says) in [
        ("INSERT INTO i VALUES (2)", "through the view v"),
        ("CREATE OR REPLACE VIEW v AS FROM i WHERE false", "another text of the view v"),
    ] {
        let cli = Cli::with_lake(
            "CREATE TABLE i AS FROM range(1); CREATE VIEW v AS FROM i; CREATE TABLE o AS FROM v",
        );
        write(&cli, &["create", "s", "--member", "v", "o"]);
        cli.ok(&["sql", change]);
        assert_says(cli.fails(1, &["set", "update", "s"]), &[says]);
        cli.ok(&["rebuild"]);
        write(&cli, &["update", "s"]);
    }
}

#[test]
fn a_removal_is_checked_too_and_a_refill_counts_as_a_build() {
    let cli = Cli::with_lake(
        "CREATE TABLE i AS FROM range(1); CREATE TABLE o AS FROM i; INSERT INTO i VALUES (2)",
    );
    write(&cli, &["create", "s", "--member", "i@1", "i", "o"]);
    assert_says(cli.fails(1, &["set", "remove", "s", "--member", "i@1"]), &["o was built from i"]);
    cli.ok(&["sql", "TRUNCATE o; INSERT INTO o FROM i"]);
    write(&cli, &["update", "s", "--member", "o"]);
    write(&cli, &["remove", "s", "--member", "i@1"]);
}
