//! Which labels a replaced table keeps.

use lake_spec::{Column, Comment, same_name};

/// Gives the columns of a replacement the labels of their namesakes in the old table.
///
/// A label that comes with the data wins. Next is one that was set, or cleared, on the table
/// itself; then one inherited now; last one inherited earlier. SAS formats and
/// lengths stay if the type does, and the data brings none.
pub(super) fn carry_over(old: &[Column], new: &mut [Column]) {
    for column in new {
        let Some(old) = old.iter().find(|old| same_name(&old.name, &column.name)) else { continue };
        if matches!(
            (&column.comment, &old.comment),
            (Comment::Unset, _) | (Comment::Inherited(_), Comment::Own(_))
        ) {
            column.comment = old.comment.clone();
        }
        if column.attributes.is_none() && column.column_type == old.column_type {
            column.attributes.clone_from(&old.attributes);
        }
    }
}
