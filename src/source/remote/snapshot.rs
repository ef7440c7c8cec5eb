//! What is known of one commit of a repository. A commit never changes, so readings may share it.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::file::RemoteFile;

/// What the snapshots of a hub may hold between readings.
const KEPT_BYTES: usize = 32 << 20;
const KEPT_SNAPSHOTS: usize = 256;
/// What a name in a listing takes beside its text.
const LISTED_BYTES: usize = 96;

#[derive(Clone, Copy)]
pub(super) enum Listed {
    File { length: u64 },
    Folder,
}

pub(super) type Listing = BTreeMap<String, Listed>;

#[derive(Default)]
pub(super) struct Snapshot {
    /// By the folder's path.
    pub(super) listings: HashMap<String, Arc<Listing>>,
    pub(super) files: HashMap<String, Arc<RemoteFile>>,
}

impl Snapshot {
    fn held_bytes(&self) -> usize {
        let names = self.listings.iter().flat_map(|(folder, listing)| listing.keys().chain([folder]));
        let listed: usize = names.map(|name| LISTED_BYTES + name.len()).sum();
        listed + self.files.values().map(|file| file.held_bytes()).sum::<usize>()
    }
}

#[derive(Clone, Default)]
pub(super) struct SharedSnapshot(Arc<Mutex<Snapshot>>);

impl SharedSnapshot {
    pub(super) fn lock(&self) -> MutexGuard<'_, Snapshot> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The snapshots that were used last, the latest first, each with its repository and commit and its bytes.
#[derive(Default)]
pub(super) struct RecentSnapshots(Mutex<VecDeque<(String, SharedSnapshot, usize)>>);

impl RecentSnapshots {
    pub(super) fn get(&self, key: &str) -> Option<SharedSnapshot> {
        let recent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        recent.iter().find(|(known, ..)| known == key).map(|(_, snapshot, _)| snapshot.clone())
    }

    pub(super) fn forget(&self, key: &str) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).retain(|(known, ..)| known != key);
    }

    /// Call it when a reading ends, since the snapshot has grown.
    pub(super) fn keep(&self, key: String, snapshot: SharedSnapshot) {
        let bytes = snapshot.lock().held_bytes();
        self.forget(&key);
        if bytes > KEPT_BYTES {
            return;
        }
        let mut recent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        recent.push_front((key, snapshot, bytes));
        while recent.len() > KEPT_SNAPSHOTS || recent.iter().map(|(.., bytes)| bytes).sum::<usize>() > KEPT_BYTES {
            recent.pop_back();
        }
    }
}
