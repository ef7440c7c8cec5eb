//! Follows what is known of elements through pointwise arithmetic.

use std::rc::Rc;

use super::values::{Provisos, Recipe, Share, Source, Sources, Step, Values, limits_of};
use crate::engine::graph::ranges::{FloatRange, Span, greater, lesser};
use crate::engine::{Context, Dtype, Size};

/// The most steps in a recipe, which `where` works through again for each of its sides.
const LONGEST_RECIPE: usize = 64;
/// A cast of a float of more bits than this to an integer may give anything.
const MOST_CAST_BITS: i32 = 62;

type Shared<'a> = Rc<Values<'a>>;

pub(super) fn integer<'a>(value: Size) -> Shared<'a> {
    Rc::new(Values { span: Some(Span::uniform(value)), ..Values::any(Some(Dtype::Int64)) })
}

pub(super) fn real<'a>(value: f64) -> Shared<'a> {
    Rc::new(Values { reals: FloatRange::of_constant(value), ..Values::any(Some(Dtype::Float64)) })
}

pub(super) fn cast<'a>(cx: &Context, values: Shared<'a>, dtype: Dtype) -> Shared<'a> {
    if values.dtype == Some(dtype) { values } else { apply(cx, Step::Cast, dtype, vec![values]) }
}

/// The values that one step makes of its operands. Except in a cast or a comparison, the operands have the result's
/// dtype.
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
        values.sources = Some(sources);
        values.provisos = provisos;
    }
    let length = 1 + operands.iter().flat_map(|operand| &operand.recipe).map(|recipe| recipe.length).sum::<usize>();
    values.recipe = (length <= LONGEST_RECIPE).then_some(Recipe { step, operands, length });
    Rc::new(values)
}

fn provisos_of<'a>(operands: &[Shared<'a>]) -> Option<Provisos<'a>> {
    operands.iter().try_fold(Provisos::none(), |all, operand| all.and(&operand.provisos))
}

fn on_integers<'a>(cx: &Context, step: Step, dtype: Dtype, operands: &[Shared<'a>]) -> Option<Values<'a>> {
    // Models count positions as `cumsum(mask) * mask`. If one operand already takes an input for a mask, so do the
    // others.
    let masks = provisos_of(operands)?.masks;
    let as_counted = |operand: &Shared<'a>| {
        let is_mask = operand.only_source().is_some_and(|source| masks.contains(source.input));
        if is_mask && let Some(as_mask) = operand.as_mask(cx) { Rc::new(as_mask) } else { operand.clone() }
    };
    let operands: Vec<_> = operands.iter().map(as_counted).collect();
    let first = operands.first()?;
    if matches!(step, Step::Add | Step::Multiply) && !operands.iter().all(|operand| operand.is_bounded()) {
        return None;
    }
    let span = match (first.reals, operands.get(1)) {
        (Some(range), _) if step == Step::Cast => range.truncated(MOST_CAST_BITS)?,
        (_, Some(second)) => on_two_spans(cx, step, first.span.as_ref()?, second.span.as_ref()?)?,
        (_, None) => match (step, first.span.as_ref()?) {
            (Step::Cast | Step::Round, span) => span.clone(),
            (Step::Negate, span) => span.negated(),
            (Step::Absolute, span) => span.absolute(cx).ok()?,
            (Step::Sign, _) => Span::between((-1).into(), Size::ONE),
            _ => return None,
        },
    };
    Values::of_span(cx, dtype, span, &provisos_of(&operands)?)
}

/// The span of a step on two integers. A divisor is taken not to be 0, since the op fails if it is.
fn on_two_spans(cx: &Context, step: Step, a: &Span, b: &Span) -> Option<Span> {
    let is_nonnegative = |span: &Span| span.is_nonnegative(cx).unwrap_or(false);
    let up_to = |greatest: &Size| Span::between(Size::ZERO, greatest.clone());
    match step {
        Step::Add => a.plus(cx, b).ok(),
        Step::Multiply => a.times(cx, b).ok(),
        Step::Minimum => a.minimum(cx, b).ok(),
        Step::Maximum => a.maximum(cx, b).ok(),
        Step::BitAnd => [b, a].into_iter().find(|span| is_nonnegative(span)).map(|mask| up_to(&mask.greatest)),
        Step::TruncDivide | Step::Fmod if !is_nonnegative(a) => None,
        // The op fails on a divisor of 0, so a divisor that is not negative is positive here.
        Step::FloorDivide | Step::TruncDivide if is_nonnegative(b) => match b.as_uniform() {
            Some(divisor) => a.mapped(|end| cx.quotient(end, divisor)).ok(),
            None => a.hull(cx, &Span::uniform(Size::ZERO)).ok(),
        },
        Step::Remainder | Step::Fmod if is_nonnegative(b) => {
            let greatest_remainder = cx.sub(&b.greatest, &Size::ONE).ok()?;
            if !is_nonnegative(a) {
                return Some(up_to(&greatest_remainder));
            }
            // Counting up from 0 reaches every remainder in turn.
            let is_exact = a.as_ramp() == Some((&Size::ZERO, 1)) && b.as_uniform().is_some();
            let span = up_to(&lesser(cx, &a.greatest, &greatest_remainder).ok()?);
            Some(Span { reaches_least: is_exact, reaches_greatest: is_exact, axes: a.axes | b.axes, ..span })
        }
        _ => None,
    }
}

/// The bounds of a step on floats, widened to allow for the kernel's rounding.
fn on_reals<'a>(cx: &Context, step: Step, dtype: Dtype, operands: &[Shared<'a>]) -> Option<Values<'a>> {
    let first = operands.first()?;
    let x = match first.reals {
        Some(range) => range,
        None => FloatRange::of_integers(cx, first.span.as_ref()?, limits_of(first.dtype?)?).ok()?,
    };
    let other = operands.get(1).and_then(|operand| operand.reals);
    let range = match step {
        Step::Cast => x.converted(),
        Step::Negate => x.negated(),
        Step::Absolute => x.absolute(),
        Step::Log => x.logarithm(),
        Step::Sqrt => x.square_root(),
        Step::Round => x.rounded(),
        Step::Add => x.combined(other?, |a, b| a + b),
        Step::Multiply => x.combined(other?, |a, b| a * b),
        Step::Divide => x.divided_by(other?),
        Step::Minimum => x.combined(other?, f64::min),
        Step::Maximum => x.combined(other?, f64::max),
        _ => None,
    }?;
    Some(Values { reals: Some(range), provisos: provisos_of(operands)?, ..Values::any(Some(dtype)) })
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
        // While the scale fits 32 bits, its product with an element of 32 bits cannot wrap.
        source.scale = source.scale.checked_mul(scale).filter(|&scale| i32::try_from(scale).is_ok())?;
        source.shift = cx.add(&cx.mul(&source.shift, &scale.into()).ok()?, &shift).ok()?;
        source.share = source.share.min(Share::AllUnlessEmpty);
    }
    if let Some(others) = &mut sources.others {
        *others = others.times(cx, &Span::uniform(scale.into())).ok()?.plus(cx, &Span::uniform(shift)).ok()?;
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
            let greatest = lesser(cx, &below.greatest, &cx.sub(&above.least, &gap).ok()?).ok()?;
            (low, Span::between(below.least.clone(), greatest))
        } else {
            let least = greater(cx, &above.least, &cx.add(&below.least, &gap).ok()?).ok()?;
            (high, Span::between(least, above.greatest.clone()))
        };
        let provisos = provisos_of(operands)?;
        Some(replaced(cx, values, compared, &Rc::new(Values { span: Some(span), provisos, ..compared.some() })))
    };
    narrowed().unwrap_or_else(|| values.clone())
}

/// Works out `values` again from its recipe, with `new` in place of the operand `old`.
fn replaced<'a>(cx: &Context, values: &Shared<'a>, old: &Shared<'a>, new: &Shared<'a>) -> Shared<'a> {
    if Rc::ptr_eq(values, old) {
        return new.clone();
    }
    let Some((recipe, dtype)) = values.recipe.as_ref().zip(values.dtype) else { return values.clone() };
    let operands: Vec<_> = recipe.operands.iter().map(|operand| replaced(cx, operand, old, new)).collect();
    let is_same = operands.iter().zip(&recipe.operands).all(|(now, before)| Rc::ptr_eq(now, before));
    if is_same { values.clone() } else { apply(cx, recipe.step, dtype, operands) }
}
