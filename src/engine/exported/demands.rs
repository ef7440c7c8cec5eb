//! What ops demand of their sizes.
//!
//! Tracing takes every dynamic size to be 2 or more, and leaves no guard for a condition that then always holds. The
//! rules here state the conditions again, for the sake of the sizes 0 and 1.

use super::aliasing::writes_in_place;
use super::call::{Call, all_at_least, at, at_least, axis, proves_at_least};
use super::ledger::Demand::{self, Assumed, Required};
use super::ops::Domain;
use super::schema::SymInt;
use super::{conversions, operands};
use crate::engine::{Condition, Size};

/// Reductions that have no value over no elements.
const EXTREMES: &[&str] = &["amax", "amin", "aminmax", "argmax", "argmin", "max", "min"];
const UNTRACED: &str = "it is not known to run at sizes of 0 or 1, which tracing never sees";

/// All that the node demands of its sizes, in the order in which to note it. `None` if a size or an argument cannot be
/// read.
pub(super) fn of(call: &Call, domain: Domain) -> Option<Vec<Demand>> {
    let read = call.dynamic_sizes(call.node.tensors_read())?;
    let written = call.dynamic_sizes(call.node.tensors_written())?;
    let mut demands = Vec::new();
    let needs_elements = domain == Domain::NoEmptyTensor || pad_mode(call).is_some_and(|mode| mode != "constant");
    if needs_elements {
        demands.push(Assumed(all_at_least(&read, 1)?));
    }
    demands.extend(requirements(call)?.into_iter().map(Required));
    demands.extend(operands::demands(call)?);
    demands.extend(assumptions(call, domain)?.into_iter().map(Assumed));
    demands.push(Assumed(all_at_least(&written, needs_elements.into())?));
    if domain == Domain::TracedSizes || (domain != Domain::Pointwise && compares_clamped_sizes(call)) {
        demands.push(Demand::Doubt(UNTRACED, as_traced(read.iter().chain(&written))?));
    }
    demands.extend(doubts(call)?);
    demands.extend(conversions::demands(call));
    Some(demands)
}

/// The condition that each symbol in these sizes is 2 or more, as tracing takes it to be.
pub(super) fn as_traced<'s>(sizes: impl Iterator<Item = &'s Size>) -> Option<Condition> {
    all_at_least(&sizes.flat_map(Size::symbols).map(Size::symbol).collect::<Vec<_>>(), 2)
}

/// Whether the node has several operands, and one has a `min` or `max` in a size. Tracing takes `min(n, 2)` to equal 2,
/// and so leaves no guard where two operands must agree on such a size.
fn compares_clamped_sizes(call: &Call) -> bool {
    let is_clamped =
        |size: &SymInt| size.expression().is_some_and(|text| text.contains("Min(") || text.contains("Max("));
    let mut sizes = call.node.tensors_read().filter_map(|tensor| call.meta(tensor)).flat_map(|meta| &meta.sizes);
    call.node.tensors_read().nth(1).is_some() && sizes.any(is_clamped)
}

fn pad_mode<'a>(call: &Call<'_, 'a>) -> Option<&'a str> {
    match call.op {
        "pad" => Some(call.node.text("mode").unwrap_or("constant")),
        "constant_pad_nd" => Some("constant"),
        op if op.starts_with("reflection_pad") => Some("reflect"),
        op if op.starts_with("replication_pad") => Some("replicate"),
        _ => None,
    }
}

/// Conditions without which the op fails.
fn requirements(call: &Call) -> Option<Vec<Condition>> {
    let cx = call.cx;
    let node = call.node;
    let fits = |part: &Size, whole: &Size| Condition::at_least(whole, part).ok();
    Some(match call.op {
        "select" | "select_scatter" => {
            let size = call.size_along(0)?;
            let index = call.integer("index")?;
            vec![fits(&index.neg(), &size)?, Condition::greater(&size, &index).ok()?]
        }
        "narrow" => {
            let size = call.size_along(0)?;
            let start = call.integer("start")?;
            let length = call.integer("length")?;
            let from_start = at_least(&start, 0)?;
            let end = cx.add(&start, &length).ok()?;
            let from_end = fits(&start.neg(), &size)?.and(fits(&end, &Size::ZERO)?);
            vec![at_least(&length, 0)?, (!from_start.clone()).or(fits(&end, &size)?), from_start.or(from_end)]
        }
        "topk" | "kthvalue" => {
            let count = call.integer("k")?;
            vec![at_least(&count, (call.op == "kthvalue").into())?, fits(&count, &call.size_along(-1)?)?]
        }
        "unfold" => {
            let window = call.integer("size")?;
            vec![fits(&window, at(&call.input()?, node.number("dimension")?)?)?]
        }
        op if EXTREMES.contains(&op) => vec![all_at_least(&call.sizes_in_dims()?, 1)?],
        // A size of -1 cannot be inferred beside one of 0.
        "view" | "reshape" | "_unsafe_view" | "unflatten" if node.argument("dtype").is_none() => {
            let stated = node.inputs.last()?.arg.numbers()?;
            let Some(inferred) = stated.iter().position(|size| *size == Some(-1)) else { return Some(Vec::new()) };
            let output = call.output()?;
            let first = if call.op == "unflatten" { axis(call.dim(0)?, call.input()?.len())? } else { 0 };
            let others = output.iter().skip(first).take(stated.len()).enumerate().filter(|(dim, _)| *dim != inferred);
            vec![Condition::try_all(others.map(|(_, size)| Condition::is(size, 0).map(|is_empty| !is_empty))).ok()?]
        }
        "arange" => match (call.integer_or("start", 0), call.integer("end"), call.integer_or("step", 1)) {
            (Some(start), Some(end), Some(step)) => {
                let rises = at_least(&step, 1)?;
                let falls = at_least(&step.neg(), 1)?;
                vec![rises.and(fits(&start, &end)?).or(falls.and(fits(&end, &start)?))]
            }
            _ => Vec::new(),
        },
        "gather" | "scatter" | "scatter_add" | "scatter_reduce" => {
            let table = call.input()?;
            let index = call.shape(node.tensor("index")?)?;
            let dim = axis(call.dim(0)?, table.len().max(1))?;
            let source = match node.tensor("src") {
                Some(source) => call.shape(source)?,
                None => Vec::new(),
            };
            let others = index.iter().zip(&table).enumerate().filter(|(axis, _)| *axis != dim).map(|(_, pair)| pair);
            let all_fit: Vec<_> =
                others.chain(index.iter().zip(&source)).map(|(a, b)| fits(a, b)).collect::<Option<_>>()?;
            vec![(!all_at_least(&index, 1)?).or(Condition::all(all_fit))]
        }
        // A window must fit at least once. The first two dimensions are the batch and the channels.
        op if ["conv", "max_pool", "avg_pool"].iter().any(|family| op.starts_with(family)) && !is_transposed(call) => {
            let mut conditions = vec![all_at_least(call.output()?.get(2..).unwrap_or_default(), 1)?];
            // Unlike the others, the kernel of `avg_pool3d` needs the window to fit without the padding.
            if op == "avg_pool3d" {
                let sizes = call.input()?;
                let kernel = call.integers()?;
                for (size, window) in sizes.iter().rev().zip(kernel.iter().rev().cycle()).take(3) {
                    conditions.push(fits(window, size)?);
                }
            }
            conditions
        }
        _ => match pad_mode(call) {
            Some(mode @ ("reflect" | "circular")) => {
                let sizes = call.input()?;
                let spare = Size::from(i64::from(mode == "reflect"));
                let sides = sizes.iter().rev().flat_map(|size| [size, size]).zip(call.integers()?);
                sides.map(|(size, pad)| fits(&cx.add(&pad, &spare).ok()?, size)).collect::<Option<_>>()?
            }
            _ => Vec::new(),
        },
    })
}

/// Some kernels of a transposed convolution give an empty result where others fail.
fn is_transposed(call: &Call) -> bool {
    call.op.starts_with("conv_transpose") || call.node.flag("transposed") == Some(true)
}

/// The conditions under which the results have the shapes that the file states.
fn assumptions(call: &Call, domain: Domain) -> Option<Vec<Condition>> {
    let cx = call.cx;
    let node = call.node;
    let equal = |a: &Size, b: &Size| Condition::equal(a, b).ok();
    Some(match call.op {
        _ if domain == Domain::Pointwise => broadcasts(call, node.tensors_read())?,
        "broadcast_tensors" => broadcasts(call, node.tensors_read())?,
        "expand" | "expand_as" | "broadcast_to" => broadcasts(call, node.tensors_read().take(1))?,
        "view" | "reshape" | "_unsafe_view" | "unflatten" | "view_as" | "reshape_as" => match node.argument("dtype") {
            Some(_) => vec![as_traced(call.input()?.iter())?],
            None => vec![equal(&cx.product(&call.input()?).ok()?, &cx.product(&call.output()?).ok()?)?],
        },
        "squeeze" => {
            let mut sizes = call.sizes_in_dims()?;
            let dropped = call.input()?.len().checked_sub(call.output()?.len())?;
            let is_one = |size: &Size| Condition::is(size, 1).is_ok_and(|is_one| cx.proves(&is_one).unwrap_or(false));
            let count = sizes.len();
            sizes.retain(|size| !is_one(size));
            let kept = sizes.iter().map(|size| Some(!equal(size, &Size::ONE)?));
            kept.chain([Some((count - sizes.len() == dropped).into())]).collect::<Option<_>>()?
        }
        "diff" => {
            let dim = call.dim(-1)?;
            let add_length = |total: Size, tensor| cx.add(&total, at(&call.shape(tensor)?, dim)?).ok();
            let joined = node.tensors_read().try_fold(Size::ZERO, add_length)?;
            vec![equal(&cx.sub(&joined, &call.integer_or("n", 1)?).ok()?, at(&call.output()?, dim)?)?]
        }
        "slice" if call.slices_everything() => Vec::new(),
        "slice" => slice_has_length(call, at(&call.output()?, call.dim(0)?)?)?,
        "slice_scatter" => slice_has_length(call, at(&call.shape(node.tensor("src")?)?, call.dim(0)?)?)?,
        // Tracing fixes the number of pieces, so the sizes must give exactly that many.
        "chunk" | "split" | "split_with_sizes" | "unbind" | "unsafe_chunk" | "unsafe_split" => {
            let size = call.size_along(0)?;
            let dim = call.dim(0)?;
            if call.op == "unbind" {
                return Some(vec![equal(&size, &Size::count(node.tensors_written().count()))?]);
            }
            let piece = |tensor| at(&call.shape(tensor)?, dim).cloned();
            let pieces: Vec<_> = node.tensors_written().map(piece).collect::<Option<_>>()?;
            let total = pieces.iter().try_fold(Size::ZERO, |total, piece| cx.add(&total, piece).ok())?;
            let is_listed = call.integers().is_some() || size.as_int() == Some(0);
            let last_is_short = Condition::at_least(pieces.first()?, pieces.last()?).ok()?;
            let are_even = if is_listed { true.into() } else { all_at_least(&pieces, 1)?.and(last_is_short) };
            vec![equal(&total, &size)?, are_even]
        }
        _ => Vec::new(),
    })
}

/// The conditions that each tensor broadcasts to the result's shape.
fn broadcasts<'t>(call: &Call, tensors: impl Iterator<Item = &'t str>) -> Option<Vec<Condition>> {
    let output = call.output()?;
    let mut conditions = Vec::new();
    for tensor in tensors {
        for (size, whole) in call.shape(tensor)?.iter().rev().zip(output.iter().rev()) {
            conditions.push(operands::stretches_to(size, whole)?);
        }
    }
    Some(conditions)
}

/// The conditions that the node's slice has this length, and that each end counts from the side that it does at large
/// sizes.
fn slice_has_length(call: &Call, length: &Size) -> Option<Vec<Condition>> {
    let cx = call.cx;
    let size = call.size_along(0)?;
    let step = call.integer_or("step", 1)?;
    let mut conditions = vec![at_least(&step, 1)?];
    for index in [call.integer_or("start", 0)?, call.integer_or("end", 0)?] {
        let from_start = at_least(&index, 0)?;
        conditions.push(if call.counts_from_end(&index) { !from_start } else { from_start });
    }
    let span = cx.sub(&call.slice_bound("end", &size)?, &call.slice_bound("start", &size)?).ok()?;
    conditions.push(Condition::equal(&cx.ceiling(&cx.max(&span, &Size::ZERO).ok()?, &step).ok()?, length).ok()?);
    Some(conditions)
}

/// The uses of an op that its entry in `ops` does not cover, and which may therefore fail.
fn doubts(call: &Call) -> Option<Vec<Demand>> {
    let node = call.node;
    let mut doubts = Vec::new();
    let mut doubt = |cause, unless| doubts.push(Demand::Doubt(cause, unless));
    let traced = || as_traced(call.dynamic_sizes(node.tensors_read().chain(node.tensors_written()))?.iter());
    match call.op {
        "arange" if ["start", "end", "step"].iter().any(|name| call.integer_or(name, 0).is_none()) => {
            doubt(UNTRACED, traced()?);
        }
        "batch_norm" if node.flag("training") != Some(false) => doubt(UNTRACED, traced()?),
        "_assert_tensor_metadata" if node.argument("size").or(node.argument("stride")).is_some() => {
            doubt(UNTRACED, traced()?);
        }
        "searchsorted" if node.argument("sorter").is_some() => doubt("its sorter is not followed", false.into()),
        "repeat_interleave" if node.tensor("repeats").and(node.argument("output_size")).is_some() => {
            doubt("its repeats may not add up to its output_size", false.into());
        }
        "stft" => {
            let length = call.input()?.last()?.clone();
            doubt(
                "its signal may be shorter than a frame",
                Condition::at_least(&length, &call.integer("n_fft")?).ok()?,
            );
        }
        _ if pad_mode(call).is_some() => {
            let sizes = call.input()?;
            let pads = call.integers()?;
            for (size, sides) in sizes.iter().rev().zip(pads.chunks(2)) {
                let cuts = sides.iter().filter(|pad| !proves_at_least(call.cx, pad, 0));
                let cuts: Vec<_> = cuts.map(|pad| call.cx.min(pad, &Size::ZERO).ok()).collect::<Option<_>>()?;
                if !cuts.is_empty() {
                    let left = cuts.iter().try_fold(size.clone(), |left, cut| call.cx.add(&left, cut).ok())?;
                    let is_plain = pad_mode(call) == Some("constant");
                    let unless = if is_plain { at_least(&left, 1)? } else { all_at_least(sides, 0)? };
                    doubt("its negative padding may cut off too much", unless);
                }
            }
        }
        _ => {}
    }
    if writes_in_place(node) {
        let target = call.meta(node.tensors_read().next()?)?;
        let is_repeated = |(size, stride): (&SymInt, &SymInt)| stride.number() == Some(0) && size.number() != Some(1);
        if target.sizes.iter().zip(&target.strides).any(is_repeated) {
            doubt("it writes to a tensor whose elements overlap", false.into());
        }
    }
    Some(doubts)
}
