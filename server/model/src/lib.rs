//! Values, names and state: what resmon talks about. Nothing here does I/O or knows a wire format.

mod address_set;
pub mod call;
pub mod conventions;
mod echo;
mod encoding;
mod entry;
pub mod ephemeral;
pub mod error_text;
mod identity;
mod inert;
mod intern;
mod invariants;
mod json_size;
mod late;
mod limits;
mod loose_addresses;
mod map;
mod number;
mod path;
mod pattern;
mod provider_versions;
mod quoting;
mod redact;
mod search;
mod settings;
mod sparse;
mod spelling;
mod state;
mod suggest;
mod terraform_address;
mod urn;
mod value;

pub use echo::{Echoes, is_common};
pub use encoding::{NotText, decode, decode_file, decode_pem};
pub use entry::{
    EdgeKind, Edges, Entry, EntryId, Extension, Hooks, Kind, Link, Object, Options, Status,
    Timeouts,
};
pub use identity::has_word;
pub use inert::{inert_json, is_active};
pub use intern::intern;
pub use invariants::Violation;
pub use json_size::JsonSize;
pub use late::{LateResult, LateResults, Merged};
pub use limits::{Excess, Limits, Size};
pub use loose_addresses::{LooseAddresses, NotOneInstance};
pub use map::Map;
pub use number::Number;
pub use path::{PathError, PropertyPath, Segment};
pub use pattern::{UrnIndex, UrnPattern, UrnPatterns};
pub use provider_versions::{LockedProvider, ProviderLock, version_asked, version_key};
pub use redact::{MASK, Redactor};
pub use settings::{Bearing, Settings, changed_settings, is_address, same_setting};
pub use sparse::{SharedDefault, Sparse};
pub use spelling::{Dialect, ORGANIZATION, SpelledStack};
pub use state::{Change, Header, Intent, Operation, Pending, State, TerraformOrigin, Transfer};
pub use suggest::{nearest, one_typo_from};
pub use terraform_address::{
    InstanceKey, ModuleStep, ResourceMode, ResourceStep, TerraformAddress,
};
pub use urn::{
    JOIN_TYPE, NameError, PROVIDER_TYPE_PREFIX, ROOT_TYPE, STACK_OUTPUTS_TYPE, StackName, Urn,
    package_of,
};
pub use value::{Properties, ResourceRef, Value, WITHHELD, changed_paths};

/// Why a build with `--no-default-features` refuses something.
pub fn left_out(what: &str) -> String {
    format!("this light build of resmon has no {what}: build it without --no-default-features")
}
