//! Turns the labels on a graph's dimensions into sizes over one set of symbols.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::model::{Declared, Dimension};
use super::sympy::{self, OPERATORS};
use crate::engine::error::{Error, Result};
use crate::engine::limits::{MAX_SYMBOL_BYTES, MAX_SYMBOLS};
use crate::engine::symbolic::{Name, Size, is_symbol_name};

enum Label<'a> {
    Number(i64),
    Unknown,
    Name(&'a str),
    Expression(&'a str),
}

impl<'a> Label<'a> {
    fn of(dim: &Dimension<'a>) -> Self {
        let text = dim.label.trim();
        match dim.value.filter(|_| text.is_empty()).or_else(|| text.parse().ok()) {
            Some(size @ 0..) => Self::Number(size),
            Some(_) => Self::Unknown,
            None if matches!(text, "" | "?" | "*" | "None") => Self::Unknown,
            None if text.contains(OPERATORS) => Self::Expression(text),
            None => Self::Name(text),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Labels<'a> {
    /// The labels that are a whole size of some input, which are the only ones that a request can be solved for.
    standing_alone: HashSet<&'a str>,
    /// The symbol that stands for each name, and for each expression that could not be read.
    by_label: HashMap<&'a str, Name>,
    pub symbols: BTreeSet<Name>,
    /// Each label that is not a valid name, with the symbol that replaces it.
    pub renamed: Vec<(&'a str, Name)>,
    /// The labels that look like expressions, but are known not to hold. See `is_past_plus_one`.
    pub not_enforced: Vec<&'a str>,
}

impl<'a> Labels<'a> {
    pub fn of(inputs: &[&Declared<'a>], outputs: &[&Declared<'a>]) -> Result<Self> {
        let mut labels = Self { standing_alone: names_in(inputs).collect(), ..Self::default() };
        let names = || names_in(inputs).chain(names_in(outputs));
        // Valid names go first, so that no renamed one takes their place.
        for name in names().filter(|name| is_usable(name)).chain(names()) {
            labels.symbol_for(name)?;
        }
        Ok(labels)
    }

    /// The size that a port declares at one place.
    pub fn size(&mut self, port: &str, index: usize, dim: &Dimension<'a>) -> Result<Size> {
        let symbol = match Label::of(dim) {
            Label::Unknown => self.unlabelled(port, index)?,
            Label::Expression(text) if is_past_plus_one(text) => {
                if !self.by_label.contains_key(text) {
                    self.not_enforced.push(text);
                }
                self.symbol_for(text)?
            }
            Label::Number(size) => return Ok(size.into()),
            Label::Name(text) | Label::Expression(text) => match self.known_size(dim) {
                Some(size) => return Ok(size),
                None => self.symbol_for(text)?,
            },
        };
        Ok(Size::symbol(symbol))
    }

    /// A new symbol that is named after its place.
    pub fn unlabelled(&mut self, port: &str, index: usize) -> Result<Name> {
        self.new_symbol(&format!("{port}_dim{index}"))
    }

    /// The size that a label stands for, if it can be stated with the symbols that exist already.
    pub fn known_size(&self, dim: &Dimension) -> Option<Size> {
        match Label::of(dim) {
            Label::Number(size) => Some(size.into()),
            Label::Unknown => None,
            Label::Name(text) | Label::Expression(text) if self.by_label.contains_key(text) => {
                Some(Size::symbol(self.by_label[text].clone()))
            }
            Label::Name(_) => None,
            Label::Expression(text) if is_past_plus_one(text) => None,
            Label::Expression(text) => {
                sympy::translate(text, |name| Some(&**self.by_label.get(self.standing_alone.get(name)?)?))
            }
        }
    }

    fn symbol_for(&mut self, label: &'a str) -> Result<Name> {
        if let Some(symbol) = self.by_label.get(label) {
            return Ok(symbol.clone());
        }
        let symbol = self.new_symbol(label)?;
        if *symbol != *label {
            self.renamed.push((label, symbol.clone()));
        }
        self.by_label.insert(label, symbol.clone());
        Ok(symbol)
    }

    /// A valid name that resembles `label` and that no other symbol has.
    fn new_symbol(&mut self, label: &str) -> Result<Name> {
        if self.symbols.len() == MAX_SYMBOLS {
            return Err(Error::limit("symbols in a graph's sizes", MAX_SYMBOLS));
        }
        let stem = if is_usable(label) { label.into() } else { respell(label) };
        let mut symbol = stem.clone();
        let mut copy = 1;
        while self.symbols.contains(&*symbol) {
            copy += 1;
            symbol = format!("{}_{copy}", &stem[..stem.len().min(MAX_STEM_BYTES)]);
        }
        let symbol = Name::from(symbol);
        self.symbols.insert(symbol.clone());
        Ok(symbol)
    }
}

/// Leaves room for a prefix and a number.
const MAX_STEM_BYTES: usize = MAX_SYMBOL_BYTES - 16;

fn names_in<'a>(ports: &[&Declared<'a>]) -> impl Iterator<Item = &'a str> {
    let dims = ports.iter().filter_map(|port| port.kind.element()?.1).flatten();
    dims.filter_map(|dim| if let Label::Name(name) = Label::of(dim) { Some(name) } else { None })
}

/// Names with a leading `_` are the engine's, which renames them when scopes merge.
fn is_usable(name: &str) -> bool {
    name.len() <= MAX_SYMBOL_BYTES && is_symbol_name(name) && !name.starts_with('_')
}

fn respell(label: &str) -> String {
    let words: Vec<_> = label.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut stem = words.join("_");
    stem.truncate(MAX_STEM_BYTES);
    match stem.as_str() {
        "" => "dim".into(),
        name if is_usable(name) => stem,
        name => format!("dim_{name}"),
    }
}

/// Whether the label is like `past_sequence_length + 1`. Exporters put it on a decoder's mask, but it holds only for a
/// step of one token.
fn is_past_plus_one(text: &str) -> bool {
    let text = text.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')).unwrap_or(text);
    let is_past = |name: &str| name.starts_with("past") && !name.contains(OPERATORS);
    let terms = text.split_once('+').map(|(left, right)| (left.trim(), right.trim()));
    matches!(terms, Some((name, "1") | ("1", name)) if is_past(name))
}
