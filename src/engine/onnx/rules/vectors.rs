//! The elements that ops give on short vectors. Exporters edit lists of sizes with ops that are meant for data.

use crate::engine::onnx::call::Call;
use crate::engine::onnx::element::Element;
use crate::engine::onnx::value::{Tensor, listable};

/// The result with these elements, if they are known and are as many as it has.
pub(super) fn holding(result: Tensor, elements: impl FnOnce() -> Option<Vec<Element>>) -> Tensor {
    let count = listable(result.dtype, &result.shape).map(|counts| counts.iter().product::<usize>());
    match count.and_then(|count| elements().filter(|elements| elements.len() == count)) {
        Some(elements) => result.holding(elements),
        None => result,
    }
}

pub(super) fn vector(tensor: &Tensor) -> Option<&[Element]> {
    tensor.elements().filter(|_| tensor.rank() == 1)
}

pub(super) fn place(index: &Element, length: usize) -> Option<usize> {
    let index = index.as_int()?;
    usize::try_from(if index < 0 { index + length as i64 } else { index }).ok().filter(|&index| index < length)
}

/// `GatherElements` and `GatherND`.
pub(super) fn gathered(x: &Tensor, indices: &Tensor) -> Option<Vec<Element>> {
    let all = vector(x)?;
    indices.elements()?.iter().map(|index| Some(all[place(index, all.len())?].clone())).collect()
}

/// `ScatterElements` and `ScatterND`, where they replace and write each place once.
pub(super) fn scattered(call: &Call) -> Option<Vec<Element>> {
    let indices = call.known(1)?.elements()?;
    let updates = call.known(2)?.elements()?;
    let mut all = vector(call.known(0)?)?.to_vec();
    let mut is_written = vec![false; all.len()];
    (call.text_or("reduction", "none").ok()? == "none" && indices.len() == updates.len()).then_some(())?;
    for (index, update) in indices.iter().zip(updates) {
        let at = place(index, all.len()).filter(|&at| !std::mem::replace(&mut is_written[at], true))?;
        all[at] = update.clone();
    }
    Some(all)
}

/// `OneHot` of one index. TorchScript makes the repeats of `repeat_interleave` with it.
pub(super) fn one_hot(call: &Call, depth: i64) -> Option<Vec<Element>> {
    let ([index], [off, on]) = (call.known(0)?.elements()?, call.known(2)?.elements()?) else { return None };
    let hot = place(index, depth.try_into().ok()?)?;
    Some((0..depth as usize).map(|at| if at == hot { on } else { off }.clone()).collect())
}

/// `Pad` with a constant.
pub(super) fn padded(call: &Call, pads: &[Element]) -> Option<Vec<Element>> {
    let ([before, after], true) = (pads, call.text_or("mode", "constant").ok()? == "constant") else { return None };
    let fill = if call.has_input(2) { call.scalar(2).ok()? } else { Element::int(0) };
    let side = |count: &Element| Some(std::iter::repeat_n(fill.clone(), count.as_int()?.try_into().ok()?));
    let all = vector(call.known(0)?).filter(|all| fill.size().is_some() && all.iter().any(|x| x.size().is_some()))?;
    Some(side(before)?.chain(all.iter().cloned()).chain(side(after)?).collect())
}
