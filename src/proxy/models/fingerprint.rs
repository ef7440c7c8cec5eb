//! Tells cheaply whether a file, or anything in a folder, has changed.
//!
//! Asking again and again works where the system's notices do not: on network volumes, and through the links that
//! Kubernetes swaps.

use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

/// Deep enough for a repository's `MODEL/VERSION/model.onnx/model.onnx`.
const MAX_DEPTH: usize = 4;
/// What is looked at of one source, since a model's folder may hold a whole Python environment. The nearest come first.
const MAX_ENTRIES: usize = 2000;

pub(super) fn fingerprint(path: &Path) -> u64 {
    let mut hasher = DefaultHasher::new();
    let mut entries = vec![(path.to_owned(), 0)];
    let mut next = 0;
    while let Some((path, depth)) = entries.get(next).cloned() {
        next += 1;
        let metadata = path.metadata().ok();
        (&path, metadata.is_some()).hash(&mut hasher);
        match metadata {
            Some(file) if !file.is_dir() => hash_file(&file, &mut hasher),
            Some(_) if depth < MAX_DEPTH && entries.len() < MAX_ENTRIES => {
                let listed = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
                let is_read =
                    |name: &std::ffi::OsString| !name.as_encoded_bytes().starts_with(b".") && name != "__pycache__";
                let mut names: Vec<_> = listed.filter(is_read).take(MAX_ENTRIES).collect();
                names.sort();
                entries.extend(names.into_iter().map(|name| (path.join(name), depth + 1)));
            }
            _ => {}
        }
    }
    hasher.finish()
}

fn hash_file(file: &Metadata, hasher: &mut DefaultHasher) {
    (file.len(), file.modified().ok()).hash(hasher);
    // A copy can keep the length and the time of the file that it replaces, but not these.
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        (file.ino(), file.ctime(), file.ctime_nsec()).hash(hasher);
    }
}
