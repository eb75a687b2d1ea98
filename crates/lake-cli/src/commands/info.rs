use lake_engine::{TableSummary, text};

use crate::failure::Result;
use crate::global::Global;
use crate::output::Listing;

pub(crate) async fn run(global: &Global) -> Result {
    let reader = global.reader().await?;
    let (info, tables) = (reader.info().await?, reader.tables().await?);
    let total = |get: fn(&TableSummary) -> Option<i64>| {
        tables.iter().filter_map(get).sum::<i64>().to_string()
    };
    let properties = [
        ("catalog_type", info.catalog_type),
        ("catalog", info.catalog),
        ("data_path", info.data_path),
        ("format_version", info.format_version),
        ("created_by", info.created_by.unwrap_or_default()),
        ("encrypted", info.encrypted.to_string()),
        ("snapshot_id", info.snapshot_id.to_string()),
        ("snapshot_time", text::time(info.snapshot_time)),
        ("schemas", info.schemas.join(", ")),
        ("tables", total(|table| Some((!table.is_view).into()))),
        ("views", total(|table| Some(table.is_view.into()))),
        ("rows", total(|table| table.rows)),
        ("files", total(|table| table.files?.try_into().ok())),
        ("bytes", total(|table| table.bytes)),
    ];
    global
        .print(
            Listing::of(&properties)
                .text("property", |p| Some(p.0))
                .text("value", |p| Some(&p.1))
                .rows()?,
        )
        .await
}
