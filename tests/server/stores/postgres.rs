//! A PostgreSQL database for each test, and the tests of what such a database may hold.

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use tokio_postgres::config::Host;
use tokio_postgres::{Client, Config, NoTls};

use super::calls::{Calls, assert_says, reason, vectors};
use super::{Place, refusal};
use crate::support::pb::Reason;

/// A new, empty database in the cluster whose admin URL is in `TENSORMETA_TEST_POSTGRES`. It is dropped with this value.
pub struct Database(Box<Config>);

impl Database {
    pub fn create() -> Self {
        // A language's order, so that a query that forgot about byte order fails.
        Self::create_with("LOCALE_PROVIDER icu ICU_LOCALE 'en' ENCODING 'UTF8'")
    }

    fn create_with(settings: &str) -> Self {
        let name = format!("tensormeta_test_{}", uuid::Uuid::new_v4().simple());
        execute(&admin(), &format!("CREATE DATABASE {name} TEMPLATE template0 {settings}")).unwrap();
        Self(Box::new(admin().dbname(name).clone()))
    }

    pub fn url(&self) -> String {
        format!("{}?sslmode=disable", self.url_at(&self.address()))
    }

    pub fn address(&self) -> String {
        let [Host::Tcp(host)] = self.0.get_hosts() else { panic!("TENSORMETA_TEST_POSTGRES must name one host") };
        format!("{host}:{}", self.0.get_ports().first().unwrap_or(&5432))
    }

    /// The URL, with no parameters, of this database behind a proxy.
    pub fn url_at(&self, address: &str) -> String {
        let password = percent_encode(self.0.get_password().unwrap_or_default(), NON_ALPHANUMERIC);
        format!("postgres://{}:{password}@{address}/{}", self.0.get_user().unwrap(), self.0.get_dbname().unwrap())
    }

    pub async fn connect(&self) -> Client {
        connect(&self.0).await.unwrap()
    }

    pub fn execute(&self, sql: &str) {
        execute(&self.0, sql).unwrap();
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let _ = execute(&admin(), &format!("DROP DATABASE {} WITH (FORCE)", self.0.get_dbname().unwrap()));
    }
}

fn admin() -> Config {
    let advice = "set TENSORMETA_TEST_POSTGRES to the URL of a PostgreSQL user who may create databases";
    std::env::var("TENSORMETA_TEST_POSTGRES").expect(advice).parse().unwrap()
}

async fn connect(config: &Config) -> Result<Client, tokio_postgres::Error> {
    let (client, socket) = config.connect(NoTls).await?;
    tokio::spawn(socket);
    Ok(client)
}

/// On a thread of its own, so that it works both inside and outside a runtime.
fn execute(config: &Config, sql: &str) -> Result<(), tokio_postgres::Error> {
    let run = async { connect(config).await?.batch_execute(sql).await };
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    std::thread::scope(|scope| scope.spawn(|| runtime().block_on(run)).join().unwrap())
}

suite!([postgres]: [
    a_newer_format_is_refused_and_untouched,
    tables_that_are_not_ours_are_refused_and_untouched,
    a_refused_start_says_why_without_the_password,
    a_full_disk_refuses_the_whole_write,
    the_databases_own_defaults_do_not_weaken_a_write,
]);

async fn a_newer_format_is_refused_and_untouched(place: Place) {
    place.execute("CREATE TABLE tensormeta_format AS SELECT 2 AS format");
    assert_says(&place.refusal(), &["format 2", "newer tensormeta"]);
    place.execute("DO $$ BEGIN ASSERT to_regclass('{tensors}') IS NULL AND (TABLE tensormeta_format) = 2; END $$");
}

async fn tables_that_are_not_ours_are_refused_and_untouched(place: Place) {
    for (table, column) in [("{tensors}", "1 AS id"), ("tensormeta_format", "'A4' AS format")] {
        place.execute(&format!("CREATE TABLE {table} AS SELECT {column}"));
        assert_says(&place.refusal(), &["did not create"]);
        place.execute(&format!("DROP TABLE {table}"));
    }
    // This would fail if a refused start had left a table, and tables of other names are no obstacle.
    place.execute("CREATE TABLE tensors (id integer)");
    Calls::to(&place.serve()).fill(&["a"]).await;
}

async fn a_refused_start_says_why_without_the_password(place: Place) {
    let log = refusal(&format!("{}&user=nobody_here&password=a&hunter2&sslpassword=hunter2", place.url()));
    assert_says(&log, &["nobody_here", "sslpassword"]);
    assert!(!log.contains("hunter2"), "{log}");
    assert_says(&Place::Postgres(Database::create_with("ENCODING 'LATIN1' LOCALE 'C'")).refusal(), &["LATIN1", "UTF8"]);
}

/// Runs `body` before each tensor is inserted.
pub(super) fn before_insert(place: &Place, body: &str) {
    place.execute(&format!(
        "CREATE FUNCTION hook() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NEW; END $$;
        CREATE TRIGGER hook BEFORE INSERT ON {{tensors}} FOR EACH ROW EXECUTE FUNCTION hook()"
    ));
}

async fn a_full_disk_refuses_the_whole_write(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    calls.fill(&["m/old"]).await;
    before_insert(&place, "IF NEW.name = 'm/02400' THEN RAISE disk_full; END IF");
    assert_eq!(reason(calls.batch(vectors("m/", 2500, 1), "m/").await), Reason::StoreFull);
    calls.fill(&["m/new"]).await;
    assert_eq!(calls.names("").await, ["m/new", "m/old"]);
}

async fn the_databases_own_defaults_do_not_weaken_a_write(place: Place) {
    let defaults = "-c synchronous_commit=off -c default_transaction_isolation=serializable";
    let url = format!("{}&options={}", place.url(), defaults.replace(' ', "%20").replace('=', "%3D"));
    let server = crate::support::Server::with(&["--store", &url]);
    before_insert(
        &place,
        "ASSERT current_setting('synchronous_commit') = 'on';
        ASSERT current_setting('transaction_isolation') = 'read committed'",
    );
    Calls::to(&server).create("a", "f32[1]").await.unwrap();
}
