"""Filling in the templates that lie beside this file."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("poolcast.reports", ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)


def filled(template: str, **values: Any) -> bytes:
    return _TEMPLATES.get_template(template).render(**values).encode()
