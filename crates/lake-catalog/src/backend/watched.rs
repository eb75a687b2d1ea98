//! A backend whose every step can be made to fail, for tests.

use std::path::Path;
use std::sync::Arc;

use lake_spec::Result;

use super::{Backend, Cell, Dialect, Row};

/// Called with each statement before it runs, and with `COMMITTED` after a commit that wrote.
pub type Watcher = Arc<dyn Fn(&str) -> Result<()> + Send + Sync>;

pub(crate) struct Watched {
    pub(crate) inner: Box<dyn Backend>,
    pub(crate) watcher: Watcher,
    pub(crate) is_writing: bool,
}

impl Backend for Watched {
    fn dialect(&self) -> &'static Dialect {
        self.inner.dialect()
    }

    fn query(&mut self, sql: &str, params: &[Cell]) -> Result<Vec<Row>> {
        (self.watcher)(sql).and_then(|()| self.inner.query(sql, params))
    }

    fn execute(&mut self, sql: &str, params: &[Cell]) -> Result<()> {
        (self.watcher)(sql).and_then(|()| self.inner.execute(sql, params))
    }

    fn count(&mut self, sql: &str, params: &[Cell]) -> Result<usize> {
        (self.watcher)(sql).and_then(|()| self.inner.count(sql, params))
    }

    fn define(&mut self, sql: &str) -> Result<()> {
        (self.watcher)(sql).and_then(|()| self.inner.define(sql))
    }

    fn tidy(&mut self, sql: &str) -> Result<()> {
        (self.watcher)(sql).and_then(|()| self.inner.tidy(sql))
    }

    fn is_lost(&self) -> bool {
        self.inner.is_lost()
    }

    fn begin_read(&mut self) -> Result<()> {
        self.is_writing = false;
        (self.watcher)("BEGIN").and_then(|()| self.inner.begin_read())
    }

    fn begin_write(&mut self, lock: Option<&str>) -> Result<()> {
        self.is_writing = true;
        (self.watcher)("BEGIN WRITE").and_then(|()| self.inner.begin_write(lock))
    }

    fn commit(&mut self) -> Result<()> {
        (self.watcher)("COMMIT").and_then(|()| self.inner.commit())?;
        if self.is_writing { (self.watcher)("COMMITTED").map_err(super::uncertain) } else { Ok(()) }
    }

    fn rollback(&mut self) -> Result<()> {
        self.inner.rollback()
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        (self.watcher)(name).and_then(|()| self.inner.has_table(name))
    }

    fn scrub(&mut self) -> Result<()> {
        (self.watcher)("SCRUB").and_then(|()| self.inner.scrub())
    }

    fn copy_to(&mut self, path: &Path) -> Result<bool> {
        (self.watcher)("COPY").and_then(|()| self.inner.copy_to(path))
    }
}
