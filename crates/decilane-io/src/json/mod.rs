//! JSON lines: one object on each line. A number keeps the digits that it is written with.

mod lines;
mod read;
mod shapes;

pub(crate) use read::JsonSource;
