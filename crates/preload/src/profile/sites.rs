//! Finding a call's site in a few instructions, through a tree of the callers seen so far.

use std::ops::Range;
use std::ptr::null_mut;

use mpiscope_inspect::Address;
use mpiscope_inspect::recorder::table::{MAX_DEPTH, Site};
use rustc_hash::FxHashMap;

use super::unwind::{Cursor, Rule, this_stack};
use crate::function::Entry;
use crate::modules::{Module, Owner};
use crate::recorder::{address_of, publish};
use crate::trampoline::{Frame, Word};

const SHORTCUTS: usize = 256;

/// One return address, reached from one function through one chain of others. Never freed.
struct Node {
    return_address: Word,
    /// The node that it called, or the wrapper's entry.
    callee: Address,
    /// How to reach its caller, if that is wanted.
    rule: Option<Rule>,
    /// Whether it is the C library, calling the program.
    is_beyond_the_program: bool,
    /// The caller that it had last time.
    last_caller: *mut Node,
    /// The site of calls whose chain ends here, once there has been one.
    site: Address,
    /// The program's return addresses so far.
    chain: Vec<Address>,
}

/// One thread's call sites.
pub struct Sites {
    depth: usize,
    stack: Range<Word>,
    shortcuts: [*mut Node; SHORTCUTS],
    nodes: FxHashMap<(Address, Word), *mut Node>,
}

impl Sites {
    /// Sites that keep `depth` of the program's frames.
    pub fn new(depth: usize) -> Self {
        Self {
            depth,
            stack: 0..0,
            shortcuts: [null_mut(); SHORTCUTS],
            nodes: FxHashMap::default(),
        }
    }

    /// Notes which stack the calls will come from.
    pub fn move_to_this_thread(&mut self) {
        self.stack = this_stack();
    }

    /// The site of a call. A new one is added to the list that starts at `first`.
    #[inline(always)]
    pub fn find(&mut self, first: &mut Address, frame: &Frame, entry: &'static Entry) -> Address {
        let mut cursor = Cursor::new(frame);
        let shortcut = (cursor.return_address >> 2) as usize % SHORTCUTS;
        // SAFETY: nodes are never freed, and only this thread uses these.
        let mut node = match unsafe { self.shortcuts[shortcut].as_mut() } {
            Some(node)
                if node.return_address == cursor.return_address
                    && node.callee == entry.address() =>
            {
                node
            }
            _ => {
                let node = self.node(entry.address(), &[], cursor.return_address);
                self.shortcuts[shortcut] = node;
                node
            }
        };
        let top = if cursor.is_on(&self.stack) {
            self.stack.end
        } else {
            0
        };
        while let Some(rule) = &node.rule
            && cursor.step(rule, top).is_some()
        {
            // SAFETY: as above.
            node = match unsafe { node.last_caller.as_mut() } {
                Some(caller) if caller.return_address == cursor.return_address => caller,
                _ => {
                    let caller = self.node(address_of(node), &node.chain, cursor.return_address);
                    node.last_caller = caller;
                    if caller.is_beyond_the_program {
                        // This is `main`, or the start of a thread, so look no further next time.
                        node.rule = None;
                    }
                    caller
                }
            };
        }
        if node.site.is_null() {
            node.site = new_site(first, entry, &node.chain);
        }
        node.site
    }

    #[inline(never)]
    fn node(
        &mut self,
        callee: Address,
        chain: &[Address],
        return_address: Word,
    ) -> &'static mut Node {
        let new = || {
            Box::into_raw(Box::new(Node::new(
                callee,
                chain,
                return_address,
                self.depth,
            )))
        };
        let node = *self
            .nodes
            .entry((callee, return_address))
            .or_insert_with(new);
        // SAFETY: as in `find`.
        unsafe { &mut *node }
    }
}

impl Node {
    #[cold]
    fn new(callee: Address, chain: &[Address], return_address: Word, depth: usize) -> Self {
        let module = Module::containing(return_address.wrapping_sub(1));
        let owner = module.as_ref().map(Module::owner);
        let is_beyond_the_program = owner == Some(Owner::CLibrary) && !chain.is_empty();
        let mut chain = chain.to_vec();
        if !is_beyond_the_program && owner != Some(Owner::Binding) {
            chain.push(Address(return_address));
            module.iter().for_each(Module::publish);
        }
        let module = module.filter(|_| !is_beyond_the_program && chain.len() < depth);
        let rule = module.and_then(|module| Rule::at(&module, return_address));
        Self {
            return_address,
            callee,
            rule,
            is_beyond_the_program,
            last_caller: null_mut(),
            site: Address::NULL,
            chain,
        }
    }
}

#[cold]
fn new_site(first: &mut Address, entry: &'static Entry, chain: &[Address]) -> Address {
    let mut callers = [Address::NULL; MAX_DEPTH];
    callers[..chain.len()].copy_from_slice(chain);
    let site = Site {
        next: *first,
        function: entry.address(),
        shortest: u64::MAX,
        callers,
        ..Default::default()
    };
    publish(first, address_of(Box::into_raw(Box::new(site))));
    *first
}
