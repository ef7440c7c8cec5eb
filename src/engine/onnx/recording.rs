//! Puts the walk's values into the one graph, and pays for the memory that they hold.

use std::rc::Rc;

use super::allowance::own_bytes;
use super::element::Element;
use super::model::{Graph, ValueId};
use super::state::{Slot, State};
use super::value::{Contents, Sequence, Tensor, Value};
use crate::engine::error::Result;
use crate::engine::graph::{self, Storage, TensorTypeId, Type};
use crate::engine::limits::MAX_LISTED_ELEMENTS;
use crate::engine::size::sizes_bytes;
use crate::engine::symbolic::Size;
use crate::engine::tensor::{Dims, Dtype};

/// A tensor with no more elements than this always keeps them, since it is likely to be a shape.
const MOST_ALWAYS_LISTED: usize = 8;
/// About what a new type takes beside its shape, in the table of types and in each pass's cache.
const TYPE_BYTES: usize = 192;

impl State<'_> {
    /// Records a value under a name of the file, and gives the slot for it.
    pub fn record(&mut self, id: ValueId, value: Value, storage: Storage) -> Result<Slot> {
        let value = self.within_element_limit(value);
        // A list that grows by doubling may have as much room again.
        self.allowance.hold(2 * size_of::<graph::Value>() + own_bytes(&value))?;
        let kind = self.type_of(&value)?;
        let recorded = self.graph.add_value(graph::Value::new(self.model.name(id), kind, storage));
        if storage == Storage::Constant
            && let Some([Element::Float(number)]) = value.tensor().and_then(|tensor| tensor.elements())
        {
            self.scalars.insert(recorded, *number);
        }
        Ok(Slot { value, recorded, simplified_at: None })
    }

    pub fn load_initializers(&mut self, graph: &Graph) -> Result<()> {
        for (id, constant) in &graph.initializers {
            let slot = self.record(*id, Tensor::stored(constant).into(), Storage::Constant)?;
            self.set(*id, Some(slot));
        }
        Ok(())
    }

    /// The value, without its elements if the graph has listed too many already.
    fn within_element_limit(&mut self, value: Value) -> Value {
        if let Value::Tensor(tensor) = &value
            && let Contents::Elements(elements) = &tensor.contents
            && elements.len() > MOST_ALWAYS_LISTED
            && Rc::strong_count(elements) == 1
        {
            self.listed_elements += elements.len();
            if self.listed_elements > MAX_LISTED_ELEMENTS {
                return tensor.blank().into();
            }
        }
        value
    }

    fn type_of(&mut self, value: &Value) -> Result<Type> {
        Ok(match value {
            Value::Tensor(tensor) => Type::Tensor(self.tensor_type(tensor.dtype, &tensor.shape)?),
            Value::Sequence(sequence) => Type::Sequence(self.tensors_in(sequence)?),
            Value::Maybe(inner) => Type::Optional(Some(self.type_of(inner)?.into())),
            Value::Nothing => Type::Optional(None),
            Value::Unknown(reason) => Type::Unknown(reason.clone()),
        })
    }

    /// Tensors that together have the sequence's bytes.
    fn tensors_in(&mut self, sequence: &Sequence) -> Result<Rc<[TensorTypeId]>> {
        match sequence {
            Sequence::Items(items) => {
                self.allowance.hold(items.len() * size_of::<TensorTypeId>())?;
                items.iter().map(|item| self.tensor_type(item.dtype, &item.shape)).collect()
            }
            Sequence::Alike { length, item } => {
                let stacked: Dims = item.shape.iter().chain([length]).cloned().collect();
                Ok([self.tensor_type(item.dtype, &stacked)?].into())
            }
            Sequence::Pieces { whole, .. } => Ok([self.tensor_type(whole.dtype, &whole.shape)?].into()),
        }
    }

    fn tensor_type(&mut self, dtype: Dtype, shape: &[Size]) -> Result<TensorTypeId> {
        let known_types = self.graph.types.len();
        let id = self.graph.types.intern(dtype, shape);
        if self.graph.types.len() > known_types {
            self.allowance.hold(TYPE_BYTES + sizes_bytes(shape))?;
        }
        Ok(id)
    }
}
