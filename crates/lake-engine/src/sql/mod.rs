//! DuckDB's SQL, on DataFusion.
//!
//! The statements are ours (`command`), and the queries and expressions within them sqlparser's.
//! Names are folded to lower case as text becomes tokens, so DataFusion resolves them with no help;
//! `naming` gives a result its spelling and labels back.

mod cast;
mod command;
mod ctes;
mod defaults;
mod dialect;
mod execute;
mod files;
mod functions;
mod insert;
mod joins;
mod naming;
mod operands;
mod parser;
mod planner;
mod provider;
mod relations;
mod rewrite;
mod rules;
mod statement;
mod tokens;
mod types;
mod virtuals;

pub(crate) use self::defaults::compile_default;
pub(crate) use self::execute::execute;
pub(crate) use self::naming::make_names_distinct;
pub(crate) use self::operands::Operands;
pub(crate) use self::planner::table_rows;
pub(crate) use self::rules::ExprRules;
pub(crate) use self::statement::Control;
pub use self::statement::Statement;
