//! Questions about one tensor.

use smallvec::smallvec;

use super::question::Question;
use super::session::{Session, missing_tensor};
use crate::engine::limits::MAX_TUPLE_ITEMS;
use crate::engine::{
    Condition, Context, Declaration, Descriptor, Dims, Error, MemoryFormat, Quantity, Scope, Size, Tensor, TensorSpec,
    Truth, Value, expand_into, no_byte_size, run_observed, size_argument, tensor_text,
};
use crate::store::StoredNames;
use crate::wire::pb::{self, tensor_ref};
use crate::wire::{self, Failure, encode_dtype, encode_quantity, encode_truth};

impl Question for pb::TensorRef {
    type Answer = Descriptor;

    fn stored_names<'a>(&'a self, names: &mut StoredNames<'a>) {
        if let Some(tensor_ref::Source::Name(name)) = &self.source {
            names.tensors.push(name);
        }
    }

    fn answer(&self, session: &mut Session) -> Result<Descriptor, Failure> {
        session.start_question()?;
        session.on_tensor(Some(self), &[], |cx, tensor| Ok::<_, Error>(Descriptor::of(tensor.clone(), &cx.scope)))
    }
}

impl Session<'_> {
    #[inline]
    fn on_tensor<T, E: Into<Failure>>(
        &self,
        tensor: Option<&pb::TensorRef>,
        symbols: &[Declaration],
        work: impl FnOnce(&mut Context, &Tensor) -> Result<T, E>,
    ) -> Result<T, Failure> {
        let tensor = tensor.ok_or_else(missing_tensor)?;
        // Most questions are all numbers, and gathering an empty scope would be a quarter of their cost.
        if let Some(tensor_ref::Source::Spec(spec)) = &tensor.source
            && wire::has_no_symbols(spec)
            && tensor.bindings.is_empty()
            && symbols.is_empty()
        {
            let mut stated = TensorSpec::default();
            let mut cx = Context::over(Scope::new(), &self.budget);
            self.budget.charge(4)?;
            wire::decode_spec_into(spec, &mut stated, &self.budget)?;
            let mut tensor = Tensor::bare(stated.dtype);
            stated.build_into(&cx, &mut tensor)?;
            return work(&mut cx, &tensor).map_err(Into::into);
        }
        let mut source = self.source(tensor)?;
        source.with_tensor(symbols, &self.budget, self.observer(), work)?.map_err(Into::into)
    }

    /// Runs an accessor whose only argument is the tensor.
    fn access<T>(
        &self,
        op: &'static str,
        tensor: Option<&pb::TensorRef>,
        read: impl FnOnce(&Context, &Tensor) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        self.on_tensor(tensor, &[], |cx, tensor| {
            run_observed(cx, self.observer(), op, || smallvec![tensor.clone().into()], |cx| read(cx, tensor))
        })
    }

    /// Reads sizes or strides, whichever `of` picks, as numbers.
    fn numbers(
        &self,
        op: &'static str,
        of: fn(&Tensor) -> &[Size],
        tensor: Option<&pb::TensorRef>,
        dim: Option<i32>,
        legacy_no_scalars: bool,
    ) -> Result<Vec<i64>, Failure> {
        let dim = dim.map(i64::from);
        let unit = [Size::ONE];
        self.on_tensor(tensor, &[], |cx, tensor| {
            let sizes = if legacy_no_scalars && tensor.rank() == 0 { &unit } else { of(tensor) };
            let arguments = || smallvec![tensor.clone().into(), dim.map_or(Value::None, |dim| Size::from(dim).into())];
            self.reserve(8 * sizes.len() as u64)?;
            run_observed(cx, self.observer(), op, arguments, |cx| {
                tensor.numbers(cx, op.trim_end_matches('s'), sizes, dim)
            })
        })
    }
}

/// Implements `Question` for requests that have one `tensor`.
macro_rules! ask_about_tensor {
    ($($request:ident -> $response:ident by $answer:ident;)*) => {$(
        impl Question for pb::$request {
            type Answer = pb::$response;

            fn stored_names<'a>(&'a self, names: &mut StoredNames<'a>) {
                self.tensor.iter().for_each(|tensor| tensor.stored_names(names));
            }

            #[inline]
            fn answer(&self, session: &mut Session) -> Result<pb::$response, Failure> {
                $answer(self, session)
            }
        }
    )*};
}

ask_about_tensor! {
    DescribeRequest -> DescribeResponse by describe;
    GetShapeRequest -> GetShapeResponse by get_shape;
    GetStridesRequest -> GetStridesResponse by get_strides;
    GetDtypeRequest -> GetDtypeResponse by get_dtype;
    GetNbytesRequest -> GetNbytesResponse by get_nbytes;
    ValidateExpandRequest -> ValidateExpandResponse by validate_expand;
}

fn element_bits(tensor: &Tensor) -> i32 {
    tensor.dtype.bits().map_or(0, u32::cast_signed)
}

fn describe(request: &pb::DescribeRequest, session: &Session) -> Result<pb::DescribeResponse, Failure> {
    session.access("describe", request.tensor.as_ref(), |cx, tensor| {
        // The text is about as long as the spec, and so are the three counts together.
        session.reserve_parts(2 * tensor.complexity())?;
        // A property whose expression grows too long is left unproved, since the others are worth having.
        let truth = |condition: Result<Condition, Error>| {
            let truth = cx.budget.unless_too_long(condition.and_then(|condition| cx.prover().truth(&condition)))?;
            Ok::<_, Error>(encode_truth(truth.unwrap_or(Truth::Depends)))
        };
        let order = cx.budget.unless_too_long(tensor.reported_order(cx))?.flatten().unwrap_or_default();
        let text = tensor_text(cx, tensor);
        Ok(pb::DescribeResponse {
            spec: Some(session.spec(tensor, &cx.scope)?),
            text,
            rank: tensor.rank() as i32,
            numel: Some(encode_quantity(&tensor.numel_quantity(cx)?)),
            element_bits: element_bits(tensor),
            nbytes: tensor.nbytes_quantity(cx)?.as_ref().map(encode_quantity),
            storage_nbytes: tensor.storage_quantity(cx)?.as_ref().map(encode_quantity),
            dim_order: order.into_iter().map(i32::from).collect(),
            shape_dynamism: dynamism(cx, tensor)?.into(),
            is_contiguous: truth(tensor.is_contiguous(cx, MemoryFormat::Contiguous))?,
            is_channels_last: truth(tensor.is_channels_last(cx))?,
            is_non_overlapping_and_dense: truth(tensor.layout.is_dense(cx))?,
        })
    })
}

fn dynamism(cx: &Context, tensor: &Tensor) -> Result<pb::ShapeDynamism, Error> {
    let mut dynamism = pb::ShapeDynamism::Static;
    for size in tensor.shape().iter().filter(|size| size.as_int().is_none()) {
        if cx.prover().bounds(size)?.upper.is_none() {
            return Ok(pb::ShapeDynamism::DynamicUnbound);
        }
        dynamism = pb::ShapeDynamism::DynamicBound;
    }
    Ok(dynamism)
}

fn get_shape(request: &pb::GetShapeRequest, session: &Session) -> Result<pb::GetShapeResponse, Failure> {
    let shape =
        session.numbers("sizes", Tensor::shape, request.tensor.as_ref(), request.dim, request.legacy_no_scalars)?;
    Ok(pb::GetShapeResponse { shape })
}

fn get_strides(request: &pb::GetStridesRequest, session: &Session) -> Result<pb::GetStridesResponse, Failure> {
    let strides = session.numbers(
        "strides",
        |tensor| &tensor.layout.strides,
        request.tensor.as_ref(),
        request.dim,
        request.legacy_no_scalars,
    )?;
    Ok(pb::GetStridesResponse { strides })
}

fn get_dtype(request: &pb::GetDtypeRequest, session: &Session) -> Result<pb::GetDtypeResponse, Failure> {
    session.access("dtype", request.tensor.as_ref(), |_, tensor| {
        Ok(pb::GetDtypeResponse {
            dtype: encode_dtype(tensor.dtype),
            name: tensor.dtype.name().into(),
            element_bits: element_bits(tensor),
        })
    })
}

fn get_nbytes(request: &pb::GetNbytesRequest, session: &Session) -> Result<pb::GetNbytesResponse, Failure> {
    session.access("nbytes", request.tensor.as_ref(), |cx, tensor| {
        let quantity = |count: Option<Quantity>| {
            let count = count.ok_or_else(no_byte_size)?;
            session.reserve_parts(count.exact.as_ref().map_or(1, Size::complexity))?;
            Ok::<_, Error>(Some(encode_quantity(&count)))
        };
        Ok(pb::GetNbytesResponse {
            nbytes: quantity(tensor.nbytes_quantity(cx)?)?,
            storage_nbytes: quantity(tensor.storage_quantity(cx)?)?,
        })
    })
}

#[inline]
fn validate_expand(
    request: &pb::ValidateExpandRequest,
    session: &Session,
) -> Result<pb::ValidateExpandResponse, Failure> {
    let symbols = wire::decode_declarations(&request.symbols)?;
    session.on_tensor(request.tensor.as_ref(), &symbols, |cx, tensor| -> Result<_, Failure> {
        let mut target = Dims::new();
        decode_target(cx, request, &mut target).map_err(|error| with_unread_target(error, tensor, request))?;
        let arguments = || smallvec![tensor.clone().into(), target.clone().into()];
        let mut view = tensor.bare_view();
        run_observed(cx, session.observer(), "expand", arguments, |cx| {
            expand_into(cx, tensor, &target, &mut view.layout)
        })?;
        if !cx.scope.is_empty() {
            view = view.standalone(cx)?;
        }
        Ok(pb::ValidateExpandResponse { spec: Some(session.spec(&view, &cx.scope)?) })
    })
}

/// An expand error holds both shapes, even if the target could not be read.
fn with_unread_target(error: Error, tensor: &Tensor, request: &pb::ValidateExpandRequest) -> Failure {
    let numbers = request.shape.iter().map(i64::to_string).filter(|_| request.sym_shape.is_empty());
    let target: Vec<String> = numbers.chain(request.sym_shape.iter().cloned()).take(MAX_TUPLE_ITEMS).collect();
    let shown = target.join(", ");
    let error = error.while_doing(format_args!("cannot expand {:?} to [{}]", tensor.shape(), shown.escape_debug()));
    let mut failure = Failure::from(error.op("expand").shape(tensor.shape()));
    failure.0.target_shape = target;
    failure
}

#[inline]
fn decode_target(cx: &mut Context, request: &pb::ValidateExpandRequest, target: &mut Dims) -> Result<(), Error> {
    if !request.shape.is_empty() && !request.sym_shape.is_empty() {
        return Err(Error::field("shape", "give the target as shape or as sym_shape, not both"));
    }
    wire::decode_twins("shape", &request.shape, &request.sym_shape, target, |text| size_argument(cx, text))
}
