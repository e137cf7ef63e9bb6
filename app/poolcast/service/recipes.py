"""The recipes that the service knows by name."""

import os
from functools import lru_cache
from pathlib import Path

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.history import RecipeEntry
from poolcast.contract.recipe import Recipe
from poolcast.contract.wording import Option


class RecipeFolder:
    """A name is only ever compared with the folder's listing; only a listed one becomes a path."""

    def __init__(self, folder: str | None) -> None:
        # Not resolved here: a deployment may swap the link that it is.
        self._folder = Path(folder).absolute() if folder else None

    def _names(self) -> list[str]:
        try:
            listing = os.listdir(self._folder) if self._folder else []  # noqa: PTH208
        except OSError:
            return []
        return [name.removesuffix(".json") for name in listing if name.endswith(".json")]

    def _load(self, name: str) -> Recipe | None:
        """None unless it is a plain file inside the folder, whose name is text and not hidden."""
        assert self._folder
        if not name or name.startswith("."):
            return None
        try:
            name.encode()
            folder = self._folder.resolve()
            path = (folder / f"{name}.json").resolve()
            if folder not in path.parents or not path.is_file():
                return None
            state = path.stat()
            return _read(path, name, (state.st_ino, state.st_mtime_ns, state.st_size))
        except (OSError, UnicodeError, RuntimeError):  # the last is a loop of links
            return None

    def find(self, name: str) -> Recipe:
        if name in self._names() and (recipe := self._load(name)):
            return recipe
        fix = "See GET /v1/recipes, or send the recipe itself"
        raise PoolcastError.of(
            Code.UNKNOWN_RECIPE, Option("recipe"), f"none is called {quote(name)}", fix
        )

    def entries(self) -> list[RecipeEntry]:
        entries = []
        for name in sorted(self._names()):
            try:
                if recipe := self._load(name):
                    chosen = recipe.validation.chosen if recipe.validation else None
                    last_date = recipe.fitted_on.last_date if recipe.fitted_on else None
                    entries.append(RecipeEntry(name, chosen, last_date))
            except PoolcastError as error:
                entries.append(RecipeEntry(name, error=error.detail))
        return entries


@lru_cache(maxsize=256)
def _read(path: Path, name: str, version: tuple[int, int, int]) -> Recipe:
    return Recipe.from_json(path.read_bytes(), name)
