//! Which changes cannot follow one another unseen.

use crate::{ChangeKind, ChangeMade, ChangesMade, Subject, same_name};

impl ChangesMade {
    /// The first of these changes that cannot commit after `committed`, which they did not see.
    ///
    /// Stricter than DuckDB, which lets an inlined delete pass a compaction, and so brings deleted
    /// rows back. Two deletes from one data file conflict too, which only the catalog can tell.
    pub fn conflict_with(&self, committed: &Self) -> Option<&ChangeMade> {
        let clashes =
            |ours: &&ChangeMade| committed.entries().iter().any(|theirs| clash(ours, theirs));
        self.entries().iter().find(clashes)
    }
}

fn clash(ours: &ChangeMade, theirs: &ChangeMade) -> bool {
    match (&ours.subject, &theirs.subject) {
        _ if theirs.kind == ChangeKind::Unknown => true,
        (Subject::Id(a), Subject::Id(b)) => a == b && clash_on_one_object(ours.kind, theirs.kind),
        (Subject::Name(a), Subject::Name(b)) => {
            namespace(ours.kind) == namespace(theirs.kind)
                && a.len() == b.len()
                && a.iter().zip(b).all(|(a, b)| same_name(a, b))
        }
        _ => false,
    }
}

/// Tables and views share their names.
fn namespace(kind: ChangeKind) -> ChangeKind {
    if kind == ChangeKind::CreatedView { ChangeKind::CreatedTable } else { kind }
}

fn clash_on_one_object(ours: ChangeKind, theirs: ChangeKind) -> bool {
    use ChangeKind as K;
    let compacts = |kind| matches!(kind, K::MergeAdjacent | K::RewriteDelete);
    match theirs {
        K::DroppedSchema | K::DroppedTable | K::DroppedView => true,
        K::DroppedScalarMacro | K::DroppedTableMacro => true,
        K::AlteredTable | K::AlteredView => ours == theirs || ours.is_insert() || ours.is_delete(),
        K::InlineFlush => matches!(ours, K::InlineFlush | K::InlinedDelete),
        K::InlinedDelete if ours == theirs => true,
        _ if theirs.is_insert() => ours.is_delete(),
        _ if theirs.is_delete() => ours.is_insert() || ours.is_maintenance(),
        _ => compacts(theirs) && (compacts(ours) || ours.is_delete()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conflicts(ours: &str, theirs: &str) -> bool {
        ChangesMade::parse(ours).conflict_with(&ChangesMade::parse(theirs)).is_some()
    }

    #[test]
    fn the_matrix_is_duckdbs_with_no_delete_past_a_compaction() {
        let tokens = [
            "inserted_into_table",
            "deleted_from_table",
            "inlined_delete",
            "altered_table",
            "dropped_table",
            "merge_adjacent",
            "inline_flush",
        ];
        // A row for each committing change, a column for each committed one.
        let matrix = [".XXXX..", "X..XXX.", "X.XXXXX", "...XX..", "....X..", ".XX.XX.", ".XX.X.X"];
        for (ours, row) in tokens.iter().zip(matrix) {
            for (theirs, cell) in tokens.iter().zip(row.chars()) {
                let ours = format!("{ours}:1");
                assert_eq!(
                    conflicts(&ours, &format!("{theirs}:1")),
                    cell == 'X',
                    "{ours} after {theirs}"
                );
                assert!(!conflicts(&ours, &format!("{theirs}:2")));
            }
        }
    }

    #[test]
    fn a_name_is_created_once_whatever_its_case() {
        assert!(conflicts(r#"created_table:"main"."T""#, r#"created_view:"main"."t""#));
        assert!(!conflicts(r#"created_table:"main"."t""#, r#"created_table:"other"."t""#));
    }

    #[test]
    fn an_unknown_change_conflicts_with_everything() {
        assert!(conflicts("inlined_insert:1", "teleported:9"));
    }
}
