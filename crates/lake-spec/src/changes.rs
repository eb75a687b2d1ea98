//! `ducklake_snapshot_changes.changes_made`: what a snapshot did.

use std::fmt;

use crate::names::split_unquoted;
use crate::{TableId, quote_name, split_name};

macro_rules! kinds {
    ($($kind:ident $token:literal $key:literal,)*) => {
        /// The word before the colon, in the order in which DuckDB lists them.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        #[allow(missing_docs)]
        pub enum ChangeKind {
            $($kind,)*
            /// A word from another version of the format.
            Unknown,
        }

        impl ChangeKind {
            fn parse(token: &str) -> Self {
                match token {
                    $($token => Self::$kind,)*
                    "flushed_inlined" => Self::InlineFlush,
                    "compacted_table" => Self::MergeAdjacent,
                    _ => Self::Unknown,
                }
            }

            fn token(self) -> &'static str {
                match self {
                    $(Self::$kind => $token,)*
                    Self::Unknown => "unknown",
                }
            }

            /// The key in the `changes` map of `ducklake_snapshots`.
            pub fn key(self) -> &'static str {
                match self {
                    $(Self::$kind => $key,)*
                    Self::Unknown => "unknown",
                }
            }
        }
    };
}

kinds! {
    CreatedSchema "created_schema" "schemas_created",
    DroppedSchema "dropped_schema" "schemas_dropped",
    CreatedTable "created_table" "tables_created",
    CreatedView "created_view" "views_created",
    CreatedScalarMacro "created_scalar_macro" "scalar_macros_created",
    CreatedTableMacro "created_table_macro" "table_macros_created",
    DroppedTable "dropped_table" "tables_dropped",
    AlteredTable "altered_table" "tables_altered",
    InsertedIntoTable "inserted_into_table" "tables_inserted_into",
    DeletedFromTable "deleted_from_table" "tables_deleted_from",
    DroppedView "dropped_view" "views_dropped",
    DroppedScalarMacro "dropped_scalar_macro" "scalar_macros_dropped",
    DroppedTableMacro "dropped_table_macro" "table_macros_dropped",
    AlteredView "altered_view" "views_altered",
    InlinedInsert "inlined_insert" "inlined_insert",
    InlinedDelete "inlined_delete" "inlined_delete",
    InlineFlush "inline_flush" "flushed_inlined",
    MergeAdjacent "merge_adjacent" "merge_adjacent",
    RewriteDelete "rewrite_delete" "rewrite_delete",
}

impl ChangeKind {
    /// Whether rows were added, to a file or inlined.
    pub fn is_insert(self) -> bool {
        matches!(self, Self::InsertedIntoTable | Self::InlinedInsert)
    }

    /// Whether rows were deleted, in a file or inlined.
    pub fn is_delete(self) -> bool {
        matches!(self, Self::DeletedFromTable | Self::InlinedDelete)
    }

    /// Whether rows only moved between files and the catalog.
    pub fn is_maintenance(self) -> bool {
        matches!(self, Self::InlineFlush | Self::MergeAdjacent | Self::RewriteDelete)
    }
}

/// What a change was made to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// An existing object. Schemas, tables, views and macros share one range of ids.
    Id(i64),
    /// A new schema's name, or a new object's schema and name.
    Name(Vec<String>),
}

/// One entry of `changes_made`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChangeMade {
    /// What was done.
    pub kind: ChangeKind,
    /// To what.
    pub subject: Subject,
}

/// Everything that one snapshot did, sorted and without repeats.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ChangesMade(Vec<ChangeMade>);

impl ChangesMade {
    /// Reads the stored text. An entry that is not understood is kept as [`ChangeKind::Unknown`].
    pub fn parse(text: &str) -> Self {
        let mut changes = Self::default();
        for entry in split_unquoted(text, ',').filter(|entry| !entry.is_empty()) {
            let (token, value) = entry.split_once(':').unwrap_or((entry, ""));
            match (ChangeKind::parse(token), value.parse()) {
                (ChangeKind::Unknown, _) => {
                    changes.add(ChangeKind::Unknown, Subject::Name(vec![entry.into()]))
                }
                (kind, Ok(id)) => changes.add(kind, Subject::Id(id)),
                (kind, Err(_)) => {
                    changes.add(kind, Subject::Name(split_name(value)));
                }
            }
        }
        changes
    }

    /// Records a change.
    pub fn add(&mut self, kind: ChangeKind, subject: Subject) {
        let change = ChangeMade { kind, subject };
        if let Err(position) = self.0.binary_search(&change) {
            self.0.insert(position, change);
        }
    }

    /// The entries.
    pub fn entries(&self) -> &[ChangeMade] {
        &self.0
    }

    /// What was done to one table, its creation aside.
    pub fn made_to(&self, table: TableId) -> impl Iterator<Item = ChangeKind> + '_ {
        let entries = self.0.iter().filter(move |change| change.subject == Subject::Id(table.0));
        entries.map(|change| change.kind)
    }
}

impl fmt::Display for ChangesMade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, change) in self.0.iter().enumerate() {
            let subject = match &change.subject {
                Subject::Id(id) => id.to_string(),
                Subject::Name(parts) => {
                    parts.iter().map(|p| quote_name(p)).collect::<Vec<_>>().join(".")
                }
            };
            write!(f, "{}{}:{subject}", if index == 0 { "" } else { "," }, change.kind.token())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_may_hold_commas_dots_and_quotes() {
        let text = r#"created_table:"a,b"."c.""d",dropped_table:2,inlined_insert:5"#;
        let changes = ChangesMade::parse(text);
        assert_eq!(changes.entries()[0].subject, Subject::Name(vec!["a,b".into(), "c.\"d".into()]));
        assert_eq!(changes.to_string(), text);
    }

    #[test]
    fn an_unknown_token_is_kept() {
        assert_eq!(ChangesMade::parse("teleported:3").entries()[0].kind, ChangeKind::Unknown);
        assert!(ChangesMade::parse("").entries().is_empty());
    }
}
