//! A store's errors in the user's words. Their own text can have tokens, in URLs and in what servers echo.

use super::Object;
use crate::{Error, ErrorKind};

impl Object {
    pub(super) fn explain(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let own = std::iter::successors(Some(error), |error| error.source());
        let is_missing = matches!(error.downcast_ref(), Some(object_store::Error::NotFound { .. }));
        match explain_request(&self.store.root, &own.map(ToString::to_string).collect::<Vec<_>>()) {
            Some(explained) if self.local_path.is_none() && !(is_missing && explained.kind() == ErrorKind::Io) => explained,
            _ if is_missing => Error::corrupt("the file is missing")
                .with_hint("if the lake's data has moved, say where with --data-path; otherwise restore the file"),
            _ => Error::new(ErrorKind::Io, error.to_string()),
        }
    }
}

/// From the texts of an error and of its causes. `None` if it is not about a request.
fn explain_request(root: &str, texts: &[String]) -> Option<Error> {
    let all = texts.join("\n");
    let after = |mark: &str| all.split_once(mark).map(|(_, rest)| rest);
    let status = after("status code: ").and_then(|rest| rest.split(':').next());
    let code =
        after("<Code>").and_then(|rest| rest.split('<').next()).filter(|code| code.len() < 50);
    Some(match (status, code) {
        _ if ["169.254.169.254", "metadata.google.internal"]
            .iter()
            .any(|host| all.contains(host)) =>
        {
            Error::new(ErrorKind::Io, format!("no credentials for {root} were found"))
                .with_hint(CREDENTIALS)
        }
        (_, Some("NoSuchBucket" | "ContainerNotFound")) => {
            Error::not_found(format!("there is no bucket {root}"))
                .with_hint("check its name, or create it first")
        }
        _ if all.contains("incorrectly configured region") => {
            Error::new(ErrorKind::Io, format!("{root} is in another region"))
                .with_hint("name that in AWS_REGION, or as the REGION of a secret")
        }
        _ if let Some(rest) = after("invalid path: ") => Error::invalid(format!(
            "{root} has an object whose name cannot be listed: {}",
            rest.lines().next()?
        ))
        .with_hint("rename or remove it; a name cannot have //, /./, /../ or a control character"),
        (Some(status), code) => refusal(root, status, code),
        (None, Some(code)) => refusal(root, "an error", Some(code)),
        (None, None) => {
            let cause = texts
                .last()
                .filter(|_| all.contains("HTTP error") || all.contains("Error performing"))?;
            unreachable(root, cause)
        }
    })
}

const CREDENTIALS: &str = "check the provider's variables or profile, or the secret for this path; see docs/object-stores.md";

pub(super) fn refusal(root: &str, status: &str, code: Option<&str>) -> Error {
    let code = code.map(|code| format!(" ({code})")).unwrap_or_default();
    let is_denied =
        ["401", "403"].iter().any(|denied| status.starts_with(denied)) || code.contains("Auth");
    match is_denied {
        true => {
            Error::new(ErrorKind::Io, format!("{root} refused the credentials: {status}{code}"))
                .with_hint(CREDENTIALS)
        }
        false => Error::new(ErrorKind::Io, format!("{root} answered {status}{code}")),
    }
}

pub(super) fn unreachable(root: &str, cause: &str) -> Error {
    let words: Vec<_> = cause.split(' ').filter(|word| !word.contains("://")).collect();
    Error::new(ErrorKind::Io, format!("cannot reach {root}: {}", words.join(" "))).with_hint(
        match cause {
            _ if cause.contains("certificate") => {
                "to trust an authority of your own, name its file in SSL_CERT_FILE"
            }
            _ if cause.contains("corrupt message") => {
                "if the store has no TLS, start its endpoint with http://"
            }
            _ => "check the network, and the store's endpoint",
        },
    )
}
