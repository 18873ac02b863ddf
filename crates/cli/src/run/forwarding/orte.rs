//! The mpirun of Open MPI 3 and 4, which forwards only what `-x` or one of its lists names.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{LIST, LIST_VARIABLE, Launch, join};

impl Launch {
    pub(super) fn forward_through_orte(&mut self, launcher: &Path) {
        let settings = self.open_mpi_settings(launcher);
        let setting = |name: &str| {
            let mut values = settings.lines().filter_map(|line| {
                let value = line.trim().strip_prefix(name)?.trim_start();
                Some(value.strip_prefix('=')?.trim())
            });
            values.next().map(OsString::from)
        };
        // A list cannot pass on by name a value that holds an equals sign.
        let entry = |name: OsString| match &self.environment[&name] {
            value if value.as_bytes().contains(&b'=') => join([&name, value], "="),
            _ => name,
        };
        let entries = join(self.needed().into_iter().map(entry), ";");
        let in_files = || Some(self.led(&setting(LIST)?, b';'));

        if let Some(index) = self.parameter(LIST) {
            self.words[index] = join([&entries, &self.words[index]], ";");
        } else if let Some(list) = self
            .get(LIST_VARIABLE)
            .map(OsString::from)
            .or_else(in_files)
        {
            self.set(LIST_VARIABLE, join([entries, list], ";"));
        } else if self.value(&["app"]).is_some() && self.value(&["tune"]).is_none() {
            // A file of programs ignores the command line's `-x`, but not the list that `--tune` fills.
            self.set("OMPI_MCA_mca_base_env_list_internal", entries);
        } else {
            let exported = |name: OsString| match setting(&format!("-x {}", name.display())) {
                Some(tuned) => self.led(&join([name, tuned], "="), 0),
                None => name,
            };
            let names = self.needed().into_iter().map(exported);
            let options = Vec::from_iter(names.flat_map(|name| ["-x".into(), name]));
            for &section in self.line.sections.iter().rev() {
                self.words.splice(section..section, options.clone());
            }
        }
    }

    /// The text of Open MPI's files of settings, the strongest first.
    fn open_mpi_settings(&self, launcher: &Path) -> String {
        let tuned = self
            .value(&["tune"])
            .map(|index| self.words[index].to_string_lossy());
        let mut files =
            Vec::from_iter(tuned.iter().flat_map(|it| it.split(',')).map(PathBuf::from));
        let home = self.get("HOME").map(Path::new);
        files.extend(home.map(|home| home.join(".openmpi/mca-params.conf")));
        files.push(match launcher.ancestors().nth(2) {
            Some(prefix) if prefix != "/usr" => prefix.join("etc/openmpi-mca-params.conf"),
            _ => "/etc/openmpi/openmpi-mca-params.conf".into(),
        });
        let texts = files
            .iter()
            .filter(|file| file.is_file())
            .flat_map(std::fs::read);
        texts
            .map(|text| format!("{}\n", String::from_utf8_lossy(&text)))
            .collect()
    }
}
