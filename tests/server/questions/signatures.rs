//! PutSignature's checks, and CheckInputs.

use super::{bindings, show_layout, show_quantity};
use crate::support::pb::{self, Reason, check_inputs_request::Source};
use crate::support::{Server, detail};

/// Ports are `name=text`. A name that ends in `?` is optional, and the text `any` is unranked.
pub(super) fn signature(inputs: &[&str], outputs: &[&str], constraints: &[&str]) -> pb::Signature {
    let port = |port: &&str| {
        let (name, text) = port.split_once('=').unwrap();
        let source = if text == "any" { pb::port::Source::Unranked(0) } else { pb::port::Source::Text(text.into()) };
        pb::Port {
            name: name.trim_end_matches('?').into(),
            is_optional: name.ends_with('?'),
            source: Some(source),
            ..Default::default()
        }
    };
    let constraints = constraints.iter().map(|&text| text.into()).collect();
    pb::Signature {
        inputs: inputs.iter().map(port).collect(),
        outputs: outputs.iter().map(port).collect(),
        symbols: vec![],
        constraints,
        ..Default::default()
    }
}

fn decoder() -> pb::Signature {
    let inputs = ["mask=i64[batch, past + seq]", "ids=i64[batch<=8, seq]", "image?=f32[16*k]"];
    signature(
        &inputs,
        &["logits=f32[batch, seq, 10]", "cache=f16[batch, past + seq](symbols=(past>=0,))"],
        &["past + seq <= 1024"],
    )
}

pub(super) fn request(source: Source, inputs: &[(&str, &str, &[i64])]) -> pb::CheckInputsRequest {
    let input = |&(name, dtype, shape): &(&str, &str, &[i64])| {
        let element_type = (!dtype.is_empty()).then(|| pb::input::ElementType::DtypeName(dtype.into()));
        pb::Input { name: name.into(), element_type, shape: shape.to_vec(), ..Default::default() }
    };
    pb::CheckInputsRequest { source: Some(source), inputs: inputs.iter().map(input).collect(), ..Default::default() }
}

pub(super) async fn check(
    server: &Server,
    request: pb::CheckInputsRequest,
) -> Result<pb::CheckInputsResponse, Vec<(Reason, String, Option<i32>)>> {
    server.signatures().check_inputs(request).await.map(tonic::Response::into_inner).map_err(|status| {
        let error = detail(&status);
        assert_eq!(
            (error.reason(), error.violation_count as usize),
            (Reason::SignatureMismatch, error.violations.len()),
            "{error:?}"
        );
        error.violations.into_iter().map(|violation| (violation.reason(), violation.subject, violation.dim)).collect()
    })
}

#[tokio::test]
async fn symbols_are_solved_across_inputs_inline_and_stored_alike() {
    let server = Server::start();
    let put = pb::PutSignatureRequest { name: "decoder".into(), signature: Some(decoder()) };
    let stored = server.signatures().put_signature(put).await.unwrap().into_inner().signature.unwrap();
    for source in [Source::Signature(decoder()), Source::Signature(stored), Source::Name("decoder".into())] {
        let inputs: [(_, _, &[i64]); 3] = [("ids", "INT64", &[2, 7]), ("mask", "", &[2, 7]), ("image", "FP32", &[48])];
        let found = check(&server, request(source, &inputs)).await.unwrap();
        assert_eq!(found.bindings, bindings(&[("batch", 2), ("seq", 7), ("past", 0), ("k", 3)]));
        let outputs: Vec<_> = found.outputs.iter().map(|output| show_layout(output.spec.as_ref().unwrap())).collect();
        assert_eq!(outputs, ["[2, 7, 10] by [70, 10, 1]", "[2, 7] by [7, 1]"]);
        assert_eq!(
            [found.input_nbytes, found.output_nbytes].map(|total| show_quantity(&total.unwrap())),
            ["416", "588"]
        );
        assert!(found.unchecked.is_empty());
    }
}

#[tokio::test]
async fn every_violation_names_its_input_and_dimension() {
    let server = Server::start();
    let violations = async |inputs| check(&server, request(Source::Signature(decoder()), inputs)).await.unwrap_err();
    let at = |reason, subject: &str, dim| (reason, subject.to_owned(), dim);
    assert_eq!(
        violations(&[("mask", "bool", &[9, 2000]), ("ids", "", &[2, 7]), ("image", "", &[50]), ("extra", "", &[])])
            .await,
        [
            at(Reason::UnexpectedInput, "extra", None),
            at(Reason::DtypeMismatch, "mask", None),
            at(Reason::SymbolOutOfRange, "mask", Some(0)),
            at(Reason::SymbolConflict, "ids", Some(0)),
            at(Reason::SizeMismatch, "image", Some(0)),
            at(Reason::ConstraintViolated, "past + seq <= 1024", None),
        ]
    );
    assert_eq!(
        violations(&[("mask", "", &[2, 5]), ("ids", "", &[2, 7])]).await,
        [at(Reason::SymbolOutOfRange, "mask", Some(1))]
    );
    assert_eq!(
        violations(&[("ids", "", &[-2, 7]), ("image", "", &[1, 16])]).await,
        [
            at(Reason::MissingInput, "mask", None),
            at(Reason::NegativeSize, "ids", Some(0)),
            at(Reason::RankMismatch, "image", None)
        ]
    );
}

#[tokio::test]
async fn what_is_unknown_never_passes_as_fine() {
    let server = Server::start();
    let model =
        signature(&["x=f32[h*w]", "note?=string[1]"], &["y=f32[h, n<=4]", "z=any", "rest=u8[h - 2]"], &["n % 2 == 0"]);
    let asking = |outputs: &[&str], max_output_nbytes, values| pb::CheckInputsRequest {
        outputs: outputs.iter().map(|&name| name.into()).collect(),
        max_output_nbytes,
        bindings: bindings(values),
        ..request(Source::Signature(model.clone()), &[("x", "", &[6]), ("note", "", &[1])])
    };
    let open = check(&server, asking(&[], None, &[])).await.unwrap();
    assert_eq!(open.unchecked, ["h*w == 6", "n % 2 == 0", "h >= 2"]);
    assert_eq!(
        [open.input_nbytes, open.output_nbytes].map(|total| show_quantity(&total.unwrap())),
        ["None in 24..", "None in 8.."]
    );

    let bounded = check(&server, asking(&["y"], Some(48), &[("h", 3)])).await.unwrap();
    assert_eq!(
        (bounded.bindings["w"], show_quantity(&bounded.output_nbytes.unwrap())),
        (2, "12*n in 24..48".to_owned())
    );
    let too_large = [(Reason::ConstraintViolated, "max_output_nbytes".to_owned(), None)];
    assert_eq!(check(&server, asking(&["y"], Some(47), &[("h", 3)])).await.unwrap_err(), too_large);
    assert_eq!(check(&server, asking(&["z"], Some(i64::MAX), &[])).await.unwrap_err(), too_large);
    assert_eq!(
        check(&server, asking(&["rest"], None, &[("h", 1)])).await.unwrap_err(),
        [(Reason::NegativeSize, "rest".to_owned(), Some(0))]
    );
}

#[tokio::test]
async fn no_condition_is_lost_on_the_way() {
    let server = Server::start();
    let outcome = async |outputs, constraint, shape| {
        let model = signature(&["x=f32[n>=0, k>=0]", "y?=f32[m>=0]"], outputs, &[constraint]);
        let found = check(&server, request(Source::Signature(model), &[("x", "", shape)])).await;
        found
            .map(|found| found.unchecked)
            .map_err(|violations| violations.into_iter().map(|(reason, ..)| reason).collect::<Vec<_>>())
    };
    assert_eq!(outcome(&[], "n*k % k == 0", &[4, 0]).await.unwrap_err(), [Reason::ConstraintViolated]);
    assert_eq!(outcome(&[], "k == 0 or n % k == 0", &[4, 0]).await.unwrap(), [""; 0]);
    assert_eq!(outcome(&[], "n % m == 0", &[0, 1]).await.unwrap(), ["m != 0"]);
    assert_eq!(outcome(&["z=f32[m](buffer=16)"], "True", &[1, 1]).await.unwrap(), ["m <= 4"]);
    assert_eq!(
        outcome(&["z=f32[n - 5]"], "n > 9", &[4, 1]).await.unwrap_err(),
        [Reason::ConstraintViolated, Reason::NegativeSize]
    );
}

#[tokio::test]
async fn a_signature_that_can_never_be_met_is_refused() {
    let server = Server::start();
    for (signature, reason) in [
        (signature(&["x=f32[n]", "x=f32[n]"], &[], &[]), Reason::InvalidField),
        (signature(&["x=f32[n<=8]"], &[], &["n > 8"]), Reason::ConstraintViolated),
        (signature(&["x=f32[n]"], &[], &["n % 32 == 0", "n % 64 == 1"]), Reason::ConstraintViolated),
        (signature(&["x=f32[n]"], &[], &["m > 1"]), Reason::UnknownName),
        (signature(&["x=f32[n]"], &[], &["n + 1"]), Reason::InvalidOpArgument),
        (signature(&["x=f32[n<=8]"], &["y=f32[n>=9]"], &[]), Reason::SymbolConflict),
        (signature(&["x=f32[n<=8]"], &["y=f32[n - 9]"], &[]), Reason::NegativeSize),
    ] {
        let put = pb::PutSignatureRequest { name: "model".into(), signature: Some(signature) };
        assert_eq!(detail(&server.signatures().put_signature(put).await.unwrap_err()).reason(), reason);
    }
}
