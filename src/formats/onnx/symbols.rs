//! Turns the labels on a graph's dimensions into sizes over one set of symbols.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::expression::{self, OPERATORS};
use super::graph::{Dimension, Graph, ValueInfo};
use crate::engine::limits::{MAX_SYMBOL_BYTES, MAX_SYMBOLS};
use crate::engine::{Size, is_symbol_name};
use crate::formats::{Note, Problem, invalid};

enum Label<'a> {
    Number(i64),
    Unknown,
    Name(&'a str),
    Expression(&'a str),
}

impl<'a> Label<'a> {
    fn of(dim: &'a Dimension) -> Self {
        let text = dim.label.trim();
        match dim.value.filter(|_| text.is_empty()).or_else(|| text.parse().ok()) {
            Some(size @ 0..) => Self::Number(size),
            Some(_) => Self::Unknown,
            None if matches!(text, "" | "?" | "None") => Self::Unknown,
            None if text.contains(OPERATORS) => Self::Expression(text),
            None => Self::Name(text),
        }
    }
}

#[derive(Default)]
pub(super) struct Symbols<'a> {
    /// The labels that are a whole size of some input. Only those can be solved for.
    standing_alone: HashSet<&'a str>,
    /// The symbol of each name and of each opaque expression.
    by_label: HashMap<&'a str, String>,
    pub(super) names: BTreeSet<String>,
    pub(super) notes: Vec<Note>,
}

impl<'a> Symbols<'a> {
    pub(super) fn of(graph: &'a Graph) -> Result<Self, Problem> {
        let mut symbols = Self { standing_alone: names_in(&graph.inputs).collect(), ..Self::default() };
        let names = || names_in(&graph.inputs).chain(names_in(&graph.outputs));
        // Valid names go first, so that no renamed one takes their place.
        let is_valid = |name: &&str| is_usable(name);
        for name in names().filter(is_valid).chain(names()) {
            symbols.symbol_for(name)?;
        }
        Ok(symbols)
    }

    pub(super) fn size(&mut self, port: &str, index: usize, dim: &'a Dimension) -> Result<Size, Problem> {
        let symbol = match Label::of(dim) {
            Label::Number(size) => return Ok(size.into()),
            Label::Unknown => self.new_symbol(&format!("{port}_dim{index}"))?,
            Label::Name(name) => self.symbol_for(name)?,
            Label::Expression(text) if is_past_plus_one(text) => {
                if !self.by_label.contains_key(text) {
                    self.notes.push(Note::Warning(format!(
                        "`{text}` is not enforced: exporters put this label on masks whose length is the past plus the new tokens"
                    )));
                }
                self.symbol_for(text)?
            }
            Label::Expression(text) => {
                let solvable = |name: &str| Some(self.by_label.get(self.standing_alone.get(name)?)?.as_str());
                match expression::translate(text, solvable) {
                    Some(size) => return Ok(size),
                    None => self.symbol_for(text)?,
                }
            }
        };
        Ok(symbol.parse()?)
    }

    fn symbol_for(&mut self, label: &'a str) -> Result<String, Problem> {
        if let Some(symbol) = self.by_label.get(label) {
            return Ok(symbol.clone());
        }
        let symbol = self.new_symbol(label)?;
        if symbol != label {
            self.notes.push(Note::Renamed { label: label.into(), symbol: symbol.clone() });
        }
        self.by_label.insert(label, symbol.clone());
        Ok(symbol)
    }

    /// A valid name that resembles `label` and that no other symbol has.
    fn new_symbol(&mut self, label: &str) -> Result<String, Problem> {
        if self.names.len() == MAX_SYMBOLS {
            return invalid(format!("the graph's sizes have more than the limit of {MAX_SYMBOLS} symbols"));
        }
        let stem = if is_usable(label) { label.into() } else { respell(label) };
        let (mut symbol, mut copy) = (stem.clone(), 1);
        while self.names.contains(&symbol) {
            copy += 1;
            symbol = format!("{}_{copy}", &stem[..stem.len().min(MAX_STEM_BYTES)]);
        }
        self.names.insert(symbol.clone());
        Ok(symbol)
    }
}

/// Leaves room for a prefix and a number.
const MAX_STEM_BYTES: usize = MAX_SYMBOL_BYTES - 16;

fn names_in(ports: &[ValueInfo]) -> impl Iterator<Item = &str> {
    let dims = ports.iter().filter_map(ValueInfo::dims).flatten();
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

fn is_past_plus_one(text: &str) -> bool {
    let text = text.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')).unwrap_or(text);
    let is_past = |name: &str| name.starts_with("past") && !name.contains(OPERATORS);
    let terms = text.split_once('+').map(|(left, right)| (left.trim(), right.trim()));
    matches!(terms, Some((name, "1") | ("1", name)) if is_past(name))
}
