//! A place in the user's SQL.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use crate::sql::Span;
use crate::text::may_hold_secret;

/// How many characters of a long line are shown on each side of a place.
const CONTEXT: usize = 48;

/// Where in a script an error lies. It displays as that line, with the place underlined.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Position {
    line: u64,
    column: u64,
    /// The line before the place, the place, and the rest of the line.
    parts: [String; 3],
}

/// `\r\n`, `\n` and `\r` each end one line.
pub(crate) fn line_ends(text: &str) -> u64 {
    (text.matches(['\n', '\r']).count() - text.matches("\r\n").count()) as u64
}

impl Position {
    pub(crate) fn new(script: &str, span: Span) -> Option<Self> {
        let (before, rest) = script.split_at_checked(span.start)?;
        let start = before.rsplit(['\n', '\r', '\u{FEFF}']).next()?;
        let rest = rest.split(['\n', '\r']).next()?;
        let (place, end) =
            rest.split_at_checked(span.end.saturating_sub(span.start).min(rest.len()))?;
        let column = start.chars().count();
        // Every statement that has a part on this line, and perhaps more, since text can hold semicolons.
        let (line_start, line_end) = (span.start - start.len(), span.start + rest.len());
        let from = [";\n", ";\r"]
            .iter()
            .filter_map(|end| script[..line_start].rfind(end))
            .max()
            .unwrap_or(0);
        if may_hold_secret(&script[from..line_end]) {
            let parts =
                [String::new(), "(not shown, since it may hold a secret)".into(), String::new()];
            return Some(Self { line: line_ends(before) + 1, column: column as u64 + 1, parts });
        }
        let shown = |text: &str, skipped: usize, most: usize| {
            let mut chars =
                text.chars().skip(skipped).map(|c| if c.is_control() { ' ' } else { c });
            let kept: String = chars.by_ref().take(most).collect();
            format!(
                "{}{kept}{}",
                if skipped > 0 { "…" } else { "" },
                if chars.next().is_some() { "…" } else { "" }
            )
        };
        let end = if place.chars().count() > CONTEXT { "" } else { end.trim_end() };
        let parts = [
            shown(start, column.saturating_sub(CONTEXT), CONTEXT),
            shown(place, 0, CONTEXT),
            shown(end, 0, CONTEXT / 2),
        ];
        Some(Self { line: line_ends(before) + 1, column: column as u64 + 1, parts })
    }

    /// The line of the script, counted from 1.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// The character within that line, counted from 1.
    pub fn column(&self) -> u64 {
        self.column
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (number, [before, place, _]) = (self.line.to_string(), &self.parts);
        let (margin, indent) = (" ".repeat(number.len()), " ".repeat(before.width()));
        write!(
            f,
            "  {number} | {}\n  {margin} | {indent}{}",
            self.parts.concat(),
            "^".repeat(place.width().max(1))
        )
    }
}
