//! A tensor as its author states it, and the checks that make it a `Tensor`.

use super::blocks::whole_block_rules;
use super::dims::{Dims, Order, all_static, check_rank, indices};
use super::dtype::Dtype;
use super::memory_format::MemoryFormat;
use super::strided::{Tensor, check_fits};
use super::strides::{dense_strides, format_strides};
use crate::engine::context::{Context, assignments};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::{Condition, Size};
use crate::engine::wording::{counted, listed};

/// A tensor as stated, before any check. Its expressions keep their symbols even where the symbols have values. This
/// lets `build` recognise strides such as `[4*p, 4, 1]` as dense, and give PyTorch's dense strides at `p = 0`.
#[derive(Clone, Debug)]
pub(crate) struct TensorSpec {
    pub dtype: Dtype,
    pub shape: Dims,
    pub strides: Option<Dims>,
    pub dim_order: Option<Vec<i64>>,
    pub memory_format: Option<MemoryFormat>,
    pub offset: Size,
    pub buffer: Option<Size>,
    /// The divisors in the text. They are kept because the normal form of `b*s // b` is `s`, which no longer shows that
    /// `b` cannot be 0.
    pub divisors: Vec<Size>,
}

impl Default for TensorSpec {
    /// A float32 scalar.
    #[inline]
    fn default() -> Self {
        Self::new(Dtype::Float32, Dims::new())
    }
}

impl TensorSpec {
    #[inline]
    pub fn new(dtype: Dtype, shape: Dims) -> Self {
        Self {
            dtype,
            shape,
            strides: None,
            dim_order: None,
            memory_format: None,
            offset: Size::ZERO,
            buffer: None,
            divisors: Vec::new(),
        }
    }

    /// The shortest spec for the tensor. It leaves out dense strides, and a buffer that just fits.
    pub fn of(cx: &Context, tensor: &Tensor) -> Self {
        let Tensor { dtype, layout, buffer, kept_order, .. } = tensor;
        let is_dense = !kept_order.is_empty() || layout.follows(cx, 0..layout.rank());
        let just_fits = tensor.storage_nbytes(cx).is_ok_and(|needed| needed == *buffer);
        Self {
            strides: (!is_dense).then(|| layout.strides.clone()),
            dim_order: (!kept_order.is_empty()).then(|| kept_order.iter().map(|&dim| dim.into()).collect()),
            offset: layout.offset.clone(),
            buffer: buffer.clone().filter(|_| !just_fits),
            ..Self::new(*dtype, layout.shape.clone())
        }
    }

    pub fn sizes(&self) -> impl Iterator<Item = &Size> {
        self.shape
            .iter()
            .chain(self.strides.iter().flatten())
            .chain([&self.offset])
            .chain(&self.buffer)
            .chain(&self.divisors)
    }

    pub fn sizes_mut(&mut self) -> impl Iterator<Item = &mut Size> {
        self.shape
            .iter_mut()
            .chain(self.strides.iter_mut().flatten())
            .chain([&mut self.offset])
            .chain(&mut self.buffer)
            .chain(&mut self.divisors)
    }

    /// Builds the tensor and checks the invariants of `Tensor`. Symbols that have values in the context become numbers.
    #[inline]
    pub fn build(&self, cx: &Context) -> Result<Tensor> {
        let mut tensor = Tensor::bare(self.dtype);
        self.build_into(cx, &mut tensor).map(|()| tensor)
    }

    /// Like `build`, but fills in a tensor that comes from `Tensor::bare`.
    pub fn build_into(&self, cx: &Context, tensor: &mut Tensor) -> Result<()> {
        check_rank(self.shape.len())?;
        let layout = &mut tensor.layout;
        layout.offset = checked(cx, &self.offset, "storage_offset", None)?;
        for (dim, size) in self.shape.iter().enumerate() {
            layout.shape.push(checked(cx, size, "shape", Some(dim)).map_err(|error| error.shape(&self.shape))?);
        }
        check_fits(self.dtype, layout).map_err(|error| error.shape(&layout.shape))?;
        if self.strides.is_none() && self.dim_order.is_none() && self.memory_format.is_none() {
            layout.lay_out_row_major(cx)?;
        } else {
            tensor.kept_order = self.checked_order()?;
            layout.strides = self.checked_strides(cx, &layout.shape, &tensor.kept_order)?;
        }
        if self.dtype.block().is_some() {
            check_blocks(cx, tensor)?;
        }
        tensor.buffer = match &self.buffer {
            Some(given) => Some(checked_buffer(cx, given, tensor)?),
            None => match tensor.storage_nbytes(cx)? {
                Some(needed) if needed.depth() > 0 => Some(cx.prover().normal_form(&needed)?),
                needed => needed,
            },
        };
        self.divisors.iter().try_for_each(|divisor| check_divisor(cx, divisor))
    }

    fn checked_order(&self) -> Result<Order> {
        if self.memory_format.is_some() && (self.strides.is_some() || self.dim_order.is_some()) {
            return Err(Error::field("memory_format", "give memory_format alone, or else strides or dim_order"));
        }
        let Some(given) = &self.dim_order else { return Ok(Order::new()) };
        let rank = self.shape.len();
        if given.len() != rank || !(0..rank as i64).all(|dim| given.contains(&dim)) {
            let shown = listed(&given[..given.len().min(2 * rank + 8)]);
            let message =
                format!("dim_order {shown} must name each of {} once, counting from 0", counted(rank, "dimension"));
            return Err(Error::field("dim_order", message).shape(&self.shape));
        }
        Ok(given.iter().map(|&dim| dim as u8).collect())
    }

    fn checked_strides(&self, cx: &Context, shape: &[Size], order: &[u8]) -> Result<Dims> {
        let dense = |shape| {
            if order.is_empty() {
                dense_strides(cx, shape, 0..shape.len())
            } else {
                dense_strides(cx, shape, indices(order))
            }
        };
        let given = match (&self.strides, self.memory_format) {
            (Some(given), _) => given,
            (None, None) => return dense(shape),
            (None, Some(format)) => {
                return format_strides(cx, shape, format).map_err(|error| match error.reason() {
                    Reason::InvalidOpArgument => Error::field("memory_format", error.0.message).shape(shape),
                    _ => error,
                });
            }
        };
        if given.len() != shape.len() {
            let sizes = counted(shape.len(), "dimension");
            let strides = counted(given.len(), "stride");
            let error =
                Error::field("strides", format!("the shape {} has {sizes}, but comes with {strides}", listed(shape)));
            return Err(error.shape(shape).expected(shape.len()).actual(given.len()));
        }
        if !all_static(&self.shape) && dense(&self.shape).is_ok_and(|strides| strides == *given) {
            return dense(shape);
        }
        let strides: Dims = given
            .iter()
            .enumerate()
            .map(|(dim, stride)| checked(cx, stride, "strides", Some(dim)))
            .collect::<Result<_>>()?;
        if !order.is_empty() && strides != dense(shape)? {
            let strides = listed(&strides);
            let order = listed(order);
            let expected = dense(shape)?;
            let message = format!(
                "strides {strides} do not follow from dim_order {order}, which gives {}; give only one of them",
                listed(&expected)
            );
            return Err(Error::field("strides", message).shape(shape).expected(listed(&expected)).actual(strides));
        }
        Ok(strides)
    }
}

fn checked_buffer(cx: &Context, given: &Size, tensor: &Tensor) -> Result<Size> {
    if tensor.dtype == Dtype::String {
        return Err(Error::field("buffer_nbytes", "a string tensor has no byte size, so it takes no buffer size"));
    }
    let needed = tensor.needed_nbytes(cx)?;
    let buffer = checked(cx, given, "buffer_nbytes", None)?;
    if let Some(needed) = needed
        && let Some(overruns) = cx.budget.unless_too_long(Condition::greater(&needed, &buffer))?
        && let Some(example) = found(cx, &overruns)?
    {
        let message = format!("the tensor reaches {needed} bytes into a buffer of {buffer}{example}");
        return Err(Error::new(Reason::OutOfBuffer, message).subject("buffer_nbytes").expected(needed).actual(buffer));
    }
    Ok(buffer)
}

fn check_divisor(cx: &Context, divisor: &Size) -> Result<()> {
    match found(cx, &Condition::is(&cx.simplify(divisor)?, 0)?)? {
        Some(example) => Err(Error::field("shape", format!("a size is divided by {divisor}, which is zero{example}"))),
        None => Ok(()),
    }
}

#[cold]
fn check_blocks(cx: &Context, tensor: &Tensor) -> Result<()> {
    for (rule, fault) in whole_block_rules(cx, tensor.dtype, &tensor.layout)? {
        if let Some(example) = found(cx, &!rule)? {
            return Err(Error::field("shape", format!("{fault}{example}")).shape(tensor.shape()));
        }
    }
    Ok(())
}

/// Looks for values at which `fault` holds, and returns text such as ` at n=0` for a message. A tolerant context
/// reports only a fault that holds for all values.
fn found(cx: &Context, fault: &Condition) -> Result<Option<String>> {
    if let Condition::Constant(holds) = fault {
        return Ok(holds.then(String::new));
    }
    if cx.is_tolerant && !cx.proves(fault)? {
        return Ok(None);
    }
    Ok(cx.prover().example(fault)?.map(|point| format!(" at {}", assignments(&point))))
}

#[inline(always)]
fn checked(cx: &Context, size: &Size, field: &'static str, dim: Option<usize>) -> Result<Size> {
    match size.as_int() {
        Some(number @ 0..) => Ok(number.into()),
        _ => simplified_and_checked(cx, size, field, dim).map_err(|mut error| {
            error.0.dim = dim;
            error.subject(field)
        }),
    }
}

#[inline(never)]
fn simplified_and_checked(cx: &Context, stated: &Size, field: &str, dim: Option<usize>) -> Result<Size> {
    let size = cx.simplify(stated)?;
    let size = if size == *stated { size } else { cx.prover().normal_form(&size)? }.check_i64()?;
    if size.is_plain() {
        return Ok(size);
    }
    let place = || dim.map_or(field.to_owned(), |dim| format!("{field}[{dim}]"));
    if let Some(example) = found(cx, &!size.is_defined()?)? {
        return Err(Error::field(field, format!("{} is {size}, which divides by zero{example}", place())));
    }
    let Some(example) = found(cx, &!Condition::is_nonnegative(&size)?)? else { return Ok(size) };
    let hint = match (stated.as_int(), size.as_int()) {
        (Some(-1), _) if field == "shape" => "; for a dynamic size write ? or a name, in text or in sym_shape",
        (_, None) => "; narrow the symbols' ranges",
        _ => "",
    };
    let value = if size == *stated { size.to_string() } else { format!("{stated} = {size}") };
    Err(Error::new(Reason::NegativeSize, format!("{} is {value}, which is negative{example}{hint}", place()))
        .actual(size))
}
