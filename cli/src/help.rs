//! The top page of `--help`, with examples and the commands in groups.

const EXAMPLES: &str = "  handoff setup
  handoff ask \"Why does this deadlock?\" -f 'src/**/*.rs'
  handoff ask \"And with two writers?\" --follow-up last
  handoff list deadlock
  handoff work \"Make the tests pass\"
";

/// Where the descriptions begin.
const INDENT: usize = 17;

const GROUPS: [(&str, &str); 6] = [
    ("Everyday", "ask review list show wait status dashboard"),
    (
        "Tasks and chats",
        "cancel retry rm recover paste answer bundle chats",
    ),
    (
        "Work in a project",
        "work diff undo sessions roots allow deny read-only",
    ),
    (
        "Setting up",
        "setup config key service import completions man uninstall",
    ),
    (
        "Checking and the connector",
        "doctor demo canary tunnel connector-url rotate-secret",
    ),
    ("The daemon and coding agents", "resume stop serve mcp hook"),
];

/// clap can list commands only under one heading, so this writes the list itself.
pub fn grouped(program: clap::Command) -> clap::Command {
    let styles = program.get_styles();
    let (heading, literal) = (*styles.get_header(), *styles.get_literal());
    let mut page = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{heading}Examples:{heading:#}\n{EXAMPLES}"
    );
    for (group, names) in GROUPS {
        page += &format!("\n{heading}{group}:{heading:#}\n");
        for command in names
            .split(' ')
            .filter_map(|name| program.find_subcommand(name))
        {
            let about = command
                .get_about()
                .map(ToString::to_string)
                .unwrap_or_default();
            page += &format!(
                "  {literal}{:<15}{literal:#}{}\n",
                command.get_name(),
                wrapped(&about)
            );
        }
    }
    page += &format!(
        "\n{heading}Options:{heading:#}\n{{options}}\n\nRun `handoff COMMAND --help` for a command's flags."
    );
    program.help_template(page)
}

/// Breaks a command's description so that it stays in its column on a terminal of 80.
fn wrapped(about: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in about.split(' ') {
        match lines.last_mut() {
            Some(line) if INDENT + line.len() + word.len() < 79 => *line += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines.join(&format!("\n{:INDENT$}", ""))
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use crate::parser::Args;

    #[test]
    fn every_command_is_in_one_group() {
        let page = super::grouped(Args::command()).render_help().to_string();
        for command in Args::command().get_subcommands() {
            let name = command.get_name();
            let listed = page.matches(&format!("\n  {name} ")).count();
            assert_eq!(listed, usize::from(!command.is_hide_set()), "{name}");
        }
    }

    #[test]
    fn every_example_parses() {
        for example in super::EXAMPLES.lines() {
            let words = shlex::split(example).unwrap();
            assert!(Args::try_parse_from(words).is_ok(), "{example}");
        }
    }
}
