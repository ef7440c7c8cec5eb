//! What a server lets one analysis take. A few bytes of a model can stand for hundreds in memory, and its functions
//! can multiply its nodes, so the size of a request bounds neither memory nor time.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use super::element::Element;
use super::value::{Contents, Sequence, Tensor, Value};
use crate::engine::budget::Budget;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::Size;

/// The counts before the contents of an `Rc`, and what the allocator rounds up by.
const ALLOCATION_BYTES: usize = 32;
/// One term or factor of an expression, with its share of the whole.
const PART_BYTES: usize = 48;

pub(crate) struct Allowance {
    bytes: usize,
    steps: u64,
    is_overdue: Box<dyn Fn() -> bool>,
    /// An estimate, which never falls.
    held: Cell<usize>,
    budget: OnceCell<Budget>,
}

impl Allowance {
    /// The analysis stops at its next node once `is_overdue` says so.
    pub(crate) fn new(bytes: usize, steps: u64, is_overdue: impl Fn() -> bool + 'static) -> Self {
        Self { bytes, steps, is_overdue: Box::new(is_overdue), held: Cell::new(0), budget: OnceCell::new() }
    }

    /// Leaves only the limits that every graph has.
    pub(crate) fn unlimited() -> Self {
        Self::new(usize::MAX, u64::MAX, || false)
    }

    /// Pays for memory that is kept until the analysis ends. After one failure, every later call fails too.
    pub(crate) fn hold(&self, bytes: usize) -> Result<()> {
        self.held.set(self.held.get().saturating_add(bytes));
        if self.held.get() > self.bytes {
            let mut error = Error::limit("bytes of memory for a graph on a server", self.bytes);
            error.0.message += "; `tensormeta analyze FILE` has no such limit";
            return Err(error);
        }
        Ok(())
    }

    /// Whether a larger allowance might give another outcome.
    pub(crate) fn is_exceeded(&self) -> bool {
        self.held.get() > self.bytes || self.budget.get().is_some_and(|budget| budget.used() > self.steps)
    }

    /// The budget of a graph that may take this many steps by itself.
    pub(super) fn budget(&self, steps: u64) -> &Budget {
        self.budget.get_or_init(|| Budget::new(steps.min(self.steps)))
    }

    pub(super) fn check_time(&self) -> Result<()> {
        if (self.is_overdue)() { Err(Error::new(Reason::LimitExceeded, "the deadline has passed")) } else { Ok(()) }
    }
}

/// About what a value takes that it shares with no other.
pub(super) fn own_bytes(value: &Value) -> usize {
    match value {
        Value::Tensor(tensor) => tensor_bytes(tensor),
        Value::Sequence(sequence) if Rc::strong_count(sequence) == 1 => match &**sequence {
            Sequence::Items(items) => size_of_val(&**items) + items.iter().map(tensor_bytes).sum::<usize>(),
            Sequence::Alike { length, item } => ALLOCATION_BYTES + size_bytes(length) + tensor_bytes(item),
        },
        Value::Maybe(inner) => ALLOCATION_BYTES + own_bytes(inner),
        Value::Unknown(reason) => ALLOCATION_BYTES + reason.len(),
        Value::Sequence(_) | Value::Nothing => 0,
    }
}

fn tensor_bytes(tensor: &Rc<Tensor>) -> usize {
    if Rc::strong_count(tensor) > 1 {
        return 0;
    }
    let element_bytes = |element: &Element| size_of::<Element>() + element.size().map_or(0, size_bytes);
    let contents = match &tensor.contents {
        Contents::Unknown | Contents::Input(_) => 0,
        Contents::Elements(elements) if Rc::strong_count(elements) > 1 => 0,
        Contents::Elements(elements) => elements.iter().map(element_bytes).sum(),
        Contents::Fill(element) => element_bytes(element),
        Contents::Span(span) => size_of_val(&**span),
        Contents::Columns(spans) => size_of_val(&**spans),
    };
    let spilled = if tensor.shape.spilled() { tensor.shape.capacity() * size_of::<Size>() } else { 0 };
    ALLOCATION_BYTES + size_of::<Tensor>() + spilled + tensor.shape.iter().map(size_bytes).sum::<usize>() + contents
}

/// A number takes nothing, and a symbol is shared.
fn size_bytes(size: &Size) -> usize {
    if size.as_int().is_some() || size.as_symbol().is_some() { 0 } else { PART_BYTES * size.complexity() as usize }
}
