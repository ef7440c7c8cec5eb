//! What outlives a server: stops, kills, other releases and other processes.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures_util::future::join_all;
use prost::Message;
use rustix::process::Signal;
use tokio::time::sleep;
use tonic::Code;

use super::Place;
use super::calls::{Calls, refused, vectors};
use crate::support::pb::{self, Reason};
use crate::support::{named, text};

suite!([sqlite, postgres]: [
    servers_that_start_at_once_on_an_empty_store_all_come_up,
    a_kill_loses_no_acknowledged_write_and_tears_no_batch,
    a_rolling_restart_under_load_loses_no_write,
    a_waiting_write_stalls_no_question,
    equal_tensors_are_equal_whatever_their_bytes,
    a_damaged_row_is_named_and_can_be_deleted,
    format_1_still_opens,
]);

async fn servers_that_start_at_once_on_an_empty_store_all_come_up(place: Place) {
    let servers =
        std::thread::scope(|scope| [(); 5].map(|()| scope.spawn(|| place.serve())).map(|it| it.join().unwrap()));
    for (index, server) in servers.iter().enumerate() {
        Calls::to(server).fill(&[&index.to_string()]).await;
    }
    assert_eq!(Calls::to(&servers[0]).names("").await, ["0", "1", "2", "3", "4"]);
}

async fn a_kill_loses_no_acknowledged_write_and_tears_no_batch(place: Place) {
    const BATCH: i64 = 2500;
    let singles = Cell::new(0);
    let version = Cell::new(0);
    let mut server = place.serve();
    // The kills land at different parts of the time that one batch takes.
    for percent in [10, 50, 70, 80, 90] {
        let calls = Calls::to(&server);
        let replace = async || {
            calls.batch(vectors("m/", BATCH, version.get() + 1), "m/").await.map(|_| version.set(version.get() + 1))
        };
        let start = std::time::Instant::now();
        replace().await.unwrap();
        let delay = start.elapsed() * percent / 100;
        tokio::join!(
            async { while replace().await.is_ok() {} },
            async {
                while calls.create(&format!("s/{}", singles.get()), "u8[1]").await.is_ok() {
                    singles.set(singles.get() + 1);
                }
            },
            async {
                sleep(delay).await;
                server.signal(Signal::KILL);
            }
        );
        server = place.serve();
        let calls = Calls::to(&server);
        // A write may be stored and not yet acknowledged.
        let is_whole = |stored| [version.get(), version.get() + 1].iter().any(|size| stored == (BATCH, BATCH * size));
        let stored = calls.count("m/").await;
        assert!(is_whole(stored), "{stored:?} after version {version:?}");
        let names = calls.names("s/").await;
        assert!((0..singles.get()).all(|index| names.contains(&format!("s/{index}"))), "{singles:?}: {names:?}");
    }
    assert!(singles.get() > 0);
}

async fn a_rolling_restart_under_load_loses_no_write(place: Place) {
    let servers = [place.serve(), place.serve()];
    let replicas = RefCell::new(servers.each_ref().map(Calls::to));
    let written = RefCell::new(Vec::new());
    let is_done = Cell::new(false);
    let writers = join_all((0..4).map(async |writer| {
        let mut name = format!("{writer}/0");
        for attempt in (1..).take_while(|_| !is_done.get()) {
            let calls = replicas.borrow()[attempt % 2].clone();
            match calls.create(&name, "f32[3]").await {
                Ok(created) => {
                    written.borrow_mut().push(created.name);
                    name = format!("{writer}/{attempt}");
                }
                Err(status) => assert!(is_retried(&status), "{status:?}"),
            }
        }
    }));
    let more_writes = async || {
        let goal = written.borrow().len() + 40;
        while written.borrow().len() < goal {
            sleep(Duration::from_millis(5)).await;
        }
    };
    let restarts = async {
        let mut restarted = Vec::new();
        for (index, server) in servers.into_iter().enumerate() {
            more_writes().await;
            server.stop().await;
            restarted.push(place.serve());
            replicas.borrow_mut()[index] = Calls::to(&restarted[index]);
        }
        more_writes().await;
        is_done.set(true);
        restarted
    };
    let (_, servers) = tokio::join!(writers, restarts);
    let mut written = written.take();
    written.sort();
    assert_eq!(Calls::to(&servers[0]).names("").await, written);
}

/// UNAVAILABLE, or a call that never left this client because its connection had closed. tonic gives that other codes.
fn is_retried(status: &tonic::Status) -> bool {
    let causes = std::iter::successors(std::error::Error::source(status), |cause| cause.source());
    status.code() == Code::Unavailable || causes.filter_map(|cause| cause.downcast_ref()).any(hyper::Error::is_canceled)
}

async fn a_waiting_write_stalls_no_question(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    calls.fill(&["old"]).await;
    let lock: Box<dyn std::any::Any> = if let Place::Postgres(database) = &place {
        let connection = database.connect().await;
        connection.batch_execute("BEGIN; LOCK tensormeta_tensors IN EXCLUSIVE MODE").await.unwrap();
        Box::new(connection)
    } else {
        let connection = rusqlite::Connection::open(place.file()).unwrap();
        connection.execute_batch("BEGIN EXCLUSIVE").unwrap();
        Box::new(connection)
    };
    let is_locked = Cell::new(true);
    let writes = join_all((0..20).map(async |index| {
        calls.create(&index.to_string(), "u8[1]").await.unwrap();
        assert!(!is_locked.get());
    }));
    let questions = async {
        sleep(Duration::from_millis(100)).await;
        // The second is large enough to need a worker.
        for count in [1, 500] {
            let shapes = calls.shapes(vec![[text("f32[2]"), named("old")]; count].concat()).await;
            assert_eq!(shapes, vec![Ok(vec![2]); 2 * count]);
        }
        assert_eq!(calls.names("").await, ["old"]);
        is_locked.set(false);
        drop(lock);
    };
    tokio::join!(writes, questions);
}

fn insert(place: &Place, table: &str, name: &str, value: &[u8]) {
    let hex: String = value.iter().map(|byte| format!("{byte:02x}")).collect();
    let value = if matches!(place, Place::Postgres(_)) { format!("'\\x{hex}'") } else { format!("x'{hex}'") };
    place.execute(&format!("INSERT INTO {table} VALUES ('{name}', {value})"));
}

async fn equal_tensors_are_equal_whatever_their_bytes(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    let terse = pb::TensorSpec { dtype: pb::Dtype::Float32.into(), shape: vec![2, 3], ..Default::default() };
    insert(&place, "{tensors}", "w", &terse.encode_to_vec());
    calls.create("w", "f32[2, 3]").await.unwrap();
    refused(calls.create("w", "f32[2, 4]").await, Reason::AlreadyExists, "w");
}

async fn a_damaged_row_is_named_and_can_be_deleted(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    insert(&place, "{tensors}", "bad", &[0xff; 3]);
    refused(calls.page("", 0, "").await, Reason::Internal, "bad");
    refused(calls.summary("", 0).await, Reason::Internal, "bad");
    refused(calls.shape("bad").await, Reason::Internal, "bad");
    calls.delete("bad", false).await.unwrap();
    assert_eq!(calls.count("").await, (0, 0));
}

/// What tests/fixtures/format-1.db holds. The fixtures are never rewritten: a new format gets new ones.
const FORMAT_1_TENSORS: [(&str, &str); 8] = [
    ("dynamic/cache", "f16[batch<=8, 12, 0<=past<=4096, 2*k + 1]"),
    ("dynamic/found", "i64[<=25, ?]"),
    ("dynamic/pooled", "f32[min(n, 128), (n + 1) // 2, n % 3]"),
    ("static/column", "f32[4](strides=(6,), offset=1, buffer=96)"),
    ("static/image", "u8[2, 3, 4, 5](dim_order=(0, 2, 3, 1))"),
    ("static/packed", "int4[3, 5]"),
    ("static/scalar", "bf16[]"),
    ("static/été", "string[0, 3]"),
];

async fn format_1_still_opens(place: Place) {
    let fixture = Place::sqlite();
    let file = if matches!(place, Place::Sqlite(_)) { place.file() } else { fixture.file() };
    std::fs::write(&file, include_bytes!("../../fixtures/format-1.db")).unwrap();
    if let Place::Postgres(database) = &place {
        database.execute(include_str!("../../fixtures/format-1.sql"));
        let source = rusqlite::Connection::open(file).unwrap();
        for table in ["tensors", "signatures"] {
            let mut select = source.prepare(&format!("SELECT name, value FROM {table}")).unwrap();
            for row in select.query_map([], |row| <(String, Vec<u8>)>::try_from(row)).unwrap() {
                let (name, value) = row.unwrap();
                insert(&place, &format!("tensormeta_{table}"), &name, &value);
            }
        }
    }
    let server = place.serve();
    let calls = Calls::to(&server);
    assert_eq!(calls.names("").await, FORMAT_1_TENSORS.map(|(name, _)| name));
    for (name, tensor) in FORMAT_1_TENSORS {
        assert_eq!(calls.describe(named(name)).await.unwrap(), calls.describe(text(tensor)).await.unwrap());
        calls.create(name, tensor).await.unwrap();
    }

    // ids: i64[batch<=8, seq], mask: i64[batch, past + seq], an optional unranked `extra`, with past>=0 and
    // past + seq <= 1024, give logits: f32[batch, seq, 50].
    let check = async |seq, total| {
        let input = |name: &str, size| pb::Input {
            name: name.into(),
            element_type: None,
            shape: vec![2, size],
            ..Default::default()
        };
        let source = Some(pb::check_inputs_request::Source::Name("decoder".into()));
        let inputs = vec![input("ids", seq), input("mask", total)];
        calls.signatures().check_inputs(pb::CheckInputsRequest { source, inputs, ..Default::default() }).await
    };
    let response = check(7, 7).await.unwrap().into_inner();
    assert_eq!(response.bindings, [("batch".into(), 2), ("past".into(), 0), ("seq".into(), 7)].into());
    assert_eq!(response.outputs[0].spec.as_ref().unwrap().shape, [2, 7, 50]);
    assert_eq!(super::calls::reason(check(7, 1025).await), Reason::SignatureMismatch);
    assert!(calls.signature("decoder").await.unwrap().inputs[2].is_optional);
}
