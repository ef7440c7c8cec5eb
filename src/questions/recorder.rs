//! Turns the ops that one request runs into profiler events.

use std::cell::{Cell, RefCell};
use std::time::{Instant, SystemTime};

use super::limits::bytes_for;
use crate::engine::{Budget, Observer, Reason, Scope, Value};
use crate::wire::encode_tensor;
use crate::wire::pb::{self, op_input::Kind};

/// What the events of one request may take in memory. Recording must not change an answer, so they do not
/// draw on the request's own limits.
const MAX_REQUEST_EVENT_BYTES: u64 = 16 << 20;

pub(super) struct Recorder {
    events: RefCell<Vec<pb::OpEvent>>,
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

    pub(super) fn take(&mut self) -> Vec<pb::OpEvent> {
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
        let duration = clock.elapsed().try_into().ok();
        if !arguments.iter().all(|argument| self.room.spend(bytes_for(argument.complexity()))) {
            return self.dropped.set(self.dropped.get() + 1);
        }
        self.events.borrow_mut().push(pb::OpEvent {
            op: op.to_owned(),
            start: Some(start.into()),
            duration,
            inputs: arguments.iter().map(|argument| pb::OpInput { kind: input(argument, scope) }).collect(),
            reason: failure.map_or(pb::Reason::Unspecified, Into::into).into(),
        });
    }
}

fn input(argument: &Value, scope: &Scope) -> Option<Kind> {
    let spec =
        |value: &Value| if let Value::Tensor(tensor) = value { Some(encode_tensor(tensor, scope)) } else { None };
    Some(match argument {
        Value::None => return None,
        Value::Tensor(_) => Kind::Tensor(spec(argument)?),
        Value::Tuple(tuple) => match tuple.items.iter().map(spec).collect::<Option<Vec<_>>>() {
            Some(tensors) if !tensors.is_empty() => Kind::TensorList(pb::TensorList { tensors }),
            _ => Kind::ScalarList(argument.to_string()),
        },
        scalar => Kind::Scalar(scalar.to_string()),
    })
}
