//! The tools' names, descriptions and schemas. ChatGPT caches names and schemas, so only add to
//! them.

use handoff_protocol::tools::{Effect, ToolSpec};
use serde_json::json;

use crate::{command, download, find, patch, read};

pub const READ: &str = "read";
pub const VIEW_IMAGE: &str = "view_image";
pub const FIND: &str = "find";
pub const DOWNLOAD: &str = "download_artifact";
pub const APPLY_PATCH: &str = "apply_patch";
pub const EXEC: &str = "exec_command";
pub const WRITE_STDIN: &str = "write_stdin";

pub fn tools() -> Vec<ToolSpec> {
    let mut download = ToolSpec::new::<download::Input>(
        DOWNLOAD,
        "Save a file from the chat",
        Effect::Fetches,
        "Use this to save a file from this chat, such as an image that you made, in the user's folder. The folder must exist, and the file must not.",
    );
    download
        .meta
        .insert("openai/fileParams".into(), json!(["file"]));
    vec![
        ToolSpec::new::<read::Input>(
            READ,
            "Read files and folders",
            Effect::ReadOnly,
            "Use this to read files with line numbers, or to list folders, on the user's machine. Read / to see which folders you have. \
             A long file comes in parts: the last line says where to continue.",
        ),
        ToolSpec::new::<read::ImageInput>(
            VIEW_IMAGE,
            "View an image",
            Effect::ReadOnly,
            "Use this to look at a PNG, JPEG, GIF or WebP file in the user's folders.",
        ),
        ToolSpec::new::<find::Input>(
            FIND,
            "Find files or text",
            Effect::ReadOnly,
            "Use this to find files by name, or lines by content, in the user's folders. It skips what git ignores unless include_ignored is set.",
        ),
        ToolSpec::new::<patch::Input>(
            APPLY_PATCH,
            "Change files",
            Effect::Changes,
            "Use this to add, change, move or delete files. The whole patch is applied, or none of it. \
             Between the lines `*** Begin Patch` and `*** End Patch`, write any of: `*** Add File: path` and its lines, each after a +; `*** Delete File: path`; \
             `*** Update File: path`, perhaps `*** Move to: path`, then chunks. A chunk starts with `@@`, or `@@ ` and a whole line that comes before it, \
             and has lines that start with a space (context), - (removed) or + (added). Give about three lines of context.",
        ),
        ToolSpec::new::<command::ExecInput>(
            EXEC,
            "Run a command",
            Effect::Acts,
            "Use this to run a shell command in the user's folder, such as a build or tests. In the command, use paths relative to workdir. \
             If it outlasts yield_time_ms it keeps running, and you get a session ID for write_stdin. Whatever it leaves in the background ends with it.",
        ),
        ToolSpec::new::<command::StdinInput>(
            WRITE_STDIN,
            "Poll or type into a command",
            Effect::Acts,
            "Use this to collect the new output and exit code of a command that exec_command left running, or to type into one that has a tty.",
        ),
        download,
    ]
}
