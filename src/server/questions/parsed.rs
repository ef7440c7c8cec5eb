//! Keeps stored signatures parsed, since parsing one costs several times the check against it.
//!
//! The key is the row's bytes, not its name. Every request still reads the row and runs the whole check, so
//! nothing here can be stale.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

use crate::engine::{Budget, Signature};
use crate::wire::Failure;

/// What all that is kept may have cost to parse, which bounds its memory to about 10 MB.
const MOST_STEPS: u64 = 500_000;

static KEPT: RwLock<Kept> = RwLock::new(Kept { rows: BTreeMap::new(), steps: 0 });

struct Kept {
    rows: BTreeMap<Box<[u8]>, (Arc<Signature>, u64)>,
    steps: u64,
}

/// What `parse` makes of the row. It costs the same steps whether it was kept or not, so answers repeat.
pub(super) fn signature(
    row: &[u8],
    budget: &Budget,
    parse: impl FnOnce() -> Result<Signature, Failure>,
) -> Result<Arc<Signature>, Failure> {
    if let Some((signature, steps)) = KEPT.read().unwrap_or_else(PoisonError::into_inner).rows.get(row) {
        budget.charge(*steps)?;
        return Ok(signature.clone());
    }
    let before = budget.used();
    let signature = Arc::new(parse()?);
    let steps = budget.used() - before;
    if steps <= MOST_STEPS / 4 {
        let mut kept = KEPT.write().unwrap_or_else(PoisonError::into_inner);
        if kept.steps + steps > MOST_STEPS {
            *kept = Kept { rows: BTreeMap::new(), steps: 0 };
        }
        kept.steps += steps;
        kept.rows.insert(row.into(), (signature.clone(), steps));
    }
    Ok(signature)
}
