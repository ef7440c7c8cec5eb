//! Symbols that a question makes: for sizes with no name, sizes that depend on data, and long expressions.

use super::history::{Event, Finding};
use super::state::Context;
use crate::engine::error::{Error, Result};
use crate::engine::limits::MAX_SYMBOLS;
use crate::engine::symbolic::{Bounds, Condition, Declaration, Name, Range, Size};

/// An expression past these limits is abbreviated by a symbol. They leave room to multiply it by other sizes.
const NAMED_PAST_TERMS: usize = 16;
const NAMED_PAST_COMPLEXITY: u64 = 320;
const NAMED_PAST_DEPTH: u32 = 8;
/// Estimates of the memory that a symbol and a relation take in the scope, the facts, their copies and the answer.
const SYMBOL_BYTES: usize = 1024;
const RELATION_BYTES: usize = 1024;

impl Context<'_> {
    /// Brings a new symbol into scope. If the question has already made a symbol of this name, it gets an anonymous
    /// name.
    pub(crate) fn fresh_symbol(&mut self, symbol: &Declaration) -> Result<Name> {
        let name = self.free_name(symbol.name.clone(), false);
        let range = self.declarations.range(&Declaration { name: name.clone(), ..symbol.clone() })?;
        self.add_symbol(name, range)
    }

    fn free_name(&mut self, mut name: Name, avoids_scope: bool) -> Name {
        while name.is_empty()
            || self.history_mut().fresh.contains_key(&name)
            || (avoids_scope && self.scope.contains_key(&name))
        {
            let history = self.history_mut();
            name = format!("_{}", history.next_anonymous).into();
            history.next_anonymous += 1;
        }
        name
    }

    fn add_symbol(&mut self, name: Name, range: Range) -> Result<Name> {
        // Check before adding the symbol, since a graph's analysis goes on past the node that hits the limit.
        if self.scope.len() >= MAX_SYMBOLS && !self.scope.contains_key(&name) {
            return Err(Error::limit("symbols in one scope", MAX_SYMBOLS));
        }
        self.budget.hold(SYMBOL_BYTES)?;
        self.facts.introduce(&mut self.scope, &name, range);
        self.history_mut().fresh.insert(name.clone(), range);
        Ok(name)
    }

    /// A new size that depends on data, from 0 to `most`. If `name` is given, no other size may have that name.
    pub(crate) fn data_symbol(&mut self, name: Option<Name>, most: Option<&Size>) -> Result<Size> {
        let max = most.map(|most| self.prover().bounds(most)).transpose()?.and_then(|bounds| bounds.upper);
        // An op that ends in DEPENDS_ON_SYMBOLS goes on as though its conditions held, so `most` may be negative.
        let max = max.map(|max| max.max(0));
        let name = name.unwrap_or_else(|| self.next_name());
        let name = self.fresh_symbol(&Declaration { name, min: Some(0), max })?;
        self.facts.mark_derived(name.clone());
        let symbol = Size::symbol(name);
        if let Some(most) = most.filter(|most| most.as_wide().is_none())
            && let Some(bound) = self.budget.unless_too_long(Condition::at_least(most, &symbol))?
        {
            self.relate(bound)?;
        }
        self.simplify(&symbol)
    }

    /// The next anonymous name. The caller may have stated a range or a value for it.
    fn next_name(&mut self) -> Name {
        let mut name = self.free_name("".into(), false);
        while self.scope.contains_key(&name) && !self.declarations.stated().any(|symbol| symbol.name == name) {
            name = self.free_name("".into(), false);
        }
        name
    }

    /// The size itself or, if it is near the limits on expressions, a symbol that stands for it.
    pub(crate) fn abbreviate(&mut self, size: Size) -> Result<Size> {
        let is_long = size.terms().len() > NAMED_PAST_TERMS
            || size.complexity() > NAMED_PAST_COMPLEXITY
            || size.depth() > NAMED_PAST_DEPTH;
        if is_long { self.name(size) } else { Ok(size) }
    }

    /// A new symbol in place of the size, with a defining equality or, if that would be too long, only bounds.
    /// Symbols are never negative, so a size with no lower bound stays as it is.
    pub(crate) fn name(&mut self, size: Size) -> Result<Size> {
        if size.as_wide().is_some() || size.as_symbol().is_some() {
            return Ok(size);
        }
        if let Some(named) = self.history().and_then(|history| history.names.get(&size)) {
            return Ok(named.clone());
        }
        let Bounds { lower: Some(lower), upper } = self.prover().bounds(&size)? else { return Ok(size) };
        let shift = lower.min(0);
        let name = self.free_name("".into(), true);
        let max = upper.and_then(|upper| upper.checked_sub(shift));
        let name = self.add_symbol(name, Range { min: lower.max(0), max })?;
        self.facts.mark_derived(name.clone());
        let named = Size::symbol(name).add(&shift.into())?;
        if let Some(definition) = self.budget.unless_too_long(Condition::equal(&named, &size))? {
            let stated = self.finding((!self.reached()).or(definition.clone()), true);
            self.budget.hold(stated.estimated_bytes())?;
            self.history_mut().definitions.push(Finding { op: "define".into(), ..stated });
            self.relate(definition)?;
        }
        self.history_mut().names.insert(size, named.clone());
        Ok(named)
    }

    /// Records a fact about a new symbol. It restricts no other symbol, so it is not a finding.
    pub(super) fn relate(&mut self, relation: Condition) -> Result<()> {
        self.budget.hold(RELATION_BYTES + relation.heap_bytes())?;
        self.history_mut().version += 1;
        self.facts.join(relation.clone());
        self.budget.charge(relation.complexity())?;
        self.history_mut().events.push(Event::Related(relation));
        Ok(())
    }

    /// The bounds of the data-dependent sizes, and the definitions of abbreviations.
    pub(crate) fn relations(&self) -> Vec<Condition> {
        let events = self.history().into_iter().flat_map(|history| &history.events);
        events
            .filter_map(|event| if let Event::Related(relation) = event { Some(relation.clone()) } else { None })
            .collect()
    }
}
