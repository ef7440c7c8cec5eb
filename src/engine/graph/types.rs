//! The types of a graph's values.

use std::rc::Rc;

use foldhash::HashMap;

use crate::engine::symbolic::Size;
use crate::engine::tensor::Dtype;

#[derive(Clone)]
pub(crate) enum Type {
    Tensor(TensorTypeId),
    /// A list of tensors, given as tensors that together have its bytes.
    Sequence(Rc<[TensorTypeId]>),
    /// A value that may be absent. `None` is one that is known to be.
    Optional(Option<Rc<Type>>),
    /// With the reason.
    Unknown(Rc<str>),
}

impl Type {
    /// The tensors that hold a value's bytes. `None` if they are not known.
    pub fn tensors(&self) -> Option<&[TensorTypeId]> {
        match self {
            Self::Tensor(tensor) => Some(std::slice::from_ref(tensor)),
            Self::Sequence(tensors) => Some(tensors),
            Self::Optional(Some(inner)) => inner.tensors(),
            Self::Optional(None) => Some(&[]),
            Self::Unknown(_) => None,
        }
    }
}

pub(crate) struct TensorType {
    pub dtype: Dtype,
    pub shape: Rc<[Size]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct TensorTypeId(usize);

/// Each distinct dtype and shape, once. Thousands of values share a few types, so a pass works once for each type.
#[derive(Default)]
pub(crate) struct TensorTypes {
    all: Vec<TensorType>,
    ids: HashMap<Dtype, HashMap<Rc<[Size]>, TensorTypeId>>,
}

impl TensorTypes {
    pub fn intern(&mut self, dtype: Dtype, shape: &[Size]) -> TensorTypeId {
        let by_shape = self.ids.entry(dtype).or_default();
        if let Some(&id) = by_shape.get(shape) {
            return id;
        }
        let id = TensorTypeId(self.all.len());
        let shape: Rc<[Size]> = shape.into();
        by_shape.insert(shape.clone(), id);
        self.all.push(TensorType { dtype, shape });
        id
    }

    /// The type of a buffer of which only the length is known.
    pub fn bytes(&mut self, nbytes: Size) -> Type {
        Type::Tensor(self.intern(Dtype::Uint8, &[nbytes]))
    }

    pub fn get(&self, id: TensorTypeId) -> &TensorType {
        &self.all[id.0]
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }
}
