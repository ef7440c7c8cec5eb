//! Random programs over the symbols `b` and `s`, for the property tests.

use proptest::prelude::*;
use proptest::sample::select;

use super::compute_programs::calls;
use crate::engine::torch::{Form, all_ops, pytorch_has};

/// `D` stands for a dimension, `N` for an integer, `Z` for a size, `S` for a shape, `Y` for another tensor and `F` for a format.
#[rustfmt::skip]
const PROGRAMS: &[&str] = &[
    "x.expand(S)", "x.expand(N, *x.shape[:-1], N)", "x.expand_as(Y)", "x.broadcast_to((N, *x.shape))",
    "torch.broadcast_tensors(x, Y)", "torch.broadcast_shapes(x.shape, S)",
    "x.view(S)", "x.view(-1)", "x.view(N, -1)", "x.view(-1, *x.shape[2:])", "x.view(*x.shape[:-1], -1, 2)", "x.view(x.shape[::-1])",
    "x.view(torch.float64)", "x.view(torch.int8)", "x.view_as(Y)", "x.reshape(S)", "x.reshape(-1, N)", "x.reshape(x.shape[::-1])",
    "x.reshape_as(Y)", "x.flatten(D)", "x.flatten(0, D)", "x.unflatten(D, (N, -1))", "x.ravel()",
    "torch.view_as_real(x.cfloat())", "torch.view_as_complex(x)",
    "x.permute(D, D)", "x.transpose(D, D)", "x.swapaxes(D, D)", "x.swapdims(D, D)", "x.t()", "x.T", "x.mT", "x.movedim(D, D)",
    "x.moveaxis(D, D)", "x.squeeze()", "x.squeeze(D)", "x.unsqueeze(D)",
    "x.narrow(D, N, N)", "x.select(D, N)", "x[N]", "x[N:N]", "x[..., N::N]", "x[None, :N, ..., N]", "x.diagonal(N, D, D)",
    "x.unfold(D, N, N)", "x.as_strided((N, N), (N, 1), N)", "x.split(N, D)", "x.split([N, x.size(0) - 1])", "x.chunk(2, D)",
    "x.chunk(N, D)", "x.unbind(D)",
    "x.contiguous()", "x.contiguous(memory_format=F)", "x.clone()", "x.clone(memory_format=F)", "x.to(memory_format=F)",
    "x.to(torch.int8)", "x.type_as(i8[])", "torch.empty(S, memory_format=F)", "torch.empty_like(x)", "x.bool()", "x.byte()", "x.char()",
    "x.short()", "x.int()", "x.long()", "x.half()", "x.bfloat16()", "x.float()", "x.double()", "x.chalf()", "x.cdouble()",
    "torch.promote_types(x.dtype, torch.int8)", "torch.result_type(x, f64[])",
    "x.size(D), x.dim(), x.ndim, x.numel(), x.nbytes, x.element_size(), x.itemsize, x.storage_offset(), x.device",
    "x.is_contiguous(), x.is_contiguous(memory_format=F)", "x.dim_order()", "x.stride(D) * x.numel() * (x.size(D) - 1) >= 0",
];
/// Their results are not functions of the symbols' values.
const TESTED_ELSEWHERE: [&str; 3] = ["nonzero", "masked_select", "largest"];

const SIZES: &[&str] = &["b", "s", "b", "s", "2*s", "s + 1", "b*s", "s // 2", "min(s, 2)", "1", "1", "2", "3", "4"];
const INTEGERS: &[&str] =
    &["b", "s", "b", "s", "-s", "s - 2", "b - 1", "2*s", "b*s", "-1", "-1", "0", "1", "1", "2", "2", "4"];
/// Ops that may come before another in a chain. None of them copies for some values only.
#[rustfmt::skip]
const FIRST_OPS: &[&str] = &[
    "x.expand(N, *x.shape[:-1], N)", "x.view(N, -1)", "x.view(-1)", "x.unflatten(D, (N, -1))", "x.transpose(D, D)", "x.squeeze()",
    "x.squeeze(D)", "x.unsqueeze(D)", "x.narrow(D, N, N)", "x[N]", "x[N:N]", "x[N:]", "x[..., N::N]", "x[..., :N]", "x.unfold(D, N, N)",
    "x.chunk(2, D)[0]", "x.clone(memory_format=torch.contiguous_format)", "torch.broadcast_tensors(x, Y)[0]", "torch.empty(N, N)",
];
/// These read what the promise exempts, the strides of size-1 dimensions and the layout of empty tensors. So their
/// input must be a descriptor, and not an earlier op's result.
const READS_EXEMPT_STRIDES: &[&str] = &[
    "view(torch.",
    "view_as_complex",
    "memory_format=F",
    "dim_order",
    "storage_offset",
    "clone()",
    "empty_like",
    "torch.int8)",
    "type_as",
    "bool()",
    "byte()",
    "char()",
    "short()",
    "int()",
    "long()",
    "half()",
    "bfloat16()",
    "float()",
    "double()",
];
const CONDITIONS: &[&str] = &[
    "b == 1",
    "s != 1",
    "b >= 2",
    "s <= 1",
    "b == s",
    "b != s",
    "b < s",
    "s % 2 == 0",
    "b + s <= 3",
    "b*s == 4",
    "s == 2*b",
    "b + s == 3",
    "(b + 1) % 2 == 0",
    "s != 0",
    "b == 1 or s == 1",
    "s // 2 == b",
];
/// Conditions on a tensor `T`, none of which reads an exempt stride.
const PROBES: &[&str] = &[
    "T.numel() == N",
    "T.size(D) >= N",
    "T.numel() * (T.size(-1) - 1) * (T.stride(-1) - N) == 0",
    "T.is_contiguous()",
];
const LAYOUTS: &[&str] = &[
    "",
    "",
    "",
    ".T",
    ".transpose(0, -1)",
    "[..., ::2]",
    "[1:]",
    "[..., :2]",
    ".movedim(-1, 0)",
    "[None].expand(b, *[-1] * RANK)",
];

fn filled(template: &str, choices: &[usize]) -> String {
    let mut choices = choices.iter().cycle();
    let mut pick = |options: &[&str]| options[choices.next().unwrap() % options.len()].to_owned();
    let words = template.split_inclusive(|c: char| !c.is_alphabetic()).map(|piece| {
        let word = piece.trim_end_matches(|c: char| !c.is_alphabetic());
        let mut list = |options| {
            (0..pick(&["1", "2", "2", "3"]).parse().unwrap()).map(|_: u8| pick(options) + ",").collect::<String>()
        };
        let text = match word {
            "S" => format!("({})", list(INTEGERS)),
            "Y" => format!("f32[{}]", list(SIZES)),
            "Z" => pick(SIZES),
            "D" => pick(&["0", "1", "-1", "-2"]),
            "N" => format!("({})", pick(INTEGERS)),
            "F" => pick(&["torch.contiguous_format", "torch.channels_last"]),
            other => other.to_owned(),
        };
        text + &piece[word.len()..]
    });
    words.collect()
}

#[derive(Clone, Debug)]
pub(super) struct Case {
    /// Tensor text.
    pub x: String,
    /// Of `b` and of `s`.
    pub ranges: [(i64, i64); 2],
    pub program: String,
    pub constraints: Vec<String>,
    pub finds_conditions: bool,
}

fn from_templates(templates: impl Strategy<Value = &'static str>) -> impl Strategy<Value = String> {
    (templates, prop::collection::vec(0..1000_usize, 8)).prop_map(|(template, choices)| filled(template, &choices))
}

fn program() -> impl Strategy<Value = String> {
    let first = || from_templates(select(FIRST_OPS));
    let last = select(PROGRAMS).prop_filter("exempt", |op| !READS_EXEMPT_STRIDES.iter().any(|word| op.contains(word)));
    let chain = (prop::collection::vec(first(), 1..3), from_templates(last))
        .prop_map(|(earlier, last)| earlier.iter().map(|op| format!("x = {op}\n")).collect::<String>() + &last);
    let guarded = (
        select(CONDITIONS),
        select(&["and", "or"][..]),
        from_templates(select(PROBES)),
        prop_oneof![9 => first(), 1 => from_templates(Just("f32[N, N]"))],
    )
        .prop_map(|(guard, word, probe, op)| format!("({guard}) {word} {}", probe.replace('T', &op)));
    let asserted =
        (select(CONDITIONS), first()).prop_map(|(condition, op)| format!("y = {op}\nassert {condition}\ny, x"));
    prop_oneof![6 => from_templates(select(PROGRAMS)), 3 => chain, 2 => guarded, 1 => asserted]
}

pub(super) fn case() -> impl Strategy<Value = Case> {
    case_of(program())
}

/// A case whose program is one of these templates.
pub(super) fn case_among(templates: Vec<String>) -> impl Strategy<Value = Case> {
    let choices = prop::collection::vec(0..1000_usize, 12);
    case_of((select(templates), choices).prop_map(|(template, choices)| filled(&template, &choices)))
}

fn case_of(program: impl Strategy<Value = String>) -> impl Strategy<Value = Case> {
    let x = (prop::collection::vec(select(SIZES), 1..5), select(LAYOUTS)).prop_map(|(shape, layout)| {
        format!("f32[{}](symbols=(b, s)){}", shape.join(", "), layout.replace("RANK", &shape.len().to_string()))
    });
    let ranges = prop::array::uniform2(select(&[(0, 2), (0, 3), (1, 2), (1, 3), (2, 4), (0, 1), (1, 5)][..]));
    let constraints =
        prop_oneof![2 => Just(vec![]), 1 => prop::collection::vec(select(CONDITIONS).prop_map(String::from), 1..3)];
    (x, ranges, program, constraints, any::<bool>()).prop_map(|(x, ranges, program, constraints, finds_conditions)| {
        Case { x, ranges, program, constraints, finds_conditions }
    })
}

#[test]
fn every_op_has_a_program() {
    let has_program = |name: &str| {
        PROGRAMS
            .iter()
            .any(|program| program.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name))
    };
    let untested: Vec<_> =
        all_ops().iter().filter(|op| calls(op).is_empty() && !has_program(op.name)).map(|op| op.name).collect();
    assert_eq!(untested, TESTED_ELSEWHERE);
}

#[test]
fn every_op_has_the_forms_and_the_twin_that_it_has_in_pytorch() {
    let namespaces = [("torch", Form::Function), ("Tensor", Form::Method), ("F", Form::Functional)];
    let has = |name: &str, form| all_ops().iter().any(|op| op.name == name && op.takes(form));
    let mut faults = Vec::new();
    for op in all_ops() {
        for (namespace, form) in namespaces.into_iter().filter(|(_, form)| op.takes(*form)) {
            let twin = format!("{}_", op.name);
            if !pytorch_has(namespace, op.name) {
                faults.push(format!("{namespace}.{} is not PyTorch's", op.name));
            } else if !calls(op).is_empty() && pytorch_has(namespace, &twin) && !has(&twin, form) {
                faults.push(format!("{namespace}.{twin} is missing"));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}
