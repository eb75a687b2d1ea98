//! Each step of a commit and of maintenance, in the store and in the catalog, fails in turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use lake_engine::{ErrorKind, OpenOptions};

use crate::support::{FailingStore, TestLake, answers};

const SETUP: &str = "CREATE TABLE t AS SELECT range AS id, 0 AS v FROM range(40); INSERT INTO t SELECT range, 0 FROM range(40, 80);
    DELETE FROM t WHERE id < 12; UPDATE t SET v = 1 WHERE id = 20; UPDATE t SET v = 2 WHERE id = 20";

async fn state(test: &TestLake) -> Vec<Vec<String>> {
    let (head, past) =
        (test.head().await, "SELECT rowid, snapshot_id, * FROM t AT (VERSION => 4) ORDER BY 1");
    let queries = [
        "SELECT snapshot_id FROM snapshots()".into(),
        past.into(),
        past.replace('4', &head.to_string()),
        format!("FROM table_changes('t', 4, {head})"),
    ];
    answers(&test.lake, &queries).await
}

async fn survives_each_fault(setup: &str, sql: &str) {
    let base = TestLake::new(&format!("{SETUP}; {setup}")).await;
    base.lake.backup(base.path("base")).await.unwrap();
    let copy = async || TestLake::copy_of(base.path("base").as_ref()).await;
    let (old, old_files) = (state(&base).await, copy().await.data_files().len());
    base.run(sql).await;
    let new = state(&base).await;
    assert_ne!(old, new);

    let mut landed = 0;
    for step in 0.. {
        let (test, steps_left) = (copy().await, Arc::new(AtomicI64::new(step)));
        let left = Arc::clone(&steps_left);
        let fail = move || match left.fetch_sub(1, Ordering::SeqCst) {
            0 => Err(std::io::Error::other("a fault")),
            _ => Ok(()),
        };
        let options =
            OpenOptions::new().object_store("file://", Arc::new(FailingStore::new(fail.clone())));
        let lake = options.watch_catalog(move |_| fail()).open(test.path("lake")).await.unwrap();
        let error = lake.session().sql(sql).await.err();
        if steps_left.load(Ordering::SeqCst) >= 0 {
            assert!(error.is_none() && step > 20 && landed > 0, "{step} steps: {error:?}");
            break;
        }
        if state(&test).await == new {
            // Or its caller would run it again. For maintenance, that would do no harm.
            assert!(
                !sql.starts_with("BEGIN")
                    || error.is_none_or(|error| error.kind() == ErrorKind::Uncertain)
            );
            landed += 1;
            continue;
        }
        let error = error.unwrap_or_else(|| panic!("step {step} failed in silence"));
        assert!(
            error.message().contains("a fault") && error.kind() != ErrorKind::Uncertain,
            "step {step}: {error}"
        );
        assert_eq!(
            (state(&test).await, test.data_files().len()),
            (old.clone(), old_files),
            "step {step}: {error}"
        );
        // The same handle goes on working.
        if step % 10 == 0 {
            lake.session().sql(sql).await.unwrap();
            assert_eq!(state(&test).await, new, "step {step}");
        }
    }
}

#[tokio::test]
async fn a_commit() {
    let sql = "BEGIN; UPDATE t SET v = 3 WHERE id BETWEEN 20 AND 35; ALTER TABLE t ADD w INTEGER; INSERT INTO t VALUES (-1, 0, 0); COMMIT";
    survives_each_fault("", sql).await;
}

#[tokio::test]
async fn a_flush() {
    survives_each_fault("", "CALL flush_inlined_data()").await;
}

#[tokio::test]
async fn a_merge() {
    survives_each_fault("", "CALL merge_adjacent_files()").await;
}

#[tokio::test]
async fn a_merge_across_columns() {
    survives_each_fault(
        "ALTER TABLE t ADD w INTEGER; INSERT INTO t SELECT range, 0, 1 FROM range(80, 100)",
        "CALL merge_adjacent_files()",
    )
    .await;
}

#[tokio::test]
async fn a_rewrite() {
    survives_each_fault("", "CALL rewrite_data_files(delete_threshold => 0.1)").await;
}

#[tokio::test]
async fn an_expiry() {
    survives_each_fault("TRUNCATE t", "CALL expire_snapshots(versions => [0, 1, 2, 3, 5])").await;
}
