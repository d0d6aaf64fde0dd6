//! How many handlers may run at once, and whose turn it is.
//!
//! A running handler cannot be made to give its place up. So fairness means keeping some room that a
//! backlog, or a handler that hangs, cannot fill.

use std::collections::{BTreeMap, HashMap};

use super::lane::{LaneRoutes, split_tenant};
use crate::receiving::{Mode, Options, Route};

/// Enough for a thousand conversations that each wait for a language model.
const ASYNC_PLACES: usize = 1000;
/// With the spare places, few enough threads for the usual pool of 15 database connections.
const BLOCKING_PLACES: usize = 8;
/// No more events are taken while those in hand add up to this.
const MAX_BYTES: usize = 256 << 20;

/// The handlers that are running in one queue, and those that a take is about to start.
#[derive(Default)]
pub(super) struct Places {
    handlers: BTreeMap<usize, Handler>,
    tenants: Tally,
    lanes: Tally,
    /// By kind: blocking, then async.
    used: [usize; 2],
    pub(super) bytes: usize,
}

#[derive(Default)]
struct Handler {
    is_async: bool,
    /// False for one that seldom needs a place, since it runs inside requests.
    is_queued: bool,
    used: usize,
}

/// The places that a lane's tenant, its handler and the lane itself hold. The next free place goes to the
/// lane whose load is least, compared in that order.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Load {
    tenant: usize,
    handler: usize,
    lane: usize,
}

impl Load {
    /// That of a lane whose events need no place, of which `count` are being taken.
    pub(super) fn of_unhandled(count: usize) -> Self {
        Self {
            tenant: count,
            handler: count,
            lane: count,
        }
    }
}

impl Places {
    /// How many places a kind of handler has, not counting the spare ones.
    pub(super) fn budget(options: &Options, route: &Route) -> usize {
        match options.concurrency {
            Options::AUTO_CONCURRENCY if route.is_async => ASYNC_PLACES,
            Options::AUTO_CONCURRENCY => BLOCKING_PLACES,
            cap => cap,
        }
    }

    pub(super) fn learn(&mut self, routes: &LaneRoutes) {
        for (_, route) in &routes.0 {
            let handler = self.handlers.entry(route.handler).or_default();
            handler.is_async = route.is_async;
            handler.is_queued |= route.mode != Mode::Inline;
        }
    }

    /// Whether one more event of a lane may start.
    pub(super) fn has_room(&self, options: &Options, route: &Route, lane: &str) -> bool {
        let (budget, load) = (Self::budget(options, route), self.load(route, lane));
        let queued = self.handlers.values().filter(|handler| handler.is_queued);
        let is_capped = options
            .tenant_concurrency
            .is_some_and(|cap| load.tenant >= cap);
        if is_capped || self.bytes >= MAX_BYTES && load.lane > 0 {
            return false;
        }
        if options.concurrency == Options::AUTO_CONCURRENCY {
            // Once the budget is spent, a handler still gets its share. A type or a tenant that holds
            // little gets some of the spare places.
            let used = self.used[usize::from(route.is_async)];
            let rivals = || {
                queued
                    .filter(|handler| handler.is_async == route.is_async)
                    .count()
            };
            return used < budget
                || load.handler < (budget / rivals().max(1)).max(1)
                || load.lane.max(load.tenant) < budget / 8 && used < budget + budget * 3 / 4;
        }
        // A cap is never passed, so a busy handler leaves a place for each idle one, and a busy tenant
        // leaves one for another.
        let idle = || queued.filter(|handler| handler.used == 0).count();
        let for_handlers = if load.handler == 0 {
            0
        } else {
            idle().min((budget / 4).max(1))
        };
        self.used.iter().sum::<usize>() + for_handlers.max(load.tenant.min(1)) < budget
    }

    pub(super) fn load(&self, route: &Route, lane: &str) -> Load {
        Load {
            tenant: split_tenant(lane)
                .1
                .map_or(0, |tenant| self.tenants.of(tenant)),
            handler: self
                .handlers
                .get(&route.handler)
                .map_or(0, |handler| handler.used),
            lane: self.lanes.of(lane),
        }
    }

    pub(super) fn occupy(&mut self, route: &Route, lane: &str) {
        self.handlers.entry(route.handler).or_default().used += 1;
        self.used[usize::from(route.is_async)] += 1;
        self.lanes.add(lane);
        split_tenant(lane)
            .1
            .inspect(|tenant| self.tenants.add(tenant));
    }

    pub(super) fn vacate(&mut self, route: &Route, lane: &str, count: usize) {
        self.handlers.entry(route.handler).or_default().used -= count;
        self.used[usize::from(route.is_async)] -= count;
        self.lanes.subtract(lane, count);
        split_tenant(lane)
            .1
            .inspect(|tenant| self.tenants.subtract(tenant, count));
    }
}

/// Counts by name. It keeps none that is zero.
#[derive(Default)]
struct Tally(HashMap<String, usize>);

impl Tally {
    fn of(&self, name: &str) -> usize {
        self.0.get(name).copied().unwrap_or(0)
    }

    fn add(&mut self, name: &str) {
        match self.0.get_mut(name) {
            Some(used) => *used += 1,
            None => drop(self.0.insert(name.to_owned(), 1)),
        }
    }

    fn subtract(&mut self, name: &str, count: usize) {
        match self.0.get_mut(name) {
            Some(used) if *used > count => *used -= count,
            _ => drop(self.0.remove(name)),
        }
    }
}
