"""The parts of Moorlog that a plain install leaves out."""

from importlib.util import find_spec

from moorlog.errors import MoorlogError

_MODULES = {
    "api": ("fastapi", "fastapi_offline", "jwt", "uvicorn"),
    "mcp": ("mcp",),
    "models": (
        "bm25s",
        "cachetools",
        "ctranslate2",
        "ml_dtypes",
        "regex",
        "safetensors",
        "tokenizers",
    ),
}


def is_installed(extra: str) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def advice(extra: str) -> str:
    # Not by name: on an index, `moorlog` is nobody's package, or a stranger's.
    return f"needs the {extra} extra: in Moorlog's source folder, run pip install '.[{extra}]'"


def require(extra: str) -> None:
    if not is_installed(extra):
        raise MoorlogError(f"this command {advice(extra)}")
