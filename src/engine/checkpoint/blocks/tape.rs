//! Tensors that record the ops that make them, and when the last reference to each is dropped.

use std::borrow::Borrow;
use std::cell::RefCell;
use std::ops::{Add, Mul};
use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use crate::engine::graph::{Graph, Node, Storage, Type, Value};
use crate::engine::{Dtype, Size};

/// A list of sizes, from numbers and references to sizes.
macro_rules! shape {
    ($($size:expr),* $(,)?) => {
        [$($crate::engine::Size::from($size.to_owned())),*]
    };
}
pub(super) use shape;

/// One op and the tensor that it allocates.
struct Entry {
    /// Empty for an input.
    op: &'static str,
    name: String,
    inputs: SmallVec<[usize; 4]>,
    dtype: Dtype,
    shape: Rc<[Size]>,
    /// The last entry that was recorded while something referred to the tensor.
    last_held: usize,
    /// Whether it stays for as long as it is referred to even in a fused run, as a cache or an output does.
    is_pinned: bool,
}

#[derive(Default)]
pub(in crate::engine::checkpoint) struct Recording {
    entries: Vec<Entry>,
    /// What names start with, and how many have been numbered under it.
    scope: String,
    numbered: usize,
}

#[derive(Clone, Default)]
pub(super) struct Tape(Rc<RefCell<Recording>>);

struct Buffer {
    tape: Tape,
    entry: usize,
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let entries = &mut self.tape.0.borrow_mut().entries;
        let count = entries.len();
        if let Some(entry) = entries.get_mut(self.entry) {
            entry.last_held = count - 1;
        }
    }
}

/// A clone is another reference to the same buffer. Its shape starts with the batch and the tokens, if it has those.
#[derive(Clone)]
pub(super) struct Tensor {
    buffer: Rc<Buffer>,
    pub dtype: Dtype,
    pub shape: Rc<[Size]>,
}

impl Tape {
    pub fn enter(&self, scope: String) {
        let mut recording = self.0.borrow_mut();
        (recording.scope, recording.numbered) = (scope, 0);
    }

    pub fn input(&self, name: &str, dtype: Dtype, shape: &[Size]) -> Tensor {
        self.record("", name.into(), &[], dtype, shape)
    }

    /// The result of an op, named after its place and its number there.
    pub fn op(&self, op: &'static str, inputs: &[&Tensor], dtype: Dtype, shape: &[Size]) -> Tensor {
        let number = {
            let mut recording = self.0.borrow_mut();
            recording.numbered += 1;
            recording.numbered
        };
        self.module(op, &format!("{op}_{number}"), inputs, dtype, shape)
    }

    /// The result of an op that has a name of its own within its place.
    pub fn module(&self, op: &'static str, name: &str, inputs: &[&Tensor], dtype: Dtype, shape: &[Size]) -> Tensor {
        let name = format!("{}{name}", RefCell::borrow(&self.0).scope);
        self.record(op, name, inputs, dtype, shape)
    }

    fn record(&self, op: &'static str, name: String, inputs: &[&Tensor], dtype: Dtype, shape: &[Size]) -> Tensor {
        let entries = &mut self.0.borrow_mut().entries;
        let entry = entries.len();
        let inputs = inputs.iter().map(|input| input.buffer.entry).collect();
        let shape: Rc<[Size]> = shape.into();
        entries.push(Entry { op, name, inputs, dtype, shape: shape.clone(), last_held: entry, is_pinned: false });
        Tensor { buffer: Rc::new(Buffer { tape: self.clone(), entry }), dtype, shape }
    }

    /// Call it once every tensor is dropped.
    pub fn finish(self) -> Recording {
        self.0.take()
    }
}

impl Tensor {
    pub fn tokens(&self) -> &Size {
        &self.shape[1]
    }

    pub fn width(&self) -> i64 {
        self.shape.last().and_then(Size::as_int).unwrap_or(0)
    }

    /// Its shape with another last size.
    pub fn shape_with(&self, width: i64) -> Vec<Size> {
        self.shape[..self.shape.len() - 1].iter().cloned().chain([width.into()]).collect()
    }

    pub fn pinned(self) -> Self {
        self.buffer.tape.0.borrow_mut().entries[self.buffer.entry].is_pinned = true;
        self
    }

    pub fn view(&self, shape: &[Size]) -> Self {
        Self { shape: shape.into(), ..self.clone() }
    }

    /// A view of a part of its last dimension.
    pub fn narrow(&self, width: i64) -> Self {
        self.view(&self.shape_with(width))
    }

    /// A view of one token of each sequence.
    pub fn one_token(&self) -> Self {
        self.view(&shape![self.shape[0], 1_i64, self.width()])
    }

    /// A new tensor that is computed from this one.
    pub fn make(&self, op: &'static str, dtype: Dtype, shape: &[Size]) -> Self {
        self.buffer.tape.op(op, &[self], dtype, shape)
    }

    /// The same with this one's sizes, but for the last.
    pub fn resized(&self, op: &'static str, dtype: Dtype, width: i64) -> Self {
        self.make(op, dtype, &self.shape_with(width))
    }

    /// A new tensor of the same dtype and shape.
    pub fn map(&self, op: &'static str) -> Self {
        self.make(op, self.dtype, &self.shape)
    }

    /// `map`, of a temporary that is freed once the op has run.
    pub fn then(self, op: &'static str) -> Self {
        self.map(op)
    }

    /// As in PyTorch, it is the same tensor if the dtype is.
    pub fn to(&self, dtype: Dtype) -> Self {
        if dtype == self.dtype { self.clone() } else { self.make("Cast", dtype, &self.shape) }
    }

    /// The result has this one's shape and the wider dtype.
    fn combine(&self, op: &'static str, other: &Self) -> Self {
        let dtype = if other.dtype.bits() > self.dtype.bits() { other.dtype } else { self.dtype };
        self.buffer.tape.op(op, &[self, other], dtype, &self.shape)
    }
}

/// An operand that is given by value is a temporary.
macro_rules! operators {
    ($($name:ident $method:ident $left:ty;)*) => {$(
        impl<T: Borrow<Tensor>> $name<T> for $left {
            type Output = Tensor;

            fn $method(self, other: T) -> Tensor {
                self.combine(stringify!($name), other.borrow())
            }
        }
    )*};
}

operators! {
    Add add Tensor;
    Add add &Tensor;
    Mul mul Tensor;
    Mul mul &Tensor;
}

impl Recording {
    /// In a fused run a buffer is freed after its last read, and in an eager one when nothing refers to it.
    pub fn graph(&self, is_fused: bool) -> Graph<'_> {
        let mut graph = Graph::default();
        // For each entry, its value and the nodes up to it.
        let mut places = Vec::with_capacity(self.entries.len());
        for Entry { op, name, inputs, dtype, shape, .. } in &self.entries {
            let kind = Type::Tensor(graph.types.intern(*dtype, shape));
            let id = graph.add_value(Value::new(name, kind, Storage::Own));
            if op.is_empty() {
                graph.main.inputs.push(id);
            } else {
                let inputs = inputs.iter().filter_map(|&input| places.get(input)).map(|&(id, _)| id).collect();
                graph.main.nodes.push(Node { op, name, inputs, outputs: smallvec![id], ..Node::default() });
            }
            places.push((id, graph.main.nodes.len()));
        }
        for (entry, &(id, _)) in self.entries.iter().zip(&places) {
            if (entry.is_pinned || !is_fused)
                && let Some(last) = places[entry.last_held].1.checked_sub(1)
            {
                graph.main.nodes[last].inputs.push(id);
            }
        }
        graph
    }
}
