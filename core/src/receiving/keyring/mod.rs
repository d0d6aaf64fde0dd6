//! Secrets that are looked up by tenant, and kept for a short time.
//!
//! The core never calls the application. It tells a host to call the lookup or to wait, and the host then
//! offers the same request again.
//!
//! A tenant's name comes from a request that is not verified yet. So a name is a *stranger's* until some
//! request of its has been, and strangers get few lookups and little memory.

mod budget;
mod recent;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::AtomicBool},
    time::Duration,
};

use self::{
    budget::{Bucket, Budget, Grant},
    recent::Recent,
};
use super::Report;
use crate::{ConfigError, Secret, Verifier};

/// A longer name belongs to no tenant.
pub(super) const MAX_TENANT_BYTES: usize = 256;
/// How long a request waits for its secrets. Most providers wait 10 seconds for their answer.
pub const LOOKUP_PATIENCE: Duration = Duration::from_secs(5);

// These times are in milliseconds.
/// A lookup that has not answered in this time no longer keeps another from starting.
const LOOKUP_GIVEN_UP: u64 = 10_000;
/// A tenant that has just been made should not have to wait for long.
const NOBODY_TTL: u64 = 2000;
/// How long a failure is the answer, and how long any answer serves those who waited for it.
const MOMENT: u64 = 1000;

/// A tenant's secrets, as a lookup gives them. One secret or a list of them converts into this.
#[derive(Clone, Debug, Default)]
pub struct Credentials {
    /// One or, during a rotation, several.
    pub secrets: Vec<Secret>,
    /// Its token for Meta's `GET` challenge. Without one, the verifier's own is used.
    pub verify_token: Option<Secret>,
    /// Whom its tokens are for, such as its bot's app id. Without one, the scheme's own is used.
    pub audience: Option<String>,
}

/// Whom a request is for, and how long ago it was first offered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Addressee<'a> {
    /// Any text. Empty text is no tenant.
    pub tenant: Option<&'a str>,
    /// `None` the first time.
    pub waited: Option<Duration>,
}

impl<'a> Addressee<'a> {
    /// For a request that is offered for the first time.
    pub fn new(tenant: Option<&'a str>) -> Self {
        Self {
            tenant,
            waited: None,
        }
    }
}

/// What a host must do before it offers a request again.
#[derive(Debug)]
pub enum Lookup {
    /// Call the application's function, and supply what it gives. The request need wait for that no
    /// longer than [`LOOKUP_PATIENCE`], but a later answer is still of use.
    Call(LookupCall),
    /// Another request has made the call.
    Wait(Duration),
}

/// One call of the application's function.
#[derive(Clone, Debug)]
pub struct LookupCall {
    /// Its argument.
    pub tenant: Option<String>,
    /// When it was asked for, in Unix milliseconds.
    pub asked: u64,
}

/// Why a lookup gave no secrets.
#[derive(Debug)]
pub enum LookupError {
    /// It threw, with this message.
    Threw(String),
    /// What it gave is no secret.
    Unusable(ConfigError),
}

#[derive(Debug, Default)]
pub(super) struct Keyring(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    /// Under empty text is the entry for no tenant.
    tenants: Recent<Entry, 50_000>,
    strangers: Recent<Entry, 10_000>,
    /// By [`Reason`].
    budgets: [Budget; 3],
}

#[derive(Debug, Default)]
struct Entry {
    answer: Option<Arc<Cached>>,
    failure: Option<(Report, u64)>,
    /// When the lookup that is under way was asked for.
    asked: Option<u64>,
    /// Why the latest lookup was made, until a request shows whether it was worth it.
    unproven: Option<Reason>,
    was_turned_away: bool,
    refreshes: Bucket,
}

/// What a lookup gave.
#[derive(Debug)]
pub(super) struct Cached {
    /// `None` if there is no such tenant.
    pub(super) verifier: Option<Verifier>,
    pub(super) tenant: Arc<str>,
    /// Whether no request that it verifies has yet been reported to [`Keyring::prove`].
    pub(super) needs_proof: AtomicBool,
    asked: u64,
    ttl: u64,
    answered: u64,
}

/// Each has a budget of its own, so that a flood of one kind leaves the others theirs.
#[derive(Clone, Copy, Debug)]
enum Reason {
    Stranger,
    /// A stranger who was turned away has come again, as a provider does.
    SecondVisit,
    Mismatch,
}

/// What becomes of a request that no cached secret verifies.
pub(super) enum Miss {
    Refuse,
    Unavailable(Report),
    Lookup(Lookup),
}

impl Keyring {
    pub(super) fn get(&self, tenant: &str, has_waited: bool, now: u64) -> Option<Arc<Cached>> {
        self.state().entry(tenant)?.fresh(has_waited, now).cloned()
    }

    /// Notes that a request of this tenant's was genuine.
    pub(super) fn prove(&self, tenant: &str, now: u64) {
        let mut state = self.state();
        if let Some(entry) = state.strangers.remove(tenant) {
            state.tenants.insert(tenant, entry);
        }
        let Some(entry) = state.entry(tenant) else {
            return;
        };
        if let Some(reason) = entry.unproven.take() {
            entry.refreshes.give();
            state.budgets[reason as usize].refund(now);
        }
    }

    /// `tried` is what [`get`](Self::get) gave.
    pub(super) fn miss(
        &self,
        tenant: &str,
        tried: Option<&Arc<Cached>>,
        waited: Option<Duration>,
        now: u64,
    ) -> Miss {
        let state = &mut *self.state();
        let is_known = tenant.is_empty() || state.tenants.get(tenant).is_some();
        let entry = match is_known {
            true => state.tenants.get_or_default(tenant),
            false => state.strangers.get_or_default(tenant),
        };
        let wait = || match waited.unwrap_or_default() {
            waited if waited >= LOOKUP_PATIENCE => {
                Miss::Unavailable(Report::lookup_too_slow(tenant))
            }
            waited => Miss::Lookup(Lookup::Wait(
                (waited / 4).clamp(Duration::from_millis(1), Duration::from_millis(50)),
            )),
        };
        let is_recent = |time: u64, limit| now.abs_diff(time) < limit;
        // Another thread's lookup may have answered since `get`.
        let has_changed =
            entry.fresh(waited.is_some(), now).map(Arc::as_ptr) != tried.map(Arc::as_ptr);
        if has_changed
            || entry
                .asked
                .is_some_and(|time| is_recent(time, LOOKUP_GIVEN_UP))
        {
            return wait();
        }
        if let Some(reason) = entry.unproven.take() {
            state.budgets[reason as usize].waste(now);
        }
        if let Some((report, _)) = entry
            .failure
            .as_ref()
            .filter(|(_, time)| is_recent(*time, MOMENT))
        {
            return Miss::Unavailable(report.clone());
        }
        let reason = match tried {
            Some(cached) if waited.is_some() || cached.verifier.is_none() => return Miss::Refuse,
            Some(_) if !entry.refreshes.take(budget::REFRESHES, now) => return Miss::Refuse,
            Some(_) => Some(Reason::Mismatch),
            None if is_known => None,
            None if entry.was_turned_away => Some(Reason::SecondVisit),
            None => Some(Reason::Stranger),
        };
        match reason.map_or(Grant::Now, |reason| state.budgets[reason as usize].ask(now)) {
            Grant::Now if waited.is_none_or(|waited| waited < LOOKUP_PATIENCE) => {
                (entry.asked, entry.unproven, entry.was_turned_away) = (Some(now), reason, false);
                let tenant = Some(tenant.to_owned()).filter(|name| !name.is_empty());
                Miss::Lookup(Lookup::Call(LookupCall { tenant, asked: now }))
            }
            _ if tried.is_some() => Miss::Refuse,
            Grant::Now | Grant::Soon => wait(),
            Grant::No => {
                entry.was_turned_away = true;
                Miss::Unavailable(Report::too_many_strangers(tenant))
            }
        }
    }

    pub(super) fn supply(
        &self,
        call: &LookupCall,
        found: Result<Option<Verifier>, Report>,
        ttl: Duration,
        now: u64,
    ) {
        let (state, tenant) = (
            &mut *self.state(),
            call.tenant.as_deref().unwrap_or_default(),
        );
        let is_known = state.tenants.get(tenant).is_some();
        let entry = match is_known {
            true => state.tenants.get_or_default(tenant),
            false => state.strangers.get_or_default(tenant),
        };
        entry.asked.take_if(|asked| *asked == call.asked);
        // A lookup that was given up must not bring back a secret that a later one saw withdrawn.
        if entry
            .answer
            .as_ref()
            .is_some_and(|cached| (call.asked + 1..=now).contains(&cached.asked))
        {
            return;
        }
        match found {
            Err(report) => entry.failure = Some((report, now)),
            Ok(verifier) => {
                let is_gone = is_known && verifier.is_none() && !tenant.is_empty();
                entry.failure = None;
                let ttl = ttl.as_millis() as u64;
                entry.answer = Some(Arc::new(Cached {
                    ttl: if verifier.is_some() {
                        ttl
                    } else {
                        ttl.min(NOBODY_TTL)
                    },
                    verifier,
                    tenant: tenant.into(),
                    needs_proof: AtomicBool::new(true),
                    asked: call.asked,
                    answered: now,
                }));
                if is_gone && let Some(entry) = state.tenants.remove(tenant) {
                    state.strangers.insert(tenant, entry);
                }
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Entry {
    fn fresh(&self, has_waited: bool, now: u64) -> Option<&Arc<Cached>> {
        self.answer.as_ref().filter(|cached| {
            now.abs_diff(cached.asked) < cached.ttl
                || has_waited && now.abs_diff(cached.answered) < MOMENT
        })
    }
}

impl State {
    fn entry(&mut self, tenant: &str) -> Option<&mut Entry> {
        self.tenants
            .get(tenant)
            .or_else(|| self.strangers.get(tenant))
    }
}

impl<S: Into<Secret>> From<Vec<S>> for Credentials {
    fn from(secrets: Vec<S>) -> Self {
        Self {
            secrets: secrets.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }
}

impl From<String> for Credentials {
    fn from(secret: String) -> Self {
        vec![secret].into()
    }
}

impl From<&str> for Credentials {
    fn from(secret: &str) -> Self {
        vec![secret].into()
    }
}
