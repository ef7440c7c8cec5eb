//! How each kind of transaction begins.

use std::collections::BTreeMap;

/// Starts a write, whatever the database's defaults are. It is flushed before it is acknowledged, and a
/// replica that freezes midway loses its locks.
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

/// `BEGIN`, for a write to these tensors. It waits for any import into a folder that holds one.
pub(super) fn begin_among<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    begin_with(names.into_iter().flat_map(folder_locks).map(|lock| (lock, "_shared")))
}

/// `BEGIN`, for an import into the folder `prefix`. It takes seconds, so it keeps writers out of that folder alone.
pub(super) fn begin_import(prefix: &str) -> String {
    let own = folder_locks(prefix).last().map(|lock| (lock, ""));
    begin_with(folder_locks(prefix).map(|lock| (lock, "_shared")).chain(own))
}

/// The lock of each folder that a name is in, from the outermost.
fn folder_locks(name: &str) -> impl Iterator<Item = u32> {
    let mut checksum = flate2::Crc::new();
    name.split_inclusive('/').filter(|part| part.ends_with('/')).map(move |part| {
        checksum.update(part.as_bytes());
        checksum.sum() % FOLDER_LOCKS
    })
}

/// Takes each lock in the last mode that is given for it, and all in one order, so that no two writes deadlock.
fn begin_with(locks: impl Iterator<Item = (u32, &'static str)>) -> String {
    let mut modes = BTreeMap::new();
    modes.extend(locks);
    let statements =
        modes.iter().map(|(lock, mode)| format!("; SELECT pg_advisory_xact_lock{mode}(x'546e734d'::int, {lock})"));
    [BEGIN.to_owned()].into_iter().chain(statements).collect()
}
