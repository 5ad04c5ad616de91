//! The Terraform provider host, driven directly, against real providers and servers.

mod built_in;
mod calling;
mod declarations;
mod fake;
mod faults;
mod hosting;
mod ignoring;
mod kubernetes;
mod offline;
mod postgresql;
mod reading;
mod reference;
mod retyping;
mod rig;
mod stored;
