//! Views and macros: the objects that are defined by SQL.

use lake_spec::{ColumnType, MacroId, Result, SchemaId, SnapshotId, ViewId, split_list};
use uuid::Uuid;

use crate::backend::{Backend, cells};
use crate::objects::uuid;
use crate::snapshots::live;

/// The type of a parameter that takes any, and of a default that is not there.
pub(crate) const UNKNOWN: &str = "unknown";

/// A view's definition.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs)]
pub struct View {
    pub id: ViewId,
    pub uuid: Uuid,
    pub schema_id: SchemaId,
    pub name: String,
    /// In DuckDB's dialect, with `{DUCKLAKE_CATALOG}` for the lake's name.
    pub sql: String,
    /// Other names for its first columns.
    pub column_aliases: Vec<String>,
    pub comment: Option<String>,
}

/// A macro's definition.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs)]
pub struct Macro {
    pub id: MacroId,
    pub schema_id: SchemaId,
    pub name: String,
    pub returns_table: bool,
    pub overloads: Vec<MacroOverload>,
}

/// A row of `ducklake_macro_impl`, with its parameters.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs)]
pub struct MacroOverload {
    pub sql: String,
    pub parameters: Vec<MacroParameter>,
}

/// A row of `ducklake_macro_parameters`.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs)]
pub struct MacroParameter {
    pub name: String,
    pub column_type: Option<ColumnType>,
    /// A value as text, and its type.
    pub default: Option<(String, ColumnType)>,
}

/// Without their comments.
pub(crate) fn load_views(db: &mut dyn Backend, snapshot: SnapshotId) -> Result<Vec<View>> {
    let sql = format!(
        r#"SELECT view_id, view_uuid, schema_id, view_name, "sql", column_aliases FROM ducklake_view o WHERE {} ORDER BY view_id"#,
        live("o")
    );
    let mut views = Vec::new();
    for row in db.query(&sql, cells![snapshot])? {
        views.push(View {
            id: ViewId(row.get(0)?),
            uuid: uuid(&row, 1)?,
            schema_id: SchemaId(row.get(2)?),
            name: row.get(3)?,
            sql: row.get::<Option<String>>(4)?.unwrap_or_default(),
            column_aliases: split_list(&row.get::<Option<String>>(5)?.unwrap_or_default()),
            comment: None,
        });
    }
    Ok(views)
}

pub(crate) fn load_macros(db: &mut dyn Backend, snapshot: SnapshotId) -> Result<Vec<Macro>> {
    let sql = format!(
        r#"SELECT o.macro_id, o.schema_id, o.macro_name, i.impl_id, i."type", i."sql",
                  p.parameter_name, p.parameter_type, p.default_value, p.default_value_type
           FROM ducklake_macro o
           LEFT JOIN ducklake_macro_impl i ON i.macro_id = o.macro_id
           LEFT JOIN ducklake_macro_parameters p ON p.macro_id = i.macro_id AND p.impl_id = i.impl_id
           WHERE {} ORDER BY o.macro_id, i.impl_id, p.column_id"#,
        live("o")
    );
    let (mut macros, mut last_overload) = (Vec::<Macro>::new(), None);
    for row in db.query(&sql, cells![snapshot])? {
        let (id, text) = (MacroId(row.get(0)?), |index| row.get::<Option<String>>(index));
        let known_type = |index| {
            Ok::<_, lake_spec::Error>(
                text(index)?
                    .filter(|name| name != UNKNOWN)
                    .map(|name| ColumnType::from_catalog_name(&name)),
            )
        };
        if macros.last().is_none_or(|last| last.id != id) {
            let returns_table = text(4)?.is_some_and(|kind| kind == "table");
            macros.push(Macro {
                id,
                schema_id: SchemaId(row.get(1)?),
                name: row.get(2)?,
                returns_table,
                overloads: Vec::new(),
            });
        }
        let (Some(found), Some(overload)) = (macros.last_mut(), row.get::<Option<i64>>(3)?) else {
            continue;
        };
        if last_overload.replace((id, overload)) != Some((id, overload)) {
            found
                .overloads
                .push(MacroOverload { sql: text(5)?.unwrap_or_default(), parameters: Vec::new() });
        }
        if let (Some(overload), Some(name)) = (found.overloads.last_mut(), text(6)?) {
            overload.parameters.push(MacroParameter {
                name,
                column_type: known_type(7)?,
                default: text(8)?.zip(known_type(9)?),
            });
        }
    }
    Ok(macros)
}
