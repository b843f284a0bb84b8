"""The commitment program as seen from outside: its addresses, accounts and instructions."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Self

import msgspec
from solders.instruction import AccountMeta, Instruction
from solders.pubkey import Pubkey
from solders.system_program import ID as SYSTEM_PROGRAM

from moorlog.proof.tree import split_hashes


def _discriminator(name: str) -> bytes:
    return sha256(name.encode()).digest()[:8]


_CREATE_REGISTRY = _discriminator("global:create_registry")
_CREATE_SHARED_REGISTRY = _discriminator("global:create_shared_registry")
_SET_AUTHORITY = _discriminator("global:set_authority")
_SET_ADMIN = _discriminator("global:set_admin")
_OPEN = _discriminator("global:open")
_COMMIT = _discriminator("global:commit")
REGISTRY_DISCRIMINATOR = _discriminator("account:Registry")
USER_COMMIT_DISCRIMINATOR = _discriminator("account:UserCommit")

_REGISTRY_LAYOUT = struct.Struct("<8s32s32sB")
_USER_COMMIT_LAYOUT = struct.Struct("<8s32s32s32sQQqB")
_COMMIT_HEAD = struct.Struct("<8sQQ32sI")
USER_COMMIT_SIZE = _USER_COMMIT_LAYOUT.size


@dataclass(frozen=True, slots=True)
class Registry:
    admin: Pubkey
    authority: Pubkey

    @classmethod
    def decode(cls, data: bytes) -> Self | None:
        if len(data) != _REGISTRY_LAYOUT.size or not data.startswith(REGISTRY_DISCRIMINATOR):
            return None
        _, admin, authority, _ = _REGISTRY_LAYOUT.unpack(data)
        return cls(Pubkey(admin), Pubkey(authority))


class UserCommit(msgspec.Struct, frozen=True, gc=False):
    """A log's tip, as the chain holds it."""

    registry: Pubkey
    owner: Pubkey
    merkle_root: bytes
    memory_count: int
    slot: int
    unix_time: int

    @classmethod
    def decode(cls, data: bytes) -> Self | None:
        if len(data) != USER_COMMIT_SIZE or not data.startswith(USER_COMMIT_DISCRIMINATOR):
            return None
        _, registry, owner, root, count, slot, unix_time, _ = _USER_COMMIT_LAYOUT.unpack(data)
        return cls(Pubkey(registry), Pubkey(owner), root, count, slot, unix_time)


@dataclass(frozen=True, slots=True)
class Commit:
    """The arguments of a `commit` instruction."""

    old_count: int
    new_count: int
    new_root: bytes
    proof: Sequence[bytes]

    def encode(self) -> bytes:
        head = _COMMIT_HEAD.pack(
            _COMMIT, self.old_count, self.new_count, self.new_root, len(self.proof)
        )
        return head + b"".join(self.proof)

    @classmethod
    def decode(cls, data: bytes) -> Self | None:
        if len(data) < _COMMIT_HEAD.size or not data.startswith(_COMMIT):
            return None
        _, old_count, new_count, new_root, length = _COMMIT_HEAD.unpack_from(data)
        proof = split_hashes(data[_COMMIT_HEAD.size :][: 32 * length])
        return cls(old_count, new_count, new_root, proof)


@dataclass(frozen=True)
class Program:
    """One registry of one deployment of the program."""

    id: Pubkey
    registry: Pubkey

    @classmethod
    def created_by(cls, program_id: Pubkey, creator: Pubkey) -> Self:
        registry, _ = Pubkey.find_program_address([b"registry", bytes(creator)], program_id)
        return cls(program_id, registry)

    @cached_property
    def _commit_seeds(self) -> list[bytes]:
        return [b"commit", bytes(self.registry)]

    def find_address(self, owner: Pubkey) -> tuple[Pubkey, int]:
        """The address of the owner's `UserCommit`, and its bump."""
        return Pubkey.find_program_address([*self._commit_seeds, bytes(owner)], self.id)

    def address(self, owner: Pubkey) -> Pubkey:
        return self.find_address(owner)[0]

    @cached_property
    def ledger(self) -> Pubkey:
        """The address of the ledger's `UserCommit`. Only a shared registry has an account there."""
        return Pubkey.find_program_address([b"ledger", bytes(self.registry)], self.id)[0]

    def create_registry(self, creator: Pubkey, authority: Pubkey) -> Instruction:
        accounts = [
            AccountMeta(self.registry, is_signer=False, is_writable=True),
            AccountMeta(creator, is_signer=True, is_writable=True),
            AccountMeta(SYSTEM_PROGRAM, is_signer=False, is_writable=False),
        ]
        return Instruction(self.id, _CREATE_REGISTRY + bytes(authority), accounts)

    def create_shared_registry(self, creator: Pubkey, authority: Pubkey) -> Instruction:
        registry, *others = self.create_registry(creator, authority).accounts
        accounts = [registry, AccountMeta(self.ledger, is_signer=False, is_writable=True), *others]
        return Instruction(self.id, _CREATE_SHARED_REGISTRY + bytes(authority), accounts)

    def set_authority(self, admin: Pubkey, authority: Pubkey) -> Instruction:
        return Instruction(self.id, _SET_AUTHORITY + bytes(authority), self._administer(admin))

    def set_admin(self, admin: Pubkey, new_admin: Pubkey) -> Instruction:
        return Instruction(self.id, _SET_ADMIN, self._administer(admin, new_admin))

    def open(self, authority: Pubkey, payer: Pubkey, owner: Pubkey) -> Instruction:
        accounts = [
            *self._write(authority, self.address(owner)),
            AccountMeta(payer, is_signer=True, is_writable=True),
            AccountMeta(SYSTEM_PROGRAM, is_signer=False, is_writable=False),
        ]
        return Instruction(self.id, _OPEN + bytes(owner), accounts)

    def commit(self, authority: Pubkey, address: Pubkey, commit: Commit) -> Instruction:
        return Instruction(self.id, commit.encode(), self._write(authority, address))

    def _administer(self, *signers: Pubkey) -> list[AccountMeta]:
        return [
            AccountMeta(self.registry, is_signer=False, is_writable=True),
            *(AccountMeta(signer, is_signer=True, is_writable=False) for signer in signers),
        ]

    def _write(self, authority: Pubkey, address: Pubkey) -> list[AccountMeta]:
        return [
            AccountMeta(self.registry, is_signer=False, is_writable=False),
            AccountMeta(authority, is_signer=True, is_writable=False),
            AccountMeta(address, is_signer=False, is_writable=True),
        ]
