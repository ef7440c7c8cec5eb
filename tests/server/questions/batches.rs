//! Ordinary work in bulk stays inside the limits on work.

use super::signatures::{request, signature};
use crate::support::pb::check_inputs_request::Source;
use crate::support::{Server, pb, text};

async fn put(server: &Server, name: &str, signature: pb::Signature) {
    let request = pb::PutSignatureRequest { name: name.into(), signature: Some(signature) };
    server.signatures().put_signature(request).await.unwrap();
}

/// The bytes of the outputs, for each of `count` copies of the check in one query.
async fn output_nbytes(server: &Server, check: pb::CheckInputsRequest, count: usize) -> Vec<Option<i64>> {
    let questions = vec![pb::Question { kind: Some(pb::question::Kind::CheckInputs(Box::new(check))) }; count];
    let response = server.tensors().query(pb::QueryRequest { questions }).await.unwrap().into_inner();
    let read = |answer: pb::Answer| match answer.kind.unwrap() {
        pb::answer::Kind::CheckInputs(checked) => checked.output_nbytes.unwrap().upper_bound,
        other => panic!("{other:?}"),
    };
    response.answers.into_iter().map(read).collect()
}

#[tokio::test]
async fn a_query_may_hold_as_many_checks_as_it_may_questions() {
    let server = Server::start();
    let inputs = ["ids=i64[batch, seq<=512]", "mask=i64[batch, seq]", "types=i64[batch, seq]"];
    let encoder = signature(&inputs, &["hidden=f32[batch, seq, 384]", "pooled=f32[batch, 384]"], &[]);
    put(&server, "encoder", encoder.clone()).await;
    for source in [Source::Name("encoder".into()), Source::Signature(encoder)] {
        let check = request(source, &["mask", "ids", "types"].map(|name| (name, "i64", &[2, 7][..])));
        assert_eq!(output_nbytes(&server, check, 10_000).await, [Some(2 * 8 * 384 * 4); 10_000]);
    }
}

#[tokio::test]
async fn a_query_pays_once_for_reading_a_large_signature_and_sees_it_replaced() {
    let server = Server::start();
    let names: Vec<_> = (0..2 * 96).map(|index| format!("cache.{index}")).collect();
    let mut inputs: Vec<(&str, &str, &[i64])> =
        names.iter().map(|name| (name.as_str(), "f16", &[1, 8, 9, 128][..])).collect();
    inputs.push(("ids", "i64", &[1, 1]));
    for (dtype, width) in [("f16", 2), ("f32", 4)] {
        let ports = |text: &str| names.iter().map(|name| format!("{name}={text}")).collect::<Vec<_>>();
        let (past, present) =
            (ports("f16[batch, 8, past, 128]"), ports(&format!("{dtype}[batch, 8, past + seq, 128]")));
        let past: Vec<_> = past.iter().map(String::as_str).chain(["ids=i64[batch, seq]"]).collect();
        put(&server, "decoder", signature(&past, &present.iter().map(String::as_str).collect::<Vec<_>>(), &[])).await;
        let check = request(Source::Name("decoder".into()), &inputs);
        assert_eq!(output_nbytes(&server, check, 150).await, [Some(2 * 96 * 8 * 10 * 128 * width); 150]);
    }
}

#[tokio::test]
async fn feature_maps_are_stored_and_summed_by_the_ten_thousand() {
    let server = Server::start();
    let tensor = |index: usize| {
        let shape = ["f16[b, C, h//2, w//2]", "f16[b, C, (h + 1)//2, (w + 1)//2]"][index % 2];
        pb::CreateTensorRequest { name: index.to_string(), tensor: text(&shape.replace('C', &(index + 1).to_string())) }
    };
    let batch = pb::BatchCreateTensorsRequest { requests: (0..10_000).map(tensor).collect(), ..Default::default() };
    server.tensors().batch_create_tensors(batch).await.unwrap();
    let summary = server.tensors().summarize_tensors(pb::SummarizeTensorsRequest::default()).await.unwrap();
    assert_eq!(summary.into_inner().total.unwrap().count, 10_000);
}
