//! A folder of delivered files against the lake.

use crate::support::{Cli, assert_says};

const DM: &str = "USUBJID,AGE\n01,63\n02,71\n03,58\n";
const AE: &str = "USUBJID,AESEQ,AESEV\n01,1,MILD\n01,2,MILD\n";

fn delivered() -> Cli {
    let cli = Cli::with_lake("");
    cli.write("in/DM.csv", DM);
    cli.write("in/ae.csv", AE);
    cli
}

fn sync(cli: &Cli, more: &[&str]) -> Vec<String> {
    cli.csv(&[&["sync", "in"], more].concat()).split_off(1)
}

fn snapshots(cli: &Cli) -> usize {
    cli.csv(&["log"]).len() - 2
}

#[test]
fn what_differs_is_one_commit_and_an_unchanged_delivery_none() {
    let cli = delivered();
    cli.write("in/readme.pdf", "no table");
    cli.write("in/old/dm.csv", "x\n1\n");
    let stored = cli.1.stored();
    assert_eq!(sync(&cli, &["--schema", "raw", "--dry-run"]), ["ae,new", "dm,new"]);
    assert_eq!(cli.1.stored(), stored);
    assert_says(
        cli.ok(&["sync", "in", "--schema", "raw"]).err,
        &["readme.pdf was passed over", "snapshot 1"],
    );
    assert_eq!(sync(&cli, &["--schema", "raw"]), ["ae,unchanged", "dm,unchanged"]);

    // Other bytes, and the same rows.
    cli.write("in/DM.csv", "USUBJID,AGE\r\n03,58\r\n01,63\r\n\"02\",71");
    assert_eq!(sync(&cli, &["--schema", "raw"]), ["ae,unchanged", "dm,unchanged"]);
    assert_eq!(snapshots(&cli), 1);

    cli.write("in/DM.csv", DM.replace("71", "72"));
    cli.write("in/vs.csv", "USUBJID,PULSE\n01,80\n");
    assert_eq!(sync(&cli, &["--schema", "raw"]), ["ae,unchanged", "dm,changed", "vs,new"]);
    assert_eq!(snapshots(&cli), 2);
    assert_eq!(cli.csv(&["sql", "FROM raw.dm"]), ["USUBJID,AGE", "01,63", "02,72", "03,58"]);
}

#[test]
fn with_keys_the_feed_shows_what_really_changed() {
    let (cli, by) = (delivered(), ["--by", "usubjid", "--by", "ae=USUBJID,AESEQ"]);
    assert_eq!(sync(&cli, &by), ["ae,new", "dm,new"]);
    cli.write("in/DM.csv", "USUBJID,AGE\n04,40\n02,72\n01,63\n");
    cli.write("in/ae.csv", AE.replace("2,MILD", "2,SEVERE"));
    assert_eq!(sync(&cli, &[&by[..], &["--dry-run"]].concat()), ["ae,changed", "dm,changed"]);
    assert_eq!(snapshots(&cli), 1);
    assert_eq!(sync(&cli, &by), ["ae,changed", "dm,changed"]);
    let feed = |table| {
        cli.csv(&["sql", &format!("SELECT * EXCLUDE (snapshot_id, rowid) FROM table_changes('{table}', 2, 2) ORDER BY ALL")]).split_off(1)
    };
    assert_eq!(
        feed("dm"),
        ["delete,03,58", "insert,04,40", "update_postimage,02,72", "update_preimage,02,71"]
    );
    assert_eq!(feed("ae"), ["update_postimage,01,2,SEVERE", "update_preimage,01,2,MILD"]);
    assert_eq!(sync(&cli, &by), ["ae,unchanged", "dm,unchanged"]);

    cli.write("in/DM.csv", DM);
    assert_eq!(sync(&cli, &by), ["ae,unchanged", "dm,changed"]);
    assert_eq!(cli.csv(&["hash", "dm"]), cli.csv(&["hash", "dm", "--at", "1"]));
}

#[test]
fn a_repeated_delivery_keeps_a_correction_and_says_so() {
    let cli = delivered();
    cli.ok(&["import", "in/DM.csv"]);
    cli.ok(&["sql", "UPDATE dm SET age = 64 WHERE age = 63"]);
    assert_says(cli.ok(&["sync", "in"]).err, &["as it was last delivered", "snapshot 2"]);
    assert_eq!(cli.csv(&["sql", "SELECT sum(age) AS n FROM dm"]), ["n", "193"]);
}

#[test]
fn one_bad_file_stops_the_whole_delivery() {
    let cli = delivered();
    sync(&cli, &[]);
    cli.write("in/ae.csv", AE.replace("2,MILD", "2,SEVERE"));
    // Or the first sync would put it in the cache.
    cli.ok(&["hash", "ae"]);
    let (stored, by) = (cli.1.stored(), ["sync", "in", "--by", "dm=usubjid"]);
    for (text, says) in [
        ("USUBJID,AGE\n01,63\n01,64\n", "01"),
        ("USUBJID,AGE\n01,old\n", "old"),
        ("USUBJID,AGE,SEX\n01,63,F\n", "the new column SEX"),
        ("USUBJID\n01\n", "lacks the column AGE"),
        ("USUBJID,AGE\n01,\"63\n", "quote"),
    ] {
        cli.write("in/DM.csv", text);
        assert_says(cli.fails(1, &by), &["DM.csv", says]);
    }
    cli.write("in/dm.tsv", "x\n1\n");
    assert_says(cli.fails(1, &by), &["would both become dm", "--pattern"]);
    assert_says(cli.fails(1, &["sync", "in", "--pattern", "*.xpt"]), &["no file to load"]);
    assert_says(cli.fails(1, &["sync", "in", "--pattern", "a*", "--by", "ea=x"]), &["ea"]);
    assert_says(cli.fails(1, &["sync", "nowhere"]), &["cannot list nowhere"]);
    assert_eq!(cli.1.stored(), stored);
}

#[test]
fn a_new_label_is_a_change() {
    for by in [&[][..], &["--by", "id"]] {
        let cli = Cli::with_lake("CREATE SCHEMA made; CREATE TABLE made.t AS SELECT 1 AS id");
        cli.write("in/.keep", "");
        for (label, status) in [("Old", "t,new"), ("New", "t,changed")] {
            cli.ok(&[
                "sql",
                &format!("COMMENT ON COLUMN made.t.id IS '{label}'; COPY made.t TO 'in/t.parquet'"),
            ]);
            assert_eq!(sync(&cli, by), [status]);
            assert_eq!(cli.csv(&["describe", "t"])[1], format!("id,INTEGER,{label},true,"));
        }
    }
}

#[test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
fn a_delivery_can_lie_in_a_bucket() {
    let (cli, folder) =
        (Cli::with_lake(""), format!("s3://lakes/in-{}", lake_engine::Uuid::new_v4()));
    for (rows, status) in [(3, "t,new"), (3, "t,unchanged"), (4, "t,changed")] {
        cli.ok(&["sql", &format!("COPY (FROM range({rows})) TO '{folder}/t.csv'")]);
        assert_eq!(cli.csv(&["sync", &folder]), ["name,status", status]);
    }
}

#[test]
fn the_last_delivery_is_remembered_even_if_it_changed_nothing() {
    for by in [&[][..], &["--by", "usubjid"]] {
        let (cli, corrected) = (delivered(), DM.replace("63", "64"));
        let deliver = |text: &str| {
            cli.write("in/DM.csv", text);
            (
                sync(&cli, &[by, &["--pattern", "DM*"]].concat()).remove(0),
                cli.csv(&["sql", "SELECT sum(age) FROM dm"]).remove(1),
            )
        };
        deliver(DM);
        cli.ok(&["sql", "UPDATE dm SET age = 64 WHERE age = 63"]);
        // The old rows in new bytes, then the correction, and then a step back.
        for (text, status, sum) in [
            (&*DM.replace('\n', "\r\n"), "unchanged", "193"),
            (&corrected, "unchanged", "193"),
            (DM, "changed", "192"),
        ] {
            assert_eq!(deliver(text), (format!("dm,{status}"), sum.into()), "{text:?}");
        }
        cli.ok(&["verify", "--strict"]);
    }
}

#[test]
fn other_options_read_a_file_anew_and_a_key_is_checked_at_once() {
    let cli = delivered();
    assert_says(cli.fails(1, &["sync", "in", "--by", "usubjid"]), &["ae.csv", "01"]);
    assert_says(cli.fails(1, &["sync", "in", "--by", "usubjid", "--by", "aeseq"]), &["two keys"]);
    sync(&cli, &[]);
    assert_eq!(sync(&cli, &["--all-text"]), ["ae,changed", "dm,changed"]);
}
