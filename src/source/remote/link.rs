//! A file behind a plain link, and the files that it names beside it.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use percent_encoding::percent_decode_str;
use url::Url;

use super::client::{Client, Connections, Reply, host_of};
use super::file::RemoteFile;
use super::prefix::AllowedLinks;
use crate::source::backend::{Entry, Source};
use crate::source::error::SourceError;
use crate::source::error::SourceErrorKind::{Denied, NotAllowed, NotFound, Unavailable};
use crate::source::reading::Reading;

/// Its top is the folder of the named file. Nothing can be listed, so another file is found only by its name.
pub(in crate::source) struct LinkSource {
    client: Client,
    url: Url,
    named_path: PathBuf,
    named_file: Arc<RemoteFile>,
    /// `None` for a name that was tried in vain.
    neighbours: Mutex<HashMap<PathBuf, Option<Arc<RemoteFile>>>>,
}

impl LinkSource {
    pub(in crate::source) fn open(
        url: Url,
        allowed: AllowedLinks,
        connections: &Connections,
        reading: Arc<Reading>,
    ) -> Result<Self, SourceError> {
        if !allowed.contain(&url) {
            return Err(NotAllowed.error("the server reads no link but those under a prefix of --allow-source"));
        }
        let client = Client::new(connections, allowed, None, reading);
        let named_file = Arc::new(RemoteFile::new(url.clone(), None));
        named_file.length(&client, &explain)?;
        // An object's key may have its slashes encoded.
        let path = percent_decode_str(url.path()).decode_utf8_lossy();
        let named_path = Path::new(&*path).file_name().unwrap_or("model".as_ref()).into();
        Ok(Self { client, url, named_path, named_file, neighbours: Mutex::default() })
    }

    pub(in crate::source) fn named_path(&self) -> &Path {
        &self.named_path
    }

    fn url_of(&self, path: &Path) -> Option<Url> {
        let mut url = self.url.clone();
        if path != self.named_path {
            let mut segments = url.path_segments_mut().ok()?;
            segments.pop();
            for part in path.components().filter(|part| *part != Component::CurDir) {
                let Component::Normal(name) = part else { return None };
                segments.push(name.to_str()?);
            }
        }
        Some(url)
    }

    fn file(&self, path: &Path) -> io::Result<Arc<RemoteFile>> {
        if path == self.named_path {
            return Ok(self.named_file.clone());
        }
        let neighbours = || self.neighbours.lock().unwrap_or_else(PoisonError::into_inner);
        let known = neighbours().get(path).cloned();
        let found = match known {
            Some(found) => found,
            None => {
                let found = self.find_neighbour(path).map_err(|error| self.client.reading.fail(error))?;
                neighbours().entry(path.into()).or_insert(found).clone()
            }
        };
        found.ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn find_neighbour(&self, path: &Path) -> Result<Option<Arc<RemoteFile>>, SourceError> {
        // A query is a signature for one file, and goes to no other.
        if self.url.query().is_some() || path.starts_with(&self.named_path) || path.file_name().is_none() {
            return Ok(None);
        }
        let Some(url) = self.url_of(path).filter(|url| self.client.may_read(url)) else { return Ok(None) };
        let file = RemoteFile::new(url, None);
        match file.length(&self.client, &explain) {
            // Some hosts give the one file whatever the name.
            Ok(_) if file.is_same_as(&self.named_file) => Ok(None),
            Ok(_) => Ok(Some(Arc::new(file))),
            // For a name that they lack, buckets answer 403, and many sites send a page of their own.
            Err(error) if matches!(error.kind, NotFound | Denied) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

fn explain(reply: &Reply) -> SourceError {
    let (host, status) = (reply.host(), reply.status);
    match status.as_u16() {
        404 | 410 => NotFound.error(format!("{host} has no such file ({status})")),
        400..=403 => Denied.error(format!("{host} refuses the link ({status}); if it is signed, it may have expired")),
        _ => Unavailable.error(format!("{host} answers {status}")),
    }
}

impl Source for LinkSource {
    fn list(&self, _: &Path) -> io::Result<Vec<String>> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "a folder behind a link cannot be listed"))
    }

    fn entry(&self, path: &Path) -> io::Result<Entry> {
        let length =
            self.file(path)?.length(&self.client, &explain).map_err(|error| self.client.reading.fail(error))?;
        Ok(Entry::File { length })
    }

    fn read_range(&self, file: &Path, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.file(file)?.read(&self.client, &explain, offset, buffer).map_err(|error| self.client.reading.fail(error))
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn prefetch(&self, file: &Path, ranges: &[Range<u64>]) {
        if let Ok(file) = self.file(file) {
            file.prefetch(&self.client, &explain, ranges);
        }
    }

    fn show(&self, path: &Path) -> String {
        match self.url_of(path) {
            Some(url) => format!("{}://{}{}", url.scheme(), host_of(&url), url.path()),
            None => path.display().to_string(),
        }
    }
}
