//! What the hooks tell the workbench of each coding agent.

/// The places that no chat may change, as a file there makes the agent run a program, and those
/// that no chat may read.
#[derive(Debug, Clone, Copy, Default)]
pub struct AgentFiles {
    /// Folders in a project, which are kept from being created too.
    pub folders: &'static [&'static str],
    /// Other files and folders in a project.
    pub others: &'static [&'static str],
    /// Files within those that people link to ones that they keep elsewhere.
    pub often_linked: &'static [&'static str],
    /// Its logins, from the user's home. These are hidden.
    pub logins: &'static [&'static str],
}
