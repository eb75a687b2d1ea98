//! Regular expressions, in the syntax of RE2.

use std::cell::RefCell;

use lake_spec::{Column, ColumnType, Value};
use regex::{Captures, Regex, RegexBuilder};

use super::kernel::Row;
use super::text::text;
use super::{Function, Nulls, Typed, built, each_row, rows, scalar};
use crate::{Error, Result};

const TEST: &str = "VARCHAR, VARCHAR, VARCHAR? -> BOOLEAN";
const CACHED: usize = 32;

pub(super) const FUNCTIONS: &[Function] = &[
    rows("regexp_matches", TEST, |row| {
        with_regex(row.text(1), row.text(2), |regex| {
            Ok(Value::Boolean(regex.is_match(row.text(0))))
        })
    }),
    rows("regexp_full_match", TEST, |row| {
        // `w` is an option of our own.
        let options = format!("{}w", row.text(2));
        with_regex(row.text(1), &options, |regex| Ok(Value::Boolean(regex.is_match(row.text(0)))))
    }),
    rows("regexp_extract", "VARCHAR, VARCHAR, INTEGER?, VARCHAR? -> VARCHAR", |row| {
        if !(0..=9).contains(&row.integer(2)) {
            return Err(Error::invalid("the group must be one of 0 to 9"));
        }
        with_regex(row.text(1), row.text(3), |regex| {
            text(group(regex.captures(row.text(0)).as_ref(), row.integer(2)))
        })
    }),
    built("regexp_extract", "VARCHAR, VARCHAR, VARCHAR[], VARCHAR? -> FIRST", extract_fields),
    rows("regexp_extract_all", "VARCHAR, VARCHAR, INTEGER?, VARCHAR? -> VARCHAR[]", |row| {
        with_regex(row.text(1), row.text(3), |regex| {
            let Ok(index) = usize::try_from(row.integer(2)) else {
                return Ok(Value::List(Vec::new()));
            };
            let group = |found: Captures| match found.get(index) {
                _ if index >= found.len() => {
                    Err(Error::invalid(format!("the pattern has no group {index}")))
                }
                found => found.map_or(Ok(Value::Null), |found| text(found.as_str())),
            };
            regex.captures_iter(row.text(0)).map(group).collect::<Result<_>>().map(Value::List)
        })
    }),
    rows("regexp_replace", "VARCHAR, VARCHAR, VARCHAR, VARCHAR? -> VARCHAR", replace),
    rows(
        "regexp_split_to_array string_split_regex str_split_regex",
        "VARCHAR, VARCHAR, VARCHAR? -> VARCHAR[]",
        |row| {
            with_regex(row.text(1), row.text(2), |regex| {
                let subject = row.text(0);
                let (mut parts, mut start) = (Vec::new(), 0);
                for found in regex.find_iter(subject) {
                    if !found.is_empty() || (start < found.start() && found.start() < subject.len())
                    {
                        parts.push(Value::Text(subject[start..found.start()].into()));
                        start = found.end();
                    }
                }
                parts.push(Value::Text(subject[start..].into()));
                Ok(Value::List(parts))
            })
        },
    ),
    rows("regexp_escape", "VARCHAR -> VARCHAR", |row| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii();
        text(
            row.text(0)
                .chars()
                .flat_map(|c| (!is_plain(c)).then_some('\\').into_iter().chain([c]))
                .collect::<String>(),
        )
    }),
];

/// Runs `work` with the compiled pattern, which most rows share.
pub(crate) fn with_regex<T>(
    pattern: &str,
    options: &str,
    work: impl FnOnce(&Regex) -> Result<T>,
) -> Result<T> {
    thread_local! {
        static RECENT: RefCell<Vec<(String, String, Regex)>> = const { RefCell::new(Vec::new()) };
    }
    RECENT.with_borrow_mut(|recent| {
        if let Some((.., regex)) =
            recent.iter().find(|known| known.0 == pattern && known.1 == options)
        {
            return work(regex);
        }
        let regex = compile(pattern, options)?;
        let outcome = work(&regex);
        recent.truncate(CACHED - 1);
        recent.insert(0, (pattern.into(), options.into(), regex));
        outcome
    })
}

fn compile(pattern: &str, options: &str) -> Result<Regex> {
    if let Some(option) = options.chars().find(|c| !"cilmnpsgw \t\n".contains(*c)) {
        return Err(Error::invalid(format!("{option} is no option of a regular expression")));
    }
    let mut translated =
        if options.contains('l') { regex::escape(pattern) } else { translate(pattern) };
    if options.contains('w') {
        translated = format!(r"\A(?:{translated})\z");
    }
    let mut builder = RegexBuilder::new(&translated);
    builder.case_insensitive(options.rfind('i') > options.rfind('c'));
    builder.dot_matches_new_line(options.rfind('s') > options.rfind(['m', 'n', 'p']));
    builder.build().map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::invalid(format!("{pattern} is no valid regular expression: {cause}"))
    })
}

/// In RE2 the classes such as `\d` are ASCII, and more characters stand for themselves.
fn translate(pattern: &str) -> String {
    let (mut result, mut rest) = (String::new(), pattern);
    // Within a class, how many characters of the result came before its members.
    let mut class: Option<usize> = None;
    while let Some(c) = rest.chars().next() {
        let after = &rest[c.len_utf8()..];
        let next = after.chars().next();
        let mut taken = c.len_utf8() + if c == '\\' { next.map_or(0, char::len_utf8) } else { 0 };
        let is_repetition = after.split_once('}').is_some_and(|(inner, _)| {
            inner.starts_with(|c: char| c.is_ascii_digit())
                && inner.chars().all(|c| c.is_ascii_digit() || c == ',')
        });
        match (c, next) {
            ('\\', Some('d')) => result += "[0-9]",
            ('\\', Some('D')) => result += "[^0-9]",
            ('\\', Some('w')) => result += "[0-9A-Za-z_]",
            ('\\', Some('W')) => result += "[^0-9A-Za-z_]",
            ('\\', Some('s')) => result += r"[\t\n\f\r ]",
            ('\\', Some('S')) => result += r"[^\t\n\f\r ]",
            ('\\', Some(edge @ ('b' | 'B'))) => result += &format!(r"(?-u:\{edge})"),
            ('\\', Some(sign @ ('<' | '>'))) => result.push(sign),
            ('\\', Some('Q')) => {
                let literal = rest[2..].split(r"\E").next().unwrap_or_default();
                result += &regex::escape(literal);
                taken = (literal.len() + 4).min(rest.len());
            }
            ('\\', Some('p' | 'P' | 'x')) if after[1..].starts_with('{') => {
                taken = rest.find('}').map_or(rest.len(), |end| end + 1);
                result += &rest[..taken];
            }
            ('[', Some(':'))
                if class.is_some()
                    && let Some(end) = rest.find(":]") =>
            {
                taken = end + 2;
                result += &rest[..taken];
            }
            ('[', _) if class.is_none() => {
                taken += usize::from(next == Some('^'));
                result += &rest[..taken];
                class = Some(result.len());
            }
            (']', _) if class.is_some_and(|start| start < result.len()) => {
                result.push(c);
                class = None;
            }
            ('[' | ']' | '&' | '~', _) => result.extend(['\\', c]),
            ('{', _) if !is_repetition => result += r"\{",
            _ => result += &rest[..taken],
        }
        rest = &rest[taken..];
    }
    result
}

fn group<'a>(found: Option<&Captures<'a>>, index: i128) -> &'a str {
    let group = usize::try_from(index).ok().and_then(|index| found?.get(index));
    group.map_or("", |group| group.as_str())
}

fn extract_fields(args: Vec<Typed>, _: Column) -> Result<Typed> {
    let field = |name: &Value| match name {
        Value::Text(name) => Some(Column::new(name, ColumnType::Varchar)),
        _ => None,
    };
    let fields = match args[2].constant("the list of names")? {
        Value::List(names) if !names.is_empty() => names.iter().map(field).collect(),
        _ => None,
    };
    let children = fields.ok_or_else(|| Error::invalid("each group needs a name"))?;
    let returns = Column { children, ..scalar(ColumnType::Struct) };
    Ok(each_row("regexp_extract", args, returns, Nulls::Propagate, |row| {
        with_regex(row.text(1), row.text(3), |regex| {
            let (found, count) = (regex.captures(row.text(0)), row.returns.children.len());
            if count >= regex.captures_len() {
                return Err(Error::invalid("there are more names than groups"));
            }
            let fields = (1..=count as i128).map(|index| text(group(found.as_ref(), index)));
            fields.collect::<Result<_>>().map(Value::Struct)
        })
    }))
}

fn replace(row: &Row) -> Result<Value> {
    with_regex(row.text(1), row.text(3), |regex| {
        let (mut chars, mut template) = (row.text(2).chars(), String::new());
        while let Some(c) = chars.next() {
            match (c, if c == '\\' { chars.next() } else { None }) {
                ('\\', Some('\\')) => template.push(c),
                ('\\', Some(n))
                    if n.to_digit(10).is_some_and(|n| (n as usize) < regex.captures_len()) =>
                {
                    template += &format!("${{{n}}}")
                }
                // RE2 refuses such a replacement, and DuckDB then hands the text back.
                ('\\', _) => return text(row.text(0)),
                ('$', _) => template += "$$",
                _ => template.push(c),
            }
        }
        text(regex.replacen(row.text(0), usize::from(!row.text(3).contains('g')), template))
    })
}
