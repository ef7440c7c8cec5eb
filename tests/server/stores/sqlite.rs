//! The database as a file.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rusqlite::config::DbConfig;

use super::calls::{Calls, assert_says, reason, vectors};
use super::{Place, refusal};
use crate::support::Server;
use crate::support::pb::Reason;

/// Every file beside the database, but for the log's index, which holds no data.
fn files(place: &Place) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(place.file().parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| !path.ends_with("store.db-shm")).map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

#[track_caller]
fn assert_refused_and_untouched(place: &Place, words: &[&str]) {
    let before = files(place);
    assert_says(&place.refusal(), words);
    assert!(files(place) == before);
}

/// Leaves the change in the log, as a program that crashed would.
fn execute_and_crash(place: &Place, sql: &str) {
    let connection = rusqlite::Connection::open(place.file()).unwrap();
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    connection.execute_batch(sql).unwrap();
}

/// `serve` with no store named, run by a shell after `prelude`.
fn serve_by_default(place: &Place, prelude: &str) -> Server {
    let script = format!("{prelude}; unset TENSORMETA_STORE; exec \"$0\" serve");
    let mut shell = Command::new("sh");
    shell.env_clear().args(["-c", &script, env!("CARGO_BIN_EXE_tensormeta")]);
    Server::spawn(shell.current_dir(place.file().parent().unwrap())).unwrap()
}

#[tokio::test]
async fn the_default_store_is_one_file_in_the_working_folder_after_a_stop() {
    let place = Place::sqlite();
    let server = serve_by_default(&place, "true");
    let calls = Calls::to(&server);
    calls.fill(&["a"]).await;
    assert_eq!(calls.shape("a").await.unwrap(), [2]);
    server.stop().await;
    let file = place.file().with_file_name("tensormeta.db");
    assert_eq!(Vec::from_iter(files(&place).keys()), [&file]);
    fs::rename(file, place.file()).unwrap();
    assert_eq!(Calls::to(&place.serve()).names("").await, ["a"]);
}

#[tokio::test]
async fn a_backup_of_a_running_server_opens() {
    let place = Place::sqlite();
    let copy = Place::sqlite();
    let server = place.serve();
    Calls::to(&server).fill(&["a"]).await;
    place.execute(&format!("VACUUM INTO '{}'", copy.file().display()));
    assert_eq!(Calls::to(&copy.serve()).names("").await, ["a"]);
}

#[test]
fn a_file_that_is_not_ours_is_refused_and_untouched() {
    for contents in ["x", "SQLite format 3", &"some notes\n".repeat(1000)] {
        let place = Place::sqlite();
        fs::write(place.file(), contents).unwrap();
        assert_refused_and_untouched(&place, &["store.db", "not a SQLite database"]);
    }
    for sql in [
        "CREATE TABLE tensors (name, value); PRAGMA user_version = 1",
        "PRAGMA journal_mode = WAL; CREATE TABLE notes (text)",
    ] {
        let place = Place::sqlite();
        execute_and_crash(&place, sql);
        assert_refused_and_untouched(&place, &["store.db", "did not create"]);
    }
}

#[tokio::test]
async fn a_newer_format_is_refused_and_untouched() {
    for execute in [Place::execute, execute_and_crash] {
        let place = Place::sqlite();
        place.serve().stop().await;
        execute(&place, "PRAGMA user_version = 2");
        assert_refused_and_untouched(&place, &["format 2", "newer tensormeta"]);
    }
}

#[tokio::test]
async fn a_file_that_was_cut_short_is_refused_and_an_empty_one_is_taken() {
    let place = Place::sqlite();
    fs::write(place.file(), "").unwrap();
    place.serve().stop().await;
    fs::write(place.file(), &fs::read(place.file()).unwrap()[..5000]).unwrap();
    assert_says(&place.refusal(), &["damaged", "backup"]);
}

#[test]
fn a_path_that_cannot_be_a_database_is_named() {
    let place = Place::sqlite();
    assert_says(&refusal(&format!("{}/inner.db", place.url())), &["inner.db", "folder does not exist"]);
    fs::create_dir(place.file()).unwrap();
    assert_says(&place.refusal(), &["store.db", "not a regular file"]);
}

/// A limit on the size of files stands in for a small disk, which only root could mount.
const SMALL_DISK: &str = "ulimit -f 400";

#[track_caller]
fn assert_sound(file: &std::path::Path) {
    let connection = rusqlite::Connection::open(file).unwrap();
    assert_eq!(connection.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
}

#[tokio::test]
async fn a_batch_that_does_not_fit_gives_its_room_back() {
    let place = Place::sqlite();
    let copy = Place::sqlite();
    let server = serve_by_default(&place, SMALL_DISK);
    let file = place.file().with_file_name("tensormeta.db");
    let calls = Calls::to(&server);
    calls.batch(vectors("fits/", 1000, 1), "").await.unwrap();
    calls.delete("fits/00000", false).await.unwrap();
    assert_eq!(reason(calls.batch(vectors("too large/", 20_000, 1), "").await), Reason::StoreFull);
    assert_eq!(fs::metadata(file.with_extension("db-wal")).unwrap().len(), 0);
    calls.fill(&["more"]).await;
    server.stop().await;

    fs::copy(file, copy.file()).unwrap();
    assert_eq!(Calls::to(&copy.serve()).count("").await.0, 1000);
    assert_sound(&copy.file());
}

#[tokio::test]
async fn a_stop_fails_if_a_reader_keeps_writes_out_of_the_file() {
    let place = Place::sqlite();
    let mut server = place.serve();
    let reader = rusqlite::Connection::open(place.file()).unwrap();
    reader.execute_batch("BEGIN; CREATE TEMP TABLE seen AS SELECT * FROM tensors").unwrap();
    Calls::to(&server).fill(&["a"]).await;
    assert_says(&server.fail_to_stop().await, &["another process", "-wal"]);
}

#[tokio::test]
async fn a_full_disk_refuses_writes_and_corrupts_nothing() {
    let place = Place::sqlite();
    let server = serve_by_default(&place, SMALL_DISK);
    let calls = Calls::to(&server);
    let write = async |index| calls.batch(vectors(&format!("{index:0100}/"), 200, 1), "").await;
    let mut stored = 0;
    while stored < 100 && write(stored).await.is_ok() {
        stored += 1;
    }
    assert!(stored > 0);
    assert_eq!(reason(write(stored).await), Reason::StoreFull);
    assert_eq!(calls.count("").await.0, 200 * stored);
    // The write that was refused first would have fitted in the log, and not in the file.
    calls.delete(&format!("{:0100}/00000", 0), false).await.unwrap();
    server.stop().await;
    assert_eq!(files(&place).len(), 1);

    let server = serve_by_default(&place, "true");
    Calls::to(&server).fill(&["more"]).await;
    assert_eq!(Calls::to(&server).count("").await.0, 200 * stored);
    assert_sound(&place.file().with_file_name("tensormeta.db"));
}

#[tokio::test]
async fn a_stop_fails_if_the_log_does_not_fit_in_the_file() {
    let place = Place::sqlite();
    place.serve().stop().await;
    execute_and_crash(&place, "INSERT INTO signatures VALUES ('large', zeroblob(1000000))");
    let prelude = format!("mv store.db tensormeta.db; mv store.db-wal tensormeta.db-wal; {SMALL_DISK}");
    let log = serve_by_default(&place, &prelude).fail_to_stop().await;
    assert_says(&log, &["the store is full", "ulimit -f", "-wal"]);

    serve_by_default(&place, "true").stop().await;
    let file = place.file().with_file_name("tensormeta.db");
    assert!(fs::metadata(&file).unwrap().len() > 1_000_000);
    assert_sound(&file);
}
