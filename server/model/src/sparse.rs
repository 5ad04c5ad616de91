use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, DerefMut};

/// A large `T` that takes no room while it has its default value, as most resources' options do.
#[derive(Clone)]
pub struct Sparse<T>(Option<Box<T>>);

/// A type whose default value can be borrowed.
pub trait SharedDefault: Default + PartialEq + 'static {
    fn shared_default() -> &'static Self;
}

impl<T: PartialEq + 'static> SharedDefault for Vec<T> {
    fn shared_default() -> &'static Self {
        const { &Self::new() }
    }
}

impl SharedDefault for BTreeMap<String, String> {
    fn shared_default() -> &'static Self {
        const { &Self::new() }
    }
}

impl<T> Default for Sparse<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: SharedDefault> From<T> for Sparse<T> {
    fn from(value: T) -> Self {
        Self((value != *T::shared_default()).then(|| Box::new(value)))
    }
}

impl<T: SharedDefault> Deref for Sparse<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or_else(|| T::shared_default())
    }
}

impl<T: SharedDefault> DerefMut for Sparse<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.get_or_insert_default()
    }
}

impl<T: SharedDefault> PartialEq for Sparse<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: SharedDefault + fmt::Debug> fmt::Debug for Sparse<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
