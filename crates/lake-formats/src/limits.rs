//! How large the parts of a file may be. Past these, a file is more likely broken than meant.

use lake_spec::{Error, Result};

/// Of one row of CSV or JSON, and so of any field in it.
pub(crate) const ROW_BYTES: usize = 128 << 20;
pub(crate) const COLUMNS: usize = 32_767;
/// Of JSON's arrays and objects.
pub(crate) const NESTING: usize = 64;
/// A packed file may grow to this size, and beyond it to `PACKING` times its own.
const UNPACKED_BYTES: u64 = 1 << 30;
const PACKING: u64 = 500;

/// A batch ends at so many rows, or sooner at so many bytes.
pub(crate) const BATCH_ROWS: usize = 8192;
pub(crate) const BATCH_BYTES: usize = 16 << 20;

pub(crate) fn too_wide() -> Error {
    Error::invalid(format!("it has more than {COLUMNS} columns, which is the limit"))
}

pub(crate) fn too_long(line: usize) -> Error {
    Error::invalid(format!(
        "the row on line {line} is longer than {} MB, which is the limit",
        ROW_BYTES >> 20
    ))
}

/// `packed` bytes have given `unpacked` so far.
pub(crate) fn check_unpacked(packed: u64, unpacked: u64, given: Option<u64>) -> Result<()> {
    let most = given.unwrap_or(UNPACKED_BYTES.max(packed.saturating_mul(PACKING)));
    if unpacked <= most {
        return Ok(());
    }
    let why = if given.is_some() {
        String::new()
    } else {
        format!(", and to more than {PACKING} times its size")
    };
    Err(Error::invalid(format!(
        "it unpacks to more than {} bytes{why}",
        given.unwrap_or(UNPACKED_BYTES)
    ))
    .hint("if that is meant, allow more with --max-unpacked"))
}
