//! Random histories of one table, written in turn by us and by real DuckDB, and checked in both
//! against a plain model at every snapshot.
//!
//! `LAKE_HISTORIES` is how many to run, and `LAKE_SEED` the seed of the first.

mod families;
mod maintenance;
mod model;
mod quirks;
mod steps;

use std::collections::{BTreeMap, HashMap};

use lake_engine::ApplyOptions;

use self::model::Table;
use self::steps::{Step, Writer};
use crate::support::{DuckDb, TestLake, cells, lines, setting};

const COMMITS: usize = 16;

type Checked<T = ()> = Result<T, String>;

struct History<'a> {
    lake: TestLake,
    duck: &'a mut DuckDb,
    writer: Writer,
    /// At each snapshot that has not expired.
    states: BTreeMap<i64, Table>,
    log: Vec<String>,
    /// That leaves no record, and so is a finding for `verify`.
    has_duckdb_expired: bool,
}

impl History<'_> {
    fn in_duckdb(&mut self, sql: &str) -> Checked<Vec<String>> {
        self.duck
            .try_cells(sql)
            .map(lines)
            .map_err(|error| format!("DuckDB failed on {sql}\n{error}"))
    }

    async fn query(&mut self, sql: &str, is_duckdb: bool) -> Checked<Vec<String>> {
        if is_duckdb {
            return self.in_duckdb(sql);
        }
        let batches = async { self.lake.lake.latest().query(sql).await?.batches().await };
        Ok(lines(
            cells(batches.await.map_err(|error| format!("we failed on {sql}\n{error}"))?.into())
                .await,
        ))
    }

    async fn write(&mut self) -> Checked {
        for number in 0..=COMMITS {
            self.writer.is_duckdb = self.writer.random.percent(45);
            match (number, self.writer.is_duckdb, self.writer.random.below(10)) {
                (0, true, _) => {
                    let sql = self.writer.create();
                    self.write_with_duckdb(&sql)?
                }
                (0, false, _) => {
                    let sql = self.writer.create();
                    self.log.push(format!("{sql};"));
                    self.lake.run(&sql).await
                }
                (_, true, 0 | 1) | (_, false, 6..) => self.maintain().await?,
                // Its transactions of several statements record provisional row ids, wrong bounds and
                // changes that never were, so it gets one statement at a time.
                (_, true, _) => match self.writer.step() {
                    Step::Sql(sql) => {
                        self.write_with_duckdb(&sql)?;
                        let (head, quirks) = (self.lake.head().await, &mut self.writer.quirks);
                        quirks.misread.extend(quirks.has_dated_rows.then_some(head));
                    }
                    Step::Apply(..) => panic!("DuckDB has no keyed changes"),
                },
                (_, false, 0) => self.restore().await?,
                (_, false, chance) => {
                    self.transaction(if chance < 4 { 1 + chance } else { 1 }).await?
                }
            }
            let (head, last) =
                (self.lake.head().await, self.states.last_key_value().map_or(0, |(id, _)| *id));
            (last + 1..=head)
                .for_each(|id| drop(self.states.insert(id, self.writer.table.clone())));
            self.log.push(format!("-- at snapshot {head}"));
            self.verify(number % 5 == 4).await?;
        }
        Ok(())
    }

    /// No step of either engine looks like tampering.
    async fn verify(&mut self, seals: bool) -> Checked {
        let (lake, accepts) = (&self.lake.lake, std::mem::take(&mut self.has_duckdb_expired));
        let found = match seals || accepts {
            true => {
                lake.maintenance().message("Seal").seal(None, accepts).await.map(|own| own.before)
            }
            false => lake.verify(None).await,
        };
        let problems = found.map_err(|error| format!("verify failed: {error}"))?.problems;
        let details = problems.into_iter().filter(|own| !accepts || own.kind == "catalog");
        compare("we", "verify", details.map(|own| own.detail).collect(), Vec::new())
    }

    fn write_with_duckdb(&mut self, sql: &str) -> Checked {
        self.log.push(format!("/* DuckDB */ {sql};"));
        self.in_duckdb(sql).map(drop)
    }

    async fn transaction(&mut self, steps: usize) -> Checked {
        let (mut transaction, before) = (self.lake.lake.begin(), self.writer.table.clone());
        self.log.push("BEGIN;".into());
        for _ in 0..steps {
            let done = match self.writer.step() {
                Step::Sql(sql) => {
                    self.log.push(format!("{sql};"));
                    transaction.sql(&sql).await.map(drop)
                }
                Step::Apply(table, mode, query) => {
                    self.log.push(format!("-- {mode:?} {table} by k {query}"));
                    let (rows, mut options) = (
                        self.lake.lake.latest().query(&query).await.unwrap(),
                        ApplyOptions::new(mode, &["k"]),
                    );
                    options.skip = true;
                    transaction.apply(table, rows, &options).await.map(drop)
                }
            };
            done.map_err(|error| format!("our last statement failed: {error}"))?;
        }
        if steps > 1 {
            let sql = format!("FROM {} ORDER BY k", self.writer.table.name);
            let rows = lines(cells(transaction.sql(&sql).await.unwrap().rows.unwrap()).await);
            compare("in the transaction", &sql, rows, self.writer.table.lines(None))?;
        }
        if self.writer.random.percent(5) {
            self.writer.table = before;
            self.log.push("ROLLBACK;".into());
            return Ok(());
        }
        self.log.push("COMMIT;".into());
        transaction.commit().await.map(drop).map_err(|error| format!("our commit failed: {error}"))
    }

    /// To a snapshot with the same columns; restores across other changes have tests of their own.
    async fn restore(&mut self) -> Checked {
        let shape = |table: &Table| {
            table
                .columns
                .iter()
                .map(|c| (c.name.clone(), c.stage, c.is_required))
                .collect::<Vec<_>>()
        };
        let same: Vec<_> = self
            .states
            .iter()
            .filter(|(_, then)| shape(then) == shape(&self.writer.table))
            .collect();
        let (id, then) = *self.writer.random.pick(&same);
        let sql = format!("CALL restore_table('{}', {id})", self.writer.table.name);
        let now = std::mem::replace(&mut self.writer.table.rows, then.rows.clone());
        for (key, row) in &mut self.writer.table.rows {
            if let Some(same) = now
                .get(key)
                .filter(|now| now.life == row.life && then.line(*key, now) == then.line(*key, row))
            {
                row.version = same.version;
            }
        }
        self.log.push(format!("{sql};"));
        self.lake
            .lake
            .session()
            .sql(&sql)
            .await
            .map(drop)
            .map_err(|error| format!("our restore failed: {error}"))
    }

    async fn check(&mut self) -> Checked {
        let (states, mut row_ids) = (self.states.clone(), HashMap::new());
        for (is_duckdb, engine) in [(false, "we"), (true, "DuckDB")] {
            self.writer.is_duckdb = is_duckdb;
            for (id, table) in &states {
                let (from, filter) = (
                    format!("FROM {} AT (VERSION => {id})", table.name),
                    self.writer.filter(table),
                );
                let sql = format!("SELECT rowid, * {from} ORDER BY k");
                let rows = self.query(&sql, is_duckdb).await?;
                let (ids, rows): (Vec<_>, _) = rows
                    .iter()
                    .map(|row| row.split_once('|').unwrap())
                    .map(|(id, rest)| (id.to_owned(), rest.to_owned()))
                    .unzip();
                compare(engine, &sql, rows, table.lines(None))?;
                let first_ids = table
                    .rows
                    .values()
                    .zip(&ids)
                    .map(|(row, id)| row_ids.entry(row.life).or_insert(id.clone()).clone());
                compare(
                    engine,
                    &format!("the row ids of {sql}"),
                    ids.clone(),
                    first_ids.collect(),
                )?;

                let sql = format!("{from} WHERE {} ORDER BY k", filter.sql());
                compare(
                    engine,
                    &sql,
                    self.query(&sql, is_duckdb).await?,
                    table.lines(Some(&filter)),
                )?;
            }
            self.check_totals(engine, is_duckdb).await?;
            let ids: Vec<_> = states.keys().copied().collect();
            let [a, b, c] = [(); 3].map(|()| *self.writer.random.pick(&ids));
            for range in [[ids[0], ids[ids.len() - 1]], [a.min(b), a.max(b)], [c, c]] {
                if !is_duckdb || self.writer.quirks.can_read_feed(range) {
                    self.check_feed(engine, is_duckdb, range).await?;
                }
            }
        }
        self.check_changed_rows().await?;
        let distinct: std::collections::HashSet<_> = row_ids.values().collect();
        compare(
            "both",
            "the number of row ids",
            vec![distinct.len().to_string()],
            vec![row_ids.len().to_string()],
        )
    }

    /// DuckDB answers these from the catalog where it can.
    async fn check_totals(&mut self, engine: &str, is_duckdb: bool) -> Checked {
        let table = self.writer.table.clone();
        let sql = format!("SELECT count(*), min(k), max(k) FROM {}", table.name);
        let [min, max] = [table.rows.keys().next(), table.rows.keys().last()]
            .map(|key| key.map_or("NULL".into(), usize::to_string));
        if is_duckdb && self.writer.quirks.was_rewritten {
            return Ok(());
        }
        compare(
            engine,
            &sql,
            self.query(&sql, is_duckdb).await?,
            vec![format!("{}|{min}|{max}", table.rows.len())],
        )
    }

    /// Each commit as the viewer shows it, in the columns that the table had then.
    async fn check_changed_rows(&self) -> Checked {
        let mut filter = lake_engine::RowFilter::default();
        (filter.limit, filter.counts_cells) = (usize::MAX, true);
        let (reader, name) = (self.lake.lake.latest(), self.writer.table.name.as_str());
        let all = reader
            .changed_rows(0..=i64::MAX, Some(name.into()), &filter)
            .await
            .map_err(|error| error.to_string())?;
        for (id, after) in &self.states {
            let Some(before) = self.states.get(&(id - 1)) else { continue };
            let own = all.iter().filter(|changes| changes.snapshot == *id);
            let (mut found, mut expected): (Vec<_>, _) =
                (own.flat_map(crate::changed_rows::as_feed).collect(), after.feed(before, after));
            found.sort();
            expected.sort();
            compare("lake", &format!("the changed rows of snapshot {id}"), found, expected)?;
        }
        Ok(())
    }

    async fn check_feed(
        &mut self,
        engine: &str,
        is_duckdb: bool,
        [first, last]: [i64; 2],
    ) -> Checked {
        let (shown, mut expected) = (&self.states[&last], Vec::new());
        // A change needs the snapshot before it, for the old values.
        let whole =
            self.states.range(first..=last).filter(|(id, _)| self.states.contains_key(&(*id - 1)));
        let known: Vec<_> = whole.clone().map(|(id, _)| id.to_string()).collect();
        let has_all = self.states.len() as i64 == *self.states.keys().last().unwrap();
        for (id, after) in whole {
            expected.extend(
                shown
                    .feed(&self.states[&(id - 1)], after)
                    .into_iter()
                    .map(|line| format!("{id}|{line}")),
            );
        }
        let sql = format!(
            "SELECT * EXCLUDE (rowid) FROM ducklake_table_changes('lake', 'main', '{}', {first}, {last})",
            shown.name
        );
        let mut rows = self.query(&sql, is_duckdb).await?;
        rows.retain(|row| has_all || known.iter().any(|id| id == row.split('|').next().unwrap()));
        rows.sort();
        expected.sort();
        compare(engine, &sql, rows, expected)
    }
}

fn compare(engine: &str, sql: &str, found: Vec<String>, expected: Vec<String>) -> Checked {
    let only = |a: &[String], b: &[String]| {
        a.iter().filter(|line| !b.contains(line)).take(5).cloned().collect::<Vec<_>>()
    };
    if found == expected {
        return Ok(());
    }
    let (extra, missing) = (only(&found, &expected), only(&expected, &found));
    Err(format!(
        "{engine}: {sql}\n{} rows for {}\nextra: {extra:?}\nmissing: {missing:?}",
        found.len(),
        expected.len()
    ))
}

async fn run(seed: u64, duck: &mut Option<DuckDb>) -> Checked {
    let lake = TestLake::new("").await;
    let duck = duck.get_or_insert_with(|| DuckDb::for_lake(&lake.deployment));
    duck.rows(&format!("{}; USE lake", lake.deployment.attach("lake")));
    let mut history = History {
        lake,
        duck,
        writer: Writer::new(seed),
        states: BTreeMap::new(),
        log: Vec::new(),
        has_duckdb_expired: false,
    };
    let outcome = async {
        history.write().await?;
        history.check().await
    }
    .await;
    outcome.map_err(|error| format!("-- seed {seed}\n{}\n{error}\n", history.log.join("\n")))?;
    history.in_duckdb("USE memory; DETACH lake").map(drop)
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
async fn random_histories_agree_with_the_model_in_both_engines() {
    let (first, count) = (
        setting("LAKE_SEED", 1),
        setting("LAKE_HISTORIES", if std::env::var("LAKE_TEST_ON").is_ok() { 8 } else { 25 }),
    );
    let (mut duck, mut failures) = (None, Vec::new());
    for seed in first..first + count {
        if let Err(failure) = run(seed, &mut duck).await {
            failures.push(failure);
            duck = None;
        }
    }
    assert!(
        failures.is_empty(),
        "{} of {count} histories failed\n{}",
        failures.len(),
        failures.join("\n")
    );
}
