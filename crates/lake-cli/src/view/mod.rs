//! The page in the browser, whose own files are in `viewer/`.
//!
//! The page asks questions, and `answers` gives JSON. `server` answers them as they come; `file`
//! answers beforehand all that it can, and puts that into the `page`.

mod answers;
mod file;
mod key;
mod mask;
mod page;
mod server;

use lake_engine::{Lake, Reader};

pub(crate) use self::file::{FileOptions, file};
pub(crate) use self::server::serve;

#[derive(Clone)]
pub(crate) struct Viewer {
    pub(crate) lake: Lake,
    /// The latest snapshot that may be seen.
    pub(crate) at: Option<i64>,
    pub(crate) shows_values: bool,
}

impl Viewer {
    fn reader(&self) -> Reader {
        self.at.map_or_else(|| self.lake.latest(), |at| self.lake.at(at))
    }

    /// Sees nothing later than `snapshot` either.
    fn up_to(&self, snapshot: Option<i64>) -> Self {
        Self { at: self.at.into_iter().chain(snapshot).min(), ..self.clone() }
    }

    /// SQL holds cell values too.
    fn sql(&self, sql: &str) -> String {
        if self.shows_values { sql.into() } else { mask::literals(sql) }
    }

    /// A column that was given no name has its expression for one.
    fn column(&self, name: &str) -> String {
        if self.shows_values { name.into() } else { mask::name(name) }
    }

    /// For text that may quote a value.
    fn quoting<T>(&self, text: T) -> Option<T> {
        self.shows_values.then_some(text)
    }

    fn failure(&self, error: &lake_engine::Error) -> serde_json::Value {
        match self.shows_values {
            true => serde_json::json!({ "error": error.message(), "hint": error.hint() }),
            false => {
                serde_json::json!({ "error": "it failed, and the reason is left out, since it may quote a cell" })
            }
        }
    }
}
