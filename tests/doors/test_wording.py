"""A fault names options as data, and each door spells them its own way."""

import pickle

import polars as pl
import pytest

from poolcast import PoolcastError, combine, order_table
from poolcast.contract.codes import Code
from tests.support import TWO_CAMPS, members, plain_table, run

FALLING = TWO_CAMPS[:2].copy()
FALLING[1, 4] = 0


def test_the_command_line_spells_options_as_flags_and_leaves_names_alone(http):
    name = "`weights` {0}"
    table = plain_table(FALLING[None]).with_columns(pl.col("member").replace("B", name))
    shown = run("combine", "-", stdin=table.write_csv()).stderr
    assert "--crossing sort or --crossing isotonic" in shown
    assert f"member '{name}'" in shown
    (fault,) = http.post("/v1/combine", json={"members": members(FALLING)}).json()["errors"]
    assert "`crossing=sort` or `crossing=isotonic`" in fault["fix"]


def test_an_items_table_spells_terms_as_its_columns():
    items = pl.DataFrame({"series": ["s0"], "on_hand": [0], "shortage_cost": [3]})
    error = order_table(plain_table(TWO_CAMPS[None]), items)["error"].item()
    assert error.endswith("Give both shortage_cost and leftover_cost.")


def test_a_code_is_an_enum_that_equals_its_name_and_an_error_survives_pickling():
    with pytest.raises(PoolcastError) as caught:
        combine(FALLING)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.code is Code.CROSSING
    assert (error.code, f"{error.code}") == ("crossing", "crossing")
    assert error.errors == caught.value.errors
    assert isinstance(error.errors[0].fix, str)
