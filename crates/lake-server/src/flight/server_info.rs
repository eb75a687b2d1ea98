//! What drivers ask of a server before they use it.

use std::time::Duration;

use arrow_flight::sql::metadata::{SqlInfoDataBuilder, XdbcTypeInfo, XdbcTypeInfoDataBuilder};
use arrow_flight::sql::{
    CommandGetSqlInfo, CommandGetXdbcTypeInfo, Nullable, Searchable, SqlInfo, SqlNullOrdering,
    SqlSupportedCaseSensitivity, SqlSupportedTransaction, XdbcDataType,
};
use lake_engine::arrow::ARROW_VERSION;
use lake_engine::arrow::array::RecordBatch;
use lake_engine::{Grant, Result};

use super::Limits;
use super::listings::built;

const TYPES: [(&str, XdbcDataType); 13] = [
    ("BOOLEAN", XdbcDataType::XdbcBit),
    ("TINYINT", XdbcDataType::XdbcTinyint),
    ("SMALLINT", XdbcDataType::XdbcSmallint),
    ("INTEGER", XdbcDataType::XdbcInteger),
    ("BIGINT", XdbcDataType::XdbcBigint),
    ("FLOAT", XdbcDataType::XdbcReal),
    ("DOUBLE", XdbcDataType::XdbcDouble),
    ("DECIMAL", XdbcDataType::XdbcDecimal),
    ("VARCHAR", XdbcDataType::XdbcVarchar),
    ("BLOB", XdbcDataType::XdbcVarbinary),
    ("DATE", XdbcDataType::XdbcDate),
    ("TIME", XdbcDataType::XdbcTime),
    ("TIMESTAMP", XdbcDataType::XdbcTimestamp),
];

pub(super) fn sql_info(
    command: CommandGetSqlInfo,
    grant: &Grant,
    limits: &Limits,
) -> Result<RecordBatch> {
    let millis = |time: Duration| i32::try_from(time.as_millis()).unwrap_or(i32::MAX);
    let any_case = SqlSupportedCaseSensitivity::SqlCaseSensitivityCaseInsensitive as i32;
    let mut info = SqlInfoDataBuilder::new();
    info.append(SqlInfo::FlightSqlServerName, "lake");
    info.append(SqlInfo::FlightSqlServerVersion, env!("CARGO_PKG_VERSION"));
    info.append(SqlInfo::FlightSqlServerArrowVersion, ARROW_VERSION);
    info.append(SqlInfo::FlightSqlServerReadOnly, grant.is_read_only);
    info.append(SqlInfo::FlightSqlServerTransaction, SqlSupportedTransaction::Transaction as i32);
    info.append(SqlInfo::FlightSqlServerStatementTimeout, millis(limits.query_time));
    info.append(SqlInfo::FlightSqlServerTransactionTimeout, millis(limits.idle_transaction));
    info.append(SqlInfo::SqlIdentifierCase, any_case);
    info.append(SqlInfo::SqlQuotedIdentifierCase, any_case);
    info.append(SqlInfo::SqlIdentifierQuoteChar, "\"");
    info.append(SqlInfo::SqlSearchStringEscape, "\\");
    info.append(SqlInfo::SqlNullOrdering, SqlNullOrdering::SqlNullsSortedAtEnd as i32);
    for (name, is_so) in [
        (SqlInfo::FlightSqlServerSql, true),
        (SqlInfo::FlightSqlServerSubstrait, false),
        (SqlInfo::FlightSqlServerCancel, true),
        (SqlInfo::FlightSqlServerBulkIngestion, true),
        (SqlInfo::FlightSqlServerIngestTransactionsSupported, true),
        (SqlInfo::SqlDdlCatalog, false),
        (SqlInfo::SqlDdlSchema, true),
        (SqlInfo::SqlDdlTable, true),
        (SqlInfo::SqlTransactionsSupported, true),
        (SqlInfo::SqlSavepointsSupported, false),
    ] {
        info.append(name, is_so);
    }
    built(info.build().and_then(|all| command.into_builder(&all).build()))
}

pub(super) fn type_info(command: CommandGetXdbcTypeInfo) -> Result<RecordBatch> {
    let mut types = XdbcTypeInfoDataBuilder::new();
    for (name, data_type) in TYPES {
        types.append(XdbcTypeInfo {
            type_name: name.into(),
            data_type,
            sql_data_type: data_type,
            nullable: Nullable::NullabilityNullable,
            searchable: Searchable::Full,
            case_sensitive: name == "VARCHAR",
            ..XdbcTypeInfo::default()
        });
    }
    built(types.build().and_then(|all| command.into_builder(&all).build()))
}
