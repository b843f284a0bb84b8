"""A local chain whose slots move only when a test says so, and transactions to send to it."""

from base64 import b64encode
from contextlib import closing, contextmanager

import pytest
from solders.hash import Hash
from solders.keypair import Keypair
from solders.message import Message, MessageV0, MessageV1, TransactionConfig
from solders.system_program import transfer
from solders.transaction import VersionedTransaction

from moorlog.dev.chain.options import ChainOptions
from moorlog.dev.folder import Folder, free_port
from moorlog.dev.rpc import RpcFailure
from moorlog.dev.services import Chain

SOL = 10**9
DEPTH = 4
AMPLE = {"compute_unit_limit": 1_400_000, "loaded_accounts_data_size_limit": 4_000_000}


@contextmanager
def still_chain(path, **options):
    options = ChainOptions(**{"slot_seconds": 1e9, "finality_depth": DEPTH} | options)
    with closing(Folder(path)) as folder:
        service = Chain(folder, free_port(), options)
        try:
            service.start()
            yield StillChain(service)
        finally:
            service.stop()
            service.rpc.close()


class StillChain:
    def __init__(self, service):
        self.service = service
        self.rpc = service.rpc

    def advance(self, slots=DEPTH):
        self.rpc("local_advanceSlots", slots)

    def funded(self, lamports=10 * SOL):
        keypair = Keypair()
        self.rpc("local_setLamports", keypair.pubkey(), lamports)
        return keypair

    def balance(self, address, commitment="processed"):
        return self.rpc("getBalance", address, {"commitment": commitment})["value"]

    def blockhash(self, commitment="finalized"):
        latest = self.rpc("getLatestBlockhash", {"commitment": commitment})
        return Hash.from_string(latest["value"]["blockhash"])

    def sign(self, payer, instructions, version=0, blockhash=None, config=AMPLE, signers=()):
        address, blockhash = payer.pubkey(), blockhash or self.blockhash()
        if version == "legacy":
            message = Message.new_with_blockhash(instructions, address, blockhash)
        elif version == 0:
            message = MessageV0.try_compile(address, instructions, [], blockhash)
        else:
            config = TransactionConfig(**config)
            message = MessageV1.try_compile(address, instructions, blockhash, config)
        return VersionedTransaction(message, [payer, *signers])

    def send(self, transaction, **config):
        return self.rpc("sendTransaction", as_base64(transaction), {"encoding": "base64"} | config)

    def refusal(self, transaction, **config):
        with pytest.raises(RpcFailure) as caught:
            self.send(transaction, **config)
        return caught.value

    def error_code(self, method, *params):
        with pytest.raises(RpcFailure) as caught:
            self.rpc(method, *params)
        return caught.value.code

    def status(self, signature, **config):
        return self.rpc("getSignatureStatuses", [signature], config)["value"][0]


def as_base64(serializable):
    return b64encode(bytes(serializable)).decode()


def pay(payer, to=None, lamports=SOL):
    to = to or Keypair().pubkey()
    return transfer({"from_pubkey": payer.pubkey(), "to_pubkey": to, "lamports": lamports})
