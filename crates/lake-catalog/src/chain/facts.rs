//! Groups of the catalog's rows, and their digests, which are the same in every kind of database.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use lake_spec::{Column, ColumnType, Result, Sha256, TableId, Time, Value, quote_name};
use serde::{Deserialize, Serialize};

use super::parts::{INLINED, INLINED_DELETES, PARTS, Part, STATEMENT};
use crate::backend::{Backend, Cell, FromCell};
use crate::{inlined, layout};

/// In the place of an id, for rows that have none.
pub(super) const NONE: i64 = -1;

/// The names and types in each table that a part covers.
static COLUMNS: LazyLock<BTreeMap<&str, Vec<(&str, ColumnType)>>> = LazyLock::new(|| {
    let columns = |table| layout::columns(layout::definition(table)).map(|own| (own.0, own.1));
    PARTS.iter().flat_map(|part| part.tables).map(|own| (*own, columns(own).collect())).collect()
});

/// An alias, or serde would want to borrow it from its input.
type PartName = &'static str;

/// Names a fact: the rows of a part that one owner has in one table.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Key {
    pub(super) part: PartName,
    /// Set for the fact of which rows a snapshot has ended. That snapshot is then the owner.
    pub(super) is_end: bool,
    pub(super) table: i64,
    pub(super) owner: i64,
}

impl From<Key> for String {
    fn from(Key { part, is_end, table, owner }: Key) -> Self {
        format!("{part}{}/{table}/{owner}", if is_end { ".end" } else { "" })
    }
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parse = || {
            let [part, table, owner] = text.split('/').collect::<Vec<_>>().try_into().ok()?;
            let (part, is_end) = part.strip_suffix(".end").map_or((part, false), |own| (own, true));
            let part = Part::named(part)?.name;
            Some(Self { part, is_end, table: table.parse().ok()?, owner: owner.parse().ok()? })
        };
        parse().ok_or_else(|| format!("{text} names no fact"))
    }
}

pub(super) type Digests = BTreeMap<Key, String>;

/// The digest of each row, by its fact.
#[derive(Debug, Default)]
pub(crate) struct Facts(pub(super) BTreeMap<Key, Vec<[u8; 32]>>);

/// Parts to read, each for one table or for all.
#[derive(Debug, Default)]
pub(super) struct Selection(pub(super) BTreeMap<&'static str, Option<Vec<TableId>>>);

impl Selection {
    pub(super) fn all() -> Self {
        Self(PARTS.iter().map(|part| (part.name, None)).collect())
    }

    pub(super) fn add(&mut self, part: &'static str, table: TableId) {
        let tables = self.0.entry(part).or_insert_with(|| Some(Vec::new()));
        tables.iter_mut().filter(|own| !own.contains(&table)).for_each(|own| own.push(table));
    }

    pub(super) fn has(&self, part: &str, table: i64) -> bool {
        self.0
            .get(part)
            .is_some_and(|own| own.as_ref().is_none_or(|own| own.contains(&TableId(table))))
    }
}

fn id_in(cell: Option<&Cell>) -> Option<i64> {
    cell.filter(|cell| **cell != Cell::Null).map(|cell| i64::from_cell(cell).unwrap_or(NONE))
}

/// A cell that is not of its type is no error here. It just has a digest that no commit gave it.
fn put(value: Option<Value>, cell: &Cell, out: &mut Vec<u8>) {
    match value {
        Some(value) => value.put_canonical(out),
        None => out.extend(format!("\u{2}{cell:?}").bytes()),
    }
}

fn value_of(cell: &Cell, of: &ColumnType) -> Option<Value> {
    match of {
        _ if *cell == Cell::Null => Some(Value::Null),
        ColumnType::Boolean => bool::from_cell(cell).map(Value::Boolean),
        ColumnType::TimestampTz => Time::from_cell(cell).map(|time| Value::Timestamp(time.0)),
        ColumnType::Int64 => i64::from_cell(cell).map(|number| Value::Integer(number.into())),
        _ => String::from_cell(cell).map(Value::Text),
    }
}

fn numbers(numbers: &[i64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_be_bytes()).collect()
}

/// A query for the rows of a table of the layout.
pub(super) fn select(table: &str) -> String {
    let names = layout::columns(layout::definition(table)).map(|column| quote_name(column.0));
    format!("SELECT {} FROM {table}", names.collect::<Vec<_>>().join(", "))
}

impl Facts {
    fn push(&mut self, part: &'static str, is_end: bool, [table, owner]: [i64; 2], bytes: &[u8]) {
        self.0.entry(Key { part, is_end, table, owner }).or_default().push(Sha256::raw(bytes));
    }

    /// Adds a whole row of any table to the parts that cover it.
    pub(super) fn add(&mut self, table: &str, row: &[Cell]) {
        if let Some(Ok(id)) = table.strip_prefix(inlined::DELETES_PREFIX).map(str::parse) {
            let ids: Vec<_> = row.iter().map(|cell| id_in(Some(cell)).unwrap_or(NONE)).collect();
            let begin = ids.last().copied().unwrap_or(NONE);
            return self.push(INLINED_DELETES, false, [id, begin], &numbers(&ids));
        }
        for part in PARTS.iter().filter(|part| part.tables.contains(&table)) {
            let cells = || COLUMNS.get(table).into_iter().flatten().zip(row);
            let cell = |name| cells().find(|(column, _)| column.0 == name).map(|(_, cell)| cell);
            if part.name == STATEMENT && cell("statement_json") == Some(&Cell::Null) {
                continue;
            }
            let mut bytes = table.as_bytes().to_vec();
            for ((_, of), cell) in cells().filter(|(column, _)| part.covers(column.0)) {
                put(value_of(cell, of), cell, &mut bytes);
            }
            let ids = ["table_id", part.by].map(|name| id_in(cell(name)).unwrap_or(NONE));
            self.push(part.name, false, ids, &bytes);
            if let Some(end) = id_in(cell("end_snapshot")) {
                self.push(part.name, true, [ids[0], end], &bytes);
            }
        }
    }

    /// Adds a row of the inlined table `name`, which has these columns.
    pub(crate) fn add_inlined(
        &mut self,
        table: TableId,
        name: &str,
        columns: &[Column],
        row: &[Cell],
    ) {
        let [row_id, begin] = [0, 1].map(|index| id_in(row.get(index)).unwrap_or(NONE));
        let mut bytes = [name.as_bytes(), &numbers(&[row_id, row.len() as i64])].concat();
        for (cell, column) in row.iter().skip(inlined::SYSTEM_COLUMNS.len()).zip(columns) {
            put(inlined::decode(cell.clone(), column).ok(), cell, &mut bytes);
        }
        self.push(INLINED, false, [table.0, begin], &bytes);
        if let Some(end) = id_in(row.get(2)) {
            self.end_inlined(table, [row_id, begin, end]);
        }
    }

    pub(crate) fn end_inlined(&mut self, table: TableId, [row_id, begin, end]: [i64; 3]) {
        self.push(INLINED, true, [table.0, end], &numbers(&[row_id, begin]));
    }

    pub(super) fn digests(self, salt: &str) -> Digests {
        let digest = |(key, mut rows): (Key, Vec<[u8; 32]>)| {
            rows.sort_unstable();
            let mut digest = Sha256::default();
            if !key.is_end && Part::named(key.part).is_some_and(Part::is_salted) {
                digest.update(salt.as_bytes());
            }
            digest.update(rows.as_flattened());
            (key, digest.finish())
        };
        self.0.into_iter().map(digest).collect()
    }
}

/// The selected facts as the catalog has them.
pub(super) fn load(db: &mut dyn Backend, selection: &Selection, salt: &str) -> Result<Digests> {
    let (mut facts, mut read) = (Facts::default(), Vec::new());
    for part in &PARTS {
        let Some(tables) = selection.0.get(part.name) else { continue };
        let filters = match tables {
            Some(tables) => tables.iter().map(|id| format!(" WHERE table_id = {id}")).collect(),
            // A table at a time, since these are by far the most rows.
            None if part.name == super::parts::FILE_STATS => {
                let rows =
                    db.query("SELECT DISTINCT table_id FROM ducklake_file_column_stats", &[])?;
                let ids = rows.iter().filter_map(|row| id_in(row.0.first()));
                ids.map(|id| format!(" WHERE table_id = {id}")).collect()
            }
            None => vec![String::new()],
        };
        for table in part.tables {
            if read.contains(table) || (table.starts_with("lake_") && !db.has_table(table)?) {
                continue;
            }
            read.push(*table);
            for filter in &filters {
                let rows = db.query(&(select(table) + filter), &[])?;
                rows.iter().for_each(|row| facts.add(table, &row.0));
            }
        }
    }
    load_inlined(db, selection, &mut facts)?;
    facts.0.retain(|key, _| selection.has(key.part, key.table));
    Ok(facts.digests(salt))
}

fn load_inlined(db: &mut dyn Backend, selection: &Selection, facts: &mut Facts) -> Result<()> {
    let mut tables_of = |part: &str| match selection.0.get(part) {
        None => Ok(Vec::new()),
        Some(Some(tables)) => Ok(tables.clone()),
        Some(None) => crate::transfer::table_ids(db),
    };
    let (with_rows, with_deletes) = (tables_of(INLINED)?, tables_of(INLINED_DELETES)?);
    for table in with_rows {
        for (name, version) in inlined::list(db, table)? {
            if !db.has_table(&name)? {
                continue;
            }
            let rows = db.query(&format!("SELECT * FROM {}", quote_name(&name)), &[])?;
            if !rows.is_empty() {
                let columns = crate::columns::at_version(db, table, version)?;
                rows.iter().for_each(|row| facts.add_inlined(table, &name, &columns, &row.0));
            }
        }
    }
    for name in with_deletes.into_iter().map(inlined::deletes_table) {
        if db.has_table(&name)? {
            let rows = db.query(&format!("SELECT * FROM {name}"), &[])?;
            rows.iter().for_each(|row| facts.add(&name, &row.0));
        }
    }
    Ok(())
}
