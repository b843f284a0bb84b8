//! Merkle trees of RFC 9162, with SHA-256.

use solana_sha256_hasher::hash;

use crate::errors::CommitmentError::{self, InconsistentRoots, WrongProofLength};

pub type Hash = [u8; 32];

/// The root of a log with no leaves (section 2.1.1).
pub fn empty_root() -> Hash {
    hash(&[]).to_bytes()
}

/// Checks that the new tree begins with the old one (section 2.1.4.2), given
/// `old_count < new_count`. Costs at most two hashes for each level of the new tree.
pub fn check_consistency(
    old_count: u64,
    old_root: &Hash,
    new_count: u64,
    new_root: &Hash,
    proof: &[Hash],
) -> Result<(), CommitmentError> {
    if old_count == 0 {
        // Every log begins with the empty one.
        return proof.is_empty().then_some(()).ok_or(WrongProofLength);
    }

    // Both roots are rebuilt upwards from the largest complete subtree that ends the old tree.
    // Where that is the whole old tree, the proof leaves it out.
    let (start, siblings) = if old_count.is_power_of_two() {
        (old_root, proof)
    } else {
        proof.split_first().ok_or(WrongProofLength)?
    };
    let mut siblings = siblings.iter();
    let (mut old_hash, mut new_hash) = (*start, *start);
    let mut node = Node::new();

    // At each level: the index of the node in hand, and that of the new tree's last node.
    let level = old_count.trailing_zeros();
    let mut index = (old_count - 1) >> level;
    let mut last = (new_count - 1) >> level;
    while last > 0 {
        if index % 2 == 1 {
            node.left(siblings.next().ok_or(WrongProofLength)?);
            old_hash = node.right(&old_hash).hash();
            new_hash = node.right(&new_hash).hash();
        } else if index < last {
            node.right(siblings.next().ok_or(WrongProofLength)?);
            new_hash = node.left(&new_hash).hash();
        }
        index /= 2;
        last /= 2;
    }

    if siblings.next().is_some() {
        return Err(WrongProofLength);
    }
    if old_hash != *old_root || new_hash != *new_root {
        return Err(InconsistentRoots);
    }
    Ok(())
}

/// What an inner node hashes: `0x01 ‖ left ‖ right`. The syscall charges for each slice that it
/// is given, so refilling one buffer costs fewer compute units than passing three.
struct Node([u8; 65]);

impl Node {
    fn new() -> Self {
        Self([0x01; 65])
    }

    fn left(&mut self, child: &Hash) -> &mut Self {
        self.0[1..33].copy_from_slice(child);
        self
    }

    fn right(&mut self, child: &Hash) -> &mut Self {
        self.0[33..].copy_from_slice(child);
        self
    }

    fn hash(&self) -> Hash {
        hash(&self.0).to_bytes()
    }
}
