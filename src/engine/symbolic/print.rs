//! Expressions and conditions as the Python that a person would write.

use std::fmt::{self, Display};

use super::condition::{Condition, Relation};
use crate::engine::budget::Budget;
use crate::engine::size::{Atom, Function, Size, Term};
use crate::engine::wording::joined;

/// One term of a sum, without its sign.
struct Summand {
    is_negative: bool,
    text: String,
    /// Whether the term is a bare `//` or `%`. A leading minus sign would then bind to the dividend.
    is_quotient: bool,
}

impl Summand {
    fn number(value: i128) -> Self {
        Self { is_negative: value < 0, text: value.abs().to_string(), is_quotient: false }
    }

    /// A term, times a `remainder` such as `s % 4` if there is one.
    fn product(term: &Term, remainder: Option<&str>) -> Self {
        let factors = term.factors.iter().map(|(atom, power)| match atom {
            Atom::Symbol(name) => (name.to_string(), false, *power),
            Atom::Call(Function::Floor, operands) => (quotient(&operands[0], "//", &operands[1]), true, *power),
            Atom::Call(Function::Min, arguments) => (format!("min({})", joined(arguments.iter())), false, *power),
            Atom::Call(Function::Max, arguments) => (format!("max({})", joined(arguments.iter())), false, *power),
        });
        let scale = (term.coefficient.abs() != 1).then(|| (term.coefficient.abs().to_string(), false, 1));
        let factors: Vec<_> = scale.into_iter().chain(factors).chain(remainder.map(|r| (r.into(), true, 1))).collect();
        let is_negative = term.coefficient < 0;
        if let [(text, is_quotient, 1)] = factors.as_slice() {
            return Self { is_negative, text: text.clone(), is_quotient: *is_quotient };
        }
        let factors = factors.into_iter().map(|(text, is_quotient, power)| {
            let base = if is_quotient { format!("({text})") } else { text };
            if power == 1 { base } else { format!("{base}**{power}") }
        });
        Self { is_negative, text: factors.collect::<Vec<_>>().join("*"), is_quotient: false }
    }
}

fn quotient(dividend: &Size, operator: &str, divisor: &Size) -> String {
    let bracketed = |size: &Size, is_bare: bool| if is_bare { size.to_string() } else { format!("({size})") };
    let is_simple = |size: &Size| match size.as_atom() {
        Some(atom) => !matches!(atom, Atom::Call(Function::Floor, _)),
        None => size.as_wide().is_some_and(|value| value >= 0),
    };
    let is_product = matches!(dividend.terms(), [term] if term.coefficient > 0) && dividend.constant() == 0;
    let dividend = bracketed(dividend, is_product || is_simple(dividend));
    format!("{dividend} {operator} {}", bracketed(divisor, is_simple(divisor)))
}

/// `(k, "a % b", rest)` if writing the size as `k*(a % b) + rest` is shorter than its normal form,
/// which has only `a - b*(a // b)`.
fn with_remainder(size: &Size, budget: &Budget) -> Option<(Size, String, Size)> {
    size.atoms().into_iter().find_map(|atom| {
        let Atom::Call(Function::Floor, operands) = atom else { return None };
        budget.spend(size.complexity()).then_some(())?;
        let (slope, rest) = size.split_by(atom).ok()?;
        let times = slope.neg().exact_quotient(&operands[1], budget)?;
        budget.spend(times.product_cost(&operands[0])).then_some(())?;
        let shorter = rest.sub(&times.mul(&operands[0]).ok()?).ok()?;
        let is_shorter = shorter.terms().len() < rest.terms().len() || shorter.complexity() + 1 < rest.complexity();
        is_shorter.then(|| (times, quotient(&operands[0], "%", &operands[1]), shorter))
    })
}

/// The terms of a size, and its constant.
fn summands(size: &Size) -> (Vec<Summand>, i128) {
    let mut found = Vec::new();
    let mut rest = size.clone();
    let budget = Budget::new(32 * size.complexity());
    while let Some((times, remainder, shorter)) = with_remainder(&rest, &budget) {
        found.extend(times.all_terms().map(|term| Summand::product(&term, Some(&remainder))));
        rest = shorter;
    }
    (rest.terms().iter().map(|term| Summand::product(term, None)).chain(found).collect(), rest.constant())
}

fn write_sum(f: &mut fmt::Formatter<'_>, mut summands: Vec<Summand>, constant: i128) -> fmt::Result {
    if constant != 0 || summands.is_empty() {
        summands.push(Summand::number(constant));
    }
    if let Some(first_positive) = summands.iter().position(|summand| !summand.is_negative) {
        summands[..=first_positive].rotate_right(1);
    }
    summands.iter().enumerate().try_for_each(|(index, Summand { is_negative, text, is_quotient })| {
        match (index, is_negative) {
            (0, false) => f.write_str(text),
            (0, true) if *is_quotient => write!(f, "-({text})"),
            (0, true) => write!(f, "-{text}"),
            (_, false) => write!(f, " + {text}"),
            (_, true) => write!(f, " - {text}"),
        }
    })
}

/// `(s - 1) // 2` for the normal form `(s + 1) // 2 - 1`.
fn as_one_quotient(size: &Size) -> Option<String> {
    let [Term { factors, coefficient: 1 }] = size.terms() else { return None };
    let [(Atom::Call(Function::Floor, operands), 1)] = factors.as_slice() else { return None };
    let shift = operands[1].as_wide()?.checked_mul(size.constant()).filter(|&shift| shift != i128::MIN)?;
    let is_neater = operands[0].constant() != 0 && shift != 0;
    is_neater.then(|| Some(quotient(&operands[0].add(&Size::wide(shift)).ok()?, "//", &operands[1])))?
}

impl Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(value) = self.as_wide() {
            return value.fmt(f);
        }
        if let Some(text) = as_one_quotient(self) {
            return f.write_str(&text);
        }
        let (summands, constant) = summands(self);
        write_sum(f, summands, constant)
    }
}

impl fmt::Debug for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// `(h // 4) % 8` for `h // 4 - 8*(h // 32)` or its negative, in which the normal form has merged two divisions.
fn as_remainder_of_quotient(size: &Size) -> Option<String> {
    let [first, second] = size.terms() else { return None };
    let (unit, multiple) = if first.coefficient.abs() == 1 { (first, second) } else { (second, first) };
    let ([(Atom::Call(Function::Floor, _), 1)], [(rounded, 1)]) =
        (unit.factors.as_slice(), multiple.factors.as_slice())
    else {
        return None;
    };
    (unit.coefficient.abs() == 1).then_some(())?;
    let divisor = Size::wide(Some(-multiple.coefficient * unit.coefficient).filter(|&divisor| divisor > 1)?);
    let signed = if unit.coefficient > 0 { size.clone() } else { size.neg() };
    let whole = signed.add(&Size::from(rounded.clone()).mul(&divisor).ok()?).ok()?;
    let quotient = whole.floor_div(&divisor, &Budget::new(size.complexity())).ok()?;
    (quotient.as_atom() == Some(rounded)).then(|| format!("({whole}) % {divisor}"))
}

/// Writes `size <relation> 0` with the negative terms and the constant on the right.
fn write_comparison(f: &mut fmt::Formatter<'_>, size: &Size, relation: Relation) -> fmt::Result {
    if let Some(remainder) = (relation != Relation::NonNegative).then(|| as_remainder_of_quotient(size)).flatten() {
        return write!(f, "{remainder} {} 0", if relation == Relation::Zero { "==" } else { "!=" });
    }
    let (summands, constant) = summands(size);
    let (mut right, left): (Vec<_>, Vec<_>) = summands.into_iter().partition(|summand| summand.is_negative);
    right.iter_mut().for_each(|summand| summand.is_negative = false);
    let is_mirrored = left.is_empty();
    let is_strict = relation == Relation::NonNegative && constant == -1 && !is_mirrored && !right.is_empty();
    let (left, right, constant) = if is_mirrored { (right, left, constant) } else { (left, right, -constant) };
    write_sum(f, left, 0)?;
    f.write_str(match relation {
        Relation::Zero => " == ",
        Relation::NonZero => " != ",
        Relation::NonNegative if is_mirrored => " <= ",
        Relation::NonNegative if is_strict => " > ",
        Relation::NonNegative => " >= ",
    })?;
    write_sum(f, right, if is_strict { 0 } else { constant })
}

impl Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(holds) => f.write_str(if *holds { "True" } else { "False" }),
            Self::Compare(size, relation) => write_comparison(f, size, *relation),
            Self::All(members) | Self::Any(members) => members.iter().enumerate().try_for_each(|(index, member)| {
                if index > 0 {
                    f.write_str(if matches!(self, Self::All(_)) { " and " } else { " or " })?;
                }
                if matches!(member, Self::Compare(..)) { member.fmt(f) } else { write!(f, "({member})") }
            }),
        }
    }
}

impl fmt::Debug for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
