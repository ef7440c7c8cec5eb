//! One commit of a repository on the hub, as a tree of files.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::{Component, Path};
use std::sync::Arc;

use super::client::{Client, Connections};
use super::file::RemoteFile;
use super::hub::Hub;
use super::hub_path::HubPath;
use super::snapshot::{Listed, Listing, SharedSnapshot};
use crate::engine::hint;
use crate::source::backend::{Entry, Pinned, Source, not_a_regular_file};
use crate::source::error::SourceError;
use crate::source::error::SourceErrorKind::{Changed, NotFound};
use crate::source::reading::Reading;

/// No model lies deeper. It bounds the work that a listed path can cause.
const MAX_DEPTH: usize = 32;

pub(in crate::source) struct HubSource {
    hub: Arc<Hub>,
    client: Client,
    named: HubPath,
    commit: String,
    snapshot: SharedSnapshot,
}

impl HubSource {
    pub(in crate::source) fn open(
        hub: Arc<Hub>,
        named: HubPath,
        connections: &Connections,
        reading: Arc<Reading>,
    ) -> Result<Self, SourceError> {
        let client = hub.client(connections, reading);
        let commit = hub.commit(&client, &named)?;
        let snapshot = hub.recent.get(&snapshot_key(&named, &commit)).unwrap_or_default();
        let source = Self { hub, client, named, commit, snapshot };
        source.check_named_exists()?;
        Ok(source)
    }

    fn check_named_exists(&self) -> Result<(), SourceError> {
        if self.find(&self.named.path)?.is_some() {
            return Ok(());
        }
        let (folder, name) = split_last(&self.named.path);
        let advice = hint(name, self.listing(folder)?.keys().map(String::as_str));
        Err(NotFound.error(format!("`{}` is not found in {}{advice}", self.named.path, self.named.repository)))
    }

    fn at_commit(&self, path: &str) -> HubPath {
        HubPath { repository: self.named.repository.clone(), revision: self.commit.clone(), path: path.into() }
    }

    fn find(&self, path: &str) -> Result<Option<Listed>, SourceError> {
        if path.is_empty() {
            return Ok(Some(Listed::Folder));
        }
        let (folder, name) = split_last(path);
        Ok(self.listing(folder)?.get(name).copied())
    }

    /// Empty if there is no such folder.
    fn listing(&self, folder: &str) -> Result<Arc<Listing>, SourceError> {
        let snapshot = self.snapshot.lock();
        if let Some(listing) = snapshot.listings.get(folder) {
            return Ok(listing.clone());
        }
        let is_known_absent = ancestry(folder).any(|(parent, name)| {
            snapshot.listings.get(parent).is_some_and(|listing| !matches!(listing.get(name), Some(Listed::Folder)))
        });
        let (parent, name) = split_last(folder);
        let must_exist =
            folder.is_empty() || snapshot.listings.get(parent).is_some_and(|listing| listing.contains_key(name));
        drop(snapshot);
        if is_known_absent {
            return Ok(Arc::default());
        }
        // Finding the model in a folder looks into each of its subfolders, so those come in the same round trip.
        let entries = self.hub.tree(&self.client, &self.at_commit(folder), folder == self.named.path, must_exist)?;
        let mut snapshot = self.snapshot.lock();
        snapshot.listings.extend(by_folder(folder, &entries));
        Ok(snapshot.listings.entry(folder.into()).or_default().clone())
    }

    fn file(&self, path: &Path) -> io::Result<(Arc<RemoteFile>, HubPath)> {
        let Entry::File { length } = self.entry(path)? else { return Err(not_a_regular_file()) };
        let address = self.at_commit(&in_repository(path)?);
        let new_file = || Arc::new(RemoteFile::new(self.hub.file_url(&address), Some(length)));
        let file = self.snapshot.lock().files.entry(address.path.clone()).or_insert_with(new_file).clone();
        Ok((file, address))
    }
}

impl Drop for HubSource {
    fn drop(&mut self) {
        let key = snapshot_key(&self.named, &self.commit);
        // A mirror that changed a file under its commit has made the blocks that we hold useless.
        if self.client.reading.fault().is_some_and(|fault| fault.kind == Changed) {
            self.hub.recent.forget(&key);
        } else {
            self.hub.recent.keep(key, self.snapshot.clone());
        }
    }
}

impl Source for HubSource {
    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let Entry::Folder = self.entry(folder)? else { return Err(io::ErrorKind::NotADirectory.into()) };
        let listing = self.listing(&in_repository(folder)?).map_err(|error| self.client.reading.fail(error))?;
        Ok(listing.keys().cloned().collect())
    }

    fn entry(&self, path: &Path) -> io::Result<Entry> {
        match self.find(&in_repository(path)?).map_err(|error| self.client.reading.fail(error))? {
            Some(Listed::File { length }) => Ok(Entry::File { length }),
            Some(Listed::Folder) => Ok(Entry::Folder),
            None => Err(io::ErrorKind::NotFound.into()),
        }
    }

    fn read_range(&self, file: &Path, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let (file, address) = self.file(file)?;
        let outcome = file.read(&self.client, &|reply| self.hub.explain(reply, &address), offset, buffer);
        outcome.map_err(|error| self.client.reading.fail(error))
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn prefetch(&self, file: &Path, ranges: &[Range<u64>]) {
        if let Ok((file, address)) = self.file(file) {
            file.prefetch(&self.client, &|reply| self.hub.explain(reply, &address), ranges);
        }
    }

    fn show(&self, path: &Path) -> String {
        let path = in_repository(path).unwrap_or_else(|_| path.display().to_string());
        HubPath { path, ..self.named.clone() }.to_string()
    }

    fn pinned(&self, path: &Path) -> Option<Pinned> {
        Some(Pinned { uri: self.at_commit(&in_repository(path).ok()?).to_string(), commit: self.commit.clone() })
    }
}

fn snapshot_key(named: &HubPath, commit: &str) -> String {
    format!("{}@{commit}", named.repository)
}

/// The path as the hub spells it. One that leads above the top is not found.
fn in_repository(path: &Path) -> io::Result<String> {
    let mut parts = Vec::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => parts.push(name.to_string_lossy()),
            Component::CurDir => {}
            Component::ParentDir if !parts.is_empty() => drop(parts.pop()),
            _ => return Err(io::ErrorKind::NotFound.into()),
        }
    }
    Ok(parts.join("/"))
}

fn split_last(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The folder and the name of the path, then of that folder, and so on up to the top.
fn ancestry(path: &str) -> impl Iterator<Item = (&str, &str)> {
    let step = |path| if str::is_empty(path) { None } else { Some(split_last(path)) };
    std::iter::successors(step(path), move |(folder, _)| step(folder))
}

/// The listing of `top`, and of each folder below it that the entries reach into. Some mirrors list no folders.
fn by_folder(top: &str, entries: &[(String, Listed)]) -> impl Iterator<Item = (String, Arc<Listing>)> {
    let mut listings = HashMap::<&str, Listing>::new();
    for (path, listed) in entries {
        if ancestry(path).count() > MAX_DEPTH || !ancestry(path).any(|(folder, _)| folder == top) {
            continue;
        }
        let mut listed = *listed;
        for (folder, name) in ancestry(path) {
            listings.entry(folder).or_default().insert(name.into(), listed);
            listed = Listed::Folder;
            if folder == top {
                break;
            }
        }
    }
    listings.into_iter().map(|(folder, listing)| (folder.to_owned(), Arc::new(listing)))
}
