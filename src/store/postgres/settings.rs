//! Where and how to connect, from a URL and the `PG` variables.
//!
//! A setting that would make psql safer is never ignored: we either follow it or refuse to start.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslMode};

use super::tls::{Checks, TlsSettings};
use super::{passfile, url};

/// libpq's parameters that count here, each with its variable.
const PARAMETERS: [(&str, &str); 23] = [
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("dbname", "PGDATABASE"),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("service", "PGSERVICE"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("user", "PGUSER"),
];

/// Checks that we cannot make, and what to do instead.
const UNSUPPORTED: [(&str, &str); 5] = [
    ("require_auth", "write channel_binding=require, which insists on SCRAM"),
    ("requirepeer", "keep others from writing to the socket's folder"),
    ("service", "write the service's settings in the URL"),
    ("sslcrl", "name only the server's own authority in sslrootcert"),
    ("sslcrldir", "name only the server's own authority in sslrootcert"),
];

/// Ignoring a misspelling of one of these would quietly turn a check off.
const SAFEGUARDS: [&str; 4] = ["sslmode", "sslrootcert", "channel_binding", "require_auth"];
/// Where PostgreSQL's builds put their sockets.
const SOCKET_FOLDERS: [&str; 3] = ["/var/run/postgresql", "/private/tmp", "/tmp"];

/// Its `Display` shows no password.
#[derive(Clone)]
pub(crate) struct PostgresSettings {
    pub(super) config: Config,
    pub(super) tls: TlsSettings,
    /// The names of parameters that have no effect here.
    pub(super) ignored: Vec<String>,
    shown: String,
}

impl PostgresSettings {
    /// Reads what follows `postgres://`.
    pub(crate) fn parse(url: &str) -> Result<Self, String> {
        let (given, ignored) = Given::gather(url)?;
        if let Some((name, advice)) = UNSUPPORTED.iter().find(|(name, _)| given.get(name).is_some()) {
            return Err(format!("{} is not supported; leave it out, and {advice}", label(name)));
        }
        if given.choice("gssencmode", &[("disable", false), ("prefer", false), ("require", true)])? == Some(true) {
            return Err(format!("{} cannot be require; write sslmode=verify-full instead", label("gssencmode")));
        }

        let mut config = Config::new();
        if given.get("host").is_some_and(|host| host.contains(',')) {
            return Err("the URL names several hosts; name one that always leads to the primary".into());
        }
        let port = given.get("port").map_or(Ok(5432), str::parse);
        let port = port.map_err(|_| {
            format!("{} is not a port's number; write postgres://USER:PASSWORD@HOST:PORT/DATABASE", label("port"))
        })?;
        let has_socket = |folder: &&str| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists();
        let host = given.get("host").or(given.get("hostaddr"));
        let host = host.or_else(|| SOCKET_FOLDERS.into_iter().find(has_socket)).unwrap_or("localhost");
        if let Some(address) = given.get("hostaddr") {
            config.hostaddr(address.parse().map_err(|_| format!("{} is not one IP address", label("hostaddr")))?);
        }
        let user = given.get("user").map(String::from).or_else(|| whoami::username().ok());
        let user = user.ok_or("the URL names no user; write postgres://USER@HOST/DATABASE")?;
        let database = given.get("dbname").unwrap_or(&user);
        config.host(host).port(port).user(&user).dbname(database);
        let saved = || passfile::password(given.get("passfile"), host, port, database, &user);
        if let Some(password) = given.get("password").map(String::from).or_else(saved) {
            config.password(password);
        }
        if let Some(name) = given.get("application_name") {
            config.application_name(name);
        }
        if let Some(options) = given.get("options") {
            config.options(options);
        }

        let (mut mode, tls) = given.tls()?;
        // As in psql, a Unix socket needs no TLS.
        if host.starts_with('/') && config.get_hostaddrs().is_empty() {
            mode = SslMode::Disable;
        }
        let bindings = [
            ("disable", ChannelBinding::Disable),
            ("prefer", ChannelBinding::Prefer),
            ("require", ChannelBinding::Require),
        ];
        config
            .ssl_mode(mode)
            .channel_binding(given.choice("channel_binding", &bindings)?.unwrap_or(ChannelBinding::Prefer));
        Ok(Self { config, tls, ignored, shown: format!("postgres://{user}@{host}:{port}/{database}") })
    }
}

impl fmt::Display for PostgresSettings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

/// The value of each parameter, from the URL or else from its variable.
struct Given(BTreeMap<&'static str, String>);

impl Given {
    /// Also gives the names of the other parameters.
    fn gather(url: &str) -> Result<(Self, Vec<String>), String> {
        let from_variable = |(name, variable)| Some((name, std::env::var_os(variable)?.to_string_lossy().into()));
        let mut values: BTreeMap<_, String> = PARAMETERS.into_iter().filter_map(from_variable).collect();
        let lists_password = url.to_ascii_lowercase().contains("password=");
        let mut ignored = Vec::new();
        for (name, value) in url::parameters(url)? {
            let verifies =
                values.get("sslmode").is_some_and(|mode| mode.trim().to_ascii_lowercase().starts_with("verify"));
            if name == "requiressl" && value == "1" && !verifies {
                // In a URL this old spelling overrides a weaker PGSSLMODE.
                values.insert("sslmode", "require".into());
            } else if let Some((known, _)) = PARAMETERS.iter().find(|(known, _)| *known == name) {
                values.insert(known, value);
            } else if let Some(meant) = misspelt_safeguard(&name) {
                return Err(format!("the URL has a parameter that is almost {meant}; write {meant}"));
            } else if lists_password && name != "sslpassword" {
                ignored.push("(not shown, since it may be the rest of a password: write & in one as %26)".into());
            } else {
                ignored.push(name);
            }
        }
        Ok((Self(values), ignored))
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// An empty value is refused like any other mistake, since it must not mean "no protection".
    fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(value) = self.0.get(name) else { return Ok(None) };
        if let Some((_, choice)) = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value.trim())) {
            return Ok(Some(*choice));
        }
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        Err(format!("{} must be one of {}", label(name), words.join(", ")))
    }

    fn tls(&self) -> Result<(SslMode, TlsSettings), String> {
        let modes = [
            ("disable", (SslMode::Disable, Checks::None)),
            ("allow", (SslMode::Prefer, Checks::None)),
            ("prefer", (SslMode::Prefer, Checks::None)),
            ("require", (SslMode::Require, Checks::AuthorityIfKnown)),
            ("verify-ca", (SslMode::Require, Checks::Authority)),
            ("verify-full", (SslMode::Require, Checks::AuthorityAndName)),
        ];
        let trusts_system = self.get("sslrootcert") == Some("system");
        let (mode, checks) = match self.choice("sslmode", &modes)? {
            Some(chosen) => chosen,
            None if trusts_system => (SslMode::Require, Checks::AuthorityAndName),
            None if self.choice("requiressl", &[("0", false), ("1", true)])? == Some(true) => {
                (SslMode::Require, Checks::AuthorityIfKnown)
            }
            None => (SslMode::Prefer, Checks::None),
        };
        if trusts_system && checks != Checks::AuthorityAndName {
            return Err("sslrootcert=system needs sslmode=verify-full, since anyone can get such a certificate".into());
        }
        let versions = [("TLSv1", false), ("TLSv1.1", false), ("TLSv1.2", false), ("TLSv1.3", true)];
        let own = |name| self.get(name).map(String::from);
        let tls = TlsSettings {
            checks,
            roots: own("sslrootcert"),
            certificate: own("sslcert"),
            key: own("sslkey"),
            sends_certificate: self.choice("sslcertmode", &[("disable", false), ("allow", true)])?.unwrap_or(true),
            needs_tls13: self.choice("ssl_min_protocol_version", &versions)?.unwrap_or(false),
        };
        Ok((mode, tls))
    }
}

/// The safeguard that an unknown parameter was probably meant to be.
fn misspelt_safeguard(name: &str) -> Option<&'static str> {
    if name == "ssl" {
        return Some("sslmode");
    }
    let name = name.to_ascii_lowercase();
    SAFEGUARDS.into_iter().find(|safeguard| strsim::osa_distance(&name, safeguard) <= 2)
}

/// A parameter as messages name it.
fn label(name: &str) -> String {
    let variable = PARAMETERS.iter().find(|(known, _)| *known == name).map_or("", |(_, variable)| variable);
    format!("{name} (or {variable})")
}
