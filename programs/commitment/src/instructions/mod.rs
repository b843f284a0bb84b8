mod commit;
mod create_registry;
mod create_shared_registry;
mod open;
mod set_admin;
mod set_authority;

pub use commit::*;
pub use create_registry::*;
pub use create_shared_registry::*;
pub use open::*;
pub use set_admin::*;
pub use set_authority::*;
