//! What Python's arithmetic on sizes needs. The file states each result as it simplifies for sizes of 2 or more.

use super::call::{Call, at_least};
use super::expression;
use super::ledger::Demand;
use crate::engine::{Condition, Size};

/// Operators that cannot fail, and that simplify in the same way for any numbers.
#[rustfmt::skip]
const INFALLIBLE: &[&str] = &[
    "_operator.add", "_operator.and_", "_operator.mul", "_operator.neg", "_operator.or_", "_operator.pos", "_operator.sub",
    "math.ceil", "math.floor", "math.trunc", "torch.sym_float", "torch.sym_int", "torch.sym_ite", "torch.sym_not",
    "torch.sym_sum",
];
#[rustfmt::skip]
const COMPARISONS: &[(&str, &str)] = &[
    ("_operator.eq", "a == b"), ("_operator.ne", "a != b"), ("_operator.lt", "a < b"), ("_operator.le", "a <= b"),
    ("_operator.gt", "a > b"), ("_operator.ge", "a >= b"),
];
/// Operators whose stated result may be wrong at the sizes 0 and 1. Each is worked out again by its formula.
#[rustfmt::skip]
const FORMULAS: &[(&str, &str)] = &[
    ("_operator.floordiv", "a // b"), ("_operator.mod", "a % b"), ("torch.sym_max", "max(a, b)"),
    ("torch.sym_min", "min(a, b)"),
];
/// Operators that fail on some operands.
const FALLIBLE: &[&str] = &["_operator.pow", "_operator.truediv", "torch._sym_sqrt"];

fn formula(table: &[(&str, &'static str)], target: &str) -> Option<&'static str> {
    table.iter().find(|(known, _)| *known == target).map(|(_, formula)| *formula)
}

pub(super) fn is_arithmetic(target: &str) -> bool {
    cannot_fail(target) || FALLIBLE.contains(&target) || formula(FORMULAS, target).is_some()
}

/// Whether the operator runs on any numbers, even on one from the data.
pub(super) fn cannot_fail(target: &str) -> bool {
    INFALLIBLE.contains(&target) || formula(COMPARISONS, target).is_some()
}

pub(super) fn demands(call: &Call) -> Option<Vec<Demand>> {
    let target = call.node.target.as_str();
    let result = call.node.outputs.first()?;
    let operand = |name: &str| whole_number(call, usize::from(name == "b"));
    let is_divisor = || Some(Demand::Required(!Condition::is(&operand("b")?, 0).ok()?));
    if let Some(text) = formula(COMPARISONS, target) {
        let actual = expression::condition(call.reading, text, &operand)?;
        let stated = call.truth(result)?;
        let agree = || actual.clone().and(stated.clone()).or((!actual.clone()).and(!stated.clone()));
        return Some(if actual == stated { Vec::new() } else { vec![Demand::Assumed(agree())] });
    }
    if let Some(text) = formula(FORMULAS, target) {
        let mut demands: Vec<_> = if target.starts_with("_operator") { vec![is_divisor()?] } else { Vec::new() };
        let actual = expression::size(call.reading, text, &operand)?;
        demands.push(Demand::Assumed(Condition::equal(&actual, &call.integer_in(result)?).ok()?));
        return Some(demands);
    }
    let base = |least| Some(vec![Demand::Doubt("its base may be too small", at_least(&operand("a")?, least)?)]);
    match target {
        "_operator.truediv" if call.node.inputs.get(1)?.arg.as_float.as_ref().is_some_and(|actual| actual != 0.0) => {
            Some(Vec::new())
        }
        "_operator.truediv" => Some(vec![is_divisor()?]),
        "_operator.pow" if operand("b").and_then(|exponent| exponent.as_int()).is_some_and(|power| power >= 0) => {
            Some(Vec::new())
        }
        "_operator.pow" => base(1),
        "torch._sym_sqrt" => base(0),
        _ => Some(Vec::new()),
    }
}

/// An operand that is an integer, or a float that was one.
fn whole_number(call: &Call, place: usize) -> Option<Size> {
    let argument = &call.node.inputs.get(place)?.arg;
    let converted = || call.symbols.integer(call.reading, call.graph.expression_of(argument.scalars().next()?)?);
    call.integer_in(argument).or_else(converted)
}
