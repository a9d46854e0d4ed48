//! Keeps burn's own arithmetic out of an exact network's training.
//!
//! While a ledger is open, it lists the nodes of the graph that the operations made, so a node of
//! burn's own is noticed as soon as it is used. It also sums the gradients of a tensor with several
//! uses, which leaves burn only the order of the backward pass.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::backend::buffer::Buffer;
use crate::backend::operations::Operator;

#[derive(Default)]
struct Ledger {
    /// In rising order, as burn numbers them.
    nodes: Vec<u64>,
    has_stranger: bool,
    gradients: BTreeMap<u64, Buffer>,
}

thread_local! {
    static OPEN: RefCell<Option<Ledger>> = const { RefCell::new(None) };
}

/// This thread's ledger is open until this is dropped.
pub(crate) struct OpenLedger(());

impl OpenLedger {
    pub(crate) fn new() -> Self {
        OPEN.set(Some(Ledger::default()));
        Self(())
    }

    /// Whether operations alone led from the parameters to the node `last`.
    pub(crate) fn accounts_for(&self, last: Option<u64>) -> bool {
        OPEN.with_borrow(|ledger| {
            ledger.as_ref().is_some_and(|it| !it.has_stranger && last.is_none_or(|id| it.has(id)))
        })
    }
}

impl Drop for OpenLedger {
    fn drop(&mut self) {
        OPEN.take();
    }
}

impl Ledger {
    fn has(&self, node: u64) -> bool {
        self.nodes.binary_search(&node).is_ok()
    }
}

/// Notes a node that was made from `inputs`, or a parameter if there are none.
pub(crate) fn enter(inputs: impl IntoIterator<Item = u64>, node: u64) {
    OPEN.with_borrow_mut(|ledger| {
        if let Some(ledger) = ledger {
            ledger.has_stranger |= inputs.into_iter().any(|input| !ledger.has(input));
            ledger.nodes.push(node);
        }
    });
}

/// Adds to a node's gradient. If no ledger is open, `gradient` is handed back.
pub(super) fn add_gradient(node: u64, gradient: Buffer) -> Option<Buffer> {
    OPEN.with_borrow_mut(|ledger| {
        let Some(ledger) = ledger else { return Some(gradient) };
        let sum = match ledger.gradients.remove(&node) {
            Some(sum) => crate::backend::holding(&sum).combine(Operator::Add, sum, &gradient),
            None => gradient,
        };
        ledger.gradients.insert(node, sum);
        None
    })
}

pub(crate) fn take_gradient(node: u64) -> Option<Buffer> {
    OPEN.with_borrow_mut(|ledger| ledger.as_mut()?.gradients.remove(&node))
}
