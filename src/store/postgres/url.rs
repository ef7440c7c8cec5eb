//! A PostgreSQL URL, read so that no part of its password can be shown.

use std::fmt;

use sqlx::postgres::PgConnectOptions;

/// What the driver understands. It logs any other parameter with its value, which may be a secret.
const PARAMETERS: [&str; 12] = [
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "user",
];

#[derive(Clone)]
pub(crate) struct PostgresUrl {
    pub(super) options: Box<PgConnectOptions>,
    /// The names of parameters that have no effect here.
    pub(super) ignored: Vec<String>,
}

impl PostgresUrl {
    /// Reads what follows `postgres://`.
    pub(in crate::store) fn parse(text: &str) -> Result<Self, String> {
        // The rest of such a password would be taken for the host or the database, and shown.
        if text.split_once(['/', '?', '#']).is_some_and(|(_, after_host)| after_host.contains('@')) {
            return Err("the URL has @ after its host; percent-encode @ / ? # in values as %40 %2F %3F %23".into());
        }
        let (location, query) = text.split_once('?').unwrap_or((text, ""));
        let (mut kept, mut ignored) = (Vec::new(), Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let name = parameter.split_once('=').map_or(parameter, |(name, _)| name);
            if parameter == "sslrootcert=system" {
                // As in libpq, this changes the default mode. The system's roots are always trusted.
                kept.insert(0, "sslmode=verify-full");
            } else if PARAMETERS.contains(&name) {
                kept.push(parameter);
            } else if name == "ssl" || strsim::osa_distance(&name.to_ascii_lowercase(), "sslmode") <= 2 {
                // Ignoring it would quietly turn verification off.
                return Err(format!("the URL has the parameter {name:?}; write sslmode, as in sslmode=verify-full"));
            } else {
                ignored.push(name.to_owned());
            }
        }
        let url = format!("postgres://{location}?{}", kept.join("&"));
        let options = url.parse().map_err(|error| format!("the PostgreSQL URL is not valid: {error}"))?;
        Ok(Self { options: Box::new(options), ignored })
    }
}

impl fmt::Display for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { options, .. } = self;
        let host = options.get_socket().map_or(options.get_host().into(), |socket| socket.to_string_lossy());
        let (user, database) = (options.get_username(), options.get_database().unwrap_or_default());
        write!(f, "postgres://{user}@{host}:{}/{database}", options.get_port())
    }
}
