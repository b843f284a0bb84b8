"""`moorlog.chain.program` is written by hand. Here it is held to the IDL, which is generated."""

from dataclasses import asdict

import pytest
from solders.keypair import Keypair
from solders.pubkey import Pubkey

from moorlog.chain.program import Commit, Program, Registry, UserCommit
from tests.support.program import IDL, PROGRAM_ID, leaves

NAMES = "creator", "admin", "new_admin", "authority", "payer", "owner"
KEYS = {name: Keypair().pubkey() for name in NAMES}
PROGRAM = Program.created_by(PROGRAM_ID, KEYS["creator"])
COMMIT = Commit(3, 2**63 + 5, leaves(1, "root")[0], leaves(3))
VALUES = {
    **KEYS,
    **asdict(COMMIT),
    "registry": PROGRAM.registry,
    "user_commit": PROGRAM.address(KEYS["owner"]),
    "merkle_root": COMMIT.new_root,
    "memory_count": 2**63 + 7,
    "slot": 2**63 + 11,
    "unix_time": -13,
    "bump": 251,
}
INSTRUCTIONS = {
    "commit": PROGRAM.commit(KEYS["authority"], VALUES["user_commit"], COMMIT),
    "create_registry": PROGRAM.create_registry(KEYS["creator"], KEYS["authority"]),
    "create_shared_registry": PROGRAM.create_shared_registry(KEYS["creator"], KEYS["authority"]),
    "open": PROGRAM.open(KEYS["authority"], KEYS["payer"], KEYS["owner"]),
    "set_admin": PROGRAM.set_admin(KEYS["admin"], KEYS["new_admin"]),
    "set_authority": PROGRAM.set_authority(KEYS["admin"], KEYS["authority"]),
}


def named(section, name):
    return next(item for item in IDL[section] if item["name"] == name)


def borsh(kind, value):
    match kind:
        case "pubkey" | {"array": ["u8", 32]}:
            return bytes(value)
        case "u8" | "u64" | "i64":
            return value.to_bytes(int(kind[1:]) // 8, "little", signed=kind[0] == "i")
        case {"vec": item}:
            return len(value).to_bytes(4, "little") + b"".join(borsh(item, each) for each in value)


def encode(item, fields):
    encoded = (borsh(field["type"], VALUES[field["name"]]) for field in fields)
    return bytes(item["discriminator"]) + b"".join(encoded)


def address_of(account):
    if "address" in account:
        return Pubkey.from_string(account["address"])
    if "pda" in account:
        seeds = [
            bytes(seed.get("value") or VALUES[seed["path"]]) for seed in account["pda"]["seeds"]
        ]
        return Pubkey.find_program_address(seeds, PROGRAM_ID)[0]
    return VALUES[account["name"]]


def test_there_is_no_other_instruction_that_could_close_or_reset_an_account():
    assert {item["name"] for item in IDL["instructions"]} == set(INSTRUCTIONS)


@pytest.mark.parametrize("name", INSTRUCTIONS)
def test_an_instruction_has_the_idls_data_and_accounts(name):
    described, built = named("instructions", name), INSTRUCTIONS[name]

    assert built.data == encode(described, described["args"])
    assert [(meta.pubkey, meta.is_signer, meta.is_writable) for meta in built.accounts] == [
        (address_of(account), account.get("signer", False), account.get("writable", False))
        for account in described["accounts"]
    ]


@pytest.mark.parametrize("account", [Registry, UserCommit])
def test_an_account_has_the_idls_layout(account):
    fields = named("types", account.__name__)["type"]["fields"]

    decoded = account.decode(encode(named("accounts", account.__name__), fields))

    names = [field["name"] for field in fields if field["name"] != "bump"]
    assert decoded == account(**{name: VALUES[name] for name in names})


def test_error_codes_keep_their_meaning():
    assert {error["code"]: error["name"] for error in IDL["errors"]} == {
        6000: "NotAdmin",
        6001: "NotAuthority",
        6002: "WrongRegistry",
        6003: "WrongOldCount",
        6004: "CountNotGreater",
        6005: "WrongProofLength",
        6006: "InconsistentRoots",
    }
