//! Connections kept between calls.
//!
//! sqlx's own pool pings a returned connection with no timeout, so a database that vanishes without closing its
//! sockets can hold every slot long after its successor is up. The store's lanes already bound how many are open.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection};

use super::{schema, within};
use crate::store::Result;

const PING_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_IDLE: Duration = Duration::from_secs(60);

pub(super) struct Pool {
    options: PgConnectOptions,
    idle: Mutex<Vec<(PgConnection, Instant)>>,
}

impl Pool {
    pub(super) fn new(options: PgConnectOptions) -> Self {
        Self { options: options.disable_statement_logging(), idle: Mutex::default() }
    }

    /// A connection that has just answered. Dropping it closes it, and rolls back whatever it began.
    pub(super) async fn take(&self, connect_timeout: Duration) -> Result<PgConnection> {
        let idle = self.idle().pop();
        if let Some((mut connection, _)) = idle {
            if within(PING_TIMEOUT, connection.ping()).await.is_ok() {
                return Ok(connection);
            }
            // The others are older, so they are most likely dead too.
            self.idle().clear();
        }
        within(connect_timeout, async {
            let mut connection = self.options.connect().await?;
            schema::check_server(&mut connection).await.map(|()| connection)
        })
        .await
    }

    /// Takes back a connection that is in no transaction and has nothing left to read.
    pub(super) fn keep(&self, connection: PgConnection) {
        let mut idle = self.idle();
        idle.retain(|(_, since)| since.elapsed() < MAX_IDLE);
        idle.push((connection, Instant::now()));
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(PgConnection, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
