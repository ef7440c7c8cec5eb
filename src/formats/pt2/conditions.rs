//! What the loaded module checks before and while it runs, and what bounds the sizes that depend on data.

use std::collections::{BTreeSet, HashMap};

use super::aliasing::{keeps_elements, writes_in_place};
use super::arguments::Arguments;
use super::demands::{Demand, Demands};
use super::expression;
use super::schema::{Graph, Node, Program};
use super::symbols::Symbols;
use crate::engine::{Condition, Context, Error, Finding, Name, Site, Size, ValueRange};
use crate::formats::error::Problem;

/// Ops that pick some of their first argument's elements.
const SELECTING: &[&str] =
    &["_unique2", "argwhere", "index", "masked_select", "nonzero", "unique_consecutive", "unique_dim"];

/// The conditions on the inputs' sizes, and the text of each guard that could not be read.
pub(super) fn findings<'a>(
    program: &'a Program,
    symbols: &Symbols<'a>,
    reading: &Context<'a>,
    input_symbols: &BTreeSet<Name>,
) -> Result<(Vec<Finding>, Vec<&'a str>), Problem> {
    let (graph, arguments) = (&program.graph_module.graph, Arguments::of(&program.graph_module));
    let by_label = |label: &str| symbols.by_label(label);
    let by_source = |source: &str| match arguments.find(source)? {
        (input, Some(dim)) => symbols.size(reading, graph.tensor_values.get(input.tensor()?)?.sizes.get(dim)?),
        (input, None) => symbols.size(reading, graph.sym_int_values.get(input.integer_name()?)?),
    };
    let (mut cx, mut unread) = (symbols.context(reading.budget), Vec::new());
    cx.find_conditions();
    let mut note = |site: Site<'a>, text: &'a str, demand: Option<Demand>| {
        reading.budget.start_question();
        cx.site = site;
        match demand {
            // A condition on data is no ground for refusing a request.
            Some(Demand::Required(condition) | Demand::Assumed(condition))
                if !condition.symbols().is_subset(input_symbols) =>
            {
                Ok(())
            }
            Some(Demand::Required(condition)) => {
                cx.require(condition, || Error::argument(format!("no sizes meet {text}")))
            }
            Some(Demand::Assumed(condition)) => cx.assume(condition).map(drop),
            None => {
                unread.push(text);
                Ok(())
            }
        }
    };
    let mut require = |site, text, condition: Option<Condition>| note(site, text, condition.map(Demand::Required));
    let guard = Site { op: "a guard", ..Site::default() };
    // A derived size, such as `2*s0`, has a range of its own.
    for (text, range) in program.range_constraints.iter().filter(|(text, _)| text.contains(['+', '-', '*'])) {
        let least = range.min_val.filter(|&min| min > 2).map(|min| format!("{text} >= {min}"));
        for limit in least.into_iter().chain(range.max_val.map(|max| format!("{text} <= {max}"))) {
            require(guard, text, expression::condition(reading, &limit, &by_label))?;
        }
    }
    // Later guards tend to imply earlier ones, and are the plainer to read.
    for text in program.guards_code.iter().rev() {
        require(guard, text, expression::condition(reading, text, &by_source))?;
    }
    for node in graph.nodes.iter().filter(|node| node.op() == "_assert_scalar") {
        // One that cannot be read is about a number in the data, which is no size and so has no symbol.
        if let Some(text) = asserted(graph, node)
            && let Some(condition) = expression::condition(reading, text, &by_label)
        {
            let site = Site { op: "an assertion", node: node.name.as_deref().unwrap_or_default(), line: 0 };
            require(site, text, Some(condition))?;
        }
    }
    each_demand(graph, symbols, reading, &mut |node, demand| {
        note(
            Site { op: node.op(), node: node.name.as_deref().unwrap_or_default(), line: 0 },
            &node.target,
            Some(demand),
        )
    })?;
    reading.budget.start_question();
    Ok((cx.findings()?, unread))
}

/// Of the nodes that always run. Those under `no_grad` or `autocast` are in a subgraph, as a branch's are.
fn each_demand<'a>(
    graph: &'a Graph,
    symbols: &Symbols<'a>,
    cx: &Context<'a>,
    note: &mut dyn FnMut(&'a Node, Demand) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut demands = Demands::new(graph, symbols, cx);
    for node in &graph.nodes {
        demands.of(node).into_iter().try_for_each(|demand| note(node, demand))?;
        for subgraph in node.subgraphs().filter(|_| node.op().starts_with("wrap_with_")) {
            each_demand(subgraph, symbols, cx, note)?;
        }
    }
    Ok(())
}

fn asserted<'a>(graph: &'a Graph, node: &Node) -> Option<&'a str> {
    let name = node.inputs.first()?.arg.as_sym_bool.as_ref()?.as_name.as_ref()?;
    Some(&graph.sym_bool_values.get(name)?.as_expr.as_ref()?.expr_str)
}

/// For each size that an op takes from the data, that it is at most the elements that the op chose from.
pub(super) fn data_bounds<'a>(
    graph: &'a Graph,
    symbols: &Symbols<'a>,
    cx: &Context,
    input_symbols: &BTreeSet<Name>,
) -> Vec<String> {
    let shape = |name: &str| symbols.shape(cx, graph.tensor_values.get(name)?);
    let (mut seen, mut bounds) = (input_symbols.clone(), Vec::new());
    for node in &graph.nodes {
        cx.budget.start_question();
        let sizes = node.tensors_written().filter_map(shape).flatten();
        let fresh: Vec<Size> =
            sizes.filter(|size| size.as_symbol().is_some_and(|name| seen.insert(name.clone()))).collect();
        // Indexing chooses by its mask, which is the last tensor that it reads.
        let source = if node.op() == "index" { node.tensors_read().last() } else { node.tensors_read().next() };
        let is_plain = SELECTING.contains(&node.op()) && chooses_within_source(graph, node);
        if let Some(most) = source.filter(|_| is_plain).and_then(shape).and_then(|shape| cx.product(&shape).ok()) {
            bounds.extend(fresh.iter().map(|size| format!("{size} <= {most}")));
        }
    }
    bounds
}

/// False where several masks, or a larger one, might yield more than the source has.
fn chooses_within_source(graph: &Graph, node: &Node) -> bool {
    let sizes = |name: &str| graph.tensor_values.get(name).map(|tensor| &tensor.sizes);
    match (node.op(), &node.tensors_read().collect::<Vec<_>>()[..]) {
        ("index", read) => read.len() == 2,
        ("masked_select", [source, mask]) => sizes(source) == sizes(mask),
        (_, read) => read.len() == 1,
    }
}

/// The rows of the table that each of the graph's inputs indexes, directly or through views that keep every element.
pub(super) fn index_ranges(graph: &Graph) -> HashMap<&str, ValueRange> {
    let mut origins: HashMap<_, _> =
        graph.inputs.iter().filter_map(|input| input.tensor()).map(|name| (name, name)).collect();
    let mut ranges = HashMap::<_, ValueRange>::new();
    for node in &graph.nodes {
        let first = node.tensors_read().next().and_then(|name| origins.get(name).copied());
        match (node.op(), first) {
            ("embedding", _) => {
                let tensor = |name| node.argument(name)?.tensor();
                let rows = tensor("weight").and_then(|name| graph.tensor_values.get(name)?.sizes.first()?.number());
                if let Some((input, rows @ 1..)) = tensor("indices").and_then(|name| origins.get(name)).zip(rows) {
                    let range = ranges.entry(*input).or_default();
                    *range = ValueRange { min: Some(0), max: Some(range.max.unwrap_or(rows).min(rows - 1)) };
                }
            }
            (_, Some(input)) if keeps_elements(graph, node) => {
                origins.extend(node.tensors_written().map(|name| (name, input)));
            }
            // Once an op has written to a tensor, what the caller sent may no longer be what is looked up.
            _ if writes_in_place(node) => break,
            _ => {}
        }
    }
    ranges
}
