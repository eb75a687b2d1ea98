//! The tests of behaviour once more, with the catalog and the data in other places.
//!
//! To run any test so, name the places in `LAKE_TEST_ON`, as in `LAKE_TEST_ON="postgres s3"`.

use std::process::Command;

use crate::support::Cli;

const BEHAVIOUR: &str = "added_files:: alter:: amendments:: change_feed:: changed_rows::a_table_is conflicts:: definitions:: diff:: edits:: \
                         expiry:: fleet:: keyed:: labels:: lineage::lasting::expiry checks::a_gate rebuild::changes_in_place_are layout:: maintenance:: options:: restore:: transactions:: \
                         pruning::the_catalog_query pruning::statistics_that pruning::a_large_write pruning::no_filter \
                         hashes::a_kept sets::versions::expiry_spares sets::versions::writers_that verify::maintenance_expiry verify::findings";

/// These look into a SQLite file or at the local disk, or stand in for one.
const LOCAL_ONLY: &str = "expired_inlined_values_are_gone an_erased_value_is_in_no_folders a_commit_waits_out_a_lock \
                          a_full_disk_fails filters_skip_the_other_partitions each_option_shapes_the_files \
                          what_a_transaction_writes_and_deletes_again a_commit_that_a_read_lock_stops";

/// These count on inlined rows, which we do not write to MySQL.
const NEED_INLINING: &str = "\
    inlined_rows_are_in_the_feed_with duckdb_dates_our_deletes_from_a_flushed \
    a_delete_file_is_dated_anew_if only_the_affected_rows_are_written_and \
    what_a_remaining_snapshot_needs_stays_for the_matrix_holds_and_each_conflict_names \
    a_flush_empties_the_catalog_and_keeps a_merge_keeps_to_its_bounds_and \
    a_transaction_that_a_repack_overtakes_loses a_write_that_overtakes_a_repack_is \
    a_rewrite_takes_the_files_past_its maintenance_runs_only_where_it_is_plainly \
    flushes_and_merges_keep_to_partitions rows_that_cannot_be_flushed_are_left \
    rows_that_keep_changing_hold_up_no once_the_old_columns_have_expired_such \
    the_commands_report_attribute_and_keep_to a_table_comes_before_its_schema_and \
    options_are_stored_as_duckdb_stores_them a_transaction_spans_tables_reads_its_own \
    a_large_write_streams_to_several_files racing_commits_that_conflict_name_the_thing \
    ten_rows_are_inlined_and_eleven_are expiry_keeps_edges_versions";

/// In these DuckDB changes a table that has rows, which its MySQL extension cannot.
const NEED_DUCKDB_TO_WRITE: &str = "\
    a_deleted_value_that_would_not_fit defaults_and_not_null_hold_in_both \
    each_change_shows_in_both_engines_and what_duckdb_wrote_and_took_back_or \
    updating_some_of_a_file_and_deleting a_delete_conflicts_with_a_compaction_and we_use_duckdbs \
    both_engines_sort_by_the_keys_that a_merge_across_added_columns_makes_one \
    a_merge_takes_files_with_deletes_and rows_that_duckdb_left_with_one_id";

/// It takes long, and is about what SQL means, which depends on no place.
const SLOW: &str = "each_statement_leaves_what_it_does";

/// These take long too, and depend on the catalog alone.
const OF_THE_CATALOG: &str = "conflicts::the_matrix_holds edits::every_type_goes_through";

fn run(on: &str, tests: &[&str], left_out: &[&str]) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env("LAKE_TEST_ON", on).args(tests.iter().flat_map(|names| names.split_whitespace()));
    let left_out = [LOCAL_ONLY, SLOW, "deployments::"].into_iter().chain(left_out.iter().copied());
    command.args(left_out.flat_map(str::split_whitespace).flat_map(|name| ["--skip", name]));
    let run = Cli::finish(&mut command);
    let failures: Vec<_> = run.out.lines().filter(|line| !line.ends_with("... ok")).collect();
    assert!(
        run.code == 0 && run.out.contains("... ok"),
        "on {on}:\n{}\n{}",
        failures.join("\n"),
        run.err
    );
}

#[test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
fn on_postgres_with_s3() {
    let with_duckdb = "verify::duckdbs hashes::it_depends demo::the_clinical_flow pilot::duckdb_returns histories:: interop::duckdb_reads_every interop::the_engines_take";
    run(
        "postgres s3",
        &[
            BEHAVIOUR,
            with_duckdb,
            "processes:: verify::each_edit grants::tokens flight::adbc::sixteen",
        ],
        &[],
    );
}

#[test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
fn on_mysql() {
    run(
        "mysql",
        &[BEHAVIOUR, "processes:: grants::tokens"],
        &[NEED_INLINING, NEED_DUCKDB_TO_WRITE],
    );
}

#[test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
fn on_gcs() {
    // DuckDB sends no token with a listing.
    run(
        "gs",
        &[BEHAVIOUR],
        &[OF_THE_CATALOG, "the_functions_have_duckdbs_columns what_a_remaining_snapshot_needs"],
    );
}

#[test]
#[cfg_attr(not(has_duckdb), ignore = "needs DuckDB")]
fn encrypted() {
    run("encrypted", &["histories:: interop::duckdb_reads_every"], &[]);
}

#[test]
#[cfg_attr(not(has_servers), ignore = "needs the servers")]
fn on_azure() {
    run("az", &[BEHAVIOUR], &[OF_THE_CATALOG]);
}
