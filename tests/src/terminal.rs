//! Shell code on a pseudo-terminal, with a keyboard.

use std::io::{PipeWriter, Write};
use std::process::Command;

use crate::{Background, wait_for};

/// A terminal whose session runs some shell code.
pub struct Terminal {
    /// script(1). Its output is what the terminal shows, and its status is the shell's.
    pub session: Background,
    keyboard: PipeWriter,
}

impl Terminal {
    /// Has bash run `code`, given a command that runs script(1).
    pub fn open(script: &mut Command, code: &str) -> Self {
        let (keys, keyboard) = std::io::pipe().unwrap();
        script.args(["--quiet", "--return", "--command", code, "/dev/null"]);
        script.envs([("SHELL", "/bin/bash"), ("TERM", "xterm")]);
        let session = Background::start(script.stdin(keys));
        Self { session, keyboard }
    }

    /// Presses keys: `\r` is Enter, and `\x03` is Ctrl-C.
    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits until it has shown this text, and returns all that it has shown.
    pub fn shows(&self, text: &str) -> String {
        wait_for(|| match self.session.output() {
            shown if shown.contains(text) => Ok(shown),
            shown => Err(format!("{text:?} is not in {shown:?}")),
        })
    }
}
