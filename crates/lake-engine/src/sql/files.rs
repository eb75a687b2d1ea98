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
use lake_spec::{Column, fold};
use parking_lot::Mutex;

use crate::file_gate::FileGate;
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
        let mut sources: Vec<Arc<Source>> = Vec::new();
        for path in self.gate.find(pattern)? {
            self.has_read_pipe.fetch_or(crate::storage::is_pipe(&path), Ordering::Relaxed);
            let first = sources.first().map_or(&[][..], |first| &first.columns);
            let source = self.gate.open(&path, options, first)?;
            let shape = |columns: &[Column]| {
                columns.iter().map(|c| (fold(&c.name), c.sql_type())).collect::<Vec<_>>()
            };
            if !first.is_empty() && shape(first) != shape(&source.columns) {
                return Err(Error::invalid(format!(
                    "{} has other columns than the first file of {pattern}",
                    path.display()
                ))
                .with_hint("read them apart, and join them with UNION ALL BY NAME"));
            }
            sources.push(Arc::new(source));
        }
        Ok(sources)
    }
}

/// The rows of files that have the same columns, and those columns.
pub(super) fn table(sources: Vec<Arc<Source>>) -> Result<(Arc<dyn TableProvider>, Vec<Column>)> {
    let mut columns = sources.first().map(|source| source.columns.clone()).unwrap_or_default();
    super::make_names_distinct(&mut columns);
    let schema = schema(&columns);
    let rows = Arc::new(FileRows { schema: Arc::clone(&schema), sources });
    Ok((Arc::new(StreamingTable::try_new(schema, vec![rows])?), columns))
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
