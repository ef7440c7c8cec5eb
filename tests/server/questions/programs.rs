//! Pasted code, its errors and its trace.

use std::collections::BTreeSet;

use super::{bindings, evaluate, program, show_value};
use crate::support::Server;
use crate::support::pb::{self, Reason, Truth};

const X: &[(&str, &str)] = &[("x", "f32[2, 3, 4]")];

#[tokio::test]
async fn a_function_body_runs_as_it_is() {
    let server = Server::start();
    let body = r#"
        """Splits the last dimension.

        Returns: (batch, heads, seq, size), for 'attention'.
        """
        *lead, width = hidden.size()  # whatever leads
        assert width % self.num_heads == 0, f"bad width {width}"
        new_shape: tuple = tuple(lead) + (
            self.num_heads,
            width // self.num_heads,
        )
        hidden = hidden.view(*new_shape) \
            .permute(0, 2, 1, 3)
        return hidden.to(device=hidden.device, dtype=self.bias.dtype), len(new_shape)
        unreached
    "#;
    for text in [body.to_owned(), body.replace("    ", "\t"), body.replace('\n', "\r\n"), body.trim().to_owned()] {
        let inputs = [("hidden", "f32[2, 7, 768]"), ("self.bias", "f32[768]")];
        let request = pb::EvaluateRequest { bindings: bindings(&[("self.num_heads", 12)]), ..program(&text, &inputs) };
        assert_eq!(evaluate(&server, request).await.unwrap(), "[2, 12, 7, 64] by [5376, 64, 768, 1]; 4");
    }
}

#[tokio::test]
async fn python_means_what_it_means_in_python() {
    let server = Server::start();
    for (text, want) in [
        ("-7 // 2, -7 % 2, 7 % -2, -2**2, 2**3**2, 2**70 // 2**68", "-4; 1; -1; -4; 512; 4"),
        ("x.shape[::-1][:2] + (1,) * 2", "4; 3; 1; 1"),
        (
            "x.shape == (2, 3, 4), x.shape == [2, 3, 4], x.dim() in (3, 4), 1 < 2 < 2, x is not None",
            "Always; Never; Always; Never; Always",
        ),
        ("a = b = 6; a //= 4; a, b, 0 or 5, 0 and 1 // 0", "1; 6; 5; 0"),
        ("len = 3; half = x; half[0].size(0), len", "3; 3"),
        (
            "x.to(float).dtype, x.half().dtype, x.long().dtype, torch.result_type(i8[2], 1.5)",
            "Float64; Float16; Int64; Float32",
        ),
        (
            "a = list(x.shape); b = a; a[-1] = 5; b += [6]; a.append(7); a, x.shape[1:].numel(), x.dtype.itemsize",
            "2; 3; 5; 6; 7; 12; 4",
        ),
        ("eps: float | None = 1e-5; scale = 4 ** -.5 * 2.5E+3; torch.result_type(i64[2], eps * scale)", "Float32"),
        ("x.to('cpu', torch.float32, True)", "[2, 3, 4] by [12, 4, 1]"),
        (
            "x.to(x.device, dtype=torch.half).dtype, x.to(torch.device('cpu'), torch.int8, non_blocking=True).dtype",
            "Float16; Int8",
        ),
        ("torch.split(tensor=x, split_size_or_sections=3, dim=-1)[1]", "[2, 3, 1] by [12, 4, 1]"),
        ("torch.squeeze(input=x[:1], axis=0)", "[3, 4] by [4, 1]"),
    ] {
        assert_eq!(evaluate(&server, program(text, X)).await.as_deref(), Ok(want), "{text}");
    }
}

#[tokio::test]
async fn an_error_says_where_and_why() {
    let server = Server::start();
    for (text, reason, position, words) in [
        ("x.tranpose(0, 1)", Reason::UnknownName, (1, 3), "\"transpose\""),
        ("y = x\r\n  while y.dim():\r\n    y = y[0]", Reason::Syntax, (2, 3), "for loop"),
        ("def f(x, n):\n  return x", Reason::UnknownName, (1, 1), "\"n\" of f() has no value"),
        ("def f(x):\n  return x.view(5)", Reason::NumelMismatch, (2, 12), "[5]"),
        ("x.view(self.heads, -1)", Reason::UnknownName, (1, 8), "\"self.heads\" is not defined"),
        ("batch = 2; x.view(bacth, -1)", Reason::UnknownName, (1, 19), "\"batch\""),
        ("x.to(torch.flaot16)", Reason::UnknownName, (1, 6), "\"float16\""),
        ("x.view(self.dim, -1)", Reason::UnknownName, (1, 8), "\"self.dim\" is not defined"),
        ("input_shape[-1]", Reason::UnknownName, (1, 1), "give it as an input"),
        ("torch.kron(x, x)", Reason::UnknownName, (1, 7), "GetCapabilities lists"),
        ("f32(3, 4)", Reason::UnknownName, (1, 1), "f32[3, 4]"),
        ("f32[1,024]", Reason::Syntax, (1, 7), "1_024"),
        ("x.shape()", Reason::UnknownName, (1, 3), "no brackets"),
        ("x.flatten(start=1)", Reason::InvalidOpArgument, (1, 3), "\"start_dim\""),
        ("x.narrow(0, 1)", Reason::InvalidOpArgument, (1, 3), "\"length\" is missing"),
        ("x[[0, 2]]", Reason::IndexOutOfRange, (1, 2), "index 2 is outside"),
        ("a, b = x.shape", Reason::InvalidOpArgument, (1, 1), "3 values into 2 names"),
        ("assert x.dim() == 4, 'need ' 'NCHW'", Reason::InvalidOpArgument, (1, 1), "3 == 4 fails: \"need NCHW"),
        ("x.transpose(1, 2).view(2, 12)", Reason::ViewNeedsCopy, (1, 19), "dimensions 1 and 2 cannot merge"),
        ("x.transpose(0, 1).view(-1, 4)", Reason::ViewNeedsCopy, (1, 19), "reshape would copy"),
        ("x.view(2**63)", Reason::Overflow, (1, 3), "9223372036854775808"),
    ] {
        let error = evaluate(&server, program(text, X)).await.unwrap_err();
        assert_eq!((error.reason(), (error.line, error.column)), (reason, position), "{text}: {}", error.message);
        assert!(error.message.contains(words), "{text}: {}", error.message);
    }
}

#[tokio::test]
async fn a_partial_trace_has_the_steps_before_the_failure() {
    let server = Server::start();
    let text = "y = x.transpose(0, 1).contiguous()\ny = y.view(-1, 4)\ny.view(5)";
    let request = pb::EvaluateRequest { trace: true, return_partial: true, ..program(text, X) };
    let response = server.tensors().evaluate(request).await.unwrap().into_inner();
    let steps: Vec<_> = response.steps.iter().map(|step| (&*step.op, step.line, step.column, step.copies())).collect();
    assert_eq!(
        steps,
        [("transpose", 1, 7, Truth::Never), ("contiguous", 1, 23, Truth::Always), ("view", 2, 7, Truth::Never)]
    );
    let view = &response.steps[2];
    let shown: Vec<_> = view.inputs.iter().chain(&view.outputs).map(show_value).collect();
    assert_eq!(shown, ["[3, 2, 4] by [8, 4, 1], aliases Never", "-1", "4", "[6, 4] by [4, 1], aliases Never"]);
    let error = response.error.unwrap();
    assert_eq!((error.reason(), error.line, response.values.len()), (Reason::NumelMismatch, 3, 0));
}

#[tokio::test]
async fn the_docs_list_every_op_and_reason() {
    let server = Server::start();
    let ops = server.tensors().get_capabilities(pb::GetCapabilitiesRequest {}).await.unwrap().into_inner().ops;
    let names: BTreeSet<_> = ops.iter().map(|op| op.split('(').next().unwrap().to_owned()).collect();
    let table =
        include_str!("../../../docs/reference/ops.md").lines().skip_while(|line| !line.starts_with("| Kind | Ops"));
    let mut listed = BTreeSet::new();
    for row in table.skip(2).take_while(|line| line.starts_with('|')) {
        for word in row.split('|').nth(2).unwrap().split_whitespace() {
            let name = word.trim_matches(['`', '†']);
            listed.insert(name.to_owned());
            listed.extend(word.ends_with('†').then(|| format!("{name}_")));
        }
    }
    let faults: Vec<_> = names.symmetric_difference(&listed).collect();
    assert!(faults.is_empty(), "these are only in the code or only in docs/reference/ops.md: {faults:?}");
    for reason in (1..).map_while(|number| Reason::try_from(number).ok()) {
        let row = format!("- `{}`: ", reason.as_str_name().trim_start_matches("REASON_"));
        assert!(include_str!("../../../docs/reference/errors.md").contains(&row), "the page of errors lacks {row}");
    }
}
