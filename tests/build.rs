//! Finds out what this machine has, so that a test that needs more is ignored rather than passed.

fn main() {
    for (variable, flag) in [
        ("LAKE_CHROMIUM", "has_browser"),
        ("LAKE_DUCKDB_PYTHON", "has_duckdb"),
        ("LAKE_PILOT_DATA", "has_pilot_data"),
        ("LAKE_TEST_SERVERS", "has_servers"),
    ] {
        println!("cargo::rerun-if-env-changed={variable}");
        println!("cargo::rustc-check-cfg=cfg({flag})");
        if std::env::var_os(variable).is_some_and(|value| !value.is_empty()) {
            println!("cargo::rustc-cfg={flag}");
        }
    }
}
