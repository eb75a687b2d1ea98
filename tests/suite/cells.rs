//! The change feed cell by cell.

use crate::support::{Cli, SIZES, assert_says};

/// Without the time, which comes second.
fn cells(cli: &Cli, more: &[&str]) -> Vec<String> {
    let lines = cli.csv(&[&["changes", "dm", "--cells"], more].concat());
    assert_eq!(
        lines[0],
        "snapshot_id,snapshot_time,author,commit_message,change_type,rowid,key,column,old,new"
    );
    let log = cli.csv(&["log"]);
    let line = |line: &String| {
        let [id, time, rest] = line.splitn(3, ',').collect::<Vec<_>>().try_into().unwrap();
        assert!(log.iter().any(|own| own.starts_with(&format!("{id},{time},"))), "{line}");
        format!("{id},{rest}")
    };
    lines[1..].iter().map(line).collect()
}

#[test]
fn each_changed_cell_says_who_when_and_why() {
    for size in SIZES {
        let cli = Cli::with_lake(&format!(
            "CREATE TABLE dm AS SELECT 'S' || range AS id, 60 + range AS age, NULL::VARCHAR AS note FROM range({size})"
        ));
        cli.ok(&[
            "sql",
            "--author",
            "Monitor",
            "-m",
            "DQ-1",
            "UPDATE dm SET age = NULL, note = '' WHERE id = 'S1'",
        ]);
        cli.ok(&["sql", "-m", "No change", "UPDATE dm SET age = age"]);
        cli.ok(&["sql", "-m", "Withdrew", "DELETE FROM dm WHERE id = 'S2'"]);
        let update = [
            "2,Monitor,DQ-1,update,1,id = 'S1',age,61,",
            "2,Monitor,DQ-1,update,1,id = 'S1',note,,\"\"",
        ];
        let delete = [
            "4,Data Manager,Withdrew,delete,2,id = 'S2',id,S2,",
            "4,Data Manager,Withdrew,delete,2,id = 'S2',age,62,",
        ];
        assert_eq!(cells(&cli, &["--from", "2"]), [update, delete].concat());
        assert_eq!(cells(&cli, &["--to", "1"]).len(), 2 * size);

        assert_eq!(cells(&cli, &["--where", "author = 'Monitor'"]), update);
        assert_eq!(cells(&cli, &["--from", "2", "--where", "age = 61"]), update);
        assert_eq!(
            cells(&cli, &["--from", "2", "--where", "\"column\" = 'age' AND id = 'S2'"]),
            [delete[1]]
        );
        assert_says(&cells(&cli, &["--from", "4", "--by", "id,age"])[0], &["id = 'S2', age = 62"]);
        assert_says(cli.fails(1, &["changes", "dm", "--cells", "--where", "aeg = 1"]), &["aeg"]);
        assert_says(cli.fails(1, &["changes", "dm", "--cells", "--by", "ix"]), &["ix"]);
    }
}

#[test]
fn an_update_of_many_rows_pairs_each_with_itself() {
    let cli = Cli::with_lake(
        "CREATE TABLE dm AS SELECT range AS id, range AS x FROM range(10000); UPDATE dm SET x = x + 1",
    );
    let expected: Vec<_> = (0..10_000)
        .map(|id| format!("2,Data Manager,,update,{id},id = {id},x,{id},{}", id + 1))
        .collect();
    assert_eq!(cells(&cli, &["--from", "2"]), expected);
}

#[test]
fn a_change_to_a_column_that_was_dropped_since_is_listed() {
    let cli = Cli::with_lake(
        "CREATE TABLE dm AS SELECT 1 AS id, 63 AS age, 'x' AS note; UPDATE dm SET age = 64; ALTER TABLE dm DROP age;
         ALTER TABLE dm RENAME note TO remark; UPDATE dm SET remark = 'y'; ALTER TABLE dm ADD late INTEGER DEFAULT 7",
    );
    assert_eq!(
        cells(&cli, &["--from", "2"]),
        [
            "2,Data Manager,,update,0,id = 1,age,63,64",
            "3,Data Manager,,column_dropped,,,age,,",
            "5,Data Manager,,update,0,id = 1,remark,x,y",
            "6,Data Manager,,column_added,,,late,,7"
        ]
    );
    assert_eq!(
        cells(&cli, &["--to", "6", "--where", "change_type = 'insert' AND age = 63"]).len(),
        3
    );
    assert_eq!(cells(&cli, &["--where", "\"column\" IN ('remark', 'late')"]).len(), 3);
    assert_eq!(cells(&cli, &["--from", "6"]), ["6,Data Manager,,column_added,,,late,,7"]);
}

#[test]
fn half_of_an_update_is_not_passed_off_as_an_insert_or_a_delete() {
    let cli = Cli::with_lake(
        "CREATE TABLE dm AS SELECT 1 AS x; UPDATE dm SET x = 2; UPDATE dm SET x = 3",
    );
    cli.ok(&["expire", "--versions", "0,2"]);
    let lines = cli.csv(&["changes", "dm", "--cells"]);
    let kinds: Vec<_> = lines[1..].iter().map(|line| line.split(',').nth(4).unwrap()).collect();
    assert_eq!(kinds, ["insert", "delete_or_update", "insert_or_update"]);
}
