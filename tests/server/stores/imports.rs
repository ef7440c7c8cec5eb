//! `ImportModel`: tensors and signatures together, or nothing.

use std::cell::Cell;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::Place;
use super::calls::{Calls, creation, refused, vectors};
use super::postgres::before_insert;
use crate::support::pb::{self, ImportModelRequest, Reason};

suite!([memory, sqlite, postgres]: [
    an_import_replaces_its_prefix_and_its_signatures,
    a_refused_import_stores_nothing,
    racing_imports_never_mix,
    an_open_import_holds_up_nobody_and_a_cancelled_one_stores_nothing,
]);

mod killed {
    suite!([sqlite, postgres]: [a_kill_leaves_the_tensors_with_their_signature]);

    use super::a_kill_leaves_the_tensors_with_their_signature;
}

mod shared {
    suite!([postgres]: [a_commit_holds_up_only_writes_to_its_folder]);

    use super::a_commit_holds_up_only_writes_to_its_folder;
}

fn signature(name: &str, size: i64) -> ImportModelRequest {
    let port = pb::Port {
        name: "x".into(),
        source: Some(pb::port::Source::Text(format!("u8[{size}]"))),
        ..Default::default()
    };
    let signature = Some(pb::Signature { inputs: vec![port], ..Default::default() });
    ImportModelRequest {
        signatures: vec![pb::PutSignatureRequest { name: name.into(), signature }],
        ..Default::default()
    }
}

fn tensors(tensors: Vec<pb::CreateTensorRequest>) -> ImportModelRequest {
    ImportModelRequest { replace_prefix: "m/".into(), tensors, ..Default::default() }
}

fn commit() -> ImportModelRequest {
    ImportModelRequest { commit: true, ..Default::default() }
}

/// The model `m`, whose tensors and whose signature's input all have this size.
fn model(count: i64, size: i64) -> Vec<ImportModelRequest> {
    let all = vectors("m/", count, size);
    all.chunks(500).map(|chunk| tensors(chunk.into())).chain([signature("m", size), commit()]).collect()
}

impl Calls {
    async fn import(&self, messages: Vec<ImportModelRequest>) -> Result<i64, Status> {
        Ok(self.tensors().import_model(tokio_stream::iter(messages)).await?.into_inner().stored)
    }

    /// The count of `m`'s tensors, their elements, and the size in its signature.
    async fn stored_model(&self) -> (i64, i64, i64) {
        let (count, elements) = self.count("m/").await;
        let Some(pb::port::Source::Spec(spec)) = self.signature("m").await.unwrap().inputs.remove(0).source else {
            panic!()
        };
        (count, elements, spec.shape[0])
    }
}

async fn an_import_replaces_its_prefix_and_its_signatures(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    calls.fill(&["l", "m", "m/old", "m0"]).await;
    assert_eq!(calls.import(model(1200, 2)).await.unwrap(), 1200);
    assert_eq!(calls.stored_model().await, (1200, 2400, 2));

    let unordered = tensors(["m/b", "m/a", "m/b"].map(|name| creation(name, "u8[3]")).into());
    assert_eq!(calls.import(vec![signature("m", 3), signature("m/inner", 3), unordered, commit()]).await.unwrap(), 2);
    assert_eq!(calls.names("").await, ["l", "m", "m/a", "m/b", "m0"]);
    calls.signature("m/inner").await.unwrap();

    calls.import(vec![ImportModelRequest { commit: true, ..signature("m", 4) }]).await.unwrap();
    assert_eq!(calls.stored_model().await, (2, 6, 4));
}

async fn a_refused_import_stores_nothing(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    calls.import(model(2, 1)).await.unwrap();
    let one = |name, tensor| tensors(vec![creation(name, tensor)]);
    let other_prefix = ImportModelRequest { replace_prefix: "n/".into(), ..Default::default() };
    for (ending, reason, subject) in [
        (vec![], Reason::InvalidField, "commit"),
        (vec![commit(), one("m/late", "u8[1]")], Reason::InvalidField, "commit"),
        (vec![one("m/x", "u8[-3]"), commit()], Reason::NegativeSize, "m/x"),
        (vec![one("m/00000", "u8[1]"), commit()], Reason::InvalidField, "m/00000"),
        (vec![one("n/x", "u8[1]"), commit()], Reason::InvalidField, "tensors"),
        (vec![other_prefix, commit()], Reason::InvalidField, "replace_prefix"),
        (vec![signature("m", 5), commit()], Reason::InvalidField, "signatures"),
        (vec![signature("", 5), commit()], Reason::InvalidField, "name"),
        (vec![tensors(vectors("m/", 10_001, 9)), commit()], Reason::LimitExceeded, "tensors"),
    ] {
        let messages = [vec![tensors(vectors("m/", 3, 9)), signature("m", 9)], ending].concat();
        refused(calls.import(messages).await, reason, subject);
        assert_eq!(calls.stored_model().await, (2, 2, 1));
    }
}

async fn an_open_import_holds_up_nobody_and_a_cancelled_one_stores_nothing(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    calls.import(model(2, 1)).await.unwrap();
    let (sender, messages) = mpsc::channel(1);
    let mut client = calls.tensors();
    let call = tokio::spawn(async move { client.import_model(ReceiverStream::new(messages)).await });
    for message in model(1500, 7).into_iter().filter(|message| !message.commit) {
        sender.send(message).await.unwrap();
    }
    calls.fill(&["other"]).await;
    assert_eq!(calls.stored_model().await, (2, 2, 1));
    call.abort();
    drop(sender);
    sleep(Duration::from_millis(300)).await;
    assert_eq!(calls.stored_model().await, (2, 2, 1));
    assert_eq!(calls.import(model(3, 2)).await.unwrap(), 3);
}

async fn a_kill_leaves_the_tensors_with_their_signature(place: Place) {
    const COUNT: i64 = 3000;
    let mut server = place.serve();
    let version = Cell::new(0);
    // The kills land at different parts of the time that one import takes. Its commit comes last.
    for percent in [40, 75, 85, 92, 98] {
        let calls = Calls::to(&server);
        let import =
            async || calls.import(model(COUNT, version.get() + 1)).await.map(|_| version.set(version.get() + 1));
        let start = Instant::now();
        import().await.unwrap();
        let delay = start.elapsed() * percent / 100;
        tokio::join!(async { while import().await.is_ok() {} }, async {
            sleep(delay).await;
            server.signal(Signal::KILL);
        });
        server = place.serve();
        let (count, elements, size) = Calls::to(&server).stored_model().await;
        assert_eq!((count, elements), (COUNT, COUNT * size));
        // An import may be stored and not yet acknowledged.
        assert!((version.get()..=version.get() + 1).contains(&size), "{size} after {version:?}");
    }
}

async fn racing_imports_never_mix(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    let importer = async |size: i64| {
        for _ in 0..10 {
            let own = tensors(vectors(&format!("m/{size}/"), 100, size));
            calls.import(vec![own, signature("m", size), commit()]).await.unwrap();
        }
    };
    tokio::join!(importer(1), importer(2), importer(3));
    let (count, elements, size) = calls.stored_model().await;
    assert_eq!((count, elements), (100, 100 * size));
}

async fn a_commit_holds_up_only_writes_to_its_folder(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    calls.import(model(2, 1)).await.unwrap();
    // The import stops in the middle of its commit, until another folder has been written to.
    before_insert(
        &place,
        "WHILE NEW.name = 'm/00002' AND NOT EXISTS (SELECT FROM tensormeta_tensors WHERE name = 'other/go') LOOP
            PERFORM pg_sleep(0.01);
        END LOOP",
    );
    let others = async {
        let Place::Postgres(database) = &place else { unreachable!() };
        let watcher = database.connect().await;
        let sleepers = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
        while watcher.query(sleepers, &[]).await.unwrap().is_empty() {
            sleep(Duration::from_millis(20)).await;
        }
        calls.put_signature("other", "u8[1]").await.unwrap();
        assert_eq!(calls.stored_model().await, (2, 2, 1));
        let inside = calls.create("m/deep/late", "u8[1]");
        let outside = async {
            sleep(Duration::from_millis(200)).await;
            assert_eq!(calls.stored_model().await, (2, 2, 1));
            calls.fill(&["other/go"]).await;
        };
        tokio::join!(inside, outside).0.unwrap();
    };
    let mut client = calls.tensors();
    let import = tokio::spawn(async move { client.import_model(tokio_stream::iter(model(3, 2))).await });
    others.await;
    import.await.unwrap().unwrap();
    assert_eq!(calls.stored_model().await, (4, 7, 2));
}
