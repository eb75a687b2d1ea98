//! Rows in blocks, of which the next is split into fields while this one is worked on.

use std::ops::Range;

use lake_spec::{Error, Result, Value};

use super::body::Body;
use super::records::{Field, Record};
use super::wrong_width;
use crate::limits::{BATCH_BYTES, BATCH_ROWS};

pub(super) struct Blocks {
    pub(super) reader: Reader,
    next: Block,
    spare: Block,
}

pub(super) struct Reader {
    pub(super) body: Body,
    pub(super) rows: u64,
    /// The least number of fields in a row, and the first line that has so few.
    pub(super) shortest: (usize, usize),
    record: Record,
}

/// The places of each column's fields lie together, since a thread takes a column at a time.
#[derive(Default)]
pub(super) struct Block {
    text: String,
    columns: Vec<Vec<(Range<u32>, bool)>>,
    /// Where each row starts in the file.
    pub(super) lines: Vec<usize>,
    /// What comes after these rows: an error, or the end.
    error: Option<Error>,
    is_last: bool,
}

impl Block {
    /// A field that a row lacks is empty.
    pub(super) fn column(&self, place: usize) -> impl ExactSizeIterator<Item = Field<'_>> + Clone {
        self.columns[place].iter().map(|(own, is_quoted)| {
            (self.text.get(own.start as usize..own.end as usize).unwrap_or_default(), *is_quoted)
        })
    }
}

impl Reader {
    fn fill(&mut self, block: &mut Block) {
        let width = self.body.first.len();
        block.text.clear();
        block.lines.clear();
        block.columns.resize_with(width, Vec::new);
        block.columns.iter_mut().for_each(Vec::clear);
        while block.lines.len() < BATCH_ROWS
            && block.text.len() + block.lines.len() * width * size_of::<Value>() < BATCH_BYTES
            && !block.is_last
        {
            match self.add_row(block) {
                Ok(true) => {}
                outcome => (block.error, block.is_last) = (outcome.err(), true),
            }
        }
    }

    fn add_row(&mut self, block: &mut Block) -> Result<bool> {
        let (record, width) = (&mut self.record, block.columns.len());
        if !self.body.read(record)? {
            return Ok(false);
        }
        if record.len() > width && record.filled().any(|(place, _)| place >= width) {
            return Err(wrong_width((record.len(), record.line), width));
        }
        (self.shortest, self.rows) =
            (self.shortest.min((record.len(), record.line)), self.rows + 1);
        record.pad(width);
        let offset = block.text.len() as u32;
        for (column, span) in block.columns.iter_mut().zip(&record.spans) {
            column.push((span.start + offset..span.end + offset, span.is_quoted));
        }
        block.text.push_str(&record.text);
        block.lines.push(record.line);
        Ok(true)
    }
}

impl Blocks {
    pub(super) fn new(body: Body) -> Self {
        let shortest = (body.first.len(), body.first.line);
        let mut reader = Reader { body, rows: 0, shortest, record: Record::default() };
        let mut next = Block::default();
        reader.fill(&mut next);
        Self { reader, next, spare: Block::default() }
    }

    /// What `work` makes of the next rows, or `None` at the end.
    pub(super) fn with_next<T: Send>(
        &mut self,
        work: impl FnOnce(&Block) -> Result<T> + Send,
    ) -> Result<Option<T>> {
        let Self { reader, next, spare } = self;
        if next.lines.is_empty() {
            return next.error.take().map_or(Ok(None), Err);
        }
        if next.is_last {
            let outcome = work(next);
            next.lines.clear();
            return outcome.map(Some);
        }
        let ((), outcome) = rayon::join(|| reader.fill(spare), || work(next));
        std::mem::swap(next, spare);
        outcome.map(Some)
    }
}
