//! Arrays as bytes, in the Vortex wire format.
//!
//! A [`Session`] holds an [`ArrayPlugin`] for each encoding, ours or yours. An [`Edition`] is the
//! set of wire ids that a writer may use. Bytes are distrusted: damage gives an error.
//!
//! ```
//! use decilane_array::{Array, DecimalArray};
//! use decilane_serde::{Edition, Session};
//!
//! let prices = DecimalArray::parse([Some("19.99"), None], "decimal(9,2)".parse()?)?.into_array();
//! let session = Session::new();
//! let bytes = session.to_bytes(&prices, &Edition::default())?;
//! assert_eq!(session.from_bytes(&bytes)?.to_scalars()?, prices.to_scalars()?);
//! # Ok::<(), decilane_dtype::Error>(())
//! ```

#![deny(unsafe_code)]

mod array_node;
mod built_in;
mod edition;
mod fields;
mod generated;
mod node;
mod plugin;
mod scalar;
mod session;
mod stream;
mod wire_type;

#[doc(hidden)]
pub mod internal;

use self::internal::*;

pub use array_node::ArrayNode;
pub use edition::Edition;
pub use node::Node;
pub use plugin::{ArrayPlugin, FnPlugin, Serialized};
pub use scalar::{scalar_from_bytes, scalar_to_bytes};
pub use session::{ArrayRegistry, Session};
pub use stream::{StreamReader, StreamWriter};
