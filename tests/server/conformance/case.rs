//! The recorded cases, as `conformance/generate.py` writes them.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use crate::support::pb;

/// A value for each symbol.
pub type Point = BTreeMap<String, i64>;

/// A tensor to ask about.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tensor {
    dtype: String,
    /// Numbers, or strings that hold expressions.
    shape: Vec<serde_json::Value>,
    #[serde(default)]
    strides: Vec<i64>,
    #[serde(default)]
    offset: i64,
    #[serde(default)]
    dim_order: Vec<i32>,
    memory_format: Option<String>,
    pub buffer: Option<i64>,
}

impl Tensor {
    /// The sizes, unless one is dynamic.
    pub fn static_shape(&self) -> Option<Vec<i64>> {
        self.shape.iter().map(serde_json::Value::as_i64).collect()
    }

    /// The order of the dimensions in memory, unless the tensor has gaps or repeats.
    pub fn dense_order(&self) -> Option<Vec<usize>> {
        let shape = self.static_shape()?;
        let mut order: Vec<_> = (0..shape.len()).collect();
        if self.strides.is_empty() {
            return Some(order);
        }
        order.sort_by_key(|&dim| -self.strides[dim]);
        let step = |step, &dim: &usize| (self.strides[dim] == step).then(|| step * shape[dim].max(1));
        order.iter().rev().try_fold(1, step).map(|_| order)
    }

    /// The tensor with a new symbol for each size. Their values are added to `point`.
    pub fn with_symbols(&self, point: &mut Point) -> pb::TensorRef {
        let mut sizes = String::new();
        for size in self.static_shape().expect("a static tensor") {
            sizes += &format!("s{}>=0, ", point.len());
            point.insert(format!("s{}", point.len()), size);
        }
        let layout = match self.dense_order() {
            Some(order) if order.is_sorted() => String::new(),
            Some(order) => format!("(dim_order={order:?})"),
            None => format!("(strides={:?})", self.strides),
        };
        reference(pb::tensor_ref::Source::Text(format!("{}[{sizes}]{layout}", self.dtype)))
    }

    pub fn to_ref(&self, symbols: &[pb::SymbolRange]) -> pb::TensorRef {
        let mut spec = pb::TensorSpec {
            dtype: dtype_named(&self.dtype).into(),
            strides: self.strides.clone(),
            storage_offset: self.offset,
            dim_order: self.dim_order.clone(),
            buffer_nbytes: self.buffer,
            ..Default::default()
        };
        if let Some(format) = &self.memory_format {
            let name = format!("MEMORY_FORMAT_{}", format.to_uppercase());
            spec.set_memory_format(pb::MemoryFormat::from_str_name(&name).expect("a memory format of the contract"));
        }
        if let Some(shape) = self.static_shape() {
            spec.shape = shape;
        } else {
            let text = |size: &serde_json::Value| size.as_str().map_or_else(|| size.to_string(), str::to_owned);
            spec.sym_shape = self.shape.iter().map(text).collect();
            spec.symbols = symbols.to_vec();
        }
        reference(pb::tensor_ref::Source::Spec(Box::new(spec)))
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let sizes: Vec<_> = self.shape.iter().map(ToString::to_string).collect();
        write!(out, "{}[{}]", self.dtype, sizes.join(", "))?;
        if !self.strides.is_empty() {
            write!(out, "(strides={:?})", self.strides)?;
        }
        Ok(())
    }
}

pub fn reference(source: pb::tensor_ref::Source) -> pb::TensorRef {
    pb::TensorRef { source: Some(source), ..Default::default() }
}

pub fn dtype_named(name: &str) -> pb::Dtype {
    pb::Dtype::from_str_name(&format!("DTYPE_{}", name.to_uppercase())).expect("a dtype of the contract")
}

pub fn evaluate_request(
    program: &str,
    inputs: &BTreeMap<String, Tensor>,
    symbols: Vec<pb::SymbolRange>,
) -> pb::EvaluateRequest {
    let inputs = inputs.iter().map(|(name, tensor)| (name.clone(), tensor.to_ref(&symbols))).collect();
    pb::EvaluateRequest { program: program.to_owned(), inputs, symbols, ..Default::default() }
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Layout {
    pub dtype: String,
    pub shape: Vec<i64>,
    pub strides: Vec<i64>,
    pub offset: i64,
}

/// One value that a program gave.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(untagged)]
pub enum Recorded {
    Tensor {
        #[serde(flatten)]
        layout: Layout,
        aliases: bool,
    },
    Integer(i64),
    Truth(bool),
    Dtype(String),
}

/// What PyTorch did with static tensors.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Values(Vec<Recorded>),
    /// No reasons means that any reason an op can give will do.
    Error {
        line: i32,
        reasons: Vec<String>,
        dim: Option<i32>,
    },
}
