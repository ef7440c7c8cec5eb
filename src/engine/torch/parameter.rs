//! Parameter lists, and how a call's arguments are matched to them.

use std::fmt;

use smallvec::{SmallVec, smallvec};

use super::value::{BoundArguments, Value};
use crate::engine::budget::Budget;
use crate::engine::error::{Error, Result};
use crate::engine::tensor::MemoryFormat;
use crate::engine::wording::{counted, hint, joined, quoted};

pub(crate) type Keywords<'a> = [(&'a str, Value)];

const DEVICES: [&str; 10] = ["cpu", "cuda", "mps", "xpu", "xla", "meta", "hpu", "npu", "mtia", "hip"];

#[derive(Clone, Copy)]
enum Literal {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(&'static str),
    Format(MemoryFormat),
}

impl Literal {
    fn parse(text: &'static str) -> Option<Self> {
        Some(match text {
            "None" => Self::None,
            "True" | "False" => Self::Bool(text == "True"),
            _ if let Some(name) = text.strip_prefix("torch.") => Self::Format(MemoryFormat::named(name)?),
            _ if text.starts_with('\'') => Self::Text(text.trim_matches('\'')),
            _ => text.parse().map(Self::Int).or_else(|_| text.parse().map(Self::Float)).ok()?,
        })
    }

    fn value(self) -> Value {
        match self {
            Self::None => Value::None,
            Self::Bool(holds) => holds.into(),
            Self::Int(number) => Value::Int(number.into()),
            Self::Float(number) => number.into(),
            Self::Text(text) => Value::Text(text.into()),
            Self::Format(format) => Value::Format(format),
        }
    }
}

pub(crate) struct Parameter {
    pub name: &'static str,
    default: Option<Literal>,
    /// Tests an argument's type, where the type tells this overload from the others.
    accepts: fn(&Value) -> bool,
    gathers: bool,
    ends_positions: bool,
}

impl Parameter {
    /// Parses a parameter from our own tables. A malformed one panics, but a test parses them all.
    fn parse(text: &'static str) -> Self {
        let (ends_positions, text) = text.strip_prefix("*, ").map_or((false, text), |rest| (true, rest));
        let (gathers, text) = text.strip_prefix('*').map_or((false, text), |rest| (true, rest));
        let (text, default) = text.split_once('=').map_or((text, None), |(name, default)| (name, Some(default)));
        let (name, accepts): (_, fn(&Value) -> bool) = match text.split_once(": ") {
            None if text == "device" => (text, |value| *value == Value::None || is_device(value)),
            None => (text, |_| true),
            Some((name, "Tensor")) => (name, |value| matches!(value, Value::Tensor(_))),
            Some((name, "bool")) => (name, |value| matches!(value, Value::Truth(_))),
            Some((_, other)) => unreachable!("the tables have no type {other}"),
        };
        let default = default.map(|text| Literal::parse(text).expect("a default is a literal"));
        Self { name, default, accepts, gathers, ends_positions }
    }

    /// Whether the keyword names this parameter. PyTorch has aliases for some, in one form of the op or in an overload.
    fn answers_to(&self, op: &str, is_function: bool, keyword: &str) -> bool {
        keyword == self.name
            || match (op, self.name, keyword) {
                (_, "self", "input" | "tensor") => is_function,
                (_, "dim", "axis") | (_, "keepdim", "keepdims") => true,
                ("split", "split_size", "split_size_or_sections") | ("scatter" | "scatter_", "src", "value") => true,
                ("tensor_split", "indices_or_sections", "indices" | "sections") => true,
                ("view", "size", "dtype") | ("to", "dtype", "tensor" | "other") => true,
                _ => false,
            }
    }

    /// The value of a `*name` parameter, from the remaining arguments. A list of integers may also come as one
    /// argument.
    fn gathered(&self, rest: &[Value], budget: &Budget) -> Result<Option<Value>> {
        let is_integer_list = matches!(self.name, "size" | "shape" | "dims" | "dim" | "repeats");
        match rest {
            [] if is_integer_list => Ok(None),
            [only] if is_integer_list && (self.name == "dim" || !matches!(only, Value::Int(_))) => {
                Ok(Some(only.clone()))
            }
            _ => Value::sequence(rest.to_vec(), false, budget).map(Some),
        }
    }
}

/// Whether the value names a device, as `x.device`, `"cuda:0"` and `0` do.
pub(crate) fn is_device(value: &Value) -> bool {
    match value {
        Value::Device | Value::Int(_) => true,
        Value::Text(name) => name.split(':').next().is_some_and(|kind| DEVICES.contains(&kind)),
        _ => false,
    }
}

/// The parameters of an op or a layer.
pub(crate) struct Parameters {
    pub owner: &'static str,
    texts: &'static [&'static str],
    pub list: Vec<Parameter>,
}

impl Parameters {
    /// Each text is as in Python: `dim`, `dim=0`, `other: Tensor`, `*shape`, or `*, copy=False` for the first that
    /// takes only a keyword.
    pub fn new(owner: &'static str, texts: &'static [&'static str]) -> Self {
        Self { owner, texts, list: texts.iter().map(|text| Parameter::parse(text)).collect() }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.list.iter().position(|parameter| parameter.name == name)
    }

    fn refusal(&self, fault: String) -> Error {
        Error::argument(format!("{fault}; the op is {self}")).op(self.owner)
    }

    /// Whether the keyword argument is accepted and ignored, because it changes no metadata.
    fn ignores(&self, keyword: &str, value: &Value) -> bool {
        (matches!(keyword, "requires_grad" | "pin_memory" | "generator") && self.position("device").is_some())
            || matches!((keyword, value), ("out" | "layout", Value::None))
            || (self.owner, keyword) == ("expand", "implicit")
    }

    /// One value for each parameter. Unless `is_function`, the first argument is a method's receiver.
    pub fn bind(
        &self,
        is_function: bool,
        positional: &[Value],
        keywords: &Keywords,
        budget: &Budget,
    ) -> Result<BoundArguments> {
        let mut slots: SmallVec<[Option<Value>; 8]> = smallvec![None; self.list.len()];
        let mut rest = positional.iter();
        for (index, parameter) in self.list.iter().take_while(|parameter| !parameter.ends_positions).enumerate() {
            // PyTorch refuses `torch.reshape(x, 2, 3)`, though it accepts `x.reshape(2, 3)` and `torch.empty(2, 3)`.
            if parameter.gathers && (!is_function || index == 0) {
                slots[index] = parameter.gathered(std::mem::take(&mut rest).as_slice(), budget)?;
                break;
            }
            slots[index] = rest.next().cloned();
            if parameter.gathers {
                break;
            }
        }
        if rest.len() > 0 {
            let given = counted(positional.len() - usize::from(!is_function), "positional argument");
            return Err(self.refusal(format!("{} got {given}, which is too many", self.owner)));
        }
        for (keyword, value) in keywords.iter().filter(|(keyword, value)| !self.ignores(keyword, value)) {
            let answers = |parameter: &Parameter| parameter.answers_to(self.owner, is_function, keyword);
            let index = self.list.iter().position(answers).ok_or_else(|| self.unknown_keyword(keyword))?;
            if slots[index].replace(value.clone()).is_some() {
                return Err(self.refusal(format!("{} was given twice", quoted(keyword))));
            }
        }
        let filled =
            slots.into_iter().zip(&self.list).map(|(slot, Parameter { name, default, accepts, .. })| match slot {
                Some(value) if !accepts(&value) => Err(self.refusal(format!("\"{name}\" cannot be {value}"))),
                Some(value) => Ok(value),
                None => default.map(Literal::value).ok_or_else(|| self.refusal(format!("\"{name}\" is missing"))),
            });
        filled.collect()
    }

    /// The error is marked as unsupported, because PyTorch has keywords that we lack, such as `out`, and may run the
    /// call.
    fn unknown_keyword(&self, keyword: &str) -> Error {
        let hint = hint(keyword, self.list.iter().map(|parameter| parameter.name));
        Error::unsupported(format!("{self} has no parameter {}{hint}", quoted(keyword))).op(self.owner).subject(keyword)
    }
}

impl fmt::Display for Parameters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.owner, joined(self.texts))
    }
}
