//! A web server on loopback that acts as the Hugging Face hub, as its store of large files, and as a bucket.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use percent_encoding::percent_decode_str;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;
use tempfile::TempDir;

use super::Certificates;

/// So few that every listing has several pages.
const PAGE_SIZE: usize = 3;
/// In the query of each link to a large file.
pub const SIGNATURE: &str = "secret-signature";

#[derive(Clone, Debug)]
pub struct Request {
    /// With its query.
    pub target: String,
    pub headers: BTreeMap<String, String>,
    /// Whether it came to the second port, where the hub redirects to.
    pub is_to_store: bool,
    pub sent_bytes: usize,
}

impl Request {
    /// The first and the last byte that it asks for.
    pub fn range(&self) -> Option<(u64, u64)> {
        let (first, last) = self.headers.get("range")?.strip_prefix("bytes=")?.split_once('-')?;
        Some((first.parse().unwrap(), last.parse().unwrap()))
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: BTreeMap<&'static str, String>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn new(status: u16, headers: &[(&'static str, &str)]) -> Self {
        Self {
            status,
            headers: headers.iter().map(|(name, value)| (*name, (*value).into())).collect(),
            body: Vec::new(),
        }
    }

    fn json(value: serde_json::Value) -> Self {
        Self { body: value.to_string().into(), ..Self::new(200, &[]) }
    }

    /// Claims this length, and closes the connection after the body that it has.
    pub fn cut_short(mut self, claimed_bytes: usize) -> Self {
        self.headers.insert("content-length", claimed_bytes.to_string());
        self
    }
}

type Meddler = Arc<dyn Fn(&Request, Reply) -> Reply + Send + Sync>;

/// It serves until the tests end. Its files are removed on drop.
pub struct Host {
    pub url: String,
    pub store_url: String,
    shared: Arc<Shared>,
    _folder: TempDir,
}

struct Shared {
    root: PathBuf,
    url: String,
    store_url: String,
    main: Mutex<String>,
    requests: Mutex<Vec<Request>>,
    meddler: Mutex<Meddler>,
}

impl Host {
    pub fn start() -> Self {
        Self::serving(None)
    }

    /// Its first port speaks TLS.
    pub fn with_tls(certificates: &Certificates) -> Self {
        let chain = vec![CertificateDer::from_pem_file(certificates.path("server.pem")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(certificates.path("server.key")).unwrap();
        #[expect(deprecated, reason = "ring is the provider that the program uses")]
        let builder = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        Self::serving(Some(builder.with_single_cert(chain, key).unwrap().into()))
    }

    fn serving(tls: Option<Arc<rustls::ServerConfig>>) -> Self {
        let folder = TempDir::new().unwrap();
        let [hub, store] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, hub.local_addr().unwrap());
        let store_url = format!("http://{}", store.local_addr().unwrap());
        let shared = Arc::new(Shared {
            root: folder.path().into(),
            url: url.clone(),
            store_url: store_url.clone(),
            main: Mutex::new("a".repeat(40)),
            requests: Mutex::default(),
            meddler: Mutex::new(Arc::new(|_, reply| reply)),
        });
        for (listener, tls, is_store) in [(hub, tls, false), (store, None, true)] {
            let shared = shared.clone();
            std::thread::spawn(move || {
                for socket in listener.incoming().map_while(Result::ok) {
                    let (shared, tls) = (shared.clone(), tls.clone());
                    std::thread::spawn(move || shared.accept(socket, tls, is_store));
                }
            });
        }
        Self { url, store_url, shared, _folder: folder }
    }

    /// Makes it the command's hub.
    pub fn give_to<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        // Should the command ever dial another host, it gets no further than this one.
        command.env("HTTPS_PROXY", &self.store_url).env("NO_PROXY", "127.0.0.1");
        command.env_remove("HF_HUB_OFFLINE").env("HF_ENDPOINT", &self.url)
    }

    /// The commit that `main` names.
    pub fn commit(&self) -> String {
        self.shared.main.lock().unwrap().clone()
    }

    /// Moves `main` to a commit that has no files yet.
    pub fn push(&self, digit: char) {
        *self.shared.main.lock().unwrap() = digit.to_string().repeat(40);
    }

    /// Where `ORG/NAME/PATH` of `main` lies on this machine.
    pub fn path(&self, name: &str) -> String {
        self.shared.root.join(self.commit()).join(name).to_str().unwrap().into()
    }

    /// A plain link to that file.
    pub fn link(&self, name: &str) -> String {
        format!("{}/bucket/{}/{name}", self.url, self.commit())
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        self.write_sparse(name, &[(bytes.as_ref().into(), 0)]);
    }

    /// Each part is followed by a hole of that many bytes.
    pub fn write_sparse(&self, name: &str, parts: &[(Vec<u8>, u64)]) {
        let path = PathBuf::from(self.path(name));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let (file, mut length) = (File::create(path).unwrap(), 0);
        for (bytes, hole) in parts {
            file.write_all_at(bytes, length).unwrap();
            length += bytes.len() as u64 + hole;
        }
        file.set_len(length).unwrap();
    }

    /// Copies a file or a folder of this repository.
    pub fn copy(&self, original: &str, name: &str) {
        let original = Path::new(env!("CARGO_MANIFEST_DIR")).join(original);
        if original.is_file() {
            return self.write(name, std::fs::read(original).unwrap());
        }
        for entry in original.read_dir().unwrap().map(Result::unwrap) {
            self.copy(entry.path().to_str().unwrap(), &format!("{name}/{}", entry.file_name().display()));
        }
    }

    /// From now on, each reply passes through this before it is sent.
    pub fn meddle(&self, meddler: impl Fn(&Request, Reply) -> Reply + Send + Sync + 'static) {
        *self.shared.meddler.lock().unwrap() = Arc::new(meddler);
    }

    /// Those since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.requests.lock().unwrap())
    }
}

impl Shared {
    fn accept(&self, socket: TcpStream, tls: Option<Arc<rustls::ServerConfig>>, is_store: bool) -> io::Result<()> {
        socket.set_nodelay(true)?;
        match tls {
            Some(tls) => {
                self.serve(rustls::StreamOwned::new(rustls::ServerConnection::new(tls).unwrap(), socket), is_store)
            }
            None => self.serve(socket, is_store),
        }
    }

    fn serve(&self, socket: impl Read + Write, is_to_store: bool) -> io::Result<()> {
        let mut socket = BufReader::new(socket);
        loop {
            let lines: Vec<_> =
                (&mut socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let Some((first, headers)) = lines.split_first() else { return Ok(()) };
            // As a proxy, it answers for whichever host is asked for.
            if first.starts_with("CONNECT") {
                socket.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
                continue;
            }
            let target = first.split(' ').nth(1).unwrap();
            let target = target.strip_prefix("http://").map_or(target, |rest| &rest[rest.find('/').unwrap()..]).into();
            let headers = headers.iter().filter_map(|line| line.split_once(": "));
            let headers = headers.map(|(name, value)| (name.to_ascii_lowercase(), value.into())).collect();
            let request = Request { target, headers, is_to_store, sent_bytes: 0 };
            let meddler = self.meddler.lock().unwrap().clone();
            let Reply { status, mut headers, body } = meddler(&request, self.answer(&request));
            self.requests.lock().unwrap().push(Request { sent_bytes: body.len(), ..request });
            let is_whole = *headers.entry("content-length").or_insert(body.len().to_string()) == body.len().to_string();
            let head: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
            socket.get_mut().write_all(&[format!("HTTP/1.1 {status} X\r\n{head}\r\n").as_bytes(), &body].concat())?;
            socket.get_mut().flush()?;
            if !is_whole {
                return Ok(());
            }
        }
    }

    fn answer(&self, request: &Request) -> Reply {
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        let parts: Vec<_> = path.split('/').skip(1).map(|part| percent_decode_str(part).decode_utf8_lossy()).collect();
        let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
        let missing = |code| Reply::new(404, &[("x-error-code", code)]);
        let (org, name, view, revision, rest) = match parts[..] {
            ["bucket", ref rest @ ..] => return range_of(&self.root.join(rest.join("/")), request),
            ["api", "models", org, name, view, revision, ref rest @ ..]
            | [org, name, view, revision, ref rest @ ..] => (org, name, view, revision, rest.join("/")),
            _ => return Reply::new(404, &[]),
        };
        let main = self.main.lock().unwrap().clone();
        let commit = if ["main", "refs/pr/1"].contains(&revision) { main.as_str() } else { revision };
        let repository = self.root.join(commit).join(org).join(name);
        match view {
            _ if !self.root.join(commit).exists() => missing("RevisionNotFound"),
            _ if !repository.exists() => Reply::new(401, &[("x-error-code", "RepoNotFound")]),
            _ if !repository.join(&rest).exists() => missing("EntryNotFound"),
            "revision" => Reply::json(json!({ "id": format!("{org}/{name}"), "sha": commit })),
            "tree" => self.page(&repository, &rest, path, query),
            // The hub serves small files itself, and has another host for large ones.
            _ if rest.ends_with(".json") => range_of(&repository.join(rest), request),
            _ => {
                let rest = rest.replace(' ', "%20").replace('#', "%23");
                let link = format!("{}/bucket/{commit}/{org}/{name}/{rest}?Signature={SIGNATURE}", self.store_url);
                Reply::new(302, &[("location", &link)])
            }
        }
    }

    fn page(&self, repository: &Path, folder: &str, path: &str, query: &str) -> Reply {
        let is_recursive = query.contains("recursive=true");
        let (mut entries, mut folders) = (Vec::new(), vec![repository.join(folder)]);
        while let Some(folder) = folders.pop() {
            for entry in folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()) {
                let (kind, size) =
                    if entry.is_dir() { ("directory", 0) } else { ("file", entry.metadata().unwrap().len()) };
                entries.push(json!({ "type": kind, "size": size, "path": entry.strip_prefix(repository).unwrap() }));
                folders.extend(Some(entry).filter(|_| is_recursive));
            }
        }
        let start = query.split_once("cursor=").map_or(0, |(_, cursor)| cursor.parse().unwrap());
        let mut reply = Reply::json(entries.iter().skip(start).take(PAGE_SIZE).cloned().collect());
        if start + PAGE_SIZE < entries.len() {
            let next = format!("{}{path}?recursive={is_recursive}&cursor={}", self.url, start + PAGE_SIZE);
            reply.headers.insert("link", format!("<{next}>; rel=\"next\""));
        }
        reply
    }
}

fn range_of(path: &Path, request: &Request) -> Reply {
    let Some(metadata) = path.metadata().ok().filter(std::fs::Metadata::is_file) else { return Reply::new(404, &[]) };
    let (first, last) = request.range().expect("a file is only ever asked for by ranges");
    let length = metadata.len();
    if first >= length {
        return Reply::new(416, &[("content-range", &format!("bytes */{length}"))]);
    }
    let last = last.min(length - 1);
    let mut body = vec![0; (last - first + 1) as usize];
    File::open(path).unwrap().read_exact_at(&mut body, first).unwrap();
    let version = format!("\"{}-{}\"", metadata.ino(), metadata.mtime_nsec());
    Reply {
        body,
        ..Reply::new(206, &[("content-range", &format!("bytes {first}-{last}/{length}")), ("etag", &version)])
    }
}
