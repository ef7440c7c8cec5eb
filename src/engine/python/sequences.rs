//! Tuples, lists, dicts and strings.

use std::ops::Range;
use std::rc::Rc;

use super::functions::Call;
use super::interpreter::{Interpreter, State};
use super::operators::equal;
use crate::engine::error::{Error, Reason, Result};
use crate::engine::symbolic::Size;
use crate::engine::syntax::{Expr, Kind, syntax_error};
use crate::engine::tensor::Dims;
use crate::engine::torch::{Tuple, Value};
use crate::engine::wording::{counted, quoted};

pub(super) fn position_in(tuple: &Tuple, index: &Value) -> Result<usize> {
    let index = index.read::<i64>()?;
    let count = tuple.items.len();
    usize::try_from(if index < 0 { index + count as i64 } else { index })
        .ok()
        .filter(|&position| position < count)
        .ok_or_else(|| {
            let message = format!("index {index} is out of range for {}", counted(count, "item"));
            Error::new(Reason::IndexOutOfRange, message).expected(count).actual(index)
        })
}

pub(super) fn sliced(tuple: &Tuple, ends: &[Option<Size>; 3]) -> Result<Vec<Value>> {
    let number = |end: &Option<Size>| end.clone().map(|end| Value::Int(end).read::<i64>().map(i128::from)).transpose();
    let count = tuple.items.len() as i128;
    let step = number(&ends[2])?.unwrap_or(1);
    if step == 0 {
        return Err(Error::argument("a slice's step cannot be 0"));
    }
    let (first, last) = if step > 0 { (0, count) } else { (-1, count - 1) };
    let clamped = |index: i128| (if index < 0 { index + count } else { index }).clamp(first, last);
    let start = number(&ends[0])?.map_or(if step > 0 { first } else { last }, clamped);
    let stop = number(&ends[1])?.map_or(if step > 0 { last } else { first }, clamped);
    let indices = (0..).map(|taken| start + taken * step).take_while(|index| (stop - index) * step.signum() > 0);
    Ok(indices.map(|index| tuple.items[index as usize].clone()).collect())
}

/// The positions that a slice with no step covers.
pub(super) fn span_in(tuple: &Tuple, [start, stop, step]: &[Option<Size>; 3]) -> Result<Range<usize>> {
    if step.is_some() {
        return Err(Error::unsupported("a slice with a step is not changed"));
    }
    let first = tuple.items.len() - sliced(tuple, &[start.clone(), None, None])?.len();
    Ok(first..first + sliced(tuple, &[start.clone(), stop.clone(), None])?.len())
}

fn holds(value: &Value, list: &Tuple) -> bool {
    value
        .contents()
        .is_some_and(|outer| Rc::ptr_eq(&outer.items, &list.items) || outer.items.iter().any(|item| holds(item, list)))
}

fn changed_inside() -> Error {
    Error::unsupported("changing a list that is inside another is not run; build a new one with +")
}

impl Interpreter<'_, '_> {
    /// Gives a list or a dict new items under every name that it has, as changing it in place would.
    pub fn change(&mut self, old: &Value, items: Vec<Value>) -> Result<Value> {
        let (list, changed) = match old {
            Value::Dict(pairs) => (pairs, Value::Dict(Tuple::new(items, false, self.cx.budget)?)),
            Value::Tuple(list) if list.is_list => (list, Value::sequence(items, true, self.cx.budget)?),
            other => return Err(Error::argument(format!("{} cannot be changed", other.kind()))),
        };
        let State { globals, frames, changes, .. } = &mut self.state;
        changes.push((list.clone(), changed.clone()));
        for value in globals.values_mut().chain(frames.iter_mut().flat_map(|frame| frame.locals.values_mut())) {
            self.cx.budget.charge(1 + value.contents().map_or(0, |inner| inner.total as u64))?;
            if matches!(value, Value::Tuple(own) | Value::Dict(own) if Rc::ptr_eq(&own.items, &list.items)) {
                *value = changed.clone();
            } else if holds(value, list) {
                return Err(changed_inside());
            }
        }
        Ok(changed)
    }

    /// Applies the changes to lists and dicts from index `since` on to values that are held outside any variable. In
    /// `dims.append(dims.pop(0))`, the `dims` that was already evaluated must see the `pop`.
    pub fn follow_changes<'v>(&self, values: impl IntoIterator<Item = &'v mut Value>, since: usize) -> Result<()> {
        let changes = self.state.changes.get(since..).unwrap_or_default();
        for value in values.into_iter().filter(|value| !changes.is_empty() && value.contents().is_some()) {
            for (old, new) in changes {
                self.cx.budget.charge(1 + value.contents().map_or(0, |inner| inner.total as u64))?;
                if value.contents().is_some_and(|own| Rc::ptr_eq(&own.items, &old.items)) {
                    value.clone_from(new);
                } else if holds(value, old) {
                    return Err(changed_inside());
                }
            }
        }
        Ok(())
    }

    /// Runs code, and then updates `value`, which was evaluated earlier, if the code changed it in place.
    pub fn keeping<T>(&mut self, value: &mut Value, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let since = self.state.changes.len();
        let outcome = run(self)?;
        self.follow_changes([value], since).map(|()| outcome)
    }

    /// The index of the key in a dict's alternating keys and values.
    pub fn find_key(&self, pairs: &Tuple, key: &Value) -> Result<Option<usize>> {
        self.place_of_key(&pairs.items, key)
    }

    fn place_of_key(&self, pairs: &[Value], key: &Value) -> Result<Option<usize>> {
        self.cx.budget.charge(pairs.len() as u64 * (1 + key.complexity() / 16))?;
        for place in (0..pairs.len()).step_by(2) {
            if Value::Truth(equal(&pairs[place], key)?).read()? {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    pub fn set_key(&self, pairs: &mut Vec<Value>, key: Value, value: Value) -> Result<()> {
        match self.place_of_key(pairs, &key)? {
            Some(place) => pairs[place + 1] = value,
            None => pairs.extend([key, value]),
        }
        Ok(())
    }

    /// A dict from tuples of a key and a value.
    pub fn dict(&self, entries: Vec<Value>) -> Result<Value> {
        let mut pairs = Vec::new();
        for entry in &entries {
            if let [key, value] = entry.read::<&[Value]>()? {
                self.set_key(&mut pairs, key.clone(), value.clone())?;
            }
        }
        Tuple::new(pairs, false, self.cx.budget).map(Value::Dict)
    }

    pub fn dict_of(&self, keywords: Vec<(Rc<str>, Value)>) -> Result<Value> {
        let pairs = keywords.into_iter().flat_map(|(name, value)| [Value::Text(name), value]);
        Tuple::new(pairs.collect(), false, self.cx.budget).map(Value::Dict)
    }

    /// One `key: value` of a dict, as a tuple.
    pub fn entry(&mut self, entry: &Expr) -> Result<Value> {
        match &entry.kind {
            Kind::Slice(ends) => Value::sequence(self.unpacked(ends.iter().flatten())?, false, self.cx.budget),
            _ => Err(syntax_error(entry.position, "a set is not run here; use a tuple or a list")),
        }
    }

    pub fn dict_display(&mut self, written: &[Expr]) -> Result<Value> {
        let mut entries = Vec::new();
        let since = self.state.changes.len();
        for entry in written {
            match &entry.kind {
                Kind::DoubleStarred(inner) => {
                    let items = self
                        .evaluate(inner)
                        .and_then(|other| self.collection_method(&other, "items", Call::default()))?;
                    entries.extend(self.items(items)?);
                }
                _ => entries.push(self.entry(entry)?),
            }
        }
        self.follow_changes(&mut entries, since)?;
        self.dict(entries)
    }

    /// An f-string. It has a value if each field is a variable that holds a fixed integer or a string.
    pub fn formatted(&self, text: &str) -> Result<Value> {
        if text.contains("}}") {
            return Ok(Value::UnknownText);
        }
        let mut pieces = text.split('{');
        let mut made = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            match piece.split_once('}').and_then(|(name, rest)| Some((self.variable(name)?, rest))) {
                Some((Value::Text(field), rest)) => made += &format!("{field}{rest}"),
                Some((Value::Int(field), rest)) if field.as_wide().is_some() => made += &format!("{field}{rest}"),
                _ => return Ok(Value::UnknownText),
            }
            self.cx.budget.charge(made.len() as u64)?;
        }
        Ok(Value::Text(made.into()))
    }

    /// A method of a tuple, list, dict or string.
    pub fn collection_method(&mut self, owner: &Value, name: &str, call: Call) -> Result<Value> {
        let budget = self.cx.budget;
        let mut items = owner.contents().map_or(Vec::new(), |own| own.items.to_vec());
        budget.charge(owner.complexity())?;
        let arguments = if call.keywords.is_empty() { Some(call.positional.as_slice()) } else { None };
        let mut result = Value::None;
        match (owner, name, arguments) {
            (Value::Text(text), "startswith", Some([part])) => {
                return Ok(text.starts_with(part.read::<&str>()?).into());
            }
            (Value::Text(text), "endswith", Some([part])) => return Ok(text.ends_with(part.read::<&str>()?).into()),
            (Value::Text(_), "format" | "join", _) => return Ok(Value::UnknownText),
            (Value::Tuple(_), "numel", Some([])) => return self.cx.product(&owner.read::<Dims>()?).map(Value::Int),
            (Value::Tuple(_), "index" | "count", Some([wanted])) => {
                budget.charge(items.len() as u64 * wanted.complexity())?;
                let mut matches = Vec::new();
                for item in &items {
                    matches.push(self.assume_typical(equal(item, wanted)?)?);
                    if name == "index" && matches.last() == Some(&true) {
                        return Ok(Size::count(matches.len() - 1).into());
                    }
                }
                let count =
                    (name == "count").then(|| Size::count(matches.iter().filter(|&&is_it| is_it).count()).into());
                return count.ok_or_else(|| Error::argument(format!("{wanted} is not among the items")));
            }
            (Value::Dict(_), "update", Some([Value::Dict(others)])) => {
                for pair in others.items.chunks(2) {
                    self.set_key(&mut items, pair[0].clone(), pair[1].clone())?;
                }
            }
            (Value::Dict(pairs), "setdefault", Some([key, default])) => match self.find_key(pairs, key)? {
                Some(place) => return Ok(items.swap_remove(place + 1)),
                None => {
                    items.extend([key.clone(), default.clone()]);
                    result = default.clone();
                }
            },
            (Value::Tuple(_), "copy", Some([])) => return Value::sequence(items, true, budget),
            (Value::Tuple(_), "append", Some([item])) => items.push(item.clone()),
            (Value::Tuple(_), "extend", Some([others])) => items.extend(self.items(others.clone())?),
            (Value::Tuple(_), "reverse", Some([])) => items.reverse(),
            (Value::Tuple(list), "insert", Some([index, item])) => {
                items.insert(sliced(list, &[None, Some(index.read()?), None])?.len(), item.clone());
            }
            (Value::Tuple(list), "pop", Some(index @ ([] | [_]))) => {
                result = items.remove(position_in(list, index.first().unwrap_or(&Size::from(-1).into()))?);
            }
            (Value::Dict(_), "copy", Some([])) => return Tuple::new(items, false, budget).map(Value::Dict),
            (Value::Dict(_), "keys" | "values", Some([])) => {
                return Value::sequence(
                    items.into_iter().skip(usize::from(name == "values")).step_by(2).collect(),
                    true,
                    budget,
                );
            }
            (Value::Dict(_), "items", Some([])) => {
                return Value::sequence(
                    items.chunks(2).map(|pair| Value::sequence(pair.to_vec(), false, budget)).collect::<Result<_>>()?,
                    true,
                    budget,
                );
            }
            (Value::Dict(pairs), "get" | "pop", Some([key, default @ ..])) => match self.find_key(pairs, key)? {
                None if name == "get" || !default.is_empty() => {
                    return Ok(default.first().cloned().unwrap_or(Value::None));
                }
                Some(place) if name == "pop" => {
                    result = items.drain(place..place + 2).next_back().unwrap_or(Value::None)
                }
                _ => return self.subscript(owner.clone(), key.clone()),
            },
            _ => {
                return Err(Error::unsupported(format!(
                    "the method {} of {} is not run with these arguments",
                    quoted(name),
                    owner.kind()
                )));
            }
        }
        self.change(owner, items).map(|_| result)
    }
}
