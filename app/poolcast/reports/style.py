"""What all pictures share: colours, plain-text labels, and rendering."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib as mpl
from matplotlib.figure import Figure

from poolcast.reports.labels import font_families

Format = Literal["svg", "png"]

# Okabe and Ito's palette, which survives colour blindness. Labels never rely on it alone.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
INK, FAINT, ALERT = "#222222", "#777777", "#D55E00"

_STYLE: Any = {
    "font.size": 10,
    "text.parse_math": False,  # a name with $ in it is only a name
    "svg.fonttype": "none",
    "svg.hashsalt": "poolcast",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}
# An SVG is drawn with its viewer's fonts, and a PNG's text is made drawable first.
warnings.filterwarnings("ignore", "Glyph .* missing from", module="poolcast.reports.style")
_LOCK = threading.RLock()  # Matplotlib's settings are global


@contextmanager
def figure(width: float, height: float) -> Iterator[Figure]:
    """Draw and render within this context."""
    with _LOCK, mpl.rc_context(_STYLE | {"font.family": [*font_families(), "sans-serif"]}):
        yield Figure(figsize=(width, height))


def render(drawn: Figure, form: Format) -> bytes:
    sink = io.BytesIO()
    undated = {"Date": None} if form == "svg" else {}
    drawn.savefig(sink, format=form, dpi=130, metadata=undated)
    return sink.getvalue()


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"
