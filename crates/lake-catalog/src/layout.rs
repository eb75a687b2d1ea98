//! The catalog's tables: the 28 of the format, and what `lake` adds where DuckDB leaves it alone.

use lake_spec::{ColumnType, Error, Result, quote_name};

use crate::backend::Backend;
use crate::options::{self, Options};
use crate::{chain, receipts, steps};

/// The metadata key that holds [`OWN_VERSION`].
const OWN_VERSION_KEY: &str = "lake.format_version";
/// The version of all tables prefixed `lake_`, and of all keys and tags prefixed `lake.`.
const OWN_VERSION: &str = "1";

/// Every commit writes to this table first, those of DuckDB too.
pub(crate) const LOCKED: &str = "ducklake_snapshot";

/// Columns in the order that DuckDB's inserts rely on. One with no type is a `BIGINT`.
const SPEC_TABLES: [(&str, &str); 28] = [
    ("metadata", "key:varchar:required value:varchar:required scope:varchar scope_id"),
    (
        "snapshot",
        "snapshot_id:int64:key snapshot_time:timestamptz schema_version next_catalog_id next_file_id",
    ),
    (
        "snapshot_changes",
        "snapshot_id:int64:key changes_made:varchar author:varchar commit_message:varchar \
      commit_extra_info:varchar",
    ),
    (
        "schema",
        "schema_id:int64:key schema_uuid:uuid begin_snapshot end_snapshot schema_name:varchar \
      path:varchar path_is_relative:boolean",
    ),
    (
        "table",
        "table_id table_uuid:uuid begin_snapshot end_snapshot schema_id table_name:varchar \
      path:varchar path_is_relative:boolean",
    ),
    (
        "view",
        "view_id view_uuid:uuid begin_snapshot end_snapshot schema_id view_name:varchar \
      dialect:varchar sql:varchar column_aliases:varchar",
    ),
    ("tag", "object_id begin_snapshot end_snapshot key:varchar value:varchar"),
    ("column_tag", "table_id column_id begin_snapshot end_snapshot key:varchar value:varchar"),
    (
        "data_file",
        "data_file_id:int64:key table_id begin_snapshot end_snapshot file_order path:varchar \
      path_is_relative:boolean file_format:varchar record_count file_size_bytes footer_size \
      row_id_start partition_id encryption_key:varchar mapping_id partial_max",
    ),
    (
        "file_column_stats",
        "data_file_id table_id column_id column_size_bytes value_count null_count \
      min_value:varchar max_value:varchar contains_nan:boolean extra_stats:varchar",
    ),
    (
        "file_variant_stats",
        "data_file_id table_id column_id variant_path:varchar shredded_type:varchar \
      column_size_bytes value_count null_count min_value:varchar max_value:varchar \
      contains_nan:boolean extra_stats:varchar",
    ),
    (
        "delete_file",
        "delete_file_id:int64:key table_id begin_snapshot end_snapshot data_file_id \
      path:varchar path_is_relative:boolean format:varchar delete_count file_size_bytes footer_size \
      encryption_key:varchar partial_max",
    ),
    (
        "column",
        "column_id begin_snapshot end_snapshot table_id column_order column_name:varchar \
      column_type:varchar initial_default:varchar default_value:varchar nulls_allowed:boolean \
      parent_column default_value_type:varchar default_value_dialect:varchar",
    ),
    ("table_stats", "table_id record_count next_row_id file_size_bytes"),
    (
        "table_column_stats",
        "table_id column_id contains_null:boolean contains_nan:boolean \
      min_value:varchar max_value:varchar extra_stats:varchar",
    ),
    ("partition_info", "partition_id table_id begin_snapshot end_snapshot"),
    ("partition_column", "partition_id table_id partition_key_index column_id transform:varchar"),
    ("file_partition_value", "data_file_id table_id partition_key_index partition_value:varchar"),
    (
        "files_scheduled_for_deletion",
        "data_file_id path:varchar path_is_relative:boolean \
      schedule_start:timestamptz",
    ),
    ("inlined_data_tables", "table_id table_name:varchar schema_version"),
    ("column_mapping", "mapping_id table_id type:varchar"),
    (
        "name_mapping",
        "mapping_id column_id source_name:varchar target_field_id parent_column \
      is_partition:boolean",
    ),
    ("schema_versions", "begin_snapshot schema_version table_id"),
    ("macro", "schema_id macro_id macro_name:varchar begin_snapshot end_snapshot"),
    ("macro_impl", "macro_id impl_id dialect:varchar sql:varchar type:varchar"),
    (
        "macro_parameters",
        "macro_id impl_id column_id parameter_name:varchar parameter_type:varchar \
      default_value:varchar default_value_type:varchar",
    ),
    ("sort_info", "sort_id table_id begin_snapshot end_snapshot"),
    (
        "sort_expression",
        "sort_id table_id sort_key_index expression:varchar dialect:varchar \
      sort_direction:varchar null_order:varchar",
    ),
];

const EVENTS: &str = "lake_event";

/// Any commit makes the first four. The others are made on first use.
const OWN_TABLES: [(&str, &str); 14] = [
    (chain::TABLE, "link_id:int64:key link_hash:varchar body:varchar"),
    (
        EVENTS,
        "event_id:int64:key event_time:timestamptz after_snapshot author:varchar kind:varchar detail:varchar",
    ),
    (
        steps::TABLE,
        "snapshot_id step_position table_uuid:varchar kind:varchar row_count predecessor_uuid:varchar \
      sources:varchar is_recipe:boolean lineage_json:varchar statement_json:varchar",
    ),
    (steps::ACCOUNTED, "first_snapshot last_snapshot"),
    ("lake_amendment", "event_id snapshot_id field:varchar old_value:varchar new_value:varchar"),
    ("lake_deleted_orphan", "event_id file_name:varchar"),
    ("lake_rewrite", "table_id snapshot_id"),
    ("lake_delete_trace", "table_id snapshot_id lost_until"),
    ("lake_hash", "table_version:varchar content_hash:varchar row_count"),
    (
        "lake_set",
        "event_id set_name:varchar set_version citation:varchar message:varchar document:varchar",
    ),
    ("lake_set_file", "event_id sha256:varchar content:varchar"),
    ("lake_pin", "event_id set_name:varchar citation:varchar snapshot_id holder:varchar"),
    (
        "lake_delivery",
        "event_id table_uuid:varchar file_name:varchar fingerprint:varchar snapshot_id",
    ),
    (
        "lake_token",
        "event_id user_name:varchar token_hash:varchar is_read_only:boolean schema_names:varchar revoked_id",
    ),
];

/// So that reading one table costs the same however large the others are.
const INDEXES: [(&str, &str); 8] = [
    ("data_file", "table_id"),
    ("delete_file", "table_id"),
    ("file_column_stats", "table_id, column_id"),
    ("file_partition_value", "table_id"),
    ("column", "table_id"),
    ("table_column_stats", "table_id, column_id"),
    ("schema_versions", "table_id"),
    ("inlined_data_tables", "table_id"),
];

/// The name and the columns of each table that a copy of a catalog takes, but for the inlined ones.
pub(crate) fn all_tables() -> impl Iterator<Item = (String, &'static str)> {
    let spec = SPEC_TABLES.iter().map(|(name, columns)| (format!("ducklake_{name}"), *columns));
    spec.chain(OWN_TABLES.iter().map(|(name, columns)| ((*name).into(), *columns)))
}

/// The columns of one of those.
pub(crate) fn definition(table: &str) -> &'static str {
    let (tables, name) = match table.strip_prefix("ducklake_") {
        Some(name) => (&SPEC_TABLES[..], name),
        None => (&OWN_TABLES[..], table),
    };
    tables.iter().find(|own| own.0 == name).map_or("", |own| own.1)
}

/// The name, the type and the constraint of each.
pub(crate) fn columns(columns: &str) -> impl Iterator<Item = (&str, ColumnType, &'static str)> {
    columns.split_whitespace().map(|column| {
        let mut parts = column.split(':');
        let name = parts.next().unwrap_or_default();
        let column_type = ColumnType::from_catalog_name(parts.next().unwrap_or("int64"));
        let constraint = match parts.next() {
            Some("key") => " PRIMARY KEY",
            Some(_) => " NOT NULL",
            None => "",
        };
        (name, column_type, constraint)
    })
}

/// On MySQL, a creation that failed leaves its tables, but none of their rows.
pub(crate) fn has_lake(db: &mut dyn Backend) -> Result<bool> {
    Ok(db.has_table("ducklake_metadata")?
        && (db.dialect().identity.is_none()
            || !db.query("SELECT 1 FROM ducklake_metadata LIMIT 1", &[])?.is_empty()))
}

/// Unless it is there.
pub(crate) fn create_table(db: &mut dyn Backend, name: &str, definition: &str) -> Result<()> {
    if db.has_table(name)? {
        return Ok(());
    }
    let dialect = db.dialect();
    let define =
        |(name, of, constraint)| format!("\"{name}\" {}{constraint}", (dialect.declared_type)(&of));
    let columns: Vec<_> = columns(definition).map(define).collect();
    db.define(&format!("CREATE TABLE {name}({}){}", columns.join(", "), dialect.table_options))
}

pub(crate) fn create_own_table(db: &mut dyn Backend, name: &str) -> Result<()> {
    let mut own = OWN_TABLES.iter().filter(|table| table.0 == name);
    own.try_for_each(|(name, columns)| create_table(db, name, columns))
}

/// Its rows go with the transaction, and the table when it can.
pub(crate) fn drop_table(db: &mut dyn Backend, name: &str) -> Result<()> {
    if !db.has_table(name)? {
        return Ok(());
    }
    db.execute(&format!("DELETE FROM {}", quote_name(name)), &[])?;
    db.tidy(&format!("DROP TABLE {}", quote_name(name)))
}

pub(crate) fn create_indexes(db: &mut dyn Backend) -> Result<()> {
    let create = db.dialect().create_index;
    INDEXES.iter().try_for_each(|(table, columns)| {
        db.tidy(&format!("{create} lake_{table}_index ON ducklake_{table}({columns})"))
    })
}

pub(crate) fn create_spec_tables(db: &mut dyn Backend) -> Result<()> {
    SPEC_TABLES
        .iter()
        .try_for_each(|(name, columns)| create_table(db, &format!("ducklake_{name}"), columns))
}

/// Adds our tables and indexes to a catalog that lacks them.
pub(crate) fn extend(db: &mut dyn Backend, options: &Options) -> Result<()> {
    if options.of_lake(OWN_VERSION_KEY).is_some() {
        return Ok(());
    }
    create_own_table(db, EVENTS)?;
    if db.dialect().identity.is_some() {
        receipts::create_table(db)?;
    }
    create_indexes(db)?;
    options::set(db, OWN_VERSION_KEY, OWN_VERSION)
}

/// Refuses a catalog that this version would misread.
pub(crate) fn check_versions(options: &Options) -> Result<()> {
    let ours = lake_spec::FORMAT_VERSION;
    match (options.of_lake("version"), options.of_lake(OWN_VERSION_KEY)) {
        (Some(version), None | Some(OWN_VERSION)) if version == ours => Ok(()),
        (Some(version), Some(own)) if version == ours => Err(Error::unsupported(format!(
            "a newer release of lake has written its own tables in version {own}, \
             and this one knows version {OWN_VERSION}"
        ))
        .hint("upgrade lake")),
        (Some(version), _) => {
            let message =
                format!("it is in DuckLake format {version}, and only {ours} is supported");
            Err(Error::unsupported(message).hint(match version.starts_with("0.") {
                true => "attach it once in DuckDB 1.5 with the option AUTOMATIC_MIGRATION",
                false => "open it with the DuckDB that wrote it",
            }))
        }
        (None, _) => Err(Error::corrupt("it records no DuckLake format version")),
    }
}
