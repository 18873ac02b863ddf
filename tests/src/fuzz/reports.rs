//! Every form of every report, none of which may panic or pass a control character on.

use std::fmt::Display;

use mpiscope_inspect::model::HandleKinds;
use mpiscope_report::diagnosis::Diagnosis;
use mpiscope_report::handles::Handles;
use mpiscope_report::processes::Processes;
use mpiscope_report::profile::{Options, Order, Report};
use mpiscope_report::queues::Queues;
use mpiscope_report::stacks::Stacks;
use mpiscope_report::why::Why;
use mpiscope_report::{RankSet, Snapshot, html};
use serde_json::to_vec;

pub fn assert_inert(output: impl Display) {
    let output = output.to_string();
    let commands = |c: char| c.is_control() && c != '\n';
    assert!(!output.contains(commands), "{output:?}");
}

/// The reports that depend on MPI's state.
pub fn of_queues(snapshot: &Snapshot) {
    let (all, diagnosis) = (RankSet::all(), Diagnosis::of(snapshot));
    let why = Why::of(&diagnosis, &all);
    assert_inert(why.text(&|_, _| None));
    assert_inert(why.dot());
    to_vec(&why).unwrap();

    let queues = Queues::of(snapshot, &all, true);
    assert_inert(queues.text());
    to_vec(&queues).unwrap();

    let options = Options {
        depth: 2,
        order: Order::Imbalance,
        top: 5,
        per_rank: true,
    };
    let (profile, mut exported) = (Report::of(snapshot, &all, options), Vec::new());
    assert_inert(profile.text());
    to_vec(&profile).unwrap();
    profile.csv(&mut exported).unwrap();
    profile.folded(&mut exported).unwrap();
    assert_inert(String::from_utf8(exported).unwrap());
}

pub fn of_everything(snapshot: &Snapshot) {
    of_queues(snapshot);
    let all = RankSet::all();
    assert_inert(html::page(&Diagnosis::of(snapshot), &all, &|_, _| None));

    let stacks = Stacks::of(snapshot, &all, true);
    let handles = Handles::of(snapshot, &all, HandleKinds::ALL);
    let processes = Processes::of(snapshot, &all);
    for text in [stacks.text(), handles.text(), processes.text()] {
        assert_inert(text);
    }
    to_vec(&(stacks, handles, processes)).unwrap();
}
