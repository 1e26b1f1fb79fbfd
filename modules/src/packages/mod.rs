//! Software packages.

mod apt;
