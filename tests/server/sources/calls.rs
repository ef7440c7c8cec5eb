//! `ModelService`, and the commands that call it.

use serde_json::{Value, json};

use super::{BERT, CONFIG, FIT, call, inspect, run, serve, write_checkpoint, write_every_format};
use crate::cli::run::remote;
use crate::support::pb::model_service_client::ModelServiceClient;
use crate::support::pb::model_source::Source;
use crate::support::{Host, Reply, Server, detail, pb};

fn source(source: Source) -> Option<pb::ModelSource> {
    Some(pb::ModelSource { source: Some(source), ..Default::default() })
}

#[test]
fn a_server_gives_what_the_commands_do_alone() {
    let host = Host::start();
    let server = serve(&host, &[]);
    for model in write_every_format(&host) {
        for command in
            [&["inspect", "--json"][..], &["analyze"], &["analyze", "--json"], &FIT, &[&FIT[..], &["--json"]].concat()]
        {
            let here = run(&host, &[command, &[&host.path(model)]].concat());
            // This command has no hub of its own.
            let there = remote(&server, &[command, &[&format!("hf://{model}")]].concat());
            assert_eq!((there.code, there.out), (here.code, here.out), "{model} {command:?}: {}", there.err);
        }
    }
    let model = "org/sharded/onnx/model.onnx";
    for arguments in [
        &["analyze", "--values", "--bind", "sequence=513"][..],
        &["analyze", "--values", "--symbol", "batch<=4"],
        &["fit", "--memory", "1GiB", "--largest", "sequence", "--bind", "batch=2", "--runtime", "ideal"],
        &["check", "input_ids=i64[2,7]", "attention_mask=[2,7]", "--values", "input_ids=0..9"],
        &["check", "input_ids=i64[b<=8,s<=600]", "attention_mask=i64[b,s]"],
    ] {
        let (command, flags) = arguments.split_at(1);
        let here = run(&host, &[command, &[&host.path(model)], flags].concat());
        assert_eq!(remote(&server, &[command, &[&format!("hf://{model}")], flags].concat()), here, "{arguments:?}");
    }
}

#[tokio::test]
async fn each_kind_of_source_gives_one_fit_over_grpc_and_json() {
    let host = Host::start();
    host.copy(BERT, "org/m/model.onnx");
    let server = serve(&host, &[]);
    let mut models = ModelServiceClient::new(server.channel());
    let import = pb::ImportFromSourceRequest {
        model: source(Source::Uri("hf://org/m".into())),
        name: "m/".into(),
        ..Default::default()
    };
    models.import_from_source(import).await.unwrap();
    let mut answers = Vec::new();
    for kind in [Source::Uri("hf://org/m".into()), Source::Name("m".into()), Source::Onnx(std::fs::read(BERT).unwrap())]
    {
        let request = pb::FitModelRequest { model: source(kind), memory_nbytes: 1 << 30, ..Default::default() };
        let mut answer = models.fit_model(request).await.unwrap().into_inner();
        let origin = answer.origin.as_mut().unwrap();
        (origin.uri, origin.commit) = Default::default();
        answers.push(answer);
    }
    assert!(answers.iter().all(|answer| *answer == answers[0]), "{answers:#?}");
    let answer = &answers[0];
    let parts = [answer.weight_nbytes(), answer.activation_nbytes(), answer.overhead_nbytes()];
    assert_eq!(
        (answer.fits, answer.limit(), parts.iter().sum::<i64>()),
        (Some(true), pb::FitLimit::Memory, answer.total_nbytes())
    );

    let in_json = call(&server, "FitModel", json!({ "model": { "name": "m" }, "memory_nbytes": 1 << 30 })).await.json();
    assert_eq!((&in_json["largest"], &in_json["symbol"]), (&json!(answer.largest().to_string()), &json!("batch")));
    let too_little = call(&server, "FitModel", json!({ "model": { "name": "m" }, "memoryNbytes": 1 })).await.json();
    assert_eq!(too_little["fits"], false);
}

#[tokio::test]
async fn a_config_alone_is_sized_as_its_checkpoint_is() {
    let host = Host::start();
    write_checkpoint(&host, "org/m");
    let server = serve(&host, &[]);
    let fit = async |model: Value| {
        let request = json!({ "model": model, "memoryNbytes": 1 << 30, "bindings": { "batch": 2, "seq": 100 }, "runtime": "ideal" });
        let answer = call(&server, "FitModel", request).await.json();
        ["fits", "weightNbytes", "cacheNbytes"].map(|key| answer[key].clone())
    };
    let of_config = fit(json!({ "configJson": CONFIG })).await;
    assert_eq!(of_config, fit(json!({ "uri": "hf://org/m" })).await);
    // Keys and values, for 2 layers of 2 heads of 16 halves.
    assert_eq!(of_config[2], (2 * 2 * 2 * 16 * 2 * 200).to_string());
}

#[tokio::test]
async fn inspect_sums_the_weights() {
    let host = Host::start();
    write_checkpoint(&host, "org/m");
    let answer = inspect(&serve(&host, &[]), "hf://org/m").await.json();
    let layers: Vec<_> = answer["byLayer"].as_object().unwrap().keys().collect();
    assert_eq!(layers, ["lm_head", "model.embed_tokens", "model.layers.0", "model.layers.1", "model.norm"]);
    assert_eq!((&answer["byDtype"]["float16"], &answer["contextLength"]), (&answer["total"], &json!("512")));
    assert_eq!(answer["runtimes"].as_array().unwrap().last().unwrap(), "ideal");
    assert!(answer.get("tensors").is_none());
}

#[tokio::test]
async fn failures_are_fields() {
    let host = Host::start();
    host.copy(BERT, "org/two/a.onnx");
    host.copy(BERT, "org/two/b.onnx");
    host.copy("tests/fixtures/verdicts/pixels", "org/ports");
    host.meddle(
        |request, reply| {
            if request.target.contains("busy") { Reply::new(429, &[("retry-after", "900")]) } else { reply }
        },
    );
    let server = serve(&host, &[]);
    let mut models = ModelServiceClient::new(server.channel());
    let fit = |uri: &str| pb::FitModelRequest {
        model: source(Source::Uri(uri.into())),
        memory_nbytes: 1,
        ..Default::default()
    };
    let one = fit("hf://org/two/a.onnx");
    let mut details = Vec::new();
    for (request, reason, subject) in [
        (fit("hf://org/two"), pb::Reason::SeveralModels, "hf://org/two"),
        (fit("hf://org/busy"), pb::Reason::SourceUnavailable, "hf://org/busy"),
        (fit("hf://org/ports"), pb::Reason::NoAnswer, ""),
        (fit(" "), pb::Reason::InvalidField, "model"),
        (pb::FitModelRequest { model: None, ..one.clone() }, pb::Reason::InvalidField, "model"),
        (pb::FitModelRequest { model: source(Source::Name("m".into())), ..one.clone() }, pb::Reason::NotFound, "m"),
        (
            pb::FitModelRequest { model: source(Source::Onnx(vec![8, 1, 58, 9])), ..one.clone() },
            pb::Reason::InvalidModel,
            "model.onnx",
        ),
        (pb::FitModelRequest { memory_nbytes: 0, ..one.clone() }, pb::Reason::InvalidField, "memory_nbytes"),
        (pb::FitModelRequest { runtime: "vllm".into(), ..one.clone() }, pb::Reason::InvalidField, "runtime"),
        (pb::FitModelRequest { dtype: "f16".into(), ..one.clone() }, pb::Reason::InvalidField, "dtype"),
    ] {
        let found = detail(&models.fit_model(request).await.unwrap_err());
        assert_eq!((found.reason(), found.subject.as_str()), (reason, subject), "{found:?}");
        details.push(found);
    }
    let length = std::fs::metadata(BERT).unwrap().len() as i64;
    assert_eq!(
        (details[0].candidates[1].uri.as_str(), details[0].candidates[1].nbytes),
        ("hf://org/two/b.onnx", Some(length))
    );
    assert_eq!(details[1].retry_after_seconds, Some(900));
}

#[tokio::test]
async fn a_range_is_proved_or_refused_with_a_request_that_fails() {
    let server = Server::start();
    let mut models = ModelServiceClient::new(server.channel());
    let range = |longest: u32| {
        let text = format!("i64[b<=8, s<={longest}]");
        let input = |name: &str| pb::InputText { name: name.into(), text: text.clone(), ..Default::default() };
        let model = source(Source::Onnx(std::fs::read(BERT).unwrap()));
        pb::CheckModelRequest { model, inputs: vec![input("input_ids"), input("attention_mask")], ..Default::default() }
    };
    let check = models.check_model(range(512)).await.unwrap().into_inner().check.unwrap();
    assert!(check.unchecked.is_empty() && check.working_nbytes.unwrap().upper_bound.is_some());
    let refusal = detail(&models.check_model(range(513)).await.unwrap_err());
    assert_eq!(refusal.reason(), pb::Reason::SignatureMismatch);
    assert_eq!(refusal.example, ["input_ids=i64[1, 513]", "attention_mask=i64[1, 513]"]);
}
