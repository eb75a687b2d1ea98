//! Evidence of tampering: the catalog against its hash chain, and the files against their digests.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use lake_catalog::{Audit, AuditedFile, Change};

use crate::progress::Meter;
use crate::storage::Download;
use crate::{Commit, Error, ErrorKind, Lake, Maintenance, Result};

const FILES_AT_ONCE: usize = 4;

/// Something that no commit explains.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// `file`, `changed`, `removed`, `added`, `chain` or `catalog`.
    pub kind: &'static str,
    /// The snapshot that it is about.
    pub snapshot: Option<i64>,
    /// The full path of the file that it is about.
    pub file: Option<String>,
    /// A sentence on it.
    pub detail: String,
    /// Whether it would still be found after a new seal.
    is_lasting: bool,
}

/// What [`Lake::verify`] has found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Verification {
    /// Empty for a sound lake.
    pub problems: Vec<Problem>,
    /// The runs of snapshots that the chain does not vouch for: those of other programs, and those before it began.
    pub unsealed: Vec<std::ops::RangeInclusive<i64>>,
    /// The hash of the chain's last link, to be kept outside the lake. A lake that only others have written has none.
    pub head: Option<String>,
    /// The latest snapshot.
    pub snapshot: i64,
    /// How many files were read and compared with their recorded SHA-256.
    pub files_hashed: usize,
    /// How many have none, so that only their size was checked.
    pub files_unsealed: usize,
    /// What has happened since the head that was given, and which sealed rows other programs have touched.
    pub notes: Vec<String>,
}

/// What became of one file: its SHA-256 if it was read, and what is wrong with it.
type Checked = (Option<String>, Option<Problem>);

impl Lake {
    /// Checks the catalog against its hash chain and its own rules, and reads every file.
    ///
    /// Whoever can write the catalog can recompute the chain. So keep [`Verification::head`]
    /// elsewhere, and give it as `head` later: it must then be in the chain.
    ///
    /// ```
    /// # #[tokio::main]
    /// # async fn main() -> lake_engine::Result<()> {
    /// # let folder = tempfile::tempdir()?;
    /// # let lake = lake_engine::Lake::create(folder.path()).await?;
    /// let head = lake.verify(None).await?.head;
    /// lake.session().sql("CREATE TABLE dm AS FROM range(100)").await?;
    /// assert!(lake.verify(head.as_deref()).await?.problems.is_empty());
    /// # Ok(())
    /// # }
    /// ```
    pub async fn verify(&self, head: Option<&str>) -> Result<Verification> {
        Ok(self.examine(head, false).await?.0)
    }

    /// With `reads_all`, unsealed files are hashed too. It returns the id and the SHA-256 of each that was read.
    async fn examine(
        &self,
        head: Option<&str>,
        reads_all: bool,
    ) -> Result<(Verification, Audit, Vec<(i64, String)>)> {
        let head = head.map(|head| head.trim().to_ascii_lowercase());
        if head.as_ref().is_some_and(|head| {
            head.len() != 64 || !head.bytes().all(|byte| byte.is_ascii_hexdigit())
        }) {
            return Err(Error::invalid("a head is 64 hexadecimal digits")
                .with_hint("give all of one that lake verify has printed"));
        }
        let audit = self.with_catalog(move |catalog| catalog.audit(head.as_deref())).await?;
        let is_read = |file: &AuditedFile| reads_all || file.sealed.is_some();
        let bytes = audit
            .files
            .iter()
            .filter(|file| is_read(file))
            .map(|file| file.listed.size.unsigned_abs());
        let meter = Meter::new(self, "Verify files", bytes.fold(0, u64::saturating_add));
        let checks: Vec<_> =
            audit.files.iter().map(|file| self.check_file(file, is_read(file), &meter)).collect();
        let checked: Vec<_> = stream::iter(checks).buffered(FILES_AT_ONCE).try_collect().await?;

        let faults = audit.faults.iter().map(|fault| Problem {
            kind: fault.kind,
            snapshot: fault.snapshot.map(|id| id.0),
            file: None,
            detail: fault.detail.clone(),
            is_lasting: fault.kind == "catalog",
        });
        let (digests, problems): (Vec<_>, Vec<_>) = checked.into_iter().unzip();
        let files_hashed = audit.files.iter().filter(|file| file.sealed.is_some()).count();
        let verification = Verification {
            problems: faults.chain(problems.into_iter().flatten()).collect(),
            unsealed: audit.unsealed.clone(),
            head: audit.head.clone(),
            snapshot: audit.snapshot.0,
            files_hashed,
            files_unsealed: audit.files.len() - files_hashed,
            notes: audit.notes.clone(),
        };
        let digests = audit
            .files
            .iter()
            .zip(digests)
            .filter_map(|(file, digest)| Some((file.listed.id.0, digest?)));
        let digests = digests.collect();
        Ok((verification, audit, digests))
    }

    async fn check_file(
        &self,
        file: &AuditedFile,
        is_read: bool,
        meter: &Meter,
    ) -> Result<Checked> {
        let (id, expected, path) =
            (file.listed.id, file.listed.size, file.listed.path.under(&self.0.data.root));
        let look = async {
            let object = self.0.storage.locate(&path)?;
            let Some(size) = object.size().await? else {
                return Ok((None, Some("is missing".into())));
            };
            let digest = match is_read {
                true => Some(
                    Download::new(object, size, None).sha256(|bytes| meter.advance(bytes)).await?,
                ),
                false => None,
            };
            let fault = match (&file.sealed, &digest) {
                _ if size != expected => {
                    Some(format!("has {size} bytes, and was recorded with {expected}"))
                }
                (Some((recorded, _)), Some(found)) if recorded != found => Some(format!(
                    "was changed or replaced: its SHA-256 is {found}, and was {recorded}"
                )),
                _ => None,
            };
            Ok::<_, Error>((digest.filter(|_| size == expected), fault))
        };
        let (digest, fault) = match look.await {
            Err(error) if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::InvalidInput) => {
                (None, Some(format!("cannot be read: {}", error.message())))
            }
            outcome => outcome.map_err(|error| error.context(format!("cannot read {path}")))?,
        };
        // Maintenance may have released and deleted it meanwhile.
        if fault.is_none() || !self.with_catalog(move |catalog| catalog.has_file(id)).await? {
            return Ok((digest, None));
        }
        let (snapshot, detail) = (
            file.sealed.as_ref().map(|(_, id)| id.0),
            format!("{path} {}", fault.unwrap_or_default()),
        );
        let is_lasting = digest.is_none();
        Ok((digest, Some(Problem { kind: "file", snapshot, file: Some(path), detail, is_lasting })))
    }

    /// Before files are replaced, which would hide that they were changed. Each has its id, path and size.
    pub(crate) async fn check_unchanged(&self, files: Vec<(i64, String, i64)>) -> Result<()> {
        let only = match files[..] {
            [] => return Ok(()),
            [(id, ..)] => Some(id),
            _ => None,
        };
        let recorded = self.with_catalog(move |catalog| catalog.file_digests(only)).await?;
        let check = async |(id, path, size): (i64, String, i64)| {
            let Some(expected) = recorded.get(&id) else { return Ok(()) };
            let found = Download::new(self.0.storage.locate(&path)?, size, None).sha256(drop).await;
            // Whoever reads it next says why it cannot be read.
            match found.is_ok_and(|found| found != *expected) {
                true => Err(Error::corrupt(format!(
                    "{path} was changed after it was written, and so is not replaced"
                ))
                .with_hint("restore it from a backup; lake verify checks all files")),
                false => Ok(()),
            }
        };
        let checks: Vec<_> = files.into_iter().map(check).collect();
        stream::iter(checks).buffered(FILES_AT_ONCE).try_collect().await
    }
}

/// What [`Maintenance::seal`] has done.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Sealed {
    /// The lake as it was found.
    pub before: Verification,
    /// `None` if there was nothing to seal, or there were problems that were not accepted.
    pub commit: Option<Commit>,
}

impl Maintenance {
    /// Verifies the lake, and then has its chain vouch for the unsealed snapshots and files as they are now.
    ///
    /// A lake with problems is sealed only with `accept`, which needs a message. The problems
    /// are then recorded in an event, and the chain starts afresh: no earlier head counts.
    pub async fn seal(&self, head: Option<&str>, accept: bool) -> Result<Sealed> {
        if accept && self.settings.info.message.is_none() {
            return Err(Error::invalid("problems are accepted only with a reason")
                .with_hint("give one with -m"));
        }
        let (before, audit, files) = self.scope().await?.lake.examine(head, true).await?;
        if let Some(lasting) = before.problems.iter().find(|problem| accept && problem.is_lasting) {
            return Err(Error::invalid(format!(
                "this cannot be accepted, since it would stay: {}",
                lasting.detail
            ))
            .with_hint(
                "restore it from a backup, or drop its table and expire the snapshots that need it",
            ));
        }
        let accepted: Vec<_> =
            before.problems.iter().map(|problem| problem.detail.clone()).collect();
        let is_due = if accepted.is_empty() { !before.unsealed.is_empty() } else { accept };
        if !is_due || self.dry_run {
            return Ok(Sealed { before, commit: None });
        }
        let seal = Change::Seal(Arc::new(audit.seal(files, &accepted)));
        Ok(Sealed { before, commit: Some(self.commit(vec![seal], Vec::new(), None).await?) })
    }
}
