//! Which rows of the catalog the chain covers, and how they are grouped. This is a stored format.
//!
//! Paths are left out, since a backup changes them, and a file's digest shows a wrong one. So are
//! options and a table's own statistics, which other programs change without a trace.

/// The range of ids by which a part's rows are grouped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Snapshot,
    Object,
    File,
    Event,
}

/// Rows of one kind.
#[derive(Debug)]
pub(super) struct Part {
    pub(super) name: &'static str,
    /// What users call it.
    pub(super) shown: &'static str,
    /// The catalog's tables. The inlined ones have no fixed names, and are not listed.
    pub(super) tables: &'static [&'static str],
    /// The column that has the owner's id.
    pub(super) by: &'static str,
    pub(super) owner: Owner,
}

pub(super) const SNAPSHOT: &str = "snapshot";
pub(super) const DATA_FILE: &str = "data_file";
pub(super) const DELETE_FILE: &str = "delete_file";
pub(super) const FILE_STATS: &str = "file_stats";
pub(super) const INLINED: &str = "inlined";
pub(super) const INLINED_DELETES: &str = "inlined_deletes";
pub(super) const STATEMENT: &str = "statement";
pub(super) const PIN: &str = "pin";

/// All that a flush, a merge or a rewrite can change.
pub(super) const OF_ROWS: [&str; 4] = [DATA_FILE, DELETE_FILE, INLINED, INLINED_DELETES];

const BEGIN: &str = "begin_snapshot";

const fn part(
    [name, shown]: [&'static str; 2],
    tables: &'static [&'static str],
    by: &'static str,
    owner: Owner,
) -> Part {
    Part { name, shown, tables, by, owner }
}

pub(super) const PARTS: [Part; 27] = {
    use Owner::{Event, File, Object, Snapshot};
    [
        part(
            [SNAPSHOT, "the record of author, time, message and changes"],
            &["ducklake_snapshot", "ducklake_snapshot_changes"],
            "snapshot_id",
            Snapshot,
        ),
        part(["schema", "a schema"], &["ducklake_schema"], BEGIN, Snapshot),
        part(["table", "the name"], &["ducklake_table"], BEGIN, Snapshot),
        part(["view", "a view"], &["ducklake_view"], BEGIN, Snapshot),
        part(["macro", "a macro"], &["ducklake_macro"], BEGIN, Snapshot),
        part(
            ["macro_body", "the body of a macro"],
            &["ducklake_macro_impl", "ducklake_macro_parameters"],
            "macro_id",
            Object,
        ),
        part(["tag", "the label of a table or a view"], &["ducklake_tag"], BEGIN, Snapshot),
        part(["column", "a column"], &["ducklake_column"], BEGIN, Snapshot),
        part(["column_tag", "a column's label"], &["ducklake_column_tag"], BEGIN, Snapshot),
        part(
            ["version", "a version of the columns"],
            &["ducklake_schema_versions"],
            BEGIN,
            Snapshot,
        ),
        part(
            ["partitioning", "the partitioning"],
            &["ducklake_partition_info", "ducklake_partition_column"],
            "partition_id",
            Object,
        ),
        part(
            ["sort_order", "the sort order"],
            &["ducklake_sort_info", "ducklake_sort_expression"],
            "sort_id",
            Object,
        ),
        part(
            ["mapping", "the column mapping of a file"],
            &["ducklake_column_mapping", "ducklake_name_mapping"],
            "mapping_id",
            File,
        ),
        part(
            [DATA_FILE, "the record of a data file"],
            &["ducklake_data_file", "ducklake_file_partition_value"],
            "data_file_id",
            File,
        ),
        part(
            [FILE_STATS, "a statistic of a data file"],
            &["ducklake_file_column_stats"],
            "data_file_id",
            File,
        ),
        part(
            [DELETE_FILE, "the record of a delete file"],
            &["ducklake_delete_file"],
            "delete_file_id",
            File,
        ),
        part([INLINED, "an inlined row"], &[], BEGIN, Snapshot),
        part([INLINED_DELETES, "an inlined delete"], &[], BEGIN, Snapshot),
        part(["step", "the lineage"], &["lake_step"], "snapshot_id", Snapshot),
        part([STATEMENT, "the recorded SQL"], &["lake_step"], "snapshot_id", Snapshot),
        part(
            ["accounted", "the lineage's record of expiry"],
            &["lake_accounted"],
            "first_snapshot",
            Snapshot,
        ),
        part(["rewrite", "the mark of a rewrite"], &["lake_rewrite"], "snapshot_id", Snapshot),
        part(
            ["delete_trace", "the trace of a delete"],
            &["lake_delete_trace"],
            "snapshot_id",
            Snapshot,
        ),
        part(
            ["event", "the record"],
            &["lake_event", "lake_amendment", "lake_delivery"],
            "event_id",
            Event,
        ),
        part(["set", "a version of a set"], &["lake_set", "lake_set_file"], "event_id", Event),
        part([PIN, "a pin"], &["lake_pin"], "event_id", Event),
        part(["token", "a token"], &["lake_token"], "event_id", Event),
    ]
};

impl Part {
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        PARTS.iter().find(|part| part.name == name)
    }

    pub(super) fn covers(&self, column: &str) -> bool {
        match column {
            "path" | "path_is_relative" | "end_snapshot" => false,
            "statement_json" => self.name == STATEMENT,
            _ => true,
        }
    }

    /// Whether it holds users' values, which nobody must guess from a digest once they have expired.
    pub(super) fn is_salted(&self) -> bool {
        [INLINED, STATEMENT].contains(&self.name)
    }
}
