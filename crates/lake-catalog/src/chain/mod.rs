//! The hash chain, which shows what was changed in a catalog behind the back of its commits.
//!
//! The catalog's rows are grouped into `facts`, each with a digest. Every commit keeps a `journal`
//! of the facts that it adds, changes and removes, and appends that as a `link`. To verify is to
//! `replay` the links, and to compare the facts that they end with to those in the catalog.

mod audit;
mod facts;
mod invariants;
mod journal;
mod link;
mod parts;
mod replay;

pub use self::audit::{Audit, AuditedFile, Fault, Seal, Unsealed};
pub(crate) use self::journal::{Journal, Notes, Recording};
pub(crate) use self::link::TABLE;
