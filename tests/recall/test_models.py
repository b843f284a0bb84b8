"""The default model, and one that the operator has set."""

import shutil

import numpy as np
import pytest

from moorlog.errors import UnavailableError
from moorlog.recall.ranking.bert import fetch
from moorlog.recall.ranking.models import Models
from moorlog.settings import RecallSettings
from tests.support.ranking import DEPLOYS, FACTS

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"  # the default of release 0.1
TEXTS = [DEPLOYS, "Never ship on Fridays", "padding " * 50]


@pytest.fixture(scope="module")
def english():
    variables = {"MOORLOG_EMBEDDING_MODEL": ENGLISH, "MOORLOG_RECALL_FLOOR": "0.32"}
    return Models.load(RecallSettings.of(variables))


def test_a_berts_vectors_agree_with_the_same_model_in_onnx_runtime(english):
    # The first eight values, from Xenova/all-MiniLM-L6-v2 at full precision; ours runs in int8.
    expected = [
        [0.0089, 0.0146, 0.0296, -0.0807, -0.0040, -0.0331, 0.0144, -0.0754],
        [-0.0216, 0.0195, 0.0603, -0.0127, 0.0104, -0.0038, -0.0423, -0.0992],
    ]
    assert np.allclose(english.embedder.embed(TEXTS)[:2, :8], expected, atol=0.025)


def test_an_xlm_robertas_vectors_agree_with_the_same_model_at_full_precision(models):
    # The first eight values, from a plain NumPy pass through the published weights.
    expected = [
        [0.0474, 0.0808, -0.0247, 0.0404, 0.0595, 0.0246, 0.0599, 0.0579],
        [0.0408, 0.0573, 0.0408, 0.0171, 0.0742, 0.0315, 0.0365, 0.0409],
    ]
    assert np.allclose(models.embedder.embed(TEXTS)[:2, :8], expected, atol=0.012)


def test_the_operators_model_and_floor_decide_as_they_did_in_the_last_release(
    log, new_ranker, english
):
    theirs = new_ranker(**vars(english))
    log.remember(DEPLOYS)
    assert log.recall("When do we release?") == [DEPLOYS]
    assert log.recall("When do we release?", by=theirs) == []
    log.fill(["We release once a month.", "他的猫叫小白。"])
    assert log.recall("When do we release?", by=theirs) == ["We release once a month.", DEPLOYS]
    # It reads no Chinese, which is then matched by its words alone.
    assert log.recall("猫叫什么", by=theirs) == ["他的猫叫小白。"]
    assert log.recall("今天天气怎么样", by=theirs) == []


def test_a_floor_that_was_set_for_the_old_default_is_about_as_strict_with_the_new(
    log, new_ranker, english
):
    kept = new_ranker(floor=english.floor)
    log.fill(FACTS)
    assert log.recall("deployment schedule", by=kept) == [DEPLOYS]
    for query in ["What is my shoe size?", "How tall is Mount Kilimanjaro?"]:
        assert log.recall(query, by=kept) == []


def test_a_model_in_a_folder_is_known_by_its_files_and_needs_a_floor(english, tmp_path):
    shutil.copytree(fetch(ENGLISH, "config.json").parent, tmp_path / "ours")
    variables = {"MOORLOG_EMBEDDING_MODEL": str(tmp_path / "ours")}
    with pytest.raises(UnavailableError, match="MOORLOG_RECALL_FLOOR"):
        Models.load(RecallSettings.of(variables))
    settings = RecallSettings.of(variables | {"MOORLOG_RECALL_FLOOR": "0"})
    assert Models.load(settings).embedder.id == english.embedder.id

    weights = tmp_path / "ours" / "model.safetensors"
    weights.chmod(0o600)
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    assert Models.load(settings).embedder.id != english.embedder.id
    weights.write_bytes(b"cut short")
    with pytest.raises(UnavailableError, match="MOORLOG_EMBEDDING_MODEL"):
        Models.load(settings)
