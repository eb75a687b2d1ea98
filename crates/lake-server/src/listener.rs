//! The socket of a server or a worker.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::{BoxFuture, Fuse};
use futures::{FutureExt, stream};
use lake_engine::hosting::error;
use lake_engine::{ErrorKind, Result};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tonic::body::Body;
use tonic::transport::server::Connected;
use tonic::transport::{Identity, Server, ServerTlsConfig};

use crate::dial::{PING_EVERY, PING_TIMEOUT, cause};

/// How the tokens and rows on a socket are kept from others.
#[derive(Clone)]
#[non_exhaustive]
pub enum Security {
    /// They never leave the machine. Any other address is refused.
    Loopback,
    /// By TLS.
    Tls {
        /// The certificate and those that vouch for it, as PEM.
        certificate: Vec<u8>,
        /// Its private key, as PEM.
        key: Vec<u8>,
    },
    /// Not at all, as on a network that is encrypted by other means.
    Insecure,
}

/// A bound socket.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    has_tls: bool,
    pub(crate) server: Server,
}

impl Listener {
    /// Binds `HOST:PORT`. With port 0 it takes a free one.
    pub async fn bind(address: &str, security: Security) -> Result<Self> {
        let cannot = |kind, why: &dyn std::fmt::Display, hint| {
            error(kind, format!("cannot listen on {address}: {why}"), Some(hint))
        };
        let found = tokio::net::lookup_host(address).await;
        let hint = "write it as HOST:PORT, such as 127.0.0.1:32010";
        let found: Vec<_> =
            found.map_err(|why| cannot(ErrorKind::InvalidInput, &why, hint))?.collect();
        let mut server = Server::builder()
            .http2_keepalive_interval(Some(PING_EVERY))
            .http2_keepalive_timeout(Some(PING_TIMEOUT));
        match &security {
            Security::Loopback if !found.iter().all(|own| own.ip().is_loopback()) => {
                let why = "tokens and rows would cross the network unencrypted";
                let hint = "give --tls-cert and --tls-key, or accept that with --insecure";
                return Err(cannot(ErrorKind::InvalidInput, &why, hint));
            }
            Security::Tls { certificate, key } => {
                let tls = ServerTlsConfig::new().identity(Identity::from_pem(certificate, key));
                server = server.tls_config(tls.timeout(PING_TIMEOUT)).map_err(|why| {
                    let hint = "give a certificate and its private key, both as PEM";
                    cannot(ErrorKind::InvalidInput, &cause(&why), hint)
                })?;
            }
            Security::Loopback | Security::Insecure => {}
        }
        let socket = TcpListener::bind(&found[..]).await;
        let socket =
            socket.map_err(|why| cannot(ErrorKind::Io, &why, "choose another with --listen"))?;
        let has_tls = matches!(security, Security::Tls { .. });
        Ok(Self { address: socket.local_addr()?, socket, has_tls, server })
    }

    /// Its address as clients write it, such as `grpc://127.0.0.1:32010`.
    pub fn url(&self) -> String {
        format!("grpc{}://{}", if self.has_tls { "+tls" } else { "" }, self.address)
    }

    /// Each request carries what `greet` has made for its connection, which is dropped when that closes.
    ///
    /// After `stop`, calls that are under way have `grace` to end. Then their connections are cut, so
    /// that no stream can seem to end in order while its tasks are being dropped.
    pub(crate) async fn serve<T, F>(
        self,
        answer: impl Fn(http::Request<Body>) -> F + Clone + Send + 'static,
        greet: impl Fn(SocketAddr) -> T,
        stop: impl Future<Output = ()>,
        grace: Duration,
    ) -> Result<()>
    where
        T: Clone + Unpin + Send + Sync + 'static,
        F: Future<Output = http::Response<Body>> + Send + 'static,
    {
        let (_cuts_when_dropped, is_cut) = watch::channel(());
        let (socket, greet, is_cut) = (&self.socket, &greet, &is_cut);
        let incoming = stream::unfold((), |()| async move {
            let (stream, peer) = accept(socket).await;
            Some((Ok::<_, Infallible>(Connection::new(stream, greet(peer), is_cut)), ()))
        });
        let service = tower::service_fn(move |request| answer(request).map(Ok::<_, Infallible>));
        let stop = stop.shared();
        let serving = self.server.serve_with_incoming_shutdown(service, incoming, stop.clone());
        tokio::select! {
            served = pin!(serving) => served.map_err(|why| error(ErrorKind::Io, cause(&why), None)),
            () = stop.then(|()| tokio::time::sleep(grace)) => Ok(()),
        }
    }
}

async fn accept(socket: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match socket.accept().await {
            Ok(accepted) if accepted.0.set_nodelay(true).is_ok() => return accepted,
            // Such as too many open files, which passes.
            _ => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

struct Connection<T> {
    stream: TcpStream,
    info: T,
    is_cut: watch::Receiver<()>,
    /// Wakes a reader when it is cut.
    cut: Fuse<BoxFuture<'static, ()>>,
}

impl<T> Connection<T> {
    fn new(stream: TcpStream, info: T, is_cut: &watch::Receiver<()>) -> Self {
        let mut own = is_cut.clone();
        let cut = async move { own.changed().await.unwrap_or_default() }.boxed().fuse();
        Self { stream, info, is_cut: is_cut.clone(), cut }
    }

    fn stream(&mut self) -> io::Result<Pin<&mut TcpStream>> {
        self.is_cut.has_changed().map_err(|_| io::ErrorKind::ConnectionAborted)?;
        Ok(Pin::new(&mut self.stream))
    }
}

impl<T: Clone + Send + Sync + 'static> Connected for Connection<T> {
    type ConnectInfo = T;

    fn connect_info(&self) -> T {
        self.info.clone()
    }
}

impl<T: Unpin> AsyncRead for Connection<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let _ = self.cut.poll_unpin(context);
        self.stream()?.poll_read(context, buffer)
    }
}

impl<T: Unpin> AsyncWrite for Connection<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream()?.poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream()?.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
