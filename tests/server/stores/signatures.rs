//! Storing, listing and deleting signatures.

use super::Place;
use super::calls::{Calls, reason, refused};
use crate::support::pb::{self, Reason};

suite!([memory, sqlite, postgres]: [
    a_signature_is_replaced_unless_the_new_one_is_refused,
    signatures_have_names_of_their_own,
    a_request_may_name_only_so_many_stored_bytes,
]);

fn check(name: &str, shape: &[i64]) -> pb::CheckInputsRequest {
    let inputs = vec![pb::Input { name: "x".into(), element_type: None, shape: shape.into(), ..Default::default() }];
    let source = Some(pb::check_inputs_request::Source::Name(name.into()));
    pb::CheckInputsRequest { source, inputs, ..Default::default() }
}

async fn a_signature_is_replaced_unless_the_new_one_is_refused(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    refused(calls.signature("m").await, Reason::NotFound, "m");
    calls.put_signature("m", "i64[n<=4]").await.unwrap();
    assert_eq!(reason(calls.signatures().check_inputs(check("m", &[7])).await), Reason::SignatureMismatch);
    let second = calls.put_signature("m", "i64[n<=8]").await.unwrap();
    assert!(matches!(second.inputs[0].source, Some(pb::port::Source::Spec(_))));

    assert_eq!(reason(calls.put_signature("m", "i64[-3]").await), Reason::NegativeSize);
    let missing = pb::PutSignatureRequest { name: "m".into(), signature: None };
    refused(calls.signatures().put_signature(missing).await, Reason::InvalidField, "signature");
    refused(calls.put_signature("", "i64[1]").await, Reason::InvalidField, "name");
    assert_eq!(calls.signature("m").await.unwrap(), second);
    assert_eq!(calls.signatures().check_inputs(check("m", &[7])).await.unwrap().into_inner().bindings["n"], 7);
}

async fn signatures_have_names_of_their_own(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    let list = async |prefix: &str, page_token| {
        let request = pb::ListSignaturesRequest { prefix: prefix.into(), page_size: 2, page_token };
        calls.signatures().list_signatures(request).await.unwrap().into_inner()
    };
    let delete = async |name: &str, allow_missing| {
        calls.signatures().delete_signature(pb::DeleteSignatureRequest { name: name.into(), allow_missing }).await
    };
    for name in ["m%/é", "m%/a", "m%/B", "m%/a b", "mx/a"] {
        calls.put_signature(name, "f32[1]").await.unwrap();
    }
    calls.fill(&["m%/a", "mx/a"]).await;
    assert_eq!(calls.purge("m%/").await.unwrap(), 1);
    let first = list("m%", String::new()).await;
    assert_eq!(first.names, ["m%/B", "m%/a"]);
    let second = list("m%", first.next_page_token).await;
    assert_eq!(second.names, ["m%/a b", "m%/é"]);
    assert_eq!(second.next_page_token, "");

    delete("mx/a", false).await.unwrap();
    refused(delete("mx/a", false).await, Reason::NotFound, "mx/a");
    delete("mx/a", true).await.unwrap();
    assert_eq!(calls.names("").await, ["mx/a"]);
}

async fn a_request_may_name_only_so_many_stored_bytes(place: Place) {
    let server = place.serve();
    let calls = Calls::to(&server);
    let put = async |name: &str, ports| {
        let source = Some(pb::port::Source::Unranked(0));
        let port = |index| pb::Port {
            name: format!("{index:0500}"),
            source: source.clone(),
            is_optional: true,
            ..Default::default()
        };
        let signature = Some(pb::Signature { inputs: (0..ports).map(port).collect(), ..Default::default() });
        calls.signatures().put_signature(pb::PutSignatureRequest { name: name.into(), signature }).await
    };
    assert_eq!(reason(put("too large", 2100).await), Reason::LimitExceeded);
    let names: Vec<_> = (0..17).map(|index| index.to_string()).collect();
    for name in &names {
        put(name, 2000).await.unwrap();
    }
    let ask = |name: &String| {
        let request = pb::CheckInputsRequest { inputs: vec![], ..check(name, &[]) };
        pb::Question { kind: Some(pb::question::Kind::CheckInputs(Box::new(request))) }
    };
    let first_answer = async |names: &[String]| {
        let response = calls.tensors().query(pb::QueryRequest { questions: names.iter().map(ask).collect() }).await;
        response.unwrap().into_inner().answers.swap_remove(0).kind.unwrap()
    };
    let answer = first_answer(&names).await;
    assert!(matches!(&answer, pb::answer::Kind::Error(error) if error.reason() == Reason::LimitExceeded), "{answer:?}");
    assert!(matches!(first_answer(&names[..2]).await, pb::answer::Kind::CheckInputs(_)));
}
