//! Which of a model's versions Triton serves.

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum VersionPolicy {
    /// This many of the newest.
    Latest(usize),
    All,
    Specific(Vec<i64>),
}

impl Default for VersionPolicy {
    fn default() -> Self {
        Self::Latest(1)
    }
}

impl VersionPolicy {
    /// Those of the `present` versions that are served, oldest first. A request that names none goes to the last.
    pub(crate) fn served(&self, mut present: Vec<i64>) -> Vec<i64> {
        present.sort_unstable();
        match self {
            Self::Latest(count) => present.split_off(present.len().saturating_sub(*count)),
            Self::All => present,
            Self::Specific(listed) => present.into_iter().filter(|version| listed.contains(version)).collect(),
        }
    }
}
