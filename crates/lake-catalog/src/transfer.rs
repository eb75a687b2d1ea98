//! A whole catalog from one database to another, of any kinds.

use std::collections::HashSet;

use lake_spec::{Column, ColumnType, Error, ErrorKind, Result, TableId, Time, quote_name};

use crate::backend::{Backend, Cell, Row};
use crate::{Catalog, Snapshot, inlined, layout, options, receipts, snapshots};

/// How far a catalog has come. Every commit moves it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mark(Snapshot, i64);

fn mark(db: &mut dyn Backend) -> Result<Mark> {
    Ok(Mark(snapshots::find(db, None)?, crate::events::last_id(db)?))
}

impl Catalog {
    /// For [`Catalog::fill_from`], to be taken before the catalog is looked over.
    pub fn mark(&self) -> Result<Mark> {
        self.read(mark)
    }

    /// Makes this catalog hold what `source` holds now, all at once, unless it has moved from `expected`.
    ///
    /// With no `expected`, there must be no lake here.
    pub fn fill_from(&self, source: &Self, expected: Option<Mark>) -> Result<()> {
        self.transact(|to| {
            to.begin_write(expected.map(|_| layout::LOCKED))?;
            if layout::has_lake(to)?.then(|| mark(to)).transpose()? != expected {
                return Err(Error::new(
                    ErrorKind::AlreadyExists,
                    "the lake there has been written to meanwhile",
                )
                .hint("nothing there was replaced; choose another place"));
            }
            source.read_once(|from| transfer(from, to, expected.is_none()))?;
            self.note_home(to)
        })
    }

    /// Fails if `target` could not take this catalog's inlined rows.
    pub fn check_fits(&self, target: &Self) -> Result<()> {
        let rules = &target.connected(|db| Ok(db.dialect()))?.inlining;
        self.read(|db| {
            let objects = self.load_state(db, None)?.objects;
            inlined_tables(db)?.into_iter().try_for_each(|(table, name, version)| {
                let columns = crate::columns::at_version(db, table, version)?;
                let rows = db.query(&format!("SELECT * FROM {}", quote_name(&name)), &[])?;
                // The rows of a dropped table cannot be flushed, and nothing adds to them.
                let live = objects.table_by_id(table);
                if rows.into_iter().all(|row| {
                    inlined_row(row, &columns, rules).is_ok()
                        && (live.is_none() || rules.takes_rows_of(&columns))
                }) {
                    return Ok(());
                }
                let (whose, hint) = match live {
                    Some(table) => (
                        format!("table {}", table.name),
                        "move them to files first, with lake flush",
                    ),
                    None => (
                        "a table that was dropped or replaced".into(),
                        "expire the snapshots that have it",
                    ),
                };
                Err(Error::unsupported(format!(
                    "{whose} has inlined rows that this kind of catalog cannot hold"
                ))
                .hint(hint))
            })
        })
    }
}

fn transfer(from: &mut dyn Backend, to: &mut dyn Backend, is_new: bool) -> Result<()> {
    let mut stale = HashSet::new();
    if !is_new {
        stale.extend(inlined_tables(to)?.into_iter().map(|(_, name, _)| name));
        stale.extend(table_ids(to)?.into_iter().map(inlined::deletes_table));
    }
    let deletes = table_ids(from)?
        .into_iter()
        .map(|table| (inlined::deletes_table(table), inlined::DELETES_COLUMNS));
    for (name, columns) in layout::all_tables().chain(deletes) {
        if from.has_table(&name)? {
            layout::create_table(to, &name, columns)?;
            copy_table(from, to, &name, columns)?;
            stale.remove(&name);
        } else {
            stale.insert(name);
        }
    }
    for (table, name, version) in inlined_tables(from)? {
        let (columns, quoted, rules) = (
            crate::columns::at_version(from, table, version)?,
            quote_name(&name),
            &to.dialect().inlining,
        );
        let rows = from.query(&format!("SELECT * FROM {quoted}"), &[])?;
        let rows = rows
            .into_iter()
            .map(|row| inlined_row(row, &columns, rules))
            .collect::<Result<Vec<_>>>()?;
        if rows.is_empty() && !(rules.is_on() && rules.has_table_for(&columns)) {
            to.execute(
                "DELETE FROM ducklake_inlined_data_tables WHERE table_name = $1",
                &[name.into()],
            )?;
            continue;
        }
        match stale.remove(&name) {
            true => to.execute(&format!("DELETE FROM {quoted}"), &[])?,
            false => inlined::define(to, &name, &columns)?,
        }
        rows.iter().try_for_each(|row| to.insert(&quoted, row))?;
    }
    stale.iter().try_for_each(|name| layout::drop_table(to, name))?;
    if to.dialect().identity.is_some() {
        receipts::create_table(to)?;
    }
    if !to.dialect().inlining.is_on() {
        options::set(to, "data_inlining_row_limit", "0")?;
    }
    if is_new { layout::create_indexes(to) } else { Ok(()) }
}

pub(crate) fn inlined_tables(db: &mut dyn Backend) -> Result<Vec<(TableId, String, i64)>> {
    let rows = db.query(
        "SELECT table_id, table_name, schema_version FROM ducklake_inlined_data_tables",
        &[],
    )?;
    rows.iter().map(|row| Ok((TableId(row.get(0)?), row.get(1)?, row.get(2)?))).collect()
}

pub(crate) fn table_ids(db: &mut dyn Backend) -> Result<Vec<TableId>> {
    db.query("SELECT DISTINCT table_id FROM ducklake_table", &[])?
        .iter()
        .map(|row| row.get(0).map(TableId))
        .collect()
}

fn copy_table(
    from: &mut dyn Backend,
    to: &mut dyn Backend,
    name: &str,
    columns: &str,
) -> Result<()> {
    let (names, types): (Vec<_>, Vec<_>) =
        layout::columns(columns).map(|(name, of, _)| (quote_name(name), of)).unzip();
    to.execute(&format!("DELETE FROM {name}"), &[])?;
    for row in from.query(&format!("SELECT {} FROM {name}", names.join(", ")), &[])? {
        let cells = types.iter().enumerate().map(|(index, of)| match of {
            ColumnType::Boolean => row.get::<Option<bool>>(index).map(Cell::from),
            ColumnType::TimestampTz => row.get::<Option<Time>>(index).map(Cell::from),
            ColumnType::Int64 => row.get::<Option<i64>>(index).map(Cell::from),
            _ => row.get::<Option<String>>(index).map(Cell::from),
        });
        to.insert(name, &cells.collect::<Result<Vec<_>>>().map_err(|error| error.context(name))?)?;
    }
    Ok(())
}

fn inlined_row(row: Row, columns: &[Column], rules: &crate::Inlining) -> Result<Vec<Cell>> {
    let mut cells = row.0;
    if cells.len() != inlined::SYSTEM_COLUMNS.len() + columns.len() {
        return Err(Error::corrupt(
            "the columns of some inlined rows are not those of their table",
        ));
    }
    let fits = rules.has_table_for(columns);
    for (cell, column) in cells.split_off(inlined::SYSTEM_COLUMNS.len()).into_iter().zip(columns) {
        // Its value would come back in UTC, and DuckDB keeps the offset.
        let has_offset = column.walk().iter().any(|part| part.column_type == ColumnType::TimeTz);
        let kept = Some(cell.clone()).filter(|cell| has_offset && matches!(cell, Cell::Text(_)));
        let value = inlined::decode(cell, column)?;
        if !fits || !rules.takes_value(&value, column) {
            return Err(Error::unsupported("some inlined rows do not fit this kind of catalog"));
        }
        cells.push(kept.unwrap_or_else(|| inlined::encode(&value, column)));
    }
    Ok(cells)
}
