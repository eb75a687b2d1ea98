//! The options that every command takes, and the lake that they name.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use lake_engine::{
    At, CHECKS_SCHEMA, ErrorKind, Lake, OpenOptions, OpenSet, Reader, Rows, Session, Sets,
};

use crate::failure::{Failure, Result};
use crate::output::{self, Format, Marks, Style};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Global {
    /// A lake's folder, its SQLite catalog file, postgres://…, mysql://…, a DuckDB attach string, or for sql grpc://… [default: the current folder]
    #[arg(long, global = true, env = "LAKE", hide_env_values = true, value_name = "LOCATION")]
    lake: Option<OsString>,

    /// With init, where Parquet files go; otherwise, overrides the stored path for this run
    #[arg(long, global = true, value_name = "PATH_OR_URL", value_parser = not_blank)]
    pub(crate) data_path: Option<String>,

    /// On PostgreSQL or MySQL, the schema that holds the catalog [default: public, or the database]
    #[arg(long, global = true, value_name = "NAME", value_parser = not_blank)]
    metadata_schema: Option<String>,

    /// Recorded on every commit [default: the user's login name]
    #[arg(long, global = true, env = "LAKE_AUTHOR", value_name = "NAME")]
    author: Option<String>,

    /// Why; makes all of the command's writes one commit, or nothing
    #[arg(short, long, global = true, value_name = "TEXT", value_parser = not_blank)]
    pub(crate) message: Option<String>,

    /// Any further text to record on the commit
    #[arg(long, global = true, value_name = "TEXT")]
    pub(crate) extra_info: Option<String>,

    /// Runs the checks before each commit, and rolls back a write that fails one
    #[arg(long, global = true, value_name = "SCHEMA", num_args = 0..=1, require_equals = true, default_missing_value = CHECKS_SCHEMA)]
    check: Option<String>,

    /// Runs them too, but commits, and lists those that fail in the extra info
    #[arg(long, global = true, value_name = "SCHEMA", num_args = 0..=1, require_equals = true, default_missing_value = CHECKS_SCHEMA)]
    record_checks: Option<String>,

    /// Adds the lineage of the written tables to the extra info, as dplyneage's JSON document
    #[arg(long, global = true)]
    attach_lineage: bool,

    /// Reads the lake as it was at this snapshot id or time (UTC), and refuses writes
    #[arg(long, global = true, value_name = "SNAPSHOT_OR_TIME")]
    at: Option<At>,

    /// With sql, export and hash: reads the members of this set at their pinned versions
    #[arg(long, global = true, value_name = "NAME[@VERSION]", conflicts_with = "at", value_parser = not_blank)]
    pub(crate) set: Option<String>,

    /// For a set: where the lake is whose tables are called ALIAS:TABLE [default: where it was]
    #[arg(long = "source", global = true, value_name = "ALIAS=LOCATION")]
    pub(crate) sources: Vec<String>,

    /// Changes nothing in the lake; with token add, makes a token that cannot write
    #[arg(long, global = true)]
    pub(crate) read_only: bool,

    /// Spills to temporary files beyond this much memory, such as 2GB [default: 80% of the machine's]
    #[arg(long, global = true, env = "LAKE_MEMORY_LIMIT", value_name = "SIZE", value_parser = memory_limit)]
    memory_limit: Option<u64>,

    /// How to print rows
    #[arg(long, global = true, value_enum, default_value_t = AnyFormat::Table)]
    pub(crate) format: AnyFormat,

    #[cfg(any(feature = "cluster", feature = "server"))]
    #[command(flatten)]
    pub(crate) network: crate::network::Network,
}

/// The formats of rows, and those of a lineage graph, whose own help names them.
#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum AnyFormat {
    Table,
    Csv,
    Tsv,
    Json,
    Jsonl,
    Markdown,
    #[value(hide = true)]
    Mermaid,
    #[value(hide = true)]
    Graphml,
    #[value(hide = true)]
    Openlineage,
}

impl AnyFormat {
    pub(crate) fn of_rows(self) -> Option<Format> {
        Some(match self {
            Self::Table => Format::Table,
            Self::Csv => Format::Csv,
            Self::Tsv => Format::Tsv,
            Self::Json => Format::Json,
            Self::Jsonl => Format::Jsonl,
            Self::Markdown => Format::Markdown,
            Self::Mermaid | Self::Graphml | Self::Openlineage => return None,
        })
    }

    /// Whether it makes one document of a graph.
    pub(crate) fn is_document(self) -> bool {
        self.of_rows().is_none_or(|format| format == Format::Json)
    }
}

fn not_blank(text: &str) -> std::result::Result<String, &'static str> {
    if text.trim().is_empty() { Err("it cannot be empty") } else { Ok(text.to_owned()) }
}

fn memory_limit(text: &str) -> std::result::Result<u64, String> {
    let bytes = lake_engine::text::parse_size(text).map_err(|error| error.to_string())?;
    Some(bytes).filter(|bytes| *bytes >= 64_000_000).ok_or_else(|| "the least is 64MB".into())
}

#[cfg(feature = "server")]
fn first_given<const N: usize>(options: [(&'static str, bool); N]) -> Option<&'static str> {
    options.into_iter().find(|(_, is_given)| *is_given).map(|(name, _)| name)
}

fn check_is_no_server(location: &Path) -> Result {
    let is_server = |own: &str| own.starts_with("grpc://") || own.starts_with("grpc+");
    match location.to_str().is_some_and(is_server) {
        true if cfg!(feature = "server") => Err(Failure::usage(
            "only `lake sql` can use a server, at grpc://HOST:PORT or grpc+tls://HOST:PORT",
        )
        .hint("its SQL has SHOW TABLES, DESCRIBE, lake.snapshots() and lake.table_changes()")),
        true => Err(Failure::usage("this lake was built without the feature server")),
        false => Ok(()),
    }
}

impl Global {
    pub(crate) fn location(&self) -> Option<PathBuf> {
        self.lake.clone().filter(|location| !location.is_empty()).map(PathBuf::from)
    }

    /// An empty `LAKE_AUTHOR` is none, but an empty `--author` is a mistake that would blame someone else.
    pub(crate) fn check(&self) -> Result {
        let is_blank = self.author.as_ref().is_some_and(|name| name.trim().is_empty());
        if is_blank && std::env::var("LAKE_AUTHOR").ok() != self.author {
            return Err(Failure::usage("--author cannot be empty"));
        }
        Ok(())
    }

    pub(crate) fn options(&self) -> OpenOptions {
        let mut options =
            OpenOptions::new().read_only(self.read_only).progress(output::progress::bar());
        options = self.memory_limit.into_iter().fold(options, OpenOptions::memory_limit);
        options = self.metadata_schema.iter().fold(options, OpenOptions::metadata_schema);
        let author = self.author.clone().filter(|name| !name.trim().is_empty());
        if let Some(author) = author.or_else(|| whoami::username().ok()) {
            options = options.author(author);
        }
        if let Some(message) = &self.message {
            options = options.message(message);
        }
        if let Some(extra_info) = &self.extra_info {
            options = options.extra_info(extra_info);
        }
        if let Some(path) = &self.data_path {
            options = options.data_path(path);
        }
        options
    }

    pub(crate) async fn create(
        &self,
        location: &Path,
        adjust: impl FnOnce(OpenOptions) -> OpenOptions,
    ) -> Result<Lake> {
        if self.at.is_some() {
            return Err(Failure::usage("a new lake has no past for --at to read"));
        }
        check_is_no_server(location)?;
        Ok(adjust(self.options()).create(location).await?)
    }

    pub(crate) async fn open(&self) -> Result<Lake> {
        self.open_with(self.options()).await
    }

    /// The lake, so that nothing can change it, and the snapshot that `--at` names.
    pub(crate) async fn open_to_look(&self) -> Result<(Lake, Option<i64>)> {
        self.pinned(self.open_with(self.options().read_only(true)).await?).await
    }

    /// The same, but it takes writes unless the options forbid them.
    #[cfg(feature = "server")]
    pub(crate) async fn open_to_serve(&self) -> Result<(Lake, Option<i64>)> {
        self.pinned(self.open().await?).await
    }

    async fn pinned(&self, lake: Lake) -> Result<(Lake, Option<i64>)> {
        let Some(at) = self.at else { return Ok((lake, None)) };
        let snapshot = lake.at(at).info().await?.snapshot_id;
        Ok((lake, Some(snapshot)))
    }

    async fn open_with(&self, options: OpenOptions) -> Result<Lake> {
        match self.location() {
            Some(location) => {
                check_is_no_server(&location)?;
                Ok(options.open(location).await?)
            }
            None => options.open(".").await.map_err(|error| match error.kind() {
                ErrorKind::NotFound => Failure::new(
                    "no lake was named, and the current folder is not one",
                )
                .hint("name one with --lake or the variable LAKE, or create one with `lake init`"),
                _ => error.into(),
            }),
        }
    }

    pub(crate) async fn whole_lake(&self, why: &str) -> Result<Lake> {
        self.check_is_not_pinned(why)?;
        self.open().await
    }

    /// The same for a command to which `--read-only` means something else.
    pub(crate) async fn open_to_write(&self, why: &str) -> Result<Lake> {
        self.check_is_not_pinned(why)?;
        self.open_with(self.options().read_only(false)).await
    }

    fn check_is_not_pinned(&self, why: &str) -> Result {
        self.at.map_or(Ok(()), |_| Err(Failure::usage(format!("{why}, and so takes no --at"))))
    }

    pub(crate) fn has_workers(&self) -> bool {
        #[cfg(feature = "cluster")]
        return !self.network.workers.is_empty();
        #[cfg(not(feature = "cluster"))]
        false
    }

    /// What gives a session those of `--workers`.
    pub(crate) async fn workers(&self) -> Result<Box<dyn Fn(Session) -> Session + Send + Sync>> {
        #[cfg(feature = "cluster")]
        if let Some(cluster) = self.network.cluster().await? {
            return Ok(Box::new(move |session| cluster.attach(session)));
        }
        Ok(Box::new(|session| session))
    }

    /// The first given option that adds to each commit, other than `-m`.
    #[cfg(feature = "server")]
    pub(crate) fn commit_option(&self) -> Option<&'static str> {
        first_given([
            ("--check", self.check.is_some()),
            ("--record-checks", self.record_checks.is_some()),
            ("--attach-lineage", self.attach_lineage),
            ("--extra-info", self.extra_info.is_some()),
        ])
    }

    /// A session on the server that `--lake` names, if it names one.
    #[cfg(feature = "server")]
    pub(crate) async fn client(&self) -> Result<Option<lake_server::Client>> {
        let url = self.lake.as_ref().and_then(|own| own.to_str());
        let Some(url) = url.filter(|url| lake_server::is_server_url(url)) else { return Ok(None) };
        let of_commit =
            self.commit_option().filter(|own| *own != "--extra-info" || self.message.is_none());
        let refused = of_commit.or(first_given([
            ("--at", self.at.is_some()),
            ("--set", self.set.is_some()),
            ("--read-only", self.read_only),
            ("--data-path", self.data_path.is_some()),
            ("--metadata-schema", self.metadata_schema.is_some()),
            ("--workers", self.has_workers()),
        ]));
        match refused {
            Some(option) => Err(Failure::usage(format!("{option} cannot be sent to a server"))
                .hint("SQL has t AT (VERSION => n) for the past, and CALL for what goes with a commit")),
            None => self.network.client(url).await.map(Some),
        }
    }

    pub(crate) async fn reader(&self) -> Result<Reader> {
        let lake = self.open().await?;
        Ok(self.at.map_or_else(|| lake.latest(), |at| lake.at(at)))
    }

    /// For a script that attaches its own lakes.
    pub(crate) async fn session_with_or_without_lake(&self) -> Result<Session> {
        let is_missing = |error: lake_engine::Error| error.kind() == ErrorKind::NotFound;
        if self.location().is_none()
            && self.at.is_none()
            && self.set.is_none()
            && self.options().open(".").await.is_err_and(is_missing)
        {
            return Ok(self.with_duties(self.options().session()));
        }
        self.session().await
    }

    pub(crate) async fn sets(&self) -> Result<Sets> {
        let add = |sets: Sets, source: &String| match source.split_once('=') {
            Some((alias, location)) if !alias.contains([':', '/']) => {
                Ok(sets.source(alias, location))
            }
            _ => Err(Failure::usage("--source takes ALIAS=LOCATION, as in imported=../imported")),
        };
        self.sources
            .iter()
            .try_fold(self.whole_lake("a set has versions of its own").await?.sets(), add)
    }

    /// The one that `--set` names.
    pub(crate) async fn open_set(&self) -> Result<Option<OpenSet>> {
        let Some(citation) = &self.set else { return Ok(None) };
        Ok(Some(self.sets().await?.open(citation).await?))
    }

    pub(crate) async fn session(&self) -> Result<Session> {
        if let Some(set) = self.open_set().await? {
            return Ok(self.with_duties(set.session()));
        }
        let lake = self.open().await?;
        // By its id, so that a time cannot come to mean a later snapshot in mid-script.
        Ok(self.with_duties(match self.at {
            Some(at) => lake.session().at(lake.at(at).info().await?.snapshot_id),
            None => lake.session(),
        }))
    }

    fn with_duties(&self, mut session: Session) -> Session {
        session = self.check.iter().fold(session, Session::require_checks);
        session = self.record_checks.iter().fold(session, Session::record_checks);
        if self.attach_lineage { session.attach_lineage() } else { session }
    }

    pub(crate) fn style(&self) -> Style {
        Style { format: self.format.of_rows().unwrap_or(Format::Table), fit: None, marks: None }
    }

    pub(crate) async fn print(&self, rows: impl Into<Rows>) -> Result {
        output::print(rows.into(), self.style()).await
    }

    /// On a terminal, with the changes in colour.
    pub(crate) async fn print_marked(&self, rows: Rows, marks: Marks) -> Result {
        output::print(rows, Style { marks: marks.if_wanted(), ..self.style() }).await
    }
}
