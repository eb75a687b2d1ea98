//! The commands, one file each.

mod amend;
mod apply;
mod backup;
mod changes;
mod check;
mod checkpoint;
mod cleanup;
#[cfg(feature = "cluster")]
mod cluster;
mod compact;
mod completions;
mod demo;
mod describe;
mod diff;
mod expire;
mod export;
mod files;
mod flush;
mod hash;
mod import;
mod info;
mod init;
mod lineage;
mod log;
mod maintaining;
mod option;
mod plot;
mod reading;
mod rebuild;
mod restore;
#[cfg(feature = "server")]
mod serve;
mod set;
mod sql;
mod sync;
mod tables;
mod token;
mod verify;
mod view;

use crate::failure::{Failure, Result};
use crate::global::Global;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Demo(demo::Args),
    Init(init::Args),
    Sql(sql::Args),
    Import(import::Args),
    Export(export::Args),
    Sync(sync::Args),
    Apply(apply::Args),
    /// Show where the lake is and how much it holds
    Info,
    /// List the tables, with labels, row counts and sizes
    Tables,
    Describe(describe::Args),
    Files(files::Args),
    Log(log::Args),
    Changes(changes::Args),
    Diff(diff::Args),
    View(view::Args),
    Plot(plot::Args),
    Restore(restore::Args),
    Amend(amend::Args),
    Lineage(lineage::Args),
    Rebuild(rebuild::Args),
    Check(check::Args),
    Set(set::Args),
    Hash(hash::Args),
    Option(option::Args),
    Flush(flush::Args),
    Compact(compact::Args),
    Expire(expire::Args),
    Cleanup(cleanup::Args),
    Checkpoint(checkpoint::Args),
    Backup(backup::Args),
    Verify(verify::Args),
    #[cfg(feature = "server")]
    Serve(serve::Args),
    Token(token::Args),
    #[cfg(feature = "cluster")]
    Cluster(cluster::Args),
    Completions(completions::Args),
}

impl Command {
    /// The shell and the servers do so in their own ways.
    pub(crate) fn answers_ctrl_c(&self) -> bool {
        match self {
            Self::Sql(args) => args.is_shell(),
            Self::View(args) => args.serves(),
            #[cfg(feature = "cluster")]
            Self::Cluster(_) => true,
            other => other.is_serve(),
        }
    }

    fn is_serve(&self) -> bool {
        #[cfg(feature = "server")]
        return matches!(self, Self::Serve(_));
        #[cfg(not(feature = "server"))]
        false
    }

    pub(crate) async fn run(self, global: &Global) -> Result {
        if global.format.of_rows().is_none()
            && !matches!(&self, Self::Lineage(args) if args.prints_graph())
        {
            return Err(Failure::usage("that --format is for `lake lineage graph` alone"));
        }
        // Any other command would answer for the latest versions, as if they were the set's.
        if global.set.is_some() && !matches!(self, Self::Sql(_) | Self::Export(_) | Self::Hash(_)) {
            return Err(Failure::usage("--set is for sql, export and hash")
                .hint("lake set show lists the snapshot of each member, which --at reads"));
        }
        if !global.sources.is_empty() && global.set.is_none() && !matches!(self, Self::Set(_)) {
            return Err(Failure::usage("--source goes with --set, or with lake set")
                .hint("in SQL, ATTACH another lake"));
        }
        if global.has_workers() && !matches!(self, Self::Sql(_)) && !self.is_serve() {
            return Err(Failure::usage("--workers is for sql and serve"));
        }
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
            Self::Apply(args) => apply::run(global, args).await,
            Self::Changes(args) => changes::run(global, args).await,
            Self::Diff(args) => diff::run(global, args).await,
            Self::View(args) => view::run(global, args).await,
            Self::Plot(args) => plot::run(global, args).await,
            Self::Restore(args) => restore::run(global, args).await,
            Self::Amend(args) => amend::run(global, args).await,
            Self::Lineage(args) => lineage::run(global, args).await,
            Self::Rebuild(args) => rebuild::run(global, args).await,
            Self::Check(args) => check::run(global, args).await,
            Self::Option(args) => option::run(global, args).await,
            Self::Flush(args) => flush::run(global, args).await,
            Self::Compact(args) => compact::run(global, args).await,
            Self::Expire(args) => expire::run(global, args).await,
            Self::Cleanup(args) => cleanup::run(global, args).await,
            Self::Checkpoint(args) => checkpoint::run(global, args).await,
            Self::Backup(args) => backup::run(global, args).await,
            Self::Sync(args) => sync::run(global, args).await,
            Self::Set(args) => set::run(global, args).await,
            Self::Hash(args) => hash::run(global, args).await,
            Self::Verify(args) => verify::run(global, args).await,
            #[cfg(feature = "server")]
            Self::Serve(args) => serve::run(global, args).await,
            Self::Token(args) => token::run(global, args).await,
            #[cfg(feature = "cluster")]
            Self::Cluster(args) => cluster::run(global, args).await,
            Self::Completions(args) => completions::run(&args),
        }
    }
}

/// One of the names in `--by a, b`.
fn column_name(text: &str) -> std::result::Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|name| !name.is_empty()).ok_or("a column's name is missing")
}
