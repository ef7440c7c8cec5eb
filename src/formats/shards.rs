//! The names by which one file of a model leads to others: a path, or a name like `model-00001-of-00003.gguf`.

use std::path::{Component, Path, PathBuf};

use crate::source::Location;

/// Hears how many shards have been read, and how many there are.
pub(crate) type Progress<'a> = &'a mut dyn FnMut(usize, usize);

/// Shards of one model.
const MAX_SHARDS: usize = 99_999;

/// A path that a file states, in its one plain spelling. `None` if it could lead out of the file's folder.
pub(super) fn path_within(path: &str) -> Option<String> {
    let parts = || Path::new(path).components().filter(|part| *part != Component::CurDir);
    let stays_within = parts().all(|part| matches!(part, Component::Normal(_)));
    stays_within.then(|| parts().collect::<PathBuf>().display().to_string())
}

/// What the names of all of a model's shards have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ShardSet<'a> {
    stem: &'a str,
    digits: usize,
    /// From `-of-` on.
    ending: &'a str,
    pub(super) count: usize,
}

impl<'a> ShardSet<'a> {
    pub(super) fn of(name: &'a str) -> Option<Self> {
        let (start, ending) = name.split_at(name.rfind("-of-")?);
        let stem = start.trim_end_matches(|c: char| c.is_ascii_digit());
        let count = ending["-of-".len()..].split('.').next()?.parse().ok()?;
        let number = &start[stem.len()..];
        // `9-of-12` and `10-of-12` are one set, as are `09-of-12` and `10-of-12`.
        let digits = ending["-of-".len()..].find('.')?;
        let digits = if ending.starts_with("-of-0") || number.starts_with('0') { digits } else { 1 };
        (!number.is_empty() && (1..=MAX_SHARDS).contains(&count)).then_some(Self { stem, digits, ending, count })
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        ShardSet::of(name).is_some_and(|other| (other.stem, other.ending) == (self.stem, self.ending))
    }

    /// Each shard's location, in the folder of `member`.
    pub(super) fn beside(self, member: &Location) -> impl Iterator<Item = Location> {
        let Self { stem, digits, ending, count } = self;
        (1..=count).map(move |number| member.sibling(&format!("{stem}{number:0digits$}{ending}")))
    }
}
