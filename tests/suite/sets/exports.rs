//! A version as a folder that stands alone.

use std::process::Command;

use lake_engine::{SetEdit, verify_set_export};

use super::{columns, write};
use crate::support::{Cli, TestLake, VALUES, assert_says, contents, copy_folder, quoted};

fn exported() -> (Cli, String) {
    let cli = Cli::with_lake(
        "CREATE TABLE dm AS FROM range(30); COMMENT ON COLUMN dm.range IS 'Subject'; COMMENT ON TABLE dm IS 'Demographics';
         CREATE TABLE \"../odd name\" (x INTEGER); CREATE VIEW v AS SELECT count(*) AS n FROM dm",
    );
    cli.write("R/derive.R", "flags <- 1\n");
    let citation = write(&cli, &["create", "csr", "--member", "*", "v", "--code", "R"]);
    cli.ok(&["sql", "DELETE FROM dm; COMMENT ON COLUMN dm.range IS 'Other'"]);
    cli.ok(&["set", "export", "csr", "out"]);
    (cli, citation)
}

#[test]
fn it_has_the_data_with_labels_the_code_and_checksums() {
    let (cli, citation) = exported();
    let files = contents(&cli.path("out"));
    assert_eq!(
        Vec::from_iter(files.keys().map(|path| path.to_str().unwrap())),
        [
            "SHA256SUMS",
            "code/R/derive.R",
            "data/main.%2E%2E%2Fodd%20name.parquet",
            "data/main.dm.parquet",
            "data/main.v.parquet",
            "manifest.json"
        ]
    );
    if cfg!(target_os = "linux") {
        let run = Cli::finish(
            Command::new("sha256sum").args(["--check", "SHA256SUMS"]).current_dir(cli.path("out")),
        );
        assert_eq!((run.code, run.out.lines().count()), (0, 5));
    }
    assert_says(cli.ok(&["set", "verify", "out", "--lake", "nowhere"]).err, &[&citation]);
    cli.ok(&["import", "out/data/main.dm.parquet", "--into", "back"]);
    assert_eq!(cli.csv(&["describe", "back"])[1], "range,BIGINT,Subject,true,");
    assert_eq!(cli.csv(&["hash", "back"]), cli.csv(&["hash", "dm", "--at", "1"]));
    assert_says(cli.fails(1, &["set", "export", "csr", "out"]), &["there already"]);
    assert_eq!(contents(&cli.path("out")), files);
}

#[test]
fn any_change_to_it_is_named_even_with_new_checksums() {
    let (cli, _) = exported();
    cli.ok(&["sql", "COPY (FROM range(30)) TO 'unlabelled.parquet'; COPY (FROM range(1, 31)) TO 'other.parquet'"]);
    let read = |name: &str| std::fs::read(cli.path(name)).unwrap();
    for (index, (file, bytes, name, says)) in [
        ("data/main.dm.parquet", Some(read("other.parquet")), "dm", "content has changed"),
        ("data/main.dm.parquet", Some(read("unlabelled.parquet")), "dm", "labels have changed"),
        ("data/main.dm.parquet", Some(b"PAR1".into()), "dm", "main.dm.parquet"),
        ("data/main.dm.parquet", None, "data/main.dm.parquet", "is missing"),
        ("code/R/derive.R", Some(b"flags <- 0\n".into()), "R/derive.R", "was changed"),
        ("code/more.R", Some(Vec::new()), "code/more.R", "no part of the set"),
        ("SHA256SUMS", None, "manifest.json", "does not list it"),
    ]
    .into_iter()
    .enumerate()
    {
        let copy = format!("copy{index}");
        copy_folder(&cli.path("out"), &cli.path(&copy));
        match bytes {
            Some(bytes) => cli.write(&format!("{copy}/{file}"), bytes),
            None => std::fs::remove_file(cli.path(&copy).join(file)).unwrap(),
        }
        assert_eq!(cli.run(&["set", "verify", &copy]).code, 1);
        let found = columns(&cli, &["set", "verify", &copy], &["name", "problem"]);
        assert!(
            found.iter().any(|line| line.starts_with(&format!("{name} ")) && line.contains(says)),
            "{file}: {found:?}"
        );
    }
    let manifest = String::from_utf8(read("out/manifest.json")).unwrap();
    for (old, new, says) in [
        ("\"csr\"", "\"other\"", "no longer has the citation"),
        ("\"format\": 1", "\"format\": 2", "upgrade lake"),
        ("{", "[", "damaged"),
    ] {
        cli.write("out/manifest.json", manifest.replacen(old, new, 1));
        assert_says(cli.fails(1, &["set", "verify", "out"]), &[says]);
    }
    cli.write("out/manifest.json", manifest.replace("data/main.dm", "../other"));
    assert_says(
        columns(&cli, &["set", "verify", "out"], &["problem"]).join("\n"),
        &["leads out of the folder"],
    );
}

#[tokio::test]
async fn every_type_keeps_its_hash() {
    let (test, mut sql) = (TestLake::new("").await, "BEGIN;".to_owned());
    for (index, (of, values)) in VALUES.iter().enumerate() {
        let rows: Vec<_> = values.iter().map(|value| format!("({})", quoted(value))).collect();
        sql += &format!(
            "CREATE TABLE t{index} (v {of}); INSERT INTO t{index} VALUES {}, (NULL);",
            rows.join(", ")
        );
    }
    test.run(&(sql + "COMMIT")).await;
    let set = test.lake.sets().create("all", &SetEdit::new().member("*")).await.unwrap().set;
    let error =
        test.lake.sets().open("all").await.unwrap().export(test.path("out")).await.unwrap_err();
    assert_says(error, &["does not fit the type DECIMAL(38,0)"]);
    // All but the integers of 39 digits.
    test.run("UPDATE t5 SET v = v // 10; UPDATE t10 SET v = v // 10").await;
    let (first, set) = (set, test.lake.sets().update("all", &SetEdit::new()).await.unwrap().set);
    assert_ne!(first.citation, set.citation);
    test.lake.sets().open("all").await.unwrap().export(test.path("out")).await.unwrap();
    let (citation, checks) = verify_set_export(test.path("out")).await.unwrap();
    assert_eq!((citation, checks.len()), (set.citation, VALUES.len()));
    assert!(checks.iter().all(|check| check.problem.is_none()), "{checks:?}");
}
