//! A client's stream of rows into a table.

use crate::names::{DEFAULT_SCHEMA, TEMPORARY_CATALOG};
use crate::write::Existing;
use crate::{Outcome, Result, Rows, Session, TableName, Transaction};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfExists {
    Fail,
    Append,
    Replace,
}

#[derive(Debug)]
pub struct Ingest {
    pub catalog: Option<String>,
    pub schema: Option<String>,
    pub table: String,
    pub is_temporary: bool,
    /// Whether a missing table is created, and its schema with it.
    pub creates: bool,
    pub if_exists: IfExists,
}

impl Ingest {
    /// Outside a transaction it is a commit of its own.
    pub async fn run(self, session: &mut Session, rows: Rows) -> Result<Outcome> {
        let mut own = None;
        let transaction = match &mut session.open {
            Some(open) => open,
            None => own.insert(Transaction::new(session.settings.clone())),
        };
        let written = self.write(transaction, rows).await;
        session.settings = transaction.settings.clone();
        let mut outcome = Outcome { rows_written: Some(written?), ..Outcome::default() };
        if let Some(transaction) = own {
            outcome.commit = Some(transaction.commit().await?).filter(|_| !self.is_temporary);
        }
        Ok(outcome)
    }

    async fn write(&self, transaction: &mut Transaction, rows: Rows) -> Result<u64> {
        let current = &transaction.settings.current;
        let [catalog, schema] = match self.is_temporary {
            true => [TEMPORARY_CATALOG, DEFAULT_SCHEMA].map(str::to_owned),
            false => [(&self.catalog, &current.catalog), (&self.schema, &current.schema)]
                .map(|(given, usual)| given.as_ref().unwrap_or(usual).clone()),
        };
        if self.is_temporary {
            transaction.attach_temporary().await?;
        }
        let name = TableName(vec![catalog, schema.clone(), self.table.clone()]);
        let (pending, local) = transaction.start_writing_to(&name, true).await?;
        let exists = pending.scope.has_relation(&local);
        match (exists, self.creates) {
            (true, _) => {}
            (false, true) => pending.create_schema(&schema, Existing::Keep)?,
            (false, false) => drop(pending.scope.table(&local)?),
        }
        transaction.end_write(());
        match self.if_exists {
            IfExists::Append if exists => transaction.append(name, rows).await,
            IfExists::Replace => transaction.replace_table(name, rows).await,
            _ => transaction.create_table(name, rows).await,
        }
    }
}
