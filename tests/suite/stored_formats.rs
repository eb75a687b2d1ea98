//! A lake that holds each version of our own tables, keys and tags must open, whole, for ever.

use lake_engine::Grant;

use crate::support::{Cli, TestLake, assert_says, contents, copy_folder, repository};

#[tokio::test]
async fn version_1() {
    let test = TestLake::copy_of(&repository().join("tests/lakes/version-1")).await;
    assert_eq!(test.rows("SELECT count(*), sum(id), max(rowid) FROM dm").await, ["21|290|20"]);
    assert_eq!(test.rows("SELECT visit FROM dm WHERE id = 100").await, [r"{'note': 'a,\\\\b'}"]);
    assert_eq!(
        test.rows("SELECT author, commit_message FROM lake.snapshots() WHERE snapshot_id = 1")
            .await,
        ["Data Manager|Load"]
    );
    let events = test.lake.latest().events().await.unwrap();
    assert_eq!(
        events.iter().map(|event| (event.kind.as_str(), event.after_snapshot)).collect::<Vec<_>>(),
        [("moved", 2)]
    );

    // The label of id was inherited, and that of visit set on the table itself.
    test.run("COMMENT ON COLUMN dm.id IS 'New'; COMMENT ON COLUMN dm.visit IS 'New'; CREATE OR REPLACE TABLE derived AS FROM dm").await;
    let columns = test.lake.latest().describe("derived").await.unwrap().columns;
    assert_eq!(
        columns.iter().map(|column| column.label.as_deref()).collect::<Vec<_>>(),
        [Some("New"), Some("Own")]
    );
}

#[tokio::test]
async fn version_1_with_an_amendment_and_an_option() {
    let test = TestLake::copy_of(&repository().join("tests/lakes/version-1-amended")).await;
    let snapshots = test.lake.latest().snapshots().await.unwrap();
    assert_eq!(
        snapshots.iter().map(|s| (s.message.as_deref(), s.is_amended)).collect::<Vec<_>>(),
        [(Some("Create lake"), false), (Some("First subjects"), true)]
    );
    let events = test.lake.latest().events().await.unwrap();
    let events: Vec<_> = events.iter().map(|event| (&*event.kind, &*event.detail)).collect();
    assert_eq!(
        events,
        [
            ("amended", "Amended snapshot 1: message set to 'First subjects' (Forgot it)"),
            ("option", "Set data_inlining_row_limit to 0 for table dm")
        ]
    );
}

/// A backup of a lake that merged across an added column in snapshot 4, which has since expired.
#[tokio::test]
async fn version_1_after_maintenance() {
    let test = TestLake::copy_of(&repository().join("tests/lakes/version-1-maintained")).await;
    assert_eq!(
        test.rows("SELECT snapshot_id, count(*) FROM t GROUP BY 1 ORDER BY 1").await,
        ["1|11", "3|12"]
    );
    let feed = "SELECT snapshot_id, change_type, count(*) FROM table_changes('t', 1, 7) GROUP BY ALL ORDER BY 1";
    assert_eq!(test.rows(feed).await, ["1|insert|12", "3|insert|12", "5|delete|1"]);
    let events = test.lake.latest().events().await.unwrap();
    assert_eq!(
        events.iter().map(|event| &*event.kind).collect::<Vec<_>>(),
        ["expired", "deleted", "deleted"]
    );

    // Its files have the id of the lake that it is a backup of.
    let file = test.data_files().remove(0);
    std::fs::copy(
        &file,
        file.with_file_name(format!("ducklake-{}.parquet", lake_engine::Uuid::new_v4())),
    )
    .unwrap();
    let deleted =
        test.lake.maintenance().delete_orphans(Some(lake_engine::Cutoff::ALL)).await.unwrap();
    assert_eq!(deleted.done.len(), 1);
}

#[tokio::test]
async fn version_1_encrypted() {
    let test = TestLake::copy_of(&repository().join("tests/lakes/version-1-encrypted")).await;
    assert_eq!(test.rows("SELECT count(*), sum(range) FROM t").await, ["15|105"]);
    assert_eq!(test.rows("SELECT sum(range) FROM t AT (VERSION => 1)").await, ["435"]);
}

/// `total` was built from `a`, doubled in place and given a row of 0. `a` came from a file with 1 and 2.
#[tokio::test]
async fn version_1_with_lineage() {
    let test = TestLake::copy_of(&repository().join("tests/lakes/version-1-lineage")).await;
    assert_eq!(
        crate::lineage::edges(&test, "").await,
        [
            "a.x -> total.n aggregation CAST(sum(x) AS BIGINT)",
            "a.x -> v.x identity",
            "total.n -> total.n transformation n * 2"
        ]
    );
    assert_eq!(test.rows("FROM stale_tables()").await, [""; 0]);
    test.run("INSERT INTO a VALUES (4); CALL lake.rebuild()").await;
    assert_eq!(test.rows("FROM total ORDER BY n").await, ["0", "14"]);
}

/// `study` has the set `csr` of its own `ae` and `t`, and of `dm` in `raw`, which came by a sync. `ae` has changed since.
#[tokio::test]
async fn version_1_with_a_chain_a_set_and_its_export() {
    // Computed in Python, as the manual defines it.
    const CITATION: &str = "174f24210c1e3a31d597b07fdfbe4a5001de7ac02798fdd534f35af669ff7995";
    const HEAD: &str = "6b7993524e8fea08d5934f075a2e195c9b6df11c0278bf760e111ee74cb7f88e";
    let cli = Cli::empty();
    copy_folder(&repository().join("tests/lakes/version-1-cited"), &cli.path(""));
    assert_eq!(cli.csv(&["verify", "--strict"])[1], format!("head,10,{HEAD}"));
    cli.ok(&["sql", "INSERT INTO t VALUES (99)"]);
    for lake in ["raw", "study"] {
        cli.ok(&["sql", "--lake", lake, "CREATE TABLE later (x INTEGER)"]);
        cli.ok(&["expire", "--lake", lake, "--older-than", "0 seconds"]);
        cli.ok(&["verify", "--lake", lake, "--strict"]);
    }
    cli.ok(&["verify", "--head", HEAD]);
    for version in ["csr", "export"] {
        assert_says(cli.ok(&["set", "verify", version]).err, &[CITATION]);
    }
    let sums = "SELECT (SELECT sum(range) FROM t), (SELECT sum(AGE) FROM ae), sum(AGE) FROM dm";
    assert_eq!(cli.csv(&["sql", "--set", CITATION, sums])[1], "104,63,63");

    cli.write("in/dm.csv", "USUBJID,AGE\n01,63\n02,\n");
    cli.ok(&["sql", "--lake", "raw", "DELETE FROM dm"]);
    let stored = contents(&cli.path("raw"));
    assert_eq!(cli.csv(&["sync", "in", "--lake", "raw"])[1], "dm,unchanged");
    assert_eq!(contents(&cli.path("raw")), stored);

    // Its files have checksums.
    let file = cli.path("study/data/main/t/ducklake-01a2bff7-45dc-70f3-8706-1b92d7da4742.parquet");
    let mut bytes = std::fs::read(&file).unwrap();
    bytes[40] ^= 1;
    std::fs::write(file, bytes).unwrap();
    assert_says(cli.fails(1, &["sql", "FROM t"]), &["checksum"]);
}

/// `dm` came from Dataset-JSON, with a length of 20 for `ID` and the format `DATE9.` for `DT`.
#[tokio::test]
async fn version_1_with_declared_formats() {
    let test = TestLake::copy_of(&repository().join("tests/lakes/version-1-declared")).await;
    assert_eq!(test.rows("FROM dm").await, ["007|2024-01-02"]);
    let columns = test.lake.latest().describe("dm").await.unwrap().columns;
    let declared: Vec<_> = columns.iter().map(|own| (own.format.as_deref(), own.length)).collect();
    assert_eq!(declared, [(None, Some(20)), (Some("DATE9."), None)]);
}

/// Ann's token is for `gold` and for reading. Bob's first one has been revoked.
#[tokio::test]
async fn version_1_with_tokens() {
    let test = TestLake::copy_of(&repository().join("tests/lakes/version-1-tokens")).await;
    let tokens = [
        (
            "lake1_VbCHSX5Ud5OxlHqBj7FIz-9KcRJYW670PoICs3OUGWg",
            Some(Grant::new("Ann").read_only(true).schemas(["gold"])),
        ),
        ("lake1_kgspnTsqJhM_yKtUlSWYpZIhL--uoCPkqD2MhJd2OlM", None),
        ("lake1_eqCdnvqiNx-l2iI_ivtHLaEzHGijA5wkN2pVjv2Ym9Y", Some(Grant::new("Bob"))),
    ];
    for (token, grant) in tokens {
        assert_eq!(test.lake.authenticate(token).await.unwrap().map(|own| own.grant), grant);
    }
    let mut tx = test.lake.begin();
    tx.revoke_tokens("Ann", None).await.unwrap();
    tx.commit().await.unwrap();
    assert_eq!(test.lake.tokens().await.unwrap().len(), 1);
    Cli::empty().ok(&["verify", "--strict", "--lake", &test.deployment.location]);
}
