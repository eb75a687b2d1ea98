//! Rows to a file outside the lake.

use std::path::Path;

use futures::TryStreamExt;
use lake_formats::{FileWriter, Heading};
use lake_spec::arrow::columns_of;

use crate::data_path::{real_folder, real_path};
use crate::runtime::blocking;
use crate::scratch::Scratch;
use crate::sql::Planned;
use crate::storage::{Storage, as_url, check_has_no_credentials};
use crate::{Error, LABEL_KEY, Lake, Result, WriteOptions, sql, text};

/// What an export wrote.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Exported {
    /// The number of rows, in all tables.
    pub rows: u64,
    /// What the format could not keep as it was.
    pub notes: Vec<String>,
}

/// A query, and the name of the table that it reads whole.
pub(crate) type Part = (Option<String>, Planned);

pub(crate) async fn write(
    lakes: Vec<Lake>,
    storage: &Storage,
    parts: Vec<Part>,
    path: &Path,
    options: &WriteOptions,
) -> Result<Exported> {
    let path = path.to_str().and_then(|text| text.strip_prefix("file://")).map_or(path, Path::new);
    let Some(url) = as_url(path) else { return write_local(lakes, parts, path, options).await };
    let write = async {
        check_has_no_credentials(url)?;
        storage.locate(url)?.check_is_writable()?;
        let folder = blocking(Scratch::new).await?;
        let draft = folder.path().join(path.file_name().unwrap_or_default());
        let exported = write_local(Vec::new(), parts, &draft, options).await.map_err(|error| {
            let cause =
                error.message().strip_prefix(&format!("cannot write {}: ", draft.display()));
            cause.map_or(error.clone(), |cause| error.clone().with_message(cause))
        })?;
        storage.put(&draft, url).await.map(|()| exported)
    };
    lakes.iter().try_for_each(|lake| check_outside(lake, path))?;
    write.await.map_err(|error| error.context(format!("cannot write {}", text::shown(url))))
}

async fn write_local(
    lakes: Vec<Lake>,
    parts: Vec<Part>,
    path: &Path,
    options: &WriteOptions,
) -> Result<Exported> {
    let own = path.to_owned();
    blocking(move || lakes.iter().try_for_each(|lake| check_outside(lake, &own))).await?;
    let (tables, mut count, mut open) = (parts.len(), 0, None::<FileWriter>);
    for (name, planned) in parts {
        let mut rows = planned.run().await?;
        let (path, options, schema) = (path.to_owned(), options.clone(), rows.schema());
        let mut heading = Heading {
            name,
            label: schema.metadata().get(LABEL_KEY).cloned(),
            columns: columns_of(&schema),
        };
        sql::make_names_distinct(&mut heading.columns);
        let mut writer = blocking(move || match open {
            Some(mut writer) => writer.next_table(&heading).map(|()| writer),
            None => FileWriter::create(&path, &heading, tables, &options),
        })
        .await?;
        while let Some(batch) = rows.try_next().await? {
            count += batch.num_rows() as u64;
            writer = blocking(move || writer.write(&batch).map(|()| writer)).await?;
        }
        open = Some(writer);
    }
    let writer = open.ok_or_else(|| Error::invalid("there is no table to write"))?;
    Ok(Exported { rows: count, notes: blocking(move || writer.finish()).await? })
}

/// An export could overwrite the lake's own files there, and DuckDB's cleanup would delete it.
pub(crate) fn check_outside(lake: &Lake, path: &Path) -> Result<()> {
    let real = as_url(path).map_or_else(|| real_path(path), real_folder)?;
    let is_catalog = real
        .to_string_lossy()
        .strip_prefix(&*real_folder(&lake.0.name)?.to_string_lossy())
        .is_some_and(|rest| ["", "-wal", "-shm", "-journal"].contains(&rest));
    if is_catalog || real.starts_with(real_folder(&lake.0.data.root)?) {
        return Err(Error::invalid(format!(
            "cannot write {}: that place belongs to the lake itself",
            text::shown(path)
        ))
        .with_hint(format!(
            "choose one that is not its catalog, and not in {}",
            lake.0.data.root
        )));
    }
    Ok(())
}
