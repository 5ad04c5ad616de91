//! Threads, randomness and clocks.

use std::time::{Duration, Instant, SystemTime};

use ring::rand::{SecureRandom, SystemRandom};

use crate::StoreError;

/// Keeps disk and processor work off the async threads.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StoreError> + Send + 'static,
) -> Result<T, StoreError> {
    (tokio::task::spawn_blocking(work).await)
        .unwrap_or_else(|error| Err(StoreError::Unavailable(error.to_string())))
}

pub fn random<const N: usize>() -> Result<[u8; N], StoreError> {
    let mut bytes = [0; N];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| StoreError::Unavailable("the system gave no random bytes".into()))?;
    Ok(bytes)
}

/// Sixteen hex digits that nothing else has.
pub fn random_name() -> Result<String, StoreError> {
    Ok(hex::encode(random::<8>()?))
}

/// The monotonic clock stands still while the machine sleeps, and the wall clock can be set back.
#[derive(Clone, Copy)]
pub struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    pub fn age(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}
