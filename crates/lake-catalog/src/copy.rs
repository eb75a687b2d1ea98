//! A copy of a catalog that names no file outside its own data path.

use std::collections::HashSet;
use std::path::Path;

use lake_spec::{Error, Result, StoredPath, Time};
use uuid::Uuid;

use crate::backend::{Backend, cells};
use crate::objects::{stored_path, uuid};
use crate::{Access, Address, Catalog, ListedFile, Options, layout, maintenance, options};

/// In a copy, the folder below a table's that has a folder for each file that came from elsewhere.
pub const ELSEWHERE: &str = "elsewhere";

impl Catalog {
    /// What all copies of a lake have in common, and no other lake has.
    pub fn birthmark(&self) -> Result<Uuid> {
        let sql = "SELECT schema_uuid FROM ducklake_schema ORDER BY schema_id LIMIT 1";
        self.read(|db| db.query(sql, &[]))?.first().map_or(Ok(Uuid::nil()), |row| uuid(row, 0))
    }

    /// Makes the SQLite file at `path`, which nobody else uses, hold what this catalog holds now.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        if self.connected(|db| db.copy_to(path))? {
            return Ok(());
        }
        drop(std::fs::remove_file(path));
        Self::in_new_file(path, || {
            Self::unopened(Address::Sqlite(path.into()), Access::ReadWrite).fill_from(self, None)
        })
    }

    /// For a backup: releases those files of the one before it that it does not need itself.
    pub fn release_leftovers(&self, earlier: &Self, now: Time) -> Result<()> {
        let (listed, released) = earlier.files()?;
        let all = listed
            .into_iter()
            .map(|file| (file.id, file.path, now))
            .chain(released.into_iter().map(|file| (file.id, file.path, file.time)));
        self.write(|db| {
            let needed: HashSet<_> =
                maintenance::listed(db)?.into_iter().map(|file| file.path.path).collect();
            let mut leftovers =
                all.clone().filter(|(_, path, _)| is_inside(path) && !needed.contains(&path.path));
            leftovers.try_for_each(|(id, path, time)| {
                db.insert(
                    "ducklake_files_scheduled_for_deletion",
                    cells![id, path.path, true, time],
                )
            })
        })
    }

    /// For a copy: makes every path relative, and sets or removes settings of the lake.
    ///
    /// Returns each file as it was listed, and its new path below the data path.
    pub fn make_self_contained(
        &self,
        settings: &[(&str, Option<String>)],
    ) -> Result<Vec<(ListedFile, String)>> {
        self.write(|db| {
            let before = maintenance::listed(db)?;
            for kind in ["schema", "table", "data_file", "delete_file"] {
                bring_paths_in(db, kind)?;
            }
            // Those files are not copied, and an absolute path there would name the original's.
            db.execute("DELETE FROM ducklake_files_scheduled_for_deletion", &[])?;
            let old = Options::load(db)?;
            layout::extend(db, &old)?;
            for (key, value) in settings {
                match value {
                    Some(value) => options::set(db, key, value),
                    None => db
                        .execute(r#"DELETE FROM ducklake_metadata WHERE "key" = $1"#, cells![*key]),
                }?;
            }
            let after = maintenance::listed(db)?.into_iter();
            let moved = |(old, new): (ListedFile, ListedFile)| match is_inside(&new.path) {
                true => Ok((old, new.path.path)),
                false => Err(Error::corrupt(format!(
                    "the path {} leads out of the data path",
                    new.path.path
                ))),
            };
            before.into_iter().zip(after).map(moved).collect()
        })
    }
}

fn is_inside(path: &StoredPath) -> bool {
    path.is_relative
        && !path.path.starts_with('/')
        && !path.path.split(['/', '\\']).any(|part| part == "..")
}

fn bring_paths_in(db: &mut dyn Backend, kind: &str) -> Result<()> {
    let mapping = if kind == "data_file" { "mapping_id" } else { "NULL" };
    for row in db.query(
        &format!("SELECT {kind}_id, path, path_is_relative, {mapping} FROM ducklake_{kind}"),
        &[],
    )? {
        let (id, path) = (row.get::<i64>(0)?, stored_path(&row, 1)?);
        // Users give one name to several files in turn, so a registered one goes by its id.
        if is_inside(&path)
            && (row.get::<Option<i64>>(3)?.is_none()
                || path.path.starts_with(&format!("{ELSEWHERE}/{id}/")))
        {
            continue;
        }
        // All the folders are kept, since one such as `site=701` can stand for a column.
        let parts =
            path.path.split(['/', '\\', ':']).filter(|part| !["", ".", ".."].contains(part));
        let mut inside =
            parts.fold(format!("{ELSEWHERE}/{id}"), |inside, part| format!("{inside}/{part}"));
        inside.extend(path.path.ends_with(['/', '\\']).then_some('/'));
        let sql = format!(
            "UPDATE ducklake_{kind} SET path = $1, path_is_relative = $2 WHERE {kind}_id = $3"
        );
        db.execute(&sql, cells![inside, true, id])?;
    }
    Ok(())
}
