//! The options of a lake, a schema or a table.

use std::str::FromStr;
use std::sync::Arc;

use lake_catalog::{Change, OptionChange, Table};
use lake_spec::{ColumnType, Value, fold, sql_name};

use crate::names::unknown;
use crate::scope::Scope;
use crate::write::Pending;
use crate::{Error, Reader, Result, TableName, Transaction, sql};

/// What an option holds for. A table's value comes before its schema's, and that before the lake's.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptionScope {
    /// The whole lake.
    Lake,
    /// The tables of the schema of this name.
    Schema(String),
    /// One table.
    Table(TableName),
}

impl std::fmt::Display for OptionScope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Lake => f.write_str("the lake"),
            Self::Schema(name) => write!(f, "schema {}", sql_name(name)),
            Self::Table(name) => write!(f, "table {name}"),
        }
    }
}

/// The value of an option.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct OptionInfo {
    /// Its name.
    pub name: &'static str,
    /// The value as the catalog stores it. An option that is off by default has none.
    pub value: Option<String>,
    /// What the value was set for, or `None` if it is the default.
    pub scope: Option<OptionScope>,
    /// What the option does.
    pub description: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Flag,
    Number(u64, u64),
    Bytes,
    Compression,
    Version,
    Share,
    /// Only the whole lake has these.
    Age,
}

/// The name, the kind of value, the default and the purpose of each.
const OPTIONS: [(&str, Kind, Option<&str>, &str); 16] = [
    ("auto_compact", Kind::Flag, Some("true"), "Whether maintenance flushes and merges a table"),
    (
        "data_inlining_row_limit",
        Kind::Number(0, u32::MAX as u64),
        Some("10"),
        "Up to how many rows a write keeps in the catalog",
    ),
    ("delete_older_than", Kind::Age, None, "How long maintenance keeps a file that is not needed"),
    ("expire_older_than", Kind::Age, None, "How long maintenance keeps a snapshot"),
    ("hive_file_pattern", Kind::Flag, Some("true"), "Whether each partition has a folder"),
    ("parquet_compression", Kind::Compression, Some("snappy"), "How files are compressed"),
    ("parquet_compression_level", Kind::Number(1, 22), None, "How hard zstd, gzip and brotli try"),
    (
        "parquet_row_group_size",
        Kind::Number(1, u32::MAX as u64),
        Some("122880"),
        "The most rows in a row group",
    ),
    (
        "parquet_row_group_size_bytes",
        Kind::Bytes,
        Some("134217728"),
        "The size at which a row group ends",
    ),
    ("parquet_version", Kind::Version, Some("V1"), "Which Parquet encodings are used"),
    (
        "per_thread_output",
        Kind::Flag,
        Some("false"),
        "Whether each processor writes files of its own",
    ),
    (
        "require_commit_message",
        Kind::Flag,
        Some("false"),
        "Whether a commit needs an author and a message",
    ),
    (
        "rewrite_delete_threshold",
        Kind::Share,
        Some("0.95"),
        "The deleted share at which maintenance rewrites a file",
    ),
    ("sort_on_insert", Kind::Flag, Some("true"), "Whether new rows are sorted by the sort keys"),
    ("target_file_size", Kind::Bytes, Some("536870912"), "The size at which a data file ends"),
    (
        "write_deletion_vectors",
        Kind::Flag,
        Some("false"),
        "Whether delete files are bitmaps, and not Parquet",
    ),
];

pub(crate) fn description(name: &str) -> Option<&'static str> {
    OPTIONS.iter().find(|option| option.0 == name).map(|option| option.3)
}

impl Kind {
    /// The value as DuckDB would store it, or else what was expected.
    fn stored(self, text: &str) -> Result<String, String> {
        const CODECS: [&str; 7] =
            ["snappy", "zstd", "gzip", "brotli", "lz4", "lz4_raw", "uncompressed"];
        let folded = fold(text.trim());
        let (stored, expected) = match self {
            Self::Flag => (sql::flag(&folded).map(|flag| flag.to_string()), "true or false".into()),
            Self::Number(least, most) => (
                folded
                    .parse()
                    .ok()
                    .filter(|number| (least..=most).contains(number))
                    .map(|n: u64| n.to_string()),
                format!("a whole number from {least} to {most}"),
            ),
            Self::Bytes => {
                (bytes(&folded).map(|size| size.to_string()), "a size such as 64MB or 1GiB".into())
            }
            Self::Compression => (
                CODECS.contains(&&*folded).then_some(folded),
                format!("one of {}", CODECS.join(", ")),
            ),
            Self::Version => {
                let number = folded.strip_prefix('v').unwrap_or(&folded);
                (["1", "2"].contains(&number).then(|| format!("V{number}")), "1 or 2".into())
            }
            Self::Share => (
                folded
                    .parse()
                    .ok()
                    .filter(|share| (0.0..=1.0).contains(share))
                    .map(|share: f64| format!("{share:.6}")),
                "a number from 0 to 1".into(),
            ),
            Self::Age => {
                let is_age = matches!(
                    Value::parse_scalar(&folded, &ColumnType::Interval),
                    Some(Value::Interval(age)) if age.months >= 0 && age.days >= 0 && age.micros >= 0
                );
                // A bare number would be seconds, where days were meant.
                let is_bare = folded.parse::<f64>().is_ok();
                (
                    (folded.is_empty() || (is_age && !is_bare)).then_some(folded),
                    "an interval such as 30 days".into(),
                )
            }
        };
        stored.ok_or(expected)
    }
}

pub(crate) fn bytes(text: &str) -> Option<u64> {
    let (number, unit) =
        text.split_at(text.find(|c: char| c.is_alphabetic()).unwrap_or(text.len()));
    let unit = unit.trim_end_matches('s');
    let mut prefixes = ["kilo", "mega", "giga", "tera"].into_iter().zip(1..);
    let factor = prefixes.find_map(|(prefix, power)| match unit.strip_prefix(&prefix[..1])? {
        "ib" => Some(1024_f64.powi(power)),
        rest => (["", "b"].contains(&rest) || unit == format!("{prefix}byte"))
            .then(|| 1000_f64.powi(power)),
    });
    let size = number.trim().parse::<f64>().ok()?
        * factor.or(["", "b", "byte"].contains(&unit).then_some(1.0))?;
    (1.0..1e18).contains(&size).then_some(size as u64)
}

impl Scope {
    /// The value that holds for a table.
    pub(crate) fn option<T: FromStr>(&self, table: &Table, key: &str) -> Result<Option<T>> {
        let invalid = |text| {
            Error::corrupt(format!("the option {key} has the invalid value {text}"))
                .with_hint("set it again with lake option")
        };
        self.state
            .options
            .of_table(key, table)
            .map(|text| text.parse().map_err(|_| invalid(text)))
            .transpose()
    }

    pub(crate) fn inlining_limit(&self, table: &Table) -> Result<usize> {
        let limit = self.option(table, "data_inlining_row_limit")?.unwrap_or(10);
        Ok(if self.state.inlining.is_on() { limit } else { 0 })
    }

    pub(crate) fn target_file_size(&self, table: &Table) -> Result<usize> {
        Ok(self.option(table, "target_file_size")?.unwrap_or(1 << 29))
    }

    pub(crate) fn is_encrypted(&self) -> bool {
        self.state.options.of_lake("encrypted") == Some("true")
    }

    /// In the catalog's spelling. `None` if the schema or the table is gone.
    fn named_scope(&self, scope: lake_catalog::OptionScope) -> Option<OptionScope> {
        Some(match scope {
            lake_catalog::OptionScope::Lake => OptionScope::Lake,
            lake_catalog::OptionScope::Schema(id) => {
                OptionScope::Schema(self.objects().schema_by_id(id).ok()?.name.clone())
            }
            lake_catalog::OptionScope::Table(id) => {
                OptionScope::Table(self.name_of(self.objects().table_by_id(id)?))
            }
        })
    }

    /// The scope itself, and then those that it falls back on.
    fn scopes_of(&self, scope: &OptionScope) -> Result<Vec<lake_catalog::OptionScope>> {
        use lake_catalog::OptionScope as Stored;
        Ok(match scope {
            OptionScope::Lake => vec![Stored::Lake],
            OptionScope::Schema(name) => vec![Stored::Schema(self.schema(name)?.id), Stored::Lake],
            OptionScope::Table(name) => {
                let table = self.table(name)?;
                vec![Stored::Table(table.id), Stored::Schema(table.schema_id), Stored::Lake]
            }
        })
    }
}

impl Pending {
    pub(crate) fn set_option(
        &mut self,
        name: &str,
        value: Option<&str>,
        of: &OptionScope,
    ) -> Result<()> {
        let known = || OPTIONS.iter().map(|option| (option.0.into(), option.0.into())).collect();
        let found = OPTIONS.iter().find(|option| option.0 == fold(name));
        let (key, kind, ..) =
            *found.ok_or_else(|| unknown(format!("option {name}"), name, known()))?;
        if kind == Kind::Age && *of != OptionScope::Lake && value.is_some() {
            return Err(Error::invalid(format!("{key} can be set for the whole lake only")));
        }
        let stored = |text| {
            kind.stored(text)
                .map_err(|expected| Error::invalid(format!("{key} is {expected}, and not {text}")))
        };
        let scope = self.scope.scopes_of(of)?[0];
        let recorded_for = self.scope.named_scope(scope).map(|scope| scope.to_string());
        self.change_option(OptionChange {
            key: key.into(),
            value: value.map(stored).transpose()?,
            scope,
            recorded_for,
        });
        Ok(())
    }

    pub(crate) fn change_option(&mut self, change: OptionChange) {
        Arc::make_mut(&mut self.scope.state.options).apply(&change);
        self.scope.changes_mut().push(Change::SetOption(change));
    }
}

impl Transaction {
    /// Sets an option, or with `None` removes it.
    ///
    /// It holds for the rest of this transaction, and for everyone once that commits. Options have no
    /// history, so the change makes no snapshot; it is recorded as an [`Event`](crate::Event).
    pub async fn set_option(
        &mut self,
        name: &str,
        value: Option<&str>,
        scope: &OptionScope,
    ) -> Result<()> {
        self.start_writing_to_lake().await?.set_option(name, value, scope)?;
        self.end_write(Ok(()))
    }
}

impl Reader {
    /// Each option with the value that holds for `scope`. Options are as they are now, at any snapshot.
    pub async fn options_for(&self, scope: &OptionScope) -> Result<Vec<OptionInfo>> {
        let lake = self.scope().await?;
        let scopes = lake.scopes_of(scope)?;
        let info = |(name, _, default, description): (&'static str, _, Option<&str>, _)| {
            let set = scopes
                .iter()
                .find_map(|of| lake.state.options.all().find(|set| (set.0, set.2) == (name, *of)));
            let value = set.map(|set| set.1).or(default).map(str::to_owned);
            OptionInfo {
                name,
                value,
                scope: set.and_then(|set| lake.named_scope(set.2)),
                description,
            }
        };
        Ok(OPTIONS.map(info).into())
    }

    /// The same for the lake, with each value that is set for a schema or a table after the lake's.
    pub async fn options(&self) -> Result<Vec<OptionInfo>> {
        let (lake, mut all) = (self.scope().await?, Vec::new());
        for option in self.options_for(&OptionScope::Lake).await? {
            let others = lake.state.options.all().filter(|set| set.0 == option.name).filter_map(
                |(_, value, of)| {
                    let scope = lake.named_scope(of).filter(|scope| *scope != OptionScope::Lake)?;
                    Some(OptionInfo {
                        value: Some(value.into()),
                        scope: Some(scope),
                        ..option.clone()
                    })
                },
            );
            all.extend([option.clone()].into_iter().chain(others));
        }
        Ok(all)
    }
}
