use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use super::deployment::{PASSWORD, variable};
use super::{Cells, Deployment, TestLake, lines, quoted, repository};

/// Real DuckDB, in a process of its own that stays attached while we work on the same lake.
pub(crate) struct DuckDb {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl DuckDb {
    /// A command that runs one of our scripts in the Python that has DuckDB.
    pub(crate) fn script(name: &str) -> Command {
        let mut command = Self::python();
        command.arg(repository().join("scripts").join(name));
        command
    }

    pub(crate) fn python() -> Command {
        let python = std::env::var("LAKE_DUCKDB_PYTHON")
            .expect("run scripts/test.sh, which installs DuckDB");
        let mut command = Command::new(python);
        command.env("PYTHONUTF8", "1");
        command
    }

    /// Hands `input` to a mode of `scripts/lineage.py`, and returns its answer.
    pub(crate) fn second_opinion(mode: &str, input: &str) -> serde_json::Value {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_bytes()).and_then(|()| std::io::Seek::rewind(&mut file)).unwrap();
        let run = super::Cli::finish(Self::script("lineage.py").arg(mode).stdin(file));
        serde_json::from_str(&run.out).unwrap_or_else(|_| panic!("{}", run.err))
    }

    pub(crate) fn start(folder: impl AsRef<Path>) -> Self {
        Self::with_extensions(folder, &[])
    }

    /// With what it needs to reach this lake.
    pub(crate) fn for_lake(lake: &Deployment) -> Self {
        let statement = lake.attach("lake");
        let needs = [
            ("postgres:", "postgres_scanner"),
            ("mysql:", "mysql_scanner"),
            ("s3://", "httpfs"),
            ("gs://", "httpfs"),
            ("ENCRYPTED", "httpfs"),
            ("az://", "azure"),
        ];
        let needed: Vec<_> = needs
            .into_iter()
            .filter(|need| statement.contains(need.0))
            .map(|need| need.1)
            .collect();
        let mut this = Self::with_extensions(std::env::temp_dir(), &needed);
        if statement.contains("s3://") {
            let endpoint = variable("AWS_ENDPOINT_URL").replace("http://", "");
            this.rows(&format!("CREATE SECRET (TYPE s3, KEY_ID 'lake', SECRET '{PASSWORD}', ENDPOINT '{endpoint}', URL_STYLE 'path', USE_SSL false)"));
        } else if statement.contains("gs://") {
            let [token, endpoint] =
                ["GOOGLE_OAUTH_ACCESS_TOKEN", "STORAGE_EMULATOR_HOST"].map(variable);
            this.rows(&format!("CREATE SECRET (TYPE gcs, BEARER_TOKEN '{token}', ENDPOINT '{endpoint}', URL_STYLE 'path', USE_SSL false)"));
        } else if statement.contains("az://") {
            this.rows(&format!(
                "CREATE SECRET (TYPE azure, CONNECTION_STRING '{}')",
                variable("AZURE_STORAGE_CONNECTION_STRING")
            ));
        }
        this
    }

    /// Attaches this lake, and creates it if there is none.
    pub(crate) fn on(lake: &Deployment) -> Self {
        let mut this = Self::for_lake(lake);
        this.rows(&format!("{}; USE lake", lake.attach("lake")));
        this
    }

    fn with_extensions(folder: impl AsRef<Path>, names: &[&str]) -> Self {
        let mut command = Self::script("duck.py");
        command.args(names).current_dir(folder);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { answers: BufReader::new(child.stdout.take().unwrap()), child }
    }

    /// Attaches the lake in this folder, and creates it if there is none.
    pub(crate) fn attach(folder: impl AsRef<Path>) -> Self {
        let mut this = Self::start(&folder);
        let catalog =
            format!("ducklake:sqlite:{}", folder.as_ref().join("catalog.sqlite").display());
        let is_new = !folder.as_ref().join("catalog.sqlite").exists();
        let options = if is_new { "(DATA_PATH 'data/')" } else { "" };
        this.rows(&format!("ATTACH {} AS lake {options}; USE lake", quoted(&catalog)));
        this
    }

    /// The rows, or DuckDB's error message.
    pub(crate) fn try_cells(&mut self, sql: &str) -> Result<Cells, String> {
        writeln!(self.child.stdin.as_mut().unwrap(), "{}", serde_json::Value::from(sql)).unwrap();
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        let answer: serde_json::Value = serde_json::from_str(&line).unwrap();
        match answer["error"].as_str() {
            Some(error) => Err(error.to_owned()),
            None => Ok(serde_json::from_value(answer["rows"].clone()).unwrap()),
        }
    }

    #[track_caller]
    pub(crate) fn cells(&mut self, sql: &str) -> Cells {
        match self.try_cells(sql) {
            Ok(cells) => cells,
            Err(error) => panic!("DuckDB failed on {sql}\n{error}"),
        }
    }

    #[track_caller]
    pub(crate) fn rows(&mut self, sql: &str) -> Vec<String> {
        lines(self.cells(sql))
    }
}

impl Drop for DuckDb {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}

/// A new lake, with DuckDB attached to it.
pub(crate) async fn shared(setup: &str) -> (TestLake, DuckDb) {
    let test = TestLake::new(setup).await;
    let duck = DuckDb::on(&test.deployment);
    (test, duck)
}

/// Both engines give the same rows, and there are `count` of them.
pub(crate) async fn agree(test: &TestLake, duck: &mut DuckDb, sql: &str, count: usize) {
    let ours = test.cells(sql).await;
    assert_eq!(ours, duck.cells(sql), "{sql}");
    assert_eq!(ours.len(), count, "{sql}");
}
