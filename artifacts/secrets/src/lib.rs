//! What must not be published: the values of secrets, and credentials known by their names.

mod credentials;
mod packed;
mod values;

pub use credentials::{
    KEY_FILE_BYTES, holds_api_key, holds_private_key, is_credential_path, is_credential_setting,
    is_credential_variable,
};
pub use values::Secrets;
