//! Reads every source once, and then again whenever it changes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Duration;

use super::catalog::Catalog;
use super::files::Files;
use super::stored::Stored;
use crate::proxy::config::Sources;
use crate::serving::ServeError;
use crate::serving::limits::STACK_BYTES;

const BETWEEN_LOOKS_AT_FILES: Duration = Duration::from_millis(500);
const BETWEEN_LOOKS_AT_STORE: Duration = Duration::from_secs(1);

/// Returns once the catalog has every model. The threads that follow them end with the process.
pub(in crate::proxy) fn follow(sources: &Sources, catalog: &'static Catalog) -> Result<(), ServeError> {
    let mut files = Files::read(sources, catalog)?;
    repeat("files", BETWEEN_LOOKS_AT_FILES, move || files.refresh(catalog))?;
    if let Some(url) = &sources.store {
        let mut stored = Stored::read(url, &sources.store_prefix, catalog)?;
        repeat("store", BETWEEN_LOOKS_AT_STORE, move || stored.refresh(catalog))?;
    }
    if catalog.is_empty() {
        tracing::warn!("no model is known yet, so every request is passed on");
    }
    Ok(())
}

fn repeat(name: &str, pause: Duration, mut look: impl FnMut() + Send + 'static) -> std::io::Result<()> {
    let run = move || {
        loop {
            thread::sleep(pause);
            // The panic hook has logged it, and one model must not keep the others from being followed.
            let _ = catch_unwind(AssertUnwindSafe(&mut look));
        }
    };
    thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(run).map(drop)
}
