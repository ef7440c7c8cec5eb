//! Matrix products, plain, fused and quantised, and `Einsum`.

use std::collections::BTreeMap;

use super::broadcast::{broadcast, broadcasts_to};
use crate::engine::graph::call::{Call, Outputs, Step, dims, fail, one, wrong_rank};
use crate::engine::graph::value::Tensor;
use crate::engine::shape;
use crate::engine::symbolic::Size;
use crate::engine::tensor::{Dims, Dtype};
use crate::engine::wording::{listed, quoted};

/// The product of the first input and the one at `right`.
pub(super) fn product(call: &mut Call, right: usize, dtype: Dtype) -> Step<Outputs> {
    one(Tensor::new(dtype, shape::matmul(call.cx, &call.input(0)?.shape, &call.input(right)?.shape)?))
}

pub(super) fn matmul(call: &mut Call) -> Step<Outputs> {
    product(call, 1, call.input(0)?.dtype)
}

/// An operand's shape after the attributes that transpose it, whose names end in `side`.
fn operand(call: &Call, index: usize, side: char) -> Step<Dims> {
    let mut shape = call.input(index)?.shape.clone();
    let (matrix, batch) = if side == 'A' { ("transA", "transBatchA") } else { ("transB", "transBatchB") };
    if let rank @ 2.. = shape.len() {
        if call.flag(batch)? {
            shape[..rank - 1].rotate_left(1);
        }
        if call.flag(matrix)? {
            shape.swap(rank - 2, rank - 1);
        }
    }
    Ok(shape)
}

pub(super) fn fused_matmul(call: &mut Call) -> Step<Outputs> {
    let (left, right) = (operand(call, 0, 'A')?, operand(call, 1, 'B')?);
    one(Tensor::new(call.input(0)?.dtype, shape::matmul(call.cx, &left, &right)?))
}

/// `Gemm` with its second operand and its bias at these inputs.
pub(super) fn gemm(call: &mut Call, right: usize, bias: usize, dtype: Dtype) -> Step<Outputs> {
    let (mut left, right) = (operand(call, 0, 'A')?, operand(call, right, 'B')?);
    let takes_any_rank = call.node.domain.is_empty() && call.opset() >= 29;
    if left.len() == 1 && !takes_any_rank {
        left.insert(usize::from(call.flag("transA")?), Size::ONE);
    }
    if (left.len() != 2 && !takes_any_rank) || right.len() != 2 {
        return fail(format!("it multiplies matrices, but has {} and {}", listed(&left), listed(&right)));
    }
    let shape = shape::matmul(call.cx, &left, &right)?;
    if let Some(bias) = call.known(bias) {
        let fits = broadcasts_to(&bias.shape, &shape)?;
        call.require(fits, || format!("the bias {} does not broadcast to {}", listed(&bias.shape), listed(&shape)))?;
    }
    one(Tensor::new(dtype, shape))
}

/// A product with packed weights, whose sizes are the attributes `K` and `N`.
pub(super) fn packed_matmul(call: &mut Call) -> Step<Outputs> {
    let (x, mut weights) = (call.input(0)?, [call.positive("K")?, call.positive("N")?]);
    if call.int_or("transB", 1)? == 0 {
        weights.reverse();
    }
    one(Tensor::new(x.dtype, shape::matmul(call.cx, &x.shape, &weights)?))
}

pub(super) fn grouped_matmul(call: &mut Call) -> Step<Outputs> {
    let (x, [_, first, second], [rows, picks]) = (call.input(0)?, dims(call.input(1)?)?, dims(call.input(2)?)?);
    let (inner, columns) = if call.flag("transB")? { (second, first) } else { (first, second) };
    call.require_shape("the input", 0, &[rows, inner])?;
    one(Tensor::of(x.dtype, [rows, picks, columns]))
}

pub(super) fn distances(call: &mut Call) -> Step<Outputs> {
    let (x, [rows, _], [columns, _]) = (call.input(0)?, dims(call.input(0)?)?, dims(call.input(1)?)?);
    one(Tensor::of(x.dtype, [rows, columns]))
}

/// The letters before and after the ellipsis of one term, and whether it has one.
fn subscripts(term: &str) -> Step<(&[u8], &[u8], bool)> {
    let (before, after) = term.split_once("...").unwrap_or((term, ""));
    if !before.bytes().chain(after.bytes()).all(|letter| letter.is_ascii_alphabetic()) {
        return fail(format!("{} is not a term of an equation", quoted(term)));
    }
    Ok((before.as_bytes(), after.as_bytes(), before.len() < term.len()))
}

pub(super) fn einsum(call: &mut Call) -> Step<Outputs> {
    let (inputs, equation) = (call.inputs_from(0)?, call.text_or("equation", "")?);
    call.cx.budget.charge(equation.len() as u64)?;
    let equation = equation.replace(' ', "");
    let (terms, output) = equation.split_once("->").map_or((&*equation, None), |(terms, output)| (terms, Some(output)));
    if terms.split(',').count() != inputs.len() {
        return fail(format!("its equation {} does not have one term for each input", quoted(&equation)));
    }
    // Each letter's size and how often it occurs.
    let (mut letters, mut batch) = (BTreeMap::new(), Dims::new());
    for (term, x) in terms.split(',').zip(&inputs) {
        let (before, after, has_ellipsis) = subscripts(term)?;
        let spare = x.rank().checked_sub(before.len() + after.len()).filter(|&spare| has_ellipsis || spare == 0);
        let Some(spare) = spare else { return Err(wrong_rank(x, format_args!("the dimensions {}", quoted(term)))) };
        let (leading, (middle, trailing)) = (&x.shape[..before.len()], x.shape[before.len()..].split_at(spare));
        batch = broadcast(call, &batch, middle)?;
        for (&letter, size) in before.iter().chain(after).zip(leading.iter().chain(trailing)) {
            let (known, count) = letters.entry(letter).or_insert((Size::ONE, 0));
            *known = broadcast(call, std::slice::from_ref(known), std::slice::from_ref(size))?.remove(0);
            *count += 1;
        }
    }
    let once: Vec<u8> = letters.iter().filter(|(_, (_, count))| *count == 1).map(|(letter, _)| *letter).collect();
    let (before, after, has_ellipsis) = output.map_or(Ok((&[][..], &once[..], true)), subscripts)?;
    let sizes = |part: &[u8]| part.iter().map(|letter| Some(&letters.get(letter)?.0)).collect::<Option<Vec<_>>>();
    let Some((before, after)) = sizes(before).zip(sizes(after)) else {
        return fail(format!("the output of {} has a letter that no input has", quoted(&equation)));
    };
    one(Tensor::of(inputs[0].dtype, before.into_iter().chain(batch.iter().filter(|_| has_ellipsis)).chain(after)))
}
