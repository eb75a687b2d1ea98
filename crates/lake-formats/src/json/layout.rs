//! Where the rows are in a JSON file.

use lake_spec::{Error, Result};

use super::parser::{Json, Parser};
use crate::names::quoted;

/// Those that make a file Dataset-JSON.
const DATASET_KEY: &str = "datasetJSONVersion";

/// The column for the keys of rows, where those are more than a count from 0.
pub(super) const KEY_COLUMN: &str = "_key";

#[derive(Debug, Clone)]
pub(super) enum Layout {
    /// One value after another, past so many.
    Values { skipped: usize },
    /// The items of each array at the top.
    Items,
    /// The items of the array that these keys lead to.
    Under(Vec<String>),
    /// One object has each column, as an array or by the numbers of the rows.
    Columns,
    /// One object has each row under a number, which may be worth keeping.
    Numbered { has_ids: bool },
    /// As pandas splits a table: the rows are under `data`, and their names under `index`.
    Indexed,
}

/// The layout, and what an object around the rows has beside them.
pub(super) struct Outline {
    pub(super) layout: Layout,
    pub(super) around: Json,
}

impl Outline {
    pub(super) fn is_dataset(&self) -> bool {
        self.around.get(DATASET_KEY).is_some()
    }
}

/// What a member of the outer object is, as far as it is worth knowing.
#[derive(Debug, PartialEq)]
enum Sort {
    Objects,
    Arrays,
    /// An array of so many values that are neither.
    Values(usize),
    /// An object whose keys are all numbers.
    ByNumber,
    Object,
    Other,
}

fn is_row_number(key: &str) -> bool {
    !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn are_counted<'a>(keys: impl IntoIterator<Item = &'a String>) -> bool {
    keys.into_iter().enumerate().all(|(place, key)| *key == place.to_string())
}

/// Passes over a value. `found` gets the keys that lead to each array of objects in it.
fn sort_of(
    parser: &mut Parser,
    path: &mut Vec<String>,
    found: &mut Vec<Vec<String>>,
) -> Result<Sort> {
    if parser.enter(b'[')? {
        let (first, mut items) = (parser.peek()?, 0);
        while parser.has_next(b']')? {
            parser.skip()?;
            items += 1;
        }
        found.extend((first == Some(b'{') && found.len() < 100).then(|| path.clone()));
        return Ok(match first {
            Some(b'{') => Sort::Objects,
            Some(b'[') => Sort::Arrays,
            _ => Sort::Values(items),
        });
    }
    if path.len() > 3 || !parser.enter(b'{')? {
        return parser.skip().map(|()| Sort::Other);
    }
    let mut sort = None;
    while let Some(key) = parser.next_key()? {
        sort = Some(if is_row_number(&key) && sort != Some(Sort::Object) {
            Sort::ByNumber
        } else {
            Sort::Object
        });
        path.push(key);
        sort_of(parser, path, found)?;
        path.pop();
    }
    Ok(sort.unwrap_or(Sort::Object))
}

pub(super) fn outline(
    mut parser: Parser,
    is_lines: bool,
    member: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<Outline> {
    let plain = |layout| Ok(Outline { layout, around: Json::Null });
    if member == Some(".") || !parser.enter(b'{')? {
        let is_array = parser.enter(b'[')?;
        // On lines, an array is a row, unless it holds rows.
        let has_rows =
            is_array && (!is_lines || matches!(parser.peek()?, Some(b'{' | b'[' | b']')));
        return plain(if has_rows { Layout::Items } else { Layout::Values { skipped: 0 } });
    }
    let (mut around, mut sorts, mut found) = (Vec::new(), Vec::new(), Vec::new());
    while let Some(key) = parser.next_key()? {
        let is_wanted =
            [DATASET_KEY, "columns", "label", "records", "studyOID"].contains(&key.as_str());
        let is_small = !matches!(parser.peek()?, Some(b'[' | b'{')) || key == "columns";
        if is_wanted && is_small {
            let value = parser.value()?;
            let sort = if let Json::Array(items) = &value {
                Sort::Values(items.len())
            } else {
                Sort::Other
            };
            around.push((key.clone(), value));
            sorts.push((key, sort));
        } else {
            let sort = sort_of(&mut parser, &mut vec![key.clone()], &mut found)?;
            sorts.push((key, sort));
        }
    }
    let (around, has_more) = (Json::Object(around), parser.peek()?.is_some());
    let sort = |key: &str| sorts.iter().find(|own| own.0 == key).map(|own| &own.1);
    let under = |key: &str| Layout::Under(vec![key.into()]);
    if around.get(DATASET_KEY).is_some() {
        if has_more && sort("rows").is_some() {
            return Err(Error::invalid("it goes on after its dataset"));
        }
        return Ok(Outline {
            layout: if sort("rows").is_some() {
                under("rows")
            } else {
                Layout::Values { skipped: 1 }
            },
            around,
        });
    }
    if has_more || (is_lines && member.is_none()) {
        return if member.is_some() {
            Err(Error::invalid("it holds several JSON values, and so --member cannot choose a key"))
        } else {
            plain(Layout::Values { skipped: 0 })
        };
    }
    let shown: Vec<_> = found.iter().map(|path| path.join(".")).collect();
    let choice = |why: String| {
        Error::invalid(why)
            .hint("name the key with --member, or read the whole object as one row with --member .")
    };
    let rows_key = ["data", "rows"]
        .into_iter()
        .find(|key| matches!(sort(key), Some(Sort::Arrays | Sort::Values(0))));
    let all_are =
        |test: &dyn Fn(&(String, Sort)) -> bool| !sorts.is_empty() && sorts.iter().all(test);
    let chosen = match (member, rows_key) {
        (None, Some(key)) if matches!(around.get("columns"), Some(Json::Array(_))) => {
            let is_indexed =
                key == "data" && matches!(sort("index"), Some(Sort::Values(_) | Sort::Arrays));
            return Ok(Outline {
                layout: if is_indexed { Layout::Indexed } else { under(key) },
                around,
            });
        }
        (Some(member), _) => match shown.iter().position(|path| path == member) {
            Some(place) => found.swap_remove(place),
            None if matches!(sort(member), Some(Sort::Arrays | Sort::Values(_))) => {
                vec![member.into()]
            }
            None => return Err(choice(format!("it has no rows under {}", quoted(member)))),
        },
        _ if all_are(&|own| own.1 == Sort::ByNumber)
            || all_are(&|own| matches!(own.1, Sort::Values(_)) && own.1 == sorts[0].1) =>
        {
            notes.push("each key of its object was read as a column; --member . reads the object as one row".into());
            return plain(Layout::Columns);
        }
        _ if all_are(&|own| own.1 == Sort::Object && is_row_number(&own.0)) => {
            return plain(Layout::Numbered {
                has_ids: !are_counted(sorts.iter().map(|own| &own.0)),
            });
        }
        _ if found.len() == 1 => found.swap_remove(0),
        // As pandas writes a table, with a list of its fields.
        _ if shown == ["schema.fields", "data"] => found.swap_remove(1),
        _ if found.len() > 1 => {
            return Err(choice(format!("it has rows under several keys: {}", shown.join(", "))));
        }
        // A page of no results.
        _ if let Some(key) = ["data", "rows", "items", "results"]
            .into_iter()
            .find(|key| sort(key) == Some(&Sort::Values(0))) =>
        {
            vec![key.into()]
        }
        _ if let Some((key, _)) =
            sorts.iter().find(|own| own.1 == Sort::Arrays).filter(|_| sorts.len() == 1) =>
        {
            vec![key.clone()]
        }
        _ => {
            notes.extend((sorts.len() > 1 && all_are(&|own| own.1 == Sort::Object)).then(|| "its object was read as one row, since its keys may be names of columns or of rows".into()));
            return plain(Layout::Values { skipped: 0 });
        }
    };
    if member.is_none() && (sorts.len() > 1 || chosen.len() > 1) {
        notes.push(format!("its rows are those under {}, and all else was left out; --member . reads the object as one row", chosen.join(".")));
    }
    plain(Layout::Under(chosen))
}
