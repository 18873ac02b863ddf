//! The MPI installations that `tests/run` sets up, and how to build and launch with each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use crate::{Background, Finished, Sandbox, product, repository};

/// Which implementation an MPI is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Open MPI.
    OpenMpi,
    /// MPICH.
    Mpich,
}

/// One installed MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mpi {
    /// Which implementation it is.
    pub family: Family,
    /// The conda-forge release, or `None` for Debian's package.
    pub release: Option<&'static str>,
}

/// Makes one test for each named MPI from `fn NAME(mpi: Mpi)`, ignored unless that MPI is installed.
///
/// `on_mpis!(ring_is_a_cycle: debian_openmpi, openmpi_5_0_11);`
#[macro_export]
macro_rules! on_mpis {
    ($test:ident: $($mpi:ident),+ $(,)?) => {
        mod $test {
            $($crate::on_mpis!(@one $test $mpi $mpi);)+
        }
    };
    (@one $test:ident debian_openmpi $mpi:ident) => { $crate::on_mpis!(@test $test $mpi "debian"); };
    (@one $test:ident debian_mpich $mpi:ident) => { $crate::on_mpis!(@test $test $mpi "debian"); };
    (@one $test:ident $other:ident $mpi:ident) => { $crate::on_mpis!(@test $test $mpi "conda"); };
    (@test $test:ident $mpi:ident $feature:literal) => {
        #[test]
        #[cfg_attr(not(feature = $feature), ignore = "needs an MPI that tests/run installs")]
        fn $mpi() {
            super::$test($crate::Mpi::named(stringify!($mpi)));
        }
    };
}

impl Mpi {
    /// The MPI that tests know by this name.
    pub fn named(name: &str) -> Self {
        let (family, release) = match name {
            "debian_openmpi" => (Family::OpenMpi, None),
            "openmpi_3_1_4" => (Family::OpenMpi, Some("3.1.4")),
            "openmpi_4_0_5" => (Family::OpenMpi, Some("4.0.5")),
            "openmpi_4_1_6" => (Family::OpenMpi, Some("4.1.6")),
            "openmpi_5_0_0" => (Family::OpenMpi, Some("5.0.0")),
            "openmpi_5_0_11" => (Family::OpenMpi, Some("5.0.11")),
            "debian_mpich" => (Family::Mpich, None),
            "mpich_4_3_2" => (Family::Mpich, Some("4.3.2")),
            "mpich_5_0_2" => (Family::Mpich, Some("5.0.2")),
            _ => panic!("no MPI is called {name}"),
        };
        Self { family, release }
    }

    fn package(self) -> &'static str {
        match self.family {
            Family::OpenMpi => "openmpi",
            Family::Mpich => "mpich",
        }
    }

    /// A name fit for a file, such as `openmpi-5.0.11` or `mpich-debian`.
    pub fn label(self) -> String {
        format!("{}-{}", self.package(), self.release.unwrap_or("debian"))
    }

    /// Where it is installed.
    pub fn prefix(self) -> PathBuf {
        match self.release {
            None => "/usr".into(),
            Some(_) => std::env::home_dir()
                .unwrap()
                .join(".cache/mpiscope-tests")
                .join(self.label()),
        }
    }

    /// The path of one of its programs, such as `mpicc` or `mpirun`.
    pub fn tool(self, name: &str) -> PathBuf {
        let directory = self.prefix().join("bin");
        match self.release {
            None => directory.join(format!("{name}.{}", self.package())),
            Some(_) => directory.join(name),
        }
    }

    /// Builds a C, C++ or Fortran file of `tests/programs`, once, with `-g -O1`.
    pub fn compile(self, source: &str) -> PathBuf {
        self.compile_with(source, &["-g", "-O1"])
    }

    /// Builds a file of `tests/programs`, once for each set of flags.
    pub fn compile_with(self, source: &str, flags: &[&str]) -> PathBuf {
        static BUILT: Mutex<BTreeMap<PathBuf, Arc<OnceLock<()>>>> = Mutex::new(BTreeMap::new());
        let source = Path::new(source);
        let variant = flags.concat().replace('/', "_");
        let directory = product("programs").join(self.label()).join(variant);
        let program = directory.join(source.with_extension(""));
        let once = Arc::clone(BUILT.lock().unwrap().entry(program.clone()).or_default());
        once.get_or_init(|| {
            let compiler = match source.extension().and_then(|extension| extension.to_str()) {
                Some("c") => "mpicc",
                Some("cc") => "mpicxx",
                _ => "mpifort",
            };
            std::fs::create_dir_all(program.parent().unwrap()).unwrap();
            let mut command = Command::new(self.tool(compiler));
            command.arg(repository().join("tests/programs").join(source));
            command.args(flags).arg("-pthread").arg("-o").arg(&program);
            command.current_dir(&directory).envs(self.environment());
            Finished::run(&mut command).success();
        });
        program
    }

    /// What its compilers and launcher need on a small machine with only loopback.
    pub fn environment(self) -> Vec<(&'static str, String)> {
        let settings: &[(&str, &str)] = match self.family {
            Family::OpenMpi => &[
                ("OMPI_CC", "gcc"),
                ("OMPI_CXX", "g++"),
                ("OMPI_FC", "gfortran"),
                ("OMPI_MCA_pml", "ob1"),
                ("OMPI_MCA_btl", "self,vader"),
                ("OMPI_MCA_mpi_yield_when_idle", "1"),
            ],
            Family::Mpich => &[
                ("MPICH_CC", "gcc"),
                ("MPICH_CXX", "g++"),
                ("MPICH_FC", "gfortran"),
            ],
        };
        let mut environment: Vec<_> = settings.iter().map(|&(k, v)| (k, v.to_owned())).collect();
        if self.family == Family::Mpich && self.release.is_some() {
            let libraries = self.prefix().join("lib");
            environment.push(("LD_LIBRARY_PATH", libraries.display().to_string()));
        }
        environment
    }

    /// The words of a launch of `ranks` ranks, up to the program's name.
    pub fn launcher(self, ranks: usize) -> Vec<String> {
        let options = match self.family {
            Family::OpenMpi => "--allow-run-as-root --oversubscribe --bind-to none -n",
            Family::Mpich => "-n",
        };
        let mut words = vec![self.tool("mpirun").display().to_string()];
        words.extend(options.split(' ').map(str::to_owned));
        words.push(ranks.to_string());
        words
    }

    /// A launch as shell code, with a program of `tests/programs` and its arguments.
    pub fn in_shell(self, ranks: usize, source: &str, arguments: &str) -> String {
        let (launcher, program) = (self.launcher(ranks).join(" "), self.compile(source));
        format!("{launcher} {} {arguments}", program.display())
    }

    /// `mpiscope run` with these options, on a script that may launch this MPI's jobs.
    pub fn run_script(self, sandbox: &Sandbox, options: &[&str], script: &str) -> Command {
        let mut command = sandbox.command(product("mpiscope"));
        command.arg("run").args(options);
        command
            .args(["--", "sh", "-c", script])
            .envs(self.environment());
        command
    }

    /// A launch inside `sandbox`, to which the caller adds the program and its arguments.
    pub fn mpirun(self, sandbox: &Sandbox, ranks: usize) -> Command {
        let words = self.launcher(ranks);
        let mut command = sandbox.command(&words[0]);
        command.args(&words[1..]).envs(self.environment());
        command
    }

    /// As [`Self::mpirun`], behind `mpiscope run` with these options.
    pub fn run(self, sandbox: &Sandbox, options: &[&str], ranks: usize) -> Command {
        let mut command = sandbox.command(product("mpiscope"));
        command.arg("run").args(options).arg("--");
        command.args(self.launcher(ranks)).envs(self.environment());
        command
    }

    /// Builds and starts a program of `tests/programs`.
    pub fn start(self, sandbox: &Sandbox, ranks: usize, source: &str, args: &[&str]) -> Background {
        let program = self.compile(source);
        Background::start(self.mpirun(sandbox, ranks).arg(program).args(args))
    }
}
