//! Name mappings: how a file that was written elsewhere, without field ids, fits its table.

use std::collections::HashMap;

use lake_spec::{ColumnId, Error, MappingId, Result, TableId};
use serde::{Deserialize, Serialize};

use crate::Table;
use crate::backend::{Backend, cells};

/// A field of such a file, or a folder in its path.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MappedField {
    /// The name in the file.
    pub name: String,
    /// The table's column.
    pub target: ColumnId,
    /// Whether the value is not in the file, but in a `name=value` folder of its path.
    pub is_partition: bool,
    /// The fields nested in it.
    pub children: Vec<MappedField>,
}

type ByParent = HashMap<Option<i64>, Vec<(i64, MappedField)>>;

pub(crate) fn load(db: &mut dyn Backend, id: MappingId) -> Result<Vec<MappedField>> {
    let sql = "SELECT n.parent_column, n.column_id, n.source_name, n.target_field_id, n.is_partition \
               FROM ducklake_name_mapping n JOIN ducklake_column_mapping c ON c.mapping_id = n.mapping_id \
               WHERE n.mapping_id = $1 AND c.type = 'map_by_name' ORDER BY n.column_id";
    let mut by_parent = ByParent::new();
    for row in db.query(sql, cells![id.0])? {
        let field = MappedField {
            name: row.get(2)?,
            target: ColumnId(row.get(3)?),
            is_partition: row.get::<Option<bool>>(4)?.unwrap_or(false),
            children: Vec::new(),
        };
        by_parent.entry(row.get(0)?).or_default().push((row.get(1)?, field));
    }
    if by_parent.is_empty() {
        return Err(Error::unsupported(format!(
            "column mapping {id} is missing, or is not a mapping by name"
        )));
    }
    Ok(children(&mut by_parent, None))
}

fn children(by_parent: &mut ByParent, parent: Option<i64>) -> Vec<MappedField> {
    let fields = by_parent.remove(&parent).unwrap_or_default().into_iter();
    fields
        .map(|(id, field)| MappedField { children: children(by_parent, Some(id)), ..field })
        .collect()
}

/// Leaves out the fields whose columns the table no longer has, since their ids are free again.
pub(crate) fn insert(
    db: &mut dyn Backend,
    id: i64,
    (table_id, table): (TableId, &Table),
    fields: &[MappedField],
) -> Result<()> {
    db.insert("ducklake_column_mapping", cells![id, table_id, "map_by_name"])?;
    let mut waiting: Vec<_> = fields.iter().rev().map(|field| (None::<i64>, field)).collect();
    let mut number = 0;
    while let Some((parent, field)) = waiting.pop() {
        if table.column(field.target).is_some() {
            let row = cells![id, number, &*field.name, field.target, parent, field.is_partition];
            db.insert("ducklake_name_mapping", row)?;
            waiting.extend(field.children.iter().rev().map(|child| (Some(number), child)));
            number += 1;
        }
    }
    Ok(())
}
