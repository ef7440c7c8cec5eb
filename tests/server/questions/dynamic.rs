//! Programs on dynamic tensors.

use super::{bindings, evaluate, program};
use crate::support::Server;
use crate::support::pb::{self, Reason};

const HIDDEN: &[(&str, &str)] = &[("x", "f16[b<=64, s<=8192, 768]")];

#[tokio::test]
async fn answers_hold_for_the_whole_range() {
    let server = Server::start();
    for (text, want) in [
        ("x.view(b, s, 12, 64).transpose(1, 2)", "[b, 12, s, 64] by [768*s, 64, 768, 1]"),
        ("x.numel()", "768*b*s in 768..402653184"),
        ("x[:, :128].size(1), x[:, -128:].size(1)", "min(s, 128) in 1..128; min(s, 128) in 1..128"),
        ("x[:, 1:].size(1), x[:, ::2].size(1), s % 4", "s - 1 in 0..8191; (s + 1) // 2 in 1..4096; s % 4 in 0..3"),
        ("x.transpose(0, 1).reshape(-1, 768)", "[b*s, 768] by [768, 1], aliases Depends"),
        ("x.transpose(1, 2).clone()", "[b, 768, s] by [768*s, 1, 768], aliases Never"),
        ("x[..., ::2].float()", "[b, s, 384] by [384*s, 384, 1], aliases Never"),
        ("x.is_contiguous(), x.mT.is_contiguous(), b*s < s", "Always; Depends; Never"),
        ("b >= 1 or x[64], b < 2 or x[1].numel() > 0, s % 32 != 0 or s % 16 == 0", "Always; Always; Always"),
        ("f32[b, c, h, w][:, :, ::2, ::2].half().is_contiguous()", "Always"),
        ("x.masked_select(bool[768]).numel()", "_0 in 0..402653184"),
        (
            "i, j = f32[5, 5].nonzero(as_tuple=True); j.storage_offset(), x.nonzero().size(0)",
            "_0 in 0..25; _1 in 0..402653184",
        ),
        ("largest(b, x.nbytes <= 2**28)", "21"),
        ("largest(b, x.nbytes <= 2**28 and b % 8 == 0)", "16"),
        ("kv = f16[2, 32, n, 8, t<=8192, 128]; largest(n, kv.nbytes <= 8 * 2**30)", "8"),
    ] {
        assert_eq!(evaluate(&server, program(text, HIDDEN)).await.as_deref(), Ok(want), "{text}");
    }
}

#[tokio::test]
async fn an_open_outcome_has_a_readable_condition_and_small_examples() {
    let server = Server::start();
    for (text, condition, holds_at, fails_at) in [
        ("x.view(b, s // 4, 4, 768)", "s % 4 == 0", &[("s", 4)][..], &[("s", 1)][..]),
        ("x[:, 1]", "s >= 2", &[("s", 2)], &[("s", 1)]),
        ("f32[1, 512][:, :s].expand(b, s)", "s <= 512", &[("s", 1)], &[("s", 513)]),
        ("x.transpose(0, 1).view(-1, 768)", "b == 1 or s == 1", &[("b", 1), ("s", 1)], &[("b", 2), ("s", 2)]),
        ("b == 1 or x.size(3) > 0", "b == 1", &[("b", 1)], &[("b", 2)]),
        (
            "f32[k>=0]; assert k == 0 or s % k != 0",
            "k == 0 or s % k != 0",
            &[("k", 0), ("s", 1)],
            &[("k", 1), ("s", 1)],
        ),
        ("f32[b, s].view(-1, 4099)", "b*s % 4099 == 0", &[("b", 1), ("s", 4099)], &[("b", 1), ("s", 1)]),
        ("f32[2048][: b + s].expand(b + s)", "b + s <= 2048", &[("b", 1), ("s", 1)], &[("b", 64), ("s", 1985)]),
        (
            "f32[b, s].view(b // 16, 16, s // 16, 16)",
            "b % 16 == 0 and s % 16 == 0",
            &[("b", 16), ("s", 16)],
            &[("b", 1), ("s", 1)],
        ),
        ("x.squeeze(0)", "b >= 2", &[("b", 2)], &[("b", 1)]),
        ("x.split(4096, 1)", "s <= 4096", &[("s", 1)], &[("s", 4097)]),
        ("assert s % 1000 == 0", "s % 1000 == 0", &[("s", 1000)], &[("s", 1)]),
        ("s // (b - 1)", "b >= 2", &[("b", 2)], &[("b", 1)]),
    ] {
        let error = evaluate(&server, program(text, HIDDEN)).await.unwrap_err();
        let found = (error.reason(), &*error.condition, &error.holds_at, &error.fails_at);
        assert_eq!(found, (Reason::DependsOnSymbols, condition, &bindings(holds_at), &bindings(fails_at)), "{text}");
    }
}

#[tokio::test]
async fn what_never_works_gets_the_static_error() {
    let server = Server::start();
    for (text, reason, words) in [
        ("x.view(b, s, 12, 60)", Reason::NumelMismatch, "768*b*s"),
        ("x[:, s]", Reason::IndexOutOfRange, "index s"),
        ("x.transpose(0, b)", Reason::DynamicSizeAccess, "b is dynamic"),
        ("largest(b, x.nbytes <= 1000)", Reason::InvalidOpArgument, "no value of b"),
        ("largest(n, f32[n].numel() > 3)", Reason::InvalidOpArgument, "no largest n"),
        ("largest(n, f32[n].numel() % 64 == 0)", Reason::InvalidOpArgument, "no largest n"),
        ("largest(n, f32[n, t].numel() < 2**40)", Reason::InvalidOpArgument, "no value of n"),
    ] {
        let error = evaluate(&server, program(text, HIDDEN)).await.unwrap_err();
        assert!(error.reason() == reason && error.message.contains(words), "{text}: {error:?}");
    }
}

#[tokio::test]
async fn scopes_merge_by_name_and_anonymous_symbols_stay_apart() {
    let server = Server::start();
    let inputs = [("x", "f32[past>=0, <=5]"), ("y", "f32[past<=4096, <=7]")];
    let shapes = || program("x.shape + y.shape", &inputs);
    assert_eq!(evaluate(&server, shapes()).await.unwrap(), "past in 0..4096; _0 in 0..5; past in 0..4096; _1 in 0..7");

    let mut request = pb::EvaluateRequest { bindings: bindings(&[("_1", 6)]), ..shapes() };
    request.inputs.get_mut("y").unwrap().bindings = bindings(&[("past", 0)]);
    assert_eq!(evaluate(&server, request.clone()).await.unwrap(), "0; _0 in 0..5; 0; 6");
    request.bindings = bindings(&[("past", 1)]);
    assert_eq!(evaluate(&server, request).await.unwrap_err().reason(), Reason::SymbolConflict);
    assert_eq!(
        evaluate(&server, program("f32[past>=5000]", &inputs)).await.unwrap_err().reason(),
        Reason::SymbolConflict
    );
}
