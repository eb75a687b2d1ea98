//! The SQLite backend.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use lake_spec::{ColumnType, Error, ErrorKind, Result};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi, params_from_iter};

use super::{Backend, Cell, Dialect, Row, cells};
use crate::{Access, Inlining};

const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

const DIALECT: Dialect = Dialect {
    declared_type,
    table_options: "",
    create_index: "CREATE INDEX IF NOT EXISTS",
    // A cast never fails here: it would turn any other text into 0.
    as_number: |text| {
        format!(
            "CASE WHEN {text} GLOB '*[0-9]' AND NOT {text} GLOB '*[^0-9.e+-]*' THEN CAST({text} AS REAL) END"
        )
    },
    as_day: |text| {
        format!(
            "CASE WHEN {text} GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*' \
             AND NOT {text} GLOB '*BC*' THEN substr({text}, 1, 10) END"
        )
    },
    as_bytes: str::to_owned,
    column_names: "SELECT name FROM pragma_table_info($1) ORDER BY cid",
    identity: None,
    inlining: Inlining {
        column_type: |column_type| Some(declared_type(column_type).into()),
        takes_name: |_| true,
        max_columns: 2000,
        max_filled_columns: 2000,
        takes_nested_nul: true,
    },
};

fn declared_type(column_type: &ColumnType) -> &'static str {
    match column_type {
        ColumnType::Blob => "BLOB",
        other if crate::inlined::fits_bigint(other) => "BIGINT",
        _ => "VARCHAR",
    }
}

pub(crate) struct Sqlite {
    connection: Connection,
    path: PathBuf,
    /// For a connection that takes no locks, how the files were when it was made.
    unlocked: Option<Stamp>,
}

/// When the catalog file was last written, and whether it has a write-ahead log.
type Stamp = (Option<SystemTime>, bool);

fn stamp(path: &Path) -> Stamp {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    (path.metadata().and_then(|file| file.modified()).ok(), Path::new(&log).exists())
}

impl Sqlite {
    /// Connects to a file that exists.
    pub(crate) fn open(path: &Path, access: Access) -> Result<Self> {
        let (before, mut unlocked) = (stamp(path), None);
        let has_log = before.1;
        // A read-only connection would leave the WAL's two files behind. A writable one removes
        // them, but would also fold a log that is already there into the catalog file.
        let flags = match access {
            Access::ReadOnly if has_log => OpenFlags::SQLITE_OPEN_READ_ONLY,
            _ => OpenFlags::SQLITE_OPEN_READ_WRITE,
        };
        let connection =
            connect(path, flags, access).or_else(|error| match error.sqlite_error_code() {
                // In a folder that cannot be written, WAL mode opens only as an unchanging file.
                Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) if !has_log => {
                    unlocked = Some(before);
                    let escape = |byte: &u8| format!("%{byte:02X}");
                    let name: String =
                        path.as_os_str().as_encoded_bytes().iter().map(escape).collect();
                    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
                    connect(Path::new(&format!("file:{name}?immutable=1")), flags, access)
                }
                _ => Err(error),
            });
        Ok(Self {
            connection: connection.map_err(|error| explain(&error, path))?,
            path: path.to_owned(),
            unlocked,
        })
    }

    /// Sets up the empty file of a new catalog.
    pub(crate) fn prepare_new(&mut self) -> Result<()> {
        let mounts = std::fs::read_to_string("/proc/self/mounts").unwrap_or_default();
        // WAL shares memory between processes, which machines on a network cannot do.
        let mode = if is_on_network(&self.path, &mounts) { "DELETE" } else { "WAL" };
        self.query(&format!("PRAGMA journal_mode = {mode}"), &[]).map(drop)
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        self.execute(sql, &[])
    }

    /// Whether a catalog that is read without locks has been written since it was opened.
    fn is_stale(&self) -> bool {
        self.unlocked.is_some_and(|before| before != stamp(&self.path))
    }
}

fn connect(path: &Path, flags: OpenFlags, access: Access) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(128);
    connection.pragma_update(None, "query_only", access == Access::ReadOnly)?;
    // Else SQLite plans a statement again for each value of its parameters.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // With FULL, a rollback journal could come back after a loss of power, and undo the last commit.
    connection.pragma_update(None, "synchronous", "EXTRA")?;
    connection.pragma_update(None, "fullfsync", true)?;
    connection.query_row("SELECT count(*) FROM sqlite_master", [], |_| Ok(()))?;
    Ok(connection)
}

fn is_on_network(path: &Path, mounts: &str) -> bool {
    const NETWORK: [&str; 11] = [
        "nfs",
        "cifs",
        "smb",
        "9p",
        "afs",
        "ceph",
        "lustre",
        "gpfs",
        "glusterfs",
        "beegfs",
        "fuse.",
    ];
    let mounts = mounts.lines().filter_map(|line| {
        let mut words = line.split(' ').skip(1);
        Some((words.next()?.replace("\\040", " "), words.next()?))
    });
    let mount =
        mounts.filter(|(place, _)| path.starts_with(place)).max_by_key(|(place, _)| place.len());
    path.to_string_lossy().starts_with(r"\\?\UNC\")
        || mount.is_some_and(|(_, kind)| NETWORK.iter().any(|name| kind.starts_with(name)))
}

fn locked(path: &Path) -> Error {
    Error::new(
        ErrorKind::Busy,
        format!("the catalog {} is locked by another program", path.display()),
    )
    .hint("try again when that program has ended its transaction")
}

fn explain(error: &rusqlite::Error, path: &Path) -> Error {
    let name = path.display();
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) if is_duckdb_file(path) => Error::unsupported(format!(
            "{name} is a DuckDB database file, and only DuckDB can open a catalog of that kind"
        ))
        .hint("convert it to SQLite, history included: see \"Convert a DuckDB catalog\" in docs/duckdb.md"),
        Some(ErrorCode::NotADatabase) => {
            Error::invalid(format!("{name} is not a lake's catalog: it is not a SQLite file"))
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::FileLockingProtocolFailed) => {
            locked(path)
        }
        Some(ErrorCode::DatabaseCorrupt) => {
            Error::corrupt(format!("the catalog {name} is damaged or cut short: {error}"))
                .hint("restore it from a backup")
        }
        Some(ErrorCode::ReadOnly) => {
            Error::new(ErrorKind::ReadOnly, format!("the catalog {name} cannot be written"))
                .hint("check the permissions of the file and its folder")
        }
        _ => Error::new(ErrorKind::Io, format!("the catalog {name} failed: {error}")),
    }
}

/// Only for a file that SQLite has refused: closing a file drops this process's locks on it.
fn is_duckdb_file(path: &Path) -> bool {
    let mut header = [0; 12];
    let read = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut header));
    read.is_ok() && header.ends_with(b"DUCK")
}

fn param(cell: &Cell) -> ValueRef<'_> {
    match cell {
        Cell::Null => ValueRef::Null,
        Cell::Boolean(value) => ValueRef::Integer((*value).into()),
        Cell::Integer(value) => ValueRef::Integer(*value),
        Cell::Real(value) => ValueRef::Real(*value),
        Cell::Text(text) | Cell::AnyText(text) | Cell::Time(text) => {
            ValueRef::Text(text.as_bytes())
        }
        Cell::Blob(bytes) => ValueRef::Blob(bytes),
    }
}

fn cell(value: ValueRef<'_>) -> Cell {
    match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(value) => Cell::Integer(value),
        ValueRef::Real(value) => Cell::Real(value),
        ValueRef::Text(bytes) => String::from_utf8(bytes.into())
            .map_or_else(|error| Cell::Blob(error.into_bytes()), Cell::Text),
        ValueRef::Blob(bytes) => Cell::Blob(bytes.into()),
    }
}

impl Backend for Sqlite {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn query(&mut self, sql: &str, params: &[Cell]) -> Result<Vec<Row>> {
        let run = || -> rusqlite::Result<Vec<Row>> {
            let mut statement = self.connection.prepare_cached(sql)?;
            let rows = statement.query_map(params_from_iter(params.iter().map(param)), |row| {
                let width = row.as_ref().column_count();
                (0..width)
                    .map(|index| row.get_ref(index).map(cell))
                    .collect::<Result<_, _>>()
                    .map(Row)
            })?;
            rows.collect()
        };
        run().map_err(|error| explain(&error, &self.path))
    }

    fn count(&mut self, sql: &str, params: &[Cell]) -> Result<usize> {
        (self.connection.prepare_cached(sql))
            .and_then(|mut statement| statement.execute(params_from_iter(params.iter().map(param))))
            .map_err(|error| explain(&error, &self.path))
    }

    fn begin_read(&mut self) -> Result<()> {
        if self.is_stale() {
            *self = Self::open(&self.path, Access::ReadOnly)?;
        }
        self.run("BEGIN")
    }

    fn begin_write(&mut self, _: Option<&str>) -> Result<()> {
        // SQLite waits for the write lock only if the transaction has not read yet.
        self.run("BEGIN IMMEDIATE")
    }

    fn commit(&mut self) -> Result<()> {
        if self.is_stale() {
            let message =
                format!("the catalog {} was written while it was being read", self.path.display());
            return Err(Error::new(ErrorKind::Busy, message).hint("try again"));
        }
        self.connection.execute_batch("COMMIT").map_err(|error| {
            let (code, explained) = (
                error.sqlite_error().map(|error| error.extended_code.get()),
                explain(&error, &self.path),
            );
            // A commit that could not be written is not there. One that could not be synced may be.
            let is_unwritten = matches!(code, Some(ffi::SQLITE_FULL | ffi::SQLITE_IOERR_WRITE));
            if explained.kind == ErrorKind::Io && !is_unwritten {
                super::uncertain(explained)
            } else {
                explained
            }
        })
    }

    fn rollback(&mut self) -> Result<()> {
        if self.connection.is_autocommit() { Ok(()) } else { self.run("ROLLBACK") }
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        // `sqlite_master` has no index, and a table for each of the lake's.
        let sql = "SELECT 1 FROM pragma_table_info($1) LIMIT 1";
        Ok(!self.query(sql, cells![name])?.is_empty())
    }

    fn scrub(&mut self) -> Result<()> {
        self.run("VACUUM")?;
        match self.query("PRAGMA wal_checkpoint(TRUNCATE)", &[])?.first().map(|row| row.get(0)) {
            Some(Ok(true)) => Err(locked(&self.path)),
            _ => Ok(()),
        }
    }

    fn copy_to(&mut self, path: &Path) -> Result<bool> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
        // In one step, which holds one read lock, and so never starts again for a writer.
        let copy = connect(path, flags, Access::ReadWrite)
            .and_then(|mut target| Backup::new(&self.connection, &mut target)?.step(-1));
        match copy.map_err(|error| explain(&error, path))? {
            StepResult::Done if !self.is_stale() => {
                Self::open(path, Access::ReadWrite)?.prepare_new().map(|()| true)
            }
            _ => Err(locked(path)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_mount_says_whether_a_path_is_on_the_network() {
        let mounts = "/dev/a / ext4 rw 0 0\nhost:/x /mnt/my\\040share nfs4 rw 0 0\n\
                      /dev/b /mnt/my\\040share/disk xfs rw 0 0\n";
        assert!(is_on_network(Path::new("/mnt/my share/lake/catalog.sqlite"), mounts));
        assert!(!is_on_network(Path::new("/mnt/my share/disk/catalog.sqlite"), mounts));
        assert!(!is_on_network(Path::new("/mnt/my shared/catalog.sqlite"), mounts));
    }
}
