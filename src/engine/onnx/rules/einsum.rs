//! `Einsum`.

use std::collections::{BTreeMap, BTreeSet};

use super::broadcast::broadcast;
use super::operands::are_nonempty;
use crate::engine::onnx::call::{Call, Outputs, Step, fail, one, wrong_rank};
use crate::engine::onnx::value::Tensor;
use crate::engine::symbolic::Size;
use crate::engine::tensor::Dims;
use crate::engine::wording::quoted;

/// The letters before and after the ellipsis of one term, and whether it has one.
fn subscripts(term: &str) -> Step<(&[u8], &[u8], bool)> {
    let (before, after) = term.split_once("...").unwrap_or((term, ""));
    if !before.bytes().chain(after.bytes()).all(|letter| letter.is_ascii_alphabetic()) {
        return fail(format!("{} is not a term of an equation", quoted(term)));
    }
    Ok((before.as_bytes(), after.as_bytes(), before.len() < term.len()))
}

pub(super) fn einsum(call: &mut Call) -> Step<Outputs> {
    let inputs = call.inputs_from(0)?;
    let equation = call.text_or("equation", "")?;
    call.cx.budget.charge(equation.len() as u64)?;
    let equation = equation.replace(' ', "");
    let (terms, output) = match equation.split_once("->") {
        Some((terms, output)) => (terms, Some(output)),
        None => (&*equation, None),
    };
    if terms.split(',').count() != inputs.len() {
        return fail(format!("its equation {} does not have one term for each input", quoted(&equation)));
    }
    // Each letter's size and how often it occurs.
    let mut letters = BTreeMap::new();
    // The sizes that the ellipsis stands for.
    let mut batch = Dims::new();
    for (term, x) in terms.split(',').zip(&inputs) {
        let (before, after, has_ellipsis) = subscripts(term)?;
        let spare = x.rank().checked_sub(before.len() + after.len()).filter(|&spare| has_ellipsis || spare == 0);
        let Some(spare) = spare else { return Err(wrong_rank(x, format_args!("the dimensions {}", quoted(term)))) };
        let leading = &x.shape[..before.len()];
        let (middle, trailing) = x.shape[before.len()..].split_at(spare);
        if ![0, batch.len()].contains(&middle.len()) && !batch.is_empty() {
            call.leave_unchecked("its ellipses stand for different numbers of dimensions")?;
        }
        batch = broadcast(call, &batch, middle)?;
        let mut in_term = BTreeMap::new();
        for (&letter, size) in before.iter().chain(after).zip(leading.iter().chain(trailing)) {
            if let Some(earlier) = in_term.insert(letter, size) {
                call.require_equal("a size along a diagonal", size, earlier)?;
            }
            let (known, count) = letters.entry(letter).or_insert((Size::ONE, 0));
            *known = broadcast(call, std::slice::from_ref(known), std::slice::from_ref(size))?.remove(0);
            *count += 1;
        }
    }
    let once: Vec<u8> = letters.iter().filter(|(_, (_, count))| *count == 1).map(|(letter, _)| *letter).collect();
    let (before, after, has_ellipsis) = match output {
        Some(output) => subscripts(output)?,
        // An implicit output has the ellipsis, and then the letters that occur once, in alphabetical order.
        None => (&[][..], &once[..], true),
    };
    let kept: BTreeSet<_> = before.iter().chain(after).collect();
    if kept.len() < before.len() + after.len() {
        return fail(format!("the output of {} repeats a letter", quoted(&equation)));
    }
    if !has_ellipsis && !batch.is_empty() {
        return fail(format!(
            "the output of {} has no ellipsis, but an input has dimensions in one",
            quoted(&equation)
        ));
    }
    // The runtime divides by sizes when it transposes or multiplies its operands.
    let sizes = letters.values().map(|(size, _)| size).chain(&batch);
    call.leave_unchecked_unless(are_nonempty(sizes)?, "it may crash on an empty tensor")?;
    call.mark_checked();
    let sizes = |part: &[u8]| part.iter().map(|letter| Some(&letters.get(letter)?.0)).collect::<Option<Vec<_>>>();
    let Some((before, after)) = sizes(before).zip(sizes(after)) else {
        return fail(format!("the output of {} has a letter that no input has", quoted(&equation)));
    };
    one(Tensor::of(inputs[0].dtype, before.into_iter().chain(&batch).chain(after)))
}
