//! The signals that stop the server.

use tokio_util::sync::CancellationToken;

/// A parent's end of a pipe closes however it dies, on every system.
pub(crate) fn cancel_when_input_closes(token: CancellationToken) -> std::io::Result<()> {
    let watch = move || {
        let _cancel = token.drop_guard();
        std::io::copy(&mut std::io::stdin(), &mut std::io::sink())
    };
    // Not tokio's stdin, whose read would hold up the runtime's shutdown.
    std::thread::Builder::new().name("stdin".into()).spawn(watch).map(drop)
}

/// SIGTERM and Ctrl-C.
#[cfg(unix)]
pub(super) struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    pub(super) fn watch() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    pub(super) async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

#[cfg(windows)]
pub(super) struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    pub(super) fn watch() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    pub(super) async fn next(&mut self) {
        self.0.recv().await;
    }
}

/// Makes a write past the limit on a file's size fail, as on a full disk, instead of killing the process.
#[cfg(unix)]
pub(super) fn survive_file_size_limit() -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    // The handler stays when its stream is dropped.
    signal(SignalKind::from_raw(libc::SIGXFSZ)).map(drop)
}

#[cfg(windows)]
pub(super) fn survive_file_size_limit() -> std::io::Result<()> {
    Ok(())
}
