//! Connections kept between calls. The store's lanes already bound how many are open.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::errors::within;
use super::schema;
use super::settings::PostgresSettings;
use super::tls::TlsSettings;
use crate::store::error::{Result, StoreError};

const PING_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_IDLE: Duration = Duration::from_secs(60);

pub(super) struct Pool {
    config: Config,
    tls: MakeRustlsConnect,
    idle: Mutex<Vec<(Connection, Instant)>>,
}

/// Dropping it closes its socket at once, even if the database has vanished, and rolls back whatever it began.
pub(super) struct Connection {
    pub(super) client: Client,
    _socket: AbortOnDropHandle<Result<(), tokio_postgres::Error>>,
}

impl Pool {
    pub(super) fn new(settings: &PostgresSettings) -> Result<Self> {
        let uses_tls = settings.config.get_ssl_mode() != SslMode::Disable;
        let tls = if uses_tls { &settings.tls } else { &TlsSettings::UNUSED };
        let tls = MakeRustlsConnect::new(tls.client_config().map_err(StoreError::Unavailable)?);
        Ok(Self { config: settings.config.clone(), tls, idle: Mutex::default() })
    }

    /// A connection that has just answered.
    pub(super) async fn take(&self, connect_timeout: Duration) -> Result<Connection> {
        let idle = self.idle.lock().pop();
        if let Some((connection, _)) = idle {
            if within(PING_TIMEOUT, connection.client.check_connection()).await.is_ok() {
                return Ok(connection);
            }
            // The others are older, so they are most likely dead too.
            self.idle.lock().clear();
        }
        within(connect_timeout, async {
            let (client, socket) = self.config.connect(self.tls.clone()).await?;
            let connection = Connection { client, _socket: AbortOnDropHandle::new(tokio::spawn(socket)) };
            schema::check_server(&connection.client).await?;
            Ok::<_, StoreError>(connection)
        })
        .await
    }

    /// Takes back a connection that is in no transaction and has nothing left to read.
    pub(super) fn keep(&self, connection: Connection) {
        let mut idle = self.idle.lock();
        idle.retain(|(_, since)| since.elapsed() < MAX_IDLE);
        idle.push((connection, Instant::now()));
    }
}
