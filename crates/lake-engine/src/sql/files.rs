//! Users' files as tables in SQL: `FROM 'dm.xpt'` and the `read_` functions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::streaming::PartitionStream;
use lake_formats::Source;
use lake_spec::arrow::schema;
use lake_spec::{Column, fold, sql_name};
use parking_lot::Mutex;

use super::join_order::counted;
use crate::file_gate::{FileGate, common_types};
use crate::{Error, ReadOptions, Result, Rows};

/// The files that one statement has opened, so that each is looked over once.
#[derive(Debug)]
pub(super) struct Files {
    pub(super) gate: FileGate,
    opened: Mutex<BTreeMap<String, Vec<Arc<Source>>>>,
    pub(super) has_read_pipe: AtomicBool,
}

impl Files {
    pub(super) fn new(gate: FileGate) -> Self {
        Self { gate, opened: Mutex::default(), has_read_pipe: false.into() }
    }

    pub(super) fn notes(&self) -> Vec<String> {
        self.opened.lock().values().flatten().flat_map(|source| source.notes.clone()).collect()
    }

    /// One file, or all that match a pattern, which must then have the same columns.
    pub(super) fn sources(&self, pattern: &str, options: &ReadOptions) -> Result<Vec<Arc<Source>>> {
        let key = format!("{pattern}{options:?}");
        let cached = self.opened.lock().get(&key).cloned();
        let sources = cached.map_or_else(|| self.open(pattern, options), Ok)?;
        self.opened.lock().insert(key, sources.clone());
        Ok(sources)
    }

    fn open(&self, pattern: &str, options: &ReadOptions) -> Result<Vec<Arc<Source>>> {
        let paths = self.gate.find(pattern)?;
        let has_pipe = paths.iter().any(|path| crate::storage::is_pipe(path));
        self.has_read_pipe.fetch_or(has_pipe, Ordering::Relaxed);
        let open_all = |options| {
            paths.iter().map(|path| self.gate.open(path, options, &[])).collect::<Result<Vec<_>>>()
        };
        let (mut sources, mut agreed) = (open_all(options)?, options.clone());
        agreed.types.extend(common_types(sources.iter().flat_map(|source| &source.guesses)));
        if agreed != *options && !has_pipe {
            sources = open_all(&agreed)?;
            let note = |(name, of): &(String, String)| {
                format!("column {} is {of}, to hold the values of all the files", sql_name(name))
            };
            sources[0].notes.extend(agreed.types[options.types.len()..].iter().map(note));
        }
        let shape = |source: &Source| {
            source.columns.iter().map(|c| (fold(&c.name), c.sql_type())).collect::<Vec<_>>()
        };
        match sources.iter().find(|source| shape(source) != shape(&sources[0])) {
            Some(other) => Err(Error::invalid(format!(
                "{} has other columns than the first file of {pattern}",
                other.name()
            ))
            .with_hint("read them apart, and join them with UNION ALL BY NAME")),
            None => Ok(sources.into_iter().map(Arc::new).collect()),
        }
    }
}

/// The rows of files that have the same columns, and those columns.
pub(super) fn table(sources: Vec<Arc<Source>>) -> Result<(Arc<dyn TableProvider>, Vec<Column>)> {
    let mut columns = sources.first().map(|source| source.columns.clone()).unwrap_or_default();
    super::make_names_distinct(&mut columns);
    let schema = schema(&columns);
    let count = sources.iter().map(|source| source.rows).fold(0, u64::saturating_add);
    let rows = Arc::new(FileRows { schema: Arc::clone(&schema), sources });
    Ok((counted(Arc::new(StreamingTable::try_new(schema, vec![rows])?), count), columns))
}

#[derive(Debug)]
struct FileRows {
    schema: SchemaRef,
    sources: Vec<Arc<Source>>,
}

impl PartitionStream for FileRows {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let schema = Arc::clone(&self.schema);
        let batches = self.sources.clone().into_iter();
        let batches = batches.flat_map(|source| {
            source.batches().unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        });
        let renamed = batches.map(move |batch| {
            Ok::<_, Error>(datafusion::arrow::array::RecordBatch::try_new(
                Arc::clone(&schema),
                batch?.columns().to_vec(),
            )?)
        });
        Rows::from_blocking(Arc::clone(&self.schema), renamed).into()
    }
}
