//! A session of `lake sql`: in this process, or on a server.

use lake_engine::{Outcome, Result, Session, Statement};

pub(crate) enum Connection {
    Local(Box<Session>),
    #[cfg(feature = "server")]
    Remote(Box<lake_server::Client>),
}

impl Connection {
    pub(crate) async fn execute(&mut self, statement: &Statement) -> Result<Outcome> {
        match self {
            Self::Local(session) => session.execute(statement).await,
            #[cfg(feature = "server")]
            Self::Remote(client) => client.execute(statement).await,
        }
    }

    pub(crate) async fn sql(&mut self, sql: &str) -> Result<Outcome> {
        match self {
            Self::Local(session) => session.sql(sql).await,
            #[cfg(feature = "server")]
            Self::Remote(client) => client.sql(sql).await,
        }
    }

    pub(crate) fn in_transaction(&self) -> bool {
        match self {
            Self::Local(session) => session.in_transaction(),
            #[cfg(feature = "server")]
            Self::Remote(client) => client.in_transaction(),
        }
    }
}
