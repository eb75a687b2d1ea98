//! Cites the inputs of an analysis in one lake and its output in another, through two deliveries.
//!
//! Run it with `cargo run --example citing`.

use std::path::Path;

use lake_engine::arrow::util::pretty::pretty_format_batches;
use lake_engine::{Cutoff, Lake, SetEdit, SyncOptions};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const DERIVE: &str = "
CREATE OR REPLACE TABLE liver_flags AS
SELECT USUBJID, AGE, EXDOSE, max(LBORRES / LBORNRHI) AS ALT_PEAK_XULN, ALT_PEAK_XULN > 1 AS ELEVATED
FROM imported.dm JOIN imported.ex USING (USUBJID) JOIN imported.lb USING (USUBJID)
GROUP BY USUBJID, AGE, EXDOSE ORDER BY USUBJID";

const DOMAINS: [(&str, &str); 5] = [
    ("ae", "'HEADACHE' AS AETERM"),
    ("dm", "60 + range AS AGE"),
    ("ex", "200 AS EXDOSE"),
    ("lb", "20 + 15 * range AS LBORRES, 40 AS LBORNRHI"),
    ("vs", "70 AS PULSE"),
];

/// Makes up a file for each domain, and loads those that differ.
async fn deliver(lake: &Lake, folder: &Path, domains: &[(&str, &str)], subjects: u32) -> Result {
    std::fs::create_dir_all(folder)?;
    for (name, columns) in domains {
        let query = format!("SELECT 'S' || range AS USUBJID, {columns} FROM range({subjects})");
        let path = folder.join(format!("{name}.csv")).display().to_string().replace('\'', "''");
        lake.session().sql(&format!("COPY ({query}) TO '{path}'")).await?;
    }
    let mut tx = lake.begin().author("Data Manager").message("Delivery");
    for file in tx.sync(folder, "main", &SyncOptions::default()).await?.files {
        println!("{}: {}", file.table, file.status);
    }
    tx.commit().await?;
    Ok(())
}

#[tokio::main]
async fn main() -> Result {
    let folder = tempfile::tempdir()?;
    let place = |name| folder.path().join(name);
    let (imported, safety) =
        (Lake::create(place("imported")).await?, Lake::create(place("safety")).await?);
    let sets = safety.sets().author("Statistician").source("imported", place("imported"));

    deliver(&imported, &place("delivery"), &DOMAINS[..4], 3).await?;
    let inputs = SetEdit::new().member("imported:*").member_tag("type", "input");
    let v1 = sets.create("liver", &inputs.tag("description", "Liver safety")).await?.set;

    sets.open(&v1.citation).await?.session().sql(DERIVE).await?;
    std::fs::write(place("derive.sql"), DERIVE)?;
    let output = SetEdit::new().member("liver_flags").member_tag("type", "output");
    sets.add("liver", &output.code(place("derive.sql"))).await?;

    deliver(&imported, &place("delivery"), &DOMAINS, 5).await?;
    let refusal =
        sets.update("liver", &SetEdit::new()).await.err().ok_or("a stale output passed")?;
    println!("Refused: {}", refusal.message());

    let catalog = place("imported/catalog.sqlite").display().to_string().replace('\'', "''");
    safety
        .session()
        .sql(&format!("ATTACH 'ducklake:sqlite:{catalog}' AS imported; {DERIVE}"))
        .await?;
    sets.update("liver", &SetEdit::new()).await?;
    for version in sets.log("liver").await? {
        println!("{version}, {} members: {}", version.members().len(), version.message);
    }

    for lake in [&imported, &safety] {
        lake.maintenance().expire(Some(Cutoff::ALL)).await?;
        lake.maintenance().delete_released_files(Some(Cutoff::ALL)).await?;
    }
    let first = sets.open(&v1.citation).await?;
    if let Some(problem) = first.verify().await?.into_iter().find_map(|check| check.problem) {
        return Err(problem.into());
    }
    println!("{v1} is verified, and its lb is still:");
    let rows = first.session().sql("FROM lb").await?.rows.ok_or("no rows")?;
    println!("{}", pretty_format_batches(&rows.batches().await?)?);
    Ok(())
}

#[test]
fn it_runs() -> Result {
    main()
}
