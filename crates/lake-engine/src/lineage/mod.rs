//! Where each column came from.
//!
//! Every write commits a step (`stored`) that names what it read by table UUID and column id. The
//! `ledger` holds all steps and knows what those ids stand for now. `inflows` folds a table's steps
//! into its edges, and `assemble` makes a [`Graph`] of all tables, which the other files query,
//! compare and export.

mod assemble;
mod closed;
mod compare;
mod declared;
mod diagrams;
mod document;
mod graph;
mod history;
mod inflows;
mod ledger;
mod open_lineage;
pub(crate) mod stored;
mod temporary;
mod walk;

pub(crate) use self::assemble::{Subjects, graph_of};
pub use self::compare::{Finding, LineageChange};
pub(crate) use self::declared::{check_extra_info, steps_to_keep};
pub use self::graph::{Edge, EdgeKind, Graph, Node, NodeColumn, NodeKind, Role};
pub(crate) use self::history::steps_of;
pub use self::history::{SourceFile, Step, StepInput};
pub(crate) use self::ledger::{Ledger, Recorded};
pub use self::open_lineage::{OpenLineageEvents, OpenLineageOptions};
pub(crate) use self::temporary::through_temporary_tables;
pub use self::walk::Reached;
use crate::runtime::blocking;
use crate::sql::Planner;
use crate::{Reader, Result, TableName, Transaction};

/// Which lineage is wanted.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct LineageOptions {
    /// Adds the edges of the columns that filter, join, group and sort.
    pub indirect: bool,
    /// A query or a script, whose lineage is wanted without running it. A query's node is `output`.
    pub sql: Option<String>,
    /// With `sql`: all of the lake as the script would leave it, and not only what the script writes.
    pub whole_lake: bool,
}

impl Reader {
    /// The lineage of every table and view, or that of a script.
    ///
    /// ```
    /// use lake_engine::LineageOptions;
    ///
    /// # #[tokio::main]
    /// # async fn main() -> lake_engine::Result<()> {
    /// # let folder = tempfile::tempdir()?;
    /// # let lake = lake_engine::Lake::create(folder.path()).await?;
    /// let script = "CREATE TABLE orders (region VARCHAR, amount INTEGER);
    ///               CREATE TABLE sales AS SELECT region, sum(amount) AS total FROM orders GROUP BY 1";
    /// lake.session().sql(script).await?;
    ///
    /// let graph = lake.latest().lineage(&LineageOptions::default()).await?;
    /// assert_eq!(graph.upstream("sales.total")?[0].to_string(), "orders.amount");
    /// # Ok(())
    /// # }
    /// ```
    pub async fn lineage(&self, options: &LineageOptions) -> Result<Graph> {
        let scope = self.scope().await?;
        Planner::of(&scope).graph(&scope.name, options).await
    }

    /// How one table came to be what it is, or how all did: each step, oldest first.
    pub async fn steps(&self, table: Option<TableName>) -> Result<Vec<Step>> {
        let scope = self.scope().await?;
        blocking(move || steps_of(&scope, table.as_ref())).await
    }
}

impl Transaction {
    /// Says where the columns of tables come from that this transaction has written without a query.
    ///
    /// The edges take the place of any that their target columns had. A source that is no table of
    /// the lake is kept by its name.
    ///
    /// ```
    /// use lake_engine::{Edge, EdgeKind, Graph};
    ///
    /// # #[tokio::main]
    /// # async fn main() -> lake_engine::Result<()> {
    /// # let folder = tempfile::tempdir()?;
    /// # let lake = lake_engine::Lake::create(folder.path()).await?;
    /// # lake.session().sql("CREATE TABLE dm AS SELECT 63 AS AGE").await?;
    /// # let scores = lake.latest().query("SELECT 0.4 AS risk").await?;
    /// let mut tx = lake.begin();
    /// tx.create_table("scores", scores).await?;
    /// let edge = Edge::new(("dm", "AGE"), ("scores", "risk"), EdgeKind::Transformation);
    /// tx.declare_lineage(&Graph::from_edges([edge])).await?;
    /// tx.commit().await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn declare_lineage(&mut self, graph: &Graph) -> Result<()> {
        self.start_writing_to_lake().await?.declare_lineage(graph)?;
        self.end_write(Ok(()))
    }
}
