use std::path::{Path, PathBuf};

use lake_engine::{DiffOptions, Statement};

use super::{log, tables};
use crate::failure::{Failure, Result};
use crate::global::Global;
use crate::output::{Marks, tell};
use crate::script::report;

/// Build a small clinical lake from generated data, correct a record, and read the history
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A new or empty folder for the lake and its SQL files [default: lake-demo]
    dir: Option<PathBuf>,
}

macro_rules! scripts {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../demo/", $name)))),*] };
}

const SCRIPTS: [(&str, &str); 10] = scripts![
    "0_transfer.sql",
    "1_layers.sql",
    "2_bronze.sql",
    "3_silver.sql",
    "4_adsl.sql",
    "5_adae.sql",
    "6_summary.sql",
    "7_age_groups.sql",
    "8_correction.sql",
    "9_history.sql"
];

pub(crate) async fn run(global: &Global, args: Args) -> Result {
    let folder = args.dir.unwrap_or_else(free_folder);
    if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Failure::new(format!(
            "{} exists, and is not an empty folder",
            folder.display()
        ))
        .hint("name a new one"));
    }
    // The slash makes a folder of any name.
    let lake = global.create(&folder.join(""), |options| options.author("Data Manager")).await?;
    tell(format_args!("Created a lake in {0}\n\n$ cd {0}", folder.display()));
    // The scripts find the transfer from there.
    std::env::set_current_dir(&folder)?;
    let scripts = Path::new("sql");
    std::fs::create_dir(scripts)?;
    std::fs::create_dir("transfer")?;

    for (name, script) in SCRIPTS {
        let mut session = lake.session();
        std::fs::write(scripts.join(name), script)?;
        tell(format_args!("\n$ lake sql -f {}", scripts.join(name).display()));
        let lines: Vec<_> = script.lines().collect();
        for statement in Statement::split(script)? {
            // A comment that starts at the margin, right above a statement, tells the story.
            let above = &lines[..statement.line() as usize - 1];
            let start =
                above.iter().rposition(|line| !line.starts_with("-- ")).map_or(0, |line| line + 1);
            above[start..].iter().for_each(tell);
            report(session.execute(&statement).await?, global.style()).await?;
        }
    }

    let reader = lake.latest();
    tell("\n$ lake tables");
    global.print(tables::rows(&reader).await?).await?;
    tell("\n$ lake diff gold.adae --from 7 --by USUBJID,AESEQ");
    let mut options = DiffOptions::default();
    options.by = vec!["USUBJID".into(), "AESEQ".into()];
    global
        .print_marked(reader.diff("gold.adae", 7, None, &options).await?.rows, Marks::Cells)
        .await?;
    tell("\n$ lake log");
    global.print(log::rows(&reader, &log::Args::default()).await?).await?;
    tell(format_args!(
        "\nThe lake is yours to explore. Try:\n  lake --lake {0} view\n  lake --lake {0} --at 6 sql \"FROM results.teae_summary\"",
        folder.display()
    ));
    Ok(())
}

/// An earlier demo is never overwritten.
fn free_folder() -> PathBuf {
    let names = std::iter::once("lake-demo".to_owned())
        .chain((2..).map(|number: u64| format!("lake-demo-{number}")));
    names.into_iter().find(|name| !Path::new(name).exists()).unwrap_or_default().into()
}
