//! Real processes that are killed, interrupted, or short of space.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use lake_engine::Lake;

use crate::support::{
    Cli, Random, SIZES, assert_says, cells, contents, lines, repository, setting,
};

/// Two-table transactions, each with its number as its message, and maintenance between them.
fn script(first: usize) -> String {
    let transaction = |n: usize| {
        let rows = format!("SELECT {n} FROM range({})", SIZES[n % 2]);
        let maintenance = if n % 3 == 2 { "CHECKPOINT;" } else { "" };
        format!(
            "BEGIN; CALL set_commit_message('Writer', '{n}'); INSERT INTO a {rows}; INSERT INTO b {rows};
             UPDATE total SET n = n + {}; COMMIT; {maintenance}",
            SIZES[n % 2]
        )
    };
    (first..first + 100).map(transaction).collect()
}

#[tokio::test]
async fn a_kill_loses_no_acknowledged_commit_and_leaves_no_half_one() {
    let cli = Cli::with_lake(
        "CREATE TABLE a (n INTEGER); CREATE TABLE b (n INTEGER); CREATE TABLE total AS SELECT 0 AS n;
         CALL set_option('expire_older_than', '0 seconds'); CALL set_option('delete_older_than', '0 seconds')",
    );
    let (mut random, mut next) = (Random::new(setting("LAKE_SEED", 1)), 0);
    for _ in 0..setting("LAKE_KILLS", 200) {
        let mut child =
            cli.command(&["sql", &script(next)]).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let (first, started) = (std::time::Instant::now(), said.next());
        // Up to three times as long as the first statements took, however fast this machine is.
        std::thread::sleep(first.elapsed().mul_f64(random.below(3000) as f64 / 1000.0));
        child.kill().unwrap();
        child.wait().unwrap();
        let said: Vec<_> = started.into_iter().chain(said).collect();
        assert!(!said.iter().any(|line| line.starts_with("error")), "{said:?}");
        let acknowledged =
            said.iter().filter_map(|line| line.split_once("(Writer): ")?.1.parse::<usize>().ok());
        let least = acknowledged.max().map_or(next, |last| last + 1);

        let sql = "SELECT count(DISTINCT n), count(*), sum(n) FROM a UNION ALL SELECT count(DISTINCT n), count(*), sum(n) FROM b
                   UNION ALL SELECT count(*), min(n), 0 FROM total";
        let found = lines(
            cells(Lake::open(cli.path("study")).await.unwrap().latest().query(sql).await.unwrap())
                .await,
        );
        next = found[0].split('|').next().unwrap().parse().unwrap();
        assert!(
            (least..=least + 1).contains(&next),
            "{least} were acknowledged, and {next} are there"
        );
        let (rows, sum) =
            (0..next).fold((0, 0), |(rows, sum), n| (rows + SIZES[n % 2], sum + n * SIZES[n % 2]));
        let whole = if next == 0 { "0|0|NULL".into() } else { format!("{next}|{rows}|{sum}") };
        assert_eq!(found, [whole.clone(), whole, format!("1|{rows}|0")]);
    }
    // Nor does it leave a file that maintenance cannot remove.
    cli.ok(&["sql", "CHECKPOINT; CHECKPOINT"]);
    assert_eq!(contents(&cli.path("study/data")).len(), 3);
}

#[test]
fn an_interrupt_rolls_back_and_removes_the_files() {
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let cli = Cli::with_lake("CREATE TABLE t (n BIGINT)");
        let sql =
            "BEGIN; INSERT INTO t FROM range(30); INSERT INTO t FROM range(1000000000000); COMMIT";
        let child = cli.command(&["sql", sql]).stderr(Stdio::piped()).spawn().unwrap();
        // One file is whole, and the other has begun.
        while cli.path("study/data/main/t").read_dir().map_or(0, Iterator::count) < 2 {
            std::thread::sleep(Duration::from_millis(20));
        }
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{signal} {}", child.id())])
                .status()
                .unwrap()
                .success()
        );
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(code));
        assert_says(String::from_utf8(output.stderr).unwrap(), &["rolled back"]);
        assert_eq!((contents(&cli.path("study/data")).len(), cli.csv(&["log"]).len()), (0, 1 + 2));
    }
}

#[test]
fn a_write_that_finds_no_space_leaves_nothing() {
    let cli = Cli::with_lake("CREATE TABLE t (s VARCHAR)");
    for (sql, says) in [
        ("INSERT INTO t SELECT md5(range::VARCHAR) FROM range(30000)", "cannot write"),
        (
            "BEGIN; INSERT INTO t FROM range(30); INSERT INTO t VALUES (repeat('x', 1000000)); COMMIT",
            "the catalog",
        ),
    ] {
        let limited = [
            "-c",
            "trap '' XFSZ; ulimit -f 400; exec \"$@\"",
            "sh",
            env!("CARGO_BIN_EXE_lake-under-test"),
            "--lake",
            "study",
            "sql",
            sql,
        ];
        let run = Cli::finish(Command::new("sh").args(limited).current_dir(cli.path("")));
        assert_eq!(run.code, 1, "{}", run.err);
        assert_says(run.err, &[says]);
        assert_eq!((contents(&cli.path("study/data")).len(), cli.csv(&["log"]).len()), (0, 1 + 2));
    }
    cli.ok(&["sql", "INSERT INTO t FROM range(30)"]);
}

/// A loss of power keeps just what was synced.
#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn files_and_folders_are_synced_before_the_catalog_and_that_before_the_confirmation() {
    let (cli, source) = (Cli::with_lake(""), repository().join("tests/suite/support/syncs.c"));
    assert!(
        Command::new("cc")
            .args(["-shared", "-fPIC", "-o"])
            .args([cli.path("syncs.so"), source])
            .status()
            .unwrap()
            .success()
    );
    for sql in [
        "CREATE TABLE t PARTITIONED BY (part) AS SELECT range AS id, 1 AS part FROM range(60)",
        "UPDATE t SET id = -id WHERE id < 30",
        "CALL merge_adjacent_files()",
    ] {
        let (data, before) = (cli.path("study/data"), contents(&cli.path("study/data")));
        let run = Cli::finish(cli.command(&["sql", sql]).env("LD_PRELOAD", cli.path("syncs.so")));
        let (until_confirmed, _) = run.err.split_once("Committed snapshot").unwrap();
        let (until_catalog, _) = until_confirmed.split_once("catalog.sqlite-wal\n").unwrap();
        let new: Vec<_> = contents(&data)
            .into_keys()
            .filter(|file| !before.contains_key(file))
            .map(|file| data.join(file))
            .collect();
        assert!(!new.is_empty());
        for path in
            new.iter().flat_map(|file| file.ancestors().take_while(|path| path.starts_with(&data)))
        {
            assert_says(until_catalog, &[&format!("synced {}\n", path.display())]);
        }
    }
}

#[test]
fn a_missing_file_fails_every_scan_and_all_maintenance_by_its_name() {
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(30); INSERT INTO t FROM range(30, 60)");
    let (name, _) = contents(&cli.path("study/data")).pop_last().unwrap();
    std::fs::remove_file(cli.path("study/data").join(&name)).unwrap();
    let before = contents(&cli.path("study"));
    for sql in ["SELECT count(*) FROM t", "SELECT max(range) FROM t", "DELETE FROM t", "CHECKPOINT"]
    {
        assert_says(cli.fails(1, &["sql", sql]), &[name.to_str().unwrap(), "missing"]);
    }
    assert_eq!(contents(&cli.path("study")), before);
}

#[test]
fn the_temporary_tables_of_a_killed_process_go_with_the_next_ones() {
    let cli = Cli::with_lake("");
    std::fs::create_dir(cli.path("temp")).unwrap();
    let folders = || {
        cli.path("temp").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>()
    };
    let command = |sql| {
        let mut command = cli.command(&["sql", sql]);
        command.env("TMPDIR", cli.path("temp")).stdout(Stdio::piped());
        command
    };
    let mut child = command(
        "CREATE TEMP TABLE t AS SELECT 1; FROM t; FROM range(100000000000000) WHERE range % 7 = 8",
    )
    .spawn()
    .unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    std::fs::File::open(&folders()[0])
        .unwrap()
        .set_modified(std::time::SystemTime::UNIX_EPOCH)
        .unwrap();
    Cli::finish(&mut command("CREATE TEMP TABLE t AS SELECT 1"));
    let while_alive = folders().len();
    child.kill().unwrap();
    child.wait().unwrap();
    Cli::finish(&mut command("CREATE TEMP TABLE t AS SELECT 1"));
    assert_eq!((while_alive, folders().len()), (1, 0));
}
