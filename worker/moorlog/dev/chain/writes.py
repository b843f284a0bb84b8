"""RPC methods that run transactions. `send_transaction` answers `sendTransaction`."""

import secrets

from solders.compute_budget import set_compute_unit_limit
from solders.message import MessageV0
from solders.pubkey import Pubkey
from solders.system_program import transfer
from solders.transaction import VersionedTransaction

from moorlog.dev.chain import errors, params, wire
from moorlog.dev.chain.errors import RpcError
from moorlog.dev.chain.node import Node
from moorlog.dev.chain.reads import blockhash_view, in_context, slot_for
from moorlog.dev.chain.views import Json, account_view, simulation_view


class Writes:
    def __init__(self, node: Node) -> None:
        self._node = node

    def send_transaction(self, text: str, config: params.SendConfig) -> str:
        transaction = self._parse(text, config.encoding)
        commitment = "processed" if config.skip_preflight else config.preflight_commitment
        slot = slot_for(self._node, params.Config(commitment, config.min_context_slot))
        if config.skip_preflight:
            if all(transaction.verify_with_results()):
                self._node.send(transaction, preflight_slot=None)
        else:
            _verify(transaction)
            failure = self._node.send(transaction, preflight_slot=slot)
            if failure and failure.error:
                message = f"Transaction simulation failed: {errors.describe(failure.error)}"
                raise RpcError(errors.PREFLIGHT_FAILURE, message, simulation_view(failure))
        return str(transaction.signatures[0])

    def simulate_transaction(self, text: str, config: params.SimulateConfig) -> Json:
        transaction = self._parse(text, config.encoding)
        slot = slot_for(self._node, config)
        replace = config.replace_recent_blockhash
        if config.sig_verify:
            if replace:
                message = "sigVerify may not be used with replaceRecentBlockhash"
                raise RpcError(errors.INVALID_PARAMS, message)
            _verify(transaction)
        outcome = self._node.simulate(transaction, slot, check_blockhash=not replace)
        view = simulation_view(outcome)
        if replace:
            view["replacementBlockhash"] = blockhash_view(self._node, slot)
        if config.accounts:
            shape = params.MultipleAccountsConfig()
            after = (
                outcome.writes.get(address) or self._node.account(address, slot)
                for address in config.accounts.addresses
            )
            view["accounts"] = [None if outcome.error else account_view(a, shape) for a in after]
        return in_context(slot, view)

    def request_airdrop(self, address: Pubkey, lamports: params.Unsigned, _: params.Config) -> str:
        faucet = self._node.faucet
        instructions = [
            # An arbitrary limit, so that two equal requests in a slot are two transactions.
            set_compute_unit_limit(1_000 + secrets.randbits(31)),
            transfer({"from_pubkey": faucet.pubkey(), "to_pubkey": address, "lamports": lamports}),
        ]
        blockhash = self._node.blockhash(self._node.slot)
        message = MessageV0.try_compile(faucet.pubkey(), instructions, [], blockhash)
        transaction = VersionedTransaction(message, [faucet])
        self._node.send(transaction, preflight_slot=None)
        return str(transaction.signatures[0])

    def _parse(self, text: str, encoding: wire.BinaryEncoding) -> VersionedTransaction:
        knows_v1 = self._node.options.v1 != "unknown"
        return wire.parse_transaction(wire.decode(text, encoding), knows_v1=knows_v1)


def _verify(transaction: VersionedTransaction) -> None:
    if not all(transaction.verify_with_results()):
        raise RpcError(errors.SIGNATURE_FAILURE, "Transaction signature verification failure")
