use crate::failure::Result;
use crate::global::Global;
use crate::output::{Listing, count, tell};

/// List a table's data files
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The table, as NAME or SCHEMA.NAME
    table: String,
}

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let all = global.reader().await?.files(&args.table).await?;
    let (files, inlined): (Vec<_>, Vec<_>) = all.into_iter().partition(|file| file.path.is_some());
    let listing = Listing::of(&files)
        .text("path", |file| file.path.as_ref())
        .number("rows", |file| Some(file.rows))
        .number("bytes", |file| Some(file.bytes))
        .text("delete_file", |file| {
            Some(file.delete_files.join(", ")).filter(|paths| !paths.is_empty())
        })
        .number("delete_bytes", |file| Some(file.delete_bytes));
    global.print(listing.rows()?).await?;
    for part in inlined {
        tell(format_args!("In no file, but inlined in the catalog: {}", count(part.rows, "row")));
    }
    Ok(())
}
