//! Rows to a file outside the lake.

use std::path::Path;

use futures::TryStreamExt;
use lake_formats::FileWriter;
use lake_spec::arrow::columns_of;

use crate::data_path::real_path;
use crate::runtime::blocking;
use crate::{Error, LABEL_KEY, Lake, Result, Rows, WriteOptions, sql};

/// Returns the number of rows.
pub(crate) async fn write(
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
fn check_outside(lake: &Lake, path: &Path) -> Result<()> {
    let real = real_path(path)?;
    let catalog = lake.0.path.to_string_lossy();
    let is_catalog = real
        .to_string_lossy()
        .strip_prefix(&*catalog)
        .is_some_and(|rest| ["", "-wal", "-shm", "-journal"].contains(&rest));
    if is_catalog || real.starts_with(real_path(Path::new(&lake.0.data.root))?) {
        return Err(Error::invalid(format!(
            "cannot write {}: that place belongs to the lake itself",
            path.display()
        ))
        .with_hint(format!(
            "choose one that is not its catalog, and not in {}",
            lake.0.data.root
        )));
    }
    Ok(())
}
