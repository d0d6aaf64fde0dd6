//! One connection, used from blocking code with a deadline on every exchange.

use std::{
    collections::{HashMap, hash_map::Entry},
    error::Error as _,
    panic::resume_unwind,
    thread,
};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio_postgres::{
    Client, Error, NoTls, Row, Statement,
    error::SqlState,
    types::{ToSql, Type},
};

use crate::store::{StoreError, backend::TIMEOUT};

/// The limit that `hookseal_execute` sets for itself.
const SETTINGS: &str = "SET lock_timeout = '4s'";

type Parameters<'a> = [(&'a (dyn ToSql + Sync), Type)];

pub(super) struct Session {
    /// Absent where a pooler may give each statement to another of the server's sessions.
    prepared: Option<HashMap<&'static str, Statement>>,
    client: Client,
    driver: Driver,
}

impl Session {
    pub(super) fn new(client: Client, driver: Driver, is_pooled: bool) -> Result<Self, StoreError> {
        let is_direct = !is_pooled && driver.wait(greeted_by_server(&client))?;
        if is_direct {
            driver.wait(client.batch_execute(SETTINGS))?;
        }
        let prepared = is_direct.then(HashMap::new);
        Ok(Self {
            prepared,
            client,
            driver,
        })
    }

    pub(super) fn is_direct(&self) -> bool {
        self.prepared.is_some()
    }

    pub(super) fn query(
        &self,
        sql: &str,
        parameters: &Parameters<'_>,
    ) -> Result<Vec<Row>, StoreError> {
        self.driver.wait(self.client.query_typed(sql, parameters))
    }

    /// Like [`query`](Self::query), for a statement whose plan suits a table of any size.
    pub(super) fn query_prepared(
        &mut self,
        sql: &'static str,
        parameters: &Parameters<'_>,
    ) -> Result<Vec<Row>, StoreError> {
        let Self {
            prepared,
            client,
            driver,
        } = self;
        let Some(prepared) = prepared else {
            return self.query(sql, parameters);
        };
        let (values, types): (Vec<_>, Vec<_>) = parameters.iter().cloned().unzip();
        driver.wait(async {
            let statement = match prepared.entry(sql) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(client.prepare_typed(sql, &types).await?),
            };
            client.query(&*statement, &values).await
        })
    }
}

/// A server greets a client with its session's process id, and a pooler with one that it made up.
///
/// The driver shows that id only inside a request to cancel, so one is written to memory. It will
/// not write one in the clear where TLS is required, and then a pooler is assumed.
async fn greeted_by_server(client: &Client) -> Result<bool, Error> {
    let mut request = Vec::new();
    let memory = tokio::io::join(tokio::io::empty(), &mut request);
    if client
        .cancel_token()
        .cancel_query_raw(memory, NoTls)
        .await
        .is_err()
    {
        return Ok(false);
    }
    let actual = client
        .query_typed_one("SELECT pg_backend_pid()", &[])
        .await?;
    // The request's length and code come first.
    Ok(request.get(8..12) == Some(&actual.try_get::<_, i32>(0)?.to_be_bytes()))
}

/// A runtime of one connection's own. It has no thread: it runs only while a caller waits on it.
pub(super) struct Driver {
    runtime: Option<Runtime>,
    name: String,
}

impl Driver {
    pub(super) fn new(name: String) -> Result<Self, StoreError> {
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = Some(runtime.map_err(StoreError::unavailable)?);
        Ok(Self { runtime, name })
    }

    pub(super) fn wait<T: Send>(
        &self,
        work: impl Future<Output = Result<T, Error>> + Send,
    ) -> Result<T, StoreError> {
        let limited = async { tokio::time::timeout(TIMEOUT, work).await.ok() };
        let run = || self.runtime.as_ref()?.block_on(limited);
        // Tokio forbids one runtime inside another.
        let result = match Handle::try_current() {
            Err(_) => run(),
            Ok(_) => thread::scope(|scope| scope.spawn(run).join())
                .unwrap_or_else(|panic| resume_unwind(panic)),
        };
        let late =
            || StoreError::unavailable(format!("{}: no answer within {TIMEOUT:?}", self.name));
        result
            .ok_or_else(late)?
            .map_err(|cause| self.failure(&cause))
    }

    fn failure(&self, cause: &Error) -> StoreError {
        let name = &self.name;
        match (cause.as_db_error(), cause.source()) {
            (Some(cause), _) if *cause.code() == SqlState::DISK_FULL => {
                StoreError::Full(format!("{name} has no disk space left"))
            }
            // The error's detail may quote a row, so only its message is kept.
            (Some(cause), _) => StoreError::unavailable(format!("{name}: {}", cause.message())),
            (None, Some(source)) => StoreError::unavailable(format!("{name}: {cause}: {source}")),
            (None, None) => StoreError::unavailable(format!("{name}: {cause}")),
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // A plain drop would wait for a hung name lookup, and panic inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
