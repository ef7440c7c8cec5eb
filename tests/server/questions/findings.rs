//! Facts, constraints and findings in `Evaluate`, and the specs that it returns.

use super::{evaluate, program, show_value};
use crate::support::pb::{self, Reason, tensor_ref, value};
use crate::support::{Server, detail};

fn constrained(text: &str, constraints: &[&str]) -> pb::EvaluateRequest {
    pb::EvaluateRequest { constraints: constraints.iter().map(|&text| text.into()).collect(), ..program(text, &[]) }
}

async fn find(server: &Server, text: &str) -> Result<pb::EvaluateResponse, pb::ErrorDetail> {
    let request = pb::EvaluateRequest { find_conditions: true, ..program(text, &[]) };
    server.tensors().evaluate(request).await.map(tonic::Response::into_inner).map_err(|status| detail(&status))
}

/// The values, then each finding. An assumed one starts with `?`.
fn show(response: &pb::EvaluateResponse) -> String {
    let findings = response
        .findings
        .iter()
        .map(|found| format!("{}{}", if found.is_required { "" } else { "?" }, found.condition));
    response.values.iter().map(show_value).chain(findings).collect::<Vec<_>>().join("; ")
}

#[tokio::test]
async fn facts_prove_and_simplify() {
    let server = Server::start();
    for (text, constraints, want) in [
        ("f32[s][:512]", &["s <= 512"][..], "[s] by [1]"),
        ("f32[total, past, s].size(0) - past", &["total == past + s"], "s in 1.."),
        ("4*(f32[s].size(0) // 4), (s + 1) // 2", &["s % 4 == 0"], "s in 4..; s // 2 in 2.."),
        ("f32[b, s].view(b, s // 4, 4)", &["s % 8 == 0"], "[b, s // 4, 4] by [4*(s // 4), 4, 1]"),
        ("min(f32[past, s].size(0) + s, 1024)", &["past + s <= 1024"], "past + s in 2..1024"),
        ("f32[a, b, c].size(0) <= c", &["a <= b", "b <= c"], "Always"),
        ("f32[b, s].nbytes", &["b*s <= 100"], "4*b*s in 4..400"),
        ("f32[h, w].size(0) // 8 * (w // 8)", &["(h // 8)*(w // 8) == 16"], "16"),
        ("f32[a - b]", &["a >= b"], "[max(a - b, 0)] by [1]"),
        ("largest(b, f32[b, s].nbytes <= 4000)", &["b % 8 == 0", "s <= 10"], "96"),
        ("x = f32[b, s]; x.nonzero().size(0) <= x.numel()", &[], "Always"),
        ("x = f32[b, s]; x.nonzero().nbytes <= 4*x.nbytes", &[], "Always"),
        ("x = f32[b, s]; b == 1 or x.nonzero().size(0) <= x.numel()", &[], "Always"),
        ("x = f32[a<=8, b<=8].t(); a != 1 or x.view(-1).stride(0) == a*b", &[], "Depends"),
        ("x = f32[a<=8, b<=8].t(); a != 1 or b == 1 or x.view(-1).stride(0) == 1", &[], "Always"),
        ("x = f32[s]; (s <= 4 and x[:4].size(0) == s) or s > 4, x[:4].size(0)", &[], "Always; min(s, 4) in 1..4"),
    ] {
        assert_eq!(evaluate(&server, constrained(text, constraints)).await.as_deref(), Ok(want), "{text}");
    }
    for (constraints, want) in [
        (&["s > 9"][..], Reason::SymbolConflict),
        (&["s < b", "b < s"], Reason::SymbolConflict),
        (&["s % 2 == 0", "s % 4 == 1"], Reason::SymbolConflict),
        (&["seq > 1"], Reason::UnknownName),
    ] {
        let error = evaluate(&server, constrained("f32[b, s<=8]", constraints)).await.unwrap_err();
        assert_eq!(error.reason(), want, "{error:?}");
    }
}

#[tokio::test]
async fn findings_are_short_ordered_and_true() {
    let server = Server::start();
    for (text, want) in [
        ("torch.broadcast_shapes(f32[512][:f32[s].size(0)].shape, (s,))", "s in 1..512; s <= 512"),
        ("x = f32[s]; y = x[:512]; assert s <= 512; y", "[s] by [1]; s <= 512"),
        ("x = f32[h]; x.view(-1, 2); x.view(-1, 8); x.view(-1, 4).size(0)", "h // 4 in 2..; h % 8 == 0"),
        ("y = f32[h][::2][::2]; assert 4*y.size(0) == h; y.size(0)", "h // 4 in 1..; h % 4 == 0"),
        ("f32[b, s].squeeze(0)[3]", "[s] by [1]; ?b >= 2; b >= 4"),
        ("f32[s].split(4)[1].size(0)", "s - 4 in 1..4; ?s >= 5; ?s <= 8"),
        ("x = f32[b, s]; b == 1 or x.view(b, 2, -1).size(1) == 2", "Always; b == 1 or s % 2 == 0"),
        ("f32[a].expand(f32[b].size(0))", "[b] by [min(a - 1, 1)]; a == 1 or a == b"),
    ] {
        assert_eq!(find(&server, text).await.map(|found| show(&found)).as_deref(), Ok(want), "{text}");
    }
    let found = find(&server, "x = f32[b, s]\nx.view(b, -1, 4),").await.unwrap();
    let finding = &found.findings[0];
    assert_eq!((found.is_tuple, finding.op.as_str(), finding.line, finding.fails_at["s"]), (true, "view", 2, 1));
    assert!(!find(&server, "2").await.unwrap().is_tuple);

    for (text, want) in [
        ("x = f32[s]; assert s <= 4; x[7]", Reason::IndexOutOfRange),
        // It fails whether or not the squeeze drops a dimension.
        ("f32[b].squeeze(); f32[6].view(4)", Reason::NumelMismatch),
        ("f32[b, 3].squeeze(0).permute(0)", Reason::DependsOnSymbols),
    ] {
        assert_eq!(find(&server, text).await.unwrap_err().reason(), want, "{text}");
    }
}

#[tokio::test]
async fn long_chains_end_no_question() {
    let server = Server::start();
    for (step, want) in [
        ("[:, 1:]", "max(s - 40, 0) in 0.."),
        ("[:, :-1]", "max(s - 40, 0) in 0.."),
        ("[:, 1:-1]", "max(s - 80, 0) in 0.."),
    ] {
        let text = format!("x = f32[b, s]\n{}x.size(1)", format!("x = x{step}\n").repeat(40));
        assert_eq!(evaluate(&server, program(&text, &[])).await.as_deref(), Ok(want), "{step}");
    }
    let mixed = format!("x = f32[s]\n{}x.size(0)", "x = x[1:][:1000][::2]\n".repeat(6));
    assert!(evaluate(&server, program(&mixed, &[])).await.is_ok());

    let growing = format!("n = f32[a, b, c].size(0)\n{}n", "n = (n + b)*(n + c) // (a + 1)\n".repeat(8));
    assert_eq!(evaluate(&server, program(&growing, &[])).await.unwrap_err().reason(), Reason::LimitExceeded);
    let named = find(&server, &growing).await.unwrap();
    assert!(!named.findings.is_empty() && named.findings.iter().all(|finding| finding.op == "define"), "{named:?}");
}

#[tokio::test]
async fn floats_have_values() {
    let server = Server::start();
    let text =
        "f32[2, 3].nbytes * 1.2, -1_0.5e-1, 7.5 // 2, -7.5 % 2, 2 ** 0.5, int(-2.7), 1 == 1.0, f32[b<=4].nbytes < 16.5";
    let want = "28.799999999999997; -1.05; 3.0; 0.5; 1.4142135623730951; -2; Always; Always";
    assert_eq!(evaluate(&server, program(text, &[])).await.as_deref(), Ok(want));
    for (text, want) in [
        ("f32[b].nbytes * 1.2", Reason::DynamicSizeAccess),
        ("1.0 // 0", Reason::InvalidOpArgument),
        ("1.2.3", Reason::Syntax),
    ] {
        assert_eq!(evaluate(&server, program(text, &[])).await.unwrap_err().reason(), want, "{text}");
    }
}

#[tokio::test]
async fn every_spec_in_an_answer_is_valid_in_a_request() {
    let server = Server::start();
    let crop = "f32[d, h, w]; f32[N, C, D, H, W][:, :, (D-d)//2:(D+d)//2, (H-h)//2:(H+h)//2, (W-w)//2:(W+w)//2]";
    for text in [
        crop,
        &format!("{crop}.contiguous()"),
        &format!("{crop}.flatten(2)[..., 1:]"),
        "f32[a>=3, a//(a+1), a].view(-1)[a//2:4]",
        "f32[s + 1](symbols=(s<=2, 0<=b<=2))[b - 1:b]",
        "f32[a, b].narrow(0, b, a - b)",
        "x = f32[a, b, c]; assert a != b; torch.empty(c, max(c // (a - b), 0))",
        "x = f32[a, b]; x.as_strided((b,), (b,))",
    ] {
        let request = pb::EvaluateRequest { find_conditions: true, trace: true, ..program(text, &[]) };
        let found =
            server.tensors().evaluate(request).await.unwrap_or_else(|status| panic!("{text}: {status}")).into_inner();
        for value in found.values.iter().chain(found.steps.iter().flat_map(|step| &step.outputs)) {
            let Some(value::Kind::Tensor(spec)) = &value.kind else { continue };
            let tensor = Some(pb::TensorRef {
                source: Some(tensor_ref::Source::Spec(Box::new(spec.clone()))),
                ..Default::default()
            });
            let described = server.tensors().describe(pb::DescribeRequest { tensor }).await;
            assert_eq!(
                described.unwrap_or_else(|status| panic!("{text}: {status}")).into_inner().spec.as_ref(),
                Some(spec),
                "{text}"
            );
        }
    }
}

#[tokio::test]
async fn what_is_read_from_a_possible_copy_says_where_it_holds() {
    let server = Server::start();
    let gapped = "f32[a, b, 4].transpose(0, 1)[..., :2].reshape(-1, 2)";
    for (text, is_assumed) in [
        (format!("{gapped}.view(-1)"), true),
        (format!("{gapped}.is_contiguous()"), true),
        (format!("{gapped}[1:].stride(0)"), true),
        ("f32[a, b][1:].t().contiguous().storage_offset()".into(), true),
        // These hold for the view too.
        (format!("{gapped}.view(a, b, 2).shape"), false),
        ("f32[a, b].t().contiguous().storage_offset()".into(), false),
        ("f32[b, 12, s, 64].transpose(1, 2).contiguous().view(b, s, -1)".into(), false),
        ("f32[b, 12, s, 64].transpose(1, 2).reshape(b, s, -1).view(-1)".into(), false),
    ] {
        let found = find(&server, &text).await.unwrap();
        assert_eq!(show(&found).contains('?'), is_assumed, "{text}: {}", show(&found));
    }
}
