//! Messages that UCX holds for want of a receive.

use super::{Placed, WireTag, Worker};
use crate::Address;
use crate::error::Result;
use crate::layout::Field;
use crate::memory::Record;
use crate::model::{OperationKind, Peer};

const IN_ONE_PIECE: u16 = 0x4;
const SYNCHRONOUS: u16 = 0x8;
/// The network card delivered it, with a header of another form.
const OFFLOADED: u16 = 0x10;
const RENDEZVOUS: u16 = 0x40;

impl Worker<'_> {
    /// The messages in order of arrival.
    pub fn unexpected_messages(&self) -> Result<Vec<Placed>> {
        let (ucx, layout) = (self.ucx, &self.ucx.descriptor);
        // A descriptor is on two rings: one for its tag, and then this one of all.
        let link_offset = layout.links.offset + ucx.link.whole.shape.size;
        let headers = [
            ucx.rendezvous.whole,
            ucx.first_piece.whole,
            ucx.synchronous.whole,
            ucx.synchronous_first.whole,
        ];
        let header_length = headers
            .iter()
            .map(|header| header.extent)
            .max()
            .unwrap_or_default();
        let size = layout
            .whole
            .shape
            .size
            .max(link_offset + ucx.link.whole.extent);

        let ring = self.matching.address.offset(ucx.matching.unexpected.offset);
        let (mut previous, mut next) = (ring, self.matching.get(ucx.matching.first_unexpected));
        let mut messages = Vec::new();
        while next != ring {
            let address = Address(next.0.wrapping_sub(link_offset as u64));
            let descriptor =
                self.query
                    .memory
                    .read(layout.whole.name, address, size + header_length)?;
            let link = descriptor.slice(link_offset, ucx.link.whole.extent);
            descriptor.ensure(
                link.get(ucx.link.previous) == previous,
                "is on a broken ring",
            )?;
            messages.extend(self.message(&descriptor, &descriptor.slice(size, header_length)));
            (previous, next) = (next, link.get(ucx.link.next));
        }
        Ok(messages)
    }

    fn message(&self, descriptor: &Record, header: &Record) -> Option<Placed> {
        let (ucx, layout) = (self.ucx, &self.ucx.descriptor);
        let tag = WireTag(header.get(Field::at(0)));
        let (owner, mut message) =
            self.operation(OperationKind::Message, Peer::Rank(tag.source()), tag, false)?;
        let has = |flag| descriptor.get(layout.flags) & flag != 0;
        let (bytes, sender) = if has(RENDEZVOUS) {
            (
                Some(header.get(ucx.rendezvous.bytes) as u64),
                Some(ucx.rendezvous.sender_request),
            )
        } else if has(IN_ONE_PIECE) {
            let bytes = descriptor
                .get(layout.length)
                .checked_sub(descriptor.get(layout.header_length));
            (
                bytes.map(u64::from),
                has(SYNCHRONOUS).then_some(ucx.synchronous.sender_request),
            )
        } else {
            let bytes = (!has(OFFLOADED)).then(|| header.get(ucx.first_piece.bytes) as u64);
            (
                bytes,
                has(SYNCHRONOUS).then_some(ucx.synchronous_first.sender_request),
            )
        };
        message.bytes = bytes;
        // The id is the address of the sender's request, and Open MPI's lies right behind that.
        let sender = sender
            .filter(|_| !has(OFFLOADED))
            .map(|id| Address(header.get(id)));
        message.request = sender.map(|request| request.offset(ucx.request.whole.shape.size));
        Some((owner, message))
    }
}
