//! Descriptions of a lake, its tables and their files.

use std::sync::Arc;
use std::time::SystemTime;

use lake_catalog::{Macro, MacroParameter, SortKey, Table};
use lake_spec::{Column, ColumnDefault, ColumnType, PartitionKey, fold, quote_text, sql_name};

use crate::scan::{LakeTable, Part};
use crate::scope::Scope;
use crate::{Reader, Result, TableName};

/// A lake at one snapshot.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LakeInfo {
    /// The kind of database that holds the catalog: `sqlite`.
    pub catalog_type: String,
    /// Where the catalog is.
    pub catalog: String,
    /// Where the data files are.
    pub data_path: String,
    /// The version of the DuckLake format.
    pub format_version: String,
    /// The program that created the lake.
    pub created_by: Option<String>,
    /// Whether its data files are encrypted.
    pub encrypted: bool,
    /// The snapshot that this describes.
    pub snapshot_id: i64,
    /// When that was committed.
    pub snapshot_time: SystemTime,
    /// The names of its schemas.
    pub schemas: Vec<String>,
}

/// A table or a view in a listing.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TableSummary {
    /// Its schema and name.
    pub name: TableName,
    /// Whether it is a view, for which the numbers below are `None`.
    pub is_view: bool,
    /// Its comment.
    pub label: Option<String>,
    /// The number of top-level columns.
    pub columns: Option<usize>,
    /// The exact number of rows.
    pub rows: Option<i64>,
    /// The number of data files.
    pub files: Option<usize>,
    /// The size of its data and delete files.
    pub bytes: Option<i64>,
    /// The part of that which is in delete files.
    pub delete_bytes: Option<i64>,
    /// The number of delete files.
    pub delete_files: Option<usize>,
    /// How many of its rows are in the catalog, and in no file.
    pub inlined_rows: Option<i64>,
    /// The last snapshot that changed its rows or columns. Comments and maintenance do not count.
    pub version: Option<i64>,
}

/// A table's definition.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TableInfo {
    /// Its schema and name, in the catalog's spelling.
    pub name: TableName,
    /// Its id, which a rename keeps and a replace does not.
    pub id: i64,
    /// Its comment.
    pub label: Option<String>,
    /// Its columns.
    pub columns: Vec<ColumnInfo>,
    /// Its partition keys, as SQL.
    pub partitioned_by: Vec<String>,
    /// Its sort keys, as SQL.
    pub sorted_by: Vec<String>,
}

/// A column's definition.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ColumnInfo {
    /// Its name.
    pub name: String,
    /// Its type as SQL spells it.
    pub type_name: String,
    /// False for `NOT NULL`.
    pub nullable: bool,
    /// Its default, as SQL.
    pub default: Option<String>,
    /// Its comment.
    pub label: Option<String>,
    /// The display format that a SAS or Dataset-JSON file declared, such as `DATE9.`.
    pub format: Option<String>,
    /// The format for input that a SAS file declared.
    pub informat: Option<String>,
    /// The length that such a file declared.
    pub length: Option<u32>,
}

/// A view or a macro.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Definition {
    /// Its schema and name.
    pub name: TableName,
    /// Whether it is a view.
    pub is_view: bool,
    /// A view's query, or a macro's name, parameters and body.
    pub sql: String,
}

/// A place where some of a table's rows are.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FileInfo {
    /// The data file's full path, or `None` for the rows that are inlined in the catalog.
    pub path: Option<String>,
    /// How many of the table's rows are there, deleted ones left out.
    pub rows: i64,
    /// The data file's size.
    pub bytes: i64,
    /// The paths of its delete files, of which there is normally one at most.
    pub delete_files: Vec<String>,
    /// Their size.
    pub delete_bytes: i64,
}

impl Reader {
    /// Describes the lake.
    pub async fn info(&self) -> Result<LakeInfo> {
        let scope = self.scope().await?;
        let option = |key| scope.state.options.of_lake(key).map(str::to_owned);
        Ok(LakeInfo {
            catalog_type: scope.lake.0.catalog.address().kind().into(),
            catalog: scope.lake.0.name.clone(),
            data_path: scope.lake.0.data.root.clone(),
            format_version: option("version").unwrap_or_default(),
            created_by: option("created_by"),
            encrypted: option("encrypted").is_some_and(|value| value == "true"),
            snapshot_id: scope.state.snapshot.id.0,
            snapshot_time: scope.state.snapshot.time.into(),
            schemas: scope.objects().schemas.iter().map(|schema| schema.name.clone()).collect(),
        })
    }

    /// Lists the tables and views, by schema and name.
    pub async fn tables(&self) -> Result<Vec<TableSummary>> {
        let scope = self.scope().await?;
        let snapshot = scope.state.snapshot.id;
        let versions =
            scope.lake.with_catalog(move |catalog| catalog.table_versions(snapshot)).await?;
        let mut all = Vec::new();
        for table in &scope.objects().tables {
            let files = files(&scope, table).await?;
            all.push(TableSummary {
                name: scope.name_of(table),
                is_view: false,
                label: table.comment.clone(),
                columns: Some(table.columns.len()),
                rows: Some(files.iter().map(|file| file.rows).sum()),
                files: Some(files.iter().filter(|file| file.path.is_some()).count()),
                bytes: Some(files.iter().map(|file| file.bytes + file.delete_bytes).sum()),
                delete_bytes: Some(files.iter().map(|file| file.delete_bytes).sum()),
                delete_files: Some(files.iter().map(|file| file.delete_files.len()).sum()),
                inlined_rows: Some(
                    files.iter().filter(|file| file.path.is_none()).map(|file| file.rows).sum(),
                ),
                version: versions.get(&table.id).map(|version| version.0),
            });
        }
        for view in &scope.objects().views {
            let name =
                TableName::new(&scope.objects().schema_by_id(view.schema_id)?.name, &view.name);
            let label = view.comment.clone();
            all.push(TableSummary {
                name,
                is_view: true,
                label,
                columns: None,
                rows: None,
                files: None,
                bytes: None,
                delete_bytes: None,
                delete_files: None,
                inlined_rows: None,
                version: None,
            });
        }
        all.sort_by_cached_key(|summary| (fold(summary.name.schema()), fold(summary.name.name())));
        Ok(all)
    }

    /// Describes the columns of a table or a view.
    pub async fn describe(&self, name: impl Into<TableName>) -> Result<TableInfo> {
        let (name, scope) = (name.into(), self.scope().await?);
        if let Some(view) = scope.find_view(&name) {
            let columns = crate::sql::plan_all_of(&scope, &name)
                .await?
                .columns
                .iter()
                .map(column_info)
                .collect();
            let name = scope.name_in(view.schema_id, &view.name);
            return Ok(TableInfo {
                name,
                id: view.id.0,
                label: view.comment.clone(),
                columns,
                partitioned_by: Vec::new(),
                sorted_by: Vec::new(),
            });
        }
        Ok(table_info(&scope, scope.table(&name)?))
    }

    /// Lists the views and the macros, with their SQL.
    pub async fn definitions(&self) -> Result<Vec<Definition>> {
        let scope = self.scope().await?;
        let definition = |schema, name, is_view, sql: &str| Definition {
            name: scope.name_in(schema, name),
            is_view,
            sql: sql.replace("{DUCKLAKE_CATALOG}.", ""),
        };
        let views = scope
            .objects()
            .views
            .iter()
            .map(|view| definition(view.schema_id, &view.name, true, &view.sql));
        let macros = scope
            .objects()
            .macros
            .iter()
            .map(|own| definition(own.schema_id, &own.name, false, &macro_sql(own)));
        Ok(views.chain(macros).collect())
    }

    /// Lists a table's data files, and last its inlined rows if it has any.
    pub async fn files(&self, name: impl Into<TableName>) -> Result<Vec<FileInfo>> {
        let (name, scope) = (name.into(), self.scope().await?);
        files(&scope, scope.table(&name)?).await
    }
}

pub(crate) fn table_info(scope: &Scope, table: &Table) -> TableInfo {
    let partition_key =
        |key: &PartitionKey| Some(key.transform.to_sql(&sql_name(&table.column(key.column)?.name)));
    let sort_key = |SortKey { expression, descending, nulls_first }: &SortKey| {
        let direction = if *descending { " DESC" } else { "" };
        format!("{expression}{direction}{}", if *nulls_first { " NULLS FIRST" } else { "" })
    };
    TableInfo {
        partitioned_by: table.partition_keys.iter().filter_map(partition_key).collect(),
        sorted_by: table.sort_keys.iter().map(sort_key).collect(),
        name: scope.name_of(table),
        id: table.id.0,
        label: table.comment.clone(),
        columns: table.columns.iter().map(column_info).collect(),
    }
}

fn macro_sql(own: &Macro) -> String {
    let parameter = |own: &MacroParameter| match &own.default {
        Some((value, of)) => format!("{} := {}", sql_name(&own.name), literal(value, of)),
        None => sql_name(&own.name),
    };
    let overloads = own.overloads.iter().map(|overload| {
        let parameters: Vec<_> = overload.parameters.iter().map(parameter).collect();
        let table = if own.returns_table { "TABLE " } else { "" };
        format!("{}({}) AS {table}{}", sql_name(&own.name), parameters.join(", "), overload.sql)
    });
    overloads.collect::<Vec<_>>().join(",\n")
}

pub(crate) fn literal(text: &str, of: &ColumnType) -> String {
    if of.is_numeric() { text.into() } else { quote_text(text) }
}

/// A column's default as one would type it.
pub(crate) fn default_sql(column: &Column) -> Option<String> {
    column.default.as_ref().map(|default| match default {
        ColumnDefault::Literal(text) => literal(text, &column.column_type),
        ColumnDefault::Expression(sql) => sql.clone(),
    })
}

fn column_info(column: &Column) -> ColumnInfo {
    let declared = column.attributes.as_deref().cloned().unwrap_or_default();
    ColumnInfo {
        format: declared.format,
        informat: declared.informat,
        length: declared.length,
        name: column.name.clone(),
        type_name: column.sql_type(),
        nullable: column.nulls_allowed,
        default: default_sql(column),
        label: column.comment.text().map(str::to_owned),
    }
}

async fn files(scope: &Scope, table: &Arc<Table>) -> Result<Vec<FileInfo>> {
    let mut inlined =
        FileInfo { path: None, rows: 0, bytes: 0, delete_files: Vec::new(), delete_bytes: 0 };
    let mut files = Vec::new();
    for (part, rows) in
        LakeTable::labelled(scope.clone(), Arc::clone(table)).counted_parts().await?
    {
        match part {
            Part::File(file) => files.push(FileInfo {
                path: Some(file.path),
                rows,
                bytes: file.size,
                delete_bytes: file.delete_files.iter().map(|file| file.size).sum(),
                delete_files: file.delete_files.into_iter().map(|file| file.path).collect(),
            }),
            Part::Inlined(_) => inlined.rows += rows,
        }
    }
    files.extend(Some(inlined).filter(|inlined| inlined.rows > 0));
    Ok(files)
}
