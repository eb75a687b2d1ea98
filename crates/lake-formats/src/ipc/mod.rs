//! Arrow IPC: files, which are also called Feather, and streams.

mod lengths;

use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom};
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_ipc::writer::FileWriter;
use lake_spec::arrow::{LABEL_KEY, columns_of, schema};
use lake_spec::{Column, Error, Result};

use self::lengths::Lengths;
use crate::adjust::to_column;
use crate::input::Input;
use crate::output::Sink;
use crate::parquet::portable_schema;
use crate::source::Survey;
use crate::{Heading, Request};

const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::invalid(format!("it is not Arrow IPC, or it is damaged or cut short ({error})"))
}

fn open(input: &Input) -> Result<Box<dyn RecordBatchReader + Send>> {
    let mut file = input.open()?;
    if input.start()?.starts_with(b"ARROW1") {
        return Ok(Box::new(FileReader::try_new_buffered(file, None).map_err(damaged)?));
    }
    // The reader takes the end of the bytes for the end of the rows.
    let mut end = [0; 8];
    if file.seek(SeekFrom::End(-8)).and_then(|_| file.read_exact(&mut end)).is_err()
        || end != END_OF_STREAM
    {
        return Err(Error::invalid("it is not Arrow IPC, or it is a stream that is cut short"));
    }
    Ok(Box::new(StreamReader::try_new_buffered(input.open()?, None).map_err(damaged)?))
}

pub(crate) fn survey(input: &Input, request: &Request) -> Result<Survey> {
    let is_stream = !input.start()?.starts_with(b"ARROW1");
    Lengths::check(input.open()?, is_stream, request.options.max_unpacked)?;
    let mut batches = open(input)?;
    let (columns, label) =
        (columns_of(&batches.schema()), batches.schema().metadata().get(LABEL_KEY).cloned());
    columns.iter().try_for_each(Column::check_supported)?;
    let rows = batches
        .try_fold(0, |rows: u64, batch| {
            batch.map(|batch| rows.saturating_add(batch.num_rows() as u64))
        })
        .map_err(damaged)?;
    let (input, shared, forced) =
        (input.clone(), Arc::new(columns.clone()), request.forced.to_vec());
    let reader = move || {
        let (columns, forced) = (Arc::clone(&shared), forced.clone());
        let batches = open(&input)?.map(move |batch| {
            let batch = batch.map_err(damaged)?;
            let arrays = batch
                .columns()
                .iter()
                .zip(&*columns)
                .map(|(array, column)| to_column(array, column, &forced));
            Ok(RecordBatch::try_new(schema(&columns), arrays.collect::<Result<_>>()?)?)
        });
        Ok(Box::new(batches) as _)
    };
    Ok(Survey { columns, guesses: Vec::new(), label, rows, reader: Box::new(reader) })
}

pub(crate) fn writer(output: File, heading: &Heading) -> Result<FileWriter<BufWriter<File>>> {
    Ok(FileWriter::try_new_buffered(
        output,
        &portable_schema(&heading.columns, heading.label.as_deref(), None),
    )?)
}

impl Sink for FileWriter<BufWriter<File>> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let arrays = batch
            .columns()
            .iter()
            .zip(self.schema().fields())
            .map(|(array, field)| arrow::compute::cast(array, field.data_type()));
        let batch =
            RecordBatch::try_new(Arc::clone(self.schema()), arrays.collect::<Result<_, _>>()?)?;
        Ok(Self::write(self, &batch)?)
    }

    fn finish(mut self: Box<Self>, _: &mut Vec<String>) -> Result<()> {
        Ok(Self::finish(&mut self).and_then(|()| self.flush())?)
    }
}
