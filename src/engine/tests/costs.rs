//! Work is counted in steps, so these comparisons repeat exactly.

use crate::engine::{Budget, Declarations, RunOptions, evaluate};

fn steps(program: &str) -> u64 {
    let budget = Budget::default();
    let evaluation = evaluate(program, Vec::new(), Declarations::default(), RunOptions::default(), &budget).unwrap();
    evaluation.value.unwrap_or_else(|error| panic!("{program}: {error}"));
    budget.used()
}

#[test]
fn sizes_that_may_be_zero_cost_at_most_three_times_as_much() {
    #[rustfmt::skip]
    let ops = [
        "x[:, :, 1:].float()", "x[:, :, 1:]", "x[:, :, -128:]", "x[:, :, ::2].float()", "x[:, :, :-1].clone()", "x[..., :32].float()",
        "x.float()", "x.clone()", "x.contiguous()", "x.transpose(1, 2).contiguous()", "x.transpose(1, 2).float()",
        "x.transpose(1, 2).reshape(b, s, 768)", "x.view(b*12, s, 64)", "x.view(-1, 64)", "x.flatten(1)", "x.flatten(0, 1)",
        "x.permute(0, 2, 3, 1).flatten()", "x[:, :, 1:].reshape(-1, 64)", "x[:, :, 1:].contiguous()", "x[:, :, 1:].is_contiguous()",
        "x[:, :, None].expand(b, 12, 4, s, 64)", "x[:, :, None].expand(b, 12, 4, s, 64).reshape(b, 48, s, 64)", "x.chunk(2, -1)",
        "x.split(4, 1)", "x.unflatten(1, (3, 4))", "x.unbind(1)", "x.unfold(-1, 8, 4)", "x.diagonal(0, 0, 2)", "x.view(torch.int8)",
        "x.to(memory_format=torch.channels_last)", "x.contiguous(memory_format=torch.channels_last)", "x.nonzero()", "x.ravel()",
        "torch.broadcast_tensors(x, f16[b, 1, s, 1])", "torch.empty_like(x[:, 1:])", "x.as_strided((b, s), (s, 1))", "x.nbytes",
    ];
    let costs =
        ops.map(|op| (op, [1, 0].map(|least| steps(&format!("x = f16[b>={least}, 12, s>={least}, 64]\n{op}")))));
    let costly: Vec<_> = costs.iter().filter(|(_, [from_one, from_zero])| *from_zero > 3 * from_one).collect();
    assert!(costly.is_empty(), "steps from 1 and from 0: {costly:?}");
}

#[test]
fn a_repeated_layer_is_proved_once() {
    let layer = "x[:, :, (s - b) // 2:(s + b) // 2].narrow(2, 0, 0)\n";
    let [one, ten] = [1, 10].map(|layers| steps(&format!("x = f16[b, 12, s>=0, 64]\n{}", layer.repeat(layers))));
    assert!(ten < 4 * one, "{one} steps for one layer, and {ten} for ten");
}
