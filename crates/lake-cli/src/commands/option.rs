use lake_engine::OptionScope;

use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::output::{Listing, confirm};

/// Show or set the options of the lake, a schema or a table
///
/// A table's value comes before its schema's, and that before the lake's. Setting one makes no
/// snapshot; `lake log --all` shows who did it.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The option [default: show all]
    name: Option<String>,

    /// Its new value [default: show it]
    value: Option<String>,

    /// For the tables of this schema
    #[arg(long, conflicts_with = "table")]
    schema: Option<String>,

    /// For this table, as NAME or SCHEMA.NAME
    #[arg(long)]
    table: Option<String>,

    /// Remove the value that was set
    #[arg(long, requires = "name", conflicts_with = "value")]
    unset: bool,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let of_table = args.table.map(|table| OptionScope::Table(table.into()));
    let scope = of_table.or(args.schema.map(OptionScope::Schema));
    if let Some(name) = args.name.as_ref().filter(|_| args.unset || args.value.is_some()) {
        let mut transaction = global.session().await?.begin();
        transaction
            .set_option(name, args.value.as_deref(), &scope.unwrap_or(OptionScope::Lake))
            .await?;
        confirm(&transaction.commit().await?);
        return Ok(());
    }
    let reader = global.reader().await?;
    let mut options = match &scope {
        Some(scope) => reader.options_for(scope).await?,
        None => reader.options().await?,
    };
    if let Some(name) = &args.name {
        options.retain(|option| option.name.eq_ignore_ascii_case(name));
        if options.is_empty() {
            return Err(
                Failure::new(format!("there is no option {name}")).hint("`lake option` lists them")
            );
        }
    }
    let listing = Listing::of(&options)
        .text("option", |option| Some(option.name))
        .text("value", |option| option.value.as_ref())
        .text("set_for", |option| option.scope.as_ref().map(OptionScope::to_string))
        .text("description", |option| Some(option.description));
    global.print(listing.rows()?).await
}
