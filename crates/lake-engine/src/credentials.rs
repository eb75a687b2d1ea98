//! Keeping passwords and tokens out of what is shown.

use std::path::Path;

use lake_catalog::Server;
use lake_spec::url_scheme;

const SIGNS: &str = "password= passwd= key_id secret_access_key session_token bearer_token access_token connection_string accountkey=";

/// A path, a URL or a lake's location, without any password or token that it has.
pub fn shown(location: impl AsRef<Path>) -> String {
    let text = location.as_ref().to_string_lossy();
    match Server::parse(text.trim_start_matches("ducklake:")) {
        Some(Ok(server)) => return server.to_string(),
        Some(Err(_)) => return "that server".into(),
        None => {}
    }
    let start = text.trim_start_matches("ducklake:").trim_start_matches("sqlite:");
    let Some((scheme, rest)) = text.split_once("://").filter(|_| url_scheme(start).is_some())
    else {
        return if may_hold_secret(&text) && !location.as_ref().exists() {
            "that place".into()
        } else {
            text.into()
        };
    };
    let host = rest.split('/').next().unwrap_or_default();
    // A secret key can hold slashes, and Azure's containers stand before an `@`.
    let has_login = host
        .split_once(':')
        .is_some_and(|(_, port)| !host.starts_with('[') && port.parse::<u16>().is_err());
    let rest = rest
        .rsplit_once('@')
        .filter(|_| has_login || (scheme.contains("http") && host.contains('@')))
        .map_or(rest, |(_, rest)| rest);
    let rest = rest
        .split_once('?')
        .filter(|(_, query)| scheme.contains("http") || query.contains('='))
        .map_or(rest, |(rest, _)| rest);
    format!("{scheme}://{rest}")
}

/// Whether SQL may hold a password or a token.
///
/// By the text alone, since a statement that is mistyped or commented out has its secret too.
pub fn may_hold_secret(entry: &str) -> bool {
    let entry = entry.to_lowercase();
    let follows = |first: &str, later: &[&str]| {
        let words = entry.split(|c: char| !c.is_alphanumeric());
        words.skip_while(|word| *word != first).any(|word| later.contains(&word))
    };
    let has_password = |address: &str| {
        let address = address.split(['\'', '\n']).next().unwrap_or_default();
        address.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'))
            || address.contains('?')
    };
    follows("create", &["secret"])
        || follows("attach", &["password", "passwd", "pwd", "sslpassword", "secret", "token"])
        || SIGNS.split(' ').any(|sign| entry.contains(sign))
        || entry.replace("''", "").split("://").skip(1).any(has_password)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_recognised() {
        for entry in [
            "CREATE SECRET (TYPE s3, KEY_ID 'a');",
            "SELECT 1; create or replace persistent\n/* s3 */ secret s (TYPE s3);",
            "ATTACH 'ducklake:postgres:dbname=x Password = y' AS o;",
            "ATTACH 'ducklake:mysql:db=x passwd=y' AS o;",
            "ATACH 'ducklake:postgres:password=y';",
            "-- ATTACH 'postgres://me:it''s/y@db/x' AS o;",
        ] {
            assert!(may_hold_secret(entry), "{entry}");
        }
        for entry in [
            "ATTACH 'ducklake:postgres://me@db:5432/x' AS o;",
            "ATTACH 'ducklake:sqlite:other.db';",
            "SELECT secret, password FROM users;",
            "CREATE TABLE secretary (a INT);",
        ] {
            assert!(!may_hold_secret(entry), "{entry}");
        }
    }

    #[test]
    fn a_location_is_shown_without_its_credentials() {
        for (given, expected) in [
            ("https://me:hunter2@host/a.csv?sig=hunter2", "https://host/a.csv"),
            ("s3://key:hun/ter2@bucket/a.csv", "s3://bucket/a.csv"),
            ("s3://bucket/a.csv?s3_secret_access_key=hunter2", "s3://bucket/a.csv"),
            ("ducklake:mysql:db=x host=h port=1 user=me passwd=hunter2", "mysql://me@h:1/x"),
        ] {
            assert_eq!(shown(given), expected);
        }
        for same in [
            "abfss://c@a.dfs.core.windows.net/x",
            "s3://b/a?.csv",
            "http://h:80/a@b.csv",
            "what?a=b.csv",
        ] {
            assert_eq!(shown(same), same);
        }
    }
}
