//! `F.pad`.

use super::dtypes::{NUMERIC, require_holds};
use super::layout::{in_format_of, like, row_major};
use super::rules::{check_ranks, require_at_least, require_filled};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::tensor::{Dims, Dtype, Layout, Tensor};
use crate::engine::torch::argument::Number;
use crate::engine::wording::{listed, quoted};

pub(crate) fn pad(cx: &mut Context, x: &Tensor, pads: Dims, mode: &str, value: Option<Number>) -> Result<Tensor> {
    let refuse = |fault: &str| {
        Error::argument(format!("cannot pad {} by {}: {fault}", listed(x.shape()), listed(&pads)))
            .shapes(x.shape(), &pads)
    };
    if value.is_some_and(|value| value.dtype() == Dtype::Complex64) {
        return Err(refuse("the value cannot be complex"));
    }
    let count = pads.len() / 2;
    if pads.len() % 2 == 1 || count > x.rank() {
        return Err(refuse("it takes two numbers for each padded dimension"));
    }
    if mode != "constant" {
        if !(1..=3).contains(&count) || value.is_some_and(|value| value.0.read() != Ok(0.0)) {
            return Err(refuse("this mode pads one to three dimensions, and takes no value"));
        }
        check_ranks("the input", x, count + 1..=count + 2)?;
    }
    let mut shape = x.layout.shape.clone();
    for (size, ends) in shape.iter_mut().rev().zip(pads.chunks(2)) {
        let (fits, fault) = match mode {
            "constant" => {
                let cut = cx.add(&cx.min(&ends[0], &Size::ZERO)?, &cx.min(&ends[1], &Size::ZERO)?)?;
                (Condition::at_least(size, &cut.neg())?, "that cuts off more than there is")
            }
            "reflect" => (
                Condition::greater(size, &ends[0])?.and(Condition::greater(size, &ends[1])?),
                "a reflection must be shorter than its dimension",
            ),
            "circular" => (
                Condition::at_least(size, &ends[0])?.and(Condition::at_least(size, &ends[1])?),
                "it can wrap around only once",
            ),
            "replicate" => (true.into(), ""),
            _ => return Err(Error::argument(format!("{} is no mode of padding", quoted(mode)))),
        };
        cx.require(fits, || refuse(fault))?;
        if mode == "circular"
            && !cx.assume(Condition::is_nonnegative(&ends[0])?.and(Condition::is_nonnegative(&ends[1])?))?
        {
            let kept = cx.add(size, &cx.add(&cx.min(&ends[0], &Size::ZERO)?, &cx.min(&ends[1], &Size::ZERO)?)?)?;
            let least = cx.max(&ends[0], &ends[1])?;
            if !cx.assume(Condition::at_least(&kept, &cx.max(&least, &Size::ONE)?)?)? {
                return Err(refuse("this cut is not run in this mode").mark_unsupported());
            }
        }
        *size = cx.add(size, &cx.add(&ends[0], &ends[1])?)?;
    }
    match mode {
        "constant" if pads.iter().all(|pad| pad.as_int().is_some_and(|pad| pad <= 0)) => {
            like(cx, &x.view(Layout { shape, ..x.layout.clone() })?, x.dtype)
        }
        "constant" => {
            value.map(|value| require_holds(cx, x.dtype, value)).transpose()?;
            in_format_of(cx, x, shape)
        }
        "circular" => row_major(cx, x.dtype, shape),
        _ => {
            NUMERIC.check(x.dtype)?;
            require_filled(cx, x, x.rank() - count - 1)?;
            shape[x.rank() - count..].iter().try_for_each(|size| require_at_least(cx, "the padded size", size, 1))?;
            in_format_of(cx, x, shape)
        }
    }
}
