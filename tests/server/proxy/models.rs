//! Where models come from, their versions, and changes to them.

use std::fs;
use std::path::Path;
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use super::peers::soon;
use super::protocol::{INFER, InferRequest, framed, json_body, request, signature};
use super::rig::{Rig, folder_with, start_proxy};
use crate::cli::run::remote;
use crate::serving::watching::eventually;
use crate::stores::postgres::Database;
use crate::support::Server;

/// Sends requests until `seq` tokens get the wanted outcome. One token must get through all the while.
async fn until(rig: &mut Rig, path: &str, seq: usize, should_pass: bool) {
    soon(async {
        while rig.lets_through(path, json_body([1, seq], 1)).await != should_pass {
            assert!(rig.lets_through(path, json_body([1, 1], 1)).await);
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

fn write(folder: &Path, name: &str, contents: impl AsRef<[u8]>) {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

fn config(largest_batch: i64) -> String {
    format!(r#"max_batch_size: {largest_batch} input {{ name: "ids" data_type: TYPE_INT64 dims: [-1] }}"#)
}

fn corpus_model(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("conformance/graphs/models").join(name)).unwrap()
}

fn bert_body(ids: [usize; 2], mask: [usize; 2]) -> String {
    let input = |name: &str, shape: [usize; 2]| {
        let data = vec![1; shape[0] * shape[1]];
        json!({ "name": name, "datatype": "INT64", "shape": shape, "data": data })
    };
    json!({ "inputs": [input("input_ids", ids), input("attention_mask", mask)] }).to_string()
}

#[tokio::test]
async fn a_size_of_one_is_refused_only_where_it_is_known_not_to_broadcast() {
    let folder = TempDir::new().unwrap();
    let ports = r#"input { name: "input_ids" data_type: TYPE_INT64 dims: [-1, -1] }
        input { name: "attention_mask" data_type: TYPE_INT64 dims: [-1, -1] }
        output { name: "300" data_type: TYPE_FP32 dims: [-1, -1, 16] }"#;
    for (name, config) in [("served", ports), ("batched", "max_batch_size: 8")] {
        write(folder.path(), &format!("{name}/1/model.onnx"), corpus_model("bert.ts14.onnx"));
        write(folder.path(), &format!("{name}/config.pbtxt"), config);
    }
    let mut rig = Rig::in_folder(folder, &["--model", "m=served/1/model.onnx", "--repository", "."]).await;
    for path in [INFER, "/v2/models/served/infer"] {
        assert!(rig.lets_through(path, bert_body([1, 3], [2, 3])).await);
        assert!(!rig.lets_through(path, bert_body([2, 3], [3, 3])).await);
        assert!(!rig.lets_through(path, bert_body([1, 513], [2, 513])).await);
        // ONNX Runtime fails on both.
        assert!(!rig.lets_through(path, bert_body([2, 1], [2, 3])).await);
        assert!(!rig.lets_through(path, bert_body([2, 3], [1, 3])).await);
    }
    // The graph would broadcast the first, but Triton does not take it, so it is not proved.
    assert!(rig.lets_through("/v2/models/batched/infer", bert_body([1, 3], [2, 3])).await);
    assert!(!rig.lets_through("/v2/models/batched/infer", bert_body([2, 1], [2, 3])).await);
    assert_eq!(rig.verdicts("batched", "unchecked", "MODEL"), 1.0);
    assert_eq!((rig.verdicts("m", "proved", ""), rig.verdicts("served", "proved", "")), (1.0, 1.0));
}

#[tokio::test]
async fn tritons_instances_divide_the_memory_unless_their_arenas_give_it_back() {
    let folder = TempDir::new().unwrap();
    for (name, key, value) in [
        ("m", "enable_mem_arena", "1"),
        ("off", "enable_mem_arena", "0"),
        ("shrunk", "memory.enable_memory_arena_shrinkage", "cpu:0"),
    ] {
        let parameter = format!(r#"parameters {{ key: "{key}" value: {{ string_value: "{value}" }} }}"#);
        write(folder.path(), &format!("{name}/config.pbtxt"), format!("instance_group {{ count: 64 }} {parameter}"));
        write(folder.path(), &format!("{name}/1/model.onnx"), corpus_model("bert.ts14.onnx"));
    }
    let mut rig = Rig::in_folder(folder, &["--repository", ".", "--memory", "65MiB"]).await;
    let body = bert_body([1, 512], [1, 512]);
    let error = rig.post(INFER, &[], body.clone()).answer().await.error(413).await;
    assert!(error.contains("1.00 MiB for each of its 65 arenas"), "{error}");

    fs::remove_dir_all(rig.path("m")).unwrap();
    eventually("one part is left", || rig.proxy.log().contains("arenas=1")).await;
    for name in ["off", "shrunk"] {
        assert!(rig.lets_through(&format!("/v2/models/{name}/infer"), body.clone()).await);
    }
}

#[tokio::test]
async fn a_changed_file_takes_effect_and_a_broken_one_does_not() {
    let mut rig = Rig::start(&[]).await;
    let in_flight = rig.post(INFER, &[], json_body([1, 8], 1));
    let running = rig.server.next().await;
    fs::write(rig.path("m.json"), signature(4).to_string()).unwrap();
    until(&mut rig, INFER, 8, false).await;
    running.echo().await;
    assert_eq!(in_flight.answer().await.status, 200);

    fs::write(rig.path("m.json"), "{\"inputs\": [").unwrap();
    eventually("it is logged", || rig.proxy.log().contains("its last signature stays")).await;
    assert!(!rig.lets_through(INFER, json_body([1, 8], 1)).await);

    fs::write(rig.path("new.json"), signature(9).to_string()).unwrap();
    fs::rename(rig.path("new.json"), rig.path("m.json")).unwrap();
    until(&mut rig, INFER, 9, true).await;
}

#[tokio::test]
async fn a_flag_may_name_a_version() {
    let folder = folder_with(&signature(8));
    write(folder.path(), "old.json", signature(2).to_string());
    let mut rig = Rig::in_folder(folder, &["--model", "m/10=m.json", "--model", "m/9=old.json"]).await;
    for (version, longest) in [("", 8), ("/versions/10", 8), ("/versions/9", 2), ("/versions/09", 2)] {
        let path = format!("/v2/models/m{version}/infer");
        assert!(rig.lets_through(&path, json_body([1, longest], 1)).await);
        assert!(!rig.lets_through(&path, json_body([1, longest + 1], 1)).await);
    }
    assert!(rig.lets_through("/v2/models/m/versions/3/infer", json_body([1, 99], 1)).await);
    let of_version = |version: &str| InferRequest { model_version: version.into(), ..request("", [1, 3], 1) };
    rig.passes(rig.infer(&of_version("10")), framed(&of_version("10"))).await;
    assert!(rig.infer(&of_version("9")).answer().await.grpc_status().await.message().contains("seq <= 2"));
}

#[tokio::test]
async fn a_repository_gives_each_version_that_triton_serves() {
    let folder = TempDir::new().unwrap();
    for (version, model) in [(1, "bert.ts14.onnx"), (2, "resnet.ts14.onnx")] {
        write(folder.path(), &format!("m/{version}/model.onnx"), corpus_model(model));
    }
    write(folder.path(), "m/config.pbtxt", "version_policy { all {} }");
    let mut rig = Rig::in_folder(folder, &["--repository", "."]).await;
    let tokens = |count| bert_body([1, count], [1, count]);
    assert!(rig.lets_through("/v2/models/m/versions/1/infer", tokens(512)).await);
    assert!(!rig.lets_through("/v2/models/m/versions/1/infer", tokens(513)).await);
    for path in [INFER, "/v2/models/m/versions/2/infer"] {
        assert!(rig.post(path, &[], tokens(1)).answer().await.error(400).await.contains("pixel_values"));
    }
    // Triton is known to be the server here, and it takes no null.
    let with_null = tokens(1).replacen('{', r#"{"id": null, "#, 1);
    assert!(!rig.lets_through("/v2/models/m/versions/1/infer", with_null).await);
}

#[tokio::test]
async fn a_repository_is_followed_and_its_broken_model_spares_the_others() {
    let folder = TempDir::new().unwrap();
    write(folder.path(), "m/config.pbtxt", config(2));
    write(folder.path(), "broken/config.pbtxt", "max_batch_size: many");
    let mut rig = Rig::in_folder(folder, &["--repository", "."]).await;
    assert!(rig.proxy.log().contains("cannot read a model"));
    assert!(!rig.lets_through(INFER, json_body([3, 1], 1)).await);

    write(rig.folder.path(), "new/config.pbtxt", config(2));
    write(rig.folder.path(), "broken/config.pbtxt", config(2));
    fs::remove_dir_all(rig.path("m")).unwrap();
    for (model, should_pass) in [("new", false), ("broken", false), ("m", true)] {
        let path = format!("/v2/models/{model}/infer");
        soon(async { while rig.lets_through(&path, json_body([3, 1], 1)).await != should_pass {} }).await;
    }
}

#[tokio::test]
async fn a_store_that_a_server_writes_is_followed() {
    let folder = folder_with(&signature(8));
    let store = format!("sqlite:{}", folder.path().join("store.db").display());
    let server = Server::with(&["--store", &store]);
    let file = folder.path().join("m.json");
    let import = |name, longest| {
        fs::write(&file, signature(longest).to_string()).unwrap();
        remote(&server, &["import", file.to_str().unwrap(), "--name", name]).ok();
    };
    import("prod/m", 8);
    import("m", 1);
    let mut rig = Rig::in_folder(folder, &["--store", &store, "--store-prefix", "prod"]).await;
    assert!(rig.lets_through(INFER, json_body([1, 8], 1)).await);
    import("prod/m", 4);
    until(&mut rig, INFER, 8, false).await;
    import("prod/m/2", 2);
    until(&mut rig, "/v2/models/m/versions/2/infer", 3, false).await;
    assert!(rig.lets_through(INFER, json_body([1, 3], 1)).await);
    for name in ["prod/m", "prod/m/2"] {
        remote(&server, &["delete", "--signature", name]).ok();
    }
    until(&mut rig, INFER, 8, true).await;
    server.stop().await;
}

#[test]
fn a_mistyped_store_stops_the_start_and_is_not_created() {
    let folder = TempDir::new().unwrap();
    let log = start_proxy(&folder, &["--upstream", "localhost:1", "--store", "sqlite:typo.db"]).err().unwrap();
    assert!(log.contains("typo.db\" does not exist; check --store"), "{log}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
#[ignore = "needs PostgreSQL: set TENSORMETA_TEST_POSTGRES"]
fn a_postgres_database_with_no_store_stops_the_start() {
    let (folder, database) = (TempDir::new().unwrap(), Database::create());
    let flags = ["--upstream", "localhost:1", "--store", &database.url()];
    let log = start_proxy(&folder, &flags).err().unwrap();
    assert!(log.contains("has no tables"), "{log}");
    let _server = Server::with(&["--store", &database.url()]);
    start_proxy(&folder, &flags).unwrap();
}

#[test]
fn a_sidecar_may_start_just_before_the_server_that_creates_its_store() {
    let folder = TempDir::new().unwrap();
    let store = format!("sqlite:{}", folder.path().join("store.db").display());
    std::thread::scope(|scope| {
        let proxy = scope.spawn(|| start_proxy(&folder, &["--upstream", "localhost:1", "--store", &store]));
        std::thread::sleep(Duration::from_millis(500));
        let _server = Server::with(&["--store", &store]);
        proxy.join().unwrap().unwrap();
    });
}
