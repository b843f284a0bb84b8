"""A loopback endpoint that speaks the OpenAI chat protocol, and says what a test tells it to."""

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


class ScriptedLlm:
    """`distil(request)` gives a text, and `reply(request)` its pieces. Either may give `Raw`."""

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
                chunk = json.dumps({"choices": [{"delta": {"content": piece}}]})
                self.wfile.write(f"data: {chunk}\n\n".encode())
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
