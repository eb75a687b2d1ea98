use lake_engine::{CHECKS_SCHEMA, Rule, Transaction};

use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::output::{Listing, confirm, count, tell};

/// Keep rules for the data in the lake, and run them
///
/// A check is a view whose rows are those that break a rule. With --check, any write runs them before it commits.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,

    /// The schema that holds the checks
    #[arg(long, global = true, default_value = CHECKS_SCHEMA)]
    schema: String,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a check, in place of any of that name
    Add(Add),
    /// List the checks
    List,
    /// Count the rows that fail each check, and exit with 1 if there are any
    Run {
        /// Only these checks [default: all]
        #[arg(value_name = "CHECK")]
        names: Vec<String>,

        /// Print the failing rows, in place of the counts
        #[arg(long)]
        rows: bool,
    },
    /// Remove checks
    Drop {
        /// Their names
        #[arg(required = true, value_name = "CHECK")]
        names: Vec<String>,
    },
}

#[derive(clap::Args)]
struct Add {
    /// Its name
    name: String,

    /// The table or view that the rule is about
    #[arg(long, required_unless_present = "query")]
    table: Option<String>,

    /// What a good row meets, in SQL, such as "AGE >= 18"; NULL passes
    #[arg(
        long,
        value_name = "CONDITION",
        required_unless_present = "query",
        allow_hyphen_values = true
    )]
    rule: Option<String>,

    /// What it is for, in words
    #[arg(long, value_name = "TEXT")]
    label: String,

    /// The columns to list for a failing row [default: all]
    #[arg(long, value_name = "COLS", value_delimiter = ',', value_parser = super::column_name)]
    columns: Vec<String>,

    /// In place of a table and a rule: any query for the failing rows
    #[arg(long, value_name = "SQL", conflicts_with_all = ["table", "rule", "columns"])]
    query: Option<String>,
}

pub(crate) async fn run(global: &Global, Args { action, schema }: Args) -> Result {
    match action {
        Action::List => {
            let checks = global.reader().await?.checks(&schema).await?;
            let listing = Listing::of(&checks)
                .text("check", |check| Some(&check.name))
                .text("label", |check| check.label.as_ref())
                .text("sql", |check| Some(&check.sql));
            global.print(listing.rows()?).await
        }
        Action::Run { names, rows } => run_checks(global, &schema, &names, rows).await,
        change => {
            let session = global.session().await?;
            let mut retries = session.retries();
            loop {
                let mut transaction = session.begin();
                let done = write(&mut transaction, &schema, &change).await?;
                match transaction.commit().await {
                    Err(error) if retries.again_after(&error).await => {}
                    commit => {
                        return Ok(commit
                            .inspect(|_| tell(done))
                            .map(|commit| confirm(&commit))?);
                    }
                }
            }
        }
    }
}

/// Returns what to say once it is committed.
async fn write(transaction: &mut Transaction, schema: &str, action: &Action) -> Result<String> {
    match action {
        Action::Add(Add { name, table, rule, label, columns, query }) => {
            let rule = query.clone().map(Rule::Query).unwrap_or_else(|| Rule::Condition {
                table: table.clone().unwrap_or_default().into(),
                condition: rule.clone().unwrap_or_default(),
                columns: columns.clone(),
            });
            transaction.add_check(schema, name, label, &rule).await?;
            Ok(format!("Added check {name}"))
        }
        Action::Drop { names } => {
            for name in names {
                transaction.drop_check(schema, name).await?;
            }
            Ok(format!("Dropped {}", names.join(", ")))
        }
        Action::List | Action::Run { .. } => Ok(String::new()),
    }
}

async fn run_checks(global: &Global, schema: &str, names: &[String], prints_rows: bool) -> Result {
    // One transaction, so that the rows are those that were counted.
    let mut transaction = global.session().await?.begin();
    let results = transaction.run_checks(schema, names).await?;
    let failed: Vec<_> = results.iter().filter(|result| result.n_fail > 0).collect();
    if prints_rows {
        for result in &failed {
            tell(crate::failure::heading(result));
            let [schema, name] = [schema, &result.name].map(|name| name.replace('"', "\"\""));
            if let Some(rows) =
                transaction.sql(&format!("FROM lake.\"{schema}\".\"{name}\"")).await?.rows
            {
                global.print(rows).await?;
            }
        }
    } else {
        let listing = Listing::of(&results)
            .text("check", |result| Some(&result.name))
            .text("label", |result| result.label.as_ref())
            .number("n_fail", |result| Some(result.n_fail));
        global.print(listing.rows()?).await?;
    }
    tell(format_args!("{} of {} failed", failed.len(), count(results.len(), "check")));
    if failed.is_empty() { Ok(()) } else { Err(Failure::found()) }
}
