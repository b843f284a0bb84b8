"""RPC methods that no validator has, for tests. `advance_slots` answers `local_advanceSlots`."""

from solders.account import Account
from solders.pubkey import Pubkey

from moorlog.dev.chain.node import Activity, Node
from moorlog.dev.chain.params import Unsigned
from moorlog.dev.chain.runtime import program_data_address, with_lamports

_UPGRADE_AUTHORITY = slice(12, 45)  # an Option<Pubkey>, after the account's kind and a slot


class Controls:
    def __init__(self, node: Node) -> None:
        self._node = node

    def activity(self) -> Activity:
        return self._node.activity

    def advance_slots(self, slots: Unsigned) -> int:
        self._node.advance(slots)
        return self._node.slot

    def pause_slots(self) -> None:
        self._node.paused = True

    def resume_slots(self) -> None:
        self._node.paused = False

    def hold_finality(self) -> None:
        self._node.finality_held = True

    def release_finality(self) -> None:
        self._node.finality_held = False

    def fork(self) -> list[str]:
        """Undo every transaction that is not finalized, and name them. They can be sent again."""
        return [str(signature) for signature in self._node.ledger.fork()]

    def set_lamports(self, address: Pubkey, lamports: Unsigned) -> None:
        self._node.ledger.overwrite(address, with_lamports(self._finalized(address), lamports))

    def set_upgrade_authority(self, authority: Pubkey | None) -> None:
        address = program_data_address(self._finalized(self._node.program_id))
        old = self._finalized(address)
        data = bytearray(old.data)
        data[_UPGRADE_AUTHORITY] = b"\x01" + bytes(authority) if authority else bytes(33)
        self._node.ledger.overwrite(address, Account(old.lamports, bytes(data), old.owner))

    def _finalized(self, address: Pubkey) -> Account:
        return self._node.account(address, self._node.slot_at("finalized"))
