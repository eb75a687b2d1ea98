//! Connections that break, and servers that stop.

use lake_engine::{BackupOptions, ErrorKind, Lake};

use super::{SERVERS, through_proxy};
use crate::support::{Cli, Deployment, Fate, TestLake, assert_says};

const SETUP: &str = "CREATE TABLE t (n BIGINT)";

/// Once, for the `COMMIT` that follows a write.
fn at_commit(fate: Fate) -> impl FnMut(&str) -> Fate {
    let (mut has_locked, mut fate) = (false, Some(fate));
    move |text| {
        has_locked |= text.contains("LOCK TABLE") || text.contains("FOR UPDATE");
        fate.take_if(|_| has_locked && text.contains("COMMIT") && !text.contains("COMMITTED"))
            .unwrap_or(Fate::Pass)
    }
}

#[tokio::test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
async fn a_commit_whose_connection_is_lost_lands_once() {
    for on in SERVERS {
        let test = TestLake::on(on, SETUP).await;
        let (proxy, location) = through_proxy(&test.deployment);
        let lake = Lake::open(location).await.unwrap();
        for (id, fate) in [(2, Fate::Cut), (3, Fate::CutAfter)] {
            proxy.set_rule(at_commit(fate));
            let commit =
                lake.session().sql("INSERT INTO t FROM range(30)").await.unwrap().commit.unwrap();
            assert_eq!((commit.id(), test.head().await), (id, id), "{on} {fate:?}");
            assert!(
                proxy.take_requests().iter().any(|request| request.contains("FROM lake_receipt"))
            );
            // With no snapshot of its own.
            proxy.set_rule(at_commit(fate));
            lake.session()
                .sql(&format!("CALL set_option('target_file_size', '{id}MB')"))
                .await
                .unwrap();
        }
        assert_eq!(test.rows("SELECT count(n) FROM t").await, ["60"]);
        assert_eq!(
            (test.data_files().len(), test.lake.latest().events().await.unwrap().len()),
            (2, 2)
        );
    }
}

#[tokio::test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
async fn a_connection_that_is_lost_at_any_step_is_made_again() {
    for on in SERVERS {
        let test = TestLake::on(on, SETUP).await;
        let (proxy, location) = through_proxy(&test.deployment);
        let lake = Lake::open(location).await.unwrap();
        for step in 0..16 {
            let mut steps = 0..;
            proxy
                .set_rule(move |_| if steps.next() == Some(step) { Fate::Cut } else { Fate::Pass });
            lake.session().sql(&format!("INSERT INTO t VALUES ({step})")).await.unwrap();
        }
        assert_eq!(test.rows("SELECT count(*), count(DISTINCT n) FROM t").await, ["16|16"]);
    }
}

#[tokio::test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
async fn a_server_that_stops_in_mid_commit_leaves_it_in_doubt_and_its_files_in_place() {
    for on in SERVERS {
        let test = TestLake::on(on, SETUP).await;
        let (proxy, location) = through_proxy(&test.deployment);
        let lake = Lake::open(location).await.unwrap();
        proxy.set_rule(at_commit(Fate::Stop));
        let error = lake.session().sql("INSERT INTO t FROM range(30)").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Uncertain);
        assert_says(error, &["may or may not have landed", "lake log"]);
        assert_says(
            lake.session().sql("FROM t").await.unwrap_err(),
            &["cannot connect to the catalog"],
        );
        proxy.set_rule(|_| Fate::Pass);
        lake.session().sql("INSERT INTO t VALUES (1)").await.unwrap();
        assert_eq!(test.rows("SELECT count(n) FROM t").await, ["31"]);
    }
}

#[tokio::test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
async fn a_connection_that_falls_silent_is_replaced_and_such_a_server_is_an_error() {
    let test = TestLake::on("postgres", SETUP).await;
    let (proxy, location) = through_proxy(&test.deployment);
    let lake = Lake::open(location + "&connect_timeout=1").await.unwrap();
    proxy.set_rule(at_commit(Fate::Mute));
    lake.session().sql("INSERT INTO t VALUES (1)").await.unwrap();
    assert_eq!(test.rows("FROM t").await, ["1"]);
    proxy.set_rule(|_| Fate::Swallow);
    assert_says(lake.session().sql("FROM t").await.unwrap_err(), &["does not answer"]);
}

#[tokio::test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
async fn a_backup_replaces_no_commit_that_lands_just_before_it() {
    let source = TestLake::on("", SETUP).await;
    let (place, mut options) =
        (Deployment::new("postgres", source.path("copy").as_ref()), BackupOptions::default());
    options.data_path = place.data_path.clone();
    source.lake.backup_with(&place.location, &options).await.unwrap();
    let ((proxy, location), direct) = (through_proxy(&place), place.location.clone());
    proxy.set_rule(move |text| {
        if text.contains("LOCK TABLE") {
            Cli::empty().ok(&["--lake", &direct, "sql", "INSERT INTO t VALUES (1)"]);
        }
        Fate::Pass
    });
    assert_says(source.lake.backup(location).await.unwrap_err(), &["written to meanwhile"]);
    assert_eq!(Cli::empty().csv(&["--lake", &place.location, "sql", "FROM t"]), ["n", "1"]);
}
