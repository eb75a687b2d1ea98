//! Names for the columns of a file, whose own may be empty or repeated.

use std::collections::HashSet;

use lake_spec::{fold, sql_name};
use unicode_normalization::UnicodeNormalization;

/// As one would type it: without blanks or marks of no width around it, and with its accents composed.
pub(crate) fn tidy(name: &str) -> String {
    name.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\u{200b}".contains(c)).nfc().collect()
}

/// Each name comes with the place of its field. Empty ones are numbered, and repeated ones get a suffix.
pub(crate) fn distinct(given: &[(usize, String)], notes: &mut Vec<String>) -> Vec<String> {
    let all: HashSet<_> = given.iter().map(|(_, name)| fold(name)).collect();
    let (mut taken, mut suffixes) = (HashSet::new(), std::collections::HashMap::new());
    let name = |(place, text): &(usize, String)| {
        let base = if text.is_empty() { format!("column{place}") } else { text.clone() };
        let (mut name, suffix) = (base.clone(), suffixes.entry(fold(&base)).or_insert(0));
        while taken.contains(&fold(&name)) || (name != *text && all.contains(&fold(&name))) {
            *suffix += 1;
            name = format!("{base}_{suffix}");
        }
        if text.is_empty() {
            notes.push(format!(
                "field {} of the header is empty, so its column was named {name}",
                place + 1
            ));
        } else if name != base {
            notes.push(format!(
                "the repeated column {} was named {}",
                sql_name(&base),
                sql_name(&name)
            ));
        }
        taken.insert(fold(&name));
        name
    };
    given.iter().map(name).collect()
}

/// A value in a message, in quotes and of a length that can be read.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => lake_spec::quote_text(&format!("{}…", &text[..end])),
        None => lake_spec::quote_text(text),
    }
}
