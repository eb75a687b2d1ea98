use lake_engine::Grant;

use crate::failure::Result;
use crate::global::Global;
use crate::output::{self, Listing, confirm, tell};

/// Say who may use the lake through `lake serve`
///
/// A change takes effect at once, also on a server that is running. `lake log --all` shows who made it.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a new token, once; it can write unless it is made with --read-only
    Add {
        /// The author of the commits that are made with it
        user: String,

        /// Open only these schemas [default: the whole lake]
        #[arg(long, visible_alias = "schemas", value_name = "NAMES", value_delimiter = ',', value_parser = schema_name)]
        schema: Vec<String>,
    },
    /// List the tokens that work
    List {
        /// Only those of this user
        user: Option<String>,
    },
    /// End a user's tokens
    Revoke {
        /// Whose they are
        user: String,

        /// Only the one with this id [default: all]
        #[arg(long)]
        id: Option<i64>,
    },
}

pub(crate) async fn run(global: &Global, Args { action }: Args) -> Result {
    let why = "tokens belong to no snapshot";
    match action {
        Action::Add { user, schema } => {
            let grant = Grant::new(user).read_only(global.read_only);
            let grant = if schema.is_empty() { grant } else { grant.schemas(&schema) };
            let lake = global.open_to_write(why).await?;
            let mut transaction = lake.begin();
            let token = transaction.add_token(&grant).await?;
            confirm(&transaction.commit().await?);
            output::write(&format!("{token}\n"))?;
            let query =
                "SELECT 1 FROM information_schema.schemata WHERE lower(schema_name) = lower(?)";
            for name in &schema {
                let found =
                    lake.latest().query_with(query, [name.as_str()]).await?.batches().await?;
                if found.iter().all(|batch| batch.num_rows() == 0) {
                    tell(format_args!("note: there is no schema {name} yet"));
                }
            }
            Ok(())
        }
        Action::List { user } => {
            let mut tokens = global.whole_lake(why).await?.tokens().await?;
            tokens.retain(|token| user.as_ref().is_none_or(|user| *user == token.grant.user));
            let listing = Listing::of(&tokens)
                .text("user", |token| Some(&token.grant.user))
                .number("id", |token| Some(token.id))
                .flag("read_only", |token| token.grant.is_read_only)
                .text("schemas", |token| token.grant.schemas.as_ref().map(|all| all.join(", ")))
                .time("added_at", |token| token.time)
                .text("added_by", |token| token.author.as_ref());
            global.print(listing.rows()?).await
        }
        Action::Revoke { user, id } => {
            let mut transaction = global.whole_lake(why).await?.begin();
            transaction.revoke_tokens(&user, id).await?;
            confirm(&transaction.commit().await?);
            Ok(())
        }
    }
}

fn schema_name(text: &str) -> std::result::Result<String, &'static str> {
    super::column_name(text).map_err(|_| "a schema's name is missing")
}
