//! Late attribution.

use lake_engine::Amendment;

use crate::support::{Cli, agree, assert_says, shared};

#[tokio::test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn a_commit_by_duckdb_gets_its_author_later_and_that_is_on_record() {
    let (test, mut duck) = shared("").await;
    duck.rows("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1)");
    let mut amendment = Amendment::default();
    (amendment.author, amendment.message) = (Some("Ann".into()), Some("It's the first".into()));
    let mut tx = test.lake.begin().author("Bob").message("She forgot");
    tx.amend(1, amendment).await.unwrap();
    assert!(!tx.commit().await.unwrap().changed());

    let query = "SELECT snapshot_id, author, commit_message FROM snapshots() WHERE snapshot_id > 0";
    assert_eq!(test.rows(query).await, ["1|Ann|It's the first", "2|NULL|NULL"]);
    agree(&test, &mut duck, query, 2).await;
    let (snapshots, events) =
        (test.lake.latest().snapshots().await.unwrap(), test.lake.latest().events().await.unwrap());
    assert_eq!(
        snapshots.iter().map(|snapshot| snapshot.is_amended).collect::<Vec<_>>(),
        [false, true, false]
    );
    assert_eq!(
        (events.len(), events[0].author.as_deref(), &*events[0].kind),
        (1, Some("Bob"), "amended")
    );
    assert_eq!(
        events[0].detail,
        "Amended snapshot 1: author set to 'Ann', message set to 'It''s the first' (She forgot)"
    );
}

#[test]
fn text_that_is_there_is_replaced_only_on_request_and_is_kept() {
    let cli = Cli::with_lake("CREATE TABLE t (n INTEGER)");
    assert_says(
        cli.fails(1, &["amend", "--set-message", "Why", "--set-author", "Eve"]),
        &["already has the author 'Data Manager'", "--overwrite"],
    );
    assert_says(cli.fails(1, &["amend", "--set-message", " "]), &["blank"]);
    assert_says(cli.fails(1, &["amend", "7", "--set-message", "Why"]), &["no snapshot 7"]);
    assert_says(cli.fails(2, &["amend", "1", "-m", "Why"]), &["--set-message"]);
    assert_eq!(cli.csv(&["log", "--all"]).len(), 1 + 2);

    cli.ok(&["amend", "--set-message", "DQ-41"]);
    cli.ok(&[
        "sql",
        "CALL lake.amend_snapshot(1, message => 'DQ-42', overwrite => true)",
        "--author",
        "Ann",
    ]);
    assert_says(
        &cli.csv(&["log", "t"])[1],
        &["Data Manager,DQ-42,created t; attribution amended later"],
    );
    assert_says(
        &cli.csv(&["log", "--all"])[4],
        &["Ann,Amended snapshot 1: message changed from 'DQ-41' to 'DQ-42',amended"],
    );
}

#[test]
fn a_tables_log_shows_the_amendments_of_its_snapshots() {
    let cli = Cli::with_lake("CREATE TABLE t (n INTEGER); CREATE TABLE u (n INTEGER)");
    cli.ok(&["amend", "1", "--set-message", "First", "--author", "Eve"]);
    assert_says(cli.ok(&["log", "t", "--all"]).out, &["Eve", "message set to 'First'"]);
    assert_eq!(cli.csv(&["log", "u", "--all"]).len(), 1 + 1);
    assert_says(
        cli.fails(2, &["sql", "DROP TABLE u", "--author", ""]),
        &["--author cannot be empty"],
    );
}
