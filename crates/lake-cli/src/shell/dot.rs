//! The commands that start with a dot.

use std::path::PathBuf;

use clap::ValueEnum;

use crate::failure::{Failure, Result};
use crate::output::{Format, MaxRows};

pub(super) const HELP: &str = "\
End a statement with ; to run it. Tab completes, Ctrl-R searches the history,
Ctrl-C cancels, and Ctrl-D leaves.

.describe TABLE    Show a table's columns
.format FORMAT     table, csv, tsv, json, jsonl or markdown (also .mode)
.help              Show this
.maxrows N|auto    How many rows a table shows; auto follows the window
.quit              Leave (also .exit)
.read FILE         Run the statements in a file
.tables            List the tables and views
.timing on|off     Say how long each statement takes";

const NAMES: &str = ".describe .exit .format .help .maxrows .mode .quit .read .tables .timing";

pub(super) enum DotCommand {
    Help,
    Quit,
    /// SQL whose rows are all shown.
    List(String),
    Format(Format),
    MaxRows(MaxRows),
    Timing(bool),
    Read(PathBuf),
}

impl DotCommand {
    pub(super) fn parse(line: &str) -> Result<Self> {
        // Habit adds the semicolon.
        let line = line.trim_end().trim_end_matches(';');
        let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let argument = argument.trim();
        let takes = |what: &str| Failure::new(format!("{name} takes {what}"));
        match (name.to_lowercase().as_str(), argument.to_lowercase().as_str()) {
            (".help", _) => Ok(Self::Help),
            (".quit" | ".exit", "") => Ok(Self::Quit),
            (".tables", "") => Ok(Self::List("SHOW ALL TABLES".into())),
            (".quit" | ".exit" | ".tables", _) => Err(takes("no argument")),
            (".describe", "") => Err(takes("the name of a table")),
            (".describe", _) => Ok(Self::List(format!("DESCRIBE {argument}"))),
            (".format" | ".mode", format) => Format::from_str(format, true)
                .map(Self::Format)
                .map_err(|_| takes(&format!("one of {}", formats().join(", ")))),
            (".maxrows", "auto") => Ok(Self::MaxRows(MaxRows::Window)),
            (".maxrows", rows) => match rows.parse() {
                Ok(rows @ 1..) => Ok(Self::MaxRows(MaxRows::Fixed(rows))),
                _ => Err(takes("a number above 0, or auto")),
            },
            (".timing", "on") => Ok(Self::Timing(true)),
            (".timing", "off") => Ok(Self::Timing(false)),
            (".timing", _) => Err(takes("on or off")),
            (".read", "") => Err(takes("the name of a file")),
            (".read", _) => Ok(Self::Read(path(argument))),
            _ => Err(Failure::new(format!("there is no command {name}")).hint(".help lists them")),
        }
    }
}

fn path(argument: &str) -> PathBuf {
    let unquote = |quote| argument.strip_prefix(quote)?.strip_suffix(quote);
    let path = unquote('\'').or_else(|| unquote('"')).unwrap_or(argument);
    let in_home = || Some(std::env::home_dir()?.join(path.strip_prefix("~/")?));
    in_home().unwrap_or_else(|| path.into())
}

fn formats() -> Vec<String> {
    let values = Format::value_variants().iter().filter_map(Format::to_possible_value);
    values.map(|value| value.get_name().to_owned()).collect()
}

/// Where the line's last word starts, and what it could become.
pub(super) fn complete(line: &str) -> (usize, Vec<String>) {
    let (earlier, typed) = line.rsplit_once(' ').unwrap_or(("", line));
    let words = |words: &str| words.split(' ').map(str::to_owned).collect();
    let mut offers: Vec<String> = match earlier.trim() {
        "" => words(NAMES),
        ".format" | ".mode" => formats(),
        ".timing" => words("on off"),
        _ => Vec::new(),
    };
    offers.retain(|offer| offer.starts_with(typed));
    (line.len() - typed.len(), offers)
}
