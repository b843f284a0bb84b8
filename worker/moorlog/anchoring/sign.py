"""Pricing and signing as many transactions as the payers can afford."""

from collections.abc import Sequence
from typing import NamedTuple

from moorlog.anchoring.context import Context
from moorlog.anchoring.signers import Signers
from moorlog.chain.errors import RefusedError
from moorlog.chain.gateway import Gateway
from moorlog.chain.packing import SIGNATURE_FEE, Job, Version, pack
from moorlog.chain.program import USER_COMMIT_SIZE
from moorlog.settings import SweepSettings
from moorlog.store import deployment
from moorlog.store.attempts import Attempt
from moorlog.store.batches import Batch

_LOWEST_PRICE_TO_DOUBLE = 1_000


class Outgoing(NamedTuple):
    attempt: Attempt
    batches: list[Batch]
    version: Version


def sign(
    context: Context, signers: Signers, jobs: Sequence[Job[Batch]], min_slot: int
) -> tuple[list[Outgoing], bool]:
    """Returns the signed transactions, and whether any were left out for want of funds."""
    if not jobs:
        return [], False
    with context.engine.begin() as db:
        version: Version = 1 if deployment.may_take_v1(db) else 0
    reserve, rent_each = context.rent(0), context.rent(USER_COMMIT_SIZE)
    bid = going_price(context.gateway, context.settings)
    blockhash = context.gateway.latest_blockhash(min_slot)

    parcels = list(pack(jobs, version, signers.signatures))
    signed = []
    for parcel in parcels:
        carried = [job.tag for job in parcel.jobs]
        raised = _raise(bid, expiries=max(batch.expiries for batch in carried))
        price = min(raised, context.settings.max_priority_fee)
        fee = SIGNATURE_FEE * signers.signatures + parcel.priority_fee(price)
        rent = rent_each * sum(job.opens for job in parcel.jobs)
        if (payer := signers.charge(fee + rent, reserve)) is None:
            continue
        transaction, tags = parcel.sign(
            context.program, signers.authority, payer, blockhash.hash, price
        )
        attempt = Attempt(
            signature=str(transaction.signatures[0]),
            transaction=bytes(transaction),
            last_valid_block_height=blockhash.last_valid_block_height,
            batch_ids=[batch.id if batch else None for batch in tags],
            payer=str(payer.address),
            fee=SIGNATURE_FEE * len(transaction.signatures) + parcel.priority_fee(price),
            rent=rent,
        )
        signed.append(Outgoing(attempt, carried, version))
    return signed, len(signed) < len(parcels)


def _raise(price: int, expiries: int) -> int:
    """An expiry suggests that the last bid was too low, so each one doubles it."""
    return max(price, _LOWEST_PRICE_TO_DOUBLE) << min(expiries, 40) if expiries else price


def going_price(gateway: Gateway, settings: SweepSettings) -> int:
    """A price that would have got into nine in ten of the recent blocks.

    The node gives each block's lowest price, so the median would have missed half of them. It is
    not asked about the payer's account, whose prices are only this deployment's own past bids.
    """
    try:
        lowest = sorted(gateway.lowest_prices())
    except RefusedError:
        lowest = []  # not every provider offers this method
    price = lowest[len(lowest) * 9 // 10] if lowest else 0
    return max(price, settings.min_priority_fee)
