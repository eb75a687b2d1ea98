//! The one gate that every file or URL named by a user passes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lake_formats::{Request, Source, Stage, Watcher};
use lake_spec::{Column, ColumnType, fold, sql_name};

use crate::grant::denied;
use crate::progress::Listener;
use crate::storage::{Storage, is_pipe};
use crate::{Error, Progress, ReadOptions, Result, sql};

/// The sheets of a workbook, or the datasets of a SAS transport file.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FileMembers {
    /// Each is a value for [`ReadOptions::member`].
    pub names: Vec<String>,
    /// What was left out.
    pub notes: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct FileGate {
    pub(crate) is_open: bool,
    pub(crate) storage: Storage,
    pub(crate) progress: Option<Listener>,
}

impl std::fmt::Debug for FileGate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("FileGate").field(&self.is_open).finish()
    }
}

impl FileGate {
    pub(crate) fn new(is_open: bool, storage: &Storage) -> Self {
        Self { is_open, storage: storage.clone(), progress: None }
    }

    pub(crate) fn check_open(&self) -> Result<()> {
        match self.is_open {
            true => Ok(()),
            false => Err(denied("this session may use the lake alone, and no other files")),
        }
    }

    /// Blocks.
    pub(crate) fn find(&self, pattern: &str) -> Result<Vec<PathBuf>> {
        self.check_open().and_then(|()| self.storage.find(pattern))
    }

    /// Blocks. Text in a column that has a namesake among `expected` is read as that type.
    pub(crate) fn open(
        &self,
        path: &Path,
        options: &ReadOptions,
        expected: &[Column],
    ) -> Result<Source> {
        self.check_open()?;
        let typed = options.types.iter().map(|(name, text)| {
            let column = sql::parse_type(text)
                .map_err(|error| error.context(format!("the type of {}", sql_name(name))))?;
            Ok(column.named(name))
        });
        let forced = typed.collect::<Result<Vec<_>>>()?;
        let (name, copy) = self.storage.at_hand(path)?;
        Ok(Source::open(
            &name,
            copy,
            &Request { options, forced: &forced, expected, watcher: self.watcher() },
        )?)
    }

    /// Blocks.
    pub(crate) fn members(&self, path: &Path, options: &ReadOptions) -> Result<FileMembers> {
        self.check_open()?;
        if path == "-" || (is_pipe(path) && path.exists() && !path.is_dir()) {
            return Err(Error::invalid("a pipe cannot be read once for each of its parts")
                .with_hint("save it as a file first"));
        }
        let ((name, copy), mut notes) = (self.storage.at_hand(path)?, Vec::new());
        let names = Source::members(&name, copy, &Request::new(options), &mut notes)?;
        Ok(FileMembers {
            names,
            notes: notes.iter().map(|note| format!("{}: {note}", name.display())).collect(),
        })
    }

    fn watcher(&self) -> Option<Watcher> {
        let listener = self.progress.clone()?;
        Some(Arc::new(move |Stage { task, done, total, is_over }| {
            listener(Progress { task, done, total, is_over })
        }))
    }
}

/// For each name whose columns differ in type, the type in SQL that holds the values of all.
pub(crate) fn common_types<'a>(
    guesses: impl IntoIterator<Item = &'a Column>,
) -> Vec<(String, String)> {
    let mut by_name = BTreeMap::<_, Vec<&Column>>::new();
    guesses
        .into_iter()
        .for_each(|column| by_name.entry(fold(&column.name)).or_default().push(column));
    let common = |mut all: Vec<&Column>| {
        let name = all.first()?.name.clone();
        all.dedup_by_key(|column| column.sql_type());
        (all.len() > 1).then_some(())?;
        all.retain(|column| column.column_type != ColumnType::Null);
        all.dedup_by_key(|column| column.sql_type());
        let common = match &all[..] {
            [only] => only.sql_type(),
            _ if all.iter().all(|column| column.column_type.is_numeric()) => "DOUBLE".into(),
            _ if all.iter().any(|column| column.column_type.is_nested()) => "JSON".into(),
            _ => "VARCHAR".into(),
        };
        Some((name, common))
    };
    by_name.into_values().filter_map(common).collect()
}
