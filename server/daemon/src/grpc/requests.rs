//! The client's half of a `Monitor/Run` stream.
//!
//! Two bytes on the wire can take hundreds in memory. So each message is measured before it is
//! decoded, and a large request is decoded a part at a time.

use std::collections::HashMap;

use prost::Message;
use prost::bytes::Bytes;
use prost::encoding::{decode_key, decode_varint};
use resmon_model::Size;
use resmon_proto::measure::{self, malformed, next_field};
use resmon_proto::v1::client_message::Kind;
use resmon_proto::v1::{ClientMessage, SourcePosition};
use resmon_service::{Error, Limits, Result, machine};
use tonic::body::Body;

use super::frames::Frames;
use super::{max_request_bytes, status};

/// Field numbers: of `RunRequest`, of `ClientMessage`, and three of `Registration`.
const MESSAGES: u32 = 1;
const REGISTER: u32 = 4;
const TYPE: u32 = 2;
const NAME: u32 = 3;
const SOURCE: u32 = 7;

/// A batch is passed on once it takes about this much memory.
const BATCH_BYTES: usize = 16 << 20;
/// What a decoded message takes beside its values.
const MESSAGE_BYTES: usize = 1 << 10;
/// A decoded map takes far more than its items, so there may be one for each this many bytes.
const BYTES_FOR_A_MAP: usize = 128;
/// A field's key and length.
const LONGEST_FIELD_HEADER: usize = 11;

pub struct Requests {
    frames: Frames,
    pub limits: Limits,
    is_first: bool,
    /// What is left of the latest request.
    unread: Bytes,
    /// By pass, what counts against `--max-stack-bytes`.
    declared: HashMap<u32, usize>,
}

pub struct Batch {
    pub messages: Vec<ClientMessage>,
    pub is_large: bool,
}

impl Requests {
    pub fn new(body: Body, limits: Limits) -> Self {
        let (frames, (unread, declared)) = (Frames::new(body), Default::default());
        Self { frames, limits, is_first: true, unread, declared }
    }

    pub async fn first(&mut self) -> Result<Option<Kind>> {
        while self.has_more().await? {
            if let Some((message, _)) = self.decode_next()? {
                return Ok(message.kind);
            }
        }
        Ok(None)
    }

    /// `None` once the client has closed its half.
    pub async fn next(&mut self) -> Result<Option<Batch>> {
        if !self.has_more().await? {
            return Ok(None);
        }
        let (mut messages, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some((message, size)) = self.decode_next()?
        {
            messages.push(message);
            bytes += size + MESSAGE_BYTES;
        }
        Ok(Some(Batch { messages, is_large: bytes >= BATCH_BYTES }))
    }

    async fn has_more(&mut self) -> Result<bool> {
        while self.unread.is_empty() {
            let Some(length) = self.frames.next_length().await? else { return Ok(false) };
            let mut request = Vec::new();
            self.frames.read(&mut request, length.min(LONGEST_FIELD_HEADER)).await?;
            self.check_length(length, &request)?;
            self.frames.read(&mut request, length).await?;
            self.check_count(&request)?;
            (self.unread, self.is_first) = (request.into(), false);
        }
        Ok(true)
    }

    /// A stream's first message does not count, since `open` may hold the plan of a whole stack.
    fn check_length(&self, length: usize, mut start: &[u8]) -> Result<()> {
        let first_message = decode_key(&mut start).and_then(|_| decode_varint(&mut start));
        let exempt = if self.is_first { first_message.unwrap_or(0) as usize } else { 0 };
        let most = max_request_bytes(&self.limits);
        if length.saturating_sub(exempt) > most {
            return Err(Error::over_limit(format!(
                "a request is larger than {most} bytes: send smaller batches, and keep each \
                 resource within the daemon's --max-resource-bytes of {}",
                self.limits.max_resource_bytes
            )));
        }
        if length > most.max(machine::largest_document()) {
            return Err(machine::too_large("the plan"));
        }
        Ok(())
    }

    fn check_count(&self, mut request: &[u8]) -> Result<()> {
        // A whole stack in one request, with room for `open`, `end` and the like.
        let most = self.limits.max_resources.max(Limits::DEFAULT.max_resources) + 1000;
        if std::iter::from_fn(|| next_field(&mut request)).nth(most).is_some() {
            return Err(Error::over_limit(format!(
                "a request holds more messages than the limit of {most}, which follows from \
                 --max-resources: send smaller batches"
            )));
        }
        Ok(())
    }

    /// The next message of the latest request, and its size.
    fn decode_next(&mut self) -> Result<Option<(ClientMessage, usize)>> {
        let request = std::mem::take(&mut self.unread);
        let mut rest = &request[..];
        while !rest.is_empty() {
            let (number, encoded) = next_field(&mut rest)
                .ok_or_else(|| status::unreadable(malformed("not protobuf")))?;
            if number == MESSAGES {
                let size = self.measure(encoded)?;
                let message = ClientMessage::decode(encoded);
                let message = message.map_err(|why| status::unreadable(malformed(why)))?;
                self.count(&message, size)?;
                self.unread = request.slice_ref(rest);
                return Ok(Some((message, size)));
            }
        }
        Ok(None)
    }

    fn measure(&self, encoded: &[u8]) -> Result<usize> {
        let registration = fields(encoded).take(2).find(|(number, _)| *number == REGISTER);
        let limit = self.limits.max_resource_bytes;
        let most = if registration.is_some() { limit } else { max_request_bytes(&self.limits) };
        let found = measure::of::<ClientMessage>(encoded, most / Size::ITEM);
        let found = found.map_err(status::unreadable)?;
        let size = found.items * Size::ITEM + found.text;
        let excess = if size > most {
            format!("is larger than the limit of {most} bytes, at {} for each item", Size::ITEM)
        } else if found.maps > (most / BYTES_FOR_A_MAP).max(1000) {
            format!("has more maps than the limit of one for each {BYTES_FOR_A_MAP} bytes")
        } else {
            return Ok(size);
        };
        let what = registration.map_or("a message".into(), |(_, encoded)| describe(encoded));
        Err(Error::over_limit(format!(
            "{what} {excess}: see the daemon's --max-resource-bytes of {limit}"
        )))
    }

    /// The engine keeps this sum too, but of a resource only once all that it waits for is done.
    fn count(&mut self, message: &ClientMessage, size: usize) -> Result<()> {
        let is_kept = !matches!(message.kind, Some(Kind::Log(_) | Kind::Open(_)));
        if !is_kept || size <= Limits::STACK_ALLOWANCE {
            return Ok(());
        }
        let total = self.declared.entry(message.pass.max(1)).or_default();
        *total += size - Limits::STACK_ALLOWANCE;
        match self.limits.max_stack_bytes {
            limit if *total > limit => Err(Error::over_limit(format!(
                "the program's large values come to more than the limit of {limit} bytes \
                 (--max-stack-bytes)"
            ))),
            _ => Ok(()),
        }
    }
}

fn fields(mut encoded: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    std::iter::from_fn(move || next_field(&mut encoded))
}

/// Names a registration that is too large to decode.
fn describe(registration: &[u8]) -> String {
    let field = |wanted| {
        let found = fields(registration).take(10_000).find(|(number, _)| *number == wanted);
        found.map_or(&[][..], |(_, content)| &content[..content.len().min(500)])
    };
    let [type_token, name] = [TYPE, NAME].map(|number| String::from_utf8_lossy(field(number)));
    match SourcePosition::decode(field(SOURCE)) {
        Ok(at) if at.line > 0 => format!("`{type_token}::{name}` ({}:{})", at.file, at.line),
        _ if name.is_empty() => "a registration".into(),
        _ => format!("`{type_token}::{name}`"),
    }
}
