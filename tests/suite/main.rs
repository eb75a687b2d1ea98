//! Tests of the public API and of the command. One binary, since each link of DataFusion is slow.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod added_files;
mod alter;
mod amendments;
mod attach;
mod backup;
mod bad_input;
mod change_feed;
mod checks;
mod cleanup;
mod cli;
mod conflicts;
mod conformance;
#[cfg(unix)]
mod crashes;
mod definitions;
mod demo;
mod deployments;
mod diff;
mod differential;
mod docs;
mod edits;
mod encryption;
mod error_places;
mod expiry;
mod faults;
mod files;
mod fleet;
mod generated;
mod histories;
mod interop;
mod keyed;
mod labels;
mod layout;
mod library;
mod lineage;
mod locations;
mod maintenance;
mod memory;
mod options;
mod params;
mod pilot;
mod processes;
mod pruning;
mod rebuild;
mod restore;
mod servers;
#[cfg(unix)]
mod shell;
mod sql;
mod stored_formats;
mod stores;
mod support;
mod tpch;
mod transactions;
