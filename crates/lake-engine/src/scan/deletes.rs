//! Which positions of a data file are deleted at a snapshot.

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use futures::TryStreamExt;
use lake_catalog::{DataFile, DeleteFile};
use lake_formats::parquet::explain;
use lake_spec::{SNAPSHOT_ID_FIELD, SNAPSHOT_ID_NAME, SnapshotId};
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use roaring::RoaringTreemap;

use crate::storage::{Download, Storage};
use crate::{Error, ErrorKind, Result};

const VECTOR_MAGIC: [u8; 4] = [0xD1, 0xD3, 0x39, 0x64];
/// A delete file's columns are the data file's path, the position, and perhaps a snapshot.
const POSITION_COLUMN: usize = 1;

pub(super) async fn load(
    file: &DataFile,
    snapshot: SnapshotId,
    storage: &Storage,
) -> Result<RoaringTreemap> {
    let mut deleted: RoaringTreemap =
        file.inlined_deletes.iter().map(|position| position.cast_unsigned()).collect();
    for delete_file in &file.delete_files {
        let positions = read(delete_file, snapshot, storage).await;
        deleted |= positions
            .map_err(|error| error.context(format!("its delete file {}", delete_file.path)))?;
    }
    if deleted.max().is_some_and(|last| last >= file.record_count.unsigned_abs()) {
        return Err(Error::corrupt("a row is deleted that the file does not have"));
    }
    Ok(deleted)
}

async fn read(
    file: &DeleteFile,
    snapshot: SnapshotId,
    storage: &Storage,
) -> Result<RoaringTreemap> {
    let mut download = Download::new(storage.locate(&file.path)?, file.size, file.footer_size);
    if file.is_deletion_vector {
        return deletion_vector(&download.all().await?)
            .ok_or_else(|| Error::corrupt("it is not a whole deletion vector"));
    }
    let layout = download.layout().await?;
    let metadata = layout.reader_metadata();
    if layout.columns.len() <= POSITION_COLUMN {
        return Err(Error::corrupt("it has no column of positions"));
    }
    // Whenever the column is there it counts, whatever the catalog's `partial_max` says.
    let snapshots =
        layout.columns.iter().position(|c| c.id == SNAPSHOT_ID_FIELD || c.name == SNAPSHOT_ID_NAME);
    let mask = ProjectionMask::roots(
        metadata.parquet_schema(),
        [POSITION_COLUMN].into_iter().chain(snapshots),
    );
    let damaged = |error| explain(error, ErrorKind::Corrupt);
    let builder = ParquetRecordBatchStreamBuilder::new_with_metadata(download, metadata)
        .with_projection(mask);
    let mut batches = builder.with_batch_size(1 << 16).build().map_err(damaged)?;
    let mut deleted = RoaringTreemap::new();
    while let Some(batch) = batches.try_next().await.map_err(damaged)? {
        let positions = integers(batch.column(0))?;
        let snapshots = batch.columns().get(1).map(integers).transpose()?;
        let applies =
            |row: usize| snapshots.as_ref().is_none_or(|ids| ids.value(row) <= snapshot.0);
        deleted.extend(
            (0..positions.len())
                .filter(|row| applies(*row))
                .map(|row| positions.value(row).cast_unsigned()),
        );
    }
    Ok(deleted)
}

/// An internal column of ids or positions, none of which may be NULL.
pub(super) fn integers(array: &ArrayRef) -> Result<Int64Array> {
    let integers = cast(array, &DataType::Int64).ok().filter(|array| array.null_count() == 0);
    let integers = integers
        .ok_or_else(|| Error::corrupt("it has a position or snapshot id that is not a number"))?;
    Ok(integers.as_primitive::<Int64Type>().clone())
}

/// Iceberg's deletion vector: a length, the magic word and a bitmap, then the checksum of those two.
fn deletion_vector(bytes: &[u8]) -> Option<RoaringTreemap> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (body, checksum) =
        rest.split_at_checked(usize::try_from(u32::from_be_bytes(*length)).ok()?)?;
    (checksum == crc32fast::hash(body).to_be_bytes()).then_some(())?;
    RoaringTreemap::deserialize_from(body.strip_prefix(&VECTOR_MAGIC)?).ok()
}
