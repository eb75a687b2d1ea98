//! The commands, one file each.

mod completions;
mod demo;
mod describe;
mod export;
mod files;
mod import;
mod info;
mod init;
mod log;
mod sql;
mod tables;

use crate::failure::Result;
use crate::global::Global;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Demo(demo::Args),
    Init(init::Args),
    Sql(sql::Args),
    Import(import::Args),
    Export(export::Args),
    /// Show where the lake is and how much it holds
    Info,
    /// List the tables, with labels, row counts and sizes
    Tables,
    Describe(describe::Args),
    Files(files::Args),
    Log(log::Args),
    Completions(completions::Args),
}

impl Command {
    pub(crate) async fn run(self, global: &Global) -> Result {
        match self {
            Self::Demo(args) => demo::run(global, args).await,
            Self::Init(args) => init::run(global, args).await,
            Self::Sql(args) => sql::run(global, args).await,
            Self::Import(args) => import::run(global, args).await,
            Self::Export(args) => export::run(global, args).await,
            Self::Info => info::run(global).await,
            Self::Tables => tables::run(global).await,
            Self::Describe(args) => describe::run(global, args).await,
            Self::Files(args) => files::run(global, args).await,
            Self::Log(args) => log::run(global, args).await,
            Self::Completions(args) => completions::run(&args),
        }
    }
}
