//! The shell, driven through a pseudo-terminal.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Child;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use pty_process::Size;
use pty_process::blocking::{Command, Pty};

use crate::support::Cli;

const PROMPT: &str = "lake> ";
const IN_TRANSACTION: &str = "lake (transaction)> ";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const UP: &str = "\x1b[A";
/// Bracketed paste is on for just as long as the shell reads keys.
const READING: &str = "\x1b[?2004h";
const RUNNING: &str = "\x1b[?2004l";
const ENDLESS: &str = "FROM range(100000000000000) WHERE range % 7 = 8";
/// Only so that a shell that hangs fails its test.
const PATIENCE: Duration = Duration::from_secs(300);

struct Terminal {
    child: Child,
    pty: Arc<Pty>,
    output: Receiver<Vec<u8>>,
    unread: Vec<u8>,
}

fn lake_sql(cli: &Cli) -> Command {
    Command::new(env!("CARGO_BIN_EXE_lake-under-test"))
        .args(["sql", "--lake", "study", "--author", "Data Manager"])
        .current_dir(cli.path(""))
        .env("TERM", "xterm")
        .env("XDG_STATE_HOME", cli.path("state"))
        .env_remove("LAKE_HISTORY")
}

impl Terminal {
    /// A window of 24 lines of 60 characters, at the first prompt.
    fn open(command: Command) -> Self {
        let (pty, pts) = pty_process::blocking::open().unwrap();
        pty.resize(Size::new(24, 60)).unwrap();
        let (child, pty) = (command.spawn(pts).unwrap(), Arc::new(pty));
        let ((sender, output), reader) = (channel(), Arc::clone(&pty));
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.as_ref().read(&mut buffer) {
                let _ = sender.send(buffer[..length].to_vec());
            }
        });
        let mut this = Self { child, pty, output, unread: Vec::new() };
        this.prompt();
        this
    }

    fn send(&self, keys: &str) {
        self.pty.as_ref().write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for the text, and returns what came before it.
    #[track_caller]
    fn until(&mut self, text: &str) -> String {
        loop {
            let found = self.unread.windows(text.len()).position(|part| part == text.as_bytes());
            if let Some(start) = found {
                let read: Vec<_> = self.unread.drain(..start + text.len()).collect();
                return String::from_utf8_lossy(&read[..start]).replace('\r', "");
            }
            match self.output.recv_timeout(PATIENCE) {
                Ok(bytes) => self.unread.extend(bytes),
                Err(_) => panic!("no {text:?} in {:?}", String::from_utf8_lossy(&self.unread)),
            }
        }
    }

    /// Waits for the next prompt, and returns all that came up to its end.
    #[track_caller]
    fn prompt(&mut self) -> String {
        let printed = self.until(READING);
        let prompt = self.until("> ");
        format!("{printed}{}> ", &prompt[prompt.find("lake").unwrap()..]).trim_start().to_owned()
    }

    fn start(&mut self, keys: &str) {
        self.send(&format!("{keys}\r"));
        self.until(RUNNING);
    }

    /// Types the keys and Enter, and returns the answer and the next prompt.
    #[track_caller]
    fn enter(&mut self, keys: &str) -> String {
        self.start(keys);
        self.prompt()
    }

    #[track_caller]
    fn shows(&mut self, keys: &str, expected: &str) {
        let answer = self.enter(keys);
        assert!(answer.contains(expected), "{keys:?} printed\n{answer}");
    }

    fn leave(mut self) {
        self.send(CTRL_D);
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn study() -> Cli {
    Cli::with_lake("CREATE TABLE dm AS SELECT '01-001' AS USUBJID, 63 AS AGE")
}

fn csv_shell(cli: &Cli) -> Terminal {
    Terminal::open(lake_sql(cli).args(["--format", "csv"]))
}

fn paste(text: &str) -> String {
    format!("\x1b[200~{text}\x1b[201~")
}

#[test]
fn input_goes_on_to_a_semicolon_and_an_error_does_not_end_the_shell() {
    let cli = study();
    let mut shell = csv_shell(&cli);
    assert_eq!(shell.enter("SELECT 'a;\rb' AS x -- c;\r;"), "x\n\"a;\nb\"\nlake> ");
    shell.shows("FROM nothing;", "error: ");
    assert_eq!(shell.enter(""), PROMPT);
    shell.shows("SELECT age FROM dm;", "AGE\n63\n");
    shell.leave();
}

#[test]
fn pasted_statements_run_up_to_the_first_error() {
    let cli = study();
    let mut shell = csv_shell(&cli);
    let script = "SELECT 1 AS a;\n.mode jsonl\nSELECT\t2 AS b;\nFROM nothing;\nDROP TABLE dm;\n";
    shell.shows(&paste(script), "a\n1\n{\"b\":2}\nerror: line 4: ");
    // As a terminal without bracketed paste sends it.
    shell.send("SELECT 3 AS c;\rSELECT age\rFROM dm;\r");
    shell.until("{\"c\":3}");
    shell.until("{\"AGE\":63}");
}

#[test]
fn ctrl_c_cancels_the_statement_and_not_the_shell() {
    let cli = study();
    let mut shell = csv_shell(&cli);
    shell.enter("BEGIN; INSERT INTO dm VALUES ('01-002', 64);");
    shell.start(&format!("SELECT 'started'; SELECT count(*) {ENDLESS}; DROP TABLE dm;"));
    shell.until("\nstarted");
    shell.send(CTRL_C);
    let answer = shell.prompt();
    assert!(answer.contains("error: cancelled") && answer.ends_with(IN_TRANSACTION), "{answer}");

    shell.start("FROM range(100000000000000);");
    shell.until("\n100\r");
    shell.send(CTRL_C);
    shell.until("error: cancelled");
    shell.prompt();

    shell.send(&format!("DROP TABLE\rdm{CTRL_C}"));
    shell.prompt();
    shell.shows("COMMIT;", "Committed snapshot 2");
    shell.leave();
    assert_eq!(cli.csv(&["sql", "SELECT count(*) AS n FROM dm"]), ["n", "2"]);
}

#[test]
fn a_join_that_never_yields_holds_up_neither_ctrl_c_nor_the_next_query() {
    let cli = study();
    let mut shell = csv_shell(&cli);
    // The first pairs match, so rows show that the join is under way.
    shell.start(
        "SELECT 'joined' FROM range(3000000) a, range(30000000) b WHERE a.range + b.range < 300;",
    );
    shell.until("\njoined");
    shell.send(CTRL_C);
    assert!(shell.prompt().contains("error: cancelled"));
    shell.shows("SELECT sum(range) AS n FROM range(100000);", "n\n4999950000\n");
    shell.leave();
}

#[test]
fn a_cancelled_write_says_what_is_known() {
    let cli = study();
    let mut shell = csv_shell(&cli);
    let cancel_write = |shell: &mut Terminal, table: &str| {
        shell.start(&format!("CREATE TABLE {table} AS FROM range(100000000000000);"));
        // Its folder is the only sign that the write has started.
        let (folder, start) = (cli.path("study/data/main").join(table), Instant::now());
        while !folder.exists() {
            assert!(start.elapsed() < PATIENCE);
            std::thread::yield_now();
        }
        shell.send(CTRL_C);
        shell.prompt()
    };
    assert!(cancel_write(&mut shell, "alone").contains("may still land"));
    shell.enter("BEGIN;");
    assert!(cancel_write(&mut shell, "inside").contains("this transaction cannot commit"));
    shell.shows("COMMIT;", "error: ");
    shell.shows("SELECT max(snapshot_id) AS last FROM lake.snapshots();", "last\n1\nlake> ");
    shell.leave();
}

#[test]
fn an_open_transaction_shows_and_is_rolled_back_on_leaving() {
    let cli = study();
    for keys in [CTRL_D, ".quit\r"] {
        let mut shell = csv_shell(&cli);
        assert_eq!(shell.enter("BEGIN; DROP TABLE dm;"), IN_TRANSACTION);
        assert_eq!(shell.enter("ROLLBACK;"), PROMPT);
        shell.enter("BEGIN; DROP TABLE dm;");
        shell.send(keys);
        shell.until("The open transaction was rolled back");
        assert!(shell.child.wait().unwrap().success());
    }
    cli.ok(&["sql", "FROM dm"]);
}

#[test]
fn each_commit_carries_the_message() {
    let cli = study();
    let mut shell = Terminal::open(lake_sql(&cli).args(["-m", "DQ-042"]));
    shell.shows("CREATE SCHEMA a;", "Committed snapshot 2 (Data Manager): DQ-042");
    shell.shows("BEGIN; CREATE SCHEMA b; COMMIT;", "Committed snapshot 3 (Data Manager): DQ-042");
}

#[test]
fn tables_fit_the_window() {
    let cli = study();
    let mut shell = Terminal::open(lake_sql(&cli));
    let query = "SELECT range AS n, repeat('a', 90) AS a, repeat('b', 90) AS b, \
        repeat('c', 90) AS c, [range] AS z FROM range(20000);";
    let table = shell.enter(query);
    assert!(table.lines().count() <= 24, "{table}");
    assert!(table.lines().all(|line| line.chars().count() <= 60), "{table}");
    for part in
        ["│     0 │ aaa", "a… │ … │ [19999] │", "20000 rows (16 shown), 5 columns (3 shown)"]
    {
        assert!(table.contains(part), "{table}");
    }
    shell.pty.resize(Size::new(24, 400)).unwrap();
    shell.enter(".maxrows 3");
    shell.shows(query, "20000 rows (3 shown), 5 columns\n");
    shell.shows("EXPLAIN FROM dm;", "Scan of dm at snapshot");
}

#[test]
fn rows_sent_to_a_file_are_whole_and_have_no_prompt_among_them() {
    let cli = study();
    let file = std::fs::File::create(cli.path("out.txt")).unwrap();
    let mut shell = Terminal::open(lake_sql(&cli).stdout(file));
    shell.enter("FROM range(100);");
    shell.leave();
    let written = std::fs::read_to_string(cli.path("out.txt")).unwrap();
    assert_eq!(written, cli.ok(&["sql", "FROM range(100)"]).out);
}

#[test]
fn dot_commands() {
    let cli = study();
    cli.write("my script.sql", "SELECT age FROM dm;\nFROM nothing;");
    let mut shell = Terminal::open(lake_sql(&cli));
    shell.shows(".help", ".maxrows");
    shell.enter(".format jsonl");
    shell.shows(".read 'my script.sql'", "{\"AGE\":63}\nerror: my script.sql: line 2: ");
    shell.enter(".timing on");
    shell.shows("SELECT 1;", "Time: ");
    shell.enter(".timing off;");
    assert_eq!(shell.enter("SELECT 1 AS a;"), "{\"a\":1}\nlake> ");
    shell.shows(".read missing.sql", "error: cannot read missing.sql");
    shell.shows(".mode xml", "error: .mode takes one of table, csv");
    shell.shows(".maxrows -1", "error: .maxrows takes a number");
    shell.shows(".nope", "error: there is no command .nope");
}

#[test]
fn tab_completes_keywords() {
    let cli = study();
    csv_shell(&cli).shows("sel\t age FRO\t dm;", "AGE\n63\n");
}

#[test]
fn tab_completes_tables_and_columns_as_they_come_and_go() {
    let cli = study();
    let mut shell = csv_shell(&cli);
    shell.enter("CREATE TEMP VIEW visits AS SELECT 7 AS visit_number;");
    shell.shows("FROM visi\t SELECT visit_n\t;", "visit_number\n7\n");
    shell.shows(".tables", "lake,main,dm,");
    shell.shows(".describe dm", "AGE,INTEGER,YES");
}

#[test]
fn history_is_private_and_outlives_the_shell() {
    let cli = study();
    let mut shell = csv_shell(&cli);
    shell.enter("SELECT age\rFROM dm;");
    shell.enter("CREATE SECRET (TYPE s3, SECRET 'hunter2');");
    shell.enter("ATTACH 'ducklake:sqlite:none/x password=hunter2' AS o (READ_ONLY);");
    shell.leave();
    let path = cli.path("state/lake/history");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!std::fs::read_to_string(path).unwrap().contains("hunter2"));
    csv_shell(&cli).shows(UP, "AGE\n63\n");
}

#[test]
fn history_can_be_moved_or_turned_off() {
    let cli = study();
    let answer = |history: &str| {
        Terminal::open(lake_sql(&cli).env("LAKE_HISTORY", history)).enter("SELECT 'kept';")
    };
    assert!(!answer("").contains("note: "));
    answer("mine");
    assert!(std::fs::read_to_string(cli.path("mine")).unwrap().contains("kept"));
    assert!(!cli.path("state").exists());
    let blocked = answer("mine/history");
    assert!(blocked.contains("note: cannot keep the history") && blocked.contains("1 row"));
}

#[test]
fn completions_need_no_lake() {
    let cli = Cli::empty();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        assert!(cli.ok(&["completions", shell]).out.contains("keep-going"));
    }
    cli.fails(2, &["completions", "tcsh"]);
}
