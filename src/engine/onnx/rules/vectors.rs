//! Follows the elements of short vectors through ops that are meant for data, which exporters use to edit shapes.

use crate::engine::onnx::call::Call;
use crate::engine::onnx::element::Element;
use crate::engine::onnx::value::{Tensor, listable};

/// Gives `result` the elements, if it is small enough to list and they are known.
pub(super) fn holding(result: Tensor, elements: impl FnOnce() -> Option<Vec<Element>>) -> Tensor {
    let Some(counts) = listable(result.dtype, &result.shape) else { return result };
    match elements() {
        Some(elements) if elements.len() == counts.iter().product::<usize>() => result.holding(elements),
        _ => result,
    }
}

pub(super) fn vector(tensor: &Tensor) -> Option<&[Element]> {
    tensor.elements().filter(|_| tensor.rank() == 1)
}

/// An index, which may count from the end, as an offset into a list. `None` if it is not fixed or is out of range.
pub(super) fn place(index: &Element, length: usize) -> Option<usize> {
    let index = index.as_int()?;
    usize::try_from(if index < 0 { index + length as i64 } else { index }).ok().filter(|&index| index < length)
}

/// The elements that `GatherElements` or `GatherND` picks from a vector.
pub(super) fn gathered(x: &Tensor, indices: &Tensor) -> Option<Vec<Element>> {
    let all = vector(x)?;
    indices.elements()?.iter().map(|index| Some(all[place(index, all.len())?].clone())).collect()
}

/// The vector that `ScatterElements` or `ScatterND` gives, if it has no reduction and writes no place twice.
pub(super) fn scattered(call: &Call) -> Option<Vec<Element>> {
    let indices = call.known(1)?.elements()?;
    let updates = call.known(2)?.elements()?;
    let mut elements = vector(call.known(0)?)?.to_vec();
    if call.text_or("reduction", "none").ok()? != "none" || indices.len() != updates.len() {
        return None;
    }
    let mut is_written = vec![false; elements.len()];
    for (index, update) in indices.iter().zip(updates) {
        let at = place(index, elements.len())?;
        if is_written[at] {
            return None;
        }
        is_written[at] = true;
        elements[at] = update.clone();
    }
    Some(elements)
}

/// `OneHot` of one index. TorchScript makes the repeats of `repeat_interleave` with it.
pub(super) fn one_hot(call: &Call, depth: i64) -> Option<Vec<Element>> {
    let ([index], [off, on]) = (call.known(0)?.elements()?, call.known(2)?.elements()?) else { return None };
    let hot = place(index, depth.try_into().ok()?)?;
    Some((0..depth as usize).map(|at| if at == hot { on } else { off }.clone()).collect())
}

/// The vector of integers that `Pad` gives in the mode `constant`, if it crops nothing.
pub(super) fn padded(call: &Call, pads: &[Element]) -> Option<Vec<Element>> {
    let [before, after] = pads else { return None };
    if call.text_or("mode", "constant").ok()? != "constant" {
        return None;
    }
    let fill = if call.has_input(2) { call.scalar(2).ok()? } else { Element::int(0) };
    let elements = vector(call.known(0)?)?;
    if fill.size().is_none() || elements.iter().all(|element| element.size().is_none()) {
        return None;
    }
    let side = |count: &Element| Some(std::iter::repeat_n(fill.clone(), count.as_int()?.try_into().ok()?));
    Some(side(before)?.chain(elements.iter().cloned()).chain(side(after)?).collect())
}
