//! What a server lets one analysis take. A few bytes of a model can stand for hundreds in memory, and its functions
//! can multiply its nodes, so the size of a request bounds neither memory nor time.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use super::element::Element;
use super::value::{Contents, Sequence, Tensor, Value};
use crate::engine::budget::Budget;
use crate::engine::error::Result;
use crate::engine::meter::Meter;
use crate::engine::size::ALLOCATION_BYTES;
use crate::engine::symbolic::Size;

pub(crate) struct Allowance {
    meter: Arc<Meter>,
    budget: OnceCell<Budget>,
}

impl Allowance {
    /// `may_go_on` supervises the analysis. It is called with the bytes held so far, at each node and after each
    /// further MiB, and may block until there is room. If it returns false the analysis fails, and it must return false
    /// from then on.
    pub(crate) fn new(bytes: usize, may_go_on: impl Fn(usize) -> bool + Send + Sync + 'static) -> Self {
        Self { meter: Arc::new(Meter::new(bytes, may_go_on)), budget: OnceCell::new() }
    }

    /// An allowance with no limit of its own. The limits on every graph still apply.
    pub(crate) fn unlimited() -> Self {
        Self::new(usize::MAX, |_| true)
    }

    /// Accounts for memory that is kept until the analysis ends. Once the limit is passed, every later call fails too.
    pub(crate) fn hold(&self, bytes: usize) -> Result<()> {
        self.meter.hold(bytes)
    }

    /// The analysis's budget, which the first call creates with `steps` steps.
    pub(super) fn budget(&self, steps: u64) -> &Budget {
        self.budget.get_or_init(|| Budget::new(steps).metered(self.meter.clone()))
    }

    pub(super) fn check_time(&self) -> Result<()> {
        self.meter.check_wanted()
    }
}

/// An estimate of the bytes that a value takes, leaving out what it shares with other values.
pub(super) fn own_bytes(value: &Value) -> usize {
    match value {
        Value::Tensor(tensor) => tensor_bytes(tensor),
        Value::Sequence(sequence) if Rc::strong_count(sequence) == 1 => match &**sequence {
            Sequence::Items(items) => size_of_val(&**items) + items.iter().map(tensor_bytes).sum::<usize>(),
            Sequence::Alike { length, item } => ALLOCATION_BYTES + length.heap_bytes() + tensor_bytes(item),
            Sequence::Pieces { length, whole, each, .. } => {
                ALLOCATION_BYTES + length.heap_bytes() + each.heap_bytes() + tensor_bytes(whole)
            }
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
    let contents = match &tensor.contents {
        Contents::Unknown | Contents::Input(_) => 0,
        Contents::Elements(elements) if Rc::strong_count(elements) > 1 => 0,
        Contents::Elements(elements) => elements.iter().map(element_bytes).sum(),
        Contents::Fill(element) => element_bytes(element),
        Contents::Span(span) => size_of_val(&**span) + span.least.heap_bytes() + span.greatest.heap_bytes(),
        Contents::Derived(derivation) => size_of_val(&**derivation) + size_of_val(&*derivation.operands),
    };
    let spilled = if tensor.shape.spilled() { tensor.shape.capacity() * size_of::<Size>() } else { 0 };
    ALLOCATION_BYTES
        + size_of::<Tensor>()
        + spilled
        + tensor.shape.iter().map(Size::heap_bytes).sum::<usize>()
        + contents
}

fn element_bytes(element: &Element) -> usize {
    let on_heap = match element {
        Element::Unknown | Element::Float(_) => 0,
        Element::Int(size) => size.heap_bytes(),
        Element::Bool(condition) => condition.heap_bytes(),
        Element::Real(real) => {
            let sizes = [&real.numerator, &real.denominator, &real.magnitude];
            ALLOCATION_BYTES + size_of_val(&**real) + sizes.map(Size::heap_bytes).iter().sum::<usize>()
        }
    };
    size_of::<Element>() + on_heap
}
