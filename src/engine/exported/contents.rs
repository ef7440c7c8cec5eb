//! What is known of the elements of each op's results. An op with no rule here may give any elements.

use std::rc::Rc;

use super::call::{Call, axis, proves_at_least};
use super::pointwise::{apply, at_places, cast, integer, real};
use super::schema::Argument;
use super::values::{Provisos, Share, Step, Values};
use crate::engine::graph::ranges::{Span, axis_bit, greater};
use crate::engine::{Dtype, Size};

/// Ops whose first result has some of their first tensor's elements.
#[rustfmt::skip]
const PICKING: &[&str] = &[
    "_unique2", "_unsafe_index", "amax", "amin", "cummax", "cummin", "diagonal", "embedding", "gather", "index",
    "index_select", "kthvalue", "masked_select", "max", "median", "min", "take", "take_along_dim", "topk", "unfold",
    "unique_consecutive", "unique_dim",
];
/// Ops whose every result has some of their first tensor's elements.
const SPLITTING: &[&str] = &["aminmax", "chunk", "split", "split_with_sizes", "unbind", "unsafe_chunk", "unsafe_split"];
/// Ops whose second result has indices along `dim`.
const RANKING: &[&str] = &["cummax", "cummin", "kthvalue", "max", "median", "min", "sort", "topk"];

type Shared<'a> = Rc<Values<'a>>;

pub(super) struct Contents<'c, 's, 'a> {
    pub(super) call: &'c Call<'s, 'a>,
    /// A tensor's elements before the node runs.
    pub(super) read: &'c dyn Fn(&str) -> Option<Shared<'a>>,
}

impl<'a> Contents<'_, '_, 'a> {
    /// The values of the node's result at this place, which has this dtype.
    pub(super) fn of(&self, place: usize, dtype: Dtype) -> Option<Shared<'a>> {
        let call = self.call;
        let op = self.call.op;
        let values = match (op, place) {
            (_, 1) if RANKING.contains(&op) => self.indices_into(&call.size_along(-1)?)?,
            ("nonzero_numpy", _) => self.indices_into(call.input()?.get(place)?)?,
            _ if SPLITTING.contains(&op) || (place == 0 && PICKING.contains(&op)) => Rc::new(self.first()?.some()),
            (_, 1..) => return None,
            _ => self
                .arithmetic(dtype)
                .or_else(|| self.rearranged())
                .or_else(|| self.mixed(dtype))
                .or_else(|| self.made(dtype))?,
        };
        Some(cast(call.cx, values, dtype))
    }

    fn first(&self) -> Option<Shared<'a>> {
        (self.read)(self.call.node.tensors_read().next()?)
    }

    /// The values of an argument that is a tensor or a number.
    pub(super) fn operand(&self, argument: &'a Argument) -> Option<Shared<'a>> {
        let number =
            || self.call.integer_in(argument).or(argument.as_bool.map(|flag| i64::from(flag).into())).map(integer);
        match argument.tensor() {
            Some(tensor) => (self.read)(tensor),
            None => number().or_else(|| Some(real(argument.as_float.as_ref()?.as_f64()?))),
        }
    }

    /// The argument of this name, converted to the dtype and broadcast to the result's shape.
    fn named(&self, name: &str, dtype: Dtype) -> Option<Shared<'a>> {
        let call = self.call;
        let argument = self.call.node.argument(name)?;
        let mut values = self.operand(argument)?;
        if let Some((tensor, span)) =
            argument.tensor().zip(values.span.as_ref()).filter(|(_, span)| span.step.is_some())
        {
            let broadcast = span.broadcast(&call.shape(tensor)?, &call.output()?);
            if broadcast.step.is_none() {
                values = Rc::new(values.moved(Share::AllUnlessEmpty, |_| broadcast));
            }
        }
        Some(cast(call.cx, values, dtype))
    }

    fn within(&self, dtype: Dtype, span: Span, provisos: &Provisos<'a>) -> Option<Shared<'a>> {
        Values::of_span(self.call.cx, dtype, span, provisos).map(Rc::new)
    }

    /// Indices into a dimension of this size.
    fn indices_into(&self, size: &Size) -> Option<Shared<'a>> {
        let last = self.call.cx.sub(size, &Size::ONE).ok()?;
        self.within(Dtype::Int64, Span::between(Size::ZERO, last), &Provisos::none())
    }

    fn arithmetic(&self, dtype: Dtype) -> Option<Shared<'a>> {
        let cx = self.call.cx;
        let node = self.call.node;
        let own = || self.named("self", dtype);
        let unary = |step| Some(apply(cx, step, dtype, vec![own()?]));
        let binary = |step, a, b| apply(cx, step, dtype, vec![a, b]);
        let with_other = |step| Some(binary(step, own()?, self.named("other", dtype)?));
        let scaled = |name| match node.argument("alpha") {
            Some(_) => Some(binary(Step::Multiply, self.named(name, dtype)?, self.named("alpha", dtype)?)),
            None => self.named(name, dtype),
        };
        let negated = |values| apply(cx, Step::Negate, dtype, vec![values]);
        let compared = |step, [left, right]: [&str; 2]| {
            let left = self.operand(node.argument(left)?)?;
            let right = self.operand(node.argument(right)?)?;
            // A narrower dtype would wrap the other side before it compares.
            let is_plain = [&left, &right].iter().all(|side| side.dtype == Some(Dtype::Int64)) && dtype == Dtype::Bool;
            is_plain.then(|| binary(step, left, right))
        };
        match self.call.op {
            "to" | "_to_copy" | "type_as" | "clone" | "contiguous" | "alias" | "detach" | "lift_fresh" | "positive" => {
                self.first()
            }
            "neg" | "negative" => unary(Step::Negate),
            "abs" | "absolute" => unary(Step::Absolute),
            "sign" | "sgn" => unary(Step::Sign),
            "log" => unary(Step::Log),
            "sqrt" => unary(Step::Sqrt),
            "floor" | "ceil" | "trunc" | "round" if node.argument("decimals").is_none() => unary(Step::Round),
            "relu" => Some(binary(Step::Maximum, own()?, cast(cx, integer(Size::ZERO), dtype))),
            "add" => Some(binary(Step::Add, own()?, scaled("other")?)),
            "sub" | "subtract" => Some(binary(Step::Add, own()?, negated(scaled("other")?))),
            "rsub" => Some(binary(Step::Add, self.named("other", dtype)?, negated(scaled("self")?))),
            "mul" | "multiply" => with_other(Step::Multiply),
            "minimum" => with_other(Step::Minimum),
            "maximum" => with_other(Step::Maximum),
            "floor_divide" => with_other(Step::FloorDivide),
            "remainder" => with_other(Step::Remainder),
            "fmod" => with_other(Step::Fmod),
            "bitwise_and" | "__and__" | "__iand__" => with_other(Step::BitAnd),
            "div" | "divide" | "true_divide" => with_other(match node.text("rounding_mode") {
                Some("floor") => Step::FloorDivide,
                Some(_) => Step::TruncDivide,
                None => Step::Divide,
            }),
            "clamp" | "clip" | "clamp_min" | "clamp_max" => {
                let limits = [("min", Step::Maximum), ("max", Step::Minimum)].into_iter();
                let mut stated = limits.filter(|(name, _)| node.argument(name).is_some());
                stated.try_fold(own()?, |values, (name, step)| Some(binary(step, values, self.named(name, dtype)?)))
            }
            "lt" => compared(Step::Less, ["self", "other"]),
            "le" => compared(Step::LessOrEqual, ["self", "other"]),
            "gt" => compared(Step::Less, ["other", "self"]),
            "ge" => compared(Step::LessOrEqual, ["other", "self"]),
            op @ ("where" | "masked_fill") => {
                let [choice, yes, no] =
                    if op == "where" { ["condition", "self", "other"] } else { ["mask", "value", "self"] };
                let choice = self.operand(node.argument(choice)?)?;
                let side = |name, outcome| Some(at_places(cx, &self.named(name, dtype)?, &choice, outcome));
                side(yes, true)?.either(cx, &*side(no, false)?).map(Rc::new)
            }
            _ => None,
        }
    }

    /// The result of an op that only moves its first tensor's elements.
    fn rearranged(&self) -> Option<Shared<'a>> {
        let call = self.call;
        let node = self.call.node;
        let values = self.first()?;
        let shapes = || call.input().zip(call.output());
        Some(Rc::new(match call.op {
            "view" | "reshape" | "_unsafe_view" | "view_as" | "reshape_as" | "flatten" | "unflatten" | "ravel"
            | "squeeze" | "unsqueeze"
                if node.argument("dtype").is_none() =>
            {
                let (from, to) = shapes()?;
                values.moved(Share::All, |span| span.reshaped(&from, &to))
            }
            "expand" | "expand_as" | "broadcast_to" => {
                let (from, to) = shapes()?;
                values.moved(Share::AllUnlessEmpty, |span| span.broadcast(&from, &to))
            }
            "permute" | "transpose" | "t" => {
                let order = self.order()?;
                values.moved(Share::All, |span| span.permuted(&order))
            }
            "flip" | "roll" | "sort" | "mT" | "numpy_T" | "movedim" | "moveaxis" | "swapaxes" | "swapdims" => {
                values.moved(Share::All, Span::shuffled)
            }
            "repeat" | "tile" => values.moved(Share::AllUnlessEmpty, Span::shuffled),
            "repeat_interleave" if node.tensor("self").is_some() => values.some(),
            "slice" if call.slices_everything() => return Some(values),
            "slice" | "narrow" | "select" => {
                let part = values.span.as_ref().and_then(|span| self.part_of(span));
                values.moved(Share::Some, |span| part.unwrap_or_else(|| span.loosened()))
            }
            _ => return None,
        }))
    }

    /// The old axis of each new one.
    fn order(&self) -> Option<Vec<usize>> {
        let node = self.call.node;
        let rank = self.call.input()?.len();
        if let Some(dims) = node.argument("dims") {
            let dims = dims.as_ints.as_ref().filter(|dims| dims.len() == rank)?;
            return dims.iter().map(|&dim| axis(dim, rank)).collect();
        }
        let mut order: Vec<_> = (0..rank).collect();
        order.swap(axis(node.number("dim0").unwrap_or(0), rank)?, axis(node.number("dim1").unwrap_or(-1), rank)?);
        Some(order)
    }

    /// The span of a slice or a selection, where its ends are still known.
    fn part_of(&self, span: &Span) -> Option<Span> {
        let call = self.call;
        let cx = self.call.cx;
        let shape = self.call.input()?;
        let dim = axis(call.dim(0)?, shape.len())?;
        let size = &shape[dim];
        let bit = axis_bit(dim, shape.len());
        if span.axes & bit == 0 {
            let mut without = shape.clone();
            without[dim] = Size::ONE;
            return Some(if call.op == "select" { span.reshaped(&without, &call.output()?) } else { span.clone() });
        }
        let (first, step) = span.as_ramp()?;
        let place = |name| match call.integer(name)? {
            index if proves_at_least(cx, &index, 0) => Some(index),
            index if proves_at_least(cx, &index.neg(), 1) => cx.add(size, &index).ok(),
            _ => None,
        };
        let (start, count) = match call.op {
            "select" => (place("index")?, Size::ONE),
            "narrow" => (place("start")?, call.integer("length")?),
            _ => (call.slice_bound("start", size)?, call.output()?.get(dim)?.clone()),
        };
        let first = cx.add(first, &cx.mul(&start, &step.into()).ok()?).ok()?;
        Span::ramp(cx, first, step.checked_mul(call.integer_or("step", 1)?.as_int()?)?, &count, bit).ok()
    }

    /// The result of an op that takes each element from one of several arguments.
    fn mixed(&self, dtype: Dtype) -> Option<Shared<'a>> {
        let call = self.call;
        let cx = self.call.cx;
        let node = self.call.node;
        let whole = |name| Some(cast(cx, self.operand(node.argument(name)?)?, dtype));
        let zero = || cast(cx, integer(Size::ZERO), dtype);
        let written = match call.op {
            "cat" | "concat" | "concatenate" | "stack" => {
                let mut parts = node.tensors_read().map(|tensor| Some(cast(cx, (self.read)(tensor)?, dtype)));
                let first = parts.next()??.moved(Share::All, Span::loosened);
                let join = |all: Values<'a>, part: Option<Shared<'a>>| {
                    let part = part?;
                    Some(Values { sources: all.sources_with(cx, &part, Share::All), ..all.either(cx, &part)? })
                };
                // A part that was broadcast from an input may be empty while the result is not, so the result is only
                // sure to have some of the input's elements.
                let mut all = parts.try_fold(first, join)?;
                for source in all.sources.iter_mut().flat_map(|sources| &mut sources.inputs) {
                    source.share = if source.share == Share::All { Share::All } else { Share::Some };
                }
                return Some(Rc::new(all));
            }
            "copy" => return Some(Rc::new(whole("src")?.moved(Share::AllUnlessEmpty, Span::shuffled))),
            "pad" | "constant_pad_nd" => match node.argument("value") {
                Some(_) => whole("value")?,
                None => zero(),
            },
            "tril" | "triu" => zero(),
            "slice_scatter" | "select_scatter" => whole("src")?,
            "scatter" if node.argument("reduce").is_none() => whole("src").or_else(|| whole("value"))?,
            "index_put" if node.flag("accumulate") != Some(true) => whole("values")?,
            "index_copy" => whole("source")?,
            "index_fill" => whole("value")?,
            _ => return None,
        };
        self.first()?.either(cx, &written).map(Rc::new)
    }

    /// The result of an op that makes new numbers.
    fn made(&self, dtype: Dtype) -> Option<Shared<'a>> {
        let call = self.call;
        let cx = self.call.cx;
        let node = self.call.node;
        let filled = |name| Some(Rc::new(self.operand(node.argument(name)?)?.some()));
        match call.op {
            "zeros" | "zeros_like" | "new_zeros" | "zero" => Some(integer(Size::ZERO)),
            "ones" | "ones_like" | "new_ones" => Some(integer(Size::ONE)),
            "full" | "full_like" | "new_full" => filled("fill_value"),
            "fill" => filled("value"),
            "scalar_tensor" => filled("s"),
            "arange" => {
                let start = call.integer_or("start", 0)?;
                let step = call.integer_or("step", 1)?.as_int()?;
                let ramp = Span::ramp(cx, start, step, call.output()?.first()?, axis_bit(0, 1)).ok()?;
                self.within(Dtype::Int64, ramp, &Provisos::none())
            }
            "eye" | "one_hot" => self.indices_into(&2.into()),
            "randperm" => self.indices_into(&call.integer("n")?),
            "argsort" => self.indices_into(&call.size_along(-1)?),
            "argmax" | "argmin" => self.indices_into(&cx.product(&call.sizes_in_dims()?).ok()?),
            "nonzero" | "argwhere" => self
                .indices_into(&call.input()?.iter().try_fold(Size::ZERO, |most, size| greater(cx, &most, size)).ok()?),
            "bucketize" | "searchsorted" => {
                let edges = call.shape(node.tensor("boundaries").or(node.tensor("sorted_sequence"))?)?;
                self.indices_into(&cx.add(edges.last()?, &Size::ONE).ok()?)
            }
            "repeat_interleave" => self.indices_into(call.input()?.first()?),
            "count_nonzero" => self.indices_into(&cx.add(&cx.product(&call.sizes_in_dims()?).ok()?, &Size::ONE).ok()?),
            "sum" | "cumsum" => self.total(dtype),
            _ => None,
        }
    }

    /// The result of `sum` or `cumsum`. An unbounded input that is added up is supposed to be a mask.
    fn total(&self, dtype: Dtype) -> Option<Shared<'a>> {
        let call = self.call;
        let cx = self.call.cx;
        let terms = cast(cx, self.first()?, dtype);
        let terms = if terms.is_bounded() { Values::clone(&terms) } else { terms.as_mask(cx)? };
        let span = terms.span.as_ref()?.loosened();
        let count = cx.product(&call.sizes_in_dims()?).ok()?;
        let of_all_terms = || span.mapped(|end| cx.mul(end, &count)).ok();
        let total = match span.as_uniform().and_then(Size::as_int).filter(|&term| term != 0) {
            _ if call.op == "sum" => of_all_terms()?,
            Some(term) => {
                let rank = call.input()?.len();
                Span::ramp(cx, term.into(), term, &count, axis_bit(axis(call.dim(0)?, rank)?, rank)).ok()?
            }
            None if span.is_nonnegative(cx).ok()? => Span::between(span.least.clone(), of_all_terms()?.greatest),
            None => span.hull(cx, &of_all_terms()?).ok()?,
        };
        self.within(dtype, total, &terms.provisos).filter(|_| dtype != Dtype::Bool)
    }
}
