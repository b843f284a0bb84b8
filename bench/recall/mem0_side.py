"""Local Mem0, run in an environment of its own. It reads JSON lines, and answers each with one.

The first line holds the memories, and every other a list of questions. It embeds with Moorlog's
own embedder, so the two sides differ only in how they search.
"""

import json
import site
import sys
import time
from functools import cache

folder, model, *moorlog_paths = sys.argv[1:]
for path in moorlog_paths:
    site.addsitedir(path)  # after this environment's packages, so Mem0's pins hold

from mem0 import Memory  # noqa: E402

from moorlog.recall.ranking.models import Embedder  # noqa: E402


class SameModel:
    def __init__(self) -> None:
        self.embedder = Embedder(model)
        self._once = cache(self._embed)

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return self._embed(text) if memory_action == "search" else self._once(text)

    def _embed(self, text: str) -> list[float]:
        vector: list[float] = self.embedder.embed([text])[0].tolist()
        return vector


same_model = SameModel()
# Mem0 insists on making these clients. Here it uses neither.
unused = {
    "provider": "openai",
    "config": {"api_key": "none", "openai_base_url": "http://127.0.0.1:0"},
}
store = {"path": f"{folder}/qdrant", "embedding_model_dims": same_model.embedder.width}
memory = Memory.from_config(
    {
        "llm": unused,
        "embedder": unused,
        "vector_store": {"provider": "qdrant", "config": store},
        "history_db_path": f"{folder}/history.db",
    }
)
memory.embedding_model = same_model

for content in json.loads(next(sys.stdin)):
    memory.add(content, user_id="user", infer=False)
print(memory.vector_store.col_info().points_count, flush=True)

for line in sys.stdin:
    started = time.perf_counter()
    for query in json.loads(line):
        assert memory.search(query, top_k=10, filters={"user_id": "user"})["results"]
    print(time.perf_counter() - started, flush=True)
memory.vector_store.client.close()
