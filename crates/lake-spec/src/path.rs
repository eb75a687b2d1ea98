//! Paths as the catalog stores them.

use uuid::Uuid;

/// One link in the chain from the data path, through a schema and a table, to a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredPath {
    /// The text, in which `%` is an ordinary character. A folder's ends in `/`.
    pub path: String,
    /// Whether it continues its parent's path; otherwise the chain starts again.
    pub is_relative: bool,
}

impl StoredPath {
    /// A path that continues its parent's.
    pub fn relative(path: impl Into<String>) -> Self {
        Self { path: path.into(), is_relative: true }
    }

    /// The folder of a new schema or table: its name if that is safe in a path, else its UUID.
    pub fn folder(name: &str, uuid: Uuid) -> Self {
        let safe = (1..=200).contains(&name.len())
            && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-');
        Self::relative(if safe { format!("{name}/") } else { format!("{uuid}/") })
    }

    /// This link and the next as one.
    #[must_use]
    pub fn join(&self, next: &Self) -> Self {
        Self { path: next.under(&self.path), is_relative: self.is_relative && next.is_relative }
    }

    /// The full path below `parent`, by plain concatenation as DuckDB does it.
    pub fn under(&self, parent: &str) -> String {
        if self.is_relative { format!("{parent}{}", self.path) } else { self.path.clone() }
    }
}

/// What follows the last separator.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The `s3` of `s3://bucket/key`, or `None` if the path is no URL.
pub fn url_scheme(path: &str) -> Option<&str> {
    let (scheme, _) = path.split_once("://")?;
    let valid = scheme.len() > 1 && scheme.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'+');
    valid.then_some(scheme)
}

/// Whether a path names the same file from every working directory.
pub fn is_absolute(path: &str) -> bool {
    url_scheme(path).is_some() || std::path::Path::new(path).is_absolute()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_could_leave_the_folder_gives_way_to_the_uuid() {
        assert_eq!(StoredPath::folder("lab-2_x", Uuid::nil()).path, "lab-2_x/");
        for name in ["..", "a/b", "a b", "é", "", &"x".repeat(300)] {
            assert_eq!(StoredPath::folder(name, Uuid::nil()).path, format!("{}/", Uuid::nil()));
        }
    }

    #[test]
    fn an_absolute_link_restarts_the_chain() {
        assert_eq!(StoredPath::relative("a%2Fb/").under("/d/"), "/d/a%2Fb/");
        let absolute = StoredPath { path: "s3://b/x".into(), is_relative: false };
        assert_eq!(absolute.under("/d/"), "s3://b/x");
    }
}
