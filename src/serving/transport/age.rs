//! When a client is asked to reconnect, so that new replicas get traffic.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// The time from which a connection is too old, if there is one.
#[derive(Clone, Copy)]
pub(super) struct Retirement(Option<Instant>);

impl Retirement {
    /// A `max_age` of zero means never.
    pub(super) fn after(max_age: Duration) -> Self {
        if max_age.is_zero() {
            return Self(None);
        }
        // Up to a tenth more or less, so that clients that connected together do not reconnect together.
        let random = RandomState::new().hash_one(());
        let thousandths = 900 + (random % 200) as u32;
        Self(Some(Instant::now() + max_age * thousandths / 1000))
    }

    pub(super) fn is_due(self) -> bool {
        self.0.is_some_and(|time| time <= Instant::now())
    }

    pub(super) async fn wait(self) {
        match self.0 {
            Some(time) => sleep_until(time).await,
            None => std::future::pending().await,
        }
    }
}
