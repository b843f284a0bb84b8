"""One database and one set of models for all of these tests. Each test has its own owner."""

from dataclasses import replace

import pytest

from moorlog.recall.ranking.models import Embedder, Models
from moorlog.recall.ranking.ranker import Ranker
from moorlog.settings import RecallSettings
from tests.support.api import shared_stack
from tests.support.logs import vault_of
from tests.support.ranking import Log


@pytest.fixture(scope="package")
def stack(services, template, tmp_path_factory):
    with shared_stack(services, template, tmp_path_factory) as stack:
        yield stack


@pytest.fixture(scope="package")
def models():
    return Models.load(RecallSettings.of({}))


@pytest.fixture
def new_ranker(stack, models):
    """Each has a cache and a backlog of its own, as an API process has."""
    made = []

    def make(wait=120, cache_bytes=2**28, **other_models):
        variables = {"MOORLOG_RECALL_WAIT": wait, "MOORLOG_RECALL_CACHE_BYTES": cache_bytes}
        settings = RecallSettings.of({name: str(value) for name, value in variables.items()})
        made.append(Ranker(vault_of(stack), settings, replace(models, **other_models)))
        return made[-1]

    yield make
    for ranker in made:
        ranker.close()


@pytest.fixture
def log(stack, new_ranker):
    return Log(stack, new_ranker())


@pytest.fixture
def embedded(monkeypatch):
    """Every text that a model is given from now on."""
    texts, embed = [], Embedder.embed
    monkeypatch.setattr(Embedder, "embed", lambda self, new: texts.extend(new) or embed(self, new))
    return texts
