//! Values for the parameters of a statement.

use datafusion::common::ScalarValue;

/// The values of a statement's `?`, `$1` and `$name`. They are never read as SQL.
///
/// A value is whatever converts into a [`ScalarValue`]. Text takes the type of what it is compared
/// with or stored in, as a literal does, so a date can be given as `"2026-03-01"`.
///
/// ```
/// use lake_engine::Params;
///
/// # #[tokio::main]
/// # async fn main() -> lake_engine::Result<()> {
/// # let folder = tempfile::tempdir()?;
/// # let lake = lake_engine::Lake::create(folder.path()).await?;
/// let mut session = lake.session();
/// session.sql("CREATE TABLE dm (NAME VARCHAR, AGE INTEGER)").await?;
/// session.sql_with("INSERT INTO dm VALUES (?, ?)", Params::new().value("O'Brien").value(63)).await?;
///
/// let older = Params::new().named("age", 60);
/// let rows = session.query_with("SELECT name FROM dm WHERE age > $age", older).await?;
/// assert_eq!(rows.batches().await?[0].num_rows(), 1);
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Params {
    /// Each by its name, or by its position as text.
    pub(crate) values: Vec<(String, ScalarValue)>,
    positions: usize,
}

impl Params {
    /// No values yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the value of the next `?`, or of `$1`, `$2` and so on in turn.
    pub fn value(mut self, value: impl Into<ScalarValue>) -> Self {
        self.positions += 1;
        let name = self.positions.to_string();
        self.named(name, value)
    }

    /// Adds the value of `$name`.
    pub fn named(mut self, name: impl Into<String>, value: impl Into<ScalarValue>) -> Self {
        self.values.push((name.into(), value.into()));
        self
    }
}

/// Values by position.
impl<T: Into<ScalarValue>> FromIterator<T> for Params {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        values.into_iter().fold(Self::new(), Self::value)
    }
}

impl<T: Into<ScalarValue>, const N: usize> From<[T; N]> for Params {
    fn from(values: [T; N]) -> Self {
        values.into_iter().collect()
    }
}
