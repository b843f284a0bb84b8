"""Ranked recall through real API processes, and what they do without their model."""

import subprocess
import sys
from contextlib import closing

import pytest

from moorlog import Moorlog, extras
from moorlog.errors import UnavailableError
from moorlog.recall import search
from moorlog.recall.ranking.models import Models
from moorlog.recall.search import Search
from moorlog.settings import RecallSettings
from tests.support.api import Api, scripted_server
from tests.support.logs import anchor, new_owner, vault_of
from tests.support.ranking import CAT, DEPLOYS, FACTS
from tests.support.waiting import wait_for


def test_ranked_is_the_default_and_a_hit_leads_to_its_proof(stack, models):
    api = Api(stack).ready()
    me = api.caller()
    own = {"rpc_url": stack.rpc.url, "registry": stack.program.registry, "owner": me.owner}
    with Moorlog(me.url, me.token, **own) as log:
        for fact in FACTS:
            log.remember(fact, {"is_cat": fact == CAT})
        (hit,) = log.recall("deployment schedule")
        assert hit.content == DEPLOYS and 0 < hit.score < 1
        assert log.recall("deployment schedule", mode="substring") == []
        assert [hit.content for hit in log.recall("user", metadata={"is_cat": True})] == [CAT]
        assert [hit.content for hit in log.recall("")] == FACTS[::-1]
        assert me.post("/v1/recall", query="cat", cursor="1").status_code == 400
        anchor(stack)
        assert log.verify(hit.id)
    api.process.stop()


def test_the_sdk_warns_while_a_log_is_half_embedded():
    with (
        scripted_server(lambda _: (200, {"hits": [], "next": None, "unembedded": 3})) as url,
        Moorlog(url, "key") as log,
        pytest.warns(UserWarning, match="still embedding"),
    ):
        log.recall("anything")


def test_only_ranked_recall_asks_the_hub_and_only_it_fails_with_it(stack, tmp_path, monkeypatch):
    asked = []
    with scripted_server(lambda request: asked.append(request.path) or (404, {})) as hub:
        monkeypatch.setitem(stack.env, "HF_ENDPOINT", hub)
        monkeypatch.setitem(stack.env, "HF_HUB_CACHE", str(tmp_path))
        api = Api(stack).ready()
        me = api.caller()
        me.remember(DEPLOYS)
        assert me.recall("") == me.recall("deploys", mode="substring") == [DEPLOYS]
        assert asked == []
        wait_for(lambda: "still loading" not in me.post("/v1/recall", query="deploys").text)
        refused = me.post("/v1/recall", query="deploys")
        assert asked and refused.status_code == 503
        assert "MOORLOG_EMBEDDING_MODEL" in refused.text and "mode=substring" in refused.text
        assert me.remember(CAT)["leafIndex"] == 1
        api.process.stop()


def test_a_missing_extra_is_named_and_loading_is_tried_again(stack, models, monkeypatch):
    monkeypatch.setattr(search, "_RELOAD_AFTER", 0)
    monkeypatch.setattr(Models, "load", lambda _: models)
    with closing(Search(vault_of(stack), RecallSettings.of({}))) as recalling:
        with monkeypatch.context() as plain_install:
            plain_install.setattr(extras, "find_spec", lambda _: None)
            with pytest.raises(UnavailableError, match=r"pip install '\.\[models\]'"):
                recalling.recall(new_owner(), "deploys")
        assert recalling.recall(new_owner(), "deploys").hits == []


def test_the_api_and_the_worker_start_without_importing_a_model_library():
    script = "import sys, moorlog.api.server, moorlog.daemon.app; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "moorlog.recall.search" in imported
    assert not {"ctranslate2", "huggingface_hub", "tokenizers"} & set(imported)
