//! The tokens by which a server knows its users.

use std::sync::Arc;
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use lake_catalog::{Change, StoredToken, TokenChange};
use lake_spec::Sha256;
use ring::rand::{SecureRandom, SystemRandom};

use crate::names::check_new_name;
use crate::{Error, ErrorKind, Grant, Lake, Result, Transaction};

/// Tells a token from other secrets, and says that its hash is a plain SHA-256.
const PREFIX: &str = "lake1_";

/// What a lake knows of a token that has not been revoked. It does not know the token itself.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Token {
    /// Tells it from the others of its user.
    pub id: i64,
    /// Whose it is, and what it allows.
    pub grant: Grant,
    /// When it was added.
    pub time: SystemTime,
    /// Who added it.
    pub author: Option<String>,
}

/// Nobody can guess 256 random bits, so a slow hash would only slow each request.
fn hash(token: &str) -> String {
    Sha256::hex(token)
}

impl Token {
    fn of(stored: StoredToken) -> Result<Self> {
        let StoredToken { id, user, is_read_only, schemas, time, author } = stored;
        let schemas =
            schemas.map(|json| serde_json::from_str(&json)).transpose().map_err(|_| {
                Error::corrupt("the catalog is damaged: a row of lake_token cannot be read")
            })?;
        Ok(Self { id, grant: Grant { user, is_read_only, schemas }, time: time.into(), author })
    }
}

impl Lake {
    /// Those that have not been revoked, oldest first.
    pub async fn tokens(&self) -> Result<Vec<Token>> {
        self.with_catalog(|catalog| catalog.tokens()).await?.into_iter().map(Token::of).collect()
    }

    /// The grants of the tokens that can write, or could before they were revoked.
    pub(crate) async fn writers_ever(&self) -> Result<Vec<Grant>> {
        let all = self.with_catalog(|catalog| catalog.tokens_ever()).await?.into_iter();
        all.filter(|own| !own.is_read_only).map(|own| Ok(Token::of(own)?.grant)).collect()
    }

    /// What this token stands for, unless it is wrong or revoked.
    pub async fn authenticate(&self, token: &str) -> Result<Option<Token>> {
        let hash = hash(token);
        self.with_catalog(move |catalog| catalog.token(&hash)).await?.map(Token::of).transpose()
    }
}

impl Transaction {
    /// Returns a new token, which works once this transaction commits. The lake keeps only its hash.
    ///
    /// That makes no snapshot, and is recorded as an [`Event`](crate::Event).
    ///
    /// ```
    /// use lake_engine::Grant;
    ///
    /// # #[tokio::main]
    /// # async fn main() -> lake_engine::Result<()> {
    /// # let folder = tempfile::tempdir()?;
    /// # let lake = lake_engine::Lake::create(folder.path()).await?;
    /// let mut tx = lake.begin().author("Administrator");
    /// let token = tx.add_token(&Grant::new("Analyst").read_only(true)).await?;
    /// tx.commit().await?;
    ///
    /// assert!(lake.authenticate(&token).await?.is_some_and(|found| found.grant.user == "Analyst"));
    /// # Ok(())
    /// # }
    /// ```
    pub async fn add_token(&mut self, grant: &Grant) -> Result<String> {
        check(grant)?;
        let mut bytes = [0; 32];
        SystemRandom::new()
            .fill(&mut bytes)
            .map_err(|_| Error::new(ErrorKind::Io, "the system gives no random bytes"))?;
        let token = format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode(bytes));
        let verb = if grant.is_read_only { "read" } else { "read and write" };
        let change = TokenChange::Add {
            user: grant.user.clone(),
            hash: hash(&token),
            is_read_only: grant.is_read_only,
            schemas: grant.schemas.as_ref().map(|all| serde_json::json!(all).to_string()),
            summary: format!("to {verb} {}", grant.extent()),
        };
        self.change_tokens(change).await.map(|()| token)
    }

    /// Ends all of a user's tokens, or the one with this id. The commit fails if there is none.
    pub async fn revoke_tokens(&mut self, user: &str, id: Option<i64>) -> Result<()> {
        self.change_tokens(TokenChange::Revoke { user: user.into(), id }).await
    }

    async fn change_tokens(&mut self, change: TokenChange) -> Result<()> {
        let scope = &mut self.start_writing_to_lake().await?.scope;
        scope.check_is_owner("add or revoke tokens")?;
        scope.changes_mut().push(Change::Token(Arc::new(change)));
        self.end_write(Ok(()))
    }
}

fn check(Grant { user, schemas, .. }: &Grant) -> Result<()> {
    if user.is_empty() || user.trim() != user || user.contains(char::is_control) {
        return Err(Error::invalid(
            "a user's name cannot be empty, start or end with a blank, or hold a control character",
        ));
    }
    if schemas.as_ref().is_some_and(Vec::is_empty) {
        return Err(Error::invalid("a token for no schema would open nothing"));
    }
    schemas.iter().flatten().try_for_each(|name| check_new_name("schema", name))
}
