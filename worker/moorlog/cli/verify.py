"""`moorlog verify`"""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, BinaryIO

import click
import msgspec
from pydantic.alias_generators import to_camel
from solders.pubkey import Pubkey

from moorlog.chain.gateway import Gateway
from moorlog.chain.keys import parse_pubkey
from moorlog.chain.program import Program
from moorlog.cli.chain_options import chain_options
from moorlog.cli.owners import owner_options
from moorlog.cli.terminal import json_option, print_json
from moorlog.client.http import parse_url
from moorlog.client.ledger_source import LedgerSource
from moorlog.client.verifier import verify_bundle
from moorlog.errors import InputError
from moorlog.proof.bundle import MAX_BUNDLE_BYTES, Bundle, VerificationError
from moorlog.proof.evidence import MAX_EVIDENCE_BYTES, Evidence
from moorlog.protocol.fields import write_time
from moorlog.protocol.log_file import LogHeader
from moorlog.settings import ChainSettings
from moorlog.witness.changes import Change, Changes
from moorlog.witness.confirming import confirm
from moorlog.witness.whole_log import parse_line, verify_whole_log

_NOT_CURRENT = (
    "A bundle can't show that the memory is still current: a later one may have superseded or "
    "erased it. The whole log, from `moorlog export --proofs`, can."
)


@click.command()
@click.argument("file", type=click.File("rb"))
@chain_options
@owner_options("Whose log it must be in.  [default: the file's owner]")
@click.option(
    "--ledger-url",
    metavar="URL",
    help="In a shared registry: a witness or the operator's API, to link the file to today's tip.",
)
@json_option
def verify(
    file: BinaryIO,
    settings: ChainSettings,
    owner: Pubkey | None,
    ledger_url: str | None,
    as_json: bool,
) -> None:
    """Check FILE (- for standard input), with nothing but an RPC node.

    FILE is a proof bundle, a whole log from `export --proofs`, or a witness's evidence. The answer
    is verified (for evidence, confirmed), false, pending or unknown. Only the first exits 0.
    """
    proof = _read(file)
    with ExitStack() as cleanup:
        source = None
        if ledger_url is not None:
            parse_url(ledger_url, "--ledger-url")
            source = cleanup.enter_context(LedgerSource(ledger_url))
        gateway = cleanup.enter_context(Gateway.of(settings))
        check = _Check(gateway, settings.program, source, as_json)
        try:
            if isinstance(proof, Evidence):
                if owner:
                    raise click.UsageError("evidence names a tag, and can't be held to an owner")
                return check.evidence(proof)
            owner = owner or parse_pubkey(proof.owner, "the file's owner")
            if isinstance(proof, Bundle):
                return check.bundle(proof, owner)
            return check.whole_log(proof, _lines(file), owner)
        except VerificationError as error:
            if as_json:
                print_json({"verdict": error.verdict, "step": error.step, "reason": error.reason})
            else:
                click.echo(error)
            raise SystemExit(1) from None


@dataclass
class _Check:
    gateway: Gateway
    program: Program
    source: LedgerSource | None
    as_json: bool

    def bundle(self, bundle: Bundle, owner: Pubkey) -> None:
        verified = verify_bundle(bundle, self.gateway, self.program, owner, source=self.source)
        if self.as_json:
            return print_json(_report("verified", verified) | {"note": _NOT_CURRENT})
        click.echo(f"verified: memory {verified.leaf_index} in the log of {verified.owner}")
        click.echo(f"It existed by {_time(verified.existed_by)}, on the chain's word.")
        click.echo(_NOT_CURRENT)
        return _say_caveats(verified.unchecked, verified.upgrade_authority)

    def evidence(self, evidence: Evidence) -> None:
        confirmed = confirm(evidence, self.gateway, self.program, self.source)
        if self.as_json:
            return print_json(_report("confirmed", confirmed))
        click.echo(f"confirmed: {confirmed.charge}")
        click.echo(f"The ledger held this by {_time(confirmed.existed_by)}, on the chain's word.")
        return _say_caveats(confirmed.unchecked, None)

    def whole_log(self, header: LogHeader, lines: Iterable[bytes], owner: Pubkey) -> None:
        with Changes() as changes:
            log = verify_whole_log(
                header, lines, changes, self.gateway, self.program, owner, self.source
            )
            lists = {"superseded": changes.superseded, "erased": changes.erased}
            if self.as_json:
                return _print_with_lists(_report("verified", log), lists, log.anchored_count)
            when = _time(log.complete_at) if log.complete_at else "the export"
            scope = "" if log.current else f" as of {when}"
            click.echo(f"verified: the whole log of {log.owner}{scope}, {log.anchored_count} long")
            click.echo(f"It existed by {_time(log.existed_by)}, on the chain's word.")
            if not log.current:
                click.echo("The ledger has moved on, so the log may have too: --ledger-url tells.")
            if log.pending_count:
                click.echo(f"Not anchored yet, so not checked: the last {log.pending_count}.")
            for what, listed in lists.items():
                for each in listed:
                    pending = ", which is not anchored yet" * (each.by_index >= log.anchored_count)
                    click.echo(
                        f"memory {each.leaf_index} ({each.id}) is {what} by "
                        f"memory {each.by_index} ({each.by}){pending}"
                    )
            return _say_caveats(log.unchecked, log.upgrade_authority)


def _report(verdict: str, result: Any) -> dict[str, Any]:
    return {"verdict": verdict} | {to_camel(name): it for name, it in asdict(result).items()}


def _print_with_lists(report: object, lists: dict[str, Any], anchored_count: int) -> None:
    """Written piece by piece, since a list may not fit in memory."""

    def shown(change: Change) -> bytes:
        members = {to_camel(name): it for name, it in msgspec.structs.asdict(change).items()}
        return msgspec.json.encode(members | {"anchored": change.by_index < anchored_count})

    click.echo(msgspec.json.encode(report)[:-1], nl=False)
    for name, listed in lists.items():
        click.echo(f',"{name}":['.encode(), nl=False)
        for number, change in enumerate(listed):
            click.echo(b"," * (number > 0) + shown(change), nl=False)
        click.echo(b"]", nl=False)
    click.echo(b"}")


def _say_caveats(unchecked: Iterable[str], upgrade_authority: str | None) -> None:
    if unchecked:
        click.echo(f"Could not be checked, and not relied on: {', '.join(unchecked)}.")
    if upgrade_authority:
        click.echo(f"Note: {upgrade_authority} can still upgrade the program.")


def _time(moment: datetime) -> str:
    return write_time("the time", moment)


def _read(file: BinaryIO) -> Bundle | Evidence | LogHeader:
    """Of a whole log, only the first line is read."""
    data = file.readline(MAX_BUNDLE_BYTES + 1)
    if "proofs" in (members := _members(data)):
        return parse_line(LogHeader, data, 1)
    if "leafIndex" in members:
        raise InputError("this export holds no proof: make it with `moorlog export --proofs`")
    data += file.read(MAX_BUNDLE_BYTES + 1 - len(data))
    if not data.removeprefix(BOM_UTF8).strip():
        raise InputError("the file is empty")
    if b'"proofs"' in data[:32]:
        raise InputError("a whole log must be as it was exported: one JSON object on each line")
    limit = MAX_EVIDENCE_BYTES if b'"evidence"' in data[:32] else MAX_BUNDLE_BYTES
    data += file.read(limit + 1 - len(data)) if len(data) > MAX_BUNDLE_BYTES else b""
    if len(data) > limit:
        raise InputError(f"not a proof bundle: it is over {limit:,} bytes")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8; save it as UTF-8") from None
    return (Evidence if "evidence" in _members(data) else Bundle).from_json(text)


def _members(data: bytes) -> Iterable[str]:
    """The names in a JSON object; none for anything else."""
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return msgspec.json.decode(data.removeprefix(BOM_UTF8), type=dict[str, msgspec.Raw])
    return ()


def _lines(file: BinaryIO) -> Iterator[bytes]:
    while line := file.readline(MAX_BUNDLE_BYTES + 1):
        if len(line) > MAX_BUNDLE_BYTES:
            raise InputError(f"a line of the file is over {MAX_BUNDLE_BYTES:,} bytes")
        yield line
