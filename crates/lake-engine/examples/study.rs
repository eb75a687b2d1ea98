//! Loads labelled rows, derives a layer, corrects it and reads its past.
//!
//! Run it with `cargo run --example study`.

use std::collections::HashMap;
use std::sync::Arc;

use lake_engine::arrow::array::{ArrayRef, Int32Array, RecordBatch, StringArray};
use lake_engine::arrow::datatypes::{DataType, Field, Schema};
use lake_engine::datafusion::prelude::SessionContext;
use lake_engine::{LABEL_KEY, Lake};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let lake = Lake::create(folder.path().join("study")).await?;

    let label = HashMap::from([(LABEL_KEY.to_owned(), "Age in years".to_owned())]);
    let schema = Schema::new(vec![
        Field::new("USUBJID", DataType::Utf8, false),
        Field::new("AGE", DataType::Int32, true).with_metadata(label),
    ]);
    let subjects = StringArray::from(vec!["01-001", "01-002", "01-003"]);
    let ages = Int32Array::from(vec![63, 71, 999]);
    let batch = RecordBatch::try_new(Arc::new(schema), vec![Arc::new(subjects), Arc::new(ages)])?;

    let mut tx = lake.begin().author("Data Manager").message("March intake");
    tx.sql("CREATE SCHEMA bronze; CREATE SCHEMA silver").await?;
    tx.create_table("bronze.dm", batch).await?;
    tx.sql("CREATE TABLE silver.dm AS FROM bronze.dm").await?;
    let march = tx.commit().await?;

    let mut tx = lake.begin().author("Data Manager").message("999 means unknown");
    tx.sql("UPDATE silver.dm SET age = NULL WHERE age = 999").await?;
    tx.commit().await?;

    let subjects: ArrayRef = Arc::new(StringArray::from(vec!["01-002", "01-003"]));
    let ages: ArrayRef = Arc::new(Int32Array::from(vec![71, 58]));
    let fixes = RecordBatch::try_from_iter([("USUBJID", subjects), ("AGE", ages)])?;
    let mut tx = lake.begin().author("Data Manager").message("The site has found the age");
    let counts = tx.update("silver.dm", fixes, &["USUBJID"]).await?;
    tx.commit().await?;
    println!("Updated: {}, unchanged: {}", counts.updated, counts.unchanged);

    println!("As it was in March:");
    lake.at(march.id()).table("silver.dm").await?.show().await?;

    println!("As it is now, in a DataFusion context of our own:");
    let context = SessionContext::new();
    lake.register(&context, "study")?;
    context.sql("SELECT * FROM study.silver.dm").await?.show().await?;

    let subject = "01-701-1015'; DROP TABLE silver.dm; --";
    let rows = lake.latest().query_with("FROM silver.dm WHERE usubjid = ?", [subject]).await?;
    println!(
        "Subjects of that name: {}",
        rows.batches().await?.iter().map(RecordBatch::num_rows).sum::<usize>()
    );

    for column in lake.latest().describe("silver.dm").await?.columns {
        println!(
            "{} {}: {}",
            column.name,
            column.type_name,
            column.label.as_deref().unwrap_or("no label")
        );
    }
    for snapshot in lake.latest().table_snapshots("silver.dm").await? {
        println!(
            "{} {}: {}",
            snapshot.id,
            snapshot.author.unwrap_or_default(),
            snapshot.message.unwrap_or_default()
        );
    }
    Ok(())
}
