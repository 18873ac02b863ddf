//! MPICH's hydra, which forwards everything unless it is told otherwise.

use std::os::unix::ffi::OsStrExt;

use super::Launch;

impl Launch {
    pub(super) fn forward_through_hydra(&mut self) {
        if self
            .line
            .values(&["genvnone", "genvlist", "envnone", "envlist"])
            .is_empty()
        {
            return;
        }
        let given = self
            .line
            .values(&["genv"])
            .into_iter()
            .filter_map(|it| self.words[it].first());
        let given =
            Vec::from_iter(given.filter_map(|it| it.as_bytes().split(|&byte| byte == b'=').next()));
        let mut options = Vec::new();
        for name in self
            .needed()
            .into_iter()
            .filter(|it| !given.contains(&it.as_bytes()))
        {
            options.extend([
                "-genv".into(),
                name.clone(),
                self.environment[&name].clone(),
            ]);
        }
        let start = self.line.sections[0];
        self.words.splice(start..start, options);
    }
}
