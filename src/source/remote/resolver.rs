//! Remembers hosts' addresses. ureq looks a host up for every request, even on a connection that is open, and one
//! lost packet of DNS then costs seconds.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;

/// Shorter than most records live.
const KEPT_FOR: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub(super) struct RememberingResolver {
    system: DefaultResolver,
    /// By scheme, host and port.
    known: Mutex<HashMap<String, (Instant, ResolvedSocketAddrs)>>,
}

impl Resolver for RememberingResolver {
    fn resolve(&self, uri: &Uri, config: &Config, timeout: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let key = format!("{:?} {:?} {:?}", uri.scheme(), uri.host(), uri.port_u16());
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known().retain(|_, (since, _)| since.elapsed() < KEPT_FOR);
        if let Some((_, addresses)) = known().get(&key) {
            return Ok(addresses.clone());
        }
        let addresses = self.system.resolve(uri, config, timeout)?;
        known().insert(key, (Instant::now(), addresses.clone()));
        Ok(addresses)
    }
}
