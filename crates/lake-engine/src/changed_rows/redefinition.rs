//! What a commit did to a table's definition.

use std::sync::Arc;

use crate::ColumnChange;
use crate::diff::column_changes;
use crate::inspect::{literal, table_info};
use crate::sql::Version;

pub(super) fn between(old: &Version, new: &Version) -> Vec<ColumnChange> {
    // By id alone, since a column that is dropped and added again has lost its values.
    let place = |id| old.1.columns.iter().position(|column| column.id == id);
    let places: Vec<_> = new.1.columns.iter().map(|column| place(column.id)).collect();
    let pairs: Vec<_> =
        places.iter().zip(0..).filter_map(|(was, is)| Some([(*was)?, is])).collect();
    let mut changes = column_changes(&[Arc::clone(&old.1), Arc::clone(&new.1)], &pairs);

    let infos = [old, new].map(|(scope, table)| table_info(scope, table));
    let mut compare = |change, column: Option<&String>, [old, new]: [Option<String>; 2]| {
        changes.extend((old != new).then(|| ColumnChange {
            change,
            column: column.cloned(),
            old,
            new,
        }));
    };
    for ((column, info), was) in new.1.columns.iter().zip(&infos[1].columns).zip(places) {
        let (name, both) =
            (Some(&column.name), [was.map(|place| &infos[0].columns[place]), Some(info)]);
        let filled = column
            .initial_default
            .as_ref()
            .filter(|_| was.is_none())
            .map(|text| literal(text, &column.column_type));
        let defaults = both.map(|info| info?.default.clone());
        if filled.is_none() || filled != defaults[1] {
            compare("default_changed", name, defaults);
        }
        compare("column_filled", name, [None, filled]);
        compare(
            "constraint_changed",
            name,
            both.map(|info| (!info?.nullable).then(|| "NOT NULL".into())),
        );
    }
    let listed = |keys: &[String]| (!keys.is_empty()).then(|| keys.join(", "));
    compare(
        "partitioning_changed",
        None,
        infos.each_ref().map(|info| listed(&info.partitioned_by)),
    );
    compare("sorting_changed", None, infos.each_ref().map(|info| listed(&info.sorted_by)));
    changes
}
