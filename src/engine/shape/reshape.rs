//! A new shape for the same number of elements.

use smallvec::SmallVec;

use crate::engine::context::Context;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, check_rank};
use crate::engine::wording::listed;

/// The target shape with its -1 inferred. It requires the target to have as many elements as `shape`.
pub(crate) fn infer_shape(cx: &mut Context, shape: &[Size], target: &[Size]) -> Result<Dims> {
    check_rank(target.len())?;
    let refuse = |reason, fault: String| {
        Error::new(reason, format!("cannot give {} the shape {}: {fault}", listed(shape), listed(target)))
            .shapes(shape, target)
    };
    // The dimensions that are, or for some values may be, -1.
    let mut open: SmallVec<[(usize, Condition); 2]> = SmallVec::new();
    for (dim, size) in target.iter().enumerate() {
        let negative = || {
            refuse(Reason::NegativeSize, format!("{size} is negative, and only -1 can be inferred"))
                .dim(dim)
                .actual(size)
        };
        cx.require(Condition::at_least(size, &(-1).into())?, negative)?;
        let is_open = Condition::is(size, -1)?;
        if !cx.prover().refutes(&is_open)? {
            let twice = is_open.clone().and(Condition::any(open.iter().map(|(_, other)| other.clone())));
            cx.require(!twice, || refuse(Reason::InvalidOpArgument, "only one size can be -1".into()).dim(dim))?;
            open.push((dim, is_open));
        }
    }
    let numel = cx.product(shape)?;
    let mut result = Dims::from(target);
    let mut is_clear = Condition::from(true);
    for (dim, is_open) in open.iter().cloned() {
        let others = cx.product(target[..dim].iter().chain(&target[dim + 1..]))?;
        let size = cx.quotient(&numel, &others)?;
        result[dim] = match is_open {
            Condition::Constant(_) => size,
            _ => {
                cx.add(&target[dim], &cx.mul(&cx.one_if_positive(&target[dim].neg())?, &cx.add(&size, &Size::ONE)?)?)?
            }
        };
        is_clear = is_clear.and(!is_open.and(Condition::is(&others, 0)?));
    }
    let count = cx.product(&result)?;
    let known = cx.product(target.iter().filter(|size| size.as_int() != Some(-1)))?;
    cx.require(Condition::equal(&count, &numel)?, || {
        let verb = if target.contains(&(-1).into()) { "are not a multiple of" } else { "cannot fill a shape of" };
        refuse(Reason::NumelMismatch, format!("its {numel} elements {verb} {known}")).expected(&numel).actual(&known)
    })?;
    let ambiguous = "beside a size of 0, any size would do for -1; write the size";
    cx.require(is_clear, || refuse(Reason::InvalidOpArgument, ambiguous.into()))?;
    Ok(result)
}
