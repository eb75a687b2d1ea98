//! Users' files to Arrow and back, with their labels.
//!
//! - [`Source::open`] goes over a whole file, checks it and finds its columns; [`Source::batches`]
//!   then streams its rows. What a reader had to decide is in its notes.
//! - [`FileWriter`] writes a file, and puts it in place only once it is whole.
//! - [`parquet`] is how each column type is stored in Parquet, which a lake's data files share.
//!
//! Each format has a module. CSV, sheets and JSON find their types by `infer`, and a sheet is read as
//! if it were CSV. The two SAS formats share `sas`.
//!
//! All calls block. This crate is a part of `lake-engine`, which is the one to depend on.

mod adjust;
mod csv;
mod excel;
mod format;
mod infer;
mod input;
mod ipc;
mod json;
mod limits;
mod names;
mod options;
mod output;
pub mod parquet;
#[cfg(test)]
mod properties;
mod rows;
mod sas;
mod sas7bdat;
mod source;
#[cfg(test)]
mod testing;
mod text;
mod threads;
mod xpt;

pub use csv::CsvWriter;
pub use format::Format;
pub use input::{Stage, Watcher};
pub use options::{ReadOptions, WriteOptions};
pub use output::{FileWriter, Heading};
pub use source::{Batches, Request, Source};
pub use threads::map_columns;
