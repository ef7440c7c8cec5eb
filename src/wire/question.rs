//! What every kind of question provides.

use super::failure::Failure;
use crate::api::Session;
use crate::engine::limits::MAX_STEPS;
use crate::store::StoredNames;

/// A request that is answered from itself and from the stored names that it mentions.
pub(crate) trait Question {
    type Answer;

    /// Adds the names that the store must fetch first.
    fn stored_names<'a>(&'a self, names: &mut StoredNames<'a>);

    /// The work that it may take.
    fn max_steps(&self) -> u64 {
        MAX_STEPS
    }

    /// Gives the same answer in any session whose steps it does not use up.
    fn answer(&self, session: &Session) -> Result<Self::Answer, Failure>;
}
