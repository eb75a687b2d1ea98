//! Checks a request's token before any of its body is read.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use arrow_flight::flight_service_server::FlightServiceServer;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use http::header::AUTHORIZATION;
use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tonic::Status;
use tonic::body::Body;
use tower::ServiceExt;

use super::Host;
use super::conversation::Conversation;
use super::service::Service;

/// One connection. When it closes, its conversations are dropped, and so rolled back.
pub(super) struct Peer {
    address: SocketAddr,
    /// By the id of the token.
    pub(super) conversations: Mutex<HashMap<i64, Arc<Conversation>>>,
}

impl Peer {
    pub(super) fn new(address: SocketAddr) -> Arc<Self> {
        Arc::new(Self { address, conversations: Mutex::default() })
    }
}

/// A bearer token, or the password of a driver that logs in. The name beside that counts for nothing.
pub(super) fn token(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let login = STANDARD_NO_PAD.decode(value.trim().trim_end_matches('=')).ok()?;
        return Some(str::from_utf8(&login).ok()?.rsplit_once(':')?.1.into());
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| value.trim().into())
}

pub(super) async fn pass(
    host: Arc<Host>,
    service: FlightServiceServer<Service>,
    mut request: Request<Body>,
) -> Response<Body> {
    let _busy = Arc::clone(&host.busy);
    let peer = request.extensions().get::<Arc<Peer>>().cloned();
    match admit(&host, peer, token(request.headers())).await {
        Ok(conversation) => request.extensions_mut().insert(conversation),
        Err(refusal) => return refusal.into_http(),
    };
    // Tonic would take a cancelled upload for one that is complete.
    let cut_short = |_| Status::aborted("the client's stream broke off, and none of it was stored");
    let Ok(response) = service.oneshot(request.map(|body| body.map_err(cut_short))).await;
    response
}

async fn admit(
    host: &Arc<Host>,
    peer: Option<Arc<Peer>>,
    token: Option<String>,
) -> Result<Arc<Conversation>, Status> {
    let peer = peer.ok_or_else(super::status::unfinished)?;
    let refuse = |why: &str| {
        host.log(&format!("Refused a request from {}: {why}", peer.address));
        Status::unauthenticated(why)
    };
    let missing = "there is no token; send one in the header `authorization: Bearer TOKEN`";
    let found = host.server.lake.authenticate(&token.ok_or_else(|| refuse(missing))?).await;
    // A stranger learns nothing of the catalog.
    let found = found.map_err(|error| {
        host.log(&format!("Cannot check a token: {}", error.message()));
        Status::unavailable("the server cannot check tokens at the moment")
    })?;
    let token = found.ok_or_else(|| refuse("the token is wrong, or has been revoked"))?;
    let mut conversations = peer.conversations.lock();
    let new = || Conversation::new(host, token.clone(), peer.address.ip());
    Ok(Arc::clone(conversations.entry(token.id).or_insert_with(new)))
}
