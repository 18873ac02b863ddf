//! Short text: lists and files of hosts, ranges of ranks, and what ranks tell `mpiscope run`.

use std::fs;

use mpiscope_host::launch::RollCall;
use mpiscope_host::remote::{Host, Hosts};
use mpiscope_inspect::roll_call::{HOSTS_DIRECTORY, Orders};
use mpiscope_report::RankSet;

use super::Target;

pub const HOSTS: Target = Target {
    name: "hosts",
    run: |input| {
        let text = String::from_utf8_lossy(input);
        let readings = [text.parse(), Hosts::from_text(&text)];
        readings.iter().flatten().for_each(assert_safe);
        readings.iter().any(Result::is_ok)
    },
    seeds: || {
        seeds(&[
            "n[08-10,2]-ib:4,me@gpu3.example fd00::1",
            "\u{feff}# nodes\r\nn[1-3] slots=4 // all\r\n^n3\r\n",
            "rank 0=n1 slot=0:0-2\nn2 4 all.q@n2 UNDEFINED\nn3:2:ifhn=10.0.0.2\n",
        ])
    },
};

pub const RANKS: Target = Target {
    name: "ranks",
    run: |input| {
        let ranks = String::from_utf8_lossy(input).parse::<RankSet>();
        let check = |ranks: &RankSet| {
            assert!(ranks.label().len() < 128 && ranks.contains(ranks.first().unwrap()));
            assert_eq!(ranks.to_string().parse().as_ref(), Ok(ranks));
        };
        ranks.inspect(check).is_ok()
    },
    seeds: || seeds(&["0-3, 7", "1,3,5,7,9,11,4294967295"]),
};

pub const ROLL_CALL: Target = Target {
    name: "roll-call",
    run: roll_call,
    seeds: || seeds(&["7 a entered 2 5 /bin/prted\x007 a ready 1 2 /a b\x007 a abort 1 -1 \0"]),
};

fn seeds(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|&text| text.into()).collect()
}

/// No shell and no command's options may take a name for anything else.
fn assert_safe(hosts: &Hosts) {
    let names = Vec::from_iter(hosts.as_slice().iter().take(100).map(Host::as_str));
    for name in &names {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-@:".contains(c);
        assert!(
            name.chars().all(is_plain) && !name.starts_with('-'),
            "{name}"
        );
    }
    let again: Hosts = names.join(",").parse().unwrap();
    assert_eq!(again.as_slice(), &hosts.as_slice()[..names.len()]);
}

/// The file is seen half written first.
fn roll_call(input: &[u8]) -> bool {
    let parent = tempfile::tempdir().unwrap();
    let mut roll_call = RollCall::open(parent.path(), Orders::default()).unwrap();
    let file = roll_call.directory().join(HOSTS_DIRECTORY).join("node");
    for written in [input.len() / 2, input.len()] {
        fs::write(&file, &input[..written]).unwrap();
        roll_call.listen().unwrap();
    }
    for world in roll_call.worlds() {
        let ranks = world.ranks();
        assert!(!world.is_whole() || ranks.keys().copied().eq(0..ranks.len() as u32));
        assert!(world.daemons().len() <= ranks.len());
    }
    (roll_call.worlds().iter()).any(|world| !world.ranks().is_empty())
}
