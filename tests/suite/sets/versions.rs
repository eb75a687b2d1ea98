//! What makes a version, how it is found, and what keeps its data.

use lake_engine::{OpenOptions, SetEdit};

use super::{columns, expire_all, value, write};
use crate::support::{Cli, DuckDb, TestLake, assert_says};

const TABLES: &str = "CREATE TABLE dm AS FROM range(30); CREATE TABLE ae AS FROM range(3)";

#[test]
fn an_equivalent_write_changes_nothing_and_any_other_makes_a_version() {
    let cli = Cli::with_lake(TABLES);
    let mut all = vec![write(
        &cli,
        &["create", "csr", "--member", "dm", "ae", "--tag", "a=1", "--tag", "a=2"],
    )];
    cli.ok(&["sql", "CREATE OR REPLACE TABLE ae AS FROM range(3) ORDER BY 1 DESC"]);
    // Or the first write would put it in the cache.
    cli.ok(&["hash", "ae"]);
    let stored = cli.1.stored();
    for args in [
        &["create", "csr", "--member", "ae", "DM", "main.dm", "--tag", "a=2", "--tag", "a=1"][..],
        &["add", "CSR", "--member", "*"],
        &["update", "csr"],
    ] {
        assert_eq!(write(&cli, args), all[0], "{args:?}");
    }
    assert_says(cli.fails(1, &["set", "create", "csr", "--member", "dm"]), &["already"]);
    assert_eq!(cli.1.stored(), stored);

    cli.write("a.R", "1");
    for (sql, args) in [
        ("", &["add", "csr", "--tag", "a=3"][..]),
        ("", &["add", "csr", "--member", "dm", "--member-tag", "type=input"]),
        ("", &["add", "csr", "--code", "a.R"]),
        ("COMMENT ON COLUMN dm.range IS 'Subject'", &["update", "csr"]),
        (
            "DELETE FROM dm WHERE range = 0; DELETE FROM ae",
            &["update", "csr", "--having", "type=input"],
        ),
        ("", &["remove", "csr", "--tag", "a"]),
        ("", &["remove", "csr", "--member", "ae"]),
    ] {
        cli.ok(&["sql", sql]);
        let citation = write(&cli, args);
        assert!(!all.contains(&citation), "{args:?}");
        all.push(citation);
    }
    assert_eq!(columns(&cli, &["set", "log", "csr"], &["citation"]), all);
    assert_eq!(
        columns(&cli, &["set", "show", "csr@v6"], &["name", "rows"]),
        ["ae 3", "dm 29", "a.R null"]
    );
    assert_eq!(
        columns(&cli, &["set", "list"], &["name", "version", "author"]),
        ["csr 8 Data Manager"]
    );
    assert_says(cli.fails(1, &["set", "remove", "csr", "--member", "dm"]), &["cannot be empty"]);
    cli.ok(&["verify", "--strict"]);
}

#[test]
fn any_unique_prefix_resolves() {
    let cli = Cli::with_lake(TABLES);
    write(&cli, &["create", "csr", "--member", "dm"]);
    // Of 17 hashes, two start alike.
    let all: Vec<_> =
        (0..17).map(|n| write(&cli, &["add", "csr", "--tag", &format!("n={n}")])).collect();
    let shared = all
        .iter()
        .find(|own| all.iter().filter(|other| other[..1] == own[..1]).count() > 1)
        .unwrap();
    assert_says(cli.fails(1, &["set", "show", &shared[..1]]), &["ambiguous", &shared[..8]]);
    for given in [shared[..6].to_owned(), format!("csr@{}", shared[..6].to_uppercase())] {
        assert_says(cli.ok(&["set", "show", &given]).err, &[shared]);
    }
    assert_says(cli.fails(1, &["set", "show", "csr@v99"]), &["no version"]);
    assert_says(cli.fails(1, &["sql", "--set", "crs", "FROM dm"]), &["crs", "csr"]);
    for (member, says) in
        [("dn", "dm"), ("x*", "no table matches"), ("other:dm", "--source other="), ("dm@99", "99")]
    {
        assert_says(cli.fails(1, &["set", "add", "csr", "--member", member]), &[says]);
    }
}

#[test]
fn queries_views_and_exports_read_the_pinned_versions() {
    let cli = Cli::with_lake(&format!("{TABLES}; CREATE VIEW both_ AS FROM dm UNION ALL FROM ae"));
    let citation = write(&cli, &["create", "csr", "--member", "dm"]);
    let hash = cli.csv(&["hash", "dm"]);
    cli.ok(&["sql", "DELETE FROM dm WHERE range > 9; ALTER TABLE dm ADD x INTEGER; ALTER TABLE dm DROP x; INSERT INTO ae VALUES (3)"]);
    assert_eq!(value(&cli, &citation, "SELECT count(*) FROM lake.main.dm"), "30");
    assert_eq!(value(&cli, &citation, "SELECT count(*) FROM both_"), "34");
    assert_eq!(cli.ok(&["sql", "--set", "csr", "FROM dm"]).err, "");
    assert_says(cli.ok(&["sql", "--set", "csr", "FROM both_"]).err, &["warning: ae is no member"]);
    assert_says(cli.fails(1, &["export", "both_", "x.csv", "--set", "csr"]), &["ae is no member"]);
    assert_eq!(cli.csv(&["hash", "dm", "--set", "csr"]), hash);
    cli.ok(&["export", "dm", "dm.csv", "--set", "csr"]);
    assert_eq!(std::fs::read_to_string(cli.path("dm.csv")).unwrap().lines().count(), 31);
    assert_says(cli.fails(2, &["describe", "dm", "--set", "csr"]), &["--set"]);

    write(&cli, &["add", "csr", "--member", "dm@4", "--member-tag", "cut=live"]);
    assert_says(cli.fails(1, &["sql", "--set", "csr", "FROM dm"]), &["ambiguous", "VERSION => 4"]);
    assert_eq!(value(&cli, "csr", "SELECT count(*) FROM dm AT (VERSION => 4)"), "10");
}

#[test]
fn a_member_is_not_changed_through_its_set() {
    let cli = Cli::with_lake(TABLES);
    write(&cli, &["create", "csr", "--member", "dm"]);
    for sql in [
        "DELETE FROM dm",
        "INSERT INTO dm VALUES (1)",
        "UPDATE dm SET range = 1",
        "ALTER TABLE dm ADD x INTEGER",
    ] {
        assert_says(
            cli.fails(1, &["sql", "--set", "csr", sql]),
            &["dm is a member", "without --set"],
        );
    }
    assert_says(
        cli.ok(&["sql", "--set", "csr", "CREATE OR REPLACE TABLE dm AS FROM dm LIMIT 1"]).err,
        &["still read its pinned"],
    );
}

#[test]
fn a_folder_of_code_is_taken_as_it_is_now() {
    let cli = Cli::with_lake(TABLES);
    ["R/a.R", "R/b.R"].iter().for_each(|name| cli.write(name, "1"));
    write(&cli, &["create", "csr", "--member", "dm", "--code", "R"]);
    std::fs::remove_file(cli.path("R/a.R")).unwrap();
    write(&cli, &["update", "csr", "--code", "R"]);
    assert_eq!(columns(&cli, &["set", "show", "csr"], &["name"]), ["dm", "R/b.R"]);
}

#[test]
fn a_release_leaves_the_pins_of_another_lake_with_the_same_citation() {
    let cli = Cli::on("", TABLES);
    let citations = ["one", "two"].map(|lake| {
        cli.ok(&["init", lake]);
        write(
            &cli,
            &["create", "csr", "--lake", lake, "--source", "raw=study", "--member", "raw:dm"],
        )
    });
    assert_eq!(citations[0], citations[1]);
    cli.ok(&["set", "release", "csr", "--lake", "one"]);
    cli.ok(&["sql", "DROP TABLE dm"]);
    expire_all(&cli, "study");
    cli.ok(&["set", "verify", "csr", "--lake", "two"]);
}

#[test]
fn a_citation_survives_compaction_expiry_a_backup_and_a_move_of_both_lakes() {
    let cli = Cli::on("", "CREATE TABLE own AS FROM range(3)");
    cli.ok(&["init", "raw"]);
    cli.ok(&["sql", "--lake", "raw", &format!("{TABLES}; INSERT INTO dm FROM range(30, 60)")]);
    let citation =
        write(&cli, &["create", "csr", "--source", "raw=raw", "--member", "own", "raw:*"]);
    cli.ok(&["sql", "--lake", "raw", "UPDATE dm SET range = 0; DROP TABLE ae; CHECKPOINT"]);
    expire_all(&cli, "raw");
    cli.ok(&["backup", "copy/study"]);
    cli.ok(&["backup", "copy/raw", "--lake", "raw"]);
    ["study", "raw"].iter().for_each(|lake| std::fs::remove_dir_all(cli.path(lake)).unwrap());
    std::fs::rename(cli.path("copy"), cli.path("moved")).unwrap();
    let verify = ["set", "verify", &citation, "--lake", "moved/study"];
    cli.ok(&verify);

    // The set is read without its source, and a member is not.
    std::fs::rename(cli.path("moved/raw"), cli.path("elsewhere")).unwrap();
    assert_eq!(cli.csv(&["set", "show", "csr", "--lake", "moved/study"]).len(), 4);
    assert_eq!(columns(&cli, &verify, &["status"]), ["ok", "failed", "failed"]);
    let sum = ["sql", "--lake", "moved/study", "--set", "csr", "SELECT sum(range) AS n FROM dm"];
    assert_says(cli.fails(1, &sum), &["--source raw=LOCATION"]);
    assert_eq!(cli.csv(&[&sum[..], &["--source", "raw=elsewhere"]].concat()), ["n", "1770"]);
    assert_says(
        cli.fails(1, &[&sum[..], &["--source", "raw=moved/study"]].concat()),
        &["not the lake"],
    );
    cli.ok(&[
        "set",
        "update",
        "csr",
        "--member",
        "own",
        "--lake",
        "moved/study",
        "--source",
        "raw=elsewhere",
    ]);
    cli.ok(&["set", "verify", "csr@v1", "--lake", "moved/study"]);
}

#[test]
fn expiry_spares_a_version_until_it_is_released() {
    let cli = Cli::with_lake(TABLES);
    let citation = write(&cli, &["create", "csr", "--member", "dm"]);
    cli.ok(&["sql", "DROP TABLE dm"]);
    assert_says(cli.ok(&["expire", "--versions", "2"]).err, &["the set csr cites it"]);
    expire_all(&cli, &cli.1.location);
    assert_eq!(columns(&cli, &["set", "list", "--pins"], &["name", "snapshot_id"]), ["csr 2"]);
    cli.ok(&["set", "verify", &citation]);
    cli.ok(&["set", "release", &citation]);
    expire_all(&cli, &cli.1.location);
    assert_says(&columns(&cli, &["set", "verify", &citation], &["problem"])[0], &["is lost"]);
    assert_says(cli.fails(1, &["sql", "--set", "csr", "FROM dm"]), &["is lost"]);
    cli.ok(&["verify", "--strict"]);
}

#[test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
fn what_duckdbs_expiry_removes_is_reported_as_lost() {
    let cli = Cli::with_lake(TABLES);
    let citation = write(&cli, &["create", "csr", "--member", "dm"]);
    DuckDb::on(&cli.1).rows(
        "INSERT INTO dm FROM range(20); CALL ducklake_expire_snapshots('lake', versions => [2])",
    );
    let run = cli.run(&["set", "verify", &citation, "--format", "csv"]);
    assert_eq!(run.code, 1);
    assert_says(run.out, &["dm,failed", "is lost"]);
}

#[tokio::test]
async fn a_source_that_takes_no_pin_is_cited_with_a_warning() {
    let (own, source) = (TestLake::on("", "").await, TestLake::on("", TABLES).await);
    source.catalog().execute_batch("CREATE TRIGGER no_writes BEFORE INSERT ON lake_chain BEGIN SELECT raise(ABORT, 'denied'); END").unwrap();
    let (sets, edit) = (
        own.lake.sets().source("raw", &source.deployment.location),
        SetEdit::new().member("raw:dm"),
    );
    let written = sets.create("csr", &edit).await.unwrap();
    assert_says(&written.warnings[0], &["no pin was written into raw", "denied"]);

    // The same write again pins it, and makes no version.
    source.catalog().execute_batch("DROP TRIGGER no_writes").unwrap();
    let again = sets.create("csr", &edit).await.unwrap();
    assert_eq!((again.is_new, again.warnings.len()), (false, 0));
    assert_eq!(source.lake.sets().pins().await.unwrap()[0].citation, written.set.citation);
}

#[tokio::test(flavor = "multi_thread")]
async fn writers_that_race_each_get_a_version() {
    let test = TestLake::new(TABLES).await;
    test.lake.sets().create("csr", &SetEdit::new().member("dm")).await.unwrap();
    let writers = (0..4).map(|n| {
        let location = test.deployment.location.clone();
        tokio::spawn(async move {
            let lake = OpenOptions::new().open(location).await?;
            lake.sets().add("csr", &SetEdit::new().tag(format!("writer{n}"), "yes")).await
        })
    });
    for written in futures::future::join_all(writers).await {
        written.unwrap().unwrap();
    }
    let latest = test.lake.sets().get("csr").await.unwrap();
    assert_eq!((latest.version, latest.tags().len()), (5, 4));
}

#[test]
fn a_set_whose_data_or_record_was_edited_does_not_verify() {
    let cli = Cli::on("", TABLES);
    let citation = write(&cli, &["create", "csr", "--member", "*", "--tag", "cut=final"]);
    cli.1.in_catalog("UPDATE ducklake_inlined_data_2_2 SET range = 7 WHERE range = 1");
    assert_eq!(
        columns(&cli, &["set", "verify", &citation], &["name", "status"]),
        ["ae failed", "dm ok"]
    );
    assert_says(cli.fails(1, &["set", "export", "csr", "out"]), &["ae is not what the set cites"]);
    assert!(!cli.path("out").exists());
    cli.1.in_catalog("UPDATE lake_set SET document = replace(document, 'final', 'draft')");
    assert_says(cli.fails(1, &["set", "show", "csr"]), &["no longer has the citation"]);
}
