//! The program's symbols, such as `s77`, under names that say where they stand, such as `x_dim2`.

use std::cell::RefCell;
use std::collections::HashMap;

use super::expression;
use super::schema::{Argument, Graph, Program, RangeConstraint, SymInt, TensorMeta};
use crate::engine::error::{Error, Result};
use crate::engine::limits::{MAX_RANK, MAX_SYMBOLS};
use crate::engine::name_after;
use crate::engine::{Budget, Condition, Context, Name, Range, Scope, Size};

/// A maximum this large is no maximum. PyTorch writes a number near 2**63 for a size without one.
const NO_MAXIMUM: i64 = 1 << 62;

#[derive(Default)]
pub(super) struct Symbols<'a> {
    by_label: HashMap<&'a str, Name>,
    pub(super) scope: Scope,
    /// The size of each expression that has been read, since layers repeat their sizes.
    sizes: RefCell<HashMap<&'a str, Option<Size>>>,
}

/// The labels of the symbols in an expression.
pub(super) fn labels(text: &str) -> impl Iterator<Item = &str> {
    text.split("Symbol('").skip(1).filter_map(|rest| Some(rest.split_once('\'')?.0))
}

/// Tracing takes every size to be 2 or more, so the loaded module enforces only a greater minimum.
pub(super) fn enforced_minimum(range: RangeConstraint) -> Option<i64> {
    range.min_val.filter(|&min| min > 2)
}

fn stands_alone(size: &SymInt) -> bool {
    matches!(size, SymInt::AsExpr(expression) if expression.expr_str.starts_with("Symbol("))
}

/// Each size of these tensors, with the tensor's name and the dimension.
fn places<'a>(graph: &'a Graph, tensors: impl Iterator<Item = &'a str>) -> Vec<(&'a str, Option<usize>, &'a SymInt)> {
    let sizes = |name| graph.tensor_values.get(name).into_iter().flat_map(|tensor| tensor.sizes.iter().enumerate());
    tensors.flat_map(|name| sizes(name).map(move |(dim, size)| (name, Some(dim), size))).collect()
}

impl<'a> Symbols<'a> {
    pub(super) fn of(program: &'a Program) -> Result<Self> {
        let graph = &program.graph_module.graph;
        let mut symbols = Self::default();
        let mut inputs = places(graph, graph.inputs.iter().filter_map(|input| input.tensor()));
        let integers = graph.inputs.iter().filter_map(|input| input.integer_name());
        inputs.extend(integers.filter_map(|name| Some((name, None, graph.sym_int_values.get(name)?))));
        symbols.name_all(program, &inputs)?;
        symbols.name_all(program, &places(graph, graph.outputs.iter().filter_map(|output| output.tensor())))?;
        let mut waiting = vec![graph];
        while let Some(graph) = waiting.pop() {
            symbols.name_all(program, &places(graph, graph.nodes.iter().flat_map(|node| node.tensors_written())))?;
            waiting.extend(graph.nodes.iter().flat_map(|node| node.subgraphs()));
        }
        Ok(symbols)
    }

    /// Names each new symbol after the first place at which it is a whole size. A symbol that never is one, like the
    /// `n` of `2*n`, is named after the first size that it is part of, with the suffix `_base`.
    fn name_all(&mut self, program: &Program, places: &[(&str, Option<usize>, &'a SymInt)]) -> Result<()> {
        for (is_whole, suffix) in [(true, ""), (false, "_base")] {
            for (owner, dim, size) in places.iter().filter(|(.., size)| stands_alone(size) == is_whole) {
                for label in labels(size.expression().unwrap_or_default()) {
                    if !self.by_label.contains_key(label) {
                        let place = match dim {
                            Some(dim) => format!("_dim{dim}{suffix}"),
                            None => String::new(),
                        };
                        let range = program.range_constraints.get(label).copied().unwrap_or_default();
                        self.declare(label, owner, &place, range)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn declare(&mut self, label: &'a str, owner: &str, place: &str, range: RangeConstraint) -> Result<()> {
        if self.scope.len() == MAX_SYMBOLS {
            return Err(Error::argument(format!(
                "the program's sizes have more than the limit of {MAX_SYMBOLS} symbols"
            )));
        }
        let name = name_after(owner, place, |name| self.scope.contains_key(name));
        let min = enforced_minimum(range).unwrap_or(0);
        let max = range.max_val.filter(|&max| max < NO_MAXIMUM);
        if max.is_some_and(|max| max < min) {
            return Err(Error::argument(format!("the symbol {label} has a range with no size in it")));
        }
        self.scope.insert(name.clone(), Range { min, max });
        self.by_label.insert(label, name);
        Ok(())
    }

    pub(super) fn name_of(&self, label: &str) -> Option<&Name> {
        self.by_label.get(label)
    }

    pub(super) fn by_label(&self, label: &str) -> Option<Size> {
        self.by_label.get(label).cloned().map(Size::symbol)
    }

    /// Reads a size. `cx` must have the scope of these symbols.
    pub(super) fn size(&self, cx: &Context, size: &'a SymInt) -> Option<Size> {
        match size {
            SymInt::AsInt(number) => (*number >= 0).then(|| Size::from(*number)),
            SymInt::AsExpr(expression) => self.integer(cx, &expression.expr_str),
        }
    }

    pub(super) fn integer(&self, cx: &Context, text: &'a str) -> Option<Size> {
        let read = || expression::size(cx, text, &|label| self.by_label(label));
        self.sizes.borrow_mut().entry(text).or_insert_with(read).clone()
    }

    /// What a truth value says of the sizes.
    pub(super) fn truth(&self, cx: &Context, graph: &Graph, argument: &Argument) -> Option<Condition> {
        let Some(name) = argument.scalars().next() else { return argument.as_bool.map(Condition::from) };
        let stated = graph.sym_bool_values.get(name)?;
        let read = || expression::condition(cx, &stated.as_expr.as_ref()?.expr_str, &|label| self.by_label(label));
        stated.as_bool.map(Condition::from).or_else(read)
    }

    pub(super) fn shape(&self, cx: &Context, tensor: &'a TensorMeta) -> Option<Vec<Size>> {
        let sizes = Some(&tensor.sizes).filter(|sizes| sizes.len() <= MAX_RANK)?;
        sizes.iter().map(|size| self.size(cx, size)).collect()
    }

    pub(super) fn context<'b>(&self, budget: &'b Budget) -> Context<'b> {
        Context::over(self.scope.clone(), budget)
    }
}
