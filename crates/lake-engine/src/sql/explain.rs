//! `EXPLAIN`, as one row for each line.

use std::sync::Arc;
use std::time::Instant;

use datafusion::arrow::array::StringViewArray;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use futures::TryStreamExt;
use lake_spec::{Column, ColumnType};

use super::planner::Planner;
use super::syntax::command::Command;
use super::syntax::dml::Insert;
use crate::rows::record_batch;
use crate::{Error, Result, Rows, scan};

pub(super) async fn run(planner: &Planner, command: Command, analyze: bool) -> Result<Rows> {
    let (started, planner) = (Instant::now(), Planner { counts_files: true, ..planner.clone() });
    let planned = match command {
        Command::Query(query) => planner.query(query).await?,
        _ if analyze => {
            return Err(Error::unsupported("EXPLAIN ANALYZE takes a query, and no write")
                .with_hint("leave out ANALYZE"));
        }
        Command::Edit(edit) => super::edit::plan(&planner, *edit).await?,
        Command::Insert(Insert { rows: Some(query), .. }) => planner.query(query).await?,
        _ => return Err(Error::invalid("this statement has no plan")),
    };
    let (plans, mut lines) = (planned.physical_plans().await?, Vec::new());
    if analyze {
        let rows = planned
            .rows(plans.clone())?
            .try_fold(0, async |rows, batch| Ok(rows + batch.num_rows()))
            .await?;
        lines.push(format!("Result: rows={rows}, seconds={:.3}", started.elapsed().as_secs_f64()));
    }
    for plan in &plans {
        lines.extend(scan::describe_scans(plan, analyze));
    }
    for plan in &plans {
        let display = if analyze {
            DisplayableExecutionPlan::with_metrics
        } else {
            DisplayableExecutionPlan::new
        };
        let text = display(plan.as_ref())
            .set_metric_types(vec![datafusion::physical_plan::metrics::MetricType::Summary])
            .indent(false)
            .to_string();
        lines.extend(text.lines().map(str::to_owned));
    }
    let count = lines.len();
    let lines = Arc::new(StringViewArray::from_iter_values(lines));
    Ok(record_batch(schema(), vec![lines], count)?.into())
}

pub(super) fn schema() -> SchemaRef {
    lake_spec::arrow::schema(&[Column::new("plan", ColumnType::Varchar)])
}
