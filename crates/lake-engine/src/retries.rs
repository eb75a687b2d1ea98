//! Running a whole transaction again after a conflict.

use std::time::Duration;

use lake_catalog::RetryPolicy;

use crate::{Error, ErrorKind};

/// Counts the attempts at a transaction, and waits between them. Made by [`Session::retries`](crate::Session::retries).
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> lake_engine::Result<()> {
/// # let folder = tempfile::tempdir()?;
/// # let lake = lake_engine::Lake::create(folder.path()).await?;
/// # lake.session().sql("CREATE TABLE counter AS SELECT 0 AS n").await?;
/// let session = lake.session();
/// let mut retries = session.retries();
/// let commit = loop {
///     let mut tx = session.begin();
///     tx.sql("UPDATE counter SET n = n + 1").await?;
///     match tx.commit().await {
///         Err(error) if retries.again_after(&error).await => continue,
///         outcome => break outcome?,
///     }
/// };
/// assert_eq!(commit.id(), 2);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Retries(pub(crate) RetryPolicy);

impl Retries {
    /// Whether the error is a conflict and attempts are left. If so, it waits before it returns.
    ///
    /// A transaction that has read a pipe gets no second attempt.
    pub async fn again_after(&mut self, error: &Error) -> bool {
        let RetryPolicy { max_retry_count, wait, backoff } = &mut self.0;
        if error.kind() != ErrorKind::Conflict || error.is_final || *max_retry_count == 0 {
            return false;
        }
        *max_retry_count -= 1;
        // Writers that wait alike would meet again.
        let share = f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 255.0 + 0.25;
        let scaled =
            |factor: f64| Duration::try_from_secs_f64(wait.as_secs_f64() * factor).unwrap_or(*wait);
        let pause = scaled(share);
        *wait = scaled(*backoff);
        // Tokio's own timer would panic in a runtime that was built without it.
        drop(tokio::task::spawn_blocking(move || std::thread::sleep(pause)).await);
        true
    }
}
