//! Which store to use, as `--store` names it.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use super::postgres::PostgresSettings;

/// Neither its `Display` nor its `Debug` shows a password.
#[derive(Clone)]
pub(crate) enum StoreUrl {
    Memory,
    Sqlite(PathBuf),
    Postgres(Box<PostgresSettings>),
}

impl FromStr for StoreUrl {
    /// Never repeats the text, which may hold a password.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (scheme, rest) = text.split_once(':').unwrap_or((text, ""));
        let location = rest.strip_prefix("//");
        match (scheme.to_ascii_lowercase().as_str(), location.unwrap_or(rest)) {
            ("memory", "") => Ok(Self::Memory),
            ("sqlite", "") => Err("sqlite needs a path, as in sqlite:tensormeta.db".into()),
            ("sqlite", ":memory:" | "/:memory:") => Err("for a store that keeps nothing on disk, write memory".into()),
            ("sqlite", path) if path.contains('?') => Err("sqlite takes a path alone, with no ?options".into()),
            ("sqlite", path) => Ok(Self::Sqlite(path.into())),
            ("postgres" | "postgresql", rest) if location.is_some() => {
                Ok(Self::Postgres(PostgresSettings::parse(rest)?.into()))
            }
            _ => Err("a store is memory, sqlite:PATH or postgres://USER:PASSWORD@HOST:PORT/DATABASE".into()),
        }
    }
}

impl fmt::Display for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Memory => f.write_str("memory"),
            Self::Sqlite(path) => write!(f, "sqlite:{}", path.display()),
            Self::Postgres(settings) => settings.fmt(f),
        }
    }
}

impl fmt::Debug for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_are_read_and_shown_without_passwords() {
        for (text, shown) in [
            (" Memory\r\n", "memory"),
            ("memory://", "memory"),
            ("sqlite:my models.db", "sqlite:my models.db"),
            ("sqlite://a.db", "sqlite:a.db"),
            ("SQLite:///data/a.db", "sqlite:/data/a.db"),
            ("postgres://ann:hunter2@db:6432/meta\n", "postgres://ann@db:6432/meta"),
            ("postgresql://ann:hun@ter2@db:5432/meta?sslmode=verify-full", "postgres://ann@db:5432/meta"),
            ("postgresql://ann@/meta?host=/run/pg&port=5433", "postgres://ann@/run/pg:5433/meta"),
            ("postgresql://ann:hunter2@%2Frun%2Fpg:5433/meta", "postgres://ann@/run/pg:5433/meta"),
            ("postgresql://ann@[::1]:5433/my%20models", "postgres://ann@::1:5433/my models"),
            ("postgres://db:5432/meta?user=ann&password=hunter2&sslpassword=hunter2", "postgres://ann@db:5432/meta"),
        ] {
            let url: StoreUrl = text.parse().unwrap();
            assert_eq!((url.to_string().as_str(), format!("{url:?}").as_str()), (shown, shown));
        }
    }

    #[test]
    fn a_refusal_names_the_cause_and_never_the_password() {
        for (text, cause) in [
            ("", "sqlite:PATH"),
            ("models.db", "sqlite:PATH"),
            ("mysql://ann:hunter2@db/meta", "postgres://"),
            ("host=db password=hunter2", "postgres://"),
            ("sqlite:", "needs a path"),
            ("sqlite::memory:", "write memory"),
            ("sqlite:a.db?mode=rwc", "no ?options"),
            ("postgres://ann:12/hunter2@db/meta", "percent-encode"),
            ("postgres://ann:#hunter2@db/meta", "percent-encode"),
            ("postgres://ann:hunter2@db:port/meta", "port"),
            ("postgres://ann:hunter2@db/meta?sslmode=verify", "verify"),
            ("postgres://ann:hunter2@db/meta?ssl_mode=verify-full", "sslmode"),
            ("postgres://ann:hunter2@db/meta?sslmode=", "verify-full"),
            ("postgres://ann:hunter2@db/meta?sslrootcrt=ca.pem", "write sslrootcert"),
            ("postgres://ann:hunter2@db/meta?sslrootcert=system&sslmode=require", "verify-full"),
            ("postgres://ann:hunter2@db/meta?channel_binding=yes", "disable, prefer, require"),
            ("postgres://ann:hunter2@db/meta?gssencmode=require", "sslmode=verify-full"),
            ("postgres://ann:hunter2@db/meta?sslcrl=list.pem", "sslcrl (or PGSSLCRL) is not supported"),
            ("postgres://ann:hunter2@db/meta?require_auth=scram-sha-256", "channel_binding=require"),
            ("postgres://ann:hunter2@one:5432,two:5432/meta", "several hosts"),
            ("postgres://ann:hunter2/meta", "USER:PASSWORD@HOST"),
            ("postgres://ann:%ffhunter2@db/meta", "%25"),
            ("postgres://db/meta?password=a&sslmode=hunter2", "one of"),
        ] {
            let message = text.parse::<StoreUrl>().unwrap_err();
            assert!(message.contains(cause) && !message.contains("hunter2"), "{text}: {message}");
        }
    }
}
