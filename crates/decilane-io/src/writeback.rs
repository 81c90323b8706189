//! Sending a file to the disk while it is written, so that little is left to wait for at its end.

use std::fs::File;
use std::io;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

const INTERVAL: Duration = Duration::from_millis(10);

/// Each sync costs the file system a commit.
const LEAST_BYTES: u64 = 8 << 20;

/// Its thread ends when it is dropped.
pub(crate) struct Writeback {
    stop: Sender<()>,
    thread: JoinHandle<io::Result<()>>,
}

impl Writeback {
    pub(crate) fn start(file: &File) -> io::Result<Self> {
        let (file, (stop, stopped)) = (file.try_clone()?, channel());
        let thread = std::thread::Builder::new().stack_size(64 << 10).spawn(move || {
            let mut synced = 0;
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let len = file.metadata()?.len();
                if len >= synced + LEAST_BYTES {
                    file.sync_data()?;
                    synced = len;
                }
            }
            Ok(())
        })?;
        Ok(Self { stop, thread })
    }

    /// The system reports a failed write only once, so this error must not be lost.
    pub(crate) fn finish(self) -> io::Result<()> {
        drop(self.stop);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
