//! Random steps, each as SQL and as its effect on the model.

use std::collections::BTreeMap;

use lake_engine::ApplyMode;

use super::families::FAMILIES;
use super::model::{Cell, Column, Filter, Row, Table};
use super::quirks::Quirks;
use crate::support::{Random, quoted};

pub(super) enum Step {
    Sql(String),
    /// A keyed change of the named table with the rows of a query.
    Apply(String, ApplyMode, String),
}

pub(super) struct Writer {
    pub(super) random: Random,
    pub(super) table: Table,
    pub(super) quirks: Quirks,
    pub(super) is_duckdb: bool,
    next_key: usize,
    counter: usize,
}

type Given = BTreeMap<usize, Vec<Cell>>;

impl Writer {
    pub(super) fn new(seed: u64) -> Self {
        let table = Table { name: "t".into(), ..Table::default() };
        Self {
            random: Random::new(seed),
            table,
            quirks: Quirks::default(),
            is_duckdb: false,
            next_key: 0,
            counter: 0,
        }
    }

    pub(super) fn fresh(&mut self) -> usize {
        self.counter += 1;
        self.counter
    }

    fn new_column(&mut self) -> Column {
        let (id, family) = (self.fresh(), self.random.pick(FAMILIES));
        Column {
            id,
            name: format!("c{id}"),
            family,
            stage: 0,
            initial: None,
            default: None,
            is_required: false,
        }
    }

    pub(super) fn create(&mut self) -> String {
        self.table.columns = (0..2 + self.random.below(3)).map(|_| self.new_column()).collect();
        let columns: Vec<_> = self
            .table
            .columns
            .iter()
            .map(|column| format!("{} {}", column.name, column.type_name()))
            .collect();
        format!("CREATE TABLE t (k INTEGER, {})", columns.join(", "))
    }

    fn can_join(&self) -> bool {
        !self.is_duckdb || self.quirks.can_join()
    }

    /// On either side of the limit for inlining.
    fn size(&mut self) -> usize {
        if self.random.percent(50) { 1 + self.random.below(5) } else { 12 + self.random.below(25) }
    }

    pub(super) fn filter(&mut self, table: &Table) -> Filter {
        let column = self.random.pick(&table.columns).clone();
        let first = self.random.below(self.next_key + 1);
        let filter = match self.random.below(6) {
            0 => Filter::EveryNth(2 + self.random.below(3), self.random.below(2)),
            1 => Filter::IsNull(column),
            2 | 3 if !column.family.is_nested() => {
                let value = self.random.below(column.family.len());
                Filter::Compare(column, self.random.pick::<&str>(&["=", "<>", "<", ">="]), value)
            }
            _ => Filter::Keys(first, first + self.size()),
        };
        if self.is_duckdb && !self.quirks.can_filter(&filter) {
            Filter::EveryNth(3, first % 3)
        } else {
            filter
        }
    }

    /// Some of the columns, with all those that a new row needs.
    fn some_columns(&mut self) -> Vec<Column> {
        let mut columns = self.table.columns.clone();
        let kept = self.random.pick(&columns).id;
        columns.retain(|column| column.id == kept || column.is_required || self.random.percent(70));
        columns
    }

    fn given(&mut self, keys: impl Iterator<Item = usize>, columns: &[Column]) -> (Given, String) {
        let mut given = Given::new();
        for key in keys {
            // Often as it is, so that keyed changes find rows to leave alone.
            let old = self.table.rows.get(&key).filter(|_| self.random.percent(40));
            given.insert(
                key,
                columns
                    .iter()
                    .map(|c| old.map_or_else(|| c.any_cell(&mut self.random), |row| row.get(c)))
                    .collect(),
            );
            self.next_key = self.next_key.max(key + 1);
        }
        let row = |(key, cells): (&usize, &Vec<Cell>)| {
            let literals = columns
                .iter()
                .zip(cells)
                .map(|(column, cell)| format!(", {}", column.literal(*cell)));
            format!("({key}{})", literals.collect::<String>())
        };
        let (rows, names) = (
            given.iter().map(row).collect::<Vec<_>>(),
            columns.iter().map(|c| format!(", {}", c.name)),
        );
        let sql = format!("(VALUES {}) AS s(k{})", rows.join(", "), names.collect::<String>());
        (given, sql)
    }

    fn any_given(&mut self, columns: &[Column]) -> (Given, String) {
        let (first, size) = (self.random.below(self.next_key + 1), self.size());
        self.given(first..first + size, columns)
    }

    fn put(&mut self, key: usize, columns: &[Column], cells: &[Cell]) {
        let (version, defaults) =
            (self.fresh(), self.table.columns.iter().map(|c| (c.id, c.default)).collect());
        let row =
            self.table.rows.entry(key).or_insert(Row { life: version, version, cells: defaults });
        row.version = version;
        row.cells.extend(columns.iter().map(|column| column.id).zip(cells.iter().copied()));
    }

    pub(super) fn step(&mut self) -> Step {
        loop {
            let sql = match self.random.below(100) {
                _ if self.table.rows.is_empty() && self.random.percent(70) => Some(self.insert()),
                0..14 => Some(self.insert()),
                14..30 => Some(self.update()),
                30..44 => Some(self.delete()),
                44..56 if self.can_join() => Some(self.merge()),
                56..66 if !self.is_duckdb => return self.apply(),
                66..90 => self.alter_columns(),
                _ => self.alter_layout(),
            };
            if let Some(sql) = sql {
                return Step::Sql(sql);
            }
        }
    }

    fn insert(&mut self) -> String {
        let (columns, size) = (self.some_columns(), self.size());
        let (given, rows) = self.given(self.next_key..self.next_key + size, &columns);
        given.iter().for_each(|(key, cells)| self.put(*key, &columns, cells));
        format!("INSERT INTO {} BY NAME FROM {rows}", self.table.name)
    }

    fn update(&mut self) -> String {
        let (name, columns) = (self.table.name.clone(), self.some_columns());
        self.quirks.has_duckdb_updates |= self.is_duckdb;
        if self.random.percent(35) && self.can_join() {
            let (mut given, rows) = self.any_given(&columns);
            given.retain(|key, _| self.table.rows.contains_key(key));
            given.iter().for_each(|(key, cells)| self.put(*key, &columns, cells));
            return format!(
                "UPDATE {name} SET {} FROM {rows} WHERE s.k = {name}.k",
                from_source(&columns)
            );
        }
        let (filter, column) = (self.filter(&self.table.clone()), &columns[..1]);
        let cell = column[0].any_cell(&mut self.random);
        let keys: Vec<_> = self
            .table
            .rows
            .iter()
            .filter(|(key, row)| filter.passes(**key, row))
            .map(|(key, _)| *key)
            .collect();
        keys.into_iter().for_each(|key| self.put(key, column, &[cell]));
        format!(
            "UPDATE {name} SET {} = {} WHERE {}",
            column[0].name,
            column[0].literal(cell),
            filter.sql()
        )
    }

    fn delete(&mut self) -> String {
        let (name, filter) = (self.table.name.clone(), self.filter(&self.table.clone()));
        if self.random.percent(8) {
            self.table.rows.clear();
            return format!("TRUNCATE {name}");
        }
        self.table.rows.retain(|key, row| !filter.passes(*key, row));
        match self.random.percent(25) && self.can_join() {
            true => format!(
                "DELETE FROM {name} WHERE k IN (SELECT k FROM {name} WHERE {})",
                filter.sql()
            ),
            false => format!("DELETE FROM {name} WHERE {}", filter.sql()),
        }
    }

    fn merge(&mut self) -> String {
        let columns = self.some_columns();
        let (given, rows) = self.any_given(&columns);
        // DuckDB takes one clause that updates or deletes.
        let [deletes, prunes] =
            [40, 25].map(|chance| !self.is_duckdb && self.random.percent(chance));
        self.quirks.has_duckdb_updates |= self.is_duckdb;
        self.table.rows.retain(|key, _| !prunes || given.contains_key(key) || key % 2 == 0);
        for (key, cells) in &given {
            match deletes && key % 3 == 0 && self.table.rows.contains_key(key) {
                true => drop(self.table.rows.remove(key)),
                false => self.put(*key, &columns, cells),
            }
        }
        format!(
            "MERGE INTO {} AS x USING {rows} ON x.k = s.k {} WHEN MATCHED THEN UPDATE SET {} WHEN NOT MATCHED THEN INSERT BY NAME {}",
            self.table.name,
            if deletes { "WHEN MATCHED AND s.k % 3 = 0 THEN DELETE" } else { "" },
            from_source(&columns),
            if prunes { "WHEN NOT MATCHED BY SOURCE AND k % 2 = 1 THEN DELETE" } else { "" },
        )
    }

    /// Keys that are at fault are skipped.
    fn apply(&mut self) -> Step {
        use ApplyMode::{Delete, Insert, Mirror, Update, Upsert};
        let (mode, columns) =
            (*self.random.pick(&[Insert, Update, Upsert, Delete, Mirror]), self.some_columns());
        let (given, rows) = self.any_given(&columns);
        self.table.rows.retain(|key, _| mode != Mirror || given.contains_key(key));
        for (key, cells) in &given {
            let differs = self
                .table
                .rows
                .get(key)
                .map(|row| columns.iter().zip(cells).any(|(c, cell)| row.get(c) != *cell));
            match (mode, differs) {
                (Delete, _) => drop(self.table.rows.remove(key)),
                (Insert | Upsert | Mirror, None) | (Update | Upsert | Mirror, Some(true)) => {
                    self.put(*key, &columns, cells)
                }
                _ => {}
            }
        }
        Step::Apply(self.table.name.clone(), mode, format!("FROM {rows}"))
    }

    fn alter_columns(&mut self) -> Option<String> {
        let (name, index, fresh) =
            (self.table.name.clone(), self.random.below(self.table.columns.len()), self.fresh());
        let mut column = self.table.columns[index].clone();
        let is_key = self.table.partitioned_by.contains(&column.id)
            || self.table.sorted_by.contains(&column.id);
        let default = |random: &mut Random, column: &Column| {
            let cell = (!column.family.is_nested() && random.percent(70))
                .then(|| random.below(column.family.len()));
            (
                cell,
                cell.map_or("NULL".into(), |value| quoted(column.family.text(value, column.stage))),
            )
        };
        let change = match self.random.below(8) {
            0 | 1 => {
                let mut new = self.new_column();
                let (cell, text) = default(&mut self.random, &new);
                (new.initial, new.default) = (cell, cell);
                let default = cell.map(|_| format!("DEFAULT {text}")).unwrap_or_default();
                let sql = format!(
                    "ALTER TABLE {name} ADD COLUMN {} {} {default}",
                    new.name,
                    new.type_name()
                );
                self.table.columns.push(new);
                self.quirks.has_other_columns = true;
                return Some(sql);
            }
            2 if self.table.columns.len() > 1 && !is_key => {
                self.table.columns.remove(index);
                self.quirks.has_other_columns = true;
                return Some(format!("ALTER TABLE {name} DROP COLUMN {}", column.name));
            }
            3 => format!(
                "RENAME COLUMN {} TO c{fresh}",
                std::mem::replace(&mut column.name, format!("c{fresh}"))
            ),
            // A default is text, which in the wider type may be a nearby value.
            4 | 5
                if column.stage + 1 < column.family.types.len()
                    && !self.table.partitioned_by.contains(&column.id) =>
            {
                self.quirks.allows_widening(&column, self.is_duckdb).then_some(())?;
                column.stage += 1;
                format!("ALTER COLUMN {} TYPE {}", column.name, column.type_name())
            }
            6 if !column.family.is_nested() => {
                let (cell, text) = default(&mut self.random, &column);
                column.default = cell;
                format!("ALTER COLUMN {} SET DEFAULT {text}", column.name)
            }
            // DuckDB decides that by the table's statistics, and refuses where there are none.
            7 if !self.is_duckdb
                && self.table.rows.values().all(|row| row.get(&column).is_some()) =>
            {
                column.is_required ^= true;
                format!(
                    "ALTER COLUMN {} {} NOT NULL",
                    column.name,
                    if column.is_required { "SET" } else { "DROP" }
                )
            }
            _ => return None,
        };
        let old = &self.table.columns[index];
        self.quirks.has_other_columns |= (&old.name, old.stage) != (&column.name, column.stage);
        self.table.columns[index] = column;
        Some(format!("ALTER TABLE {name} {change}"))
    }

    fn alter_layout(&mut self) -> Option<String> {
        let (name, column) =
            (self.table.name.clone(), self.random.pick(&self.table.columns).clone());
        let change = match self.random.below(8) {
            0 => {
                self.table.name = format!("t{}", self.fresh());
                format!("RENAME TO {}", self.table.name)
            }
            1..4 if !column.family.is_nested() => {
                let mut keys = vec![column.name.clone(), format!("bucket(3, {})", column.name)];
                let parts = ["year", "month", "day", "hour"]
                    .into_iter()
                    .filter(|_| column.family.is_time());
                keys.extend(parts.map(|part| format!("{part}({}), bucket(2, k)", column.name)));
                let key = self.random.pick(&keys);
                Quirks::can_partition_by(&column, key).then_some(())?;
                self.quirks.note_partitioning(&column, key);
                self.table.partitioned_by = vec![column.id];
                format!("SET PARTITIONED BY ({key})")
            }
            4 if !std::mem::take(&mut self.table.partitioned_by).is_empty() => {
                "RESET PARTITIONED BY".into()
            }
            5 => {
                (self.table.sorted_by, self.quirks.was_sorted) = (vec![column.id], true);
                format!("SET SORTED BY ({} DESC NULLS FIRST, k % 7)", column.name)
            }
            6 if !self.is_duckdb => {
                let options = [
                    ("data_inlining_row_limit", "0"),
                    ("data_inlining_row_limit", "20"),
                    ("parquet_row_group_size", "4"),
                    ("parquet_version", "2"),
                ];
                let (option, value) = self.random.pick(&options);
                return Some(format!(
                    "CALL set_option('{option}', {value}, table_name => '{name}')"
                ));
            }
            _ => return None,
        };
        Some(format!("ALTER TABLE {name} {change}"))
    }
}

fn from_source(columns: &[Column]) -> String {
    columns.iter().map(|column| format!("{0} = s.{0}", column.name)).collect::<Vec<_>>().join(", ")
}
