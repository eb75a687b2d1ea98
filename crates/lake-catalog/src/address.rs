//! Where a catalog is: a SQLite file, or a database on a server.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use lake_spec::{Error, Result};
use percent_encoding::percent_decode_str;

/// A catalog's place. Its text never has a password.
#[derive(Debug, Clone)]
pub enum Address {
    /// An absolute path.
    Sqlite(PathBuf),
    /// PostgreSQL or MySQL.
    Server(Server),
}

/// How to reach a database on a server.
#[derive(Clone)]
pub struct Server {
    pub(crate) product: &'static Product,
    settings: BTreeMap<&'static str, String>,
}

pub(crate) struct Product {
    pub(crate) name: &'static str,
    schemes: [&'static str; 2],
    /// Each with the name that we use, its other names, and last the variable that stands in for it.
    settings: &'static [&'static str],
}

const POSTGRES: Product = Product {
    name: "postgres",
    schemes: ["postgres", "postgresql"],
    settings: &[
        "host PGHOST",
        "port PGPORT",
        "user PGUSER",
        "password PGPASSWORD",
        "dbname database PGDATABASE",
        "metadata_schema",
        "passfile PGPASSFILE",
        "sslmode PGSSLMODE",
        "sslrootcert PGSSLROOTCERT",
        "sslcert PGSSLCERT",
        "sslkey PGSSLKEY",
        "channel_binding PGCHANNELBINDING",
        "connect_timeout PGCONNECT_TIMEOUT",
        "application_name PGAPPNAME",
        "options PGOPTIONS",
    ],
};

const MYSQL: Product = Product {
    name: "mysql",
    schemes: ["mysql", "mariadb"],
    settings: &[
        "host MYSQL_HOST",
        "port MYSQL_TCP_PORT",
        "user MYSQL_USER",
        "password passwd MYSQL_PWD",
        "dbname database db MYSQL_DATABASE",
        "metadata_schema",
        "socket unix_socket MYSQL_UNIX_PORT",
        "ssl_mode sslmode MYSQL_SSL_MODE",
        "ssl_ca MYSQL_SSL_CA",
        "ssl_cert MYSQL_SSL_CERT",
        "ssl_key MYSQL_SSL_KEY",
        "connect_timeout",
    ],
};

impl Address {
    /// What DuckDB calls this kind of catalog.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "sqlite",
            Self::Server(server) => server.product.name,
        }
    }
}

impl Server {
    /// Reads `postgres://…` or `postgres:dbname=…`, and the same for MySQL. `None` if it is neither.
    pub fn parse(text: &str) -> Option<Result<Self>> {
        let (scheme, rest) = text.trim_start().split_once(':')?;
        let scheme = &*scheme.to_ascii_lowercase();
        let product = [&POSTGRES, &MYSQL].into_iter().find(|p| p.schemes.contains(&scheme))?;
        if let Some(inner) = Self::parse(rest) {
            return Some(inner);
        }
        let pairs = rest.strip_prefix("//").map_or_else(|| word_pairs(rest), url_pairs);
        // No part of it is repeated, since any part of a malformed one may be the password.
        let malformed = |why: &str| {
            let name = product.name;
            let known: Vec<_> = product.settings.iter().map(|names| own_name(names)).collect();
            Error::invalid(format!("the {name} location {why}")).hint(format!(
                "write {name}://USER:PASSWORD@HOST:PORT/DATABASE?SETTING=VALUE; the settings are {}",
                known.join(", ")
            ))
        };
        Some(pairs.ok_or_else(|| malformed("is malformed")).and_then(|pairs| {
            let (mut settings, mut may_be_shown) = (BTreeMap::new(), true);
            for (key, value) in pairs.into_iter().filter(|(_, value)| !value.is_empty()) {
                let key = key.to_ascii_lowercase().replace('-', "_");
                let names =
                    product.settings.iter().find(|names| names.split(' ').any(|n| n == key));
                settings.insert(
                    own_name(names.ok_or_else(|| {
                        malformed(&format!(
                            "has the unknown setting {}",
                            if may_be_shown
                                && key.bytes().all(|b| b.is_ascii_alphabetic() || b == b'_')
                            {
                                &key
                            } else {
                                "that is not shown here"
                            }
                        ))
                    })?),
                    value,
                );
                // What follows a password may be a part of it.
                may_be_shown = !key.starts_with("passw");
            }
            for names in product.settings {
                let variable =
                    names.rsplit(' ').next().filter(|name| name.starts_with(char::is_uppercase));
                if let Some(value) =
                    variable.and_then(|name| std::env::var(name).ok()).filter(|v| !v.is_empty())
                {
                    settings.entry(own_name(names)).or_insert(value);
                }
            }
            // These are shown, and a slip such as `dbname= password=x` makes one swallow the next setting.
            if ["host", "user", "dbname", "metadata_schema"]
                .iter()
                .any(|name| settings.get(name).is_some_and(|value| value.contains('=')))
            {
                return Err(malformed("is malformed"));
            }
            match settings.get("port").map(|port| port.parse::<u16>()) {
                Some(Err(_)) => Err(malformed("has a port that is not a number")),
                _ => Ok(Self { product, settings }),
            }
        }))
    }

    /// The schema that holds the catalog's tables. On MySQL, that is a database.
    #[must_use]
    pub fn with_metadata_schema(mut self, schema: &str) -> Self {
        self.settings.insert("metadata_schema", schema.into());
        self
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }
}

fn own_name(names: &str) -> &str {
    names.split(' ').next().unwrap_or(names)
}

/// Of what follows `://`. A password may hold `@`, `/` and `#` as they are.
fn url_pairs(url: &str) -> Option<Vec<(String, String)>> {
    let query = url.match_indices('?').map(|(at, _)| at).find(|at| {
        let key = url[at + 1..].split_once('=').map(|(key, _)| key);
        key.is_some_and(|key| key.bytes().all(|b| b.is_ascii_alphabetic() || b"_-".contains(&b)))
    });
    let (url, query) = query.map_or((url, ""), |at| (&url[..at], &url[at + 1..]));
    let (login, place) = url.rsplit_once('@').unwrap_or(("", url));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (server, database) = place.split_once('/').unwrap_or((place, ""));
    let (host, port) =
        server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((server, ""));
    let host = host.trim_matches(['[', ']']);
    let parts = [
        ("user", user),
        ("password", password),
        ("host", host),
        ("port", port),
        ("dbname", database),
    ];
    let more = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('='));
    let decode = |(key, value): (&str, &str)| {
        Some((key.into(), percent_decode_str(value).decode_utf8().ok()?.into()))
    };
    parts.map(Some).into_iter().chain(more).map(|pair| decode(pair?)).collect()
}

/// Of `dbname=lake password='a b'`.
fn word_pairs(mut text: &str) -> Option<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    while !text.trim().is_empty() {
        let (key, rest) = text.split_once('=')?;
        let mut rest = rest.trim_start().chars();
        let quote = rest.clone().next().filter(|first| "'\"".contains(*first));
        quote.and_then(|_| rest.next());
        let mut value = String::new();
        loop {
            match (rest.next(), quote) {
                (Some('\\'), _) => value.push(rest.next()?),
                (None, Some(_)) => return None,
                (None, None) => break,
                (Some(next), _) if quote.map_or(next.is_whitespace(), |quote| next == quote) => {
                    break;
                }
                (Some(next), _) => value.push(next),
            }
        }
        pairs.push((key.trim().to_owned(), value));
        text = rest.as_str();
    }
    Some(pairs)
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://", self.product.name)?;
        let host = self.get("host").map(|host| match host.contains(':') {
            true => format!("[{host}]"),
            false => host.replace('/', "%2F"),
        });
        let parts = [
            ("", self.get("user"), "@"),
            ("", host.as_deref(), ""),
            (":", self.get("port"), ""),
            ("/", self.get("dbname"), ""),
            ("?metadata_schema=", self.get("metadata_schema"), ""),
        ];
        parts.iter().try_for_each(|(before, part, after)| {
            part.iter().try_for_each(|part| write!(f, "{before}{part}{after}"))
        })
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Server(server) => server.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_server_and_hides_the_password() {
        for text in [
            "postgres://ann:p%40ss%20%2F%3F%23'@db:5433/lake?metadata_schema=s",
            "postgresql://ann:p@ss /?#'@db:5433/lake?metadata_schema=s",
            "postgres:postgresql://db/lake?user=ann&port=5433&password=p@ss%20/?#'&metadata_schema=s",
            r"postgres:dbname=lake host = db port=5433 user=ann password='p@ss /?#\'' metadata_schema=s",
        ] {
            let server = Server::parse(text).unwrap().unwrap();
            assert_eq!(server.get("password"), Some("p@ss /?#'"), "{text}");
            assert_eq!(format!("{server:?}"), "postgres://ann@db:5433/lake?metadata_schema=s");
        }
        let server = Server::parse("mysql:db=lake host=::1 port=1 user=ann ssl-mode=required")
            .unwrap()
            .unwrap();
        assert_eq!(server.to_string(), "mysql://ann@[::1]:1/lake");
        assert_eq!(server.get("ssl_mode"), Some("required"));
        assert!(Server::parse("study/postgres:x").is_none());
    }

    #[test]
    fn a_malformed_location_is_not_repeated() {
        for text in [
            "postgres://ann:hunter2/db",
            "postgres:password='hunter2",
            "mysql:password=a hunter2=b",
            "mysql:hunter2",
            "postgres:dbname= password=hunter2",
            " Postgres://h/db&password=hunter2",
        ] {
            assert!(!Server::parse(text).unwrap().unwrap_err().to_string().contains("hunter2"));
        }
    }
}
