//! What `CheckInputs` works out beyond the inputs' own sizes: equalities, bounds, findings and the peak.

use super::signatures::{check, request, signature};
use super::{bindings, show_layout, show_quantity};
use crate::support::pb::{self, Reason, check_inputs_request::Source};
use crate::support::{Server, detail};

fn sending(model: &pb::Signature, shape: &[i64]) -> pb::CheckInputsRequest {
    request(Source::Signature(model.clone()), &[("x", "", shape)])
}

/// The signature as the store gives it back.
async fn stored(server: &Server, signature: pb::Signature) -> pb::Signature {
    let request = pb::PutSignatureRequest { name: "m".into(), signature: Some(signature) };
    server.signatures().put_signature(request).await.unwrap().into_inner().signature.unwrap()
}

#[tokio::test]
async fn an_output_that_can_have_no_size_is_a_violation() {
    let server = Server::start();
    for (input, output, good, bad) in [
        ("x=f32[b]", "y=f32[(b - 10) // a](symbols=(0<=a<=11,))", 12, 6),
        ("x=f32[b>=0]", "y=f32[b*s // b]", 2, 0),
        ("x=f32[b]", "y=f32[s % (b - 1) - s % (b - 1)]", 2, 1),
        ("x=f32[b]", "y=f32[b - a](symbols=(a>=5,))", 5, 4),
    ] {
        let model = signature(&[input], &[output], &[]);
        for model in [stored(&server, model.clone()).await, model] {
            assert!(check(&server, sending(&model, &[good])).await.is_ok(), "{output}");
            assert_eq!(
                check(&server, sending(&model, &[bad])).await.map(drop).map_err(|all| all.len()),
                Err(1),
                "{output}"
            );
        }
    }
    let open = check(&server, sending(&signature(&["x=f32[b]"], &["y=f32[b - a]"], &[]), &[4])).await.unwrap();
    assert_eq!(
        (open.unchecked, open.outputs[0].spec.as_ref().unwrap().symbols[0].max),
        (vec!["a <= 4".to_owned()], Some(4))
    );
}

#[tokio::test]
async fn equalities_give_values_and_inequalities_bound_outputs() {
    let server = Server::start();
    let chained = signature(&["x=i64[n]"], &["y=f32[k]", "z=f32[m]"], &["k == 2*m", "m == 300*n"]);
    let exact = check(&server, sending(&chained, &[2])).await.unwrap();
    assert_eq!((exact.bindings, exact.unchecked), (bindings(&[("k", 1200), ("m", 600), ("n", 2)]), vec![]));

    let sum = check(&server, sending(&signature(&["x=i64[p + s]"], &["y=f32[2*p + 2*s]"], &[]), &[10])).await.unwrap();
    assert_eq!(show_layout(sum.outputs[0].spec.as_ref().unwrap()), "[20] by [1]");

    let speech = signature(
        &["x=i64[1, sequence_length]"],
        &["audio=f32[1, num_samples]"],
        &["num_samples <= 12000*sequence_length"],
    );
    let capped = |most| pb::CheckInputsRequest { max_output_nbytes: Some(most), ..sending(&speech, &[1, 10]) };
    let bounded = check(&server, capped(480_000)).await.unwrap();
    assert_eq!(
        (show_quantity(&bounded.output_nbytes.unwrap()), bounded.unchecked),
        ("4*num_samples in 4..480000".into(), vec![])
    );
    assert_eq!(
        check(&server, capped(479_999)).await.unwrap_err(),
        [(Reason::ConstraintViolated, "max_output_nbytes".into(), None)]
    );

    // The size of an input that was left out is not the model's to decide.
    let optional = signature(&["x=f32[n]", "extra?=f32[k]"], &["y=f32[k]"], &["k <= n"]);
    let open = check(&server, sending(&optional, &[3])).await.unwrap();
    assert_eq!((open.unchecked, open.output_nbytes.unwrap().upper_bound), (vec!["k <= 3".to_owned()], None));
}

fn analysed() -> pb::Signature {
    let finding = |condition: &str, is_required| pb::Finding {
        condition: condition.into(),
        is_required,
        op: "Add".into(),
        node: "positions".into(),
        ..Default::default()
    };
    let mut model = signature(&["x=i64[b>=0, s]"], &["hidden=f32[b, s, 4]", "pooled=f32[b, 4]"], &[]);
    (model.inputs[0].min_value, model.inputs[0].max_value, model.outputs[0].is_inferred) = (Some(-100), Some(99), true);
    model.findings = vec![finding("s <= 512", true), finding("b >= 1", false), finding("s % 2 == 0", true)];
    model.peak_nbytes = vec!["64*b*s".into(), "4*b*s**2".into()];
    model
}

#[tokio::test]
async fn findings_values_and_the_peak_are_enforced() {
    let server = Server::start();
    let model = stored(&server, analysed()).await;
    for (shape, want) in [([2, 4], "512"), ([1, 32], "4096")] {
        assert_eq!(show_quantity(&check(&server, sending(&model, &shape)).await.unwrap().peak_nbytes.unwrap()), want);
    }
    let refused = detail(&server.signatures().check_inputs(sending(&model, &[1, 513])).await.unwrap_err());
    let [violation] = refused.violations.as_slice() else { panic!("{refused:?}") };
    assert_eq!(
        (violation.reason(), violation.subject.as_str(), violation.dim),
        (Reason::ConstraintViolated, "x", Some(1))
    );
    assert!(["513", "s <= 512", "positions"].iter().all(|word| violation.message.contains(word)), "{violation:?}");

    // After a false assumption, neither a later finding nor anything inferred applies.
    let empty = check(&server, sending(&model, &[0, 3])).await.unwrap();
    let names: Vec<_> = empty.outputs.iter().map(|output| output.name.as_str()).collect();
    let assumption = r#"b >= 1, which the analysis assumed for Add at node "positions""#;
    assert_eq!((names, &empty.unchecked[..], empty.peak_nbytes), (vec!["pooled"], &[assumption.to_owned()][..], None));
    assert_eq!(empty.output_nbytes.unwrap().upper_bound, None);

    for (shape, most, passes) in [([2, 4], 512, true), ([2, 4], 511, false), ([0, 4], 1 << 40, false)] {
        let outcome =
            check(&server, pb::CheckInputsRequest { max_peak_nbytes: Some(most), ..sending(&model, &shape) }).await;
        assert_eq!(
            outcome.err(),
            (!passes).then(|| vec![(Reason::ConstraintViolated, "max_peak_nbytes".into(), None)])
        );
    }
    for (values, passes) in [((-100, 99), true), ((0, 100), false), ((-101, 0), false)] {
        let mut request = sending(&model, &[1, 2]);
        (request.inputs[0].min_value, request.inputs[0].max_value) = (Some(values.0), Some(values.1));
        assert_eq!(check(&server, request).await.is_ok(), passes, "{values:?}");
    }
}

#[tokio::test]
async fn an_unmet_assumption_excuses_no_constraint_on_the_inputs() {
    let server = Server::start();
    for (constraint, is_inferred) in
        [("n <= 5 and m <= n", false), ("n <= 5 and m <= n", true), ("2*m == n + 1", false)]
    {
        let mut model = signature(&["x=f32[n]"], &["y=f32[m]"], &[constraint]);
        model.findings.push(pb::Finding { condition: "n >= 100".into(), ..Default::default() });
        model.outputs[0].is_inferred = is_inferred;
        let refusal = check(&server, sending(&model, &[50])).await.unwrap_err();
        assert_eq!(refusal, [(Reason::ConstraintViolated, constraint.to_owned(), None)]);
    }
}

#[tokio::test]
async fn a_broken_finding_is_reported_beside_other_violations() {
    let server = Server::start();
    let mut model = signature(&["x=f32[n]", "mask=bool[n]"], &[], &[]);
    model.findings.push(pb::Finding { condition: "n <= 8".into(), is_required: true, ..Default::default() });
    let refusal = check(&server, sending(&model, &[9])).await.unwrap_err();
    assert_eq!(Vec::from_iter(refusal.iter().map(|cause| cause.0)), [Reason::MissingInput, Reason::ConstraintViolated]);
}

#[tokio::test]
async fn a_peak_with_no_value_is_unknown_and_refuses_only_under_a_cap() {
    let server = Server::start();
    for peak in ["n - 10", "8 // (n - 3)"] {
        let model = pb::Signature { peak_nbytes: vec![peak.into()], ..signature(&["x=f32[n]"], &[], &[]) };
        assert!(check(&server, sending(&model, &[11])).await.unwrap().peak_nbytes.is_some());
        assert_eq!(check(&server, sending(&model, &[3])).await.unwrap().peak_nbytes, None);
        let capped = pb::CheckInputsRequest { max_peak_nbytes: Some(1 << 30), ..sending(&model, &[3]) };
        let refusal = check(&server, capped).await.unwrap_err();
        assert_eq!(refusal, [(Reason::ConstraintViolated, "max_peak_nbytes".to_owned(), None)]);
    }
}

#[tokio::test]
async fn an_outputs_bytes_are_bounded_where_it_is_valid() {
    let server = Server::start();
    let model = signature(&["x=f32[b]"], &["y=f32[(b - 10) // a](symbols=(0<=a<=11,))"], &[]);
    let checked = check(&server, sending(&model, &[16])).await.unwrap();
    assert_eq!(checked.output_nbytes.unwrap().upper_bound, Some(24));
}
