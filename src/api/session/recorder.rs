//! Turns the ops that one request runs into profiler events.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant, SystemTime};

use super::limits::bytes_for;
use crate::engine::{Budget, Descriptor, Observer, Reason, Scope, Tensor, Value};

/// What the events of one request may take in memory. Recording must not change an answer, so they do not
/// draw on the request's own limits.
const MAX_REQUEST_EVENT_BYTES: u64 = 16 << 20;

/// One op that ran.
pub(crate) struct OpEvent {
    pub(crate) op: String,
    pub(crate) start: SystemTime,
    pub(crate) duration: Duration,
    /// One for each argument, in the op's order.
    pub(crate) inputs: Vec<OpInput>,
    pub(crate) failure: Option<Reason>,
}

pub(crate) enum OpInput {
    None,
    Tensor(Box<Descriptor>),
    Tensors(Vec<Descriptor>),
    /// As text, such as `2` or `torch.float16`.
    Scalar(String),
    /// As text, such as `[4, -1]`.
    Scalars(String),
}

pub(super) struct Recorder {
    events: RefCell<Vec<OpEvent>>,
    room: Budget,
    dropped: Cell<u64>,
    started: Cell<(SystemTime, Instant)>,
}

fn now() -> (SystemTime, Instant) {
    (SystemTime::now(), Instant::now())
}

impl Recorder {
    pub(super) fn new() -> Self {
        Self {
            events: RefCell::default(),
            room: Budget::new(MAX_REQUEST_EVENT_BYTES),
            dropped: Cell::new(0),
            started: Cell::new(now()),
        }
    }

    pub(super) fn take(&self) -> Vec<OpEvent> {
        self.events.take()
    }

    pub(super) fn dropped(&self) -> u64 {
        self.dropped.get()
    }
}

impl Observer for Recorder {
    fn starting(&self) {
        self.started.set(now());
    }

    fn finished(&self, op: &str, arguments: &[Value], scope: &Scope, failure: Option<Reason>) {
        let (start, clock) = self.started.get();
        let duration = clock.elapsed();
        if !arguments.iter().all(|argument| self.room.spend(bytes_for(argument.complexity()))) {
            self.dropped.set(self.dropped.get() + 1);
            return;
        }
        self.events.borrow_mut().push(OpEvent {
            op: op.to_owned(),
            start,
            duration,
            inputs: arguments.iter().map(|argument| input(argument, scope)).collect(),
            failure,
        });
    }
}

fn input(argument: &Value, scope: &Scope) -> OpInput {
    let descriptor = |tensor: &Tensor| Descriptor::of(tensor.clone(), scope);
    let as_tensor = |value: &Value| if let Value::Tensor(tensor) = value { Some(descriptor(tensor)) } else { None };
    match argument {
        Value::None => OpInput::None,
        Value::Tensor(tensor) => OpInput::Tensor(Box::new(descriptor(tensor))),
        Value::Tuple(tuple) => match tuple.items.iter().map(as_tensor).collect::<Option<Vec<_>>>() {
            Some(tensors) if !tensors.is_empty() => OpInput::Tensors(tensors),
            _ => OpInput::Scalars(argument.to_string()),
        },
        scalar => OpInput::Scalar(scalar.to_string()),
    }
}
