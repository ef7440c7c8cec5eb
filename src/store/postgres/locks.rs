//! How each kind of transaction begins.

use std::collections::BTreeMap;

/// Starts a write, whatever the database's defaults are. It is flushed before it is acknowledged, and a
/// replica that freezes midway loses its locks. The key of the advisory lock is "TnsM" in ASCII.
macro_rules! begin {
    ($lock:literal) => {
        concat!(
            "BEGIN ISOLATION LEVEL READ COMMITTED;
            SET LOCAL idle_in_transaction_session_timeout = '10s';
            SET LOCAL statement_timeout = '60s';
            SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
            SELECT ",
            $lock,
            "(x'546e734d'::bigint)"
        )
    };
}

/// For writes to given names, which row locks keep apart.
pub(super) const BEGIN: &str = begin!("pg_advisory_xact_lock_shared");
/// For writes to a prefix. Rows that do not exist yet cannot be locked, so two replacements would mix.
pub(super) const BEGIN_ALONE: &str = begin!("pg_advisory_xact_lock");

/// Makes a scan follow the index. A sort would read the whole prefix before it gave the first row.
pub(super) const BEGIN_SCAN: &str = "BEGIN READ ONLY; SET LOCAL enable_sort = off";

/// Folders share this many locks. Replicas of all releases must agree on it, and on `folder_locks`.
const FOLDER_LOCKS: u32 = 61;

#[derive(Clone, Copy)]
enum Mode {
    Shared,
    Exclusive,
}

/// `BEGIN`, for a write to these tensors. It waits for any import into a folder that holds one.
pub(super) fn begin_among<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut locks = BTreeMap::new();
    for lock in names.into_iter().flat_map(folder_locks) {
        locks.insert(lock, Mode::Shared);
    }
    begin_with(&locks)
}

/// `BEGIN`, for an import into the folder `prefix`. An import takes seconds, so it keeps writers out of only that
/// folder, and shares the locks of the folders around it.
pub(super) fn begin_import(prefix: &str) -> String {
    let mut locks: BTreeMap<_, _> = folder_locks(prefix).map(|lock| (lock, Mode::Shared)).collect();
    if let Some(own_lock) = folder_locks(prefix).last() {
        locks.insert(own_lock, Mode::Exclusive);
    }
    begin_with(&locks)
}

/// The lock of each folder that a name is in, from the outermost.
fn folder_locks(name: &str) -> impl Iterator<Item = u32> {
    let mut checksum = flate2::Crc::new();
    name.split_inclusive('/').filter(|part| part.ends_with('/')).map(move |part| {
        checksum.update(part.as_bytes());
        checksum.sum() % FOLDER_LOCKS
    })
}

/// Every write takes its locks in ascending order, so that no two deadlock.
fn begin_with(locks: &BTreeMap<u32, Mode>) -> String {
    let mut statements = BEGIN.to_owned();
    for (lock, mode) in locks {
        let function = match mode {
            Mode::Shared => "pg_advisory_xact_lock_shared",
            Mode::Exclusive => "pg_advisory_xact_lock",
        };
        statements += &format!("; SELECT {function}(x'546e734d'::int, {lock})");
    }
    statements
}
