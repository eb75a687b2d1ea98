//! Work on the columns of one batch, shared out among threads.

use rayon::prelude::*;

/// Fewer values are done before another thread has woken.
const FEW_VALUES: usize = 8192;

/// The results in the order of the columns, which start in that order, or the error of the first that fails.
pub fn map_columns<C: Send, T: Send, E: Send>(
    columns: Vec<C>,
    rows: usize,
    work: impl Fn(C) -> Result<T, E> + Send + Sync,
) -> Result<Vec<T>, E> {
    if columns.len() < 2 || rows.saturating_mul(columns.len()) < FEW_VALUES {
        return columns.into_iter().map(work).collect();
    }
    let queue = columns.into_iter().enumerate().par_bridge();
    let mut results: Vec<_> = queue.map(|(place, column)| (place, work(column))).collect();
    results.sort_by_key(|(place, _)| *place);
    results.into_iter().map(|(_, result)| result).collect()
}
