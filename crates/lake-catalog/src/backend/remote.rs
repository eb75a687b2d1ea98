//! What the backends on servers share: statements wait, and travel with the next that needs an answer.

use std::collections::HashMap;
use std::time::Duration;

use lake_spec::{Error, ErrorKind, Result};

use super::{Backend, Cell, Dialect, Row, cells, insert_sql, uncertain};
use crate::Server;

/// How many values one `INSERT` takes.
const MAX_VALUES: usize = 5000;

#[derive(Debug)]
pub(super) struct Statement {
    pub(super) sql: String,
    pub(super) params: Vec<Cell>,
}

impl<T: Into<String>> From<T> for Statement {
    fn from(sql: T) -> Self {
        Self { sql: sql.into(), params: Vec::new() }
    }
}

#[derive(Default)]
pub(super) struct Answer {
    pub(super) rows: Vec<Row>,
    pub(super) changed: u64,
}

/// A connection to a server.
pub(super) trait Link: Send {
    const DIALECT: &Dialect;
    /// Has a row if there is a table of the name `$1`.
    const HAS_TABLE: &str;

    /// Runs statements in order, in one round trip.
    fn send(&mut self, statements: Vec<Statement>) -> Result<Vec<Answer>>;

    /// Whether the connection has broken.
    fn is_lost(&self) -> bool;

    fn begin_read(&self) -> Vec<Statement>;

    /// With no `lock`, the catalog is new.
    fn begin_write(&mut self, lock: Option<&str>) -> Result<Vec<Statement>>;

    /// Makes a table, or returns the statements that do so within the transaction.
    fn define(&mut self, sql: &str) -> Result<Vec<Statement>>;
}

pub(super) struct Remote<L> {
    link: L,
    waiting: Vec<Statement>,
    /// The rows since the last of those, by table.
    rows: Vec<(String, Vec<Vec<Cell>>)>,
    after_commit: Vec<Statement>,
    has_table: HashMap<String, bool>,
    is_writing: bool,
}

impl<L: Link> Remote<L> {
    pub(super) fn new(link: L) -> Self {
        Self {
            link,
            waiting: Vec::new(),
            rows: Vec::new(),
            after_commit: Vec::new(),
            has_table: HashMap::new(),
            is_writing: false,
        }
    }

    fn push(&mut self, statements: impl IntoIterator<Item = Statement>) {
        for (table, rows) in self.rows.drain(..) {
            let width = rows.first().map_or(1, Vec::len).max(1);
            let insert = |rows: &[Vec<Cell>]| Statement {
                sql: insert_sql(&table, width, rows.len()),
                params: rows.concat(),
            };
            self.waiting.extend(rows.chunks(MAX_VALUES.div_ceil(width)).map(insert));
        }
        self.waiting.extend(statements);
    }

    /// Sends all that waits and then `statements`, and returns the answers to those.
    fn ask(&mut self, statements: &[(&str, &[Cell])]) -> Result<Vec<Answer>> {
        self.push(
            statements
                .iter()
                .map(|(sql, params)| Statement { sql: (*sql).into(), params: params.to_vec() }),
        );
        let (all, earlier) = (self.waiting.len(), self.waiting.len() - statements.len());
        let mut answers = if all == 0 {
            Vec::new()
        } else {
            self.link.send(std::mem::take(&mut self.waiting))?
        };
        if answers.len() != all {
            return Err(Error::new(
                ErrorKind::Io,
                "the catalog's server has not answered every statement",
            ));
        }
        Ok(answers.split_off(earlier))
    }
}

impl<L: Link> Backend for Remote<L> {
    fn dialect(&self) -> &'static Dialect {
        L::DIALECT
    }

    fn query(&mut self, sql: &str, params: &[Cell]) -> Result<Vec<Row>> {
        Ok(self.ask(&[(sql, params)])?.pop().unwrap_or_default().rows)
    }

    fn query_all(&mut self, queries: &[(&str, &[Cell])]) -> Result<Vec<Vec<Row>>> {
        Ok(self.ask(queries)?.into_iter().map(|answer| answer.rows).collect())
    }

    fn execute(&mut self, sql: &str, params: &[Cell]) -> Result<()> {
        self.push([Statement { sql: sql.into(), params: params.to_vec() }]);
        Ok(())
    }

    fn count(&mut self, sql: &str, params: &[Cell]) -> Result<usize> {
        Ok(self.ask(&[(sql, params)])?.pop().unwrap_or_default().changed as usize)
    }

    fn insert(&mut self, table: &str, row: &[Cell]) -> Result<()> {
        match self.rows.iter_mut().find(|(name, _)| name == table) {
            Some((_, rows)) => rows.push(row.to_vec()),
            None => self.rows.push((table.into(), vec![row.to_vec()])),
        }
        // So that a copy of a whole catalog does not wait in memory twice.
        if self.rows.iter().any(|(_, rows)| rows.len() >= 20_000) {
            self.ask(&[]).map(drop)
        } else {
            Ok(())
        }
    }

    fn define(&mut self, sql: &str) -> Result<()> {
        self.has_table.clear();
        let statements = self.link.define(sql)?;
        self.push(statements);
        Ok(())
    }

    fn tidy(&mut self, sql: &str) -> Result<()> {
        self.after_commit.push(sql.into());
        Ok(())
    }

    fn begin_read(&mut self) -> Result<()> {
        (self.waiting, self.is_writing) = (self.link.begin_read(), false);
        Ok(())
    }

    fn begin_write(&mut self, lock: Option<&str>) -> Result<()> {
        (self.waiting, self.is_writing) = (self.link.begin_write(lock)?, true);
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.has_table.clear();
        // Apart from the writes, so that no failure of one of them can go unseen.
        self.ask(&[])?;
        self.ask(&[("COMMIT", &[])]).map_err(|error| {
            match self.is_writing && error.kind == ErrorKind::Io {
                true => uncertain(error),
                false => error,
            }
        })?;
        for statement in std::mem::take(&mut self.after_commit) {
            let Ok(mut statements) = self.link.begin_write(None) else { break };
            statements.extend([statement, "COMMIT".into()]);
            drop(self.link.send(statements));
        }
        Ok(())
    }

    fn rollback(&mut self) -> Result<()> {
        (self.waiting, self.rows, self.after_commit, self.has_table) = Default::default();
        self.ask(&[("ROLLBACK", &[])]).map(drop)
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        if let Some(known) = self.has_table.get(name) {
            return Ok(*known);
        }
        let is_there = !self.query(L::HAS_TABLE, cells![name])?.is_empty();
        self.has_table.insert(name.into(), is_there);
        Ok(is_there)
    }

    fn is_lost(&self) -> bool {
        self.link.is_lost()
    }
}

pub(super) fn connect_timeout(server: &Server) -> Result<Duration> {
    let seconds = server.get("connect_timeout").map_or(Ok(5), str::parse::<u16>);
    let seconds =
        seconds.map_err(|_| Error::invalid("connect_timeout must be a number of seconds"))?;
    Ok(Duration::from_secs(if seconds == 0 { u16::MAX } else { seconds }.into()))
}

pub(super) fn unreachable(server: &Server, cause: &str) -> Error {
    Error::new(ErrorKind::Io, format!("cannot connect to the catalog {server}: {cause}"))
}

pub(super) fn lost(server: &Server, cause: &str) -> Error {
    Error::new(ErrorKind::Io, format!("the connection to the catalog {server} was lost: {cause}"))
}

/// The server's refusal of a statement.
pub(super) fn refused(server: &Server, kind: ErrorKind, cause: &str) -> Error {
    let error = Error::new(kind, format!("the catalog {server} failed: {cause}"));
    match kind {
        ErrorKind::Busy => {
            error.hint("try again when other programs have ended their transactions")
        }
        ErrorKind::ReadOnly => {
            error.hint("connect as a user with the rights, to a server that takes writes")
        }
        _ => error,
    }
}
