"""The ledger's map cut into tiles, so that a path or a change reads O(log n) of it.

A tile is four levels of the trie, and is named by the hex digits that lead to it. It stores only
its 16 lowest subtrees. Each of those is a slot: empty, one checkpoint, or the hash of a tile below.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

import msgspec

from moorlog.errors import DamageError
from moorlog.proof.ledger import CHECKPOINT_SIZE, TAG, hash_entry
from moorlog.proof.ledger_map import EMPTY_HASH, MapPath, hash_fork
from moorlog.proof.tree import HASH_SIZE

_HEIGHT = 4
_WIDTH = 1 << _HEIGHT
_BLANK: Sequence[bytes] = (b"",) * _WIDTH
# A tile's nodes are numbered as in a heap: 1 is its top, and the halves of n are 2n and 2n + 1.
_SLOTS = {f"{slot:x}": _WIDTH + slot for slot in range(_WIDTH)}
_ABOVE = {digit: [at >> up for up in range(1, _HEIGHT + 1)] for digit, at in _SLOTS.items()}
_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(list[bytes]).decode

# Given the names of tiles, returns those that are stored.
ReadTiles = Callable[[Sequence[str]], Mapping[str, bytes]]


class _Tile:
    """It keeps the nodes above its slots, so that a change rehashes only the way up from it."""

    def __init__(self, slots: Sequence[bytes] = _BLANK) -> None:
        self.nodes = [*_BLANK, *slots]
        self._stale = set(range(1, _WIDTH))

    def __getitem__(self, digit: str) -> bytes:
        return self.nodes[_SLOTS[digit]]

    def __setitem__(self, digit: str, slot: bytes) -> None:
        self.nodes[_SLOTS[digit]] = slot
        self._stale.update(_ABOVE[digit])

    def hash(self) -> bytes:
        nodes, stale, self._stale = self.nodes, self._stale, set()
        for at in sorted(stale, reverse=True):
            nodes[at] = _join(nodes[2 * at], nodes[2 * at + 1])
        return _hash(nodes[1])


class MapPart:
    """The tiles on the way to some tags, each checked against the map's root."""

    def __init__(self, root: bytes, tags: Iterable[bytes], read: ReadTiles) -> None:
        self._tiles: dict[str, _Tile] = {}
        self._changed: set[str] = set()
        wanted, ways, depth = {"": root}, [tag.hex() for tag in tags], 0
        while wanted:
            self._tiles |= _load(wanted, read)
            wanted, deeper = {}, []
            for way in ways:
                if len(slot := self._tiles[way[:depth]][way[depth]]) == HASH_SIZE:
                    wanted[way[: depth + 1]] = slot
                    deeper.append(way)
            ways, depth = deeper, depth + 1

    def get(self, tag: bytes) -> bytes | None:
        """The tag's newest checkpoint."""
        way = tag.hex()
        name = self._last_tile(way)
        slot = self._tiles[name][way[len(name)]]
        return slot if slot[TAG] == tag else None

    def path(self, tag: bytes) -> MapPath:
        way, siblings = tag.hex(), list[bytes]()
        for depth, digit in enumerate(way):
            nodes = self._tiles[way[:depth]].nodes
            for up in reversed(range(_HEIGHT)):
                at = _SLOTS[digit] >> up
                if len(above := nodes[at >> 1]) != HASH_SIZE:
                    return MapPath(siblings, above or None)
                siblings.append(_hash(nodes[at ^ 1]))
            if len(node := nodes[at]) != HASH_SIZE:
                break
        return MapPath(siblings, node or None)

    def put(self, checkpoint: bytes) -> None:
        way = checkpoint[TAG].hex()
        name = self._last_tile(way)
        other = self._tiles[name][way[len(name)]]
        if other and (other_way := other[TAG].hex()) != way:
            while way[len(name)] == other_way[len(name)]:  # both move down until they part
                name += way[len(name)]
                self._tiles[name] = _Tile()
            self._tiles[name][other_way[len(name)]] = other
        self._tiles[name][way[len(name)]] = checkpoint
        self._changed.add(name)

    def finish(self) -> tuple[bytes, dict[str, bytes]]:
        """Hash what was put. Returns the new root, and the tiles to store."""
        names = self._changed
        for depth in range(max(map(len, names), default=0), 0, -1):
            for name in [each for each in names if len(each) == depth]:
                self._tiles[name[:-1]][name[-1]] = self._tiles[name].hash()
                names.add(name[:-1])
        changed = {name: _encode(self._tiles[name].nodes[_WIDTH:]) for name in sorted(names)}
        return self._tiles[""].hash(), changed

    def _last_tile(self, way: str) -> str:
        depth = 1
        while way[:depth] in self._tiles:
            depth += 1
        return way[: depth - 1]


def check_all(root: bytes, read: ReadTiles, at_once: int = 1_000) -> None:
    """Raises unless every tile of the map with this root is stored. Its memory is bounded."""
    waiting = [("", root)]
    while waiting:
        wanted, waiting[-at_once:] = dict(waiting[-at_once:]), []
        for name, tile in _load(wanted, read).items():
            waiting += [(name + it, tile[it]) for it in _SLOTS if len(tile[it]) == HASH_SIZE]


def _load(hashes: Mapping[str, bytes], read: ReadTiles) -> dict[str, _Tile]:
    stored, tiles = read(list(hashes)), {}
    for name, wanted in hashes.items():
        try:
            slots = _decode(stored[name]) if name in stored else _BLANK
        except msgspec.DecodeError:
            slots = []
        if len(slots) != _WIDTH or (tile := _Tile(slots)).hash() != wanted:
            raise DamageError(f"the map's tile {name or 'at the top'} is missing or has changed")
        tiles[name] = tile
    return tiles


def _join(left: bytes, right: bytes) -> bytes:
    size = len(left) + len(right)
    if size == 2 * HASH_SIZE:
        return hash_fork(left, right)
    if size == 0 or size == CHECKPOINT_SIZE:  # a lone checkpoint rises
        return left or right
    return hash_fork(_hash(left), _hash(right))


def _hash(slot: bytes) -> bytes:
    return hash_entry(slot) if len(slot) > HASH_SIZE else slot or EMPTY_HASH
