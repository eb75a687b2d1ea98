//! Users' files in SQL: `FROM 'dm.xpt'`, the `read_` functions, and the options of `COPY`.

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
use lake_spec::{Column, ColumnType, Value, fold};
use parking_lot::Mutex;

use super::bind::Arguments;
use crate::settings::FileGate;
use crate::{Error, Format, ReadOptions, Result, Rows, WriteOptions};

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

/// The file or pattern that a `read_` function names, and how to read it.
pub(super) fn read_options(format: Format, args: &mut Arguments) -> Result<(String, ReadOptions)> {
    let Value::Text(pattern) = args.next("a file")?.0 else {
        return Err(Error::invalid("the file must be one name or pattern in single quotes"));
    };
    fn option<T>(
        args: &mut Arguments,
        names: &[&str],
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let invalid =
            |text: &str| Error::invalid(format!("{text} is no valid value for {}", names[0]));
        args.named_text(names).map(|text| parse(&text).ok_or_else(|| invalid(&text))).transpose()
    }
    let mut options = ReadOptions::default();
    options.format = Some(format);
    if format != Format::Parquet {
        options.encoding = args.named_text(&["encoding"]);
    }
    if format == Format::Xpt {
        options.member = args.named_text(&["member"]);
    }
    if format == Format::Csv {
        options.separator = option(args, &["delim", "sep"], separator)?;
        options.header = option(args, &["header"], flag)?;
        options.skip = option(args, &["skip"], |text| text.parse().ok())?;
        options.all_text = option(args, &["all_varchar"], flag)?.unwrap_or(false);
    }
    Ok((pattern, options))
}

pub(super) fn copy_option(options: &mut WriteOptions, name: &str, value: String) -> Result<()> {
    let shown = name.to_ascii_uppercase();
    let invalid =
        || Error::invalid(format!("{value} is no valid value for the COPY option {shown}"));
    match name {
        "format" => options.format = Some(Format::from_name(&value).ok_or_else(invalid)?),
        "header" => options.header = Some(flag(&value).ok_or_else(invalid)?),
        "delimiter" | "delim" | "sep" => {
            options.separator = Some(separator(&value).ok_or_else(invalid)?)
        }
        "compression" => options.compression = Some(value),
        _ => {
            return Err(Error::unsupported(format!("the COPY option {shown} is not supported"))
                .with_hint("the options are FORMAT, HEADER, DELIMITER and COMPRESSION"));
        }
    }
    Ok(())
}

pub(crate) fn flag(text: &str) -> Option<bool> {
    Value::parse_scalar(text, &ColumnType::Boolean).map(|value| value == Value::Boolean(true))
}

pub(super) fn separator(text: &str) -> Option<char> {
    if text == "\\t" { Some('\t') } else { text.parse().ok().filter(|c| !"\"\r\n".contains(*c)) }
}
