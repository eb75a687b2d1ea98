//! Columns as Arrow fields, and values as Arrow arrays.
//!
//! Each column type has one Arrow type ([`data_type`]). Other Arrow types that hold the same values
//! are accepted on the way in ([`column_of`]), and [`cast`] brings them to that one.

mod cast;
mod fields;
mod stats;
mod values;

use arrow::error::ArrowError;
pub use cast::{Match, cast, check_cast};
pub use fields::{LABEL_KEY, column_of, columns_of, data_type, field, labelled_schema, schema};
pub use stats::StatsCollector;
pub use values::{repeat, to_array, to_values};

use crate::{Error, ErrorKind};

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::ExternalError(inner) => match inner.downcast::<Self>() {
                Ok(error) => *error,
                Err(other) => Self::new(ErrorKind::Io, other.to_string()),
            },
            ArrowError::IoError(message, _) => Self::new(ErrorKind::Io, message),
            ArrowError::CastError(message) | ArrowError::InvalidArgumentError(message) => {
                Self::invalid(message)
            }
            other => Self::invalid(other.to_string()),
        }
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}
