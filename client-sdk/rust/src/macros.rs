/// Builds [`Inputs`](crate::Inputs), in the shape of a JSON object whose values may be outputs.
/// A key is a bare word, a string or an expression in parentheses. A variable alone is its own key.
///
/// ```
/// # use resmon_sdk::{Output, inputs};
/// let inputs = inputs! {
///     metadata: [{ name: Output::generated_name("web"), labels: { "app.kubernetes.io/name": "web" } }],
///     immutable: false,
/// };
/// ```
#[macro_export]
macro_rules! inputs {
    (@key $key:ident) => { ::std::string::String::from(::std::stringify!($key)) };
    (@key ($key:expr)) => { ::std::string::String::from($key) };
    (@key $key:literal) => { ::std::string::String::from($key) };
    (@[$($done:expr,)*]) => { $crate::Inputs::from([$($done),*]) };
    (@[$($done:expr,)*] $key:tt : $value:tt $(, $($rest:tt)*)?) => {
        $crate::inputs!(
            @[$($done,)* ($crate::inputs!(@key $key), $crate::value!($value)),] $($($rest)*)?
        )
    };
    (@[$($done:expr,)*] $key:tt : $value:expr $(, $($rest:tt)*)?) => {
        $crate::inputs!(
            @[$($done,)* ($crate::inputs!(@key $key), $crate::value!($value)),] $($($rest)*)?
        )
    };
    (@[$($done:expr,)*] $name:ident $(, $($rest:tt)*)?) => {
        $crate::inputs!(@[$($done,)*] $name: $name $(, $($rest)*)?)
    };
    (@$($malformed:tt)*) => {
        ::std::compile_error!("write `key: value`, with commas in between")
    };
    ($($entries:tt)*) => { $crate::inputs!(@[] $($entries)*) };
}

/// Builds one [`Output`](crate::Output), as [`inputs!`] builds each of its values.
#[macro_export]
macro_rules! value {
    (@[$($done:expr,)*]) => { <$crate::Output as ::std::iter::FromIterator<$crate::Output>>::from_iter([$($done),*]) };
    (@[$($done:expr,)*] $item:tt $(, $($rest:tt)*)?) => {
        $crate::value!(@[$($done,)* $crate::value!($item),] $($($rest)*)?)
    };
    (@[$($done:expr,)*] $item:expr $(, $($rest:tt)*)?) => {
        $crate::value!(@[$($done,)* $crate::value!($item),] $($($rest)*)?)
    };
    (null) => { $crate::Output::null() };
    ([$($items:tt)*]) => { $crate::value!(@[] $($items)*) };
    ({$($entries:tt)*}) => { $crate::Output::from($crate::inputs!($($entries)*)) };
    ($other:expr) => { $crate::Output::from($other) };
}

/// Joins strings, numbers, booleans and outputs into a string, with no callback.
///
/// ```
/// # use resmon_sdk::{Resource, text};
/// # let server = Resource::at("a:b:Server::web");
/// let url = text!("https://", server.get("host"), ":", 8443);
/// ```
#[macro_export]
macro_rules! text {
    ($($part:expr),* $(,)?) => { $crate::Output::concat([$($crate::Output::from($part)),*]) };
}
