//! Looking at objects before they are changed, and making sure that it is in the right place.

pub mod evidence;
pub mod places;
pub mod presence;
pub mod readings;
