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
from moorlog.dev.chain.reads import in_context, slot_for
from moorlog.dev.chain.views import Json, simulation_view


class Writes:
    def __init__(self, node: Node) -> None:
        self._node = node

    def send_transaction(self, text: str, config: params.SendConfig) -> str:
        transaction = self._parse(text, config.encoding)
        commitment = "processed" if config.skip_preflight else config.preflight_commitment
        slot = slot_for(self._node, params.Config(commitment, config.min_context_slot))
        if all(transaction.verify_with_results()):
            failure = self._node.send(transaction, None if config.skip_preflight else slot)
            if failure and failure.error:
                message = f"Transaction simulation failed: {errors.describe(failure.error)}"
                raise RpcError(errors.PREFLIGHT_FAILURE, message, simulation_view(failure))
        elif not config.skip_preflight:
            raise RpcError(errors.SIGNATURE_FAILURE, "Transaction signature verification failure")
        return str(transaction.signatures[0])

    def simulate_transaction(self, text: str, config: params.SimulateConfig) -> Json:
        transaction = self._parse(text, config.encoding)
        if config.sig_verify or config.replace_recent_blockhash or config.accounts:
            message = "the local chain has no sigVerify, replaceRecentBlockhash or accounts"
            raise RpcError(errors.INVALID_PARAMS, message)
        slot = slot_for(self._node, config)
        return in_context(slot, simulation_view(self._node.simulate(transaction, slot)))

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
