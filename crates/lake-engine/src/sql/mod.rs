//! DuckDB's SQL, on DataFusion.
//!
//! `syntax` parses a statement, `bind` turns its queries into plans with the help of `functions`,
//! and `planner` hands those to DataFusion. `execute` runs each kind of statement.

mod alter;
mod attach;
mod bind;
mod checks;
mod create;
mod defaults;
mod definitions;
mod edit;
mod execute;
mod explain;
mod file_options;
mod files;
mod functions;
mod impact;
mod insert;
mod join_order;
mod library;
mod maintenance;
mod ordering;
mod planner;
mod procedures;
mod record;
mod rehearse;
mod replay;
mod running;
mod safeguards;
mod secrets;
mod shared;
mod sort_keys;
mod spreading;
mod statement;
mod syntax;

use lake_spec::{Column, fold};

pub(crate) use self::bind::{Comparison, FeedRange, Keyed, Version};
pub(crate) use self::checks::{query_text, rule_text};
pub(crate) use self::defaults::compile_default;
pub(crate) use self::execute::{describe, execute};
pub(crate) use self::file_options::flag;
pub(crate) use self::functions::{PackedFunctions, add_interval, as_kernel, differences};
pub(crate) use self::library::{
    compile_condition, plan_all_of, plan_changes, plan_differences, plan_keyed, plan_restoration,
};
pub(crate) use self::planner::{Planned, Planner};
pub(crate) use self::record::Renamed;
pub(crate) use self::rehearse::Unstored;
pub(crate) use self::replay::replay;
pub(crate) use self::running::Joins;
pub(crate) use self::safeguards::{ForgetPaddedConstants, KEEP_LISTS_APART, LIST_BOTH_ZEROS};
pub(crate) use self::sort_keys::{compile_sort_key, has_sort_key_columns, rename_in_sort_key};
pub use self::statement::{Control, Statement};
pub(crate) use self::syntax::{MAX_NESTING, Span};

/// A type as SQL spells it, as a column with no name.
pub(crate) fn parse_type(sql: &str) -> crate::Result<Column> {
    checks::parsed(sql, |parser| parser.data_type())
}

/// Renames the second `id` to `id_1`, and so on, as DuckDB does when it stores a result.
pub(crate) fn make_names_distinct(columns: &mut [Column]) {
    let mut taken: std::collections::HashSet<_> =
        columns.iter().map(|column| fold(&column.name)).collect();
    let mut seen = std::collections::HashSet::new();
    for column in columns.iter_mut().filter(|column| !seen.insert(fold(&column.name))) {
        let mut candidates = (1..).map(|suffix| format!("{}_{suffix}", column.name));
        column.name = candidates.find(|name| taken.insert(fold(name))).unwrap_or_default();
    }
}
