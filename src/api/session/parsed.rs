//! Keeps stored signatures parsed, since parsing one costs many times the check against it.
//!
//! Every request still fetches the row, and an entry counts only if it was made from the same bytes. So nothing here
//! can be stale.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

use super::names::damaged;
use crate::api::error::Error;
use crate::encoding::saved::SavedSignature;
use crate::engine::limits::MAX_STEPS;
use crate::engine::{self, Budget, Signature};
use crate::store::Table;

/// Room for several hundred decoders of 80 layers.
const CACHE_BYTES: u64 = 48 << 20;

static CACHE: LazyLock<Cache<String, Arc<Parsed>, ByMemory>> = LazyLock::new(|| {
    // One shard, since no entry can be larger than a shard.
    let options = OptionsBuilder::new().shards(1).estimated_items_capacity(1024).weight_capacity(CACHE_BYTES).build();
    let options = options.expect("both capacities are given");
    Cache::with_options(options, ByMemory, DefaultHashBuilder::default(), DefaultLifecycle::default())
});

struct Parsed {
    row: Arc<[u8]>,
    signature: Arc<Signature>,
    steps: u64,
}

#[derive(Clone)]
struct ByMemory;

impl Weighter<String, Arc<Parsed>> for ByMemory {
    fn weight(&self, name: &String, parsed: &Arc<Parsed>) -> u64 {
        // The row counts twice, for the names and texts that the signature copies from it.
        (name.len() + 2 * parsed.row.len()) as u64 + parsed.signature.estimated_bytes()
    }
}

/// The stored signatures of one request. Parsing them has an allowance apart from that for checking.
pub(super) struct StoredSignatures {
    /// Pays for the signatures that the cache does not have.
    budget: Budget,
    /// Each row that the request names counts once, kept or not, so that answers repeat.
    counted_rows: RefCell<BTreeSet<usize>>,
    counted_steps: Cell<u64>,
}

impl StoredSignatures {
    pub(super) fn new(steps: u64) -> Self {
        Self { budget: Budget::new(steps), counted_rows: RefCell::default(), counted_steps: Cell::new(0) }
    }

    pub(super) fn is_spent(&self) -> bool {
        self.budget.is_spent_for_good()
    }

    /// `row` is what the request's snapshot holds as `name`.
    pub(super) fn get(&self, name: &str, row: &Arc<[u8]>) -> Result<Arc<Signature>, Error> {
        self.check_allowance()?;
        // The memory store gives the same allocation again, which saves comparing the bytes.
        let parsed = match CACHE.get(name).filter(|parsed| Arc::ptr_eq(&parsed.row, row) || parsed.row == *row) {
            Some(parsed) => parsed,
            None => {
                let outcome = self.parse(name, row);
                if outcome.is_err() {
                    // If the steps ran out, the allowance is what to report.
                    self.check_allowance()?;
                }
                let parsed = Arc::new(outcome?);
                CACHE.insert(name.to_owned(), parsed.clone());
                parsed
            }
        };
        if self.counted_rows.borrow_mut().insert(row.as_ptr().addr()) {
            self.counted_steps.set(self.counted_steps.get() + parsed.steps);
        }
        self.check_allowance()?;
        Ok(parsed.signature.clone())
    }

    fn check_allowance(&self) -> Result<(), Error> {
        if self.is_spent() || self.counted_steps.get() > MAX_STEPS {
            return Err(
                engine::Error::limit("steps of reading the signatures that one request names", MAX_STEPS).into()
            );
        }
        Ok(())
    }

    fn parse(&self, name: &str, row: &Arc<[u8]>) -> Result<Parsed, Error> {
        let budget = &self.budget;
        let before = self.budget.used();
        budget.start_question();
        budget.charge(row.len() as u64 / 4)?;
        let stored = SavedSignature::from_row(row).map_err(|error| damaged(Table::Signatures, name, error))?;
        let signature = Arc::new(stored.parse(budget)?.resolve(budget)?);
        Ok(Parsed { row: row.clone(), signature, steps: budget.used() - before })
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;
    use crate::encoding::pb;

    fn row(ports: usize, text: &str) -> Arc<[u8]> {
        let port = |index| {
            let source = Some(pb::port::Source::Text(text.into()));
            pb::Port { name: format!("past_key_values.{index}.value"), source, ..Default::default() }
        };
        let ports: Vec<_> = (0..ports / 2).map(port).collect();
        pb::Signature { inputs: ports.clone(), outputs: ports, ..Default::default() }.encode_to_vec().into()
    }

    #[test]
    fn fifty_large_decoders_are_each_parsed_once() {
        let row = row(4 * 80, "f16[batch, 8, past + seq, 128]");
        let names: Vec<_> = (0..50).map(|index| format!("decoder {index}")).collect();
        for name in &names {
            StoredSignatures::new(MAX_STEPS).get(name, &row).unwrap();
        }
        for name in &names {
            for row in [row.clone(), Arc::from(&row[..])] {
                assert_eq!(StoredSignatures::new(0).get(name, &row).unwrap().inputs.len(), 160);
            }
        }
        assert!(StoredSignatures::new(0).get("another", &row).is_err());
    }

    #[test]
    fn a_request_reaches_its_allowance_at_the_same_signature_whatever_is_kept() {
        // Much to parse, and little to keep.
        let text = format!("f32[{}1]", "(a + b)**9 * 0 + ".repeat(200));
        let rows: Vec<_> = (0..200).map(|_| row(2, &text)).collect();
        let readable = || {
            let signatures = StoredSignatures::new(MAX_STEPS);
            let first = std::iter::repeat_n((0, &rows[0]), 1000);
            let outcomes =
                first.chain(rows.iter().enumerate()).map(|(index, row)| signatures.get(&format!("s{index}"), row));
            outcomes.map(Result::err).collect::<Vec<_>>()
        };
        let cold = readable();
        assert!(cold[..1002].iter().all(Option::is_none) && cold.last().unwrap().is_some());
        assert_eq!(readable(), cold);
    }
}
