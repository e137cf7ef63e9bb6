"""Pictures need Matplotlib, which is an extra."""

from importlib.util import find_spec

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError

HOW_TO_INSTALL = "Install poolcast with its plot extra: pip install '.[plot]' in its folder"


def can_plot() -> bool:
    return find_spec("matplotlib") is not None


def require_plotting() -> None:
    if not can_plot():
        found = "it needs Matplotlib, which is not installed"
        raise PoolcastError.of(Code.NOT_INSTALLED, "the picture", found, HOW_TO_INSTALL)
