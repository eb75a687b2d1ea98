//! A progress bar, on a terminal, for a task that takes a while.

use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use lake_engine::Progress;

/// A task that ends sooner would only flicker.
const DELAY: Duration = Duration::from_millis(200);

pub(crate) fn bar() -> impl Fn(Progress) + Send + Sync {
    let (is_shown, state) =
        (std::io::stderr().is_terminal(), Mutex::new(None::<(Instant, Option<ProgressBar>)>));
    move |progress| {
        let Some(mut state) = state.lock().ok().filter(|_| is_shown) else { return };
        let (started, bar) = state.get_or_insert_with(|| (Instant::now(), None));
        if progress.is_over {
            bar.iter().for_each(ProgressBar::finish_and_clear);
            *state = None;
        } else if started.elapsed() > DELAY {
            bar.get_or_insert_with(|| new_bar(progress)).set_position(progress.done);
        }
    }
}

fn new_bar(progress: Progress) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}%");
    ProgressBar::new(progress.total)
        .with_message(progress.task)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
