//! Solves for the largest size that fits in memory.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::{Capacity, Condition, Error, Footprint, Limit, Name, Reason, Size};

/// The rows that a trade has at most.
const TRADE_ROWS: usize = 8;
/// Where a trade ends if the model states no context length.
const LONGEST_TRADED: i64 = 1 << 20;

pub(crate) struct FitProblem {
    /// The bytes that are left once the weights are in. Negative if they do not fit.
    pub room: i64,
    /// The symbols that a request sets, in the order of the inputs.
    pub symbols: Vec<Name>,
    /// The symbol to solve for. By default it is the first of `symbols` that has no value, which is usually the batch.
    pub largest: Option<Name>,
    pub context_length: Option<ContextLength>,
}

/// The longest sequence that a model was made for.
#[derive(Clone)]
pub(crate) struct ContextLength {
    /// The symbol that counts a sequence's tokens.
    pub symbol: Name,
    pub tokens: i64,
}

impl ContextLength {
    /// The footprint, kept to sequences within the context. Positions can be scaled, so a longer one is only unchecked.
    fn applied_to(&self, footprint: &Footprint) -> Result<Footprint, Error> {
        let Self { symbol, tokens } = self;
        let text = format!("the model states a context length of {tokens} tokens");
        let condition = Condition::at_least(&(*tokens).into(), &Size::symbol(symbol.clone()))?;
        let limited = footprint.with_limits([Limit { condition, is_required: false, text: text.clone() }]);
        if !limited.can_run()? {
            let message = format!("{text}, and {symbol} must be more; give it a value with --bind");
            return Err(Error::new(Reason::ConstraintViolated, message));
        }
        Ok(limited)
    }
}

pub(crate) enum FitOutcome {
    /// Every symbol has its value.
    Verdict { bytes: i64, fits: bool },
    /// `limit` is what stops the symbol short of memory.
    Largest {
        symbol: Name,
        capacity: Capacity,
        /// With the symbol at its largest value, or at its smallest if none fits. Absent if the model does not run there.
        sizes: Option<Footprint>,
        limit: Option<Limit>,
    },
    /// The largest value of `symbol` at each bound on the `others`.
    Trade { symbol: Name, others: Vec<Name>, rows: BTreeMap<i64, Capacity> },
    /// No bound on the bytes was found, nor on these symbols.
    Unbounded(BTreeSet<Name>),
}

impl FitProblem {
    /// Finds the largest value of one symbol. The other symbols are taken at their upper bounds.
    pub fn solve(&self, footprint: &Footprint) -> Result<FitOutcome, Error> {
        let mut open = Vec::new();
        for name in &self.symbols {
            if !footprint.is_determined(name)? {
                open.push(name);
            }
        }
        let Some(symbol) = self.largest.as_ref().or(open.first().copied()).cloned() else {
            return Ok(match footprint.most_bytes()? {
                Some(bytes) => FitOutcome::Verdict { bytes, fits: bytes <= self.room },
                // A runtime plans nothing for sizes past its own counts, but the other parts may be too large already.
                None => match footprint.clone().with_plan(None).most_bytes()? {
                    Some(bytes) if bytes > self.room => FitOutcome::Verdict { bytes, fits: false },
                    _ => FitOutcome::Unbounded(footprint.unbounded_symbols()),
                },
            });
        };
        let footprint = &match &self.context_length {
            Some(context) if context.symbol == symbol => context.applied_to(footprint)?,
            _ => footprint.clone(),
        };
        // With the symbol at its smallest, any bytes that still have no bound are the fault of another symbol.
        let mut trial = footprint.lowered(&symbol)?;
        let mut others = Vec::new();
        for name in open {
            // One bound may give others theirs, and a sliding window makes a length harmless.
            if !trial.is_bounded(name)? && trial.most_bytes()?.is_none() {
                trial = trial.lowered(name)?;
                others.push(name.clone());
            }
        }
        if trial.most_bytes()?.is_none() {
            return Ok(FitOutcome::Unbounded(trial.unbounded_symbols()));
        }
        if !others.is_empty() {
            return Ok(FitOutcome::Trade { rows: self.trade(footprint, &symbol, &others)?, symbol, others });
        }
        let capacity = footprint.capacity(&symbol, self.room)?;
        let shown = match capacity {
            Capacity::Memory(value) | Capacity::Model(value) => footprint.bound(&symbol, value)?,
            Capacity::Nothing => trial,
            Capacity::Unlimited => footprint.clone(),
        };
        let sizes = shown.can_run()?.then_some(shown);
        let limit = match capacity {
            Capacity::Model(value) => footprint.limit_past(&symbol, value)?.cloned(),
            _ => None,
        };
        Ok(FitOutcome::Largest { symbol, capacity, sizes, limit })
    }

    /// The rows for the largest bounds at which anything fits. Each bound is twice the one before.
    fn trade(&self, footprint: &Footprint, symbol: &Name, others: &[Name]) -> Result<BTreeMap<i64, Capacity>, Error> {
        let last = match &self.context_length {
            Some(context) if others.contains(&context.symbol) => context.tokens.max(1),
            _ => LONGEST_TRADED,
        };
        let mut rows = BTreeMap::new();
        let doubled = |&most: &i64| if most < last { Some(most.saturating_mul(2).min(last)) } else { None };
        let bounds: Vec<_> = std::iter::successors(Some(1), doubled).collect();
        for most in bounds.into_iter().rev() {
            let capped = others.iter().fold(footprint.clone(), |footprint, name| footprint.capped(name, most));
            if others.iter().any(|name| footprint.range(name).min > most) || !capped.can_run()? {
                continue;
            }
            match capped.capacity(symbol, self.room)? {
                Capacity::Nothing => continue,
                capacity => rows.insert(most, capacity),
            };
            if rows.len() == TRADE_ROWS {
                break;
            }
        }
        Ok(rows)
    }
}
