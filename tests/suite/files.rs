//! Import, export, `COPY` and files in queries.

mod declared;
mod second_opinions;

use lake_engine::OpenOptions;

use crate::support::{Cli, TestLake, assert_says, contents};

const CSV: &str =
    "ID,code,note,seen\n1,007,\"a,\"\"b\"\"\nc\",2024-01-02\n2,010,\"\",\n3,,=1+1,2024-02-29\n";

#[test]
fn csv_and_parquet_come_back_as_they_went_in() {
    let cli = Cli::with_lake("");
    cli.write("in/My Data.CSV", CSV);
    assert_says(
        cli.ok(&["import", "in/*.CSV", "--schema", "raw"]).err,
        &["into raw.\"my data\": 3 rows", "Committed snapshot 1"],
    );
    assert_eq!(
        cli.csv(&["describe", "raw.my data"])[1..],
        ["ID,BIGINT,,true,", "code,VARCHAR,,true,", "note,VARCHAR,,true,", "seen,DATE,,true,"]
    );
    cli.ok(&["export", "raw.my data", "out.parquet"]);
    cli.ok(&["import", "out.parquet", "--into", "again"]);
    cli.ok(&["--read-only", "export", "again", "out.csv"]);
    assert_eq!(std::fs::read_to_string(cli.path("out.csv")).unwrap(), CSV);
}

#[test]
fn import_creates_appends_and_replaces() {
    let cli = Cli::with_lake("");
    cli.write("t.csv", "id,dose\n1,a\n");
    cli.write("more.csv", "DOSE,id\n1.10,2\n");
    cli.ok(&["import", "t.csv"]);
    assert_says(cli.fails(1, &["import", "t.csv"]), &["already exists", "--mode"]);
    cli.ok(&["import", "more.csv", "--into", "t", "--mode", "append"]);
    assert_eq!(cli.csv(&["sql", "FROM t"]), ["id,dose", "1,a", "2,1.10"]);
    cli.ok(&["import", "t.csv", "more.csv", "--into", "t", "--mode", "replace"]);
    assert_eq!(
        cli.csv(&["sql", "SELECT id, snapshot_id FROM t"]),
        ["id,snapshot_id", "1,3", "2,3"]
    );
}

#[test]
fn an_import_that_would_lose_something_loads_nothing() {
    let cli = Cli::with_lake(
        "CREATE TABLE t (id INTEGER, day DATE); COPY (SELECT 2.5::DOUBLE AS id) TO 'half.parquet'",
    );
    cli.write("good.csv", format!("id\n{}", "1\n".repeat(30)));
    cli.write("half.csv", "id\n1\n2.5\n");
    cli.write("site.csv", "id\n007\n");
    cli.write("thousands.csv", "id;day\n1.000;2024-01-02\n");
    cli.write("noon.csv", "day\n2024-01-02 12:00\n");
    cli.write("extra.csv", "id,dya\n1,x\n");
    cli.write("cut.csv", "id,day\n1,2024-01-02\n2");
    let parquet = std::fs::read(cli.path("half.parquet")).unwrap();
    cli.write("cut.parquet", &parquet[..parquet.len() - 20]);
    cli.write("cut.csv.gz", [0x1f, 0x8b, 8, 0]);
    cli.write("t.docx", "x");
    for (file, parts) in [
        ("half.csv", &["half.csv", "line 3, column id", "'2.5'"][..]),
        ("half.parquet", &["2.5 would change"]),
        ("site.csv", &["line 2, column id", "'007'"]),
        ("thousands.csv", &["1.000 may stand between thousands"]),
        ("noon.csv", &["line 2", "DATE"]),
        ("extra.csv", &["extra.csv", "does not have: dya", "it lacks day"]),
        ("cut.csv", &["cut.csv", "line 3", "cut short"]),
        ("cut.parquet", &["cut.parquet", "cut short"]),
        ("cut.csv.gz", &["cut.csv.gz", "cut short"]),
        ("t.docx", &["no known format"]),
        ("none*.csv", &["no file matches"]),
    ] {
        assert_says(
            cli.fails(1, &["import", "good.csv", file, "--into", "t", "--mode", "append"]),
            parts,
        );
    }
    assert_says(
        cli.fails(2, &["import", "half.csv", "half.parquet", "--mode", "replace"]),
        &["would both become half"],
    );
    assert_eq!(cli.csv(&["log"]).len(), 3);
    assert!(contents(&cli.path("study/data")).is_empty());
}

#[test]
fn files_are_read_and_written_in_sql() {
    let cli = Cli::with_lake("");
    cli.ok(&["--at", "0", "sql", "COPY (SELECT range AS N, 'x' AS s FROM range(2)) TO 'a1.txt' (FORMAT csv, DELIMITER ';', HEADER false)"]);
    assert_eq!(std::fs::read_to_string(cli.path("a1.txt")).unwrap(), "0;x\n1;x\n");
    cli.write("a2.txt", "2;y\n");
    cli.ok(&["sql", "COPY (FROM read_csv('a?.txt', header = false, delim => ';') f(N, s)) TO 'all.parquet' (COMPRESSION zstd)"]);
    assert_eq!(cli.csv(&["sql", r#"SELECT "all".n FROM 'all.parquet' WHERE s = 'y'"#]), ["N", "2"]);
    assert_says(
        cli.fails(1, &["sql", "FROM read_parquet('all.parquet', hive = true)"]),
        &["no argument named hive"],
    );
}

#[test]
fn a_failed_export_harms_no_file() {
    let cli = Cli::with_lake("CREATE TABLE t AS FROM range(30)");
    cli.write("keep.csv", "old");
    let before = contents(&cli.path(""));
    let data_file = cli.csv(&["files", "t"])[1].split(',').next().unwrap().to_owned();
    assert_says(cli.fails(1, &["export", "t", &data_file]), &["belongs to the lake itself"]);
    assert_says(
        cli.fails(1, &["sql", "COPY t TO 'study/catalog.sqlite' (FORMAT csv)"]),
        &["belongs to the lake itself"],
    );
    assert_says(cli.fails(1, &["export", "t", "no/such.csv"]), &["there is no folder no"]);
    cli.fails(1, &["sql", "COPY (SELECT CAST(range AS SMALLINT) FROM range(40000)) TO 'keep.csv'"]);
    assert_eq!(contents(&cli.path("")), before);
}

#[test]
fn several_files_agree_on_their_types() {
    let cli = Cli::with_lake("");
    cli.write("über all/1.csv", "id,dose,n\n101,1,NA\n");
    cli.write("über all/2.csv", "ID,dose,n\n007,2.5,3\n");
    assert_says(
        cli.ok(&["import", "über all/*.csv", "--into", "t"]).err,
        &["column id is VARCHAR"],
    );
    for from in ["t", "'über all/*.csv'"] {
        assert_eq!(
            cli.csv(&["sql", &format!("SELECT *, typeof(n) FROM {from}")])[1..],
            ["101,1.0,,BIGINT", "007,2.5,3,BIGINT"]
        );
    }
    assert_says(
        cli.fails(2, &["import", "über all/1.csv", "über all/*", "--into", "u"]),
        &["named twice"],
    );
    cli.write("few.csv", "id\nx\n");
    assert_says(
        cli.ok(&["import", "few.csv", "--into", "t", "--mode", "append"]).err,
        &["it lacks dose, n"],
    );
}

#[test]
fn the_overrides_have_flags_and_arguments() {
    let cli = Cli::with_lake("");
    cli.write("t.dat", "007;1.200,50;01/02/2024;-99\nsum;;;\n");
    let flags = "--file-format csv --header false --names id,dose,day,n --types id=INT,dose=DECIMAL(6,2) --decimal , --date-format %m/%d/%Y --null -99 --skip-footer 1";
    cli.ok(&["import", "t.dat"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>());
    let call = "read_csv('t.dat', header = false, names = ['id', 'dose', 'day', 'n'], types = {'id': 'INT', 'dose': 'DECIMAL(6,2)'},
                         decimal_separator = ',', dateformat = '%m/%d/%Y', nullstr = '-99', skip_footer = 1)";
    for from in ["t", call] {
        assert_eq!(
            cli.csv(&["sql", &format!("FROM {from}")]),
            ["id,dose,day,n", "7,1200.50,2024-01-02,"]
        );
    }
    cli.write("u.csv", "id\n1.5\n");
    for (types, part) in
        [("id=INT", "line 2"), ("di=INT", "no such column"), ("id=WHOLE", "the type of id")]
    {
        assert_says(cli.fails(1, &["import", "u.csv", "--types", types]), &[part]);
    }
}

#[test]
fn standard_input_may_be_packed_and_in_any_format() {
    let cli = Cli::with_lake("CREATE TABLE t AS SELECT 1.5::DOUBLE AS a, 'é' AS b");
    for file in ["t.csv.gz", "t.jsonl.zst", "t.xpt", "t.xlsx", "t.arrow", "t.parquet"] {
        cli.ok(&["export", "t", file]);
        let mut command = cli.command(&["import", "-", "--into", "piped", "--mode", "replace"]);
        let run = Cli::finish(command.stdin(std::fs::File::open(cli.path(file)).unwrap()));
        assert_says(run.err, &["Loaded standard input into piped: 1 row"]);
        assert_eq!(cli.csv(&["sql", "FROM piped"]), ["a,b", "1.5,é"]);
    }
    assert_says(cli.fails(2, &["import", "-"]), &["--into"]);
    let all = "FROM read_json('t.jsonl.zst') UNION FROM read_xlsx('t.xlsx', sheet = 't') UNION FROM read_arrow('t.arrow')";
    assert_eq!(cli.csv(&["sql", all]), ["a,b", "1.5,é"]);
}

#[tokio::test]
async fn reading_reports_its_progress() {
    let reports = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = std::sync::Arc::clone(&reports);
    let options = OpenOptions::new().progress(move |own| {
        seen.lock().unwrap().push((own.task, own.done, own.total, own.is_over))
    });
    let test = TestLake::with(options, "").await;
    std::fs::write(test.path("t.csv"), "a\n1\n2\n").unwrap();
    test.run(&format!("CREATE TABLE t AS FROM '{}'", test.path("t.csv"))).await;
    let reports = reports.lock().unwrap();
    assert!(
        reports.contains(&("Check", 6, 6, true)) && reports.contains(&("Read", 2, 2, true)),
        "{reports:?}"
    );
}
