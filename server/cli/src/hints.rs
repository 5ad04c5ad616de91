//! Makes the commands in messages work when they are pasted.
//!
//! Whoever words a hint writes its command between backticks, and cannot know how this command was
//! started. The flags that say which project, stack and store are added here.

use std::path::Path;

use crate::failure::Failure;

/// How the user named things on this command line.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    pub folder: Option<String>,
    /// With `--all`, the folder of the project that a message is about.
    pub project: Option<String>,
    pub stack: Option<String>,
    pub store: Option<String>,
    pub key_file: Option<String>,
    pub config_file: Option<String>,
    /// Whole flags.
    pub variables: Vec<String>,
    pub program: Vec<String>,
}

impl Hints {
    pub fn for_project(&self, root: &Path) -> Self {
        Self { project: Some(path_text(root)), ..self.clone() }
    }

    pub fn complete_failure(&self, mut failure: Failure) -> Failure {
        self.complete_all(&mut failure.message, &mut failure.hints);
        failure
    }

    pub fn complete_all(&self, message: &mut String, hints: &mut [String]) {
        for text in std::iter::once(message).chain(hints) {
            *text = self.complete(text);
        }
    }

    pub fn complete(&self, mut text: &str) -> String {
        let mut done = String::new();
        while let Some((before, rest)) = text.split_once('`') {
            done.extend([before, "`"]);
            text = rest;
            if ["resmon ", "pulumi ", "tofu "].iter().any(|tool| rest.starts_with(tool))
                && let Some((commands, after)) = pipeline(rest)
            {
                let commands: Vec<_> = commands.into_iter().map(|it| self.command(it)).collect();
                done.extend([&commands.join(" | "), "`"]);
                text = after;
            }
        }
        done + text
    }

    fn command(&self, written: &str) -> String {
        if self.project.is_some() && written.starts_with("resmon preview --save-plan") {
            return self.command(&written.replacen("preview", "preview --all", 1));
        }
        let words = shlex::split(written).unwrap_or_default();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let project = self.project.as_ref().filter(|_| !words.contains(&"--all"));
        let folder = project.or(self.folder.as_ref());
        let (opens_store, reads_config, executes) = match words[..] {
            ["resmon", "up" | "preview" | "dev", ..] => (true, true, true),
            ["resmon", "destroy" | "refresh" | "drift" | "import", ..]
            | ["resmon", "state", "adopt", ..] => (true, true, false),
            ["resmon", "stack" | "state" | "watch" | "cancel" | "key", ..] => (true, false, false),
            ["resmon", "config", ..] => (false, true, false),
            ["pulumi", "stack", ..] => (false, false, false),
            ["tofu", "state", ..] if let Some(folder) = folder => {
                return written.replacen("tofu", &format!("tofu -chdir={}", quote(folder)), 1);
            }
            _ => return written.into(),
        };
        let (start, program) = match written.strip_suffix(" -- COMMAND") {
            Some(start) => (start, " -- COMMAND".into()),
            None if executes && !self.program.is_empty() => {
                let words: Vec<_> = self.program.iter().map(|word| quote(word)).collect();
                (written, format!(" -- {}", words.join(" ")))
            }
            None => (written, String::new()),
        };
        let flags = [
            ("-C", &folder.cloned(), true),
            ("--store", &self.store, opens_store),
            ("--key-file", &self.key_file, opens_store),
            ("--config-file", &self.config_file, reads_config),
        ];
        let mut command = self.with_stack(start, &words);
        for (name, value, applies) in flags {
            if let Some(value) = value.as_ref().filter(|_| applies) {
                command += &format!(" {}", flag(name, value));
            }
        }
        let runs = matches!(words[1], "up" | "preview" | "destroy" | "refresh");
        if runs && program.is_empty() && !words.contains(&"--run-program=false") {
            command.extend(self.variables.iter().map(|variable| format!(" {variable}")));
        }
        command + &program
    }

    fn with_stack(&self, written: &str, words: &[&str]) -> String {
        let Some(stack) = &self.stack else { return written.into() };
        let names_one = matches!(words, [_, "stack", "init" | "select", _])
            || words.iter().any(|word| word.starts_with("--stack"));
        if !names_one {
            return format!("{written} {}", flag("--stack", stack));
        }
        // A bare name would mean this project's stack, and the user may have named another's.
        match (written.rsplit_once(' '), stack.rsplit_once('/')) {
            (Some((start, last)), Some((_, bare))) if last == bare && words[0] == "resmon" => {
                format!("{start} {}", quote(stack))
            }
            _ => written.into(),
        }
    }
}

/// The commands up to the closing backtick, and the text after it. Quotes may hold any character.
fn pipeline(text: &str) -> Option<(Vec<&str>, &str)> {
    let (mut commands, mut start, mut open) = (Vec::new(), 0, None);
    let mut characters = text.char_indices();
    while let Some((at, c)) = characters.next() {
        match (open, c) {
            (None | Some('"'), '\\') => _ = characters.next(),
            (Some(quote), _) if c == quote => open = None,
            (None, '\'' | '"') => open = Some(c),
            (None, '|' | '`') => {
                commands.push(text[start..at].trim());
                start = at + 1;
                if c == '`' {
                    return Some((commands, &text[start..]));
                }
            }
            _ => {}
        }
    }
    None
}

/// One word for a shell.
pub fn quote(text: &str) -> String {
    // Only a NUL cannot be quoted, and no argument holds one.
    shlex::try_quote(text).unwrap_or_default().into_owned()
}

/// A flag and its value, which must not pass for another flag.
pub fn flag(name: &str, value: &str) -> String {
    format!("{name}{}{}", if value.starts_with('-') { "=" } else { " " }, quote(value))
}

pub fn path_text(path: &Path) -> String {
    path.display().to_string()
}

/// The location, or a placeholder if it may hold a password.
pub fn store_text(location: &str) -> String {
    if resmon_daemon::has_password(location) { "URL".into() } else { location.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hints(stack: &str) -> Hints {
        Hints {
            folder: Some("/my infra".into()),
            stack: Some(stack.into()),
            store: Some(store_text("postgres://me:secret@db/x")),
            program: vec!["sh".into(), "$x".into()],
            ..Hints::default()
        }
    }

    #[test]
    fn a_command_gets_the_flags_that_it_takes() {
        let flags = "--stack prod -C '/my infra'";
        let completed =
            hints("prod").complete("`a`: `resmon up`, `resmon config`, `resmon status`");
        let up = format!("`resmon up {flags} --store URL -- sh '$x'`");
        assert_eq!(completed, format!("`a`: {up}, `resmon config {flags}`, `resmon status`"));
    }

    #[test]
    fn a_name_in_quotes_is_left_alone() {
        let start = r"`resmon state delete 'a`resmon up` | it'\''s --stack b' --stack";
        let completed = hints("blog/prod").complete(&format!("{start} prod` first"));
        assert_eq!(completed, format!("{start} blog/prod -C '/my infra' --store URL` first"));
        assert_eq!(hints("prod").complete("`resmon up 'open`"), "`resmon up 'open`");
    }
}
