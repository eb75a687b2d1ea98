use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// `lake serve` or a worker, on a free port of loopback. It is killed when this is dropped.
pub(crate) struct Daemon {
    pub(crate) url: String,
    child: Child,
    log: Arc<Mutex<String>>,
}

impl Daemon {
    pub(crate) fn start(command: &mut Command) -> Self {
        let command = command.args(["--listen", "127.0.0.1:0"]).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let (first, log) = (lines.next().unwrap(), Arc::<Mutex<String>>::default());
        let url = first.split_once(" at grpc").map(|own| format!("grpc{}", own.1)).expect(&first);
        let own = Arc::clone(&log);
        std::thread::spawn(move || lines.for_each(|line| *own.lock().unwrap() += &(line + "\n")));
        Self { url, child, log }
    }

    /// Waits until it has logged this.
    pub(crate) async fn says(&self, words: &str) {
        eventually(words, async || self.log.lock().unwrap().contains(words)).await
    }

    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub(crate) async fn exit_code(&mut self) -> Option<i32> {
        eventually("an exit", async || self.child.try_wait().unwrap().is_some()).await;
        self.child.wait().unwrap().code()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}

/// The limit only keeps a failing test from hanging.
pub(crate) async fn eventually(what: &str, mut is_so: impl AsyncFnMut() -> bool) {
    for _ in 0..6000 {
        if is_so().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("waited in vain for {what}");
}
