//! The promise, for every op: binding and then applying agrees with applying and then binding.

use proptest::prelude::*;
use proptest::sample::select;

use super::addresses::Model;
use super::{run, seeded};
use crate::engine::ops::OPS;
use crate::engine::text::parse_condition;
use crate::engine::{Budget, Condition, Descriptor, Error, Reason, Size, Truth, Value};

/// `D` stands for a dimension, `N` for an integer, `S` for a shape, `Y` for another tensor and `F` for a format.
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
            "D" => pick(&["0", "1", "-1", "-2"]),
            "N" => format!("({})", pick(INTEGERS)),
            "F" => pick(&["torch.contiguous_format", "torch.channels_last"]),
            other => other.to_owned(),
        };
        text + &piece[word.len()..]
    });
    words.collect()
}

fn leaves(value: &Value) -> Vec<Value> {
    let mut leaves = Vec::new();
    let mut keep = |leaf: &Value| {
        leaves.push(leaf.clone());
        Ok::<_, Error>(())
    };
    value.visit_leaves(&mut keep).unwrap();
    leaves
}

fn check_leaf(dynamic: &Value, bound: &Value, number: &dyn Fn(&Size) -> i64) -> Result<(), TestCaseError> {
    match (dynamic, bound) {
        (Value::Int(dynamic), Value::Int(bound)) => prop_assert_eq!(number(dynamic), number(bound)),
        (Value::Truth(dynamic), Value::Truth(bound)) => {
            prop_assert_eq!(&dynamic.map_sizes(|size| Ok(number(size).into()))?, bound)
        }
        (Value::Tensor(dynamic), Value::Tensor(bound)) => {
            let [found, want] = [dynamic, bound].map(|tensor| {
                let numbers = |sizes: &[Size]| sizes.iter().map(number).collect::<Vec<_>>();
                let model = Model::strided(
                    &numbers(tensor.shape()),
                    &numbers(&tensor.layout.strides),
                    number(&tensor.layout.offset),
                );
                (model, tensor.buffer.as_ref().map(number))
            });
            prop_assert_eq!((dynamic.dtype, &found.0.shape), (bound.dtype, &want.0.shape));
            prop_assert!(dynamic.aliases_input == Truth::Depends || dynamic.aliases_input == bound.aliases_input);
            // The one exception: where a possible copy is a view, the answer has the copy's layout.
            if (dynamic.aliases_input, bound.aliases_input) != (Truth::Depends, Truth::Always) {
                prop_assert_eq!(found, want);
            }
        }
        _ => prop_assert_eq!(dynamic, bound),
    }
    Ok(())
}

fn check(x: &str, ranges: [(i64, i64); 2], program: &str) -> Result<(), TestCaseError> {
    let symbols = [format!("{}<=b<={}", ranges[0].0, ranges[0].1), format!("{}<=s<={}", ranges[1].0, ranges[1].1)];
    // The op's input is a descriptor, so that binding it is all that happens before the op.
    let input = run(x, &symbols, &[], "x")?;
    let x = Descriptor::of(input.value?.into_only_tensor()?, &input.scope).to_string();
    let dynamic = run(&x, &symbols, &[], program)?;
    for (b, s) in (ranges[0].0..=ranges[0].1).flat_map(|b| (ranges[1].0..=ranges[1].1).map(move |s| (b, s))) {
        let number = |size: &Size| size.evaluate(&|name| Some(if name == "b" { b } else { s })).unwrap() as i64;
        let bound = run(&x, &symbols, &[("b", b), ("s", s)], program)?.value;
        let outcome = match (&dynamic.value, &bound) {
            (Ok(dynamic), Ok(bound)) => {
                let (dynamic, bound) = (leaves(dynamic), leaves(bound));
                prop_assert_eq!(dynamic.len(), bound.len());
                dynamic.iter().zip(&bound).try_for_each(|(dynamic, bound)| check_leaf(dynamic, bound, &number))
            }
            (Err(error), _) if error.reason() == Reason::DependsOnSymbols => {
                let condition = parse_condition(&error.details().condition, &Budget::default())?;
                let holds = condition.map_sizes(|size| Ok(number(size).into()))? == Condition::from(true);
                let is_exact =
                    if error.to_string().contains("varies") { !holds || bound.is_ok() } else { holds == bound.is_ok() };
                if is_exact { Ok(()) } else { Err(TestCaseError::fail(format!("{error}, but bound it is {bound:?}"))) }
            }
            (Err(error), Err(_)) if error.reason() != Reason::LimitExceeded => Ok(()),
            (dynamic, bound) => Err(TestCaseError::fail(format!("{dynamic:?}, but bound it is {bound:?}"))),
        };
        outcome.map_err(|fault| {
            TestCaseError::fail(format!("{program} of {x} with {symbols:?} at b={b}, s={s}: {fault}"))
        })?;
    }
    // Whatever comes out is a descriptor that reads back.
    for leaf in dynamic.value.iter().flat_map(leaves).filter(|leaf| matches!(leaf, Value::Tensor(_))) {
        let descriptor = Descriptor::of(leaf.into_only_tensor()?, &dynamic.scope);
        prop_assert_eq!(descriptor.to_string().parse::<Descriptor>(), Ok(descriptor), "{} of {}", program, x);
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded(2500))]

    #[test]
    fn binding_commutes_with_every_op(
        shape in prop::collection::vec(select(SIZES), 1..5),
        layout in select(LAYOUTS),
        ranges in prop::array::uniform2(select(&[(0, 2), (0, 3), (1, 2), (1, 3), (2, 4), (0, 1)][..])),
        template in select(PROGRAMS),
        choices in prop::collection::vec(0..1000_usize, 8),
    ) {
        let x = format!("f32[{}](symbols=(b, s)){}", shape.join(", "), layout.replace("RANK", &shape.len().to_string()));
        check(&x, ranges, &filled(template, &choices))?;
    }
}

#[test]
fn every_op_has_a_program() {
    let has_program = |name: &str| {
        PROGRAMS
            .iter()
            .any(|program| program.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name))
    };
    let untested: Vec<_> =
        OPS.iter().map(|op| op.name).filter(|name| !has_program(name) && *name != "getitem").collect();
    assert_eq!(untested, TESTED_ELSEWHERE);
}
