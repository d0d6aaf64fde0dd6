//! The state that the API, the pipeline and the background tasks share.

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Config;
use super::clock::Clock;
use super::envelope::Samples;
use super::metrics::Metrics;
use super::pipeline::{Dispatcher, FaultPlan};
use super::profile::Rules;
use super::store::Store;
use crate::client::Client;

pub(super) struct App {
    pub(super) config: Config,
    pub(super) rules: &'static Rules,
    pub(super) samples: Samples,
    pub(super) store: Store,
    pub(super) clock: Clock,
    pub(super) client: Client,
    pub(super) dispatcher: Dispatcher,
    pub(super) faults: Mutex<FaultPlan>,
    pub(super) metrics: Metrics,
    pub(super) housekeeping_due: Notify,
    pub(super) mail_due: Notify,
    /// The work that a graceful stop waits for.
    pub(super) tasks: TaskTracker,
    pub(super) stopping: CancellationToken,
}
