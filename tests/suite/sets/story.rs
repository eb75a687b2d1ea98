//! Inputs in one lake; a set, its output and its code in another; and a second delivery.

use super::{columns, expire_all, value, write};
use crate::support::deployment::PASSWORD;
use crate::support::{Cli, Deployment, assert_says};

const DERIVE: &str = "
CREATE OR REPLACE TABLE liver_flags AS
SELECT *, ALT_PEAK_XULN > 1 OR AST_PEAK_XULN > 1 AS ELEVATED FROM (
    SELECT USUBJID, AGE, SEX, EXDOSE,
        max(LBORRES / LBORNRHI) FILTER (LBTESTCD = 'ALT') AS ALT_PEAK_XULN,
        max(LBORRES / LBORNRHI) FILTER (LBTESTCD = 'AST') AS AST_PEAK_XULN
    FROM imported.dm JOIN imported.ex USING (USUBJID) JOIN imported.lb USING (USUBJID) GROUP BY ALL)";
const FLAGS: &str = "SELECT count(*) || ' ' || count_if(ELEVATED) FROM liver_flags";

/// Subject n has an ALT of 2n and an AST of n, and the limit is 40: those from 21 on are elevated.
fn deliver(cli: &Cli, subjects: usize) {
    let file = |name: &str, header: &str, row: &dyn Fn(usize) -> String| {
        let rows: Vec<_> = (1..=subjects).map(row).collect();
        cli.write(
            &format!("delivery/{name}.csv"),
            format!("USUBJID,{header}\n{}\n", rows.join("\n")),
        );
    };
    file("ae", "AETERM", &|n| format!("S{n},HEADACHE"));
    file("dm", "AGE,SEX", &|n| format!("S{n},{},F", 30 + n));
    file("ex", "EXDOSE", &|n| format!("S{n},200"));
    file("lb", "LBTESTCD,LBORRES,LBORNRHI", &|n| format!("S{n},ALT,{},40\nS{n},AST,{n},40", 2 * n));
    if subjects > 24 {
        file("vs", "PULSE", &|n| format!("S{n},70"));
    }
}

fn run(on: &str) {
    // A set keeps no password of another lake.
    let cli = Cli::on(on, "").with_variable("PGPASSWORD", PASSWORD);
    let imported = Deployment::new(on, &cli.path("imported"));
    cli.ok(&imported.init());
    let (source, sync) = (
        format!("imported={}", imported.location),
        ["sync", "delivery", "--lake", &imported.location],
    );
    deliver(&cli, 24);
    assert_eq!(cli.csv(&sync)[1..], ["ae,new", "dm,new", "ex,new", "lb,new"]);

    let create = [
        "create",
        "liver",
        "--source",
        &source,
        "--member",
        "imported:*",
        "--member-tag",
        "type=input",
        "--tag",
        "description=Liver safety",
    ];
    let v1 = write(&cli, &create);
    assert_eq!(write(&cli, &create), v1);
    let cited = columns(&cli, &["set", "show", &v1], &["name", "hash", "rows", "tags"]);

    cli.write("sql/derive.sql", DERIVE);
    cli.ok(&["sql", "--set", "liver", "-f", "sql/derive.sql"]);
    let v2 = write(
        &cli,
        &[
            "add",
            "liver",
            "--member",
            "liver_flags",
            "--member-tag",
            "type=output",
            "--code",
            "sql",
        ],
    );
    assert_eq!(value(&cli, &v2, FLAGS), "24 4");

    deliver(&cli, 30);
    assert_eq!(
        cli.csv(&sync)[1..],
        ["ae,changed", "dm,changed", "ex,changed", "lb,changed", "vs,new"]
    );
    assert_eq!(value(&cli, "liver", "SELECT count(*) FROM lb"), "48");
    assert_eq!(
        columns(&cli, &["set", "update", "liver", "--dry-run"], &["name", "status"]),
        [
            "liver_flags unchanged",
            "imported:ae changed",
            "imported:dm changed",
            "imported:ex changed",
            "imported:lb changed",
            "imported:vs new"
        ]
    );
    let stored = (cli.1.stored(), imported.stored());
    let refusal = cli.fails(1, &["set", "update", "liver"]);
    for input in ["dm", "ex", "lb"] {
        assert_says(
            &refusal,
            &[&format!("liver_flags was built from imported:{input} as it was at snapshot 1")],
        );
    }
    assert!(!refusal.contains("imported:ae"), "{refusal}");
    assert_eq!((cli.1.stored(), imported.stored()), stored);

    cli.ok(&["sql", &format!("{}; {DERIVE}", imported.attach("imported"))]);
    assert_says(
        cli.fails(1, &["set", "update", "liver", "--having", "type=output"]),
        &["as it was at snapshot 2"],
    );
    let v3 = write(&cli, &["update", "liver"]);
    assert_eq!(
        columns(&cli, &["set", "log", "liver"], &["version", "citation", "members", "tags"]),
        [(1, &v1, 4), (2, &v2, 5), (3, &v3, 6)]
            .map(|(n, hash, members)| format!("{n} {hash} {members} description=Liver safety"))
    );
    assert_eq!(
        columns(&cli, &["set", "show", "liver"], &["name", "rows", "tags"]),
        [
            "liver_flags 30 type=output",
            "imported:ae 30 type=input",
            "imported:dm 30 type=input",
            "imported:ex 30 type=input",
            "imported:lb 60 type=input",
            "imported:vs 30 type=input",
            "sql/derive.sql null null"
        ]
    );

    cli.ok(&["sql", "--lake", &imported.location, "DELETE FROM lb; DROP TABLE dm; DROP TABLE ex"]);
    cli.ok(&["sql", "DROP TABLE liver_flags"]);
    for lake in [&imported.location, &cli.1.location] {
        assert_says(expire_all(&cli, lake), &["the set liver cites it"]);
        cli.ok(&["verify", "--strict", "--lake", lake]);
    }
    assert_eq!(cli.csv(&["log", "--lake", &imported.location]).len(), 1 + 3);
    assert_eq!(columns(&cli, &["set", "show", &v1[..8]], &["name", "hash", "rows", "tags"]), cited);
    assert_eq!(value(&cli, &v1[..8], "SELECT count(*) || ' ' || sum(AGE) FROM dm"), "24 1020");
    assert_eq!([value(&cli, "liver@v2", FLAGS), value(&cli, &v3, FLAGS)], ["24 4", "30 10"]);
    for (citation, checks) in [(&v1, 4), (&v2, 6), (&v3, 7)] {
        assert_eq!(columns(&cli, &["set", "verify", citation], &["status"]), vec!["ok"; checks]);
    }
    cli.ok(&["set", "export", &v2, "handover"]);
    assert_says(cli.ok(&["set", "verify", "handover", "--lake", "nowhere"]).err, &[&v2]);
}

#[test]
fn on_disk() {
    run("");
}

#[test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
fn on_s3() {
    run("s3");
}

#[test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
fn encrypted_on_s3_with_postgres() {
    run("postgres s3 encrypted");
}
