//! What ops ask of their sizes and tracing leaves no guard for. It takes each size to be 2 or more, and sees no index.

use std::collections::HashMap;

use super::aliasing::{keeps_elements, writes_in_place};
use super::schema::{Graph, Node};
use super::symbols::Symbols;
use crate::engine::{Condition, Context, Dtype, Size};

/// Reductions that have no value over no elements.
const EXTREMES: &[&str] = &["amax", "amin", "aminmax", "argmax", "argmin", "max", "min"];

pub(super) enum Demand {
    /// The op fails without it.
    Required(Condition),
    /// Without it the op runs, and its result has another shape than the one that was traced.
    Assumed(Condition),
}

/// Reads one graph's nodes, in their order.
pub(super) struct Demands<'s, 'a> {
    graph: &'a Graph,
    symbols: &'s Symbols<'a>,
    cx: &'s Context<'a>,
    /// One more than the greatest element of each tensor of positions, which `arange` began.
    position_ends: HashMap<&'a str, Size>,
}

impl<'s, 'a> Demands<'s, 'a> {
    pub(super) fn new(graph: &'a Graph, symbols: &'s Symbols<'a>, cx: &'s Context<'a>) -> Self {
        Self { graph, symbols, cx, position_ends: HashMap::new() }
    }

    pub(super) fn of(&mut self, node: &'a Node) -> Vec<Demand> {
        self.cx.budget.start_question();
        let limits = self.limits(node).or_else(|| self.lookups(node)).unwrap_or_default();
        let required = limits.iter().filter_map(|(size, least)| Condition::at_least(size, least).ok());
        let demands = required.map(Demand::Required).chain(self.form(node).map(Demand::Assumed)).collect();
        if writes_in_place(node) {
            self.position_ends.clear();
        } else if let Some((name, end)) = node.tensors_written().next().zip(self.position_end(node)) {
            self.position_ends.insert(name, end);
        }
        demands
    }

    fn shape(&self, tensor: Option<&str>) -> Option<Vec<Size>> {
        self.symbols.shape(self.cx, self.graph.tensor_values.get(tensor?)?)
    }

    /// An argument that is an integer, fixed or not.
    fn integer(&self, node: &Node, name: &str) -> Option<Size> {
        let argument = node.argument(name)?;
        let named = || self.symbols.size(self.cx, self.graph.sym_int_values.get(argument.integer_name()?)?);
        argument.as_int.map(Size::from).or_else(named)
    }

    /// Sizes, each with the least at which the op runs.
    fn limits(&self, node: &Node) -> Option<Vec<(Size, Size)>> {
        let (input, output) = (|| self.shape(node.tensors_read().next()), || self.shape(node.tensors_written().next()));
        let along = |default| Some(at(&input()?, node.number("dim").or(default)?)?.clone());
        let nonempty = |sizes: Vec<Size>| Some(sizes.into_iter().map(|size| (size, Size::ONE)).collect());
        match node.op() {
            "select" => {
                let index = node.number("index")?;
                Some(vec![(along(None)?, if index < 0 { index.checked_neg()? } else { index.checked_add(1)? }.into())])
            }
            "narrow" => {
                let (start, length) = (node.number("start")?, self.integer(node, "length")?);
                let least = if start < 0 { start.checked_neg()?.into() } else { length.add(&start.into()).ok()? };
                Some(vec![(along(None)?, least)])
            }
            "topk" | "kthvalue" => Some(vec![(along(Some(-1))?, self.integer(node, "k")?)]),
            "unfold" => Some(vec![(at(&input()?, node.number("dimension")?)?.clone(), self.integer(node, "size")?)]),
            op if EXTREMES.contains(&op) && node.tensors_read().count() == 1 => nonempty(in_dims(input()?, node)?),
            // A size of -1 cannot be inferred beside one of 0.
            "view" | "reshape" | "_unsafe_view" => {
                let (stated, mut sizes) = (node.inputs.get(1)?.arg.numbers()?, output()?);
                let inferred = stated.iter().position(|size| *size == Some(-1)).filter(|&dim| dim < sizes.len())?;
                sizes.remove(inferred);
                nonempty(sizes)
            }
            op if op.starts_with("reflection_pad") || (op == "pad" && node.text("mode") == Some("reflect")) => {
                let (pads, sizes) = (node.inputs.get(1)?.arg.numbers()?, input()?);
                let sides = sizes.iter().rev().flat_map(|size| [size, size]).zip(pads);
                Some(sides.filter_map(|(size, pad)| Some((size.clone(), pad?.checked_add(1)?.into()))).collect())
            }
            // A window must fit at least once. The first two dimensions are the batch and the channels.
            op if ["conv", "max_pool", "avg_pool"].iter().any(|family| op.starts_with(family)) => {
                nonempty(output()?.into_iter().skip(2).collect())
            }
            _ => None,
        }
    }

    /// The sizes of a table that positions index, each with the rows that they reach.
    fn lookups(&self, node: &Node) -> Option<Vec<(Size, Size)>> {
        let (first, indices) = match node.op() {
            "embedding" => (0, vec![node.argument("indices")?.tensor()]),
            "index_select" | "gather" => (node.number("dim")?, vec![node.argument("index")?.tensor()]),
            "index" => (0, node.argument("indices")?.places()),
            _ => return None,
        };
        // A mask stands for as many dimensions as it has.
        let is_mask = |name: &str| {
            self.graph
                .tensor_values
                .get(name)
                .is_none_or(|mask| matches!(mask.dtype(), Some(Dtype::Bool | Dtype::Uint8)))
        };
        let table = self.shape(node.tensors_read().next())?;
        let reach = |(place, index): (usize, Option<&str>)| {
            Some((at(&table, first.checked_add(place as i64)?)?.clone(), self.position_ends.get(index?)?.clone()))
        };
        Some(
            indices.into_iter().take_while(|index| !index.is_some_and(is_mask)).enumerate().filter_map(reach).collect(),
        )
    }

    fn position_end(&self, node: &Node) -> Option<Size> {
        let source = || self.position_ends.get(node.tensors_read().next()?);
        let is_one = |name| node.argument(name).is_none_or(|argument| argument.as_int == Some(1));
        match node.op() {
            "arange" if is_one("step") => self.integer(node, "end"),
            "add" if is_one("alpha") => source()?.add(&self.integer(node, "other")?).ok(),
            _ => source().filter(|_| keeps_elements(self.graph, node)).cloned(),
        }
    }

    /// What the result's shape hangs on.
    fn form(&self, node: &Node) -> Option<Condition> {
        let (input, output) = (|| self.shape(node.tensors_read().next()), || self.shape(node.tensors_written().next()));
        match node.op() {
            "squeeze" => {
                let kept = in_dims(input()?, node)?.into_iter().filter(|size| size.as_int().is_none());
                Condition::try_all(kept.map(|size| Condition::is(&size, 1).map(|is_one| !is_one))).ok()
            }
            "slice" => {
                let dim = node.number("dim").unwrap_or(0);
                let size = at(&input()?, dim).filter(|size| size.as_int().is_none())?.clone();
                Condition::equal(&self.slice_length(node, &size)?, at(&output()?, dim)?).ok()
            }
            _ => None,
        }
    }

    /// As Python clamps it. `None` if a bound varies, since tracing guards those.
    fn slice_length(&self, node: &Node, size: &Size) -> Option<Size> {
        let bound = |name, default: &Size| match node.argument(name) {
            Some(argument) if argument.as_sym_int.is_some() => None,
            argument => match argument.and_then(|argument| argument.as_int) {
                Some(i64::MAX) => Some(size.clone()),
                None => Some(default.clone()),
                Some(index @ 0..) => self.cx.min(&index.into(), size).ok(),
                Some(index) => self.cx.max(&size.add(&index.into()).ok()?, &Size::ZERO).ok(),
            },
        };
        let span = self.cx.max(&bound("end", size)?.sub(&bound("start", &Size::ZERO)?).ok()?, &Size::ZERO).ok()?;
        let step = if node.argument("step").is_some() { node.number("step").filter(|&step| step > 0)? } else { 1 };
        self.cx.prover().floor_div(&span.add(&(step - 1).into()).ok()?, &step.into()).ok()
    }
}

fn at(sizes: &[Size], dim: i64) -> Option<&Size> {
    sizes.get(dim.checked_rem_euclid(sizes.len() as i64)? as usize)
}

/// The sizes in the node's `dim`, which may be one or a list, or all of them if it names none.
fn in_dims(sizes: Vec<Size>, node: &Node) -> Option<Vec<Size>> {
    let stated = node.argument("dim").and_then(|dim| dim.as_int.map(|dim| vec![Some(dim)]).or_else(|| dim.numbers()));
    match stated.filter(|dims| !dims.is_empty() || node.op() == "squeeze") {
        Some(dims) => dims.into_iter().map(|dim| at(&sizes, dim?).cloned()).collect(),
        None => Some(sizes),
    }
}
