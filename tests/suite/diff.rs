//! `lake diff`.

use crate::support::{Cli, assert_says};

const LABS: &str = "CREATE TABLE lb AS FROM (VALUES ('a', 1, 1.0::DOUBLE, 'x'), ('a', 2, 'nan', NULL), ('b', 1, 3.0, 'z'), (NULL, 1, 4.0, '')) v(SUBJ, SEQ, RESULT, NOTE)";

fn diff(cli: &Cli, args: &[&str]) -> Vec<String> {
    cli.csv(&[&["diff", "lb", "--from", "1"], args].concat())
}

#[test]
fn only_the_net_difference_shows_cell_by_cell() {
    let cli = Cli::with_lake(&format!(
        "{LABS}; UPDATE lb SET NOTE = 'tried'; UPDATE lb SET NOTE = if(SUBJ IS NULL, NULL, 'x'), RESULT = RESULT + 1 WHERE SEQ = 1;
         UPDATE lb SET NOTE = NULL WHERE SEQ = 2; DELETE FROM lb WHERE SUBJ = 'b'; INSERT INTO lb VALUES ('c', 1, 5, 'new'), ('d', 1, 6, 'brief'); DELETE FROM lb WHERE SUBJ = 'd'"
    ));
    assert_eq!(
        diff(&cli, &["--by", "subj,seq"]),
        [
            "change,SUBJ,SEQ,column,old,new",
            "update,a,1,RESULT,1.0,2.0",
            "delete,b,1,,\"{'RESULT': 3.0, 'NOTE': z}\",",
            "insert,c,1,,,\"{'RESULT': 5.0, 'NOTE': new}\"",
            "update,,1,RESULT,4.0,5.0",
            "update,,1,NOTE,\"\",",
        ]
    );
    assert_eq!(diff(&cli, &[])[..2], ["change,rowid,column,old,new", "update,0,RESULT,1.0,2.0"]);
    assert_eq!(cli.csv(&["diff", "lb", "--from", "2", "--to", "1"])[1], "update,0,NOTE,tried,x");
    assert_eq!(diff(&cli, &["--at", "2"]).len(), 1 + 4);
}

#[test]
fn a_rebuilt_table_shows_its_one_changed_cell_and_its_changed_columns() {
    let cli = Cli::with_lake(&format!(
        "{LABS}; CREATE OR REPLACE TABLE lb AS SELECT 1 AS FLAG, if(SUBJ = 'b', 3.001, RESULT) AS RESULT, SEQ::DOUBLE AS SEQ, SUBJ FROM lb ORDER BY 2 DESC;
         COMMENT ON COLUMN lb.RESULT IS 'Result'; COMMENT ON TABLE lb IS 'Labs'"
    ));
    let columns = [
        "label_changed,,,,,Labs",
        "column_dropped,,,NOTE,VARCHAR,",
        "column_added,,,FLAG,,INTEGER",
        "label_changed,,,RESULT,,Result",
        "type_changed,,,SEQ,INTEGER,DOUBLE",
    ];
    assert_eq!(
        diff(&cli, &["--by", "SUBJ,SEQ", "--tolerance", "0.0001"])[1..],
        [&columns[..], &["update,b,1.0,RESULT,3.0,3.001"]].concat()
    );
    assert_eq!(diff(&cli, &["--by", "SUBJ,SEQ", "--tolerance", "0.01"])[1..], columns);

    let run = cli.ok(&["diff", "lb", "--from", "1", "--format", "csv"]);
    assert_says(
        run.out + &run.err,
        &[
            "delete,,\"{'SUBJ': b, 'SEQ': 1, 'RESULT': 3.0, 'NOTE': z}\",\ninsert,,,\"{'FLAG': 1, 'RESULT': 3.001,",
            "name a key with --by",
        ],
    );
    for (key, says) in [
        ("SUBJ", "several rows of lb have SUBJ = 'a'"),
        ("NOTE", "only one of the two versions"),
        ("SUBJ,SEG", "did you mean SEQ?"),
    ] {
        assert_says(cli.fails(1, &["diff", "lb", "--from", "1", "--by", key]), &[says]);
    }
}

#[test]
fn columns_are_followed_through_renames_and_new_fields() {
    let cli = Cli::with_lake(
        "CREATE TABLE old AS SELECT 1 AS a, 2 AS b, {x: 1} AS s; ALTER TABLE old RENAME a TO c; ALTER TABLE old RENAME b TO a;
         ALTER TABLE old RENAME s.x TO y; ALTER TABLE old RENAME TO lb; UPDATE lb SET a = 3",
    );
    assert_eq!(
        diff(&cli, &["--by", "c"])[1..],
        [
            "column_renamed,,c,a,c",
            "column_renamed,,a,b,a",
            "type_changed,,s,STRUCT(x INTEGER),STRUCT(y INTEGER)",
            "update,1,a,2,3"
        ]
    );
}

#[test]
fn the_exit_code_says_whether_the_versions_differ() {
    let cli = Cli::with_lake(
        "CREATE TABLE lb AS SELECT range % 10 AS n FROM range(20000); CREATE OR REPLACE TABLE lb AS FROM lb ORDER BY n;
         DELETE FROM lb WHERE rowid = 0; INSERT INTO lb VALUES (1)",
    );
    assert_says(
        cli.ok(&["diff", "lb", "--from", "1", "--to", "2", "--exit-code"]).err,
        &["do not differ"],
    );
    let run = cli.run(&["diff", "lb", "--from", "1", "--exit-code", "--format", "csv"]);
    assert_eq!(
        (run.code, &*run.out),
        (1, "change,column,old,new\ndelete,,{'n': 0},\ninsert,,,{'n': 1}\n")
    );
    assert!(!run.err.contains("error"));
    assert_says(cli.fails(1, &["diff", "lb", "--from", "0"]), &["no table lb at snapshot 0"]);
}

#[test]
fn a_number_that_a_double_has_rounded_differs() {
    let cli = Cli::with_lake(
        "CREATE TABLE lb AS FROM (VALUES (1, 9007199254740993, 0.1::DECIMAL(38,20)), (2, 1152921504606846976, 12345678901234567.89)) v(k, n, d);
         CREATE OR REPLACE TABLE lb AS SELECT k, n::DOUBLE AS n, d::DOUBLE AS d FROM lb",
    );
    assert_eq!(
        diff(&cli, &["--by", "k"])[3..],
        [
            "update,1,n,9007199254740993,9007199254740992.0",
            "update,2,d,12345678901234567.89000000000000000000,1.2345678901234568e+16"
        ]
    );
}

#[test]
fn each_side_shows_its_own_columns_fields_and_types() {
    let cli = Cli::with_lake(
        "CREATE TABLE lb AS SELECT range AS k, 'a' AS v, {a: 1, b: 2.0::DOUBLE} AS s FROM range(3);
         ALTER TABLE lb DROP v; ALTER TABLE lb ADD flag VARCHAR; ALTER TABLE lb DROP s.a; ALTER TABLE lb ADD s.a INTEGER;
         UPDATE lb SET s = {b: 2, a: 7} WHERE k = 1; DELETE FROM lb WHERE k = 0; INSERT INTO lb VALUES (9, NULL, 'N')",
    );
    assert_eq!(
        diff(&cli, &["--by", "k"])[4..],
        [
            r#"delete,0,,"{'v': a, 's': {'a': 1, 'b': 2.0}}","#,
            r#"update,1,s,"{'a': 1, 'b': 2.0}","{'b': 2.0, 'a': 7}""#,
            r#"update,2,s,"{'a': 1, 'b': 2.0}","{'b': 2.0, 'a': NULL}""#,
            r#"insert,9,,,"{'s': NULL, 'flag': N}""#,
        ]
    );
}

#[test]
fn the_tolerance_holds_within_lists_and_structs() {
    let cli = Cli::with_lake(
        "CREATE TABLE lb AS SELECT [{x: 1.0::DOUBLE, t: 'a'}] AS l; UPDATE lb SET l = [{x: 1.01, t: 'a'}]",
    );
    assert_eq!(
        [diff(&cli, &["--tolerance", "0.1"]).len(), diff(&cli, &["--tolerance", "0.001"]).len()],
        [1, 2]
    );
}

#[test]
fn no_common_type_hides_a_change() {
    for (sql, line) in [
        (
            "CREATE TABLE lb AS SELECT 1 AS k, 1.23::DECIMAL(38,2) AS v; CREATE OR REPLACE TABLE lb AS SELECT 1 AS k, 1.2345::DECIMAL(38,4) AS v",
            "update,1,v,1.23,1.2345",
        ),
        (
            "CREATE TABLE lb AS SELECT 1 AS k, {a: 1, b: 2} AS v; ALTER TABLE lb DROP v.b; ALTER TABLE lb ADD v.b INTEGER",
            r#"update,1,v,"{'a': 1, 'b': 2}","{'a': 1, 'b': NULL}""#,
        ),
    ] {
        assert_eq!(diff(&Cli::with_lake(sql), &["--by", "k"]).last().unwrap(), line);
    }
    let cli = Cli::with_lake(
        "CREATE TABLE lb AS SELECT {a: 1.5} AS v; ALTER TABLE lb ALTER v.a TYPE DECIMAL(5,2); UPDATE lb SET v = {a: 1.51}",
    );
    assert_eq!(
        cli.csv(&["diff", "lb", "--from", "3", "--to", "1"])[2],
        "update,0,v,{'a': 1.51},{'a': 1.5}"
    );
}
