//! Works out what fits.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::{Capacity, Error, Footprint, Limit, Name};

/// The rows that a trade has at most.
const TRADE_ROWS: usize = 8;
/// Where a trade ends if the model states no context length.
const LONGEST_TRADED: i64 = 1 << 20;

pub(super) struct Question {
    /// The bytes that are left once the weights are in. Negative if they do not fit.
    pub(super) room: i64,
    /// The symbols that a request sets, in the order of the inputs.
    pub(super) symbols: Vec<Name>,
    pub(super) largest: Option<Name>,
    pub(super) context_length: Option<i64>,
}

pub(super) enum Outcome {
    /// Every symbol has its value.
    Verdict { bytes: i64, fits: bool },
    /// `bytes` is at the largest value, or at the smallest if none fits. `limit` is what stops it short of memory.
    Largest { symbol: Name, capacity: Capacity, bytes: Option<i64>, limit: Option<Limit> },
    /// The largest value of `symbol` at each bound on the `others`.
    Trade { symbol: Name, others: Vec<Name>, rows: BTreeMap<i64, Capacity> },
    /// No bound on the bytes was found, nor on these symbols.
    Unbounded(BTreeSet<Name>),
}

impl Question {
    pub(super) fn answer(&self, footprint: &Footprint) -> Result<Outcome, Error> {
        let mut open = Vec::new();
        for name in &self.symbols {
            open.extend((!footprint.is_determined(name)?).then_some(name));
        }
        let Some(symbol) = self.largest.as_ref().or(open.first().copied()).cloned() else {
            let verdict = |bytes| Outcome::Verdict { bytes, fits: bytes <= self.room };
            return Ok(footprint
                .most_bytes()?
                .map_or_else(|| Outcome::Unbounded(footprint.unbounded_symbols()), verdict));
        };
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
            return Ok(Outcome::Unbounded(trial.unbounded_symbols()));
        }
        if !others.is_empty() {
            return Ok(Outcome::Trade { rows: self.trade(footprint, &symbol, &others)?, symbol, others });
        }
        let capacity = footprint.capacity(&symbol, self.room)?;
        let shown = match capacity {
            Capacity::Memory(value) | Capacity::Model(value) => footprint.bound(&symbol, value)?,
            Capacity::Nothing => trial,
            Capacity::Unlimited => footprint.clone(),
        };
        let bytes = if shown.can_run()? { shown.most_bytes()? } else { None };
        let limit = match capacity {
            Capacity::Model(value) => footprint.limit_past(&symbol, value)?.cloned(),
            _ => None,
        };
        Ok(Outcome::Largest { symbol, capacity, bytes, limit })
    }

    /// Doubles the bound until nothing fits, and keeps the last rows.
    fn trade(&self, footprint: &Footprint, symbol: &Name, others: &[Name]) -> Result<BTreeMap<i64, Capacity>, Error> {
        let last = self.context_length.unwrap_or(LONGEST_TRADED).max(1);
        let mut rows = BTreeMap::new();
        for most in std::iter::successors(Some(1_i64), |&most| (most < last).then(|| most.saturating_mul(2).min(last)))
        {
            let capped = others.iter().fold(footprint.clone(), |footprint, name| footprint.capped(name, most));
            if others.iter().any(|name| footprint.range(name).min > most) || !capped.can_run()? {
                continue;
            }
            match capped.capacity(symbol, self.room)? {
                Capacity::Nothing => break,
                capacity => rows.insert(most, capacity),
            };
            if rows.len() > TRADE_ROWS {
                rows.pop_first();
            }
        }
        Ok(rows)
    }
}
