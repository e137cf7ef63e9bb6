"""The levels at which several tables are combined."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.wording import Option, Text, Words
from poolcast.io.tables.layouts import Rows
from poolcast.numerics.kernel import Ints


def common_levels(
    parts: Sequence[Rows], member_of: list[Ints], names: list[str], wanted: list[float] | None
) -> list[float]:
    grids: list[set[float]] = [set() for _ in names]
    for part, members in zip(parts, member_of, strict=True):
        seen = np.zeros((len(names), len(part.levels)), bool)
        if part.level_of is None:
            seen[np.bincount(members, minlength=len(names)) > 0] = True
        else:
            seen[members, part.level_of] = True
        for member in np.flatnonzero(seen.any(axis=1)):
            grids[member].update(np.compress(seen[member], part.levels).tolist())
    every, shared = sorted(set.union(*grids)), sorted(set.intersection(*grids))
    table = parts[0].table
    if wanted is not None:
        if absent := [level for level in wanted if level not in every]:
            fix: Text = Words(
                "Choose {} among the table's; {} may be any",
                Option("levels"),
                Option("output_levels"),
            )
            raise table.refuse(Code.DIFFERENT_LEVELS, f"no member has level {absent[0]:g}", fix)
        if unused := [level for level in every if level not in wanted]:
            table.reader.tally.note(f"levels {_listed(unused)} were not used")
        return wanted
    if shared != every:
        lacking = next(i for i, grid in enumerate(grids) if len(grid) < len(every))
        found = f"lacks levels {_listed(sorted(set(every) - grids[lacking]))} that others have"
        fix = (
            Words("Use those that all share, by {}", Option("levels", _listed(shared)))
            if len(shared) > 1
            else "Give all members the same levels"
        )
        raise PoolcastError.of(Code.DIFFERENT_LEVELS, f"member {quote(names[lacking])}", found, fix)
    if len(every) < 2:
        raise table.refuse(Code.DIFFERENT_LEVELS, "it has a single level", "Give two or more")
    return every


def target_column(part: Rows) -> str | None:
    """The column that names a hub's targets."""
    column = part.table.find(["target"])
    is_named = column and part.table.frame[column].dtype == pl.String
    return column if is_named and part.level_of is not None else None


def require_one_grid(parts: Sequence[Rows]) -> None:
    """A hub's targets may each have levels of their own, and one run has one set."""
    grids: dict[object, set[float]] = defaultdict(set)
    for part in parts:
        if column := target_column(part):
            pairs = pl.DataFrame({"target": part.table.frame[column], "level": part.level_of})
            for target, level in pairs.unique(maintain_order=True).iter_rows():
                grids[target].add(part.levels[level])
    first = next(iter(grids), None)
    if others := [target for target, grid in grids.items() if grid != grids[first]]:
        one, other = (
            f"{quote(each)} has {_listed(sorted(grids[each]))}" for each in (first, others[0])
        )
        fix = Words(
            "Give one target at a time, or choose those they share with {}", Option("levels")
        )
        raise PoolcastError.of(
            Code.DIFFERENT_LEVELS, "the targets' levels", f"{one} and {other}", fix
        )


def _listed(levels: Sequence[float]) -> str:
    return ",".join(map(str, levels[:200]))
