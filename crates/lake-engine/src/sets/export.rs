//! A version of a set as a folder that is read and verified without any lake. It is a stored format.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Component, Path, PathBuf};

use datafusion::arrow::array::RecordBatch;
use lake_formats::{Request, Source};
use lake_spec::arrow::schema;
use lake_spec::{Column, ColumnType, Sha256};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::document::{self, Document, FORMAT, labels_digest};
use super::{Member, OpenSet, SetCheck, short};
use crate::memory::Memory;
use crate::runtime::blocking;
use crate::storage::{as_url, sync};
use crate::write::{Casts, fit};
use crate::{
    Error, ErrorKind, Format, ReadOptions, Result, Rows, WriteOptions, export, hash, sql, text,
};

const MANIFEST: &str = "manifest.json";
const SUMS: &str = "SHA256SUMS";
const CODE: &str = "code";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    citation: String,
    version: i64,
    time: String,
    author: Option<String>,
    message: String,
    set: Document,
    /// One for each member.
    files: Vec<DataFile>,
}

#[derive(Serialize, Deserialize)]
struct DataFile {
    path: String,
    /// Parquet lacks some of the types.
    columns: Vec<Field>,
}

#[derive(Serialize, Deserialize)]
struct Field {
    name: String,
    r#type: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    children: Vec<Self>,
}

impl Field {
    fn of(column: &Column) -> Self {
        Self {
            name: column.name.clone(),
            r#type: column.column_type.catalog_name(),
            children: column.children.iter().map(Self::of).collect(),
        }
    }

    fn column(&self) -> Column {
        Column::nested(
            &self.name,
            ColumnType::from_catalog_name(&self.r#type),
            self.children.iter().map(Self::column).collect(),
        )
    }
}

/// `data/imported.main.dm.parquet`, with the start of the hash if that is needed to tell it from the `taken`.
fn path_of(member: &Member, taken: &[DataFile]) -> String {
    let parts = member.source.iter().chain([&member.schema, &member.table]);
    let stem = parts
        .map(|part| utf8_percent_encode(part, ESCAPED).to_string())
        .collect::<Vec<_>>()
        .join(".");
    let stem = stem.get(..200).unwrap_or(&stem);
    let endings = [String::new(), format!("@{}", short(&member.hash))]
        .into_iter()
        .chain((2..).map(|number| format!("@{number}")));
    let mut paths = endings.map(|ending| format!("data/{stem}{ending}.parquet"));
    paths
        .find(|path| !taken.iter().any(|other| other.path.eq_ignore_ascii_case(path)))
        .unwrap_or_default()
}

/// A manifest is input, and its paths must not lead out of its folder.
fn inside(folder: &Path, path: &str) -> Result<PathBuf> {
    match Path::new(path).components().all(|part| matches!(part, Component::Normal(_))) {
        true => Ok(folder.join(path)),
        false => Err(Error::corrupt(format!("the path {path} leads out of the folder"))),
    }
}

impl OpenSet {
    /// Writes a new folder with each member as Parquet, the code, a manifest and checksums.
    ///
    /// It is verified before it appears, and [`verify_set_export`] does so again without the lake.
    pub async fn export(&self, folder: impl AsRef<Path>) -> Result<()> {
        let folder = folder.as_ref();
        let written = self.write_folder(folder).await;
        written.map_err(|error| {
            error.context(format!(
                "cannot export the set {} to {}",
                self.version(),
                text::shown(folder)
            ))
        })
    }

    async fn write_folder(&self, folder: &Path) -> Result<()> {
        if as_url(folder).is_some() {
            return Err(Error::unsupported("it is not a local folder")
                .with_hint("export to one, and upload that"));
        }
        if folder.symlink_metadata().is_ok()
            && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none())
        {
            return Err(Error::new(
                ErrorKind::AlreadyExists,
                "it is there already, and is not an empty folder",
            ));
        }
        let (set, mut scopes) = (self.version(), Vec::new());
        for member in set.members() {
            scopes.push(self.lakes.scope(member).await?);
        }
        self.lakes.all_open().iter().try_for_each(|lake| export::check_outside(lake, folder))?;
        let folder = crate::data_path::real_path(folder)?;
        let parent = folder.parent().unwrap_or(&folder);
        std::fs::create_dir_all(parent)?;
        let draft = tempfile::Builder::new().prefix(".lake-export-").tempdir_in(parent)?;
        // Within it, so as to have the permissions of any new folder.
        let root = draft.path().join("set");
        std::fs::create_dir_all(root.join("data"))?;

        let (mut files, options) = (Vec::new(), WriteOptions::default());
        for (member, scope) in set.members().iter().zip(scopes) {
            let (planned, path) =
                (sql::plan_all_of(&scope, &member.name()).await?, path_of(member, &files));
            let columns = planned.columns.iter().map(Field::of).collect();
            let written = export::write(
                Vec::new(),
                &scope.lake.0.storage,
                vec![(None, planned)],
                &root.join(&path),
                &options,
            )
            .await;
            written.map_err(|error| error.context(member))?;
            files.push(DataFile { path, columns });
        }
        for file in set.code() {
            let path = inside(&root.join(CODE), &file.name)?;
            path.parent().iter().try_for_each(std::fs::create_dir_all)?;
            std::fs::write(path, self.read_code(file).await?)?;
        }
        // Where the lakes are is nothing to whoever gets the folder.
        let Document { format, name, tags, members, code, .. } = set.document.clone();
        let manifest = Manifest {
            format: FORMAT,
            citation: set.citation.clone(),
            version: set.version,
            time: text::time(set.time),
            author: set.author.clone(),
            message: set.message.clone(),
            set: Document { format, name, tags, members, code, ..Document::default() },
            files,
        };
        std::fs::write(root.join(MANIFEST), document::to_json(&manifest)? + "\n")?;
        let own = root.clone();
        blocking(move || write_sums(&own)).await?;
        let checks = check_members(&root, &manifest, &self.lakes.own.0.options.memory).await?;
        if let Some((name, problem)) =
            checks.iter().find_map(|check| Some((&check.name, check.problem.as_ref()?)))
        {
            return Err(Error::corrupt(format!("{name} is not what the set cites: {problem}")));
        }
        std::fs::rename(root, &folder)?;
        Ok(sync(&folder.join(SUMS), 2)?)
    }
}

/// Blocks. Every file below a folder, by its path from there.
fn files_in(root: &Path) -> Result<BTreeSet<String>> {
    let (mut folders, mut files) = (vec![String::new()], BTreeSet::new());
    while let Some(folder) = folders.pop() {
        for entry in root.join(&folder).read_dir()? {
            let entry = entry?;
            let path = format!("{folder}{}", entry.file_name().to_string_lossy());
            if entry.file_type()?.is_dir() {
                folders.push(path + "/")
            } else {
                files.extend([path])
            }
        }
    }
    Ok(files)
}

/// Blocks. In the form that `sha256sum --check` reads.
fn write_sums(root: &Path) -> Result<()> {
    let mut lines = String::new();
    for path in files_in(root)? {
        sync(&root.join(&path), path.matches('/').count())?;
        lines += &format!("{}  {path}\n", Sha256::of(File::open(root.join(&path))?)?);
    }
    Ok(std::fs::write(root.join(SUMS), lines)?)
}

fn sha256_of(root: &Path, path: &str) -> Result<String> {
    let path = Some(inside(root, path)?).filter(|path| path.is_file());
    Ok(Sha256::of(File::open(path.ok_or_else(|| Error::not_found("it is missing"))?)?)?)
}

/// Checks a folder that [`OpenSet::export`] has written, and returns the citation that it holds and the checks.
///
/// Whoever can change the folder can make it hold another citation, so compare that with the cited one.
pub async fn verify_set_export(folder: impl AsRef<Path>) -> Result<(String, Vec<SetCheck>)> {
    let root = folder.as_ref().to_owned();
    let read = async {
        let manifest: Manifest =
            document::from_json(&tokio::fs::read_to_string(root.join(MANIFEST)).await?)?;
        manifest.set.check(&manifest.citation)?;
        match manifest.files.len() == manifest.set.members.len() {
            true => Ok(manifest),
            false => {
                Err(Error::corrupt("it is damaged: it does not have one file for each member"))
            }
        }
    };
    let manifest = read
        .await
        .map_err(|error| error.context(format!("cannot read {}", root.join(MANIFEST).display())))?;
    let (mut checks, citation) =
        (check_members(&root, &manifest, &Memory::default()).await?, manifest.citation.clone());
    checks.extend(blocking(move || check_files(&root, &manifest)).await?);
    Ok((citation, checks))
}

async fn check_members(root: &Path, manifest: &Manifest, memory: &Memory) -> Result<Vec<SetCheck>> {
    let mut checks = Vec::new();
    for (member, file) in manifest.set.members.iter().zip(&manifest.files) {
        let check = async {
            let (path, mut options) = (inside(root, &file.path)?, ReadOptions::default());
            options.format = Some(Format::Parquet);
            let source =
                blocking(move || Source::open(&path, None, &Request::new(&options))).await?;
            let (stored, columns): (_, Vec<_>) =
                (source.columns.clone(), file.columns.iter().map(Field::column).collect());
            if !stored.iter().map(|own| &own.name).eq(columns.iter().map(|own| &own.name)) {
                return Err(Error::corrupt("its file has other columns"));
            }
            let (labels, wanted) =
                (labels_digest(source.label.as_deref(), &stored), columns.clone());
            let batches = source.batches()?.map(move |batch| {
                let batch = batch?;
                let arrays = batch.columns().iter().zip(stored.iter().zip(&wanted));
                let arrays = arrays.map(|(array, (from, to))| fit(array, from, to, Casts::Exact));
                Ok::<_, Error>(RecordBatch::try_new(
                    schema(&wanted),
                    arrays.collect::<Result<_>>()?,
                )?)
            });
            let rows = Rows::from_blocking(schema(&columns), batches);
            member.check(&hash::of_rows(columns, rows, memory).await?, &labels)
        };
        checks.push(SetCheck::of(member, Some(&member.hash), check.await)?);
    }
    Ok(checks)
}

/// Blocks. The code against the manifest, and then any file that does not fit the checksums.
fn check_files(root: &Path, manifest: &Manifest) -> Result<Vec<SetCheck>> {
    let compare = |path: &str, expected: &str| match sha256_of(root, path)? {
        found if found == expected => Ok(()),
        found => Err(Error::corrupt(format!("it was changed: its SHA-256 is {found}"))),
    };
    let (mut checks, mut cited) = (Vec::new(), BTreeSet::from([MANIFEST.to_owned()]));
    for file in &manifest.set.code {
        let path = format!("{CODE}/{}", file.name);
        checks.push(SetCheck::of(&file.name, Some(&file.sha256), compare(&path, &file.sha256))?);
        cited.insert(path);
    }
    cited.extend(manifest.files.iter().map(|file| file.path.clone()));
    let sums = std::fs::read(root.join(SUMS)).unwrap_or_default();
    let sums = String::from_utf8_lossy(&sums);
    let sums: BTreeMap<_, _> = sums
        .lines()
        .filter_map(|line| line.split_once("  "))
        .map(|(sum, path)| (path, sum))
        .collect();
    for path in files_in(root)?.union(&cited).filter(|path| *path != SUMS) {
        let outcome = match sums.get(path.as_str()) {
            _ if !cited.contains(path) => Err(Error::corrupt("it is no part of the set")),
            Some(expected) => compare(path, expected),
            None => Err(Error::corrupt(format!("{SUMS} does not list it"))),
        };
        checks.extend(
            Some(SetCheck::of(path, sums.get(path.as_str()).copied(), outcome)?)
                .filter(|check| check.problem.is_some()),
        );
    }
    Ok(checks)
}
