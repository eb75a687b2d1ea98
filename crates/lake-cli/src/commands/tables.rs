use lake_engine::Reader;
use lake_engine::arrow::array::RecordBatch;

use crate::failure::Result;
use crate::global::Global;
use crate::output::Listing;

pub(crate) async fn run(global: &Global) -> Result {
    global.print(rows(&global.reader().await?).await?).await
}

pub(super) async fn rows(reader: &Reader) -> Result<RecordBatch> {
    Listing::of(&reader.tables().await?)
        .text("schema", |table| Some(table.name.schema()))
        .text("name", |table| Some(table.name.name()))
        .text("type", |table| Some(if table.is_view { "view" } else { "table" }))
        .text("label", |table| table.label.as_ref())
        .number("rows", |table| table.rows)
        .number("columns", |table| table.columns)
        .number("files", |table| table.files)
        .number("bytes", |table| table.bytes)
        .number("version", |table| table.version)
        .rows()
}
