//! The functions and lines of a profile's call sites.

use std::path::Path;

use mpiscope_inspect::model::{LoadedModule, Look, Observation, Profile, Rank, build_id_text};

use crate::binary::elf::Elf;
use crate::binary::{Binary, Identity, Origin};

/// A look's profile, if it has one.
pub(crate) fn profile_of(look: &mut Look) -> Option<&mut Profile> {
    look.mpi.as_mut().ok()?.recording.as_mut()?.profile.as_mut()
}

/// Names the sites that have no names yet, given the binary of each of the profile's modules.
pub(crate) fn name(profile: &mut Profile, binaries: &[Option<&Binary>]) {
    let mut sites = std::mem::take(&mut profile.sites);
    for site in sites.iter_mut().filter(|site| site.frames.is_empty()) {
        let frames = site.callers.iter().map_while(|&address| {
            let mut modules = profile.modules.iter().zip(binaries);
            let (module, binary) = modules.rfind(|(module, _)| module.holds(address))?;
            Some((*binary)?.frames(module.call_before(address)).to_vec())
        });
        site.frames = frames.flatten().collect();
    }
    profile.sites = sites;
}

/// Names the call sites that ranks saved as addresses, from the same builds on this machine.
pub fn name_call_sites(ranks: &mut [Rank], sysroot: Option<&Path>) {
    for rank in ranks {
        if let Observation::Seen { latest, .. } = &mut rank.observation
            && let Some(profile) = profile_of(latest)
        {
            let roots = || sysroot.into_iter().chain([Path::new("/")]);
            let find = |module| roots().find_map(|root| open(module, root));
            let binaries: Vec<_> = profile.modules.iter().map(find).collect();
            name(profile, &binaries);
        }
    }
}

fn open(module: &LoadedModule, root: &Path) -> Option<&'static Binary> {
    let origin = Origin {
        root: root.to_owned(),
        path: module.path.clone().into(),
    };
    let path = origin.reach(&origin.path);
    let is_same_build =
        |file: Elf| build_id_text(file.build_id().unwrap_or_default()) == module.build_id;
    let identity = Identity::Build(path.clone(), module.build_id.clone());
    let open = || {
        Ok(Binary::new(
            Elf::open_if(&path, is_same_build).ok_or_else(String::new)?,
            origin,
            0,
        ))
    };
    Binary::shared(identity, open).ok()
}
