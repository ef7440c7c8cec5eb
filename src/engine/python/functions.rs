//! Calls of the program's own functions.

use std::rc::Rc;

use super::control::Flow;
use super::interpreter::{Frame, Interpreter};
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::Size;
use crate::engine::syntax::{Argument, Kind, ParameterKind, syntax_error};
use crate::engine::torch::{Closure, Tuple, Value};
use crate::engine::wording::{counted, quoted};

/// The evaluated arguments of a call.
#[derive(Default)]
pub(super) struct Call {
    pub positional: Vec<Value>,
    pub keywords: Vec<(Rc<str>, Value)>,
}

impl Call {
    pub fn of(positional: Vec<Value>) -> Self {
        Self { positional, keywords: Vec::new() }
    }

    pub fn keywords(&self) -> Vec<(&str, Value)> {
        self.keywords.iter().map(|(name, value)| (&**name, value.clone())).collect()
    }

    pub fn take(&mut self, keyword: &str) -> Option<Value> {
        self.keywords.iter().position(|(name, _)| **name == *keyword).map(|index| self.keywords.remove(index).1)
    }
}

impl Interpreter<'_, '_> {
    pub fn arguments(&mut self, arguments: &[Argument]) -> Result<Call> {
        let mut call = Call::default();
        let since = self.state.changes.len();
        for Argument { keyword, value } in arguments {
            match (keyword, &value.kind) {
                // A layer's `repr` leaves these strings without quotes.
                (
                    Some(keyword @ ("padding" | "padding_mode")),
                    Kind::Name(word @ ("same" | "valid" | "zeros" | "reflect" | "replicate" | "circular")),
                ) if self.variable(word).is_none() => {
                    call.keywords.push(((*keyword).into(), Value::Text((*word).into())));
                }
                (Some(keyword), _) => call.keywords.push(((*keyword).into(), self.evaluate(value)?)),
                (None, Kind::DoubleStarred(inner)) => match self.evaluate(inner)? {
                    Value::Dict(pairs) => {
                        self.cx.budget.charge(pairs.total as u64)?;
                        for pair in pairs.items.chunks(2) {
                            call.keywords.push((pair[0].read::<&str>()?.into(), pair[1].clone()));
                        }
                    }
                    other => return Err(other.mismatch("a dict after **").at(value.position)),
                },
                (None, _) if call.keywords.is_empty() => self.unpack_into(value, &mut call.positional)?,
                (None, _) => return Err(syntax_error(value.position, "a positional argument cannot follow a keyword")),
            }
        }
        let keywords = call.keywords.iter_mut().map(|(_, value)| value);
        self.follow_changes(call.positional.iter_mut().chain(keywords), since)?;
        Ok(call)
    }

    pub fn define(&mut self, index: usize) -> Result<Value> {
        self.cx.budget.charge((self.definitions[index].parameters.len() + self.state.frames.len() / 8) as u64)?;
        let defaults = self.definitions[index].parameters.iter().filter_map(|parameter| parameter.default.as_ref());
        let defaults = Tuple::new(self.unpacked(defaults)?, false, self.cx.budget)?;
        // The function may read the enclosing frames later, so they must outlive their calls.
        self.state.frames.iter_mut().for_each(|frame| frame.is_captured = true);
        Ok(Value::Function(Rc::new(Closure { index, frame: self.frame, defaults })))
    }

    /// Runs code in a new frame of variables, from which the variables of `parent` are visible too.
    pub fn in_frame<T>(&mut self, parent: Option<usize>, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.cx.budget.charge(8 + self.state.frames.len() as u64)?;
        let caller = self.frame.replace(self.state.frames.len());
        self.state.frames.push(Frame { parent, ..Frame::default() });
        let outcome = self.deeper(run);
        self.frame = caller;
        self.state.frames.pop_if(|frame| !frame.is_captured);
        outcome
    }

    pub fn call_function(&mut self, closure: &Closure, mut call: Call) -> Result<Value> {
        let definition = &self.definitions[closure.index];
        let refuse = |fault: String| Error::argument(format!("{}() {fault}", definition.name));
        let given = call.positional.len();
        let mut positional = std::mem::take(&mut call.positional).into_iter();
        let mut defaults = closure.defaults.items.iter();
        let mut bound = Vec::new();
        self.cx.budget.charge((definition.parameters.len() * (4 + call.keywords.len())) as u64)?;
        for parameter in &definition.parameters {
            let default = parameter.default.as_ref().and_then(|_| defaults.next());
            let value = match parameter.kind {
                ParameterKind::Rest => Value::sequence(positional.by_ref().collect(), false, self.cx.budget)?,
                ParameterKind::Keywords => self.dict_of(std::mem::take(&mut call.keywords))?,
                kind => match (
                    if kind == ParameterKind::Plain { positional.next() } else { None },
                    call.take(parameter.name),
                ) {
                    (Some(_), Some(_)) => return Err(refuse(format!("got {} twice", quoted(parameter.name)))),
                    (a, b) => a
                        .or(b)
                        .or(default.cloned())
                        .ok_or_else(|| refuse(format!("lacks {}", quoted(parameter.name))))?,
                },
            };
            bound.push((parameter.name, value));
        }
        if positional.len() > 0 {
            return Err(refuse(format!("got {}, which is too many", counted(given, "positional argument"))));
        }
        if let Some((keyword, _)) = call.keywords.first() {
            return Err(refuse(format!("has no parameter {}", quoted(keyword))));
        }
        self.in_frame(closure.frame, |this| {
            bound.into_iter().for_each(|(name, value)| this.set_variable(name, value));
            Ok(if let Flow::Return(value) = this.block(&definition.body)? { value } else { Value::None })
        })
    }

    /// Calls the function whose definition ends the program. Each parameter takes the variable, symbol or binding of
    /// the same name, or else its default.
    pub fn call_entry(&mut self, closure: &Closure) -> Result<Value> {
        let definition = &self.definitions[closure.index];
        let mut call = Call::default();
        for parameter in &definition.parameters {
            let name = parameter.name;
            let value = match self.variable(name) {
                Some(value) => Some(value.clone()),
                None => self.symbol(name, true)?.or(self.constants.value(name).map(Size::from)).map(Value::Int),
            };
            let value =
                value.or_else(|| (name == "self" || self.has_names_under(name)).then(|| Value::Namespace(name.into())));
            match (parameter.kind, value) {
                (ParameterKind::Rest, Some(value)) => call.positional.extend(self.items(value)?),
                (ParameterKind::Keywords, Some(Value::Dict(pairs))) => {
                    for pair in pairs.items.chunks(2) {
                        call.keywords.push((pair[0].read::<&str>()?.into(), pair[1].clone()));
                    }
                }
                (ParameterKind::Rest | ParameterKind::Keywords, _) => {}
                (ParameterKind::Plain, Some(value))
                    if call.keywords.is_empty() && call.positional.len() == definition.place_of(name) =>
                {
                    call.positional.push(value)
                }
                (_, Some(value)) => call.keywords.push((name.into(), value)),
                (_, None) if parameter.default.is_some() => {}
                (_, None) => {
                    let message = format!(
                        "the parameter {} of {}() has no value; give it as an input or a binding, or assign it first",
                        quoted(name),
                        definition.name
                    );
                    return Err(Error::new(Reason::UnknownName, message).subject(name));
                }
            }
        }
        self.call_function(closure, call)
    }
}
