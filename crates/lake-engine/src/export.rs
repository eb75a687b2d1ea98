//! Rows to a file outside the lake.

use std::path::Path;

use futures::TryStreamExt;
use lake_formats::FileWriter;
use lake_spec::arrow::columns_of;

use crate::data_path::{real_folder, real_path};
use crate::runtime::blocking;
use crate::scratch::Scratch;
use crate::storage::{Storage, as_url, check_has_no_credentials};
use crate::{Error, LABEL_KEY, Lake, Result, Rows, WriteOptions, sql, text};

/// Returns the number of rows.
pub(crate) async fn write(
    lakes: Vec<Lake>,
    storage: &Storage,
    rows: Rows,
    path: &Path,
    options: &WriteOptions,
) -> Result<u64> {
    let path = path.to_str().and_then(|text| text.strip_prefix("file://")).map_or(path, Path::new);
    let Some(url) = as_url(path) else { return write_local(lakes, rows, path, options).await };
    let write = async {
        check_has_no_credentials(url)?;
        storage.locate(url)?.check_is_writable()?;
        let folder = blocking(Scratch::new).await?;
        let draft = folder.path().join(path.file_name().unwrap_or_default());
        let count = write_local(Vec::new(), rows, &draft, options).await.map_err(|error| {
            let cause =
                error.message().strip_prefix(&format!("cannot write {}: ", draft.display()));
            cause.map_or(error.clone(), |cause| error.clone().with_message(cause))
        })?;
        storage.put(&draft, url).await.map(|()| count)
    };
    lakes.iter().try_for_each(|lake| check_outside(lake, path))?;
    write.await.map_err(|error| error.context(format!("cannot write {}", text::shown(url))))
}

async fn write_local(
    lakes: Vec<Lake>,
    mut rows: Rows,
    path: &Path,
    options: &WriteOptions,
) -> Result<u64> {
    let (path, options, schema) = (path.to_owned(), options.clone(), rows.schema());
    let mut writer = blocking(move || {
        lakes.iter().try_for_each(|lake| check_outside(lake, &path))?;
        let mut columns = columns_of(&schema);
        sql::make_names_distinct(&mut columns);
        let label = schema.metadata().get(LABEL_KEY).map(String::as_str);
        Ok::<_, Error>(FileWriter::create(&path, &columns, label, &options)?)
    })
    .await?;
    let mut count = 0;
    while let Some(batch) = rows.try_next().await? {
        count += batch.num_rows() as u64;
        writer = blocking(move || writer.write(&batch).map(|()| writer)).await?;
    }
    blocking(move || writer.finish()).await?;
    Ok(count)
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
