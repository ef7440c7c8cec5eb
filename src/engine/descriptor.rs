//! The engine's public face: a tensor together with the ranges of its symbols.

use std::fmt;
use std::str::FromStr;

use super::budget::Budget;
use super::error::{Error, Result};
use super::size::{Bounds, Size};
use crate::engine::context::Context;
use crate::engine::python::{TensorInput, evaluate};
use crate::engine::symbolic::{Scope, Truth};
use crate::engine::syntax::tensor_text;
use crate::engine::tensor::{Dims, Dtype, Tensor, TensorSpec, no_byte_size};
use crate::engine::torch::{Value, expand, permute, view};

/// Everything about a tensor except its data.
///
/// It parses from tensor text and displays as it. Ops give a new descriptor, or say why there is none.
///
/// ```
/// use tensormeta::{Descriptor, Reason};
///
/// let tokens: Descriptor = "i64[n<=25, 2]".parse()?;
/// assert_eq!(tokens.sizes().unwrap_err().reason(), Reason::DynamicSizeAccess);
///
/// let nbytes = tokens.nbytes()?;
/// assert_eq!(nbytes.to_string(), "16*n");
/// assert_eq!(tokens.bounds(&nbytes)?.upper, Some(400));
/// assert_eq!(tokens.bind(&[("n", 3)])?.sizes()?, [3, 2]);
/// # Ok::<(), tensormeta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Descriptor {
    pub(crate) tensor: Tensor,
    /// Exactly the symbols that the tensor has.
    pub(crate) scope: Scope,
}

fn numbers(sizes: &[i64]) -> Dims {
    sizes.iter().map(|&size| size.into()).collect()
}

impl Descriptor {
    pub(crate) fn of(mut tensor: Tensor, scope: &Scope) -> Self {
        (tensor.aliases_input, tensor.storage) = (Truth::Always, 0);
        Self { scope: tensor.own_scope(scope), tensor }
    }

    /// A static, row-major tensor.
    pub fn new(dtype: Dtype, shape: &[i64]) -> Result<Self> {
        TensorInput::from_spec(TensorSpec::new(dtype, numbers(shape)), Vec::new()).descriptor(&Budget::default())
    }

    /// The element type.
    pub fn dtype(&self) -> Dtype {
        self.tensor.dtype
    }

    /// The size of each dimension, dynamic or not.
    pub fn shape(&self) -> &[Size] {
        self.tensor.shape()
    }

    /// The stride of each dimension, in elements.
    pub fn strides(&self) -> &[Size] {
        &self.tensor.layout.strides
    }

    /// Where the first element lies in the buffer, in elements.
    pub fn storage_offset(&self) -> &Size {
        &self.tensor.layout.offset
    }

    /// The sizes as numbers. Fails with [`DynamicSizeAccess`](crate::Reason::DynamicSizeAccess) rather than guess.
    pub fn sizes(&self) -> Result<Vec<i64>> {
        self.ask("sizes", |cx| self.tensor.numbers(cx, "size", self.shape(), None))
    }

    /// The number of elements.
    pub fn numel(&self) -> Result<Size> {
        self.ask("numel", |cx| self.tensor.numel(cx))
    }

    /// The bytes of a dense copy. Fails for strings.
    pub fn nbytes(&self) -> Result<Size> {
        self.ask("nbytes", |cx| self.tensor.nbytes(cx)?.ok_or_else(no_byte_size))
    }

    /// Bounds on a size, stride or count of this tensor, over all values of its symbols.
    pub fn bounds(&self, size: &Size) -> Result<Bounds> {
        self.ask("bounds", |cx| cx.prover().bounds(size))
    }

    /// The tensor with values for some or all of its symbols.
    pub fn bind(&self, values: &[(&str, i64)]) -> Result<Self> {
        let budget = Budget::default();
        let mut source = TensorInput::of(&self.tensor, self.scope.clone(), &budget);
        source.bindings = values.iter().map(|&(name, value)| (name.into(), value)).collect();
        source.descriptor(&budget)
    }

    /// PyTorch's `expand`. -1 keeps a dimension's size.
    pub fn expand(&self, shape: &[i64]) -> Result<Self> {
        self.derive("expand", |cx| expand(cx, &self.tensor, &numbers(shape)))
    }

    /// PyTorch's `view`. One size may be -1.
    pub fn view(&self, shape: &[i64]) -> Result<Self> {
        self.derive("view", |cx| view(cx, &self.tensor, &numbers(shape)))
    }

    /// PyTorch's `permute`.
    pub fn permute(&self, dims: &[i64]) -> Result<Self> {
        self.derive("permute", |cx| permute(cx, &self.tensor, dims))
    }

    /// Runs a program in which this tensor is `x`, and whose value is one tensor. That reaches every op.
    ///
    /// ```
    /// let hidden: tensormeta::Descriptor = "f16[b<=64, s<=8192, 768]".parse()?;
    /// let heads = hidden.apply("x.view(b, s, 12, 64).transpose(1, 2)")?;
    /// assert_eq!(format!("{:?}", heads.strides()), "[768*s, 64, 768, 1]");
    /// # Ok::<(), tensormeta::Error>(())
    /// ```
    pub fn apply(&self, program: &str) -> Result<Self> {
        let budget = Budget::default();
        let inputs = vec![("x", TensorInput::of(&self.tensor, self.scope.clone(), &budget))];
        let evaluation = evaluate(program, inputs, Default::default(), Default::default(), &budget)?;
        Ok(Self::of(Value::into_only_tensor(evaluation.value?)?, &evaluation.scope))
    }

    #[inline]
    fn ask<T>(&self, op: &'static str, question: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
        Context::over(self.scope.clone(), &Budget::default()).run_checked(question).map_err(|error| error.op(op))
    }

    #[inline]
    fn derive(&self, op: &'static str, make: impl FnOnce(&mut Context) -> Result<Tensor>) -> Result<Self> {
        self.ask(op, |cx| {
            make(cx).and_then(|tensor| if tensor.is_static() { Ok(tensor) } else { tensor.standalone(cx) })
        })
        .map(|tensor| Self::of(tensor, &self.scope))
    }
}

impl FromStr for Descriptor {
    type Err = Error;

    /// Reads a literal such as `f32[batch<=8, 3]`, or any program whose value is one tensor.
    fn from_str(text: &str) -> Result<Self> {
        let budget = Budget::default();
        TensorInput::text(text, &budget)?.descriptor(&budget)
    }
}

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&tensor_text(&Context::over(self.scope.clone(), &Budget::default()), &self.tensor))
    }
}

impl TensorInput<'_> {
    pub(crate) fn descriptor(&mut self, budget: &Budget) -> Result<Descriptor> {
        self.with_tensor(&[], budget, None, |cx, tensor| Descriptor::of(tensor.clone(), &cx.scope))
    }
}
