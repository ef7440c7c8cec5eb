//! The stores, through a real server. A test that takes a `Place` runs against each kind of store that it fits.

/// Makes a test of each `async fn(Place)` for each of the named kinds of store.
macro_rules! suite {
    ([$($kind:ident),+]: $tests:tt) => { $(suite!(@kind $kind $tests);)+ };
    (@kind postgres $tests:tt) => {
        suite!(@tests postgres [ignore = "needs PostgreSQL: set TENSORMETA_TEST_POSTGRES"] $tests);
    };
    (@kind $kind:ident $tests:tt) => { suite!(@tests $kind [cfg(test)] $tests); };
    (@tests $kind:ident [$attribute:meta] [$($test:ident),+ $(,)?]) => {
        mod $kind {
            $(
                #[tokio::test]
                #[$attribute]
                async fn $test() {
                    super::$test(crate::stores::Place::$kind()).await;
                }
            )+
        }
    };
}

mod calls;
mod durability;
mod imports;
mod listing;
mod models;
mod network;
pub mod postgres;
mod races;
mod signatures;
mod sqlite;
mod summaries;
mod tensors;

use std::path::PathBuf;

use tempfile::TempDir;

use crate::support::Server;

/// Where a test keeps its store. It is removed on drop.
enum Place {
    Memory,
    Sqlite(TempDir),
    Postgres(postgres::Database),
}

impl Place {
    fn memory() -> Self {
        Self::Memory
    }

    fn sqlite() -> Self {
        Self::Sqlite(TempDir::new().unwrap())
    }

    fn postgres() -> Self {
        Self::Postgres(postgres::Database::create())
    }

    fn file(&self) -> PathBuf {
        let Self::Sqlite(folder) = self else { panic!("only SQLite has a file") };
        folder.path().join("store.db")
    }

    fn url(&self) -> String {
        match self {
            Self::Memory => "memory".into(),
            Self::Sqlite(_) => format!("sqlite:{}", self.file().display()),
            Self::Postgres(database) => database.url(),
        }
    }

    fn serve(&self) -> Server {
        Server::with(&["--store", &self.url()])
    }

    /// The log of a server that refuses to start here.
    fn refusal(&self) -> String {
        refusal(&self.url())
    }

    /// Runs SQL behind the server's back. `{tensors}` and `{models}` stand for those tables.
    fn execute(&self, sql: &str) {
        let named = |prefix| {
            ["tensors", "models"]
                .iter()
                .fold(sql.to_owned(), |sql, table| sql.replace(&format!("{{{table}}}"), &format!("{prefix}{table}")))
        };
        match self {
            Self::Postgres(database) => database.execute(&named("tensormeta_")),
            _ => {
                let connection = rusqlite::Connection::open(self.file()).unwrap();
                connection.execute_batch(&named("")).unwrap();
            }
        }
    }
}

fn refusal(url: &str) -> String {
    Server::try_with(&["--store", url]).err().expect("the server should refuse to start")
}
