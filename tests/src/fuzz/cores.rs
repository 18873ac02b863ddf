//! A small core file: its headers, its notes, a stack, and a program that is no longer on disk.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use mpiscope_host::{Job, Wanted, observe};
use mpiscope_inspect::model::Observation;

use super::Target;

pub const CORE: Target = Target {
    name: "core",
    run: read,
    seeds: || vec![made_up_core()],
};

const PAGE: u64 = 4096;
const PROGRAM: u64 = 0x40_0000;
const STACK: u64 = 0x7000_0000;
const PID: u64 = 77;

fn read(input: &[u8]) -> bool {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input).unwrap();
    let Ok(job) = Job::of_cores(&[file.path().to_owned()], None) else {
        return false;
    };
    let wanted = Wanted {
        stacks: true,
        mpi: true,
        ..Wanted::default()
    };
    let ranks = observe(&job, wanted);
    assert_eq!(ranks.len(), job.members.len());
    matches!(&ranks[0].observation, Observation::Seen { latest, .. } if !latest.threads.is_empty())
}

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

fn note(kind: u32, mut content: Vec<u8>) -> Vec<u8> {
    let header = [5, content.len() as u32, kind].map(u32::to_ne_bytes);
    content.resize(content.len().next_multiple_of(4), 0);
    [header.as_flattened(), b"CORE\0\0\0\0", &content].concat()
}

/// The vDSO is the smallest whole library at hand, with symbols and unwind tables.
fn program() -> Vec<u8> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let line = maps.lines().find(|line| line.ends_with("[vdso]")).unwrap();
    let start = u64::from_str_radix(line.split('-').next().unwrap(), 16).unwrap();
    let mut bytes = vec![0; 2 * PAGE as usize];
    let memory = File::open("/proc/self/mem").unwrap();
    memory.read_exact_at(&mut bytes, start).unwrap();
    bytes
}

fn made_up_core() -> Vec<u8> {
    let program = program();
    let (end, code) = (PROGRAM + program.len() as u64, PROGRAM + PAGE - 0x400);
    let returns = words(&Vec::from_iter((0..32).map(|index| code + 24 * index)));
    let strings = STACK + returns.len() as u64;
    let stack = [&returns[..], b"x86_64\0PMI_RANK=0\0PMI_SIZE=2\0"].concat();

    // The places of the thread's id, rbp, rip and rsp in `elf_prstatus`.
    let mut status = [0; 42];
    (status[4], status[18], status[30], status[33]) = (PID, STACK + 16, code, STACK);
    let auxiliary = [
        [libc::AT_ENTRY, code],
        [libc::AT_PLATFORM, strings],
        [libc::AT_EXECFN, STACK + stack.len() as u64],
    ];
    let files = [&words(&[1, PAGE, PROGRAM, end, 0])[..], b"/gone/program\0"];
    let notes = [
        note(libc::NT_PRSTATUS as u32, words(&status)),
        note(libc::NT_PRPSINFO as u32, words(&[0, 0, 0, PID])),
        note(libc::NT_AUXV as u32, words(auxiliary.as_flattened())),
        note(u32::from_be_bytes(*b"FILE"), files.concat()),
    ];

    let segments = [
        (libc::PT_NOTE, 0, notes.concat()),
        (libc::PT_LOAD, STACK, stack),
        (libc::PT_LOAD, PROGRAM, program),
    ];
    let identity = u64::from_ne_bytes(*b"\x7fELF\x02\x01\x01\0");
    let kind = u64::from(libc::ET_CORE) | u64::from(libc::EM_X86_64) << 16 | 1 << 32;
    let (header_size, entry_size, count) = (64, 56, segments.len() as u64);
    let sizes = header_size << 32 | entry_size << 48;
    let mut core = words(&[identity, 0, kind, 0, header_size, 0, sizes, count]);
    let mut offset = header_size + entry_size * count;
    for (kind, address, bytes) in &segments {
        let size = bytes.len() as u64;
        core.extend(words(&[(*kind).into(), offset, *address, 0, size, size, 4]));
        offset += size;
    }
    core.extend(segments.into_iter().flat_map(|(.., bytes)| bytes));
    core
}
