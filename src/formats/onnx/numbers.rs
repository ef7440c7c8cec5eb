//! The field numbers of `onnx.proto`, by message.

pub(super) mod model {
    pub const IR_VERSION: u64 = 1;
    pub const GRAPH: u64 = 7;
    pub const OPSET_IMPORT: u64 = 8;
    pub const FUNCTION: u64 = 25;
}

pub(super) mod opset {
    pub const DOMAIN: u64 = 1;
    pub const VERSION: u64 = 2;
}

pub(super) mod function {
    pub const NAME: u64 = 1;
    pub const INPUT: u64 = 4;
    pub const OUTPUT: u64 = 5;
    pub const NODE: u64 = 7;
    pub const OPSET_IMPORT: u64 = 9;
    pub const DOMAIN: u64 = 10;
    pub const DEFAULT: u64 = 11;
    pub const OVERLOAD: u64 = 13;
}

pub(super) mod graph {
    pub const NODE: u64 = 1;
    pub const INITIALIZER: u64 = 5;
    pub const INPUT: u64 = 11;
    pub const OUTPUT: u64 = 12;
    pub const VALUE_INFO: u64 = 13;
    pub const SPARSE_INITIALIZER: u64 = 15;
}

pub(super) mod node {
    pub const INPUT: u64 = 1;
    pub const OUTPUT: u64 = 2;
    pub const NAME: u64 = 3;
    pub const OP: u64 = 4;
    pub const ATTRIBUTE: u64 = 5;
    pub const DOMAIN: u64 = 7;
    pub const OVERLOAD: u64 = 8;
}

pub(super) mod attribute {
    pub const NAME: u64 = 1;
    pub const FLOAT: u64 = 2;
    pub const INT: u64 = 3;
    pub const TEXT: u64 = 4;
    pub const TENSOR: u64 = 5;
    pub const GRAPH: u64 = 6;
    pub const FLOATS: u64 = 7;
    pub const INTS: u64 = 8;
    pub const TEXTS: u64 = 9;
    pub const KIND: u64 = 20;
    pub const REFERENCE: u64 = 21;
    pub const SPARSE_TENSOR: u64 = 22;
}

/// `AttributeProto.AttributeType`.
pub(super) mod attribute_kind {
    pub const FLOAT: i64 = 1;
    pub const INT: i64 = 2;
    pub const TEXT: i64 = 3;
    pub const FLOATS: i64 = 6;
    pub const INTS: i64 = 7;
    pub const TEXTS: i64 = 8;
}

pub(super) mod tensor {
    pub const DIMS: u64 = 1;
    pub const DATA_TYPE: u64 = 2;
    pub const FLOAT_DATA: u64 = 4;
    pub const INT32_DATA: u64 = 5;
    pub const INT64_DATA: u64 = 7;
    pub const NAME: u64 = 8;
    pub const RAW_DATA: u64 = 9;
    pub const DOUBLE_DATA: u64 = 10;
    pub const UINT64_DATA: u64 = 11;
    pub const EXTERNAL_DATA: u64 = 13;
}

/// `StringStringEntryProto`.
pub(super) mod entry {
    pub const KEY: u64 = 1;
    pub const VALUE: u64 = 2;
}

pub(super) mod sparse {
    pub const VALUES: u64 = 1;
    pub const DIMS: u64 = 3;
}

pub(super) mod value_info {
    pub const NAME: u64 = 1;
    pub const TYPE: u64 = 2;
}

/// `TypeProto`, and the messages inside it.
pub(super) mod kind {
    pub const TENSOR: u64 = 1;
    pub const SEQUENCE: u64 = 4;
    pub const MAP: u64 = 5;
    pub const SPARSE_TENSOR: u64 = 8;
    pub const OPTIONAL: u64 = 9;
    pub const ELEMENT: u64 = 1;
    pub const SHAPE: u64 = 2;
    pub const MAP_KEY: u64 = 1;
    pub const MAP_VALUE: u64 = 2;
    pub const DIM: u64 = 1;
    pub const DIM_VALUE: u64 = 1;
    pub const DIM_LABEL: u64 = 2;
}
