//! Serves the page and its answers to this machine, and only to those who have the token.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use hyper::header::{self, HeaderName, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use lake_engine::Uuid;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use super::answers::Question;
use super::{Viewer, page};
use crate::failure::{Failure, Result};
use crate::interrupt;
use crate::output::{self, tell};

const HEADERS: [(HeaderName, &str); 5] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::CONTENT_SECURITY_POLICY, "frame-ancestors 'none'"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

struct Server {
    viewer: Viewer,
    port: u16,
    token: String,
    page: String,
}

#[derive(Deserialize)]
struct Credentials {
    token: String,
}

pub(crate) async fn serve(viewer: Viewer, port: u16, opens_browser: bool) -> Result {
    let mut signal = interrupt::termination()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
        Failure::from(error)
            .context(format_args!("cannot listen on port {port}"))
            .hint("leave out --port to take a free one")
    })?;
    let (port, token) = (listener.local_addr()?.port(), Uuid::new_v4().simple().to_string());
    let url = format!("http://127.0.0.1:{port}/?token={token}");
    let server = Arc::new(Server { viewer, port, token, page: page::html(None)? });
    tell("Serving the lake, read-only, to this machine alone. Ctrl-C stops it.");
    output::write(&format!("{url}\n"))?;
    if opens_browser && open_browser(&url).is_err() {
        tell("note: no browser could be started; open that address in one");
    }
    loop {
        let accepted = tokio::select! {
            _ = &mut signal => return Ok(()),
            accepted = listener.accept() => accepted,
        };
        let Ok((stream, _)) = accepted else {
            // Such as for lack of file handles, which passes.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let server = Arc::clone(&server);
        let service = service_fn(move |request: Request<_>| {
            let server = Arc::clone(&server);
            async move { Ok::<_, Infallible>(server.respond(request.map(drop)).await) }
        });
        tokio::spawn(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .serve_connection(TokioIo::new(stream), service),
        );
    }
}

fn open_browser(url: &str) -> std::io::Result<()> {
    match std::env::var_os("BROWSER").filter(|program| !program.is_empty()) {
        Some(program) => Command::new(program)
            .arg(url)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(drop),
        None => open::that_detached(url),
    }
}

fn response(status: StatusCode, kind: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    for (name, value) in HEADERS.into_iter().chain([(header::CONTENT_TYPE, kind)]) {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn refusal(status: StatusCode, why: &str) -> Response<String> {
    response(status, "text/plain; charset=utf-8", format!("{why}\n"))
}

impl Server {
    /// Another name that resolves to this machine is how a foreign page would get to read the answers.
    fn is_own(&self, request: &Request<()>) -> bool {
        let is_own = |host: &str| {
            let (name, port) = host.rsplit_once(':').unwrap_or((host, "80"));
            (name == "127.0.0.1" || name.eq_ignore_ascii_case("localhost"))
                && port == self.port.to_string()
        };
        let hosts: Vec<_> = request.headers().get_all(header::HOST).iter().collect();
        matches!(hosts[..], [host] if host.to_str().is_ok_and(is_own))
            && request.uri().authority().is_none_or(|host| is_own(host.as_str()))
    }

    async fn respond(&self, request: Request<()>) -> Response<String> {
        let query = request.uri().query().unwrap_or_default();
        if !self.is_own(&request) {
            return refusal(
                StatusCode::FORBIDDEN,
                "This server answers only at the address that lake view has printed.",
            );
        }
        // As digests, so that the time taken tells nothing.
        let given = serde_urlencoded::from_str::<Credentials>(query)
            .map(|given| Sha256::digest(given.token));
        if given.ok() != Some(Sha256::digest(&self.token)) {
            return refusal(
                StatusCode::FORBIDDEN,
                "The token is missing or wrong. Open the whole address that lake view has printed; each run has its own.",
            );
        }
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            let mut response = refusal(StatusCode::METHOD_NOT_ALLOWED, "This server is read-only.");
            response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
            return response;
        }
        let path = request.uri().path();
        if path == "/" {
            return response(StatusCode::OK, "text/html; charset=utf-8", self.page.clone());
        }
        // A question that the lake cannot answer is the page's to explain, and no fault of HTTP.
        let answer = match serde_urlencoded::from_str::<Question>(query) {
            Ok(question) => {
                self.viewer.answer(path.strip_prefix("/api/").unwrap_or_default(), question).await
            }
            Err(error) => {
                Some(serde_json::json!({ "error": format!("this address is malformed: {error}") }))
            }
        };
        match answer {
            Some(answer) => response(StatusCode::OK, "application/json", answer.to_string()),
            None => refusal(StatusCode::NOT_FOUND, "There is no such page."),
        }
    }
}
