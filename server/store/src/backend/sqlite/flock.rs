//! The operating system's lock on an open file or folder. It is freed when its holder dies.
//!
//! A holder has it exclusively. Whoever only asks about it shares it for an instant, and one who
//! wants to hold it waits that instant out.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{io, thread};

/// Only one who was frozen as it asked takes this long.
const LONGEST_LOOK: Duration = Duration::from_secs(10);

pub struct Flock(pub File);

impl Flock {
    /// `None` if another holds it. A `File` is close-on-exec, so no provider inherits the lock.
    pub fn take(file: File) -> io::Result<Option<Self>> {
        let began = Instant::now();
        while !succeeded(file.try_lock())? {
            if is_held(&file)? || began.elapsed() > LONGEST_LOOK {
                return Ok(None);
            }
            thread::sleep(Duration::from_millis(1));
        }
        Ok(Some(Self(file)))
    }

    pub fn is_taken(path: &Path) -> io::Result<bool> {
        match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            file => is_held(&file?),
        }
    }
}

impl Drop for Flock {
    /// Closing is not enough: a child between fork and exec shares the open file.
    fn drop(&mut self) {
        _ = self.0.unlock();
    }
}

fn is_held(file: &File) -> io::Result<bool> {
    if !succeeded(file.try_lock_shared())? {
        return Ok(true);
    }
    file.unlock()?;
    Ok(false)
}

fn succeeded(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
