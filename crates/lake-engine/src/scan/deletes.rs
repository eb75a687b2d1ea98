//! Which positions of a data file are deleted, and since when.

use std::collections::BTreeMap;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use futures::TryStreamExt;
use lake_catalog::{DataFile, DeleteFile};
use lake_formats::parquet::explain;
use lake_spec::{SNAPSHOT_ID_FIELD, SNAPSHOT_ID_NAME, SnapshotId};
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use roaring::{MultiOps, RoaringTreemap};

use crate::scope::Scope;
use crate::storage::{Download, Storage};
use crate::{Error, ErrorKind, Result};

const VECTOR_MAGIC: [u8; 4] = [0xD1, 0xD3, 0x39, 0x64];
/// A delete file's columns are the data file's path, the position, and perhaps a snapshot.
const POSITION_COLUMN: usize = 1;

/// Each deleted position of a data file, under the first snapshot that deleted it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Deletes(pub(crate) BTreeMap<SnapshotId, RoaringTreemap>);

impl Deletes {
    /// For a write that builds on them: those in the delete files, and perhaps those in the catalog.
    pub(crate) async fn load(scope: &Scope, file: &DataFile, with_inlined: bool) -> Result<Self> {
        let storage = &scope.lake.0.storage;
        match if with_inlined {
            Self::all(file, storage).await
        } else {
            Self::in_files(file, storage).await
        } {
            Ok(deletes) => Ok(deletes),
            Err(error) => {
                let error = error.context(format!("cannot read the deletes of {}", file.path));
                Err(super::overtaken::or(
                    error,
                    &scope.lake,
                    (scope.state.snapshot.id, false),
                    file,
                )
                .await)
            }
        }
    }

    /// Those in the file's delete files and in the catalog.
    pub(super) async fn all(file: &DataFile, storage: &Storage) -> Result<Self> {
        let mut deletes = Self::in_files(file, storage).await?;
        for (position, snapshot) in &file.inlined_deletes {
            deletes.0.entry(*snapshot).or_default().insert(position.cast_unsigned());
        }
        deletes.checked(file)
    }

    async fn in_files(file: &DataFile, storage: &Storage) -> Result<Self> {
        let mut deletes = Self::default();
        for delete_file in &file.delete_files {
            (read(delete_file, storage, &mut deletes).await)
                .map_err(|error| error.context(format!("its delete file {}", delete_file.path)))?;
        }
        deletes.checked(file)
    }

    fn checked(mut self, file: &DataFile) -> Result<Self> {
        let mut earlier = RoaringTreemap::new();
        for positions in self.0.values_mut() {
            *positions -= &earlier;
            earlier |= &*positions;
        }
        if earlier.max().is_some_and(|last| last >= file.record_count.unsigned_abs()) {
            return Err(Error::corrupt("a row is deleted that the file does not have"));
        }
        Ok(self)
    }

    pub(crate) fn up_to(&self, snapshot: SnapshotId) -> RoaringTreemap {
        self.0.range(..=snapshot).map(|(_, positions)| positions).union()
    }

    /// The bytes of a deletion vector of these positions.
    pub(crate) fn to_vector(positions: &RoaringTreemap) -> Result<Vec<u8>> {
        let mut body = VECTOR_MAGIC.to_vec();
        positions.serialize_into(&mut body)?;
        let length = u32::try_from(body.len())
            .map_err(|_| Error::unsupported("there are too many deletes for a deletion vector"))?;
        Ok([&length.to_be_bytes(), &body[..], &crc32fast::hash(&body).to_be_bytes()].concat())
    }
}

async fn read(file: &DeleteFile, storage: &Storage, deletes: &mut Deletes) -> Result<()> {
    let download = Download::new(storage.locate(&file.path)?, file.size, file.footer_size);
    if file.is_deletion_vector {
        *deletes.0.entry(file.begin_snapshot).or_default() |=
            deletion_vector(&download.all().await?)
                .ok_or_else(|| Error::corrupt("it is not a whole deletion vector"))?;
        return Ok(());
    }
    let mut download = download.checked(false).with_key(file.encryption_key.as_ref())?;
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
    while let Some(batch) = batches.try_next().await.map_err(damaged)? {
        let positions = integers(batch.column(0))?;
        let snapshots = batch.columns().get(1).map(integers).transpose()?;
        let positions = positions.values().iter().map(|position| position.cast_unsigned());
        match snapshots {
            None => deletes.0.entry(file.begin_snapshot).or_default().extend(positions),
            Some(ids) => positions.zip(ids.values()).for_each(|(position, id)| {
                deletes.0.entry(SnapshotId(*id)).or_default().insert(position);
            }),
        }
    }
    Ok(())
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
