//! The diagnostics of one walk. Models repeat their layers, so only the first on each topic is kept.

use foldhash::HashMap;

use crate::engine::diagnostic::Diagnostic;

/// Topics past this many count as one.
const MOST_TOPICS: usize = 32;

#[derive(Default)]
pub(super) struct Diagnostics {
    /// The first on each topic, with the number of later ones.
    first: Vec<(Diagnostic, usize)>,
    by_topic: HashMap<String, usize>,
}

impl Diagnostics {
    pub fn add(&mut self, topic: &str, diagnostic: impl FnOnce() -> Diagnostic) {
        if let Some(&index) = self.by_topic.get(topic) {
            self.first[index].1 += 1;
        } else if self.first.len() == MOST_TOPICS {
            self.first[MOST_TOPICS - 1].1 += 1;
        } else {
            self.by_topic.insert(topic.into(), self.first.len());
            self.first.push((diagnostic(), 0));
        }
    }

    pub fn into_list(self) -> impl Iterator<Item = Diagnostic> {
        self.first.into_iter().map(|(mut diagnostic, more)| {
            if more > 0 {
                diagnostic.message += &format!(" (and {more} more like it)");
            }
            diagnostic
        })
    }
}
