//! Arithmetic on what is known of elements, place by place.

use std::rc::Rc;

use super::span::{Span, greater, lesser};
use super::values::{Provisos, Recipe, Share, Source, Sources, Step, Values, limits_of};
use crate::engine::{Context, Dtype, Size};

/// Steps that `where` may work out again for each of its sides.
const LONGEST_RECIPE: usize = 64;

type Shared<'a> = Rc<Values<'a>>;

pub(super) fn integer<'a>(value: Size) -> Shared<'a> {
    Rc::new(Values { span: Some(Span::uniform(value)), ..Values::any(Some(Dtype::Int64)) })
}

pub(super) fn real<'a>(value: f64) -> Shared<'a> {
    Rc::new(Values { reals: Some((value, value)), ..Values::any(Some(Dtype::Float64)) })
}

pub(super) fn cast<'a>(cx: &Context, values: Shared<'a>, dtype: Dtype) -> Shared<'a> {
    if values.dtype == Some(dtype) { values } else { apply(cx, Step::Cast, dtype, vec![values]) }
}

/// But for a cast and a comparison, the operands have the result's dtype.
pub(super) fn apply<'a>(cx: &Context, step: Step, dtype: Dtype, operands: Vec<Shared<'a>>) -> Shared<'a> {
    let known = match dtype {
        Dtype::Bool => None,
        Dtype::Float32 | Dtype::Float64 => on_reals(cx, step, dtype, &operands),
        _ => on_integers(cx, step, dtype, &operands),
    };
    let mut values = known.unwrap_or_else(|| Values::any(Some(dtype)));
    if let Some((sources, provisos)) = sources(cx, step, dtype, &operands).zip(provisos_of(&operands))
        && let Some(provisos) = provisos.and(&values.provisos)
    {
        (values.sources, values.provisos) = (Some(sources), provisos);
    }
    let length = 1 + operands.iter().flat_map(|operand| &operand.recipe).map(|recipe| recipe.length).sum::<usize>();
    values.recipe = (length <= LONGEST_RECIPE).then_some(Recipe { step, operands, length });
    Rc::new(values)
}

fn provisos_of<'a>(operands: &[Shared<'a>]) -> Option<Provisos<'a>> {
    operands.iter().try_fold(Provisos::none(), |all, operand| all.and(&operand.provisos))
}

fn on_integers<'a>(cx: &Context, step: Step, dtype: Dtype, operands: &[Shared<'a>]) -> Option<Values<'a>> {
    // Positions that are counted from a mask are multiplied by it again.
    let masks = provisos_of(operands)?.masks;
    let as_counted = |operand: &Shared<'a>| {
        let is_mask = operand.only_source().is_some_and(|source| masks.contains(source.input));
        is_mask.then(|| operand.as_mask(cx)).flatten().map_or(operand.clone(), Rc::new)
    };
    let operands: Vec<_> = operands.iter().map(as_counted).collect();
    let first = operands.first()?;
    if matches!(step, Step::Add | Step::Multiply) && !operands.iter().all(|operand| operand.is_bounded()) {
        return None;
    }
    let span = match (first.reals, operands.get(1)) {
        (Some((least, greatest)), _) if step == Step::Cast => {
            let whole = |real: f64| (real.abs() < 2_f64.powi(62)).then(|| Size::from(real as i64));
            Span::between(whole(least)?, whole(greatest)?)
        }
        (_, Some(second)) => on_two_spans(cx, step, first.span.as_ref()?, second.span.as_ref()?)?,
        (_, None) => match (step, first.span.as_ref()?) {
            (Step::Cast | Step::Round, span) => span.clone(),
            (Step::Negate, span) => span.negated(),
            (Step::Absolute, span) => span.absolute(cx)?,
            (Step::Sign, _) => Span::between((-1).into(), Size::ONE),
            _ => return None,
        },
    };
    Values::of_span(cx, dtype, span, &provisos_of(&operands)?)
}

/// A divisor is not 0, or the op fails.
fn on_two_spans(cx: &Context, step: Step, a: &Span, b: &Span) -> Option<Span> {
    let up_to = |greatest: &Size| Some(Span::between(Size::ZERO, greatest.clone()));
    match step {
        Step::Add => a.plus(cx, b),
        Step::Multiply => a.times(cx, b),
        Step::Minimum => a.combined(b, |a, b| lesser(cx, a, b)),
        Step::Maximum => a.combined(b, |a, b| greater(cx, a, b)),
        Step::BitAnd => up_to(&[b, a].into_iter().find(|span| span.is_nonnegative(cx))?.greatest),
        Step::TruncDivide | Step::Fmod if !a.is_nonnegative(cx) => None,
        Step::FloorDivide | Step::TruncDivide if b.is_nonnegative(cx) => match b.as_uniform() {
            Some(divisor) => a.mapped(|end| cx.quotient(end, divisor).ok()),
            None => a.either(cx, &Span::uniform(Size::ZERO)),
        },
        Step::Remainder | Step::Fmod if b.is_nonnegative(cx) => {
            let last = cx.sub(&b.greatest, &Size::ONE).ok()?;
            if !a.is_nonnegative(cx) {
                return up_to(&last);
            }
            let counts_up = a.as_ramp() == Some((&Size::ZERO, 1)) && b.as_uniform().is_some();
            let span = up_to(&lesser(cx, &a.greatest, &last)?)?;
            Some(Span { has_least: counts_up, has_greatest: counts_up, axes: a.axes | b.axes, ..span })
        }
        _ => None,
    }
}

fn on_reals<'a>(cx: &Context, step: Step, dtype: Dtype, operands: &[Shared<'a>]) -> Option<Values<'a>> {
    /// More than any kernel's relative error in 32 bits.
    const SLACK: f64 = 1e-6;
    let first = operands.first()?;
    let of_integers = || {
        let span = first.span.as_ref()?;
        let (least, greatest) = limits_of(first.dtype?)?;
        let low = cx.prover().bounds(&span.least).ok()?.lower;
        let high = cx.prover().bounds(&span.greatest).ok()?.upper;
        // Where `where` leaves no element, the ends may have crossed.
        let low = low.unwrap_or(least);
        Some((low as f64, high.unwrap_or(greatest).max(low) as f64))
    };
    let (low, high) = first.reals.or_else(of_integers)?;
    let corners = |function: fn(f64, f64) -> f64| {
        let (other_low, other_high) = operands.get(1)?.reals?;
        let has_pole = step == Step::Divide && other_low <= 0.0 && other_high >= 0.0;
        let corners = [(low, other_low), (low, other_high), (high, other_low), (high, other_high)];
        (!has_pole).then(|| corners.map(|(a, b)| function(a, b)).to_vec())
    };
    let ends = match step {
        Step::Cast => vec![low, high],
        Step::Negate => vec![-low, -high],
        Step::Absolute => vec![low.abs(), high.abs(), 0_f64.max(low).max(-high)],
        Step::Log => vec![low.ln(), high.ln()],
        Step::Sqrt => vec![low.sqrt(), high.sqrt()],
        Step::Round => vec![low.floor(), high.ceil()],
        Step::Add => corners(|a, b| a + b)?,
        Step::Multiply => corners(|a, b| a * b)?,
        Step::Divide => corners(|a, b| a / b)?,
        Step::Minimum => corners(f64::min)?,
        Step::Maximum => corners(f64::max)?,
        _ => return None,
    };
    // Outside this, a float of 32 bits may overflow or vanish.
    if !ends.iter().all(|end| *end == 0.0 || (1e-30..1e30).contains(&end.abs())) {
        return None;
    }
    let least = ends.iter().copied().reduce(f64::min)?;
    let greatest = ends.iter().copied().reduce(f64::max)?;
    let reals = Some((least - least.abs() * SLACK, greatest + greatest.abs() * SLACK));
    Some(Values { reals, provisos: provisos_of(operands)?, ..Values::any(Some(dtype)) })
}

/// Which inputs the result's elements still come from.
fn sources<'a>(cx: &Context, step: Step, dtype: Dtype, operands: &[Shared<'a>]) -> Option<Sources<'a>> {
    let traced = operands.iter().position(|operand| operand.sources.is_some())?;
    let values = &operands[traced];
    let other = operands.get(1 - traced.min(1));
    let mut sources = values.sources.clone()?;
    let is_plain = sources.others.is_none() && sources.inputs.iter().all(Source::is_plain);
    let uniform = || other?.span.as_ref()?.as_uniform().cloned();
    let is_mask = || other?.span.as_ref().filter(|span| span.least == Size::ZERO && span.greatest == Size::ONE);
    let (scale, shift) = match (step, dtype) {
        (Step::Cast, Dtype::Int64) => return Some(sources),
        (Step::Cast, Dtype::Int32) => {
            sources.inputs.iter_mut().for_each(|source| source.is_narrowed = true);
            return is_plain.then_some(sources);
        }
        (Step::Absolute, Dtype::Int64) => {
            sources.inputs.iter_mut().for_each(|source| source.is_absolute = true);
            return is_plain.then_some(sources);
        }
        (Step::Minimum | Step::Maximum, _) => return values.sources_with(cx, other?, Share::Some),
        (Step::Multiply, _) if is_mask().is_some() => {
            return values.sources_with(cx, &integer(Size::ZERO), Share::Some);
        }
        (Step::Negate, Dtype::Int64) => (-1, Size::ZERO),
        (Step::Add, Dtype::Int64) => (1, uniform()?),
        (Step::Multiply, Dtype::Int64) => (uniform()?.as_int().filter(|&factor| factor != 0)?, Size::ZERO),
        _ => return None,
    };
    for source in &mut sources.inputs {
        // With a scale of 32 bits, no element of 32 bits wraps.
        source.scale = source.scale.checked_mul(scale).filter(|&scale| i32::try_from(scale).is_ok())?;
        source.shift = cx.add(&cx.mul(&source.shift, &scale.into()).ok()?, &shift).ok()?;
        source.share = source.share.min(Share::AllUnlessEmpty);
    }
    if let Some(others) = &mut sources.others {
        *others = others.times(cx, &Span::uniform(scale.into()))?.plus(cx, &Span::uniform(shift))?;
    }
    Some(sources)
}

/// The values at the places where a comparison of integers comes out as `outcome`.
///
/// T5 takes a logarithm of all distances, and keeps it only where they are large.
pub(super) fn at_places<'a>(cx: &Context, values: &Shared<'a>, comparison: &Values<'a>, outcome: bool) -> Shared<'a> {
    let narrowed = || {
        let Recipe { step: step @ (Step::Less | Step::LessOrEqual), operands, .. } = comparison.recipe.as_ref()? else {
            return None;
        };
        let [left, right] = &operands[..] else { return None };
        let (low, high) = if outcome { (left, right) } else { (right, left) };
        let gap = Size::from(i64::from((*step == Step::Less) == outcome));
        let below = low.span.as_ref()?;
        let above = high.span.as_ref()?;
        let (compared, span) = if above.as_uniform().is_some() {
            (low, Span::between(below.least.clone(), lesser(cx, &below.greatest, &cx.sub(&above.least, &gap).ok()?)?))
        } else {
            (high, Span::between(greater(cx, &above.least, &cx.add(&below.least, &gap).ok()?)?, above.greatest.clone()))
        };
        let provisos = provisos_of(operands)?;
        Some(replaced(cx, values, compared, &Rc::new(Values { span: Some(span), provisos, ..compared.some() })))
    };
    narrowed().unwrap_or_else(|| values.clone())
}

fn replaced<'a>(cx: &Context, values: &Shared<'a>, old: &Shared<'a>, new: &Shared<'a>) -> Shared<'a> {
    if Rc::ptr_eq(values, old) {
        return new.clone();
    }
    let Some((recipe, dtype)) = values.recipe.as_ref().zip(values.dtype) else { return values.clone() };
    let operands: Vec<_> = recipe.operands.iter().map(|operand| replaced(cx, operand, old, new)).collect();
    let is_same = operands.iter().zip(&recipe.operands).all(|(now, before)| Rc::ptr_eq(now, before));
    if is_same { values.clone() } else { apply(cx, recipe.step, dtype, operands) }
}
