//! Kills a script and all its descendants, even if the node itself is killed. Also defines the
//! platform's interpreter names.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(super) use self::unix::*;
#[cfg(windows)]
pub(super) use self::windows::*;
