//! From one version of a set to the next.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use lake_spec::Sha256;

use super::document::{CodeFile, Document, Member, Tags, labels_digest};
use super::lakes::Lakes;
use super::selector::Selector;
use crate::lineage::Ledger;
use crate::names::unknown;
use crate::runtime::blocking;
use crate::scope::Scope;
use crate::sql::Planner;
use crate::{Error, ErrorKind, Result, Status, TableName, hash};

/// A catalog is no place for large files, and a server limits the size of a value.
const MAX_CODE_BYTES: u64 = 2 << 20;

/// What to put into a set, move in it or take out of it.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct SetEdit {
    members: Vec<String>,
    member_tags: Tags,
    tags: Tags,
    code: Vec<PathBuf>,
    having: Tags,
}

impl SetEdit {
    /// Nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A table or a view such as `silver.ae`, or the tables of a pattern such as `gold.*`.
    ///
    /// `imported:dm` is in the lake of that alias, and `dm@3` is `dm` at snapshot 3.
    pub fn member(mut self, member: impl Into<String>) -> Self {
        self.members.push(member.into());
        self
    }

    /// A tag for each of those members. The values that an edit gives a key replace those that it had.
    pub fn member_tag(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.member_tags.entry(key.into()).or_default().insert(value.into());
        self
    }

    /// The same for the set itself.
    pub fn tag(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.tags.entry(key.into()).or_default().insert(value.into());
        self
    }

    /// A file to keep with the set, or a folder of them.
    pub fn code(mut self, path: impl AsRef<Path>) -> Self {
        self.code.push(path.as_ref().into());
        self
    }

    /// Has an update or a removal take only the members that have this tag.
    pub fn having(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.having.entry(key.into()).or_default().insert(value.into());
        self
    }

    fn selectors(&self) -> Result<Vec<Selector>> {
        self.members.iter().map(|text| Selector::parse(text)).collect()
    }

    fn is_met_by(&self, tags: &Tags) -> bool {
        self.having
            .iter()
            .all(|(key, wanted)| tags.get(key).is_some_and(|own| own.is_superset(wanted)))
    }

    fn check_tags(&self) -> Result<()> {
        let mut all = self.tags.iter().chain(&self.member_tags);
        match all.any(|(key, values)| {
            key.trim().is_empty() || values.iter().any(|value| value.trim().is_empty())
        }) {
            true => {
                Err(Error::invalid("a tag needs a key and a value").with_hint("write KEY=VALUE"))
            }
            false => Ok(()),
        }
    }
}

/// What a write does to one member.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct MemberChange {
    /// What becomes of it.
    pub status: Status,
    /// As it was, unless it is new.
    pub old: Option<Member>,
    /// As it is, unless it is removed.
    pub new: Option<Member>,
}

/// The next version, while it is being made.
pub(super) struct Draft {
    pub(super) document: Document,
    pub(super) lakes: Lakes,
    /// Each lake at its latest snapshot, by its alias.
    pub(super) ledgers: HashMap<Option<String>, Ledger>,
    pub(super) changes: Vec<MemberChange>,
    /// The content of the new code files, by their digests.
    pub(super) files: BTreeMap<String, Vec<u8>>,
    pub(super) notes: Vec<String>,
    /// Whether a member that is as it was has to be read from another snapshot or place.
    pub(super) is_repaired: bool,
}

impl Draft {
    pub(super) fn new(document: Document, lakes: Lakes) -> Self {
        Self {
            document,
            lakes,
            ledgers: HashMap::new(),
            changes: Vec::new(),
            files: BTreeMap::new(),
            notes: Vec::new(),
            is_repaired: false,
        }
    }

    pub(super) async fn ledger(&mut self, source: &Option<String>) -> Result<&Ledger> {
        if !self.ledgers.contains_key(source) {
            let lake = self.lakes.lake(source.as_deref()).await?;
            let ledger =
                blocking(move || Ledger::load(&Scope::load_blocking(&lake, None)?)).await?;
            self.ledgers.insert(source.clone(), ledger);
        }
        Ok(&self.ledgers[source])
    }

    async fn scope(&mut self, source: &Option<String>, at: Option<crate::At>) -> Result<Scope> {
        let latest = self.ledger(source).await?.scope.clone();
        blocking(move || at.map_or_else(|| Ok(latest.clone()), |at| latest.at(at))).await
    }

    /// A table or a view as `scope` has it.
    pub(super) async fn pin(
        &mut self,
        source: &Option<String>,
        scope: &Scope,
        name: &TableName,
        tags: Tags,
    ) -> Result<Member> {
        let (name, uuid, columns) = match scope.find_view(name) {
            Some(view) => {
                let planned = Planner::without_files(scope).all_of(name).await?;
                if planned.is_changing() {
                    return Err(Error::invalid(format!(
                        "the view {name} depends on chance or on the time, and so cannot be cited"
                    ))
                    .with_hint("keep its rows in a table"));
                }
                (scope.name_in(view.schema_id, &view.name), view.uuid, planned.columns)
            }
            None => scope
                .table(name)
                .map(|table| (scope.name_of(table), table.uuid, table.columns.clone()))?,
        };
        let content = hash::of_relation(scope, &name, Some(self.ledger(source).await?)).await?;
        Ok(Member {
            source: source.clone(),
            schema: name.schema().into(),
            table: name.name().into(),
            hash: content.hash,
            rows: content.rows,
            snapshot: scope.state.snapshot.id.0,
            tags,
            labels: labels_digest(scope.label_of(&name).as_deref(), &columns),
            uuid,
            is_view: scope.find_view(&name).is_some(),
            snapshot_time: scope.state.snapshot.time.0,
        })
    }

    fn tables_of(scope: &Scope, selector: &Selector) -> Vec<TableName> {
        let all = scope.objects().tables.iter().map(|table| scope.name_of(table));
        all.filter(|name| selector.fits(name)).collect()
    }

    fn namesakes(&self, source: &Option<String>, name: &TableName) -> Vec<usize> {
        let members = self.document.members.iter().enumerate();
        let own = members
            .filter(|(_, own)| own.source == *source && own.is_called(name.schema(), name.name()));
        own.map(|(index, _)| index).collect()
    }

    fn insert(&mut self, member: Member) {
        self.document.excluded.remove(&member.to_string());
        self.changes.push(MemberChange {
            status: Status::New,
            old: None,
            new: Some(member.clone()),
        });
        self.document.members.push(member);
    }

    pub(super) async fn add(&mut self, edit: &SetEdit) -> Result<()> {
        if !edit.having.is_empty() || (edit.members.is_empty() && !edit.member_tags.is_empty()) {
            return Err(Error::invalid("name the members that are to be added or tagged"));
        }
        self.describe(edit).await?;
        // The latest versions first, since a member that is there is not added again.
        let mut selectors = edit.selectors()?;
        selectors.sort_by_key(|selector| selector.at.is_some());
        for selector in selectors {
            let (source, scope) =
                (&selector.source, self.scope(&selector.source, selector.at).await?);
            for name in self.named(&scope, &selector, edit)? {
                let mut known = self.namesakes(source, &name);
                let now = self.pin(source, &scope, &name, edit.member_tags.clone()).await?;
                let is_same = |index: &usize| self.document.members[*index].is_version_of(&now);
                if selector.at.is_some() || known.iter().any(is_same) {
                    known.retain(is_same);
                } else if !known.is_empty() {
                    self.notes.push(format!("{now} is a member already, and stays at its version; lake set update moves it"));
                }
                if known.is_empty() {
                    self.insert(now);
                }
                known.into_iter().for_each(|index| {
                    self.document.members[index].tags.extend(edit.member_tags.clone())
                });
            }
        }
        Ok(())
    }

    /// What a selector adds. A pattern is remembered.
    fn named(
        &mut self,
        scope: &Scope,
        selector: &Selector,
        edit: &SetEdit,
    ) -> Result<Vec<TableName>> {
        if !selector.is_pattern() {
            return Ok(vec![selector.name.clone()]);
        }
        let views =
            scope.objects().views.iter().map(|view| scope.name_in(view.schema_id, &view.name));
        self.notes.extend(views.filter(|name| selector.fits(name)).map(|name| {
            format!("{name} is a view, which a pattern leaves out; to add it, name it")
        }));
        let names = Self::tables_of(scope, selector);
        if names.is_empty() {
            return Err(Error::not_found(format!("no table matches {}", selector.text))
                .with_hint("a pattern without a schema is for main, and '*.*' for all"));
        }
        if selector.at.is_none() {
            self.document.patterns.insert(selector.text.clone(), edit.member_tags.clone());
        }
        Ok(names)
    }

    /// Takes over the set's own tags, and the code.
    async fn describe(&mut self, edit: &SetEdit) -> Result<()> {
        edit.check_tags()?;
        self.document.tags.extend(edit.tags.clone());
        let paths = edit.code.clone();
        // A folder stands for all that it holds now, and may have been a file before.
        for name in paths.iter().map(|path| code_name(path)).collect::<Result<Vec<_>>>()? {
            let overlaps =
                |own: &str| Path::new(own).starts_with(&name) || Path::new(&name).starts_with(own);
            self.document.code.retain(|file| !overlaps(&file.name));
        }
        for (name, bytes) in blocking(move || read_code(&paths)).await? {
            let sha256 = Sha256::hex(&bytes);
            self.document.code.push(CodeFile { name, sha256: sha256.clone() });
            self.files.insert(sha256, bytes);
        }
        Ok(())
    }

    fn no_member(&self, wanted: &str) -> Error {
        let known = self.document.members.iter().map(|own| (own.table.clone(), own.to_string()));
        unknown(
            format!("member {wanted} in the set {}", self.document.name),
            wanted,
            known.collect(),
        )
    }

    /// The places of the members that an edit names, each with its selector. With none, it names all.
    fn chosen<'a>(
        &self,
        edit: &SetEdit,
        selectors: &'a [Selector],
    ) -> Result<Vec<(usize, Option<&'a Selector>)>> {
        let members = || {
            self.document.members.iter().enumerate().filter(|(_, own)| edit.is_met_by(&own.tags))
        };
        if let Some(idle) =
            selectors.iter().find(|selector| !members().any(|(_, own)| selector.names(own)))
        {
            return Err(self.no_member(&idle.text));
        }
        let chosen = members()
            .map(|(index, own)| (index, selectors.iter().find(|selector| selector.names(own))));
        let chosen: Vec<_> =
            chosen.filter(|(_, selector)| selector.is_some() || selectors.is_empty()).collect();
        if chosen.is_empty() {
            return Err(Error::not_found(format!(
                "no member of the set {} has those tags",
                self.document.name
            )));
        }
        Ok(chosen)
    }

    pub(super) async fn update(&mut self, edit: &SetEdit) -> Result<()> {
        self.describe(edit).await?;
        let selectors = edit.selectors()?;
        let chosen = self.chosen(edit, &selectors)?;
        let members = self.document.members.clone();
        for (index, selector) in &chosen {
            let old = &members[*index];
            let scope = self.scope(&old.source, selector.and_then(|own| own.at)).await?;
            let heir = self.ledger(&old.source).await?.heir(old.uuid).map(|table| table.uuid);
            let renamed = scope.objects().tables.iter().find(|table| Some(table.uuid) == heir);
            let name = Some(old.name())
                .filter(|name| scope.has_relation(name))
                .or(renamed.map(|table| scope.name_of(table)));
            let mut new = old.clone();
            let status = match name {
                _ if chosen.iter().filter(|other| members[other.0].is_namesake_of(old)).count()
                    > 1 =>
                {
                    Status::Ambiguous
                }
                None => Status::Gone,
                Some(name) => {
                    // Even with the same rows, for the sake of what the table has been built from since.
                    new = self.pin(&old.source, &scope, &name, old.tags.clone()).await?;
                    self.is_repaired |= self
                        .lakes
                        .scope(old)
                        .await
                        .is_err_and(|error| error.kind() == ErrorKind::Corrupt);
                    if new.is_version_of(old) { Status::Unchanged } else { Status::Changed }
                }
            };
            new.tags.extend(edit.member_tags.clone());
            self.document.members[*index] = new.clone();
            self.changes.push(MemberChange { status, old: Some(old.clone()), new: Some(new) });
        }
        for (text, tags) in
            self.document.patterns.clone().into_iter().filter(|(_, tags)| edit.is_met_by(tags))
        {
            let pattern = Selector::parse(&text)?;
            if !selectors.is_empty() && selectors.iter().all(|own| own.source != pattern.source) {
                continue;
            }
            let is_wanted = |name: &TableName| {
                selectors.is_empty()
                    || selectors.iter().any(|own| {
                        own.source == pattern.source && own.at.is_none() && own.fits(name)
                    })
            };
            let scope = self.scope(&pattern.source, None).await?;
            for name in Self::tables_of(&scope, &pattern).into_iter().filter(is_wanted) {
                let shown = pattern
                    .source
                    .iter()
                    .fold(name.to_string(), |name, alias| format!("{alias}:{name}"));
                if self.namesakes(&pattern.source, &name).is_empty()
                    && !self.document.excluded.contains(&shown)
                {
                    let new = self.pin(&pattern.source, &scope, &name, tags.clone()).await?;
                    self.insert(new);
                }
            }
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, edit: &SetEdit) -> Result<()> {
        for path in &edit.code {
            let (name, count) = (code_name(path)?, self.document.code.len());
            self.document.code.retain(|file| !Path::new(&file.name).starts_with(&name));
            if self.document.code.len() == count {
                let known =
                    self.document.code.iter().map(|file| (file.name.clone(), file.name.clone()));
                return Err(unknown(
                    format!("code file {name} in the set"),
                    &name,
                    known.collect(),
                ));
            }
        }
        if !untag(&mut self.document.tags, &edit.tags) {
            return Err(Error::not_found(format!(
                "the set {} has no such tag",
                self.document.name
            )));
        }
        if edit.members.is_empty() && edit.having.is_empty() && edit.member_tags.is_empty() {
            return Ok(());
        }
        let selectors = edit.selectors()?;
        let mut chosen = self.chosen(edit, &selectors)?;
        for selector in &selectors {
            let Some(at) = selector.at else { continue };
            let is_other = |index: usize| at != self.document.members[index].snapshot.into();
            let is_its =
                |own: &Option<&Selector>| own.is_some_and(|own| std::ptr::eq(own, selector));
            chosen.retain(|(index, own)| !(is_its(own) && is_other(*index)));
            if !chosen.iter().any(|(_, own)| is_its(own)) {
                return Err(Error::not_found(format!(
                    "the set does not pin {} at that snapshot",
                    selector.text
                ))
                .with_hint("lake set show lists each member's"));
            }
        }
        let mut had_tags = edit.member_tags.is_empty();
        for (index, _) in chosen.into_iter().rev() {
            if edit.member_tags.is_empty() {
                let old = self.document.members.remove(index);
                self.document.excluded.insert(old.to_string());
                self.changes
                    .insert(0, MemberChange { status: Status::Removed, old: Some(old), new: None });
            } else {
                had_tags |= untag(&mut self.document.members[index].tags, &edit.member_tags);
            }
        }
        if had_tags {
            Ok(())
        } else {
            Err(Error::not_found("none of those members has such a tag"))
        }
    }
}

/// An empty value stands for all. Returns whether each was there.
fn untag(tags: &mut Tags, unwanted: &Tags) -> bool {
    let mut had_all = true;
    for (key, values) in unwanted {
        let mut own = tags.remove(key).unwrap_or_default();
        had_all &=
            !own.is_empty() && values.iter().all(|value| value.is_empty() || own.contains(value));
        own.retain(|value| !values.contains(value) && !values.contains(""));
        tags.extend((!own.is_empty()).then(|| (key.clone(), own)));
    }
    had_all
}

/// A path as it was given, or its last part if it leads out of the working directory.
fn code_name(path: &Path) -> Result<String> {
    let parts: Vec<_> = path.components().filter(|part| *part != Component::CurDir).collect();
    let is_inside = parts.iter().all(|part| matches!(part, Component::Normal(_)));
    let kept = if is_inside { &parts[..] } else { &parts[parts.len().saturating_sub(1)..] };
    let text = |part: &Component<'_>| match part {
        Component::Normal(name) => name
            .to_str()
            .filter(|name| !name.contains(|c: char| c.is_control() || c == '\\'))
            .map(str::to_owned),
        _ => None,
    };
    let names = kept.iter().map(text).collect::<Option<Vec<_>>>().filter(|names| !names.is_empty());
    names.map(|names| names.join("/")).ok_or_else(|| {
        Error::invalid(format!("{} cannot be the name of a code file", path.display()))
            .with_hint("name the file, or its folder, by a plain name")
    })
}

/// Blocks. Of a folder, all files but the hidden ones and the links.
fn read_code(paths: &[PathBuf]) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut rest = paths
        .iter()
        .map(|path| Ok((path.clone(), code_name(path)?)))
        .collect::<Result<Vec<_>>>()?;
    let mut files = BTreeMap::new();
    while let Some((path, name)) = rest.pop() {
        let mut read = || {
            if path.is_dir() {
                for entry in path.read_dir()? {
                    let entry = entry?;
                    let own = code_name(entry.file_name().as_ref())?;
                    if !own.starts_with('.') && !entry.file_type()?.is_symlink() {
                        rest.push((entry.path(), format!("{name}/{own}")));
                    }
                }
                return Ok(());
            }
            let mut bytes = Vec::new();
            if std::fs::File::open(&path)?.take(MAX_CODE_BYTES + 1).read_to_end(&mut bytes)? as u64
                > MAX_CODE_BYTES
            {
                return Err(Error::invalid("it is larger than 2 MiB")
                    .with_hint("load data into a table, and make that a member"));
            }
            match files.insert(name.clone(), bytes.clone()) {
                Some(other) if other != bytes => {
                    Err(Error::invalid(format!("another file would have the name {name} too")))
                }
                _ => Ok(()),
            }
        };
        read().map_err(|error: Error| {
            error.context(format!("cannot keep {} with the set", path.display()))
        })?;
    }
    Ok(files)
}
