"""An API and an RPC node that answer from data, in the format of tests/client/cases."""

import json
from collections import Counter
from urllib.parse import urlsplit

from tests.support.lies import GONE


class Replay:
    """Give `respond` to a `scripted_server`. The node is at its path `/rpc`."""

    def play(self, world, step=()):
        parts = ("api", "accounts", "transactions")
        self._answers = world | {part: world[part] | dict(step).get(part, {}) for part in parts}
        self._reads = Counter()

    def respond(self, request):
        url = urlsplit(request.path)
        if url.path == "/rpc":
            call = json.loads(request.body)
            result = self._result(call["method"], *call.get("params") or [])
            return 200, {"jsonrpc": "2.0", "id": call["id"], "result": result}
        name = request.path if url.query.startswith(("from=", "size=")) else url.path
        answer = self._answers["api"].get(f"{request.command} {name}", GONE)
        return answer["status"], answer["body"]

    def _result(self, method, wanted=None, config=None):
        if method == "getGenesisHash":
            return self._answers["genesisHash"]
        if method == "getTransaction":
            assert config["commitment"] == "finalized"
            return self._answers["transactions"].get(wanted)
        assert config["commitment"] == "finalized" or "dataSlice" in config
        return {"context": {"slot": 1_000}, "value": list(map(self._account, wanted))}

    def _account(self, address):
        states = self._answers["accounts"].get(address)
        if not isinstance(states, list):
            return states
        self._reads[address] += 1
        return states[min(self._reads[address], len(states)) - 1]
