//! Getting the preload library and its settings through a launcher to the ranks on every node.
//!
//! Each launcher has its own ways to pass variables on or keep them back. The user's choices stand,
//! and ours are added to them. A program's own arguments are never touched.

mod env;
mod hydra;
mod orte;
mod srun;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use mpiscope_host::remote::{CommandLine, LauncherKind, RemoteShell, find_program};

const PRELOAD: &str = "LD_PRELOAD";
const SANITIZER_OPTIONS: &str = "ASAN_OPTIONS";
/// Open MPI's list of variables for the ranks. Releases 3 and 4 refuse it together with `-x`.
const LIST: &str = "mca_base_env_list";
const LIST_VARIABLE: &str = "OMPI_MCA_mca_base_env_list";
const SLURM_LISTS: [&str; 2] = ["SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"];
const MCA_OPTIONS: [&str; 4] = ["mca", "gmca", "omca", "prtemca"];

/// Commands that run the rest of their command line.
const WRAPPERS: &str = "env time timeout nice nohup stdbuf setsid taskset numactl ionice chrt";

/// A command line and its environment.
pub struct Launch {
    words: Vec<OsString>,
    environment: BTreeMap<OsString, OsString>,
    /// Where programs are looked for, once any `env` has had its say.
    search_path: OsString,
    /// What must lead these variables' values, wherever the user sets them.
    leads: Vec<(&'static str, OsString)>,
    launcher: Option<(LauncherKind, PathBuf)>,
    line: CommandLine,
}

impl Launch {
    pub fn new(words: Vec<OsString>) -> Self {
        Self::with_environment(words, std::env::vars_os().collect())
    }

    fn with_environment(words: Vec<OsString>, environment: BTreeMap<OsString, OsString>) -> Self {
        let search_path = environment.get(OsStr::new("PATH"));
        let mut launch = Self {
            search_path: search_path.cloned().unwrap_or_default(),
            words,
            environment,
            leads: Vec::new(),
            launcher: None,
            line: CommandLine::default(),
        };
        if let Some((index, path)) = launch.pass_wrappers() {
            let kind = LauncherKind::of_program(&path);
            // Open MPI 5's mpirun is a program of its own, which then becomes prterun.
            if kind.is_some() || path.ends_with("mpirun") || path.ends_with("mpiexec") {
                launch.line =
                    CommandLine::parse(&launch.words, index, |it| launch.find(it).is_some());
            }
            launch.launcher = kind.map(|kind| (kind, path));
        }
        launch
    }

    /// Finds the first program that is no wrapper.
    fn pass_wrappers(&mut self) -> Option<(usize, PathBuf)> {
        let (mut index, mut is_in_env) = (0, false);
        loop {
            if is_in_env && self.stand_in_for_env(index) {
                continue;
            }
            let word = self.words.get(index)?.clone();
            let is_wrapper = WRAPPERS
                .split(' ')
                .any(|name| Path::new(&word).ends_with(name));
            match self.find(&word) {
                Some(path) if !is_wrapper => return Some((index, path)),
                Some(_) => is_in_env = Path::new(&word).ends_with("env"),
                None if index == 0 => return None,
                None => {}
            }
            index += 1;
        }
    }

    /// Sets a variable. One whose name begins with `MPISCOPE_` reaches every rank.
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.environment.insert(name.into(), value.into());
    }

    fn get(&self, name: &str) -> Option<&OsStr> {
        let value = self.environment.get(OsStr::new(name))?;
        (!value.is_empty()).then_some(value)
    }

    fn find(&self, word: &OsStr) -> Option<PathBuf> {
        find_program(word, &self.search_path, Path::new(""))?
            .canonicalize()
            .ok()
    }

    /// The programs that the ranks start as, or else the command itself.
    pub fn programs(&self) -> Vec<PathBuf> {
        let indices = if !self.line.programs.is_empty() {
            &self.line.programs[..]
        } else {
            &[0]
        };
        indices
            .iter()
            .filter_map(|&index| self.find(&self.words[index]))
            .collect()
    }

    /// The remote shell that the launcher is told to use.
    pub fn remote_shell(&self) -> Option<RemoteShell> {
        let variables = [
            "OMPI_MCA_plm_rsh_agent",
            "PRTE_MCA_plm_ssh_agent",
            "HYDRA_LAUNCHER_EXEC",
        ];
        let index = (self
            .parameter("plm_rsh_agent")
            .or(self.parameter("plm_ssh_agent")))
        .or(self.value(&["launcher-exec", "bootstrap-exec"]));
        let given = index.map(|index| &*self.words[index]);
        let agents = given.or_else(|| variables.into_iter().find_map(|name| self.get(name)))?;
        let agents = CommandLine::bare(agents.to_str()?);
        // Open MPI takes alternatives. Our own options for plain ssh keep it from asking questions.
        let agent = agents.split(':').next()?.trim();
        (agent != "ssh").then(|| agent.parse().ok())?
    }

    /// The index of the value of the first of these options.
    fn value(&self, options: &[&str]) -> Option<usize> {
        self.line.values(options).into_iter().flatten().next()
    }

    /// The index of the value of one of Open MPI's parameters.
    fn parameter(&self, name: &str) -> Option<usize> {
        let mut pairs = self.line.values(&MCA_OPTIONS).into_iter();
        Some(
            pairs
                .find(|pair| pair.len() == 2 && self.words[pair.start] == name)?
                .start
                + 1,
        )
    }

    /// The command that launches the job with `library` in each rank.
    pub fn into_command(mut self, library: &Path) -> Command {
        // AddressSanitizer refuses to start behind any preloaded library.
        let sanitizer = (SANITIZER_OPTIONS, "verify_asan_link_order=0".into());
        self.leads = vec![(PRELOAD, library.into()), sanitizer];
        for (name, lead) in self.leads.clone() {
            self.set(name, join([&*lead].into_iter().chain(self.get(name)), ":"));
        }
        self.lead_users_values();

        // Open MPI 5 forwards what this names, also from within a script. Others ignore it.
        let harvested = "PMIX_MCA_pmdl_ompi_include_envars";
        let usual = self.get(harvested).unwrap_or("OMPI_*".as_ref());
        self.set(harvested, join([usual, &join(self.needed(), ",")], ","));

        match self.launcher.take() {
            Some((LauncherKind::Orterun, path)) => self.forward_through_orte(&path),
            Some((LauncherKind::Hydra, _)) => self.forward_through_hydra(),
            Some((LauncherKind::Srun, _)) => self.forward_through_srun(),
            _ => {}
        }
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        command.env_clear().envs(self.environment);
        command
    }

    /// The variables that the ranks need, in order.
    fn needed(&self) -> Vec<OsString> {
        let is_needed = |name: &&OsString| {
            self.leads.iter().any(|(led, _)| name == led)
                || name.as_bytes().starts_with(b"MPISCOPE_")
        };
        self.environment.keys().filter(is_needed).cloned().collect()
    }

    /// A list of `NAME=value` with our leads in it. With a zero `separator` it has one entry.
    fn led(&self, list: &OsStr, separator: u8) -> OsString {
        let lead = |entry: &[u8]| {
            let led = self.leads.iter().find_map(|(name, lead)| {
                Some(
                    [
                        name.as_bytes(),
                        b"=",
                        lead.as_bytes(),
                        b":",
                        value_for(name, entry)?,
                    ]
                    .concat(),
                )
            });
            led.unwrap_or_else(|| entry.to_vec())
        };
        let entries = list.as_bytes().split(|&byte| byte == separator).map(lead);
        OsString::from_vec(Vec::from_iter(entries).join(&separator))
    }

    /// A value on the command line replaces the environment's, so it needs our lead too.
    fn lead_users_values(&mut self) {
        let mut settings = Vec::new();
        for values in self.line.values(&["x", "env", "genv"]) {
            let led = |name: &OsString| self.leads.iter().find(|(led, _)| name == led);
            match &self.words[values.clone()] {
                [name, value] => {
                    if let Some((_, lead)) = led(name) {
                        self.words[values.start + 1] = join([lead, value], ":");
                    }
                }
                _ => settings.extend(values),
            }
        }
        for &program in &self.line.programs {
            let is_setting = |&index: &usize| self.words[index].as_bytes().contains(&b'=');
            if Path::new(&self.words[program]).ends_with("env") {
                settings.extend((program + 1..self.words.len()).take_while(is_setting));
            }
        }
        for index in settings {
            self.words[index] = self.led(&self.words[index], 0);
        }
        if let Some(index) = self.parameter(LIST) {
            self.words[index] = self.led(&self.words[index], b';');
        }
        if let Some(list) = self.get(LIST_VARIABLE) {
            self.set(LIST_VARIABLE, self.led(list, b';'));
        }
    }
}

/// The value in `NAME=value`, if that is its name.
fn value_for<'a>(name: &str, setting: &'a [u8]) -> Option<&'a [u8]> {
    setting.strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}

fn join(parts: impl IntoIterator<Item: AsRef<OsStr>>, separator: &str) -> OsString {
    let parts = Vec::from_iter(parts.into_iter().map(|part| part.as_ref().to_owned()));
    parts.join(OsStr::new(separator))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn launch(typed: &str) -> Launch {
        let programs = tempfile::tempdir().unwrap();
        for name in ["srun", "orterun", "mpiexec.hydra", "env", "app", "script"] {
            let file = std::fs::File::create(programs.path().join(name)).unwrap();
            file.set_permissions(PermissionsExt::from_mode(0o755))
                .unwrap();
        }
        let environment = [("PATH".into(), programs.path().into())].into();
        Launch::with_environment(typed.split(' ').map(Into::into).collect(), environment)
    }

    #[test]
    fn the_remote_shell_is_the_launchers_however_it_is_given() {
        for typed in [
            "mpiexec.hydra -launcher-exec /a=b/rsh app",
            "mpiexec.hydra -launcher-exec=/a=b/rsh app",
            "orterun --mca plm_rsh_agent /a=b/rsh:ssh app",
        ] {
            let shell = launch(typed).remote_shell();
            assert_eq!(shell.unwrap().to_string(), "'/a=b/rsh'", "{typed}");
        }
    }

    #[test]
    fn only_the_launchers_own_options_change() {
        let ours = "-x ASAN_OPTIONS -x LD_PRELOAD";
        for (typed, expected) in [
            (
                "srun app --export a LD_PRELOAD=b",
                "app --export a LD_PRELOAD=b",
            ),
            (
                "srun --export=NIL app",
                "--export=ASAN_OPTIONS,LD_PRELOAD app",
            ),
            (
                "srun --export A=1 app",
                "--export ASAN_OPTIONS,LD_PRELOAD,A=1 app",
            ),
            (
                "srun --export=ALL,LD_PRELOAD=b app",
                "--export=ALL,LD_PRELOAD=/us:b app",
            ),
            ("env PATH=/none orterun app", "PATH=/none orterun app"),
            ("env -u LD_PRELOAD -u A srun app", "-u A srun app"),
            ("script orterun 4", "orterun 4"),
            ("orterun app : app", &format!("{ours} app : {ours} app")),
            (
                "orterun -x ASAN_OPTIONS=a app",
                &format!("{ours} -x ASAN_OPTIONS=verify_asan_link_order=0:a app"),
            ),
            (
                "env OMPI_MCA_mca_base_env_list=A=1 orterun app",
                "orterun app",
            ),
        ] {
            let command = launch(typed).into_command(Path::new("/us"));
            assert_eq!(join(command.get_args(), " "), expected);
        }
    }
}
