//! Functions, branches, loops, floats and layers. `conformance/pasted.py` has what CPython can be asked about.

use super::{bindings, evaluate, program, show_quantity, show_value};
use crate::support::Server;
use crate::support::pb::{self, Reason};

const X: &[(&str, &str)] = &[("x", "f32[b, s, 8]")];
const FORWARD: &str = r#"
self.dense = nn.Linear(in_features=8, out_features=32, bias=True)
self.act = GELU(approximate='none')

@torch.no_grad()
def forward(self, x: torch.Tensor, mask: torch.Tensor | None = None, **kwargs) -> torch.Tensor:
    if mask is not None:
        x = x * mask[..., None]
    if isinstance(kwargs.get("cache"), EncoderDecoderCache) or hasattr(self, "head"):
        x = self.head(x)
    print("on", x.to("cuda").device, undefined)
    return self.act(self.dense(x))[..., : getattr(self.config, "width", None)]
"#;

/// The values, and then each finding as `needs ...` or `assumes ...`.
async fn with_findings(server: &Server, text: &str) -> String {
    let request = pb::EvaluateRequest { find_conditions: true, ..program(text, X) };
    let response =
        server.tensors().evaluate(request).await.unwrap_or_else(|error| panic!("{text}: {error}")).into_inner();
    let finding =
        |found: &pb::Finding| format!("{} {}", if found.is_required { "needs" } else { "assumes" }, found.condition);
    response.values.iter().map(show_value).chain(response.findings.iter().map(finding)).collect::<Vec<_>>().join("; ")
}

#[tokio::test]
async fn a_program_that_ends_in_a_def_calls_it() {
    let server = Server::start();
    let indented = FORWARD.replace('\n', "\n    ");
    for text in [FORWARD, &indented, indented.trim(), &FORWARD.replace("    ", "\t"), &FORWARD.replace('\n', "\r\n")] {
        let request = pb::EvaluateRequest { bindings: bindings(&[("self.config.width", 5)]), ..program(text, X) };
        assert_eq!(evaluate(&server, request).await.unwrap(), "[b, s, 5] by [32*s, 32, 1], aliases Never");
    }
    let mut masked = program(FORWARD, &[("x", "f32[1, s, 8]"), ("mask", "bool[3, s]")]);
    masked.constants.insert("self.config.width".into(), "None".into());
    assert_eq!(evaluate(&server, masked).await.unwrap(), "[3, s, 32] by [32*s, 32, 1], aliases Never");

    let error = evaluate(&server, program(FORWARD, &[])).await.unwrap_err();
    assert_eq!((error.reason(), &*error.subject), (Reason::UnknownName, "x"));
}

#[tokio::test]
async fn a_branch_on_dynamic_sizes_is_a_requirement_an_assumption_or_nothing() {
    let server = Server::start();
    for (text, want) in [
        ("if s > 512:\n  raise ValueError('long')\nx.size(1)", "s in 1..512; needs s <= 512"),
        ("if s % 2 == 0:\n  n = 1\nelse:\n  raise ValueError\nn", "1; needs s % 2 == 0"),
        ("if s == 1:\n  x = x[:, 0]\nx.dim()", "3; assumes s >= 2"),
        ("if s == 1:\n  1\nelse:\n  2", "2; assumes s >= 2"),
        ("n = 1 if s == 1 else s\nn", "s in 1.."),
        ("if b > 1:\n  y = x + 1\nelse:\n  y = x * 2\ny.size(0)", "b in 1.."),
        ("if b > 1:\n  x = x.view(b, 2, s // 2, 8)\n  x = x.view(b, s, 8)\nx.dim()", "3; needs b == 1 or s % 2 == 0"),
    ] {
        assert_eq!(with_findings(&server, text).await, want, "{text}");
    }
    let error = evaluate(&server, program("if s > 512:\n  raise ValueError\nx", X)).await.unwrap_err();
    assert_eq!((error.reason(), &*error.condition), (Reason::DependsOnSymbols, "s <= 512"));
}

#[tokio::test]
async fn a_size_times_a_float_is_floored_in_doubles() {
    let server = Server::start();
    for (text, want) in [
        ("int(s * 0.5), math.ceil(s / 4)", "s // 2 in 0..; (s + 3) // 4 in 1.."),
        ("F.interpolate(x.mT, scale_factor=2.0).size(2)", "2*s in 2.."),
        ("int(90 * 0.7), F.interpolate(f32[1, 1, 90], scale_factor=0.7).size(2)", "62; 62"),
        ("(x / math.sqrt(s)).size(1)", "s in 1.."),
    ] {
        assert_eq!(with_findings(&server, text).await, want, "{text}");
    }
    let error = evaluate(&server, program("int(s * 0.7)", X)).await.unwrap_err();
    assert_eq!((error.reason(), error.fails_at.get("s")), (Reason::DependsOnSymbols, Some(&90)));
    let short = evaluate(&server, program("int(n * 0.7)", &[("x", "f32[n<=89]")])).await;
    assert_eq!(short.unwrap(), "7*n // 10 in 0..62");
}

#[tokio::test]
async fn a_mask_as_an_index_gives_a_fresh_symbol() {
    let server = Server::start();
    let found =
        evaluate(&server, program("x[x[..., 0] > 0].shape, torch.where(x > 0)[0].size(0)", &[("x", "f32[2, 5, 8]")]))
            .await;
    assert_eq!(found.unwrap(), "_0 in 0..10; 8; _1 in 0..80");
}

#[tokio::test]
async fn a_mismatch_carries_both_shapes() {
    let server = Server::start();
    let inputs = [("x", "f32[2, 3, 4]"), ("y", "f32[5, 6]")];
    for (text, op, sizes) in [
        ("x @ y", "matmul", ["4", "5"]),
        ("x + y", "add", ["4", "6"]),
        ("F.linear(x, y)", "linear", ["6", "4"]),
        ("torch.cat([x, y])", "cat", ["", ""]),
        ("x.bmm(y)", "bmm", ["3 dimensions", "2"]),
    ] {
        let error = evaluate(&server, program(text, &inputs)).await.unwrap_err();
        assert_eq!(
            (&*error.op, error.shape.join(","), error.target_shape.join(",")),
            (op, "2,3,4".into(), "5,6".into())
        );
        assert_eq!([&error.expected, &error.actual], sizes, "{text}");
    }
    let message = evaluate(&server, program("x @ y", &inputs)).await.unwrap_err().message;
    assert!(message.contains("4 and 5, from dimension 2 of the first and dimension 0 of the second"), "{message}");
}

#[tokio::test]
async fn the_peak_counts_a_buffer_from_its_op_to_its_last_reader() {
    let server = Server::start();
    for (text, per_element) in [
        ("x.mT[1:]", 32),
        ("x.add_(1)", 32),
        ("(x + 1).relu().exp().exp()", 96),
        ("y = x + 1\nz = y.exp().exp()\ny[0] + z", 128),
        ("x.double().half()", 112),
        ("[x + i for i in range(3)]", 128),
    ] {
        let request = pb::EvaluateRequest { trace: true, ..program(text, X) };
        let peak = server.tensors().evaluate(request).await.unwrap().into_inner().peak_nbytes.unwrap();
        assert_eq!(show_quantity(&peak), format!("{per_element}*b*s in {per_element}.."), "{text}");
    }
}

#[tokio::test]
async fn what_is_not_run_is_refused_by_name() {
    let server = Server::start();
    for (text, words) in [
        ("class Block(nn.Module):\n  pass", "\"class\" is not run"),
        ("while True:\n  pass", "\"while\" is not run"),
        ("try:\n  x\nexcept ValueError:\n  pass", "\"try\" is not run"),
        ("if (x > 0).any():\n  pass", "a branch on a tensor's data"),
        ("x if x.sum() > 0 else -x", "a branch on a tensor's data"),
        ("int(x.max())", "a tensor's data"),
        ("for i in range(s):\n  pass", "s is dynamic"),
        ("torch.kron(x, x)", "PyTorch has torch.kron"),
        ("torch.fft.rfft(x)", "PyTorch has torch.fft"),
        ("x.cummax(0)", "PyTorch has Tensor.cummax"),
        ("F.cross_entropy(x, x)", "PyTorch has F.cross_entropy"),
        ("nn.LSTM(8, 8)", "PyTorch has nn.LSTM"),
        ("x.data = x[0]; x", "is not replaced"),
        ("self.a = nn.Linear(8, 8)\nself.a.weight.data = x", "cannot be changed"),
    ] {
        let error = evaluate(&server, program(text, X)).await.unwrap_err();
        assert!(error.message.contains(words) && !error.message.contains("did you mean"), "{text}: {}", error.message);
    }
}

#[tokio::test]
async fn a_hint_is_given_only_when_it_is_near() {
    let server = Server::start();
    for (text, hint) in [
        ("F.linaer(x, x)", Some("linear")),
        ("torch.matmull(x, x)", Some("matmul")),
        ("x.sofmax(-1)", Some("softmax")),
        ("nn.Liner(8, 8)", Some("Linear")),
        ("x.sum(1, keepdimm=True)", Some("keepdim")),
        ("np.prod(x.shape)", None),
        ("y", None),
        ("x.frobnicate()", None),
        ("rearrange(x, 'b s d -> s b d')", None),
    ] {
        let message = evaluate(&server, program(text, X)).await.unwrap_err().message;
        let found = message.split_once("did you mean \"").map(|(_, rest)| rest.trim_end_matches("\"?"));
        assert_eq!(found, hint, "{text}: {message}");
    }
}
