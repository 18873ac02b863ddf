//! Real jobs, each held against its own account of its queues.

use std::ffi::c_int;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use libloading::Library;
use mpiscope_abi::debugger::{Debuggee, IMAGE_CALLBACKS, PROCESS_CALLBACKS};
use mpiscope_abi::sys::{
    mqs_image, mqs_image_callbacks, mqs_no_information, mqs_ok, mqs_process, mqs_process_callbacks,
};
use mpiscope_inspect::model::{HiddenPurpose, MpiState, Queue};
use mpiscope_inspect::{Inspector, Target};
use mpiscope_tests::{
    Background, Fixture, Metered, Mpi, RECORDED_RELEASES, Recorder, Sandbox, StagedRank,
    ask_plugin, compare, in_words, on_mpis, product, queue_plugin, staged_ranks, truth_of,
    wait_for,
};

/// Shared memory reaches neither another node nor another job.
const TCP: [(&str, &str); 2] = [
    ("OMPI_MCA_btl", "self,tcp"),
    ("OMPI_MCA_btl_tcp_if_include", "lo"),
];

/// A job of `queues.c`. It ends when this is dropped.
struct Scene {
    ranks: Vec<StagedRank>,
    job: Background,
    sandbox: Sandbox,
}

impl Scene {
    fn start(mpi: Mpi, ranks: usize, arguments: &[&str]) -> Self {
        Self::start_with(mpi, ranks, ranks, arguments, |_, _| {})
    }

    fn start_with(
        mpi: Mpi,
        launched: usize,
        staged: usize,
        arguments: &[&str],
        adjust: impl FnOnce(&mut Command, &Sandbox),
    ) -> Self {
        let sandbox = Sandbox::new();
        let mut mpirun = mpi.mpirun(&sandbox, launched);
        adjust(&mut mpirun, &sandbox);
        let mut job = Background::start(mpirun.arg(mpi.compile("queues.c")).args(arguments));
        let ranks = staged_ranks(&sandbox, &mut job, staged);
        Self {
            ranks,
            job,
            sandbox,
        }
    }

    /// A rank announces a blocking call before it makes it, so its truth may take a moment.
    fn check(&self) -> &Self {
        for rank in &self.ranks {
            wait_for(|| {
                rank.read(|target| {
                    compare(&rank.truth, &ask_plugin(target)?)?;
                    compare(&rank.truth, &ask_plugin(&Metered::without_types(target))?)
                })
            });
        }
        self
    }

    fn state(&self, rank: usize) -> MpiState {
        let read = |target: &dyn Target| Inspector::new(target)?.state(target);
        wait_for(|| {
            self.ranks[rank]
                .read(read)
                .map_err(|error| error.to_string())
        })
    }
}

fn mixed(mpi: Mpi) {
    let scene = Scene::start(mpi, 4, &["mixed"]);
    let state = scene.check().state(1);
    let name_of = |handle| {
        &state
            .communicators
            .iter()
            .find(|it| Some(it.handle) == handle)
            .unwrap()
            .name[..]
    };
    let hidden = state.communicators.iter().filter_map(|it| it.hidden);
    let mut hidden: Vec<_> = hidden.map(|it| (it.purpose, name_of(it.parent))).collect();
    hidden.dedup();
    let internal = "100% internal %n";
    let expected = [
        (HiddenPurpose::Window, internal),
        (HiddenPurpose::File, internal),
        (HiddenPurpose::Intercommunicator, "bridge"),
    ];
    assert_eq!(hidden, expected);

    let busy = state
        .communicators
        .iter()
        .find(|it| it.name == internal)
        .unwrap();
    let [allreduce] = &busy.collectives[..] else {
        panic!("{busy:?}")
    };
    let receives = busy.receives.operations().unwrap();
    assert!(
        receives
            .iter()
            .any(|it| it.internal.is_some() && it.tag == Some(allreduce.tag)),
        "{busy:?}"
    );

    let recorded = mpi
        .release
        .filter(|release| RECORDED_RELEASES.contains(release));
    if let Some(release) = recorded {
        record_if_asked(&scene.ranks[1], release);
    }
}
on_mpis!(mixed: debian_openmpi, openmpi_3_1_4, openmpi_4_0_5, openmpi_4_1_6, openmpi_5_0_0, openmpi_5_0_11);

fn record_if_asked(rank: &StagedRank, name: &str) {
    if std::env::var_os("UPDATE").is_none() {
        return;
    }
    let image = rank.read(|target| {
        let recorder = Recorder::new(target);
        ask_plugin(&recorder)
            .and(ask_plugin(&Metered::without_types(&recorder)))
            .unwrap();
        recorder.into_image()
    });
    let truth = rank.truth.clone();
    Fixture { image, truth }.save(name);
}

fn blocked(mpi: Mpi) {
    const BARRIER: usize = 5;
    const DUPLICATE: usize = 6;
    for threads in ["single", "multiple"] {
        let scene = Scene::start(mpi, 8, &["blocked", threads]);
        wait_for(|| {
            scene
                .state(DUPLICATE)
                .creating_communicator
                .ok_or("not creating".into())
        });
        scene.check();
        let in_barrier = (BARRIER as c_int, vec![(2, 0)]);
        wait_for(|| {
            let seen = scene.ranks[BARRIER].read(ask_as_padb);
            (seen == in_barrier).ok_or(format!("{seen:?}"))
        });
        assert_eq!(scene.ranks[0].read(ask_as_padb), (0, vec![]));
    }
}
on_mpis!(blocked: debian_openmpi, openmpi_3_1_4, openmpi_4_1_6, openmpi_5_0_0, openmpi_5_0_11);

/// The world rank, and each active collective after the position of its communicator.
fn ask_as_padb(target: &dyn Target) -> (c_int, Vec<(usize, c_int)>) {
    type Step = unsafe extern "C" fn(*mut mqs_process) -> c_int;
    type SetUp<T, Table> = unsafe extern "C" fn(*mut T, *const Table) -> c_int;
    type State = unsafe extern "C" fn(*mut mqs_process, c_int, *mut c_int, *mut c_int) -> c_int;
    queue_plugin();
    let debuggee = Debuggee::new(target, None);
    let (process, mut active) = (debuggee.process(), Vec::new());
    // SAFETY: these are the header's types, in the order of calls that padb makes.
    unsafe {
        let plugin = Library::new(product("libmpiscope_msgq.so")).unwrap();
        let step = |name: &str| plugin.get::<Step>(name).unwrap()(process);
        plugin
            .get::<SetUp<mqs_image, mqs_image_callbacks>>("mqs_setup_image")
            .unwrap()(debuggee.image(), &IMAGE_CALLBACKS);
        plugin
            .get::<SetUp<mqs_process, mqs_process_callbacks>>("mqs_setup_process")
            .unwrap()(process, &PROCESS_CALLBACKS);
        let rank = step("mqs_get_global_rank");
        let state = plugin.get::<State>("mqs_get_comm_coll_state").unwrap();
        let (mut code, mut position) = (step("mqs_setup_communicator_iterator"), 0);
        while code == mqs_ok {
            for collective in 0..14 {
                let (mut calls, mut is_active) = (0, 0);
                if state(process, collective, &mut calls, &mut is_active) != mqs_no_information {
                    assert_eq!((calls, is_active), (-1, 1));
                    active.push((position, collective));
                }
            }
            (code, position) = (step("mqs_next_communicator"), position + 1);
        }
        (rank, active)
    }
}

fn lookalikes_are_not_hidden(mpi: Mpi) {
    let scene = Scene::start_with(mpi, 2, 2, &["lookalikes"], |mpirun, _| {
        mpirun
            .env("OMPI_MCA_io", "^ompio")
            .env("OMPI_MCA_osc", "rdma");
    });
    let answer = scene.ranks[0].read(ask_plugin).unwrap();
    let receives = answer.iter().filter(|line| line.contains(" receives: "));
    assert_eq!(receives.count(), 2, "{answer:#?}");
    let hidden = scene
        .state(0)
        .communicators
        .into_iter()
        .filter_map(|it| it.hidden);
    let purposes: Vec<_> = hidden.map(|it| it.purpose).collect();
    assert_eq!(purposes, [HiddenPurpose::Window]);
}
on_mpis!(lookalikes_are_not_hidden: openmpi_4_1_6, openmpi_5_0_11);

fn partitioned_operations_are_not_taken_for_others(mpi: Mpi) {
    for rank in &Scene::start(mpi, 2, &["partitioned"]).ranks {
        let unlisted = rank.truth.iter().flat_map(|line| {
            let name = line.split(':').next().unwrap();
            [
                line.clone(),
                format!("{name} receives: no information"),
                format!("{name} sends: no information"),
            ]
        });
        let truth: Vec<_> = unlisted.collect();
        wait_for(|| compare(&truth, &rank.read(ask_plugin)?));
    }
}
on_mpis!(partitioned_operations_are_not_taken_for_others: openmpi_5_0_0, openmpi_5_0_11);

fn matched(mpi: Mpi) {
    Scene::start(mpi, 2, &["matched"]).check();
}
on_mpis!(matched: debian_openmpi, openmpi_3_1_4, openmpi_5_0_11);

fn many(mpi: Mpi) {
    let scene = Scene::start(mpi, 2, &["many", "20", "1000"]);
    let fetches = scene.check().ranks[0].read(|target| {
        let metered = Metered::new(target);
        let reader = queue_plugin().attach(&metered, None).unwrap();
        metered.fetches.set(0);
        reader.walk().unwrap();
        metered.fetches.get()
    });
    assert!(fetches < 250, "{fetches} reads for 1,500 operations");
}
on_mpis!(many: debian_openmpi, openmpi_3_1_4, openmpi_5_0_11);

fn spawned(mpi: Mpi) {
    Scene::start_with(mpi, 1, 2, &["spawn"], |mpirun, _| {
        mpirun.envs(TCP);
    })
    .check();
}
on_mpis!(spawned: debian_openmpi, openmpi_4_1_6, openmpi_5_0_11);

fn session(mpi: Mpi) {
    let scene = Scene::start(mpi, 3, &["session"]);
    let contexts = [0, 1, 2].map(|rank| scene.check().state(rank).communicators[0].context);
    assert_eq!(contexts, [contexts[0]; 3]);
}
on_mpis!(session: openmpi_5_0_0, openmpi_5_0_11);

/// Makes Open MPI take two names of this machine for two nodes.
fn two_nodes(mpirun: &mut Command, sandbox: &Sandbox) {
    let agent = sandbox.directory().join("agent");
    let script = r#"#!/bin/sh
host=$1; shift
mkdir -p "$TMPDIR/$host"
TMPDIR=$TMPDIR/$host exec unshare -u sh -c "hostname $host; $*"
"#;
    fs::write(&agent, script).unwrap();
    fs::set_permissions(&agent, fs::Permissions::from_mode(0o755)).unwrap();
    mpirun
        .args(["--host", "a:2,b:2"])
        .env("OMPI_MCA_plm_rsh_agent", agent)
        .envs(TCP)
        .envs([
            ("OMPI_MCA_oob_tcp_if_include", "lo"),
            ("OMPI_MCA_if_base_do_not_resolve", "1"),
            ("OMPI_MCA_orte_do_not_resolve", "1"),
        ]);
}

fn peers_on_other_nodes(mpi: Mpi) {
    Scene::start_with(mpi, 4, 4, &["strangers"], two_nodes).check();

    let scene = Scene::start_with(mpi, 4, 4, &["after-collective"], |mpirun, sandbox| {
        two_nodes(mpirun.env("OMPI_MCA_coll_han_priority", "100"), sandbox);
    });
    let communicators = scene.check().state(1).communicators;
    let of_han: Vec<_> = communicators.iter().filter_map(|it| it.hidden).collect();
    assert!(!of_han.is_empty());
    for hidden in of_han {
        assert_eq!(
            (hidden.purpose, hidden.parent),
            (HiddenPurpose::Collectives, Some(communicators[0].handle))
        );
    }
}
on_mpis!(peers_on_other_nodes: openmpi_4_1_6);

const UCX: [(&str, &str); 3] = [
    ("OMPI_MCA_pml", "ucx"),
    ("OMPI_MCA_pml_ucx_tls", "any"),
    ("OMPI_MCA_pml_ucx_devices", "any"),
];
const CM: [(&str, &str); 4] = [
    ("OMPI_MCA_mtl", "ofi"),
    ("OMPI_MCA_pml", "cm"),
    ("OMPI_MCA_mtl_ofi_provider_include", "tcp;ofi_rxm"),
    ("OMPI_MCA_opal_common_ofi_provider_include", "tcp;ofi_rxm"),
];

fn ucx_shows_what_is_unmatched(mpi: Mpi) {
    // 4.1.6 comes without UCX, and gets one that is too old to show its sends.
    let is_old = mpi.release == Some("4.1.6");
    let scene = Scene::start_with(mpi, 3, 3, &["ucx"], |mpirun, _| {
        mpirun.envs(UCX).env("UCX_RNDV_THRESH", "100000");
        if is_old {
            mpirun.env(
                "LD_LIBRARY_PATH",
                mpi.prefix().with_file_name("ucx-1.14.1").join("lib"),
            );
        }
    });
    for rank in &scene.ranks {
        // UCX keeps no count or datatype, and the plugin adds that its list may be incomplete.
        let without = |lines: &[String], unwanted: &str| -> Vec<String> {
            let lines = lines
                .iter()
                .filter(|line| !line.ends_with("no information"));
            let pieces = |line: &String| {
                line.split(" | ")
                    .filter(|it| !it.contains(unwanted))
                    .collect::<Vec<_>>()
                    .join(" | ")
            };
            lines.map(pieces).collect()
        };
        let mut truth = without(&rank.truth, " x MPI_");
        truth.retain(|line| !(is_old && line.contains(" sends: ")));
        wait_for(|| compare(&truth, &without(&rank.read(ask_plugin)?, "may hold more")));
    }

    if is_old {
        return;
    }
    record_if_asked(&scene.ranks[0], "5.0.11-ucx");
    let [receiver, sender] = [0, 1].map(|rank| scene.state(rank));
    let request = |queue: &Queue| {
        queue
            .operations()
            .unwrap()
            .iter()
            .find(|it| it.tag == Some(5))
            .unwrap()
            .request
    };
    assert_eq!(
        request(&receiver.communicators[0].unexpected),
        request(&sender.communicators[0].sends)
    );
    assert!(receiver.progress.is_some() && sender.progress.is_some());
}
on_mpis!(ucx_shows_what_is_unmatched: openmpi_4_1_6, openmpi_5_0_11);

fn other_pmls_give_no_information(mpi: Mpi) {
    for (settings, remedy) in [
        (&CM[..], "mpiscope run"),
        (
            &UCX[..],
            "debug symbols of libucp, or start the job with `mpiscope run",
        ),
    ] {
        let scene = Scene::start_with(mpi, 2, 2, &["strangers"], |mpirun, _| {
            mpirun.envs(settings.iter().copied());
        });
        let state = scene.ranks[0].read(|target| {
            let target = Metered::without_types(target);
            Inspector::new(&target).unwrap().state(&target).unwrap()
        });
        assert!(state.limitation.unwrap().contains(remedy));
        let answer =
            wait_for(|| scene.ranks[0].read(|target| ask_plugin(&Metered::without_types(target))));
        let world: Vec<_> = answer
            .iter()
            .filter_map(|line| line.strip_prefix("MPI_COMM_WORLD"))
            .collect();
        let unknown = [
            " receives: no information",
            " sends: no information",
            " unexpected: no information",
        ];
        assert_eq!(
            (world[0], &world[1..]),
            (": rank 0 of [0, 1]", &unknown[..])
        );
    }
}
on_mpis!(other_pmls_give_no_information: debian_openmpi, openmpi_5_0_11);

fn monitoring_hides_nothing(mpi: Mpi) {
    let scene = Scene::start_with(mpi, 2, 2, &["strangers"], |mpirun, _| {
        mpirun
            .env("OMPI_MCA_pml", "ob1,monitoring")
            .env("OMPI_MCA_pml_monitoring_enable", "1");
    });
    scene.check();
}
on_mpis!(monitoring_hides_nothing: openmpi_4_1_6, openmpi_5_0_11);

/// One set-up, made before `MPI_Init`, serves for the whole life of the process.
fn follows_a_process_through_its_life(mpi: Mpi) {
    let mut scene = Scene::start(mpi, 1, &["life"]);
    let process = scene.ranks[0].follow();
    let reader = queue_plugin().attach(&process, None).unwrap();
    let error = || {
        reader
            .walk()
            .map_or_else(|error| error.to_string(), |_| "none".to_owned())
    };
    assert!(error().contains("not initialised"), "{}", error());

    fs::write(scene.sandbox.directory().join("initialize"), "").unwrap();
    scene.job.lines("ready ", 2);
    assert_eq!(
        in_words(&reader.walk().unwrap()),
        truth_of(&scene.sandbox, 0)
    );

    fs::write(scene.sandbox.directory().join("finalize"), "").unwrap();
    wait_for(|| error().contains("is finalized").ok_or_else(error));
}
on_mpis!(follows_a_process_through_its_life: debian_openmpi, openmpi_3_1_4, openmpi_5_0_11);
