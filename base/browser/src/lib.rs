//! Where Chrome is installed, and its profiles and debugging ports. The browser backend connects
//! to these, and the workbench and the desktop tools keep chats away from them.

mod installed;
mod ports;
mod profiles;

pub use self::{installed::*, ports::*, profiles::*};
