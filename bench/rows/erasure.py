"""What an erasure costs, and what all other work pays for memories that can be erased."""

import random
import secrets
import subprocess
import sys
import time
from statistics import median
from typing import NamedTuple

import click
from msgspec.json import decode, encode
from solders.pubkey import Pubkey

from bench import data
from bench.baselines import release
from bench.client import Request, send_all
from bench.lab import Lab, Stack
from bench.meters import follow
from bench.results import Count, Figure, Findings, Target
from moorlog.anchoring.archive import archive
from moorlog.anchoring.erase import erase as erase_step
from moorlog.dev.environment import inherited_env
from moorlog.memory import erasing, reading
from tests.support.api import Api

_SMALL_LOG = 100
_ERASURES = 9
_WRITES = 1_000
# Prints the milliseconds that a write takes. It uses only what both releases have.
_REMEMBER = """
import json, sys, time
from solders.pubkey import Pubkey
from moorlog.cli.opening import open_vault
from moorlog.memory.writing import remember
from moorlog.settings import VaultSettings

vault, owner = open_vault(VaultSettings.load()), Pubkey.from_string(sys.argv[1])
first, *memories = json.load(sys.stdin)
remember(vault, owner, *first)
began = time.perf_counter()
for memory in memories:
    remember(vault, owner, *memory)
print(1000 * (time.perf_counter() - began) / len(memories))
"""


class _Erased(NamedTuple):
    call_ms: float
    whole_ms: float  # with the sweep's archive and erase steps


def _erase_one(stack: Stack, owner: Pubkey, index: int) -> _Erased:
    (memory,) = reading.read_page(stack.vault, owner, index, 1)
    began = time.perf_counter()
    erasing.erase(stack.vault, owner, [memory.id])
    returned = time.perf_counter()
    archive(stack.context, None)
    erase_step(stack.context, None)
    return _Erased(1000 * (returned - began), 1000 * (time.perf_counter() - began))


def erase(lab: Lab) -> Findings:
    sizes, (owner,), draw = (lab.scale.leaves // 10, _SMALL_LOG), data.owners(1), random.Random(1)
    repeats = lab.scale.close_repeats
    with lab.stack() as one, lab.stack() as other:
        sides = []
        for stack, size in zip((one, other), sizes, strict=True):
            data.grow(stack, {owner: size})
            stack.anchor()
            stack.rest()
            sides.append((stack, draw.sample(range(size), repeats * _ERASURES)))
        rounds = [
            [
                [_erase_one(stack, owner, due.pop()) for stack, due in sides]
                for _ in range(_ERASURES)
            ]
            for _ in range(repeats)
        ]
        undone = sum(stack.value("SELECT count(*) FROM erasure_orders") for stack, _ in sides)
    for part, (key, until) in enumerate(
        [("call", "the call returns"), ("whole", "it is archived")]
    ):
        ours, theirs = (
            [median(pair[side][part] for pair in each) for each in rounds] for side in (0, 1)
        )
        work = f"erase 1 memory from a log of {sizes[0]:,}, until {until}"
        beside = f"from a log of {_SMALL_LOG}"
        yield Figure(f"erase.{key}", work, "ms", ours, beside, theirs, Target("within", 2))
    yield Count("erasures that one sweep did not finish", undone, 0)


def _remember_ms(stack: Stack, owner: Pubkey) -> float:
    stack.rest()
    memories = encode([data.memory() for _ in range(_WRITES)])
    command = [sys.executable, "-P", "-c", _REMEMBER, str(owner)]
    return float(subprocess.check_output(command, input=memories, env=inherited_env() | stack.env))


def overhead(lab: Lab) -> Findings:
    if not release.is_in_history():
        click.echo(f"Skipped: this shallow clone lacks {release.NAME}.", err=True)
        return
    size, (reader, writer) = lab.scale.leaves // 50, data.owners(2)
    file = data.write_file(lab.folder() / "log.jsonl", [reader] * size)
    question = encode({"query": "words that no memory has", "mode": "substring"})
    with lab.stack() as stack, release.released_api(lab, [reader]) as released:
        url, token, _ = Api(stack).ready().caller(reader)
        sides = [(stack, url, token), (released.stack, released.url, released.api_keys[0])]
        for deployment, _, _ in sides:
            deployment.spawn("import", file).finish()
        writes: list[list[float]] = [[], []]
        recalls: list[list[float]] = [[], []]
        for _ in range(lab.scale.close_repeats):
            for side, (deployment, at, key) in enumerate(sides):
                writes[side].append(_remember_ms(deployment, writer))
                _, elapsed = send_all(at, iter([Request("/v1/recall", key, question)]), 1)
                recalls[side].append(1000 * elapsed)
    for key, work, (ours, theirs) in (
        ("remember", "`remember`, in process, with a key for each memory", writes),
        ("recall", f"a recall that decrypts all of a log of {size:,}", recalls),
    ):
        yield Figure(
            f"overhead.{key}", work, "ms", ours, release.NAME, theirs, Target("within", 1.25)
        )


def _rotate(lab: Lab, size: int) -> tuple[float, float, int]:
    """Half of the memories are in one log, and the rest in logs of ten."""
    long, *short = data.owners(1 + size // 20)
    with lab.stack() as stack:
        data.grow(stack, {long: size // 2} | dict.fromkeys(short, 10))
        while archive(stack.context, None):
            pass
        stack.rest()
        keys = {
            "MOORLOG_PREVIOUS_MASTER_KEY": stack.env["MOORLOG_MASTER_KEY"],
            "MOORLOG_MASTER_KEY": secrets.token_hex(32),
        }
        elapsed, peak = follow(command := stack.spawn("rotate", "master-key", "--json", env=keys))
        return elapsed, peak, size - decode(command.output().splitlines()[-1])["memories"]


def rotate(lab: Lab) -> Findings:
    size = lab.scale.leaves // 4
    (elapsed, peak, missed), (_, tenth, _) = _rotate(lab, size), _rotate(lab, size // 10)
    work = f"`rotate master-key`, {size:,} memories"
    yield Figure("rotate", work, "s", [elapsed])
    flat = Target("within", 1.5)
    yield Figure(
        "rotate.memory", f"peak memory of {work}", "MB", [peak], "at a tenth", [tenth], flat
    )
    yield Count("memories whose keys a rotation did not wrap anew", missed, 0)
