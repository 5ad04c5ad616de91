//! How records are laid out as bytes: as the messages of `stored.proto`, or in older rows as [`v1`].

mod entry;
mod records;
pub mod v1;
mod values;

// A message lives only while one row is written or read, so its size does not matter.
#[allow(clippy::large_enum_variant)]
pub mod stored {
    include!(concat!(env!("OUT_DIR"), "/stored.rs"));
}

use std::sync::Arc;

use prost::Message;
use resmon_model::EntryId;

pub use self::records::Removed;

/// Something with a stored form.
pub trait Stored: Sized {
    type Message;

    /// Takes `self` apart with no `..`, so that a new field cannot be left out.
    fn to_message(&self) -> Self::Message;
    /// `None` if the message holds something that this build never writes.
    fn from_message(message: Self::Message) -> Option<Self>;
}

pub fn encode(value: &impl Stored<Message: Message>) -> Vec<u8> {
    value.to_message().encode_to_vec()
}

/// `None` unless every byte was understood.
pub fn decode<T: Stored<Message: Message + Default>>(bytes: &[u8]) -> Option<T> {
    let message = T::Message::decode(bytes).ok()?;
    // prost skips a field that it does not know, and the next commit would then erase it.
    if message.encoded_len() != bytes.len() {
        return None;
    }
    T::from_message(message)
}

impl<T: Stored> Stored for Vec<T> {
    type Message = Vec<T::Message>;

    fn to_message(&self) -> Self::Message {
        self.iter().map(T::to_message).collect()
    }

    fn from_message(messages: Self::Message) -> Option<Self> {
        // With no room to spare, since a stack holds all of its entries at once.
        let mut items = Self::with_capacity(messages.len());
        for message in messages {
            items.push(T::from_message(message)?);
        }
        Some(items)
    }
}

impl<T: Stored> Stored for Option<T> {
    type Message = Option<T::Message>;

    fn to_message(&self) -> Self::Message {
        self.as_ref().map(T::to_message)
    }

    fn from_message(message: Self::Message) -> Option<Self> {
        match message {
            Some(message) => T::from_message(message).map(Some),
            None => Some(None),
        }
    }
}

impl<T: Stored> Stored for Arc<T> {
    type Message = T::Message;

    fn to_message(&self) -> Self::Message {
        T::to_message(self)
    }

    fn from_message(message: Self::Message) -> Option<Self> {
        T::from_message(message).map(Self::new)
    }
}

impl Stored for EntryId {
    type Message = u64;

    fn to_message(&self) -> u64 {
        self.0
    }

    fn from_message(number: u64) -> Option<Self> {
        Some(Self(number))
    }
}

/// Stores an enum as the enum of `stored.proto` with the same name and variants.
macro_rules! stored_enum {
    ($name:ident { $($variant:ident),+ }) => {
        impl $crate::rules::format::Stored for $name {
            type Message = i32;

            fn to_message(&self) -> i32 {
                match self {
                    $(Self::$variant => $crate::rules::format::stored::$name::$variant.into(),)+
                }
            }

            fn from_message(number: i32) -> Option<Self> {
                Some(match $crate::rules::format::stored::$name::try_from(number).ok()? {
                    $($crate::rules::format::stored::$name::$variant => Self::$variant,)+
                })
            }
        }
    };
}

use stored_enum;

#[cfg(test)]
mod tests;
