//! What one token has on one connection: a session, transactions, prepared statements and results.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use lake_engine::arrow::array::RecordBatch;
use lake_engine::hosting;
use lake_engine::{Error, ErrorKind, Outcome, Statement, Token};
use parking_lot::Mutex;
use tonic::Status;

use super::results::Results;
use super::slot::Slot;
use super::turns::{HeldSlot, SharedSlot, Turns};
use super::{Host, status};

const MOST_TRANSACTIONS: usize = 64;
const MOST_PREPARED: usize = 1024;

pub(super) struct Conversation {
    pub(super) host: Arc<Host>,
    pub(super) token: Token,
    address: IpAddr,
    /// For what names no transaction.
    base: SharedSlot,
    /// By id, oldest first.
    transactions: Mutex<Vec<(Bytes, SharedSlot)>>,
    prepared: Mutex<HashMap<Bytes, Prepared>>,
    pub(super) results: Results,
    /// Whether it began as a new client does, and not as one whose driver has connected again unasked.
    has_greeted: AtomicBool,
    /// Whether its client believes that SQL's `BEGIN` has started a transaction in `base`.
    has_begin: Arc<AtomicBool>,
    /// Whether no transaction has begun since one failed to commit.
    has_failed: AtomicBool,
}

#[derive(Clone)]
pub(super) struct Prepared {
    pub(super) sql: Arc<str>,
    pub(super) transaction: Option<Bytes>,
    pub(super) values: Option<Arc<[RecordBatch]>>,
}

pub(super) fn new_id() -> Bytes {
    Bytes::copy_from_slice(uuid::Uuid::new_v4().as_bytes())
}

fn too_many(things: &str, most: usize) -> Status {
    Status::resource_exhausted(format!("a connection may have {most} {things} open; close some"))
}

impl Conversation {
    pub(super) fn new(host: &Arc<Host>, token: Token, address: IpAddr) -> Arc<Self> {
        let session = (host.server.adjust)(host.server.lake.session_for(&token.grant));
        let this = Arc::new(Self {
            host: Arc::clone(host),
            token,
            address,
            base: Turns::at(Slot::new(session, false)),
            transactions: Mutex::default(),
            prepared: Mutex::default(),
            results: Results::default(),
            has_greeted: AtomicBool::new(false),
            has_begin: Arc::default(),
            has_failed: AtomicBool::new(false),
        });
        host.conversations.lock().push(Arc::downgrade(&this));
        this
    }

    pub(super) fn greet(&self) {
        self.has_greeted.store(true, Ordering::Relaxed);
    }

    fn find(&self, id: &Bytes) -> Option<SharedSlot> {
        self.transactions.lock().iter().find(|own| own.0 == id).map(|own| Arc::clone(&own.1))
    }

    pub(super) fn slot(&self, transaction: Option<&Bytes>) -> Result<SharedSlot, Status> {
        let Some(id) = transaction.filter(|id| !id.is_empty()) else {
            return Ok(Arc::clone(&self.base));
        };
        let why = "the transaction has ended, or was rolled back when its connection was lost";
        self.find(id).ok_or_else(|| Status::not_found(why))
    }

    /// That of the transaction which began last, if any is open.
    pub(super) fn current_slot(&self) -> SharedSlot {
        Arc::clone(self.transactions.lock().last().map_or(&self.base, |own| &own.1))
    }

    /// The same for a request that names no open transaction, though its user may believe to be in one.
    pub(super) fn implied_slot(&self) -> Result<SharedSlot, Status> {
        let why = "the last commit has failed, and no transaction has begun since; connect again";
        match self.has_failed.load(Ordering::Relaxed) {
            true => Err(Status::failed_precondition(why)),
            false => Ok(self.current_slot()),
        }
    }

    fn slots(&self) -> Vec<SharedSlot> {
        let transactions = self.transactions.lock();
        transactions.iter().map(|own| &own.1).chain([&self.base]).cloned().collect()
    }

    /// Does some work with a slot, once that is free, and within the limit on time.
    pub(super) async fn with<T: Send + 'static, F>(
        &self,
        slot: SharedSlot,
        may_commit: bool,
        work: impl FnOnce(HeldSlot) -> F + Send + 'static,
    ) -> Result<T, Status>
    where
        F: Future<Output = lake_engine::Result<T>> + Send,
    {
        let host = Arc::clone(&self.host);
        let work = self.host.work(async move {
            let mut slot = slot.lock().await;
            if !hosting::has_written(&slot.session) && slot.lost.is_none() {
                host.check_takes_work()?;
            }
            slot.last_used = Instant::now();
            work(slot).await.map_err(status::of)
        });
        let done = tokio::time::timeout_at(self.host.deadline(), work).await;
        done.map_err(|_| status::too_slow(self.host.server.limits.query_time, may_commit))?
    }

    pub(super) async fn run(
        &self,
        slot: SharedSlot,
        sql: Arc<str>,
        values: Option<Arc<[RecordBatch]>>,
    ) -> Result<Outcome, Status> {
        let statements = Statement::split(&sql).unwrap_or_default();
        let may_commit = statements.iter().any(|own| own.is_write() || own.controls_transaction());
        if may_commit {
            self.mind_lost_connection(&slot).await;
        }
        let has_begin = Arc::ptr_eq(&slot, &self.base).then(|| Arc::clone(&self.has_begin));
        let work = move |mut slot: HeldSlot| async move {
            let outcome = slot.run(&sql, values.as_deref()).await;
            let is_open = slot.session.in_transaction() || slot.lost.is_some();
            has_begin.iter().for_each(|own| own.store(is_open, Ordering::Relaxed));
            outcome
        };
        self.with(slot, may_commit, work).await.inspect(|outcome| self.log_commits(outcome))
    }

    /// gRPC connects again without a word. After SQL's `BEGIN`, the next writes would commit one by one.
    pub(super) async fn mind_lost_connection(&self, slot: &SharedSlot) {
        if !Arc::ptr_eq(slot, &self.base) || self.has_greeted.swap(true, Ordering::Relaxed) {
            return;
        }
        let is_own = |own: &mut (_, _, _)| (own.0, own.1) == (self.token.id, self.address);
        let was_cut_off = self.host.cut_off.lock().extract_if(.., is_own).next().is_some();
        if was_cut_off {
            slot.lock().await.lost = Some("its connection was lost".into());
        }
    }

    /// For a request that fails before its statement can run.
    pub(super) async fn fail<T>(&self, slot: &SharedSlot, error: Error) -> Result<T, Status> {
        hosting::break_transaction(&mut slot.lock().await.session);
        Err(status::of(error))
    }

    /// A ticket holds on any connection with the same token.
    pub(super) fn with_results<T>(&self, find: impl Fn(&Results) -> Option<T>) -> Option<T> {
        find(&self.results).or_else(|| {
            let all = self.host.conversations();
            all.iter()
                .filter(|own| own.token.id == self.token.id)
                .find_map(|own| find(&own.results))
        })
    }

    /// Its client leaves on purpose, and so expects nothing of its transaction.
    pub(super) fn close(&self) {
        self.has_begin.store(false, Ordering::Relaxed);
    }

    pub(super) fn log_commits(&self, outcome: &Outcome) {
        for commit in outcome.maintenance.iter().chain(&outcome.commit).filter(|own| own.changed())
        {
            self.host.log(&format!(
                "Committed snapshot {} ({})",
                commit.id(),
                self.token.grant.user
            ));
        }
    }

    pub(super) async fn begin(&self) -> Result<Bytes, Status> {
        self.greet();
        self.has_failed.store(false, Ordering::Relaxed);
        let slot = Slot::new(hosting::sibling(&self.base.lock().await.session), true);
        let (mut all, id) = (self.transactions.lock(), new_id());
        if all.len() >= MOST_TRANSACTIONS {
            return Err(too_many("transactions", MOST_TRANSACTIONS));
        }
        all.push((id.clone(), Turns::at(slot)));
        Ok(id)
    }

    /// A rollback always succeeds, so that a driver can go on after any failure.
    pub(super) async fn end(&self, id: &Bytes, commits: bool) -> Result<(), Status> {
        if id.is_empty() || (!commits && self.find(id).is_none()) {
            return if commits {
                Err(Status::invalid_argument("no transaction is named"))
            } else {
                Ok(())
            };
        }
        let (slot, base) = (self.slot(Some(id))?, Arc::clone(&self.base));
        self.transactions.lock().retain(|own| own.0 != id);
        let end = async move {
            let mut slot = slot.lock().await;
            let outcome = slot.run(if commits { "COMMIT" } else { "ROLLBACK" }, None).await;
            // Its temporary tables, and what `USE` has chosen, outlast it.
            let mut base = base.lock().await;
            if !base.session.in_transaction() {
                base.session = hosting::sibling(&slot.session);
            }
            // Its hint would be to roll back, and the transaction is gone.
            let hint = Some("nothing was committed; begin again, which may take a new connection");
            outcome.map_err(|own| match own.kind() {
                ErrorKind::Conflict | ErrorKind::InvalidInput => {
                    status::of(hosting::error(own.kind(), own.message(), hint))
                }
                _ => status::of(own),
            })
        };
        let outcome = self.host.work(end).await;
        self.has_failed.store(outcome.is_err(), Ordering::Relaxed);
        outcome.map(|outcome| self.log_commits(&outcome))
    }

    pub(super) fn keep(&self, prepared: Prepared) -> Result<Bytes, Status> {
        let (mut all, handle) = (self.prepared.lock(), new_id());
        if all.len() >= MOST_PREPARED {
            return Err(too_many("prepared statements", MOST_PREPARED));
        }
        all.insert(handle.clone(), prepared);
        Ok(handle)
    }

    /// With new values, if some are given.
    pub(super) fn prepared(
        &self,
        handle: &Bytes,
        values: Option<Arc<[RecordBatch]>>,
    ) -> Result<(Prepared, SharedSlot), Status> {
        let (mut all, why) =
            (self.prepared.lock(), "the statement is not prepared on this connection");
        let prepared = all.get_mut(handle).ok_or_else(|| Status::not_found(why))?;
        prepared.values = values.or(prepared.values.take());
        let slot = match &prepared.transaction {
            // Drivers keep a statement from one transaction to the next.
            Some(id) => self.find(id).map_or_else(|| self.implied_slot(), Ok)?,
            None => Arc::clone(&self.base),
        };
        Ok((prepared.clone(), slot))
    }

    pub(super) fn forget(&self, handle: &Bytes) {
        self.prepared.lock().remove(handle);
    }

    pub(super) async fn sweep(&self) {
        self.results.sweep();
        for mut slot in self.slots().iter().filter_map(|own| own.try_lock()) {
            if slot.end_if_idle(self.host.server.limits.idle_transaction).await {
                self.log_rollback("was idle for too long");
            }
        }
    }

    /// Whether it has unfinished work, and may still be expected to call again.
    pub(super) fn may_go_on(&self, last_busy: Instant, patience: Duration) -> bool {
        let has_work = |slot: &SharedSlot| {
            slot.try_lock().is_none_or(|slot| {
                let last = slot.last_used.max(last_busy);
                hosting::has_written(&slot.session) && last.elapsed() < patience
            })
        };
        self.slots().iter().any(has_work)
            || (self.results.are_waiting() && last_busy.elapsed() < patience)
    }

    fn log_rollback(&self, why: &str) {
        let user = &self.token.grant.user;
        self.host.log(&format!("Rolled back a transaction of {user}, which {why}"));
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        if self.has_begin.load(Ordering::Relaxed) {
            self.host.cut_off.lock().push((self.token.id, self.address, Instant::now()));
        }
        let has_written =
            |own: &SharedSlot| own.try_lock().is_some_and(|own| hosting::has_written(&own.session));
        if self.slots().iter().any(has_written) {
            self.log_rollback("was open when its connection closed");
        }
    }
}
