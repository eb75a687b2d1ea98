//! The `lake` command, for the tests to run.

fn main() -> std::process::ExitCode {
    lake_cli::main()
}
