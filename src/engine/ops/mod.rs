//! PyTorch's ops on metadata. To add one, write its function and give it a row in `OPS`.

mod access;
mod broadcast;
mod call;
mod copy;
mod data;
mod permute;
mod promote;
mod reinterpret;
mod reshape;
mod slice;
mod split;
mod value;

pub(crate) use broadcast::{expand, expand_into};
use call::Form::{Both, Builtin, Function, Method, Property, Subscript};
pub(crate) use call::{Bound, Form, Op};
pub(crate) use permute::permute;
pub(crate) use reshape::view;
pub(crate) use value::{Tuple, Value, check_items};

use super::dtype::Dtype;
use super::layout::Dims;
use value::DimList;

/// Each row is an op's form, name, parameters and function. The function takes one argument for each parameter.
macro_rules! ops {
    ($($form:ident $name:literal ($($parameter:literal),*) $function:expr;)*) => {
        &[$(Op {
            name: $name,
            form: $form,
            parameters: &[$($parameter),*],
            run: |cx, arguments| ($function)(cx, $(arguments.next($parameter)?),*).map(Value::from),
        }),*]
    };
}

pub(crate) static OPS: &[Op] = ops! {
    Method "expand" ("self", "*size") |cx, x, size: Dims| expand(cx, x, &size);
    Method "expand_as" ("self", "other") broadcast::expand_as;
    Both "broadcast_to" ("self", "*size") |cx, x, size: Dims| expand(cx, x, &size);
    Function "broadcast_tensors" ("*tensors") broadcast::broadcast_tensors;
    Function "broadcast_shapes" ("*shapes") broadcast::broadcast_shapes;

    Method "view" ("self", "*size") reshape::view_shape_or_dtype;
    Method "view_as" ("self", "other") reshape::view_as;
    Both "reshape" ("self", "*shape") |cx, x, shape: Dims| reshape::reshape(cx, x, &shape);
    Method "reshape_as" ("self", "other") reshape::reshape_as;
    Both "flatten" ("self", "start_dim=0", "end_dim=-1") reshape::flatten;
    Both "unflatten" ("self", "dim", "sizes") reshape::unflatten;
    Both "ravel" ("self") reshape::ravel;
    Function "view_as_real" ("self") reinterpret::view_as_real;
    Function "view_as_complex" ("self") reinterpret::view_as_complex;

    Both "permute" ("self", "*dims") |cx, x, dims: DimList| permute(cx, x, &dims);
    Both "transpose" ("self", "dim0", "dim1") permute::transpose;
    Both "swapaxes" ("self", "axis0", "axis1") permute::transpose;
    Both "swapdims" ("self", "dim0", "dim1") permute::transpose;
    Both "t" ("self") permute::t;
    Property "T" ("self") permute::reversed;
    Property "mT" ("self") permute::matrix_transpose;
    Both "movedim" ("self", "source", "destination") permute::movedim;
    Both "moveaxis" ("self", "source", "destination") permute::movedim;
    Both "squeeze" ("self", "*dim=None") permute::squeeze;
    Both "unsqueeze" ("self", "dim") permute::unsqueeze;

    Both "narrow" ("self", "dim", "start", "length") slice::narrow;
    Both "select" ("self", "dim", "index") slice::select;
    Subscript "getitem" ("self", "*indices") slice::getitem;
    Both "diagonal" ("self", "offset=0", "dim1=0", "dim2=1") slice::diagonal;
    Method "unfold" ("self", "dimension", "size", "step") slice::unfold;
    Both "as_strided" ("self", "size", "stride", "storage_offset=None") slice::as_strided;
    Both "split" ("self", "split_size", "dim=0") split::split;
    Both "chunk" ("self", "chunks", "dim=0") split::chunk;
    Both "unbind" ("self", "dim=0") split::unbind;

    Method "contiguous" ("self", "*, memory_format=torch.contiguous_format") copy::contiguous;
    Both "clone" ("self", "*, memory_format=torch.preserve_format") copy::clone;
    Method "to" ("self", "dtype=None", "non_blocking=False", "copy=False", "*, memory_format=torch.preserve_format", "device=None") copy::to;
    Method "type_as" ("self", "other") copy::type_as;
    Function "empty" ("*size", "dtype=None", "memory_format=torch.contiguous_format", "device=None") copy::empty;
    Function "empty_like" ("self", "*, dtype=None", "memory_format=torch.preserve_format", "device=None") copy::empty_like;
    Method "bool" ("self", "*, memory_format=torch.preserve_format") copy::cast(Dtype::Bool);
    Method "byte" ("self", "*, memory_format=torch.preserve_format") copy::cast(Dtype::Uint8);
    Method "char" ("self", "*, memory_format=torch.preserve_format") copy::cast(Dtype::Int8);
    Method "short" ("self", "*, memory_format=torch.preserve_format") copy::cast(Dtype::Int16);
    Method "int" ("self", "*, memory_format=torch.preserve_format") copy::cast(Dtype::Int32);
    Method "long" ("self", "*, memory_format=torch.preserve_format") copy::cast(Dtype::Int64);
    Method "half" ("self", "*, memory_format=torch.preserve_format") copy::cast(Dtype::Float16);
    Method "bfloat16" ("self", "*, memory_format=torch.preserve_format") copy::cast(Dtype::Bfloat16);
    Method "float" ("self", "*, memory_format=torch.preserve_format") copy::cast(Dtype::Float32);
    Method "double" ("self", "*, memory_format=torch.preserve_format") copy::cast(Dtype::Float64);
    Method "chalf" ("self", "*, memory_format=torch.preserve_format") copy::cast(Dtype::Complex32);
    Method "cfloat" ("self", "*, memory_format=torch.preserve_format") copy::cast(Dtype::Complex64);
    Method "cdouble" ("self", "*, memory_format=torch.preserve_format") copy::cast(Dtype::Complex128);
    Function "promote_types" ("type1", "type2") promote::promote_types;
    Function "result_type" ("tensor", "other") promote::result_type;

    Both "nonzero" ("self", "*, as_tuple=False") data::nonzero;
    Both "masked_select" ("self", "mask") data::masked_select;

    Property "shape" ("self") |cx, x| access::size(cx, x, None);
    Method "size" ("self", "dim=None") access::size;
    Method "stride" ("self", "dim=None") access::stride;
    Method "dim" ("self") access::rank;
    Property "ndim" ("self") access::rank;
    Both "numel" ("self") access::numel;
    Property "nbytes" ("self") access::nbytes;
    Method "element_size" ("self") access::element_size;
    Property "itemsize" ("self") access::element_size;
    Method "storage_offset" ("self") access::storage_offset;
    Property "dtype" ("self") access::dtype;
    Property "device" ("self") access::device;
    Method "is_contiguous" ("self", "*, memory_format=torch.contiguous_format") access::is_contiguous;
    Method "dim_order" ("self") access::dim_order;
    Builtin "largest" ("symbol", "condition") access::largest;
};

/// One signature for each op, such as `narrow(self, dim, start, length)`.
pub(crate) fn op_signatures() -> impl Iterator<Item = String> {
    OPS.iter().map(Op::to_string)
}
