//! What only Decilane's other crates use. It is no part of the API, and may change in any version.

pub use crate::array_node::ArrayNodeInternals;
pub use crate::fields::SessionInternals;
pub use crate::fields::StructNodeInternals;
pub use crate::node::NodeInternals;
pub use crate::session::ArrayRegistryInternals;
pub use crate::session::SessionReaderInternals;
pub use crate::wire_type::uint256_struct;
pub use crate::wire_type::{WireType, ptype_code, ptype_from_code};
