//! What Tab offers.

use std::collections::HashSet;

use super::dot;
use super::keywords::{is_reserved, keywords};
use super::names::{Names, Table};
use crate::lexer::{Kind, Token, tokens};

const BEFORE_TABLE: [&str; 10] = [
    "from",
    "join",
    "into",
    "table",
    "view",
    "update",
    "truncate",
    "describe",
    "summarize",
    "copy",
];

/// Where the word at the cursor starts, and what it could become, the likeliest first.
pub(super) fn complete(names: &Names, input: &str, cursor: usize) -> (usize, Vec<String>) {
    let Some((left, right)) = input.split_at_checked(cursor) else { return (cursor, Vec::new()) };
    let mut before = tokens(left);
    let typed = match before.last().copied().filter(|last| last.end() == cursor) {
        Some(last) if last.kind == Kind::DotCommand => return dot_command(names, last),
        Some(last) if matches!(last.kind, Kind::Text | Kind::Comment) => return (cursor, vec![]),
        Some(last) if last.kind != Kind::Symbol => before.pop(),
        _ => None,
    };
    // Each side on its own, so that a quote that is open at the cursor does not hide the FROM.
    let mut after = tokens(right);
    before.drain(..before.iter().rposition(Token::ends_statement).map_or(0, |end| end + 1));
    after.truncate(after.iter().position(Token::ends_statement).unwrap_or(after.len()));
    for side in [&mut before, &mut after] {
        side.retain(|token| token.kind != Kind::Comment);
    }

    let mut offers = Offers {
        prefix: typed.and_then(|token| token.name()).unwrap_or_default(),
        is_quoted: typed.is_some_and(|token| token.kind == Kind::QuotedName),
        found: Vec::new(),
    };
    let (qualifier, earlier) = split_qualifier(&before);
    let follows = |words: &[&str]| earlier.last().is_some_and(|t| words.iter().any(|w| t.is(w)));
    let sources: Vec<_> = [earlier, &after].into_iter().flat_map(|s| sources(names, s)).collect();
    if follows(&["use", "schema", "detach"]) {
        offers.containers(names, &qualifier, "");
    } else if !qualifier.is_empty() {
        if !follows(&BEFORE_TABLE) {
            offers.columns(qualified(names, &sources, &qualifier));
        }
        offers.tables(names, &qualifier);
    } else if earlier.is_empty() {
        offers.keywords(true);
    } else if follows(&BEFORE_TABLE) {
        offers.tables(names, &[]);
        offers.otherwise(|offers| offers.tables_elsewhere(names));
        offers.otherwise(|offers| offers.keywords(false));
    } else {
        offers.columns(sources.iter().map(|source| source.table));
        if sources.is_empty() || !offers.prefix.is_empty() {
            offers.columns(names.tables.iter().filter(|_| sources.is_empty()));
            offers.tables(names, &[]);
            offers.keywords(false);
        }
        offers.otherwise(|offers| offers.columns(&names.tables));
    }
    let mut seen = HashSet::new();
    offers.found.retain(|offer| seen.insert(offer.to_ascii_lowercase()));
    (typed.map_or(cursor, |token| token.start), offers.found)
}

fn dot_command(names: &Names, line: Token) -> (usize, Vec<String>) {
    match line.text.split_once(' ') {
        // Without its dot, it is the statement.
        Some((".describe", _)) => {
            let (start, offers) = complete(names, &line.text[1..], line.text.len() - 1);
            (line.start + 1 + start, offers)
        }
        _ => {
            let (start, offers) = dot::complete(line.text);
            (line.start + start, offers)
        }
    }
}

/// Takes the `a.b.` off the end.
fn split_qualifier<'a, 'b>(mut tokens: &'a [Token<'b>]) -> (Vec<String>, &'a [Token<'b>]) {
    let mut parts = Vec::new();
    while let [earlier @ .., part, dot] = tokens
        && let Some(part) = part.name().filter(|_| dot.is("."))
    {
        parts.push(part);
        tokens = earlier;
    }
    parts.reverse();
    (parts, tokens)
}

/// A table that the statement names.
struct Source<'a> {
    table: &'a Table,
    alias: String,
}

fn sources<'a>(names: &'a Names, mut tokens: &[Token]) -> Vec<Source<'a>> {
    let name = |token: &Token| token.name().filter(|_| !is_reserved(token.text));
    let (mut sources, mut has_started) = (Vec::new(), false);
    while let [first, rest @ ..] = tokens {
        tokens = rest;
        let starts_list = BEFORE_TABLE.iter().any(|word| first.is(word));
        has_started = starts_list || (has_started && !first.is("select"));
        if !(starts_list || (has_started && first.is(","))) {
            continue;
        }
        let mut path = Vec::new();
        while let [part, rest @ ..] = tokens
            && let Some(part) = name(part)
        {
            path.push(part);
            tokens = rest;
            match rest {
                [dot, rest @ ..] if dot.is(".") => tokens = rest,
                _ => break,
            }
        }
        let alias = tokens.iter().find(|token| !token.is("as")).and_then(name);
        sources.extend(
            find(names, &path).map(|table| Source {
                table,
                alias: alias.unwrap_or_else(|| table.path[2].clone()),
            }),
        );
    }
    sources
}

/// The table whose columns come after `qualifier.`.
fn qualified<'a>(names: &'a Names, sources: &[Source<'a>], path: &[String]) -> Option<&'a Table> {
    let is_it =
        |source: &&Source| matches!(path, [name] if name.eq_ignore_ascii_case(&source.alias));
    sources.iter().find(is_it).map(|source| source.table).or_else(|| find(names, path))
}

fn find<'a>(names: &'a Names, path: &[String]) -> Option<&'a Table> {
    let (name, qualifier) = path.split_last()?;
    let is_it = |table: &&Table| {
        table.path[2].eq_ignore_ascii_case(name) && is_under(names, table, qualifier)
    };
    names.tables.iter().find(is_it)
}

/// Whether the qualifier and the table's name reach the table.
fn is_under(names: &Names, table: &Table, qualifier: &[String]) -> bool {
    let [catalog, schema, _] = &table.path;
    let is = |a: &str, b: &str| catalog.eq_ignore_ascii_case(a) && schema.eq_ignore_ascii_case(b);
    match qualifier {
        [] => is(&names.current[0], &names.current[1]) || is("temp", "main"),
        [one] => is(&names.current[0], one) || is(one, "main"),
        [first, second] => is(first, second),
        _ => false,
    }
}

/// A name as it must be typed.
fn spell(name: &str, is_quoted: bool) -> String {
    let is_plain = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphabetic() || c.is_ascii_digit() || c == '_');
    if is_plain && !is_quoted && !is_reserved(name) {
        name.to_owned()
    } else {
        format!("\"{}\"", name.replace('"', "\"\""))
    }
}

struct Offers {
    prefix: String,
    is_quoted: bool,
    found: Vec<String>,
}

impl Offers {
    fn matches(&self, name: &str) -> bool {
        let mut letters = name.chars().flat_map(char::to_lowercase);
        self.prefix.chars().flat_map(char::to_lowercase).all(|c| letters.next() == Some(c))
            // A name must not steer the terminal.
            && !name.contains(char::is_control)
    }

    fn name(&mut self, name: &str, suffix: &str) {
        if self.matches(name) {
            self.found.push(spell(name, self.is_quoted) + suffix);
        }
    }

    fn otherwise(&mut self, add: impl FnOnce(&mut Self)) {
        if self.found.is_empty() {
            add(self);
        }
    }

    fn keywords(&mut self, is_first_word: bool) {
        let is_lower = self.prefix.contains(char::is_lowercase);
        for word in keywords(is_first_word) {
            if !self.is_quoted && self.matches(word) {
                self.found.push(if is_lower { word.to_lowercase() } else { word.to_owned() });
            }
        }
    }

    fn columns<'a>(&mut self, tables: impl IntoIterator<Item = &'a Table>) {
        tables.into_iter().flat_map(|table| &table.columns).for_each(|name| self.name(name, ""));
    }

    /// The tables that can follow the qualifier, and what leads to more of them.
    fn tables(&mut self, names: &Names, qualifier: &[String]) {
        for table in names.tables.iter().filter(|table| is_under(names, table, qualifier)) {
            self.name(&table.path[2], "");
        }
        self.containers(names, qualifier, ".");
    }

    /// The schemas and catalogs that can follow the qualifier.
    fn containers(&mut self, names: &Names, qualifier: &[String], suffix: &str) {
        for Table { path: [catalog, schema, _], .. } in &names.tables {
            match qualifier {
                [] if *catalog == names.current[0] => self.name(schema, suffix),
                [] => self.name(catalog, suffix),
                [one] if one.eq_ignore_ascii_case(catalog) => self.name(schema, suffix),
                _ => {}
            }
        }
    }

    /// Tables of other schemas, by their own names but with what it takes to reach them.
    fn tables_elsewhere(&mut self, names: &Names) {
        for Table { path, .. } in &names.tables {
            if self.matches(&path[2]) && !path.concat().contains(char::is_control) {
                let parts = path.iter().skip(usize::from(path[0] == names.current[0]));
                self.found.push(parts.map(|part| spell(part, false)).collect::<Vec<_>>().join("."));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(current: [&str; 2]) -> Names {
        let columns = [
            ["lake", "bronze", "dm", "USUBJID"],
            ["lake", "bronze", "dm", "AGE"],
            ["lake", "bronze", "dm", "SEX"],
            ["lake", "main", "Visit Plan", "Visit \"No\""],
            ["lake", "main", "Visit Plan", "order"],
            ["lake", "main", "Visit Plan", "Größe"],
            ["lake", "main", "Visit Plan", "bell\x07"],
            ["lake", "main", "sites", "SITEID"],
            ["lake", "silver", "ae", "USUBJID"],
            ["lake", "silver", "ae", "AETERM"],
            ["lake", "silver", "dm", "AGEGR"],
            ["other", "raw", "lb", "LBTEST"],
            ["temp", "main", "scratch", "x"],
        ];
        Names::new(columns.map(|row| row.map(String::from)).into(), current.map(String::from))
    }

    /// The offers where the `|` is.
    fn offers(input: &str) -> Vec<String> {
        complete(&names(["lake", "main"]), &input.replace('|', ""), input.find('|').unwrap()).1
    }

    #[test]
    fn keywords_follow_the_case_that_was_typed() {
        assert_eq!(offers("sel|"), ["select"]);
        assert_eq!(offers("SELECT 1; ROL|"), ["ROLLBACK"]);
        assert_eq!(offers("FROM sites WHER|"), ["WHERE"]);
        assert_eq!(complete(&Names::default(), "SELECT 1 FRO", 12), (9, vec!["FROM".into()]));
    }

    #[test]
    fn tables_and_schemas_come_after_from() {
        assert_eq!(offers("FROM S|"), ["sites", "scratch", "silver."]);
        assert_eq!(offers("FROM SILVER.|"), ["ae", "dm"]);
        assert_eq!(offers("FROM sites JOIN oth|"), ["other."]);
        assert_eq!(offers("FROM other.|"), ["raw."]);
        assert_eq!(offers("FROM other.raw.L|"), ["lb"]);
        assert_eq!(offers("FROM d|"), ["bronze.dm", "silver.dm"]);
        assert_eq!(offers("FROM lb|"), ["other.raw.lb"]);
        assert_eq!(offers("USE bro|"), ["bronze"]);
        assert_eq!(complete(&names(["lake", "silver"]), "FROM d", 6).1, ["dm"]);
    }

    #[test]
    fn columns_of_the_statements_tables_come_first() {
        assert_eq!(offers("SELECT | FROM bronze.dm"), ["USUBJID", "AGE", "SEX"]);
        assert_eq!(offers("SELECT ag| FROM silver.dm; FROM bronze.dm"), ["AGEGR"]);
        assert_eq!(offers("FROM sites, bronze.dm WHERE se|"), ["SEX", "select", "set"]);
        assert_eq!(offers("SELECT ag|"), ["AGE", "AGEGR"]);
        assert_eq!(offers("SELECT usu|"), ["USUBJID"]);
        assert_eq!(offers("SELECT aet| FROM sites"), ["AETERM"]);
    }

    #[test]
    fn a_qualifier_picks_the_table() {
        let join = "FROM bronze.dm AS d JOIN silver.ae /* x */ sites ON";
        assert_eq!(offers(&format!("SELECT D.| {join}")), ["USUBJID", "AGE", "SEX"]);
        assert_eq!(offers(&format!("{join} sites.a|")), ["AETERM"]);
        assert_eq!(offers("SELECT dm.| FROM silver.dm WHERE true"), ["AGEGR"]);
        assert_eq!(offers("COMMENT ON COLUMN silver.ae.u|"), ["USUBJID"]);
        assert!(offers("SELECT nothing.|").is_empty());
    }

    #[test]
    fn names_are_quoted_when_they_need_it() {
        assert_eq!(offers("FROM vis|"), ["\"Visit Plan\""]);
        assert_eq!(offers("FROM \"visit p|"), ["\"Visit Plan\""]);
        assert_eq!(offers("SELECT \"sitei| FROM sites"), ["\"SITEID\""]);
        assert_eq!(
            offers("SELECT v.| FROM \"Visit Plan\" v"),
            ["\"Visit \"\"No\"\"\"", "\"order\"", "Größe"]
        );
        assert_eq!(offers("SELECT GRÖ|"), ["Größe"]);
    }

    #[test]
    fn text_and_comments_are_left_alone() {
        assert!(offers("SELECT 'sit|").is_empty());
        assert!(offers("SELECT 1 -- sit|").is_empty());
    }

    #[test]
    fn dot_commands_and_their_arguments() {
        assert_eq!(offers(".ti|"), [".timing"]);
        assert_eq!(offers(".mode js|"), ["json", "jsonl"]);
        let found = complete(&names(["lake", "main"]), " .describe silver.a", 19);
        assert_eq!(found, (18, vec!["ae".into()]));
    }

    #[test]
    fn the_cursor_can_be_anywhere() {
        let input =
            ".describe é\nSELECT \"é\"\"\", E'\\é', $é$ é $é$, a.é. /* é */ FROM é.\"; .é é";
        for cursor in 0..input.len() + 2 {
            assert!(complete(&names(["lake", "main"]), input, cursor).0 <= cursor);
        }
    }
}
