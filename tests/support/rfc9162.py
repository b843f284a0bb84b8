"""RFC 9162, section 2.1, read literally: slow, recursive, and easy to check against the text.

Every function takes leaf hashes. Nothing here shares code with what it is used to test.
"""

from hashlib import sha256


def leaf_hash(data):
    return sha256(b"\x00" + data).digest()


def node_hash(left, right):
    return sha256(b"\x01" + left + right).digest()


def split(count):
    """The RFC's k: the largest power of two smaller than `count`."""
    k = 1
    while 2 * k < count:
        k *= 2
    return k


def root(leaves):
    """MTH, section 2.1.1."""
    if len(leaves) == 0:
        return sha256(b"").digest()
    if len(leaves) == 1:
        return leaves[0]
    k = split(len(leaves))
    return node_hash(root(leaves[:k]), root(leaves[k:]))


def inclusion_path(index, leaves):
    """PATH, section 2.1.3.1."""
    assert 0 <= index < len(leaves)
    if len(leaves) == 1:
        return []
    k = split(len(leaves))
    if index < k:
        return [*inclusion_path(index, leaves[:k]), root(leaves[k:])]
    return [*inclusion_path(index - k, leaves[k:]), root(leaves[:k])]


def consistency_proof(old_count, leaves):
    """PROOF, section 2.1.4.1. The RFC starts at one leaf; from none, the proof is empty."""
    assert 0 <= old_count <= len(leaves)
    return _subproof(old_count, leaves, True) if old_count else []


def _subproof(m, leaves, is_old_tree):
    if m == len(leaves):
        return [] if is_old_tree else [root(leaves)]
    k = split(len(leaves))
    if m <= k:
        return [*_subproof(m, leaves[:k], is_old_tree), root(leaves[k:])]
    return [*_subproof(m - k, leaves[k:], False), root(leaves[:k])]
