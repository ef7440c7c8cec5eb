//! A session's questions about one tensor.

use smallvec::smallvec;

use super::error::Error;
use super::session::Session;
use super::stated::{TensorRef, TensorSource};
use crate::engine::limits::MAX_TUPLE_ITEMS;
use crate::engine::{
    self, Condition, Context, Declaration, Descriptor, Dims, Dtype, MemoryFormat, Quantity, Scope, Size, Tensor,
    TensorSpec, Truth, Value, check_rank, expand_into, no_byte_size, quoted, run_observed, size_argument, tensor_text,
};

/// Every property of a tensor.
pub(crate) struct Description {
    pub(crate) tensor: Descriptor,
    /// The tensor as text that can be read back.
    pub(crate) text: String,
    pub(crate) numel: Quantity,
    /// Strings have no bytes.
    pub(crate) nbytes: Option<Quantity>,
    pub(crate) storage_nbytes: Option<Quantity>,
    /// Dimensions from outermost to innermost in memory. Empty if no order was proved.
    pub(crate) dim_order: Vec<i32>,
    pub(crate) dynamism: Dynamism,
    pub(crate) is_contiguous: Truth,
    pub(crate) is_channels_last: Truth,
    pub(crate) is_dense: Truth,
}

#[derive(Clone, Copy)]
pub(crate) enum Dynamism {
    Static,
    /// Some size is dynamic, and every size has an upper bound.
    Bounded,
    Unbounded,
}

/// Which sizes or strides to read.
#[derive(Clone, Copy)]
pub(crate) struct Dimensions {
    /// One dimension only. A negative one counts from the end.
    pub(crate) only: Option<i64>,
    /// Whether a scalar counts as a tensor of one element, for code that has no scalars.
    pub(crate) has_no_scalars: bool,
}

pub(crate) struct ByteCounts {
    /// What a dense copy takes.
    pub(crate) nbytes: Quantity,
    /// The smallest buffer that holds the view.
    pub(crate) storage_nbytes: Quantity,
}

/// The shape to expand to, as numbers or as expressions.
#[derive(Clone, Copy)]
pub(crate) struct ExpandTarget<'a> {
    pub(crate) numbers: &'a [i64],
    pub(crate) expressions: &'a [String],
    /// The symbols of the expressions that the tensor does not have.
    pub(crate) symbols: &'a [Declaration],
}

impl Session<'_> {
    pub(crate) fn describe(&self, tensor: TensorRef) -> Result<Description, Error> {
        self.access("describe", tensor, |cx, tensor| {
            // The text is about as long as the spec, and so are the three counts together.
            self.reserve_parts(2 * tensor.complexity())?;
            // A property whose expression grows too long is left unproved, since the others are worth having.
            let truth = |condition: Result<Condition, engine::Error>| {
                let truth = cx.budget.unless_too_long(condition.and_then(|condition| cx.prover().truth(&condition)))?;
                Ok::<_, engine::Error>(truth.unwrap_or(Truth::Depends))
            };
            let order = cx.budget.unless_too_long(tensor.reported_order(cx))?.flatten().unwrap_or_default();
            let text = tensor_text(cx, tensor);
            self.reserve_tensor(tensor)?;
            Ok(Description {
                tensor: Descriptor::of(tensor.clone(), &cx.scope),
                text,
                numel: tensor.numel_quantity(cx)?,
                nbytes: tensor.nbytes_quantity(cx)?,
                storage_nbytes: tensor.storage_quantity(cx)?,
                dim_order: order.into_iter().map(i32::from).collect(),
                dynamism: dynamism(cx, tensor)?,
                is_contiguous: truth(tensor.is_contiguous(cx, MemoryFormat::Contiguous))?,
                is_channels_last: truth(tensor.is_channels_last(cx))?,
                is_dense: truth(tensor.layout.is_dense(cx))?,
            })
        })
    }

    /// Fails rather than guess a dynamic size.
    pub(crate) fn sizes(&self, tensor: TensorRef, dimensions: Dimensions) -> Result<Vec<i64>, Error> {
        self.numbers("sizes", Tensor::shape, tensor, dimensions)
    }

    /// Fails rather than guess a dynamic stride.
    pub(crate) fn strides(&self, tensor: TensorRef, dimensions: Dimensions) -> Result<Vec<i64>, Error> {
        self.numbers("strides", |tensor| &tensor.layout.strides, tensor, dimensions)
    }

    pub(crate) fn dtype(&self, tensor: TensorRef) -> Result<Dtype, Error> {
        self.access("dtype", tensor, |_, tensor| Ok(tensor.dtype))
    }

    pub(crate) fn byte_counts(&self, tensor: TensorRef) -> Result<ByteCounts, Error> {
        let reserved = |count: Option<Quantity>| {
            let count = count.ok_or_else(no_byte_size)?;
            self.reserve_parts(count.exact.as_ref().map_or(1, Size::complexity))?;
            Ok::<_, engine::Error>(count)
        };
        self.access("nbytes", tensor, |cx, tensor| {
            Ok(ByteCounts {
                nbytes: reserved(tensor.nbytes_quantity(cx)?)?,
                storage_nbytes: reserved(tensor.storage_quantity(cx)?)?,
            })
        })
    }

    /// The view that PyTorch's `expand` gives.
    #[inline]
    pub(crate) fn expand(&self, tensor: TensorRef, target: ExpandTarget) -> Result<Descriptor, Error> {
        self.on_tensor(tensor, target.symbols, |cx, tensor| {
            let mut sizes = Dims::new();
            target.parse_into(cx, &mut sizes).map_err(|error| target.unread(error, tensor))?;
            let arguments = || smallvec![tensor.clone().into(), sizes.clone().into()];
            let mut view = tensor.bare_view();
            run_observed(cx, self.observer(), "expand", arguments, |cx| {
                expand_into(cx, tensor, &sizes, &mut view.layout)
            })?;
            if !cx.scope.is_empty() {
                view = view.standalone(cx)?;
            }
            self.reserve_tensor(&view)?;
            Ok(Descriptor::of(view, &cx.scope))
        })
    }

    /// The tensor itself, with its bindings put in.
    pub(super) fn descriptor(&self, tensor: TensorRef) -> Result<Descriptor, Error> {
        self.on_tensor(tensor, &[], |cx, tensor| Ok(Descriptor::of(tensor.clone(), &cx.scope)))
    }

    /// Runs `work` on the tensor, in a scope that also has the `symbols`.
    #[inline]
    fn on_tensor<T>(
        &self,
        tensor: TensorRef,
        symbols: &[Declaration],
        work: impl FnOnce(&mut Context, &Tensor) -> Result<T, Error>,
    ) -> Result<T, Error> {
        // Most questions are all numbers, and gathering an empty scope would be a quarter of their cost.
        if let TensorSource::Fields(fields) = tensor.source
            && tensor.bindings.is_empty()
            && symbols.is_empty()
            && fields.is_all_numbers()
        {
            let mut spec = TensorSpec::default();
            let mut cx = Context::over(Scope::new(), &self.budget);
            self.budget.charge(4)?;
            fields.parse_into(&mut spec, &self.budget)?;
            let mut tensor = Tensor::bare(spec.dtype);
            spec.build_into(&cx, &mut tensor)?;
            return work(&mut cx, &tensor);
        }
        self.input(tensor)?.with_tensor(symbols, &self.budget, self.observer(), work)?
    }

    /// Runs an accessor whose only argument is the tensor, as an op that the profiler sees.
    fn access<T>(
        &self,
        op: &'static str,
        tensor: TensorRef,
        read: impl FnOnce(&Context, &Tensor) -> Result<T, engine::Error>,
    ) -> Result<T, Error> {
        self.on_tensor(tensor, &[], |cx, tensor| {
            Ok(run_observed(cx, self.observer(), op, || smallvec![tensor.clone().into()], |cx| read(cx, tensor))?)
        })
    }

    /// Reads the list that `pick` gives as numbers.
    fn numbers(
        &self,
        op: &'static str,
        pick: fn(&Tensor) -> &[Size],
        tensor: TensorRef,
        Dimensions { only, has_no_scalars }: Dimensions,
    ) -> Result<Vec<i64>, Error> {
        let one_element = [Size::ONE];
        self.on_tensor(tensor, &[], |cx, tensor| {
            let sizes = if has_no_scalars && tensor.rank() == 0 { &one_element } else { pick(tensor) };
            let arguments = || smallvec![tensor.clone().into(), only.map_or(Value::None, |dim| Size::from(dim).into())];
            self.reserve(8 * sizes.len() as u64)?;
            let noun = op.trim_end_matches('s');
            Ok(run_observed(cx, self.observer(), op, arguments, |cx| tensor.numbers(cx, noun, sizes, only))?)
        })
    }
}

fn dynamism(cx: &Context, tensor: &Tensor) -> Result<Dynamism, engine::Error> {
    let mut dynamism = Dynamism::Static;
    for size in tensor.shape().iter().filter(|size| size.as_int().is_none()) {
        if cx.prover().bounds(size)?.upper.is_none() {
            return Ok(Dynamism::Unbounded);
        }
        dynamism = Dynamism::Bounded;
    }
    Ok(dynamism)
}

impl ExpandTarget<'_> {
    #[inline]
    fn parse_into(&self, cx: &mut Context, sizes: &mut Dims) -> Result<(), engine::Error> {
        if !self.numbers.is_empty() && !self.expressions.is_empty() {
            return Err(engine::Error::field("shape", "give the target as shape or as sym_shape, not both"));
        }
        check_rank(self.numbers.len() + self.expressions.len()).map_err(|error| error.subject("shape"))?;
        sizes.extend(self.numbers.iter().map(|&number| Size::from(number)));
        for (dim, text) in self.expressions.iter().enumerate() {
            sizes.push(size_argument(cx, text).map_err(|error| {
                let field = format!("sym_shape[{dim}]");
                error.while_doing(format_args!("{field}, {}", quoted(text))).subject(&field)
            })?);
        }
        Ok(())
    }

    /// An error of `expand` holds both shapes, even if the target could not be read.
    #[cold]
    fn unread(&self, error: engine::Error, tensor: &Tensor) -> Error {
        let target: Vec<String> = if self.expressions.is_empty() {
            self.numbers.iter().take(MAX_TUPLE_ITEMS).map(i64::to_string).collect()
        } else {
            self.expressions.iter().take(MAX_TUPLE_ITEMS).cloned().collect()
        };
        let shown = target.join(", ");
        let error = error.while_doing(format_args!("cannot expand {:?} to [{}]", tensor.shape(), shown.escape_debug()));
        Error::UnreadTarget(Box::new((error.op("expand").shape(tensor.shape()), target)))
    }
}
