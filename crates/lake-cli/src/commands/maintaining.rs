//! What the commands for maintenance share.

use lake_engine::{Maintained, Maintenance, Repacked};

use crate::failure::Result;
use crate::global::Global;
use crate::output::{Listing, confirm, tell, tell_notes};

#[derive(clap::Args)]
pub(crate) struct Tables {
    /// Only this table, as NAME or SCHEMA.NAME
    table: Option<String>,

    /// Only the tables of this schema
    #[arg(long)]
    schema: Option<String>,

    /// Print what would be done, and change nothing
    #[arg(long)]
    pub(super) dry_run: bool,
}

impl Tables {
    pub(super) async fn maintenance(&self, global: &Global) -> Result<Maintenance> {
        let all = maintenance(global, self.dry_run).await?;
        Ok(self
            .table
            .iter()
            .fold(self.schema.iter().fold(all, Maintenance::schema), Maintenance::table))
    }
}

pub(super) async fn maintenance(global: &Global, dry_run: bool) -> Result<Maintenance> {
    Ok(global.session().await?.maintenance().dry_run(dry_run))
}

pub(super) fn report<T>(outcome: &Maintained<T>, dry_run: bool, verb: &str) {
    tell_notes(&outcome.notes);
    outcome.commits.iter().for_each(confirm);
    if outcome.done.is_empty() {
        tell(format_args!("Nothing to {verb}"));
    } else if dry_run {
        tell("Dry run, so nothing was changed");
    }
}

pub(super) fn of_tables<'a, T>(
    items: &'a [T],
    table: impl Fn(&'a T) -> &'a Repacked,
) -> Listing<'a, T> {
    Listing::of(items)
        .text("schema_name", |item| Some(table(item).table.schema()))
        .text("table_name", |item| Some(table(item).table.name()))
}
