//! The catalog's tables: the 28 of the format, and what `lake` adds where DuckDB leaves it alone.

use lake_spec::{ColumnType, Error, Result};

use crate::backend::Backend;
use crate::options::{self, Options};

/// The metadata key that holds [`OWN_VERSION`].
const OWN_VERSION_KEY: &str = "lake.format_version";
/// The version of all tables prefixed `lake_`, and of all keys and tags prefixed `lake.`.
const OWN_VERSION: &str = "1";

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

const OWN_TABLES: [(&str, &str); 1] = [(
    "lake_event",
    "event_id:int64:key event_time:timestamptz after_snapshot author:varchar kind:varchar detail:varchar",
)];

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

pub(crate) fn create_table(db: &mut dyn Backend, name: &str, columns: &str) -> Result<()> {
    let define = |column: &str| {
        let mut parts = column.split(':');
        let name = parts.next().unwrap_or_default();
        let column_type = ColumnType::from_catalog_name(parts.next().unwrap_or("int64"));
        let constraint = match parts.next() {
            Some("key") => " PRIMARY KEY",
            Some(_) => " NOT NULL",
            None => "",
        };
        format!("\"{name}\" {}{constraint}", db.declared_type(&column_type))
    };
    let columns: Vec<_> = columns.split_whitespace().map(define).collect();
    db.execute(&format!("CREATE TABLE IF NOT EXISTS {name}({})", columns.join(", ")), &[]).map(drop)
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
    for (name, columns) in OWN_TABLES {
        create_table(db, name, columns)?;
    }
    for (table, columns) in INDEXES {
        db.execute(
            &format!(
                "CREATE INDEX IF NOT EXISTS lake_{table}_index ON ducklake_{table}({columns})"
            ),
            &[],
        )?;
    }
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
