//! Turns one stack's values into the bodies of rows, and back.
//!
//! A stack can hold rows of several formats, which decryption tells apart. So none is ever
//! converted, and a stack moves to the newest format as its rows are replaced.

use prost::Message;
use resmon_model::StackName;

use super::cipher::{Cipher, Context, KeyMaterial};
use super::format::{self, Stored, v1};
use crate::StoreError;
use crate::version::FORMAT;

/// Each stack has a key of its own.
#[derive(Clone)]
pub struct StackCipher {
    pub stack: StackName,
    cipher: Cipher,
}

impl StackCipher {
    /// `uid` tells the stack from any earlier one of the same name.
    pub fn new(data_key: &KeyMaterial, stack: &StackName, uid: &[u8]) -> Self {
        let cipher = data_key.cipher(&[b"stack", uid, stack.to_string().as_bytes()]);
        Self { stack: stack.clone(), cipher }
    }

    pub fn encrypt(
        &self,
        context: Context,
        value: &impl Stored<Message: Message>,
    ) -> Result<Vec<u8>, StoreError> {
        self.cipher.encrypt(context, &format::encode(value))
    }

    pub fn decrypt<T>(&self, context: Context, body: &[u8]) -> Result<T, StoreError>
    where
        T: Stored<Message: Message + Default> + v1::Read,
    {
        if let Some(plain) = self.cipher.decrypt(context, FORMAT, body) {
            // Decryption shows that a resmon wrote it so, which rules out damage.
            return format::decode(&plain)
                .ok_or_else(|| StoreError::NewerRecord(self.stack.clone()));
        }
        (self.cipher.decrypt(context, v1::FORMAT, body).and_then(|plain| v1::decode(&plain)))
            .ok_or_else(|| StoreError::damaged(&self.stack, "a record is not as resmon wrote it"))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use prost::encoding::bytes;
    use resmon_model::{Change, Entry, EntryId, Kind, Object, Value};

    use super::format::{encode, stored};
    use super::*;

    fn stack() -> StackName {
        StackName::new("shop", "dev").unwrap()
    }

    /// `content` as the field `number` of a message.
    fn field(number: u32, content: Vec<u8>) -> Vec<u8> {
        let mut encoded = Vec::new();
        bytes::encode(number, &content, &mut encoded);
        encoded
    }

    /// Reads a row with these bytes in it.
    fn read(plain: &[u8]) -> Result<Change, StoreError> {
        let key = KeyMaterial::new(&[], b"a key");
        let body =
            key.cipher(&[b"stack", b"uid", b"shop/dev"]).encrypt(Context::Record(1), plain)?;
        StackCipher::new(&key, &stack(), b"uid").decrypt(Context::Record(1), &body)
    }

    #[test]
    fn what_a_newer_resmon_added_is_refused_at_any_depth() {
        let urn = stack().urn(None, "cloud:index:Thing", "a").unwrap();
        let entry = Entry::new(EntryId(1), urn, Kind::Managed, Object::default());
        let known = encode(&Change::Entry(entry.id, Some(Arc::new(entry.clone()))));
        assert!(read(&known).is_ok());

        let addition = || field(99, Vec::new());
        let node = Value::from("a").to_message()[0].encode_to_vec();
        let outputs = |node| field(2, field(1, node));
        assert!(read(&outputs(node.clone())).is_ok());
        for (what, plain) in [
            ("a kind of record", addition()),
            ("a field of a record", [known, addition()].concat()),
            ("a field of an entry", field(3, [encode(&entry), addition()].concat())),
            (
                "a status",
                field(3, stored::Entry { status: 9, ..entry.to_message() }.encode_to_vec()),
            ),
            ("a kind of value", outputs(addition())),
            ("a field of a value", outputs([node, addition()].concat())),
        ] {
            assert!(matches!(read(&plain), Err(StoreError::NewerRecord(_))), "{what}");
        }
    }
}
