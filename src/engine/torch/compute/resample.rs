//! `F.interpolate` and `F.grid_sample`.

use super::dtypes::{FLOATING, no_kernel, same_dtype};
use super::layout::{in_format_of, row_major};
use super::pool::adaptive;
use super::rules::{check_ranks, require_at_least, require_filled, require_match};
use crate::engine::context::Context;
use crate::engine::error::{Error, Result};
use crate::engine::shape::floor_scaled;
use crate::engine::symbolic::Size;
use crate::engine::tensor::{Dims, Dtype, Tensor};
use crate::engine::torch::value::Value;
use crate::engine::wording::{counted, quoted};

/// The sizes of the dimensions after the channels.
fn resized(cx: &mut Context, x: &Tensor, size: &Value, scale: &Value) -> Result<Dims> {
    let old = &x.shape()[2..];
    let each = |setting: &Value| match setting {
        Value::Tuple(tuple) if tuple.items.len() == old.len() => Ok(tuple.items.to_vec()),
        Value::Tuple(_) => {
            Err(Error::argument(format!("the input has {} to resize", counted(old.len(), "dimension")))
                .shape(x.shape()))
        }
        one => Ok(vec![one.clone(); old.len()]),
    };
    match (size, scale) {
        (Value::None, Value::None) => Err(Error::argument("it needs size or scale_factor")),
        (size, Value::None) => each(size)?.iter().map(Value::read).collect(),
        (Value::None, scale) => {
            old.iter().zip(each(scale)?).map(|(size, scale)| floor_scaled(cx, size, scale.read()?)).collect()
        }
        _ => Err(Error::argument("it takes size or scale_factor, but not both")),
    }
}

pub(crate) struct Interpolation<'a> {
    pub mode: &'a str,
    pub align_corners: Option<bool>,
    pub recomputes_scale: Option<bool>,
    pub antialias: bool,
}

impl Interpolation<'_> {
    pub fn resize(self, cx: &mut Context, x: &Tensor, size: &Value, scale: &Value) -> Result<Tensor> {
        let (ranks, interpolates) = match self.mode {
            "nearest" | "nearest-exact" | "area" => (3..=5, false),
            "linear" => (3..=3, true),
            "bilinear" | "bicubic" => (4..=4, true),
            "trilinear" => (5..=5, true),
            other => return Err(Error::unsupported(format!("the mode {} is not run", quoted(other)))),
        };
        check_ranks("the input", x, ranks)?;
        if (self.align_corners.is_some() && !interpolates) || (self.antialias && !(interpolates && x.rank() == 4)) {
            return Err(Error::argument(format!("the mode {} takes no align_corners or antialias", self.mode)));
        }
        if self.recomputes_scale == Some(true) && *size != Value::None {
            return Err(Error::argument("recompute_scale_factor needs scale_factor"));
        }
        let sizes = resized(cx, x, size, scale)?;
        if self.mode == "area" {
            return adaptive(sizes.len())(cx, x, &sizes.into());
        }
        if !FLOATING.has(x.dtype) && (x.dtype != Dtype::Uint8 || matches!(self.mode, "linear" | "trilinear")) {
            return Err(no_kernel(x.dtype));
        }
        require_filled(cx, x, 1)?;
        sizes.iter().try_for_each(|size| {
            require_at_least(cx, "the output's size", size, 1).map_err(|error| error.shapes(x.shape(), &sizes))
        })?;
        in_format_of(cx, x, x.shape()[..2].iter().cloned().chain(sizes).collect())
    }
}

pub(crate) fn grid_sample(cx: &mut Context, x: &Tensor, grid: &Tensor, mode: &str, padding: &str) -> Result<Tensor> {
    if !matches!(mode, "bilinear" | "nearest" | "bicubic") || !matches!(padding, "zeros" | "border" | "reflection") {
        return Err(Error::argument("the mode or the padding mode is none of PyTorch's"));
    }
    check_ranks("the input", x, 4..=5)?;
    check_ranks("the grid", grid, x.rank()..=x.rank())?;
    let last = x.rank() - 1;
    require_match(cx, "their batch size", [x, grid], [&x.shape()[0], &grid.shape()[0]])?;
    require_match(cx, "their number of coordinates", [x, grid], [&Size::count(last - 1), &grid.shape()[last]])?;
    require_filled(cx, x, 2)?;
    row_major(
        cx,
        FLOATING.check(same_dtype(x, grid)?)?,
        x.shape()[..2].iter().chain(&grid.shape()[1..last]).cloned().collect(),
    )
}
