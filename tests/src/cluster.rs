//! A login node and two compute nodes, each with its own name, network and process ids.
//!
//! They share only the file system, so a tool that forgets to go to a node finds nothing there.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::{Background, Family, Finished, Mpi, Sandbox, product, wait_for};

const HOSTS: &str = "127.0.0.1 localhost\n10.77.0.1 head\n10.77.0.11 n1\n10.77.0.12 n2\n";

/// Machines called `head`, `n1` and `n2`. Each compute node runs an sshd that admits root.
pub struct Cluster {
    /// The compute nodes.
    pub nodes: [Sandbox; 2],
    /// The login node. Its directory is the home directory on all three.
    pub head: Sandbox,
}

impl Default for Cluster {
    fn default() -> Self {
        Self::new()
    }
}

impl Cluster {
    /// Builds it, which needs root.
    pub fn new() -> Self {
        let cluster = Self {
            nodes: [Sandbox::new(), Sandbox::new()],
            head: Sandbox::new(),
        };
        let home = cluster.head.directory().display();
        cluster.write("hosts", HOSTS);
        cluster.write("passwd", &format!("root:x:0:0::{home}:/bin/sh\nsshd:x:101:65534::/:/bin/false\nnobody:x:65534:65534::/:/bin/false\n"));
        let settle_in = |name: &str| {
            format!(
                "echo {name} >/proc/sys/kernel/hostname; mount -t tmpfs -o mode=755 none /run; mount --bind {home}/hosts /etc/hosts; mount --bind {home}/passwd /etc/passwd"
            )
        };

        shell(&cluster.head, &settle_in("head"));
        shell(
            &cluster.head,
            "ip link add switch type bridge; ip addr add 10.77.0.1/24 dev switch; ip link set switch up
             mkdir .ssh; ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519
             echo \"* $(cat .ssh/id_ed25519.pub)\" >.ssh/known_hosts
             echo KexAlgorithms curve25519-sha256 >.ssh/config",
        );
        for (node, number) in cluster.nodes.iter().zip(1..) {
            let name = format!("n{number}");
            let mut cable = Command::new("nsenter");
            cable.args(["--net", "--target", &cluster.head.keeper_pid().to_string()]);
            cable.args([
                "ip", "link", "add", &name, "up", "master", "switch", "type", "veth",
            ]);
            cable.args([
                "peer",
                "name",
                "eth0",
                "netns",
                &node.keeper_pid().to_string(),
            ]);
            Finished::run(&mut cable).success();

            cluster.set_login(&name, "run");
            let scratch = node.directory().display();
            let settings = format!(
                "HostKey {home}/.ssh/id_ed25519\nAuthorizedKeysFile {home}/.ssh/id_ed25519.pub\n\
                 ListenAddress 10.77.0.1{number}\nStrictModes no\nPasswordAuthentication no\n\
                 SetEnv TMPDIR={scratch}\nForceCommand {home}/login-{name}\n"
            );
            let settings = cluster.write(&format!("sshd-{name}"), &settings);
            shell(node, &settle_in(&name));
            shell(
                node,
                &format!(
                    "ip addr add 10.77.0.1{number}/24 dev eth0; ip link set eth0 up; mkdir /run/sshd"
                ),
            );
            // In the foreground, so that the first connection cannot come too early.
            let mut sshd = node.command("/usr/sbin/sshd");
            Background::start(sshd.args(["-D", "-e", "-f"]).arg(settings))
                .lines("Server listening", 1);
        }
        cluster
    }

    /// Writes an executable file into the home directory.
    pub fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.head.directory().join(name);
        // A file that is being run must not change.
        let _ = fs::remove_file(&path);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        path
    }

    /// Sets the shell code that ssh runs on a node, in which `run` runs the client's command.
    pub fn set_login(&self, node: &str, code: &str) {
        let script = format!("#!/bin/sh\nrun() {{ sh -c \"$SSH_ORIGINAL_COMMAND\"; }}\n{code}\n");
        self.write(&format!("login-{node}"), &script);
    }

    /// Starts Slurm, with two processors on each node.
    pub fn start_slurm(&self) {
        let home = self.head.directory().display();
        let settings = format!(
            "ClusterName=test SlurmctldHost=head SlurmUser=root AuthType=auth/none CredType=cred/none \
             MailProg=/bin/true ProctrackType=proctrack/linuxproc TaskPlugin=task/none \
             SelectType=select/cons_tres SlurmdParameters=config_overrides TmpFS=/dev/shm \
             SchedulerParameters=batch_sched_delay=0,sched_min_interval=0 ReturnToService=2 \
             StateSaveLocation={home}/state SlurmdSpoolDir=/run/spool"
        );
        let machines = "NodeName=n[1-2] CPUs=2\nPartitionName=all Nodes=ALL Default=YES\n";
        self.write(
            "slurm.conf",
            &format!("{}\n{machines}", settings.replace(' ', "\n")),
        );
        shell(&self.head, "mkdir state");
        Background::start(self.command("/usr/sbin/slurmctld").arg("-D"));
        for node in &self.nodes {
            shell(node, "mkdir /run/spool");
            let mut slurmd = node.command("/usr/sbin/slurmd");
            Background::start(slurmd.arg("-D").env("SLURM_CONF", self.slurm_conf()));
        }
        wait_for(|| {
            let idle = Finished::run(self.command("sinfo").args(["-h", "-t", "idle", "-o", "%D"]));
            (idle.stdout == "2\n").ok_or(format!("{idle:?}"))
        });
    }

    fn slurm_conf(&self) -> PathBuf {
        self.head.directory().join("slurm.conf")
    }

    /// A command on the login node.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = self.head.command(program);
        command.env_remove("SSH_AUTH_SOCK");
        if self.slurm_conf().exists() {
            command.env("SLURM_CONF", self.slurm_conf());
        }
        command
    }

    /// A command on the login node that may launch this MPI's jobs across the network.
    pub fn command_for(&self, mpi: Mpi, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = self.command(program);
        command.envs(mpi.environment());
        command
            .env("OMPI_MCA_btl", "self,vader,tcp")
            .env("UCX_TLS", "tcp,self");
        command
    }

    /// Runs `mpiscope` on the login node, to its end.
    pub fn mpiscope(&self, arguments: &[&str]) -> Finished {
        Finished::run(self.command(product("mpiscope")).args(arguments))
    }

    /// The words of a launch through ssh with ranks 0-1 on `n1` and 2-3 on `n2`.
    pub fn launcher(mpi: Mpi) -> Vec<String> {
        let option = match mpi.family {
            Family::OpenMpi => "--host",
            Family::Mpich => "-hosts",
        };
        let mut words = mpi.launcher(4);
        words.splice(1..1, [option.to_owned(), "n1:2,n2:2".to_owned()]);
        words
    }

    /// The state and name of each process on a machine, as `S sshd`.
    pub fn processes(machine: &Sandbox) -> Vec<String> {
        let stats = Finished::run(machine.command("sh").args(["-c", "cat /proc/[0-9]*/stat"]));
        let process = |line: &str| {
            let (name, rest) = line.split_once('(')?.1.rsplit_once(") ")?;
            Some(format!("{} {name}", rest.get(..1)?))
        };
        stats.stdout.lines().filter_map(process).collect()
    }
}

fn shell(machine: &Sandbox, script: &str) {
    Finished::run(machine.command("sh").args(["-e", "-c", script])).success();
}
