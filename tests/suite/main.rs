//! Tests of the public API and of the command. One binary, since each link of DataFusion is slow.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod attach;
mod bad_input;
mod cli;
mod conformance;
mod definitions;
mod differential;
mod docs;
mod error_places;
mod files;
mod generated;
mod histories;
mod interop;
mod labels;
mod library;
mod locations;
mod params;
mod pilot;
mod pruning;
#[cfg(unix)]
mod shell;
mod sql;
mod stored_formats;
mod support;
mod tpch;
mod transactions;
