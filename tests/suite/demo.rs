//! The demo's scripts: on its generated study, in DuckDB, and on the CDISC pilot study.

use crate::pilot::{data, labels};
use crate::support::{Cli, DuckDb, assert_says, contents, repository};

#[test]
fn the_demo_tells_its_story_and_overwrites_nothing() {
    let cli = Cli::empty();
    let run = cli.ok(&["demo", "--format", "csv"]);
    // As DuckDB computes them from the same scripts.
    assert_says(
        run.out,
        &[
            "57,57,3",
            "update_preimage,01-701-1015,1.0,MILD",
            "Placebo,MILD,15,15,24,23",
            "Placebo,SEVERE,2,3,3,4",
            "update,01-701-1015,1.0,ASEV,MILD,SEVERE",
        ],
    );
    assert_says(run.err, &["Committed snapshot 8 (Data Manager): DQ-042"]);
    assert_says(cli.fails(1, &["demo", "lake-demo"]), &["not an empty folder"]);
    assert_says(cli.ok(&["demo"]).err, &["lake-demo-2"]);

    cli.ok(&["init"]);
    std::fs::create_dir(cli.path("transfer")).unwrap();
    for script in contents(&cli.path("lake-demo/sql")).keys() {
        cli.ok(&["sql", "-f", &format!("lake-demo/sql/{}", script.display())]);
    }
    let summary = |lake| cli.csv(&["--lake", lake, "sql", "FROM results.teae_summary"]);
    assert_eq!(summary("study"), summary("lake-demo"));
}

#[test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
fn the_demo_scripts_give_the_same_tables_in_duckdb() {
    let cli = Cli::empty();
    cli.ok(&["demo", "ours"]);
    std::fs::create_dir_all(cli.path("theirs/transfer")).unwrap();
    let (mut ours, mut theirs) =
        (DuckDb::attach(cli.path("ours")), DuckDb::attach(cli.path("theirs")));
    for script in contents(&cli.path("ours/sql")).into_values() {
        // DuckDB tells a file's format from the pattern.
        theirs.rows(&str::from_utf8(&script).unwrap().replace(".*'", ".parquet'"));
    }
    for table in
        ["bronze.dm", "silver.dm", "silver.ae", "gold.adsl", "gold.adae", "results.teae_summary"]
    {
        for id in [6, 8] {
            let query = format!("FROM {table} AT (VERSION => {id}) ORDER BY ALL");
            assert_eq!(ours.cells(&query), theirs.cells(&query), "{query}");
        }
    }
}

/// Runs all the scripts but the first, which generates a transfer, on the real one.
fn pilot_flow() -> Cli {
    pilot_flow_to(9)
}

/// The same up to the script with this number, which is that of its snapshot.
fn pilot_flow_to(last: usize) -> Cli {
    let cli = Cli::with_lake("");
    for domain in ["dm", "ds", "ex", "ae"] {
        cli.write(
            &format!("transfer/{domain}.xpt"),
            std::fs::read(data(&format!("{domain}.xpt"))).unwrap(),
        );
    }
    let scripts = repository().join("crates/lake-cli/demo");
    for script in contents(&scripts).keys().skip(1).take(last) {
        cli.ok(&["sql", "-f", scripts.join(script).to_str().unwrap()]);
    }
    cli
}

/// The expected values are those published with the data.
#[test]
#[cfg_attr(not(has_pilot_data), ignore = "needs LAKE_PILOT_DATA")]
fn the_clinical_flow_gives_the_published_values() {
    let cli = pilot_flow();
    let at = |snapshot: i64, sql: &str| {
        cli.csv(&["--at", &snapshot.to_string(), "sql", sql]).split_off(1)
    };
    let (manager, programmer) = ("Data Manager", "Statistical Programmer");
    assert_eq!(
        at(8, "SELECT author FROM snapshots()"),
        [
            manager,
            manager,
            manager,
            manager,
            programmer,
            programmer,
            "Statistician",
            programmer,
            manager
        ]
    );
    assert_eq!(cli.csv(&["log"]).len(), 1 + 9);
    assert_eq!(at(0, "SELECT commit_message FROM snapshots()"), ["Create lake"]);
    assert_eq!(
        at(
            1,
            "SELECT schema_name FROM information_schema.schemata WHERE schema_name <> 'main' ORDER BY 1"
        ),
        ["bronze", "gold", "results", "silver"]
    );

    let label_counts = |snapshot, schema| {
        at(
            snapshot,
            &format!(
                "SELECT table_name, count(comment) FROM duckdb_columns() WHERE schema_name = '{schema}' GROUP BY 1 ORDER BY 1"
            ),
        )
    };
    assert_eq!(label_counts(2, "bronze"), ["ae,35", "dm,28", "ds,13", "ex,17"]);
    assert_eq!(label_counts(3, "silver"), ["ae,35", "dm,28", "ds,13", "ex,17"]);
    assert_eq!(label_counts(4, "gold"), ["adsl,45"]);
    assert_eq!(label_counts(5, "gold"), ["adae,94", "adsl,45"]);
    assert_eq!(label_counts(6, "results"), ["teae_summary,2"]);
    assert_eq!(label_counts(8, "gold"), ["adae,96", "adsl,47"]);
    assert_eq!(labels(&cli, "gold.adae").len(), 96);
    assert_eq!(
        at(
            2,
            "SELECT column_name, comment FROM duckdb_columns() WHERE table_name = 'dm' ORDER BY 1 LIMIT 5"
        ),
        [
            "ACTARM,Description of Actual Arm",
            "ACTARMCD,Actual Arm Code",
            "ACTARMUD,Description of Unplanned Actual Arm",
            "AGE,Age",
            "AGEU,Age Units"
        ]
    );
    assert!(labels(&cli, "silver.dm").contains(&("AGE".into(), Some("Age".into()))));
    assert_eq!(
        at(
            2,
            "SELECT count(*) FILTER (DTHDTC = ''), count(*) FILTER (DTHDTC <> '') FROM bronze.dm"
        ),
        ["303,3"]
    );
    assert_eq!(
        at(3, "SELECT count(*) FILTER (DTHDTC IS NULL), count(DTHDTC) FROM silver.dm"),
        ["303,3"]
    );

    assert_eq!(at(4, "SELECT count(*), count(*) FILTER (SAFFL = 'Y') FROM gold.adsl"), ["306,254"]);
    assert_eq!(
        at(4, "SELECT EOSSTT, count(*) FROM gold.adsl GROUP BY 1 ORDER BY 1"),
        ["COMPLETED,110", "DISCONTINUED,144", ",52"]
    );
    assert_eq!(
        at(
            4,
            "SELECT USUBJID, TRT01A, TRTSDT, TRTDURD, SAFFL, EOSSTT, AGEGR1 FROM gold.adsl ORDER BY 1 LIMIT 5"
        ),
        [
            "01-701-1015,Placebo,2014-01-02,182,Y,COMPLETED,18-64",
            "01-701-1023,Placebo,2012-08-05,28,Y,DISCONTINUED,18-64",
            "01-701-1028,Xanomeline High Dose,2013-07-19,180,Y,COMPLETED,>64",
            "01-701-1033,Xanomeline Low Dose,2014-03-18,14,Y,DISCONTINUED,>64",
            "01-701-1034,Xanomeline High Dose,2014-07-01,183,Y,COMPLETED,>64",
        ]
    );
    assert_eq!(
        at(
            5,
            "SELECT count(*), count_if(TRTEMFL = 'Y'), count_if(AOCCPFL = 'Y'), count_if(ASTDTF = 'D'), count_if(ASTDTF = 'M') FROM gold.adae"
        ),
        ["1191,1122,779,15,11"]
    );
    assert_eq!(
        at(
            5,
            "SELECT USUBJID, AEDECOD, ASTDT, ASTDTF, ASEV, AOCCPFL FROM gold.adae WHERE TRTEMFL = 'Y' ORDER BY USUBJID, ASTDT, AESEQ LIMIT 5"
        ),
        [
            "01-701-1015,APPLICATION SITE ERYTHEMA,2014-01-03,,MILD,Y",
            "01-701-1015,APPLICATION SITE PRURITUS,2014-01-03,,MILD,Y",
            "01-701-1015,DIARRHOEA,2014-01-09,,MILD,Y",
            "01-701-1023,ERYTHEMA,2012-08-07,,MILD,Y",
            "01-701-1023,ERYTHEMA,2012-08-07,,MODERATE,",
        ]
    );

    // The percentages are published with three digits.
    let summary = "SELECT * REPLACE (round(pct_subjects, if(pct_subjects < 10, 2, 1)) AS pct_subjects) FROM results.teae_summary";
    let mut expected = [
        "Placebo,MILD,58,210,86,67.4",
        "Placebo,MODERATE,25,65,86,29.1",
        "Placebo,SEVERE,5,6,86,5.81",
        "Xanomeline High Dose,MILD,64,286,72,88.9",
        "Xanomeline High Dose,MODERATE,46,118,72,63.9",
        "Xanomeline High Dose,SEVERE,8,10,72,11.1",
        "Xanomeline Low Dose,MILD,64,232,96,66.7",
        "Xanomeline Low Dose,MODERATE,58,170,96,60.4",
        "Xanomeline Low Dose,SEVERE,16,25,96,16.7",
    ];
    assert_eq!(at(6, summary), expected);
    assert_eq!(at(6, "SELECT count(*) FROM silver.ae ANTI JOIN gold.adsl USING (USUBJID)"), ["0"]);
    assert_eq!(
        at(7, "SELECT AGEGR2N, AGEGR2, count(*) FROM gold.adsl GROUP BY ALL ORDER BY 1"),
        ["1,<65,42", "2,65-80,172", "3,>80,92"]
    );

    (expected[0], expected[2]) = ("Placebo,MILD,58,209,86,67.4", "Placebo,SEVERE,6,7,86,6.98");
    assert_eq!(at(8, summary), expected);
    assert_eq!(
        at(8, "SELECT change_type, USUBJID, AESEQ, AESEV FROM table_changes('silver.ae', 8, 8)"),
        ["update_preimage,01-701-1015,1.0,MILD", "update_postimage,01-701-1015,1.0,SEVERE"]
    );
    assert_eq!(cli.csv(&["changes", "silver.ae", "--from", "8", "--to", "8"]).len(), 1 + 2);
    let log = cli.csv(&["log", "gold.adae"]);
    assert_eq!(log[1..].iter().map(|line| &line[..2]).collect::<Vec<_>>(), ["5,", "8,"]);
    let severity = "SELECT ASEV FROM gold.adae WHERE USUBJID = '01-701-1015' AND AESEQ = 1";
    assert_eq!([at(5, severity), at(8, severity)], [["MILD"], ["SEVERE"]]);
}

/// What a flush finds inlined is published too.
#[test]
#[cfg_attr(not(has_pilot_data), ignore = "needs LAKE_PILOT_DATA")]
#[cfg_attr(all(has_pilot_data, not(has_duckdb)), ignore = "needs DuckDB")]
fn the_clinical_flows_flush_reports_nine_rows_and_one() {
    let cli = pilot_flow();
    let feed = || cli.csv(&["changes", "silver.ae", "--from", "8"]);
    let before = feed();
    cli.ok(&["backup", "copy"]);
    let sql = "FROM ducklake_flush_inlined_data('lake') ORDER BY ALL";
    assert_eq!(
        DuckDb::attach(cli.path("copy")).rows(sql),
        ["results|teae_summary|9", "silver|ae|1"]
    );
    assert_eq!(cli.csv(&["sql", sql])[1..], ["results,teae_summary,9", "silver,ae,1"]);
    assert_eq!(feed(), before);
}

#[test]
#[cfg_attr(not(has_pilot_data), ignore = "needs LAKE_PILOT_DATA")]
fn the_clinical_flow_has_its_lineage_and_is_rebuilt_after_the_correction() {
    let cli = pilot_flow_to(7);
    let first = |args: &[&str]| -> Vec<String> {
        cli.csv(args)[1..].iter().map(|line| line.split(',').next().unwrap().into()).collect()
    };
    let upstream = ["bronze.ae", "bronze.dm", "gold.adae", "gold.adsl", "silver.ae", "silver.dm"];
    let upstream = upstream.map(|table| format!("{table}.USUBJID"));
    let question = ["lineage", "upstream", "results.teae_summary.pct_subjects"];
    assert_eq!(first(&question), upstream);

    cli.write("fix.csv", "USUBJID,AESEQ,AESEV\n01-701-1015,1,SEVERE\n");
    cli.ok(&["apply", "silver.ae", "fix.csv", "--mode", "update", "--by", "USUBJID,AESEQ"]);
    assert_eq!(first(&["rebuild", "--dry-run"]), ["gold.adae", "results.teae_summary"]);
    assert_says(
        cli.ok(&["rebuild", "-m", "DQ-042"]).err,
        &["Rebuilt gold.adae: 1191 rows", "Committed snapshot 9"],
    );

    let moved = "SELECT TRT01A, ASEV, n_subjects, n_events, n_saf, round(pct_subjects, 2) \
                 FROM (FROM results.teae_summary EXCEPT FROM results.teae_summary AT (VERSION => 6)) ORDER BY 2";
    assert_eq!(
        cli.csv(&["sql", moved])[1..],
        ["Placebo,MILD,58,209,86,67.44", "Placebo,SEVERE,6,7,86,6.98"]
    );
    assert_eq!(cli.csv(&["sql", "FROM results.teae_summary"]).len(), 1 + 9);
    assert_eq!(first(&["log", "gold.adsl"]), ["4", "7"]);
    assert_eq!(labels(&cli, "gold.adae").iter().filter(|column| column.1.is_some()).count(), 96);
    assert_eq!(first(&question), upstream);
    assert_eq!(first(&["rebuild", "--dry-run"]), [""; 0]);
}
