//! What a preview showed, which the apply may not exceed.

#[derive(Clone, Debug, Default)]
pub struct Plan;

impl Plan {
    /// The plan file's content: versioned JSON with no plain secret.
    pub fn to_bytes(&self) -> Vec<u8> {
        Vec::new()
    }

    /// The error says what is wrong with the file, for the user.
    pub fn from_bytes(_bytes: &[u8]) -> Result<Self, String> {
        Err("the engine is being written".into())
    }
}
