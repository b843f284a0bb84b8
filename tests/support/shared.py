"""Public test data that is not ours to ship. It lives in a folder `shared` beside the checkout."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the public test data (../shared) is not beside this checkout"
)
