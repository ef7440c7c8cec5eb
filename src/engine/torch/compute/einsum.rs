//! `torch.einsum`. PyTorch aligns the operands and contracts them from left to right, which decides the strides.

use super::dtypes::{ANY, BITS, NUMERIC, accumulator, same_dtype};
use super::elementwise::{Promotion, of_tensors};
use super::layout::{row_major, typical};
use super::rules::{broadcast_all, require_match};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::shape::reduced;
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dtype, Layout, Tensor, check_rank, dense_strides};
use crate::engine::torch::value::Value;
use crate::engine::wording::{counted, listed, quoted};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// A dimension under `...`, counted back from the last one.
    Unnamed(std::cmp::Reverse<usize>),
    Letter(char),
}

/// The labels of one term. `unnamed` maps the term's number of letters to the number of dimensions that `...` stands
/// for.
fn labels(term: &str, unnamed: impl FnOnce(usize) -> usize) -> Result<Vec<Label>> {
    let (before, after) = term.split_once("...").unwrap_or((term, ""));
    if !before.chars().chain(after.chars()).all(|letter| letter.is_ascii_alphabetic()) {
        return Err(Error::argument(format!("the term {} may have only letters and one ...", quoted(term))));
    }
    let count = if before.len() == term.len() { 0 } else { unnamed(before.len() + after.len()) };
    let unnamed = (0..count).rev().map(|place| Label::Unnamed(std::cmp::Reverse(place)));
    Ok(before.chars().map(Label::Letter).chain(unnamed).chain(after.chars().map(Label::Letter)).collect())
}

/// The labels of each operand, and those of the result.
fn parse(equation: &str, operands: &[&Tensor]) -> Result<(Vec<Vec<Label>>, Vec<Label>)> {
    let equation = equation.replace(' ', "");
    let (left, right) = equation.split_once("->").map_or((&*equation, None), |(left, right)| (left, Some(right)));
    if left.split(',').count() != operands.len() {
        return Err(Error::argument(format!(
            "{} does not have {}",
            quoted(&equation),
            counted(operands.len(), "operand")
        )));
    }
    let term =
        |(term, x): (&str, &&Tensor)| match labels(term, |letters| x.rank().saturating_sub(letters))? {
            labels if labels.len() == x.rank() => Ok(labels),
            _ => Err(Error::argument(format!("the term {} does not fit {}", quoted(term), listed(x.shape())))
                .shape(x.shape())),
        };
    let inputs = left.split(',').zip(operands).map(term).collect::<Result<Vec<_>>>()?;
    let mut all = inputs.concat();
    all.sort();
    let runs = || all.chunk_by(PartialEq::eq);
    let is_unnamed = |run: &&[Label]| matches!(run[0], Label::Unnamed(_));
    let output = match right {
        Some(term) => labels(term, |_| runs().filter(is_unnamed).count())?,
        None => runs().filter(|run| is_unnamed(run) || run.len() == 1).map(|run| run[0]).collect(),
    };
    check_rank(output.len())?;
    if output.iter().enumerate().any(|(place, label)| !all.contains(label) || output[..place].contains(label)) {
        return Err(Error::argument("each letter of the result must be an operand's, and appear once"));
    }
    Ok((inputs, output))
}

/// A view with one dimension for each label. A repeated label takes the diagonal.
fn aligned(cx: &mut Context, x: &Tensor, own: &[Label], all: &[Label]) -> Result<Tensor> {
    let mut layout = Layout::at(x.layout.offset.clone());
    for label in all {
        let mut dims = (0..own.len()).filter(|&dim| own[dim] == *label);
        let Some(first) = dims.next() else {
            layout.push(Size::ONE, Size::ONE);
            continue;
        };
        let mut stride = x.layout.strides[first].clone();
        for dim in dims {
            require_match(cx, "the sizes of a repeated letter", [x, x], [&x.shape()[first], &x.shape()[dim]])?;
            stride = cx.add(&stride, &x.layout.strides[dim])?;
        }
        layout.push(x.shape()[first].clone(), stride);
    }
    x.view(layout)
}

/// For each dimension, whether its size is other than 1. If the result's dtype depends on the answer, it is assumed.
/// Otherwise only the strides depend on it, and a typical point decides.
fn long_dims(cx: &mut Context, x: &Tensor, decides_dtype: bool) -> Result<Vec<bool>> {
    if decides_dtype {
        return x.shape().iter().map(|size| cx.assume(!Condition::is(size, 1)?)).collect();
    }
    Ok(typical(cx, &[&x.layout])?[0].shape.iter().map(|size| *size != Size::ONE).collect())
}

fn summed(cx: &mut Context, x: Tensor, dims: &[usize]) -> Result<Tensor> {
    if dims.is_empty() {
        return Ok(x);
    }
    row_major(cx, accumulator(x.dtype), reduced(x.shape(), |dim| dims.contains(&dim), true))
}

/// Contracts two operands over `dims` as one batched matrix product. In memory, the shared dimensions are outermost,
/// then one operand's own, then the other's.
fn contracted(cx: &mut Context, [a, b]: [&Tensor; 2], [in_a, in_b]: [&[bool]; 2], dims: &[usize]) -> Result<Tensor> {
    if dims.is_empty() {
        return of_tensors(ANY, Promotion::Common)(cx, a, b);
    }
    let dtype = NUMERIC.check(same_dtype(a, b)?)?;
    let shape = reduced(&broadcast_all(cx, [a.shape(), b.shape()])?, |dim| dims.contains(&dim), true);
    let kept = |wanted: fn(bool, bool) -> bool| {
        (0..shape.len()).filter(|&dim| !dims.contains(&dim) && wanted(in_a[dim], in_b[dim])).collect::<Vec<_>>()
    };
    let shared = kept(|a, b| a && b);
    let mut rows = kept(|a, b| a && !b);
    let mut columns = kept(|a, _| !a);
    if rows.first().zip(columns.last()).is_some_and(|(row, column)| column < row) {
        std::mem::swap(&mut rows, &mut columns);
    }
    let strides = dense_strides(cx, &shape, [&shared, &rows, dims, &columns].concat().into_iter())?;
    Tensor::allocated(cx, dtype, shape, strides)
}

pub(crate) fn einsum(cx: &mut Context, arguments: &[Value]) -> Result<Tensor> {
    let (equation, operands): (&str, Vec<&Tensor>) = match arguments {
        [equation, list @ Value::Tuple(_)] => (equation.read()?, list.read()?),
        [equation, rest @ ..] => (equation.read()?, rest.iter().map(Value::read).collect::<Result<_>>()?),
        [] => return Err(Error::argument("it needs an equation and operands")),
    };
    let (inputs, mut all) = parse(equation, &operands)?;
    let rank = all.len();
    let inner: std::collections::BTreeSet<Label> =
        inputs.iter().flatten().filter(|label| !all.contains(label)).copied().collect();
    all.extend(inner);
    check_rank(all.len())?;
    cx.budget.charge((operands.len() * all.len() * (8 + all.len())) as u64)?;
    let views = operands.iter().zip(&inputs).map(|(x, own)| aligned(cx, x, own, &all)).collect::<Result<Vec<_>>>()?;
    broadcast_all(cx, views.iter().map(Tensor::shape)).map_err(|error| {
        let shapes = error.while_doing("with one dimension for each letter");
        shapes.shapes(operands[0].shape(), operands[operands.len() - 1].shape())
    })?;
    let first = operands[0].dtype;
    let decides_dtype =
        operands.len() > 1 && operands.iter().any(|x| x.dtype != first || (BITS.has(first) && first != Dtype::Int64));
    let long = views.iter().map(|view| long_dims(cx, view, decides_dtype)).collect::<Result<Vec<_>>>()?;

    let mut result = views[0].clone();
    let mut in_result = long[0].clone();
    for (index, (next, in_next)) in views.iter().zip(&long).enumerate().skip(1) {
        let is_last_use = |dim: &usize| !long[index + 1..].iter().any(|later| later[*dim]);
        let done = |wanted| {
            (rank..all.len())
                .filter(is_last_use)
                .filter(|&dim| (in_result[dim], in_next[dim]) == wanted)
                .collect::<Vec<_>>()
        };
        let a = summed(cx, result, &done((true, false)))?;
        let b = summed(cx, next.clone(), &done((false, true)))?;
        let is_kept = |dim: usize| dim < rank || !is_last_use(&dim);
        let [in_a, in_b] =
            [&in_result, in_next].map(|own| (0..all.len()).map(|dim| own[dim] && is_kept(dim)).collect::<Vec<_>>());
        result = contracted(cx, [&a, &b], [&in_a, &in_b], &done((true, true)))?;
        in_result = in_a.iter().zip(in_b).map(|(a, b)| *a || b).collect();
    }
    if operands.len() == 1 {
        result = summed(cx, result, &(rank..all.len()).collect::<Vec<_>>())?;
    }
    result.view(result.layout.select_dims(0..rank))
}
