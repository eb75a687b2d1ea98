//! The catalogs, schemas and tables that a session sees, in Flight SQL's forms.

use std::sync::Arc;

use arrow_flight::error::FlightError;
use arrow_flight::sql::{Command, CommandGetTables};
use lake_engine::arrow::array::{AsArray, RecordBatch};
use lake_engine::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use lake_engine::hosting::{error, quote_name};
use lake_engine::{ErrorKind, LABEL_KEY, Result, text};

use super::results::for_drivers;
use super::slot::Slot;

const TABLE_TYPES: [&str; 3] = ["LOCAL TEMPORARY", "TABLE", "VIEW"];
/// Where JDBC and ADBC look for the comment on a column.
const REMARKS_KEY: &str = "ARROW:FLIGHT:SQL:REMARKS";

pub(super) fn built(batch: Result<RecordBatch, FlightError>) -> Result<RecordBatch> {
    batch.map_err(|why| error(ErrorKind::InvalidInput, why.to_string(), None))
}

async fn texts<const N: usize>(slot: &mut Slot, sql: &str) -> Result<Vec<[String; N]>> {
    let Some(rows) = slot.run(sql, None).await?.rows else { return Ok(Vec::new()) };
    let mut all = Vec::new();
    for batch in rows.batches().await? {
        let cells = text::cells(&batch)?.into_iter();
        all.extend(
            cells.filter_map(|row| Vec::from_iter(row.into_iter().flatten()).try_into().ok()),
        );
    }
    Ok(all)
}

/// `None` for a command that is no listing.
pub(super) async fn list(slot: &mut Slot, command: Command) -> Result<Option<RecordBatch>> {
    let schemas = "SELECT catalog_name, schema_name FROM information_schema.schemata";
    Ok(Some(match command {
        Command::CommandGetCatalogs(command) => {
            let mut builder = command.into_builder();
            builder.append("lake");
            built(builder.build())?
        }
        Command::CommandGetDbSchemas(command) => {
            let mut builder = command.into_builder();
            for [catalog, schema] in texts(slot, schemas).await? {
                builder.append(catalog, schema);
            }
            built(builder.build())?
        }
        Command::CommandGetTableTypes(command) => {
            let mut builder = command.into_builder();
            TABLE_TYPES.iter().for_each(|name| builder.append(name));
            built(builder.build())?
        }
        Command::CommandGetTables(command) => tables(slot, command).await?,
        // DuckLake has no keys.
        Command::CommandGetPrimaryKeys(_) => {
            no_rows("catalog_name? db_schema_name? table_name column_name key_name? key_sequence")
        }
        Command::CommandGetExportedKeys(_)
        | Command::CommandGetImportedKeys(_)
        | Command::CommandGetCrossReference(_) => no_rows(
            "pk_catalog_name? pk_db_schema_name? pk_table_name pk_column_name fk_catalog_name? \
             fk_db_schema_name? fk_table_name fk_column_name key_sequence fk_key_name? pk_key_name? \
             update_rule delete_rule",
        ),
        _ => return Ok(None),
    }))
}

/// A name ends in `?` if its column may be NULL.
fn no_rows(names: &str) -> RecordBatch {
    let field = |name: &str| {
        let data_type = match name {
            "key_sequence" => DataType::Int32,
            "update_rule" | "delete_rule" => DataType::UInt8,
            _ => DataType::Utf8,
        };
        Field::new(name.trim_end_matches('?'), data_type, name.ends_with('?'))
    };
    RecordBatch::new_empty(Arc::new(Schema::new(names.split(' ').map(field).collect::<Vec<_>>())))
}

async fn tables(slot: &mut Slot, command: CommandGetTables) -> Result<RecordBatch> {
    let sql = "SELECT table_catalog, table_schema, table_name, replace(table_type, 'BASE ', '') \
               FROM information_schema.tables";
    let failed = |why: FlightError| error(ErrorKind::Internal, why.to_string(), None);
    let mut builder = CommandGetTables { include_schema: false, ..command.clone() }.into_builder();
    for [catalog, schema, name, kind] in texts(slot, sql).await? {
        builder.append(catalog, schema, name, kind, &Schema::empty()).map_err(failed)?;
    }
    let chosen = built(builder.build())?;
    if !command.include_schema {
        return Ok(chosen);
    }
    let mut builder = command.into_builder();
    for row in 0..chosen.num_rows() {
        let [catalog, schema, name, kind] =
            [0, 1, 2, 3].map(|column| chosen.column(column).as_string::<i32>().value(row));
        let quoted = [catalog, schema, name].map(quote_name);
        // A view that cannot be read has no columns.
        let columns = slot.describe(&format!("FROM {}", quoted.join("."))).await.ok();
        let columns =
            columns.and_then(|own| own.1).map_or(Schema::empty(), |own| with_remarks(&own));
        builder.append(catalog, schema, name, kind, &columns).map_err(failed)?;
    }
    built(builder.build())
}

fn with_remarks(schema: &Schema) -> Schema {
    let remarked = |field: &FieldRef| {
        let mut metadata = field.metadata().clone();
        metadata.extend(metadata.get(LABEL_KEY).cloned().map(|label| (REMARKS_KEY.into(), label)));
        field.as_ref().clone().with_metadata(metadata)
    };
    let fields: Vec<_> = for_drivers(schema).fields().iter().map(remarked).collect();
    Schema::new_with_metadata(fields, schema.metadata().clone())
}
