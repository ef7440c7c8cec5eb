//! Symbols' names and ranges, and how declarations from several places merge.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use crate::engine::error::{Error, Reason, Result};
use crate::engine::limits::{MAX_SYMBOL_BYTES, MAX_SYMBOLS};
use crate::engine::size::Name;
use crate::engine::wording::{likeliest, quoted};

pub(crate) fn is_keyword(word: &str) -> bool {
    matches!(word, "False" | "None" | "True" | "and" | "as" | "assert" | "async" | "await" | "break" | "class")
        || matches!(word, "continue" | "def" | "del" | "elif" | "else" | "except" | "finally" | "for" | "from")
        || matches!(word, "global" | "if" | "import" | "in" | "is" | "lambda" | "nonlocal" | "not" | "or")
        || matches!(word, "pass" | "raise" | "return" | "try" | "while" | "with" | "yield")
}

/// Whether a symbol may have this name, which must stay a plain variable in a Python expression.
pub(crate) fn is_symbol_name(name: &str) -> bool {
    name.len() <= MAX_SYMBOL_BYTES
        && name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !is_keyword(name)
        && !matches!(name, "min" | "max" | "torch")
}

pub(crate) fn check_symbol_name(name: &str) -> Result<()> {
    if name.len() > MAX_SYMBOL_BYTES {
        Err(Error::limit("bytes in a symbol's name", MAX_SYMBOL_BYTES))
    } else if !is_symbol_name(name) {
        let rule =
            "use ASCII letters, digits and _, start with no digit, and avoid Python's keywords, min, max and torch";
        Err(Error::field("symbols", format!("{} cannot name a symbol: {rule}", quoted(name))))
    } else {
        Ok(())
    }
}

/// Whether the name is `_0`, `_1` and so on. Such a name is local to one descriptor, and is renamed when descriptors
/// are combined.
pub(crate) fn is_anonymous(name: &str) -> bool {
    name.strip_prefix('_').is_some_and(|digits| !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit()))
}

/// The inclusive range of a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub min: i64,
    pub max: Option<i64>,
}

impl Range {
    /// The range of a symbol whose declarations are not known yet.
    pub(crate) const ANY: Self = Self { min: 0, max: None };

    pub(crate) fn only(value: i64) -> Self {
        Self { min: value, max: Some(value) }
    }

    pub(crate) fn value(self) -> Option<i64> {
        self.max.filter(|&max| max == self.min)
    }

    pub(crate) fn contains(self, value: i64) -> bool {
        self.min <= value && self.max.is_none_or(|max| value <= max)
    }

    /// The range narrowed to one of its values.
    pub(crate) fn bound_to(self, name: &Name, value: i64) -> Result<Self> {
        if self.contains(value) {
            return Ok(Self::only(value));
        }
        let range = self.declaration(name.clone());
        let hint = if value == 0 && self.min == 1 { format!("; declare {name}>=0 to allow 0") } else { String::new() };
        let message = format!("{name} = {value} is outside its range, {range}{hint}");
        Err(Error::new(Reason::SymbolOutOfRange, message).subject(name).expected(range).actual(value))
    }

    pub(crate) fn declaration(self, name: Name) -> Declaration {
        Declaration { name, min: Some(self.min), max: self.max }
    }
}

/// One declaration of a symbol. Either bound may be left unstated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Declaration {
    pub name: Name,
    pub min: Option<i64>,
    pub max: Option<i64>,
}

impl Declaration {
    pub(crate) fn bare(name: Name) -> Self {
        Self { name, min: None, max: None }
    }
}

impl Display for Declaration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.min, self.max) {
            (Some(min), Some(max)) => write!(f, "{min}<={}<={max}", self.name),
            (Some(min), None) => write!(f, "{}>={min}", self.name),
            (None, Some(max)) => write!(f, "{}<={max}", self.name),
            (None, None) => f.write_str(&self.name),
        }
    }
}

/// Collects declarations and values. The default minimum of 1 applies only once all of them are merged.
#[derive(Clone, Debug, Default)]
pub(crate) struct Declarations {
    stated: BTreeMap<Name, Declaration>,
    values: BTreeMap<Name, i64>,
}

impl Declarations {
    pub(crate) const EMPTY: Self = Self { stated: BTreeMap::new(), values: BTreeMap::new() };

    pub(crate) fn declare(&mut self, new: &Declaration) -> Result<()> {
        let name = &new.name;
        if let Some(min @ ..0) = new.min {
            let message = format!("the minimum of {} is {min}, but a symbol is a size, so 0 or more", quoted(name));
            return Err(Error::new(Reason::NegativeSize, message).subject(name).actual(min));
        }
        check_symbol_name(name)?;
        self.stated.insert(name.clone(), self.merged(new));
        if self.stated.len() > MAX_SYMBOLS { Err(Error::limit("symbols in one scope", MAX_SYMBOLS)) } else { Ok(()) }
    }

    /// Gives a value to a symbol or, if no symbol has the name, to a constant.
    pub(crate) fn bind(&mut self, name: &Name, value: i64) -> Result<()> {
        match self.values.insert(name.clone(), value) {
            Some(old) if old != value => {
                let message = format!("{} was given two values, {old} and {value}", quoted(name));
                Err(Error::new(Reason::SymbolConflict, message).subject(name).expected(old).actual(value))
            }
            _ if self.values.len() > MAX_SYMBOLS => Err(Error::limit("bindings in one scope", MAX_SYMBOLS)),
            _ => Ok(()),
        }
    }

    pub(crate) fn value(&self, name: &str) -> Option<i64> {
        self.values.get(name).copied()
    }

    /// Whether any name of the form `path.something` has a value.
    pub(crate) fn has_values_under(&self, path: &str) -> bool {
        let prefix = format!("{path}.");
        let from_prefix = (std::ops::Bound::Included(prefix.as_str()), std::ops::Bound::Unbounded);
        self.values.range::<str, _>(from_prefix).next().is_some_and(|(name, _)| name.starts_with(&prefix))
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = (&Name, i64)> {
        self.values.iter().map(|(name, value)| (name, *value))
    }

    pub(crate) fn stated(&self) -> impl Iterator<Item = &Declaration> {
        self.stated.values()
    }

    /// The declaration intersected with the earlier declarations of the same name.
    pub(crate) fn merged(&self, symbol: &Declaration) -> Declaration {
        let other = self.stated.get(&symbol.name).unwrap_or(symbol);
        Declaration {
            min: symbol.min.max(other.min),
            max: symbol.max.into_iter().chain(other.max).min(),
            name: symbol.name.clone(),
        }
    }

    pub(crate) fn range(&self, symbol: &Declaration) -> Result<Range> {
        let Declaration { ref name, min, max } = self.merged(symbol);
        let range = Range { min: min.unwrap_or(1), max };
        if let Some(max) = max.filter(|&max| max < range.min) {
            let hint = if min.is_none() && max == 0 { "; state a minimum of 0 to allow 0" } else { "" };
            let message =
                format!("no value is left for {name}: it must be at least {} and at most {max}{hint}", range.min);
            return Err(Error::new(Reason::SymbolConflict, message).subject(name));
        }
        self.value(name).map_or(Ok(range), |value| range.bound_to(name, value))
    }

    #[inline]
    pub(crate) fn scope(&self) -> Result<Scope> {
        if self.stated.is_empty() {
            return Ok(Scope::new());
        }
        self.stated().map(|symbol| Ok((symbol.name.clone(), self.range(symbol)?))).collect()
    }
}

/// The symbols of a descriptor, program or signature, with their ranges. A bound symbol's range holds only its value.
pub(crate) type Scope = BTreeMap<Name, Range>;

/// Refuses a name that the scope of `owner` does not have, so that a mistyped limit cannot pass for an enforced one.
pub(crate) fn check_declared(scope: &Scope, names: impl IntoIterator<Item = Name>, owner: &str) -> Result<()> {
    let Some(name) = names.into_iter().find(|name| !scope.contains_key(name)) else { return Ok(()) };
    let message = match likeliest(&name, scope.keys().map(|known| &**known)) {
        Some(nearest) => format!("{owner} has no symbol `{name}`; the nearest is `{nearest}`"),
        None => format!("{owner} has no symbol `{name}`: all of its sizes are numbers"),
    };
    Err(Error::new(Reason::UnknownName, message).subject(&name))
}
