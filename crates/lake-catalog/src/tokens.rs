//! `lake_token`: who may use the lake through a server. Rows are only added, so the hash chain covers them.

use lake_spec::{Error, ErrorKind, Result, Time};

use crate::backend::{Backend, Cell, Row, cells};
use crate::events::Recorder;
use crate::{Catalog, layout};

const TABLE: &str = "lake_token";

/// A new token, or the end of some.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum TokenChange {
    Add {
        user: String,
        hash: String,
        is_read_only: bool,
        /// As the engine words them. `None` is the whole lake.
        schemas: Option<String>,
        /// What it allows, in words.
        summary: String,
    },
    /// Ends all of a user's tokens, or the one with this id.
    Revoke { user: String, id: Option<i64> },
}

/// A token as it was added.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct StoredToken {
    /// That of the event which added it.
    pub id: i64,
    pub user: String,
    pub is_read_only: bool,
    pub schemas: Option<String>,
    pub time: Time,
    pub author: Option<String>,
}

impl TokenChange {
    pub(crate) fn write(&self, db: &mut dyn Backend, events: &mut Recorder<'_>) -> Result<()> {
        layout::create_own_table(db, TABLE)?;
        let (no_text, no_id) = (None::<&str>, None::<i64>);
        match self {
            Self::Add { user, hash, is_read_only, schemas, summary } => {
                let detail = events.with_reason(format!("Added a token for {user}, {summary}"));
                let (event, schemas) = (events.record(db, "token", detail)?, schemas.as_deref());
                db.insert(TABLE, cells![event, &**user, &**hash, *is_read_only, schemas, no_id])
            }
            Self::Revoke { user, id } => {
                let mut ended = live(db, "", &[])?;
                ended.retain(|own| own.user == *user && id.is_none_or(|id| id == own.id));
                let which = match (id, ended.len()) {
                    (Some(id), _) => format!("token {id}"),
                    (None, 0 | 1) => "token".into(),
                    (None, count) => format!("{count} tokens"),
                };
                if ended.is_empty() {
                    return Err(Error::new(ErrorKind::NotFound, format!("{user} has no {which}"))
                        .hint("lake token list shows them"));
                }
                let the = if id.is_some() { "" } else { "the " };
                let detail = events.with_reason(format!("Revoked {the}{which} of {user}"));
                let event = events.record(db, "revoked", detail)?;
                ended.iter().try_for_each(|own| {
                    db.insert(TABLE, cells![event, &**user, no_text, true, no_text, own.id])
                })
            }
        }
    }
}

fn live(db: &mut dyn Backend, condition: &str, values: &[Cell]) -> Result<Vec<StoredToken>> {
    let revoked = format!("SELECT 1 FROM {TABLE} r WHERE r.revoked_id = t.event_id");
    added(db, &format!("{condition} AND NOT EXISTS ({revoked})"), values)
}

fn added(db: &mut dyn Backend, condition: &str, values: &[Cell]) -> Result<Vec<StoredToken>> {
    if !db.has_table(TABLE)? {
        return Ok(Vec::new());
    }
    let sql = format!(
        "SELECT t.event_id, t.user_name, t.is_read_only, t.schema_names, e.event_time, e.author \
         FROM {TABLE} t JOIN lake_event e ON e.event_id = t.event_id \
         WHERE t.token_hash IS NOT NULL {condition} ORDER BY t.event_id"
    );
    let token = |row: &Row| {
        Ok(StoredToken {
            id: row.get(0)?,
            user: row.get(1)?,
            is_read_only: row.get(2)?,
            schemas: row.get(3)?,
            time: row.get(4)?,
            author: row.get(5)?,
        })
    };
    db.query(&sql, values)?.iter().map(token).collect()
}

impl Catalog {
    /// Those that have been revoked too.
    pub fn tokens_ever(&self) -> Result<Vec<StoredToken>> {
        self.read(|db| added(db, "", &[]))
    }

    /// Those that have not been revoked, oldest first.
    pub fn tokens(&self) -> Result<Vec<StoredToken>> {
        self.read(|db| live(db, "", &[]))
    }

    /// The one with this hash.
    pub fn token(&self, hash: &str) -> Result<Option<StoredToken>> {
        Ok(self.read(|db| live(db, "AND t.token_hash = $1", cells![hash]))?.pop())
    }
}
