//! The `ducklake_` functions that describe a lake.

use std::collections::HashSet;
use std::sync::Arc;

use lake_catalog::{CommitInfo, DataFile, OptionScope, SnapshotRecord, Table};
use lake_spec::{ChangeMade, Column, ColumnType, Subject, Value, sql_name};

use super::Arguments;
use crate::catalogs::Catalogs;
use crate::scan::{LakeTable, Part};
use crate::scope::Scope;
use crate::{At, Error, Result, options};

pub(crate) type Listing = (Vec<Column>, Vec<Vec<Value>>);
type Function = fn(&Scope, &mut Arguments, &Catalogs) -> Result<Listing>;

/// By its name without the prefix.
pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "snapshots" => |scope, _, _| snapshots(scope),
        "current_snapshot" => |scope, _, _| Ok(one_id(Some(scope.state.snapshot.id.0))),
        "last_committed_snapshot" => {
            |scope, _, _| Ok(one_id(scope.lake.0.last_commit.lock().map(|id| id.0)))
        }
        "options" => |scope, _, _| Ok(options(scope)),
        "settings" => |scope, _, _| {
            let row = [
                scope.lake.0.catalog.address().kind(),
                concat!("lake ", env!("CARGO_PKG_VERSION")),
                &scope.lake.0.data.root,
            ];
            Ok((
                columns("catalog_type extension_version data_path", &ColumnType::Varchar),
                vec![row.map(text).into()],
            ))
        },
        "table_info" => |scope, _, _| table_info(scope),
        "list_files" => list_files,
        _ => return None,
    })
}

pub(super) fn columns(names: &str, column_type: &ColumnType) -> Vec<Column> {
    names.split(' ').map(|name| Column::new(name, column_type.clone())).collect()
}

pub(super) fn text(text: &str) -> Value {
    Value::Text(text.into())
}

pub(super) fn number(number: impl Into<Option<i64>>) -> Value {
    number.into().map_or(Value::Null, |number| Value::Integer(number.into()))
}

fn one_id(id: Option<i64>) -> Listing {
    (columns("id", &ColumnType::UInt64), vec![vec![number(id)]])
}

fn options(scope: &Scope) -> Listing {
    let mut all: Vec<_> = scope.state.options.all().collect();
    // Ours say where the catalog is.
    all.retain(|(name, ..)| scope.grant().is_none() || !name.starts_with("lake."));
    all.sort_by_key(|(name, ..)| *name);
    let rows = all.into_iter().filter_map(|(name, value, of)| {
        let (kind, entry) = match of {
            OptionScope::Lake => ("GLOBAL", Value::Null),
            OptionScope::Schema(id) => {
                ("SCHEMA", text(&scope.objects().schema_by_id(id).ok()?.name))
            }
            OptionScope::Table(id) => {
                let name = scope.name_of(scope.objects().table_by_id(id)?);
                ("TABLE", Value::Text(format!("{}.{}", name.schema(), name.name())))
            }
        };
        Some(vec![
            text(name),
            options::description(name).map_or(Value::Null, text),
            text(value),
            text(kind),
            entry,
        ])
    });
    (
        columns("option_name description value scope scope_entry", &ColumnType::Varchar),
        rows.collect(),
    )
}

fn data_files(scope: &Scope, table: &Arc<Table>) -> Result<Vec<DataFile>> {
    let table = LakeTable::labelled(scope.clone(), Arc::clone(table));
    let parts = tokio::runtime::Handle::current().block_on(table.parts())?.into_iter();
    Ok(parts
        .filter_map(|part| if let Part::File(file) = part { Some(file) } else { None })
        .collect())
}

fn table_info(scope: &Scope) -> Result<Listing> {
    let scope = scope.committed();
    let row = |table: &Arc<Table>| {
        let files = data_files(&scope, table)?;
        let deletes = || files.iter().flat_map(|file| &file.delete_files);
        let mut row = vec![
            text(&table.name),
            number(table.schema_id.0),
            number(table.id.0),
            Value::Uuid(table.uuid.as_u128()),
        ];
        let sizes = [
            files.len() as i64,
            files.iter().map(|file| file.size).sum(),
            deletes().count() as i64,
            deletes().map(|file| file.size).sum(),
        ];
        row.extend(sizes.map(number));
        Ok(row)
    };
    let all = [
        columns("table_name", &ColumnType::Varchar),
        columns("schema_id table_id", &ColumnType::Int64),
        columns("table_uuid", &ColumnType::Uuid),
        columns(
            "file_count file_size_bytes delete_file_count delete_file_size_bytes",
            &ColumnType::Int64,
        ),
    ];
    Ok((all.concat(), scope.objects().tables.iter().map(row).collect::<Result<_>>()?))
}

fn list_files(scope: &Scope, args: &mut Arguments, catalogs: &Catalogs) -> Result<Listing> {
    let (table, schema) = (args.required_text("the table")?, args.named_text(&["schema"]));
    let scope = match (args.named_text(&["snapshot_version"]), args.named_text(&["snapshot_time"]))
    {
        (None, None) => scope.committed(),
        (Some(at), None) | (None, Some(at)) => scope.at(at.parse::<At>()?)?,
        _ => return Err(Error::invalid("snapshot_version and snapshot_time exclude each other")),
    };
    let files = data_files(&scope, scope.table(&catalogs.argument_name(&scope, schema, table))?)?;
    let key = |key: &Option<_>| {
        let key = key.as_ref().filter(|_| scope.grant().is_none());
        key.and_then(crate::storage::key_bytes).map_or(Value::Null, Value::Blob)
    };
    let row = |file: &DataFile| {
        let mut row = vec![
            text(&file.path),
            number(file.size),
            number(file.footer_size),
            key(&file.encryption_key),
        ];
        row.extend(file.delete_files.iter().take(1).flat_map(|file| {
            [
                text(&file.path),
                number(file.size),
                number(file.footer_size),
                key(&file.encryption_key),
            ]
        }));
        row
    };
    let of_kind = |kind| {
        let ends = [
            ("", ColumnType::Varchar),
            ("_size_bytes", ColumnType::UInt64),
            ("_footer_size", ColumnType::UInt64),
            ("_encryption_key", ColumnType::Blob),
        ];
        ends.map(|(end, column_type)| Column::new(format!("{kind}_file{end}"), column_type))
    };
    Ok((["data", "delete"].map(of_kind).concat(), files.iter().map(row).collect()))
}

pub(crate) fn snapshot_columns() -> Vec<Column> {
    let text = |name| Column::new(name, ColumnType::Varchar);
    vec![
        Column::new("snapshot_id", ColumnType::Int64),
        Column::new("snapshot_time", ColumnType::TimestampTz),
        Column::new("schema_version", ColumnType::Int64),
        Column::map("changes", text(""), Column::list("", text(""))),
        text("author"),
        text("commit_message"),
        text("commit_extra_info"),
    ]
}

pub(crate) fn snapshots(scope: &Scope) -> Result<Listing> {
    let open = scope.partial_grant().map(|grant| (grant, open_ids(scope)));
    let is_open = |change: &&ChangeMade| match (&open, &change.subject) {
        (None, _) => true,
        (Some((_, ids)), Subject::Id(id)) => ids.contains(id),
        (Some((grant, _)), Subject::Name(parts)) => {
            parts.first().is_some_and(|own| grant.opens(own))
        }
    };
    let row = |SnapshotRecord { snapshot, changes, mut info }| {
        let changes: Vec<_> = changes.entries().iter().filter(is_open).collect();
        if open.is_some() {
            // Extra info can hold lineage, and so the names of any tables.
            info.extra_info = None;
            if changes.is_empty() {
                info = CommitInfo::default();
            }
        }
        let subject = |subject: &Subject| match subject {
            Subject::Id(id) => id.to_string(),
            Subject::Name(parts) if parts.len() == 1 => parts.concat(),
            Subject::Name(parts) => {
                parts.iter().map(|part| sql_name(part)).collect::<Vec<_>>().join(".")
            }
        };
        let kinds = changes.chunk_by(|a, b| a.kind == b.kind).map(|same| {
            let subjects = same.iter().map(|change| Value::Text(subject(&change.subject)));
            (Value::Text(same[0].kind.key().into()), Value::List(subjects.collect()))
        });
        let mut row = vec![
            Value::Integer(snapshot.id.0.into()),
            Value::Timestamp(snapshot.time.0),
            Value::Integer(snapshot.schema_version.into()),
            Value::Map(kinds.collect()),
        ];
        row.extend(
            [info.author, info.message, info.extra_info]
                .map(|text| text.map_or(Value::Null, Value::Text)),
        );
        row
    };
    let records = scope.lake.0.catalog.snapshots(scope.state.snapshot.id)?;
    Ok((snapshot_columns(), records.into_iter().map(row).collect()))
}

fn open_ids(scope: &Scope) -> HashSet<i64> {
    let objects = scope.objects();
    let members = objects.schemas.iter().flat_map(|schema| objects.members(schema.id));
    members.map(|member| member.0).chain(objects.schemas.iter().map(|own| own.id.0)).collect()
}
