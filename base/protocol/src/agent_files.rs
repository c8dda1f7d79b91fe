//! The files of a coding agent that the workbench must protect or hide. `hooks/` supplies them.

/// The places that no chat may change, as a file there makes the agent run a program, and those
/// that no chat may read.
#[derive(Debug, Clone, Copy, Default)]
pub struct AgentFiles {
    /// Folders in a project. A chat may not create them either.
    pub folders: &'static [&'static str],
    /// Other files and folders in a project.
    pub others: &'static [&'static str],
    /// Files in those folders that are often symbolic links to a file elsewhere.
    pub often_linked: &'static [&'static str],
    /// The agent's login files, relative to the user's home. Chats cannot see them.
    pub logins: &'static [&'static str],
}
