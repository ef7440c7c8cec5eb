//! The rows of views, copies, casts and accessors.

use super::row::{Row, rows};
use crate::engine::tensor::{Dims, Dtype, Tensor};
use crate::engine::torch::argument::DimList;
use crate::engine::torch::views::{broadcast, permute, reinterpret, reshape, slice, split};
use crate::engine::torch::{access, copy, data, limits, promote};

pub(super) const ROWS: &[Row] = rows! {
    Method "expand" ("self", "*size") |cx, x, size: Dims| broadcast::expand(cx, x, &size);
    Method "expand_as" ("self", "other") broadcast::expand_as;
    Both "broadcast_to" ("self", "*size") |cx, x, size: Dims| broadcast::expand(cx, x, &size);
    Function "broadcast_tensors" ("*tensors") broadcast::broadcast_tensors;
    Function "meshgrid" ("*tensors", "indexing=None") broadcast::meshgrid;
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

    Both "permute" ("self", "*dims") |cx, x, dims: DimList| permute::permute(cx, x, &dims);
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
    Both "diagonal" ("self", "offset=0", "dim1=0", "dim2=1") slice::diagonal;
    Method "unfold" ("self", "dimension", "size", "step") slice::unfold;
    Both "as_strided" ("self", "size", "stride", "storage_offset=None") slice::as_strided;
    Both "split" ("self", "split_size", "dim=0") split::split;
    Both "split_with_sizes" ("self", "split_sizes", "dim=0") split::split_with_sizes;
    Both "tensor_split" ("self", "indices_or_sections", "dim=0") split::tensor_split;
    Both "chunk" ("self", "chunks", "dim=0") split::chunk;
    Both "unbind" ("self", "dim=0") split::unbind;

    Method "contiguous" ("self", "*, memory_format=torch.contiguous_format") copy::contiguous;
    Both "clone" ("self", "*, memory_format=torch.preserve_format") copy::clone;
    Method "to" ("self", "dtype=None", "non_blocking=False", "copy=False", "*, memory_format=torch.preserve_format"; "device=None") copy::to;
    Method "type" ("self", "dtype=None"; "non_blocking=False") copy::retyped;
    Method "cpu cuda" ("self"; "device=None", "non_blocking=False") copy::detach;
    Both "detach_" ("self") copy::detach;
    Method "type_as" ("self", "other") copy::type_as;
    Function "empty" ("*size", "dtype=None", "memory_format=torch.contiguous_format"; "device=None") copy::empty;
    Function "empty_like" ("self", "*, dtype=None", "memory_format=torch.preserve_format"; "device=None") copy::empty_like;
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
    Method "dim ndimension" ("self") access::rank;
    Property "ndim" ("self") access::rank;
    Both "numel" ("self") access::numel;
    Property "nbytes" ("self") access::nbytes;
    Method "element_size" ("self") access::element_size;
    Property "itemsize" ("self") access::element_size;
    Method "storage_offset" ("self") access::storage_offset;
    Property "dtype" ("self") access::dtype;
    Both "is_floating_point" ("self") |_, x: &Tensor| Ok(x.dtype.is_floating());
    Function "finfo" ("type=None") limits::finfo;
    Function "iinfo" ("type") limits::iinfo;
    Property "device" ("self") access::device;
    Method "is_contiguous" ("self", "*, memory_format=torch.contiguous_format") access::is_contiguous;
    Method "dim_order" ("self") access::dim_order;
    Builtin "largest" ("symbol", "condition") access::largest;
};
