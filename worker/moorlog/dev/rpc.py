"""Plain JSON-RPC calls, for setting a chain up and for looking at it in tests."""

import json
import time
from collections.abc import Sequence
from typing import Any

import httpx2
from solders.pubkey import Pubkey

from moorlog.errors import MoorlogError

_AIRDROP_SECONDS = 120
_JSON = {"Content-Type": "application/json"}


class RpcFailure(MoorlogError):
    def __init__(self, method: str, error: dict[str, Any]) -> None:
        super().__init__(f"{method} failed with {error['code']}: {error['message']}")
        self.code: int = error["code"]
        self.data: Any = error.get("data")


class Rpc:
    """`rpc("getBalance", address)` returns the result. Keys and signatures are sent as text."""

    def __init__(self, url: str) -> None:
        self.url = url
        # Loading the certificate store takes longer than starting the chain.
        self._http = httpx2.Client(timeout=60, trust_env=False, verify=url.startswith("https:"))

    def __call__(self, method: str, *params: object) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        body = json.dumps(request, default=str)
        response = self._http.post(self.url, content=body, headers=_JSON)
        answer = response.raise_for_status().json()
        if "error" in answer:
            raise RpcFailure(method, answer["error"])
        return answer["result"]

    def fund(self, addresses: Sequence[Pubkey], lamports: int) -> None:
        """Airdrop to those that hold nothing, and wait until that is finalized."""
        empty = [address for address in addresses if not self._balance(address)]
        for address in empty:
            self("requestAirdrop", address, lamports)
        deadline = time.monotonic() + _AIRDROP_SECONDS
        while not all(map(self._balance, empty)):
            if time.monotonic() > deadline:
                raise MoorlogError(f"an airdrop was not finalized after {_AIRDROP_SECONDS} s")
            time.sleep(0.02)

    def close(self) -> None:
        self._http.close()

    def _balance(self, address: Pubkey) -> int:
        return int(self("getBalance", address, {"commitment": "finalized"})["value"])
