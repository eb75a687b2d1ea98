use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::deployment::port_of;

/// What becomes of some bytes that a client has sent.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    Pass,
    /// The connection ends, and the server never gets them.
    Cut,
    /// The server gets them, but its answer is lost.
    CutAfter,
    /// The same, and no later connection gets through.
    Stop,
    /// The client gets a 503.
    Busy,
    /// The server gets them, and the connection stays open with no answer.
    Mute,
    /// Nobody answers.
    Swallow,
}

type Rule = Box<dyn FnMut(&str) -> Fate + Send>;

#[derive(Default)]
struct State {
    rule: Mutex<Option<Rule>>,
    is_stopped: AtomicBool,
    is_slow: AtomicBool,
    /// The start of all that clients have sent after an answer, or first.
    requests: Mutex<Vec<String>>,
}

/// Stands between the command and one of the tests' servers.
pub(crate) struct Proxy {
    /// The server's own, with the proxy's port.
    pub(crate) url: String,
    state: Arc<State>,
}

impl Proxy {
    pub(crate) fn to(url: &str) -> Self {
        let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), port_of(url));
        let url = url
            .replace(&format!(":{server}"), &format!(":{}", listener.local_addr().unwrap().port()));
        let state = Arc::new(State::default());
        let shared = Arc::clone(&state);
        std::thread::spawn(move || {
            for client in
                listener.incoming().flatten().filter(|_| !shared.is_stopped.load(Ordering::SeqCst))
            {
                let (server, state) =
                    (TcpStream::connect(("127.0.0.1", server)).unwrap(), Arc::clone(&shared));
                std::thread::spawn(move || {
                    drop(relay(&client, &server, &state));
                    [client, server].iter().for_each(|end| drop(end.shutdown(Shutdown::Both)));
                });
            }
        });
        Self { url, state }
    }

    pub(crate) fn set_rule(&self, rule: impl FnMut(&str) -> Fate + Send + 'static) {
        self.state.is_stopped.store(false, Ordering::SeqCst);
        *self.state.rule.lock().unwrap() = Some(Box::new(rule));
    }

    /// Holds answers back, so that all that a client sends without waiting counts as one request.
    pub(crate) fn slow_down(&self) {
        self.state.is_slow.store(true, Ordering::SeqCst);
    }

    /// Those since the last call.
    pub(crate) fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.requests.lock().unwrap())
    }
}

fn relay(
    mut client: &TcpStream,
    mut server: &TcpStream,
    state: &Arc<State>,
) -> std::io::Result<()> {
    [client, server].iter().try_for_each(|end| end.set_nodelay(true))?;
    let [is_answered, is_deaf, is_mute] =
        [true, false, false].map(|flag| Arc::new(AtomicBool::new(flag)));
    let (mut from, mut to) = (server.try_clone()?, client.try_clone()?);
    let (answered, deaf, shared) =
        (Arc::clone(&is_answered), Arc::clone(&is_deaf), Arc::clone(state));
    let mute = Arc::clone(&is_mute);
    let answers =
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while from.peek(&mut buffer).is_ok() && !deaf.load(Ordering::SeqCst) {
                std::thread::sleep(Duration::from_millis(
                    if shared.is_slow.load(Ordering::SeqCst) { 150 } else { 0 },
                ));
                let Ok(count @ 1..) = from.read(&mut buffer) else { break };
                answered.store(true, Ordering::SeqCst);
                if !mute.load(Ordering::SeqCst) {
                    drop(to.write_all(&buffer[..count]));
                }
            }
            drop(to.shutdown(Shutdown::Both));
        });
    let mut buffer = vec![0; 1 << 16];
    while let count @ 1.. = client.read(&mut buffer)? {
        // Of a request's body, which may be large, the start is enough.
        let text = String::from_utf8_lossy(&buffer[..count.min(4096)]);
        if is_answered.swap(false, Ordering::SeqCst) {
            state.requests.lock().unwrap().push(text.lines().next().unwrap_or_default().into());
        }
        let fate = state.rule.lock().unwrap().as_mut().map_or(Fate::Pass, |rule| rule(&text));
        match fate {
            Fate::Pass => server.write_all(&buffer[..count])?,
            Fate::Swallow => {}
            Fate::Mute => {
                is_mute.store(true, Ordering::SeqCst);
                server.write_all(&buffer[..count])?;
            }
            Fate::Cut => break,
            Fate::Busy => {
                client.write_all(
                    b"HTTP/1.1 503 Slow Down\r\ncontent-length: 0\r\nconnection: close\r\n\r\n",
                )?;
                std::io::copy(&mut client, &mut std::io::sink())?;
            }
            Fate::CutAfter | Fate::Stop => {
                state.is_stopped.store(fate == Fate::Stop, Ordering::SeqCst);
                is_deaf.store(true, Ordering::SeqCst);
                server.write_all(&buffer[..count])?;
                return answers.join().map_err(|_| std::io::ErrorKind::Other.into());
            }
        }
    }
    Ok(())
}
