//! The profile, and the objects that would be leaks if the program ended now.

use rustc_hash::FxHashMap;

use super::calls::is_sending_half;
use super::reader::Reader;
use super::table::{self, Array, ObjectKind, Request, SIZE_CLASSES, Slot, Thread};
use crate::Address;
use crate::error::Result;
use crate::model::{
    HandleKind, Leak, LoadedModule, Profile, Site, SizeClass, Timing, Volume, WorldRank,
    build_id_text,
};

impl Reader<'_> {
    /// `None` unless the recorder keeps call sites.
    pub fn profile(
        &self,
        threads: &[Thread],
        requests: &[Slot<Request>],
    ) -> Result<Option<Profile>> {
        let settings = &self.registry.profile;
        if settings.depth == 0 {
            return Ok(None);
        }
        let (mut sites, mut indices) = (Vec::new(), FxHashMap::default());
        for thread in threads {
            let listed = self.list("a call site", thread.sites, |site: &table::Site| site.next)?;
            for (address, site) in listed.into_iter().rev() {
                let began = (thread.call.site == address).then_some(thread.call.began);
                indices.insert(address, sites.len() as u32);
                sites.push(self.site(&site, began.and_then(|tick| self.date(tick)))?);
            }
        }
        let modules = self.array("the load map", self.registry.modules)?;
        Ok(Some(Profile {
            depth: settings.depth as u32,
            modules: modules
                .iter()
                .map(|module| self.module(module))
                .collect::<Result<_>>()?,
            sites,
            timing: (settings.timing != 0)
                .then(|| self.timing(threads))
                .transpose()?,
            leaks: (settings.leaks != 0)
                .then(|| self.leaks(requests, &indices))
                .transpose()?,
        }))
    }

    fn nanoseconds(&self, ticks: u64) -> u64 {
        let rate = self.registry.profile.ticks_per_second;
        let nanoseconds = (u128::from(ticks) * 1_000_000_000).checked_div(rate.into());
        nanoseconds.unwrap_or(0).try_into().unwrap_or(u64::MAX)
    }

    /// A tick in nanoseconds since 1970, unless it is 0.
    fn date(&self, tick: u64) -> Option<u64> {
        let clock = &self.registry.profile;
        let since_origin = self.nanoseconds(tick.saturating_sub(clock.origin));
        (tick != 0).then(|| clock.origin_ns.saturating_add(since_origin))
    }

    fn site(&self, site: &table::Site, in_progress_since_ns: Option<u64>) -> Result<Site> {
        Ok(Site {
            function: self.function(site.function)?,
            callers: site
                .callers
                .iter()
                .map_while(|caller| caller.non_null())
                .collect(),
            frames: Vec::new(),
            calls: site.calls,
            total_ns: self.nanoseconds(site.total),
            shortest_ns: self.nanoseconds(site.shortest.min(site.longest)),
            longest_ns: self.nanoseconds(site.longest),
            bytes: site.bytes,
            in_progress_since_ns,
        })
    }

    fn module(&self, module: &table::Module) -> Result<LoadedModule> {
        let build_id = self.bytes("a build id", module.build_id)?;
        Ok(LoadedModule {
            path: String::from_utf8_lossy_owned(self.bytes("a path", module.path)?),
            build_id: build_id_text(&build_id),
            start: module.start,
            end: module.end,
            bias: module.bias,
        })
    }

    fn timing(&self, threads: &[Thread]) -> Result<Timing> {
        let volume = |table::Volume { messages, bytes }| Volume { messages, bytes };
        let mut totals = [[Volume::default(); SIZE_CLASSES]; 2];
        for address in threads
            .iter()
            .filter_map(|thread| thread.histograms.non_null())
        {
            let length = 2 * SIZE_CLASSES as u64;
            let parts = self.array("a histogram", Array { address, length })?;
            for (total, part) in totals.as_flattened_mut().iter_mut().zip(parts) {
                *total += volume(part);
            }
        }
        let [message_sizes, collective_sizes] = totals.map(|histogram| {
            let bounds = std::iter::once(0).chain((0..u64::BITS).map(|power| 1 << power));
            let classes = bounds
                .zip(histogram)
                .map(|(at_least, volume)| SizeClass { at_least, volume });
            classes.filter(|class| class.volume.messages > 0).collect()
        });

        let clock = &self.registry.profile;
        let destinations = self.list(
            "a destination",
            clock.destinations,
            |to: &table::Destination| to.next,
        )?;
        let mut sent_to: Vec<_> = (destinations.into_iter())
            .map(|(_, to)| (WorldRank(to.rank as u32), volume(to.volume)))
            .collect();
        sent_to.sort_by_key(|(rank, _)| *rank);
        Ok(Timing {
            elapsed_ns: self.nanoseconds(clock.elapsed),
            running_since_ns: self.date(clock.resumed),
            message_sizes,
            collective_sizes,
            sent_to,
        })
    }

    fn leaks(
        &self,
        requests: &[Slot<Request>],
        sites: &FxHashMap<Address, u32>,
    ) -> Result<Vec<Leak>> {
        let objects = self.objects()?.into_iter().map(|slot| {
            let kind = match slot.value.kind {
                ObjectKind::Communicator => HandleKind::Communicator,
                ObjectKind::Window => HandleKind::Window,
                ObjectKind::File => HandleKind::File,
                ObjectKind::Group => HandleKind::Group,
                ObjectKind::Datatype => HandleKind::Datatype,
                ObjectKind::Op => HandleKind::Op,
                ObjectKind::Info => HandleKind::Info,
                ObjectKind::ErrorHandler => HandleKind::Errhandler,
            };
            (kind, slot.handle, slot.value.site)
        });
        let requests = requests
            .iter()
            .filter(|slot| !is_sending_half(slot))
            .map(|slot| (HandleKind::Request, slot.handle, slot.value.site));
        let leak = |(kind, handle, site)| {
            let site = *sites
                .get(&site)
                .ok_or(super::reader::corrupt("a call site", site))?;
            Ok(Leak {
                kind,
                handle: Address(handle),
                site,
                entries: None,
            })
        };
        objects.chain(requests).map(leak).collect()
    }
}
