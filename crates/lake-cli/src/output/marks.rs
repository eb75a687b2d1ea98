//! Changed cells in colour.

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

use super::table::{StyledRow, plain};

const OLD: Style = AnsiColor::Red.on_default();
const NEW: Style = AnsiColor::Green.on_default();
/// Where the feed has `change_type`. The table's own columns follow.
const CHANGE_TYPE: usize = 2;

/// Which rows are being printed.
#[derive(Clone, Copy)]
pub(crate) enum Marks {
    /// The change feed, in which an update is two rows.
    Feed,
    /// Rows that end with an old and a new value.
    Cells,
}

impl Marks {
    /// On a terminal, as far as `NO_COLOR` and `CLICOLOR_FORCE` leave it to that.
    pub(crate) fn if_wanted(self) -> Option<Self> {
        Some(self).filter(|_| AutoStream::choice(&std::io::stdout()) != ColorChoice::Never)
    }
}

pub(super) struct Marker {
    marks: Marks,
    /// The old version of a row, whose new one may come with the next batch.
    before: Option<StyledRow>,
}

impl Marker {
    pub(super) fn new(marks: Marks) -> Self {
        Self { marks, before: None }
    }

    pub(super) fn mark(&mut self, rows: Vec<Vec<Option<String>>>) -> Vec<StyledRow> {
        let mut marked = Vec::new();
        for mut row in rows.into_iter().map(plain) {
            if let (Marks::Cells, [.., old, new]) = (self.marks, &mut row[..]) {
                if old.0 != new.0 {
                    (old.1, new.1) = (OLD.bold(), NEW.bold());
                }
                marked.push(row);
                continue;
            }
            let mut before = self.before.take();
            let (head, cells) = row.split_at_mut(CHANGE_TYPE + 1);
            match (head[CHANGE_TYPE].0.as_deref(), &mut before) {
                (Some("update_preimage"), _) => {
                    marked.extend(before);
                    self.before = Some(row);
                    continue;
                }
                (Some("update_postimage"), Some(before)) => {
                    let pairs = before[CHANGE_TYPE + 1..].iter_mut().zip(cells);
                    for (old, new) in pairs.filter(|(old, new)| old.0 != new.0) {
                        (old.1, new.1) = (OLD.bold().invert(), NEW.bold().invert());
                    }
                }
                (Some("insert"), _) => head[CHANGE_TYPE].1 = NEW,
                (Some("delete"), _) => head[CHANGE_TYPE].1 = OLD,
                _ => {}
            }
            marked.extend(before.into_iter().chain([row]));
        }
        marked
    }

    pub(super) fn finish(self) -> Vec<StyledRow> {
        self.before.into_iter().collect()
    }
}
