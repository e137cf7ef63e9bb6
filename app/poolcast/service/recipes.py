"""The recipes that the service knows by name."""

from functools import lru_cache
from pathlib import Path

from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.history import RecipeEntry
from poolcast.contract.recipe import Recipe


class RecipeFolder:
    """A name is only ever compared with the folder's listing; it is never made into a path."""

    def __init__(self, folder: str | None) -> None:
        self._folder = Path(folder).resolve() if folder else None

    def _files(self) -> dict[str, Path]:
        listing = self._folder.glob("*.json") if self._folder else ()
        return {path.stem: path for path in listing if not path.name.startswith(".")}

    def _load(self, path: Path) -> Recipe | None:
        """None if it has gone, or is a link that leads out of the folder."""
        try:
            if self._folder not in path.resolve().parents:
                return None
            state = path.stat()
            return _read(path, (state.st_ino, state.st_mtime_ns, state.st_size))
        except OSError:
            return None

    def find(self, name: str) -> Recipe:
        path = self._files().get(name)
        if path and (recipe := self._load(path)):
            return recipe
        fix = "See GET /v1/recipes, or send the recipe itself"
        raise PoolcastError.of("unknown_recipe", "`recipe`", f"none is called {quote(name)}", fix)

    def entries(self) -> list[RecipeEntry]:
        entries = []
        for name, path in sorted(self._files().items()):
            try:
                if recipe := self._load(path):
                    chosen = recipe.validation.chosen if recipe.validation else None
                    entries.append(
                        RecipeEntry(
                            name, chosen, recipe.fitted_on.last_date if recipe.fitted_on else None
                        )
                    )
            except PoolcastError as error:
                entries.append(RecipeEntry(name, error=error.detail))
        return entries


@lru_cache(maxsize=256)
def _read(path: Path, version: tuple[int, int, int]) -> Recipe:
    return Recipe.from_json(path.read_bytes(), path.stem)
