"""A deployment that release 0.1 wrote, whose embeddings the migration has dropped."""

from contextlib import closing

from moorlog.crypto.hashes import user_id_of
from moorlog.memory.reading import read_log
from moorlog.memory.selecting import Selection
from moorlog.recall.ranking.ranker import Ranker
from moorlog.settings import RecallSettings
from moorlog.store import embeddings
from tests.support.released import release_0_1, upgraded
from tests.support.waiting import wait_for


def test_it_answers_while_it_embeds_anew(services, models, monkeypatch):
    recorded = release_0_1()
    monkeypatch.setattr("moorlog.recall.ranking.ranker.EMBEDDED_AT_ONCE", 2)
    vault, owner = upgraded(services, recorded, recorded["archive"]), recorded["owner"]
    tea = next(view for view in read_log(vault, owner) if "Tee" in view.content)
    hasty = RecallSettings.of({"MOORLOG_RECALL_WAIT": "0"})
    with closing(Ranker(vault, hasty, models)) as ranker:

        def ask(query, **metadata):
            return ranker.recall(owner, query, 1, Selection(metadata=metadata))

        with vault.engine.begin() as slow_process:
            assert embeddings.claim(slow_process, user_id_of(owner), ranker.entries.model, 0)
            page = ask("Was trinkt Zoë?", **tea.metadata)
            assert page.unembedded and page.hits[0].id == tea.id
        wait_for(lambda: not ask("anything").unembedded)
        assert ask("Who drinks tea?").hits[0].id == tea.id
    vault.engine.dispose()
