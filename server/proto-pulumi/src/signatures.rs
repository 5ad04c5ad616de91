//! The strings by which Pulumi marks special values, on the wire and in its state.

/// The key that makes a map a special value. What it holds says which.
pub const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";
pub const ASSET: &str = "c44067f5952c0a294b673a41bacd8c17";
pub const ARCHIVE: &str = "0def7320c3a5731c473e5ecbe6d01bc7";
pub const SECRET: &str = "1b47061264138c4ac30d75fd1eb44270";
pub const RESOURCE: &str = "5cf8f73096256a8f31e491e813e4eb8e";
pub const OUTPUT: &str = "d0e6a833031e9bbcd3f4e8bde6ca49a4";
/// NaN or an infinity. resmon has no such number, and holds it as Pulumi's state does.
pub const NON_FINITE: &str = "8ad145fe-0d11-4827-bfd7-1abcbf086f5c";

/// The string that stands for a value not known yet.
pub const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
/// The same for a boolean, a number, a list, a map, an asset and an archive.
pub const TYPED_UNKNOWNS: [&str; 6] = [
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
    "030794c1-ac77-496b-92df-f27374a8bd58",
    "e48ece36-62e2-4504-bad9-02848725956a",
];
