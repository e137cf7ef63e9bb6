"""Callers' names as labels: short, told apart, and drawable."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from matplotlib import font_manager

from poolcast.contract.errors import printable

_LIMIT, _HEAD, _LEAD_IN = 28, 8, 4
_IF_INSTALLED = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Microsoft YaHei", "Malgun Gothic")


def shown(name: object, limit: int = _LIMIT) -> str:
    """With nothing that XML forbids. Ids tend to differ at their ends, so the middle goes."""
    text = printable(name)
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[1 - limit // 2 :]}"


def labels_for(names: Iterable[str]) -> dict[str, str]:
    """Where two would look alike, each shows the place at which they part."""
    labels = {name: shown(name) for name in names}
    for name, label in (usual := dict(labels)).items():
        if twins := [other for other in usual if other != name and usual[other] == label]:
            parting = max(_alike_for(name, other) for other in twins)
            rest = name[max(parting - _LEAD_IN, 0) :]
            labels[name] = printable(f"{name[:_HEAD]}…{rest[: _LIMIT - _HEAD - 2]}…")
    taken = list(labels.values())
    return {
        name: f"{label} ({place + 1})" if taken.count(label) > 1 else label
        for place, (name, label) in enumerate(labels.items())
    }


def _alike_for(name: str, other: str) -> int:
    return next((i for i, each in enumerate(name) if other[i : i + 1] != each), len(name))


@cache
def font_families() -> list[str]:
    """Each character is drawn in the first that has it."""
    # Importing that package would change Matplotlib's defaults for the whole program.
    if (spec := find_spec("matplotlib_fontja")) and spec.origin:
        font_manager.fontManager.addfont(Path(spec.origin).parent / "fonts" / "ipaexg.ttf")
        # It has one weight, and Matplotlib would complain of each bold title.
        fonts = font_manager.fontManager.ttflist
        fonts.append(replace(fonts[-1], weight=700))
    installed = font_manager.get_font_names()
    return ["DejaVu Sans", *(each for each in ("IPAexGothic", *_IF_INSTALLED) if each in installed)]


def drawable(text: str) -> str:
    """For a PNG, where a character that no font has would be a box like every other."""
    if text.isascii():
        return text
    return "".join(each if ord(each) in _characters() else f"[{ord(each):X}]" for each in text)


@cache
def _characters() -> set[int]:
    fonts = (font_manager.get_font(font_manager.findfont(each)) for each in font_families())
    return {code for font in fonts for code in font.get_charmap()}
