//! The backend for MySQL and MariaDB.

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use lake_spec::{ColumnType, Error, ErrorKind, Result};
use mysql::consts::ColumnType as Wire;
use mysql::prelude::Queryable;
use mysql::{ClientIdentity, Conn, DriverError, OptsBuilder, SslOpts};

use super::remote::{Answer, Link, Remote, Statement, connect_timeout, lost, refused, unreachable};
use super::{Backend, Cell, Dialect, Inlining, Row};
use crate::Server;

/// Well under the least usual `max_allowed_packet`.
const MAX_BATCH: usize = 1 << 20;
const BINARY_CHARSET: u16 = 63;
const SETUP: &str = "SET NAMES utf8mb4, sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', \
                     time_zone = '+00:00', innodb_lock_wait_timeout = 5, lock_wait_timeout = 5, wait_timeout = 60";

const DIALECT: Dialect = Dialect {
    declared_type: |column_type| match column_type {
        ColumnType::Varchar => "MEDIUMTEXT",
        ColumnType::Boolean => "TINYINT(1)",
        ColumnType::Uuid => "TEXT",
        ColumnType::TimestampTz => "DATETIME(6)",
        _ => "BIGINT",
    },
    table_options: " ENGINE = InnoDB CHARACTER SET utf8mb4",
    create_index: "CREATE INDEX",
    as_number: |text| format!("CASE WHEN {text} REGEXP '{}' THEN {text} + 0e0 END", super::NUMBER),
    as_day: |text| {
        format!("CASE WHEN {text} REGEXP '{}' THEN substr({text}, 1, 10) END", super::DAY)
    },
    as_bytes: |text| format!("CAST(CONVERT({text} USING utf8mb4) AS BINARY)"),
    column_names: "SELECT column_name FROM information_schema.columns \
                   WHERE table_schema = database() AND table_name = $1 ORDER BY ordinal_position",
    identity: Some(
        "SELECT concat(table_schema, '/', create_time) FROM information_schema.tables \
         WHERE table_schema = database() AND table_name = 'ducklake_metadata'",
    ),
    inlining: Inlining {
        column_type: |column_type| {
            Some(match column_type {
                ColumnType::Boolean => "TINYINT(1)".into(),
                ColumnType::Blob => "LONGBLOB".into(),
                other if crate::inlined::fits_bigint(other) => "BIGINT".into(),
                _ => "LONGTEXT".into(),
            })
        },
        takes_name: |name| {
            name.chars().count() <= 64
                && !name.ends_with(' ')
                && name.chars().all(|c| c.len_utf8() < 4)
        },
        max_columns: 190,
        // DuckDB's tables there cut timestamps, and a new one cannot be made within a transaction.
        max_filled_columns: 0,
        takes_nested_nul: true,
    },
};

struct MySql {
    server: Server,
    /// `None` once it is lost.
    connection: Option<Conn>,
    /// For making tables, which would end the transaction of the first.
    second: Option<Box<Self>>,
}

pub(crate) fn connect(server: &Server) -> Result<Box<dyn Backend>> {
    Ok(Box::new(Remote::new(MySql::connect(server)?)))
}

impl MySql {
    fn connect(server: &Server) -> Result<Self> {
        let database = server.get("metadata_schema").or(server.get("dbname"));
        let database =
            database.ok_or_else(|| Error::invalid("the mysql location names no database"))?;
        let options = OptsBuilder::new()
            .ip_or_hostname(server.get("host"))
            .tcp_port(server.get("port").and_then(|port| port.parse().ok()).unwrap_or(3306))
            .socket(server.get("socket"))
            .prefer_socket(false)
            .user(server.get("user").map(str::to_owned).or_else(|| std::env::var("USER").ok()))
            .pass(server.get("password"))
            .db_name(Some(database))
            .tcp_connect_timeout(Some(connect_timeout(server)?))
            .read_timeout(Some(Duration::from_secs(30)))
            .write_timeout(Some(Duration::from_secs(30)))
            .init(vec![SETUP]);
        let (tls, is_optional) = tls(server)?;
        // On a thread, since the driver's limit on connecting does not cover the login.
        let (sender, outcome) = std::sync::mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            let _ = sender.send(match Conn::new(options.clone().ssl_opts(tls)) {
                Err(mysql::Error::DriverError(DriverError::TlsNotSupported)) if is_optional => {
                    Conn::new(options)
                }
                outcome => outcome,
            });
        })?;
        let connection = outcome.recv_timeout(connect_timeout(server)?);
        let connection = connection.map_err(|_| {
            unreachable(server, "the server does not answer").hint("check its host and port")
        })?;
        let connection = connection.map_err(|error| {
            let cause = cause(&error);
            unreachable(server, &cause).hint(match error {
                mysql::Error::MySqlError(refusal) if refusal.code == 1049 => {
                    "create the database first, with CREATE DATABASE"
                }
                mysql::Error::MySqlError(_) => {
                    "check the user, its rights, and the password in the location or MYSQL_PWD"
                }
                _ if cause.contains("certificate") || cause.contains("TLS") => {
                    "check ssl_mode, and the certificate in ssl_ca"
                }
                _ => "check that the server is running, and its host and port",
            })
        })?;
        Ok(Self { server: server.clone(), connection: Some(connection), second: None })
    }

    fn explain(&mut self, error: &mysql::Error) -> Error {
        let kind = match error {
            mysql::Error::MySqlError(refusal)
                if !refusal.state.starts_with("08") && refusal.code != 1927 =>
            {
                match refusal.code {
                    1020 | 1062 | 1205 | 1213 | 1412 => ErrorKind::Busy,
                    1146 if refusal.message.contains("ducklake_inlined_") => ErrorKind::Busy,
                    1044 | 1142 | 1290 | 1792 => ErrorKind::ReadOnly,
                    1366 | 1406 => ErrorKind::InvalidInput,
                    _ => ErrorKind::Io,
                }
            }
            _ => {
                self.connection = None;
                return lost(&self.server, &cause(error));
            }
        };
        refused(&self.server, kind, &cause(error))
    }
}

/// And whether a server with no TLS will do.
fn tls(server: &Server) -> Result<(Option<SslOpts>, bool)> {
    // The driver asks for the process's default, and another part of the program may have set none.
    drop(super::crypto().install_default());
    let path = |name| server.get(name).map(PathBuf::from);
    let identity =
        path("ssl_cert").zip(path("ssl_key")).map(|(chain, key)| ClientIdentity::new(chain, key));
    let tls = SslOpts::default().with_root_cert_path(path("ssl_ca")).with_client_identity(identity);
    let usual = if path("ssl_ca").is_some() { "verify_ca" } else { "preferred" };
    Ok(match &*server.get("ssl_mode").unwrap_or(usual).to_ascii_lowercase().replace('-', "_") {
        "disabled" => (None, false),
        mode @ ("preferred" | "required") => {
            (Some(tls.with_danger_accept_invalid_certs(true)), mode == "preferred")
        }
        // The driver trusts the public authorities too, from which anyone can get some certificate.
        "verify_ca" | "verify_identity" => (Some(tls), false),
        _ => {
            return Err(Error::invalid(
                "ssl_mode must be disabled, preferred, required, verify_ca or verify_identity",
            ));
        }
    })
}

fn cause(error: &mysql::Error) -> String {
    let text = match error {
        mysql::Error::MySqlError(refusal) => return refusal.message.clone(),
        mysql::Error::DriverError(DriverError::TlsNotSupported) => {
            return "the server has no TLS".into();
        }
        other => other.to_string(),
    };
    let text = text.rsplit("{ ").next().unwrap_or_default().trim_end_matches([' ', '}']);
    if text.contains("os error 11)") { "the server does not answer".into() } else { text.into() }
}

impl Link for MySql {
    const DIALECT: &Dialect = &DIALECT;
    const HAS_TABLE: &str = "SELECT 1 FROM information_schema.tables WHERE table_schema = database() AND table_name = $1";

    fn send(&mut self, statements: Vec<Statement>) -> Result<Vec<Answer>> {
        let (mut answers, mut batch) = (Vec::new(), String::new());
        for (index, statement) in statements.iter().enumerate() {
            bind(statement, &mut batch);
            if batch.len() < MAX_BATCH && index + 1 < statements.len() {
                batch.push(';');
                continue;
            }
            let connection =
                self.connection.as_mut().ok_or_else(|| lost(&self.server, "it is closed"))?;
            run(connection, &std::mem::take(&mut batch), &mut answers)
                .map_err(|error| self.explain(&error))?;
        }
        Ok(answers)
    }

    fn is_lost(&self) -> bool {
        self.connection.is_none()
    }

    fn begin_read(&self) -> Vec<Statement> {
        vec![
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ".into(),
            "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY".into(),
        ]
    }

    fn begin_write(&mut self, lock: Option<&str>) -> Result<Vec<Statement>> {
        self.second = None;
        // So that it can use the tables that the second connection makes.
        let mut statements = vec![
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED".into(),
            "START TRANSACTION".into(),
        ];
        // Of a row that is always there. A writer that ignores it collides on the snapshot's id.
        statements.extend(lock.map(|_| {
            r#"SELECT 1 FROM ducklake_metadata WHERE "key" = 'version' FOR UPDATE"#.into()
        }));
        Ok(statements)
    }

    fn define(&mut self, sql: &str) -> Result<Vec<Statement>> {
        let second = match &mut self.second {
            Some(second) => second,
            None => self.second.insert(Box::new(Self::connect(&self.server)?)),
        };
        second.send(vec![sql.into()]).map(|_| Vec::new())
    }
}

fn run(connection: &mut Conn, batch: &str, answers: &mut Vec<Answer>) -> mysql::Result<()> {
    let mut results = connection.query_iter(batch)?;
    while let Some(set) = results.iter() {
        let changed = set.affected_rows();
        let rows = set.map(|row| {
            row.map(|row| {
                let columns = row.columns();
                Row(columns
                    .iter()
                    .enumerate()
                    .map(|(index, column)| cell(row.as_ref(index), column))
                    .collect())
            })
        });
        answers.push(Answer { rows: rows.collect::<mysql::Result<_>>()?, changed });
    }
    Ok(())
}

fn cell(value: Option<&mysql::Value>, column: &mysql::Column) -> Cell {
    let Some(mysql::Value::Bytes(bytes)) = value else { return Cell::Null };
    let is_bytes =
        column.character_set() == BINARY_CHARSET && column.column_type().is_character_type();
    let is_integer = column.column_type().is_numeric_type()
        && !matches!(column.column_type(), Wire::MYSQL_TYPE_FLOAT | Wire::MYSQL_TYPE_DOUBLE);
    match str::from_utf8(bytes) {
        Ok(text) if is_integer && let Ok(number) = text.parse() => Cell::Integer(number),
        Ok(text) if !is_bytes => text.into(),
        _ => Cell::Blob(bytes.clone()),
    }
}

/// Writes the values into the statement, since only text can go as a batch. Users' text goes as hex.
fn bind(Statement { sql, params }: &Statement, out: &mut String) {
    let (mut quote, mut rest) = (None, sql.chars().peekable());
    let hex = |out: &mut String, prefix: &str, bytes: &[u8]| {
        write!(out, "{prefix}X'")?;
        bytes.iter().try_for_each(|byte| write!(out, "{byte:02X}"))?;
        write!(out, "'")
    };
    while let Some(next) = rest.next() {
        if quote.is_some() || next != '$' {
            quote = match quote {
                Some(open) => Some(open).filter(|open| *open != next),
                None => Some(next).filter(|next| "'\"".contains(*next)),
            };
            out.push(next);
            continue;
        }
        let digits = std::iter::from_fn(|| rest.next_if(char::is_ascii_digit)?.to_digit(10));
        let number = digits.fold(0, |number, digit| number * 10 + digit as usize);
        let _ = match params.get(number.wrapping_sub(1)) {
            None => write!(out, "?"),
            Some(Cell::Null) => write!(out, "NULL"),
            Some(Cell::Boolean(value)) => write!(out, "{value}"),
            Some(Cell::Integer(value)) => write!(out, "{value}"),
            Some(Cell::Real(value)) => write!(out, "{value:e}"),
            Some(Cell::Time(time)) => write!(out, "'{}'", time.trim_end_matches("+00")),
            Some(Cell::Text(text) | Cell::AnyText(text)) => hex(out, "_utf8mb4 ", text.as_bytes()),
            Some(Cell::Blob(bytes)) => hex(out, "", bytes),
        };
    }
}
