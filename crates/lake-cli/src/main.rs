//! The `lake` command.

fn main() -> std::process::ExitCode {
    lake_cli::main()
}
