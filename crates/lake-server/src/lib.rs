//! Shares a lake over the network, and spreads its queries over several machines.
//!
//! - With the feature `flight`, a [`Server`] speaks Arrow Flight SQL to users who have a token, and a
//!   [`Client`] runs SQL on one.
//! - With the feature `cluster`, a [`Cluster`] has a session's queries run on each [`Worker`].
//! - Both serve on a [`Listener`], which keeps to loopback unless it has TLS or is told otherwise.
//!
//! ```
//! use lake_engine::{Grant, Lake};
//! use lake_server::{Client, Listener, Security, Server, Trust};
//!
//! # #[tokio::main]
//! # async fn main() -> lake_engine::Result<()> {
//! # let folder = tempfile::tempdir()?;
//! # let lake = Lake::create(folder.path()).await?;
//! let mut tx = lake.begin();
//! let token = tx.add_token(&Grant::new("Data Manager")).await?;
//! tx.commit().await?;
//!
//! let listener = Listener::bind("127.0.0.1:0", Security::Loopback).await?;
//! let url = listener.url();
//! tokio::spawn(Server::new(lake).serve(listener, std::future::pending()));
//!
//! let mut client = Client::connect(&url, &token, &Trust::System).await?;
//! let outcome = client.sql("CREATE SCHEMA bronze").await?;
//! assert!(outcome.commit.is_some_and(|commit| commit.author() == Some("Data Manager")));
//! # Ok(())
//! # }
//! ```
#![cfg(any(feature = "cluster", feature = "flight"))]

#[cfg(feature = "cluster")]
mod cluster;
mod dial;
#[cfg(feature = "flight")]
mod flight;
mod listener;

use std::sync::Arc;

#[cfg(feature = "cluster")]
pub use cluster::{Cluster, Worker};
pub use dial::{Trust, is_server_url};
#[cfg(feature = "flight")]
pub use flight::{Client, Limits, Server};
pub use listener::{Listener, Security};

/// Is told a sentence on each thing that happens.
type Log = Arc<dyn Fn(&str) + Send + Sync>;
