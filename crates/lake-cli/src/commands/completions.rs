use clap::CommandFactory;

use crate::failure::Result;
use crate::{Cli, output};

/// Print a script that completes lake's commands and options in a shell
///
/// For bash, put `source <(lake completions bash)` in ~/.bashrc.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell that is to load it
    shell: clap_complete::Shell,
}

pub(crate) fn run(args: &Args) -> Result {
    // Through memory, since the generator panics at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "lake", &mut script);
    output::write(&String::from_utf8_lossy(&script)).map(drop)
}
