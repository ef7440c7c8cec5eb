//! The kind of cache that holds stored signatures, as rows or parsed.

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

/// A cache by name whose entries weigh `bytes` at most, together or alone.
pub(crate) fn bounded_cache<V: Clone, W: Weighter<String, V> + Clone>(bytes: u64, weighter: W) -> Cache<String, V, W> {
    // One shard, since no entry can be larger than a shard.
    let options = OptionsBuilder::new().shards(1).estimated_items_capacity(1024).weight_capacity(bytes).build();
    let options = options.expect("both capacities are given");
    Cache::with_options(options, weighter, DefaultHashBuilder::default(), DefaultLifecycle::default())
}
