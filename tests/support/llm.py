"""A loopback endpoint that speaks the OpenAI chat protocol, and says what a test tells it to.

It is as strict as real models: it refuses roles that don't alternate, and any temperature.
"""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

API_KEY = "sk-scripted-3f9a1c"


class Raw(NamedTuple):
    """An answer that is sent as it is."""

    body: str
    status: int = 200
    content_type: str = "application/json"


def facts(*texts, replaces=()):
    return json.dumps({"facts": [{"text": text, "replaces": list(replaces)} for text in texts]})


def event(finish_reason=None, **delta):
    choice = {"delta": delta, "finish_reason": finish_reason}
    return f"data: {json.dumps({'choices': [choice]})}\n\n"


def said_in(request):
    """What a request for facts says that the user said, and on which day."""
    return json.loads(request["messages"][-1]["content"].splitlines()[-1])


def shown_in(request):
    """The records in the block of memories of a request's last message."""
    lines = request["messages"][-1]["content"].splitlines()
    marks = [at for at, line in enumerate(lines) if line.startswith(("<memories-", "</memories-"))]
    return [json.loads(line) for line in lines[marks[0] + 1 : marks[1]]] if marks else []


def replacing(answer):
    """A script that states these facts. Each replaces the memories with the texts given for it."""

    def distil(request):
        numbers = {record["memory"]: record["number"] for record in shown_in(request)}
        stated = [{"text": new, "replaces": [numbers[it] for it in answer[new]]} for new in answer]
        return json.dumps({"facts": stated})

    return distil


def _is_acceptable(request):
    roles = [message["role"] for message in request["messages"]]
    turns = roles[1:] if roles[0] == "system" else roles
    alternate = turns == ["user", "assistant"] * (len(turns) // 2) + ["user"]
    return alternate and "temperature" not in request


class ScriptedLlm:
    """`distil(request)` gives a text, and `reply(request)` its pieces. Either may give `Raw`.

    A piece in bytes is sent as it is.
    """

    def __init__(self):
        self.reset()

    def reset(self):
        self.requests = []
        self.distil = lambda request: facts()
        self.reply = lambda request: ["Noted", "."]

    def answers(self, answer):
        self.distil = lambda request: answer

    @property
    def settings(self):
        return {"llm_url": self.url, "llm_model": "scripted", "llm_api_key": API_KEY}

    @property
    def chats(self):
        return [request for request in self.requests if request.get("stream")]


@contextmanager
def scripted_llm():
    llm = ScriptedLlm()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            llm.requests.append(request)
            asked = self.path, self.headers["Authorization"], request["model"]
            if asked != ("/v1/chat/completions", f"Bearer {API_KEY}", "scripted"):
                return self.send(Raw("{}", 400))
            if not _is_acceptable(request):
                return self.send(Raw("{}", 400))
            answer = (llm.reply if request.get("stream") else llm.distil)(request)
            with suppress(ConnectionError):
                if isinstance(answer, Raw):
                    self.send(answer)
                elif request.get("stream"):
                    self.stream(answer)
                elif answer is not None:
                    self.send(Raw(json.dumps({"choices": [{"message": {"content": answer}}]})))
            return None

        def stream(self, pieces):
            self.send(Raw(": thinking\n\n", content_type="text/event-stream"))
            for piece in pieces:
                is_raw = isinstance(piece, bytes)
                self.wfile.write(piece if is_raw else event(content=piece).encode())
            self.wfile.write(b'data: {"choices": []}\n\ndata: [DONE]\n\n')

        def send(self, raw):
            self.send_response(raw.status)
            self.send_header("Content-Type", raw.content_type)
            self.end_headers()
            self.wfile.write(raw.body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        llm.url = f"http://127.0.0.1:{server.server_port}/v1"
        try:
            yield llm
        finally:
            server.shutdown()
