//! What ops demand of the elements of their indices, divisors and counts.

use super::call::{Call, all_at_least, at, at_least, proves_at_least};
use super::contents::Contents;
use super::ledger::{Demand, INDEXES_WITH_INPUT};
use super::values::{Share, Source, Values, limits_of};
use crate::engine::graph::ranges::{Span, greater, lesser};
use crate::engine::{Condition, Dtype, Size, ValueLimit};

/// The cause to give for a node that may fail, depending on what is known of the elements.
struct Causes {
    unknown: &'static str,
    bounded: &'static str,
    of_input: &'static str,
}

const INDEX: Causes = Causes {
    unknown: "the range of its indices is not known",
    bounded: "its indices may be out of range",
    of_input: INDEXES_WITH_INPUT,
};
const DIVISOR: Causes = Causes {
    unknown: "its integer divisor may be 0",
    bounded: "its integer divisor may be 0",
    of_input: "its integer divisor comes from an input",
};
const COUNT: Causes = Causes {
    unknown: "its count may be negative",
    bounded: "its count may be negative",
    of_input: "its count comes from an input",
};

/// The range of elements with which an op runs.
struct Allowed {
    least: Size,
    /// Absent if there is no greatest.
    greatest: Option<Size>,
    /// Whether the op is sure to fail on any element outside the range.
    is_strict: bool,
    causes: &'static Causes,
}

/// `None` if a size or an argument cannot be read.
pub(super) fn demands(contents: &Contents) -> Option<Vec<Demand>> {
    let call = contents.call;
    let node = contents.call.node;
    let rows = |size: &Size, may_wrap: bool| {
        let least = if may_wrap { size.neg() } else { Size::ZERO };
        let greatest = call.cx.sub(size, &Size::ONE).ok()?;
        Some(Allowed { least, greatest: Some(greatest), is_strict: true, causes: &INDEX })
    };
    let loose = |allowed: Allowed| Allowed { is_strict: false, ..allowed };
    let from = |least: i64, causes| Allowed { least: least.into(), greatest: None, is_strict: false, causes };
    let is_integer =
        |dtype: Option<Dtype>| dtype.is_none_or(|dtype| limits_of(dtype).is_some() || dtype.name().starts_with("uint"));
    let (name, allowed) = match call.op {
        "embedding" => ("indices", rows(call.input()?.first()?, false)?),
        "gather" | "index_select" | "scatter" | "scatter_add" | "scatter_reduce" | "index_add" | "index_copy" => {
            ("index", rows(&call.size_along(0)?, false)?)
        }
        "index_fill" => ("index", rows(&call.size_along(0)?, true)?),
        "take" => ("index", rows(&call.cx.product(&call.input()?).ok()?, true)?),
        "take_along_dim" => ("indices", loose(rows(&call.cx.product(&call.sizes_in_dims()?).ok()?, false)?)),
        "one_hot" => match call.integer_or("num_classes", -1)? {
            classes if classes.as_int() == Some(-1) => ("self", from(0, &INDEX)),
            classes => ("self", rows(&classes, false)?),
        },
        // A target outside the classes may be the one to ignore.
        "nll_loss" | "nll_loss_nd" | "cross_entropy_loss" if is_integer(call.dtype(node.tensor("target")?)) => {
            let scores = call.input()?;
            ("target", loose(rows(scores.get(1).or(scores.first())?, false)?))
        }
        "index" | "_unsafe_index" | "index_put" => return advanced(contents, &rows),
        "div" | "divide" | "floor_divide" | "remainder" | "fmod" if is_integer(call.output_dtype()) => {
            // The least integer overflows when it is divided by -1.
            if call.integer("other").and_then(|divisor| divisor.as_int()).is_some_and(|divisor| divisor < -1) {
                return Some(Vec::new());
            }
            let most = call.output_dtype().and_then(limits_of).map(|(_, most)| most).filter(|&most| most < i64::MAX);
            ("other", Allowed { greatest: most.map(Size::from), ..from(1, &DIVISOR) })
        }
        "pow" if is_integer(call.output_dtype()) && node.tensor("exponent").is_none() => ("exponent", from(0, &COUNT)),
        "repeat_interleave" => ("repeats", from(0, &COUNT)),
        _ => return Some(Vec::new()),
    };
    let mut demands = Vec::new();
    if matches!(call.op, "gather" | "index_select" | "embedding") {
        demands.push(table_has_elements(call)?);
    }
    demands.extend(within(call, &*contents.operand(node.argument(name)?)?, &allowed)?);
    Some(demands)
}

/// Some kernels fail on an empty table even with no indices.
fn table_has_elements(call: &Call) -> Option<Demand> {
    Some(Demand::Assumed(all_at_least(&call.dynamic_sizes(call.node.tensors_read().take(1))?, 1)?))
}

/// The demands of advanced indexing, which takes a list of integer tensors, masks and gaps.
fn advanced(contents: &Contents, rows: &dyn Fn(&Size, bool) -> Option<Allowed>) -> Option<Vec<Demand>> {
    let call = contents.call;
    let node = contents.call.node;
    let table = call.input()?;
    let places = node.argument("indices")?.places();
    let mut demands = Vec::new();
    let mut dim = 0;
    for index in &places {
        let Some(index) = index else {
            dim += 1;
            continue;
        };
        if matches!(call.dtype(index)?, Dtype::Bool | Dtype::Uint8) {
            // A mask stands for as many dimensions as it has.
            for size in call.shape(index)? {
                demands.push(Demand::Assumed(Condition::equal(&size, table.get(dim)?).ok()?));
                dim += 1;
            }
            if places.iter().flatten().count() > 1 || !writes_one_row(call, &table, dim)? {
                demands.push(Demand::doubt("the number of elements that its mask picks may not fit"));
            }
        } else {
            let allowed = Allowed { is_strict: call.op != "_unsafe_index", ..rows(at(&table, dim as i64)?, true)? };
            demands.push(table_has_elements(call)?);
            demands.extend(within(call, &*(contents.read)(index)?, &allowed)?);
            dim += 1;
        }
    }
    Some(demands)
}

/// Whether what the op writes, if anything, is the same for every place that a mask up to `dim` picks.
fn writes_one_row(call: &Call, table: &[Size], dim: usize) -> Option<bool> {
    let Some(values) = call.node.tensor("values") else { return Some(true) };
    Some(call.shape(values)?.iter().rev().skip(table.len().checked_sub(dim)?).all(|size| *size == Size::ONE))
}

/// The demands that keep the values in the allowed range.
fn within(call: &Call, values: &Values, allowed: &Allowed) -> Option<Vec<Demand>> {
    let span = values.span.as_ref();
    let provisos = &values.provisos;
    let ends = match span {
        Some(span) => ends_fit(span, allowed)?,
        None => [false.into(), false.into()],
    };
    let fits = Condition::all(ends.clone());
    let is_proved = call.cx.proves(&fits).ok()?;
    let sizes = call.node.tensors_read().chain(call.node.tensors_written()).map(|tensor| call.shape(tensor));
    let sizes = sizes.collect::<Option<Vec<_>>>()?.concat();
    // An op that has no elements to look at fails on none.
    let has_elements = all_at_least(&sizes, 1)?;
    let may_refuse = allowed.is_strict && provisos.are_none() && has_elements != false.into();
    let mut demands = Vec::new();
    let mut unless = fits;
    match (&values.sources, span) {
        _ if is_proved => {}
        (Some(sources), _) => {
            for source in &sources.inputs {
                let limit = limit_on(call, source, allowed, may_refuse && source.share != Share::Some)?;
                if limit.is_required && call.op == "embedding" && source.share == Share::All && !source.is_narrowed {
                    demands.push(Demand::Rows(limit));
                } else {
                    if limit.is_required {
                        demands.push(Demand::Assumed(has_elements.clone()));
                    }
                    demands.push(Demand::Values(allowed.causes.of_input, limit));
                }
            }
            unless = match &sources.others {
                Some(span) => Condition::all(ends_fit(span, allowed)?),
                None => true.into(),
            };
        }
        (None, Some(span)) if may_refuse && (span.reaches_least || span.reaches_greatest) => {
            demands.push(Demand::Assumed(has_elements));
            let exact =
                ends.into_iter().zip([span.reaches_least, span.reaches_greatest]).filter(|(_, is_exact)| *is_exact);
            demands.extend(exact.map(|(end_fits, _)| Demand::Required(end_fits)));
        }
        _ => {}
    }
    let cause = if values.is_bounded() { allowed.causes.bounded } else { allowed.causes.unknown };
    let unless = unless.and(provisos.sizes.clone());
    if unless != false.into() {
        let is_mask =
            |input: &&str| ValueLimit { input: (*input).into(), min: Size::ZERO, max: Size::ONE, is_required: false };
        demands.extend(
            provisos.masks.iter().map(|input| Demand::Values("it counts the elements of a mask", is_mask(input))),
        );
    }
    demands.push(Demand::Doubt(cause, unless));
    Some(demands)
}

/// The conditions that the least element is allowed, and that the greatest is.
fn ends_fit(span: &Span, allowed: &Allowed) -> Option<[Condition; 2]> {
    let least_fits = match span.known_least() {
        Some(least) => Condition::at_least(least, &allowed.least).ok()?,
        None => false.into(),
    };
    let greatest_fits = match (&allowed.greatest, span.known_greatest()) {
        (None, _) => true.into(),
        (Some(_), None) => false.into(),
        (Some(limit), Some(greatest)) => at_least(&limit.sub(greatest).ok()?, 0)?,
    };
    Some([least_fits, greatest_fits])
}

/// The range of an input's values that gives only allowed elements.
fn limit_on(call: &Call, source: &Source, allowed: &Allowed, is_required: bool) -> Option<ValueLimit> {
    let cx = call.cx;
    let divisor = Size::from(source.scale.abs());
    let greatest = allowed.greatest.clone().unwrap_or(i64::from(i32::MAX).into());
    let low = cx.sub(&allowed.least, &source.shift).ok()?;
    let high = cx.sub(&greatest, &source.shift).ok()?;
    let (low, high) = if source.scale < 0 { (high.neg(), low.neg()) } else { (low, high) };
    let mut min = cx.ceiling(&low, &divisor).ok()?;
    let mut max = cx.quotient(&high, &divisor).ok()?;
    let mut is_required = is_required;
    if source.is_absolute {
        // If 0 is not allowed, the allowed values form two ranges, and the limit is only the positive one.
        if proves_at_least(cx, &min.neg(), 0) {
            min = max.neg();
        } else {
            min = greater(cx, &min, &Size::ZERO).ok()?;
            is_required = false;
        }
    }
    if source.is_narrowed {
        min = greater(cx, &min, &i64::from(i32::MIN).into()).ok()?;
        max = lesser(cx, &max, &i64::from(i32::MAX).into()).ok()?;
    }
    Some(ValueLimit { input: source.input.into(), min, max, is_required })
}
