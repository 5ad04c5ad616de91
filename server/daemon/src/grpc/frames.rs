//! The requests on a gRPC stream, still encoded. Each one's length is known before it is read.

use http_body_util::BodyExt;
use prost::bytes::Bytes;
use resmon_service::{Error, ErrorKind, Result};
use tonic::Code;
use tonic::body::Body;

use super::status;

/// Whether the request is compressed, and its length.
const HEADER_BYTES: usize = 5;

pub struct Frames {
    body: Body,
    unread: Bytes,
}

impl Frames {
    pub fn new(body: Body) -> Self {
        Self { body, unread: Bytes::new() }
    }

    /// That of the next request, or `None` once the client has closed its half.
    pub async fn next_length(&mut self) -> Result<Option<usize>> {
        if !self.has_more().await? {
            return Ok(None);
        }
        let mut header = Vec::new();
        self.read(&mut header, HEADER_BYTES).await?;
        match header[..] {
            [0, a, b, c, d] => Ok(Some(u32::from_be_bytes([a, b, c, d]) as usize)),
            _ => Err(Error::invalid("a request is compressed, which the daemon does not accept")),
        }
    }

    /// Reads on until `bytes` has this length.
    pub async fn read(&mut self, bytes: &mut Vec<u8>, length: usize) -> Result<()> {
        bytes.try_reserve_exact(length - bytes.len()).map_err(|_| {
            Error::over_limit(format!("{length} bytes are beyond the daemon's limit on memory"))
        })?;
        while bytes.len() < length {
            if !self.has_more().await? {
                return Err(Error::new(ErrorKind::Cancelled, "the stream ended inside a request"));
            }
            let piece = self.unread.split_to(self.unread.len().min(length - bytes.len()));
            bytes.extend_from_slice(&piece);
        }
        Ok(())
    }

    async fn has_more(&mut self) -> Result<bool> {
        while self.unread.is_empty() {
            match self.body.frame().await {
                Some(Ok(frame)) => self.unread = frame.into_data().unwrap_or_default(),
                Some(Err(status)) if status.code() != Code::Cancelled => {
                    return Err(status::unreadable(status));
                }
                Some(Err(_)) | None => return Ok(false),
            }
        }
        Ok(true)
    }
}
