import json
import shutil

import jsonschema
import numpy as np
import pytest
from scipy.special import ndtri

from poolcast import Client, PoolcastError, Recipe, combine, fit, order
from tests.support import DATA, ROOT, history, holds, normal, run, serving, table_of

SAMPLE = DATA / "recipe_v1.json"
STORED = json.loads(SAMPLE.read_text())
MEMBERS = {"A": [10, 20, 30], "B": [18, 30, 50]}
# The weighted means are 12, 25 and 45, so a correction's unit is 45 - 12 + 5 = 38.
OVERALL = [round(12 - 0.11 * 38), round(25 + 0.02 * 38), 45 + 0.15 * 38]
CITY = [0, 25, 45 + 0.5 * 38]


def combined(**options):
    return combine(list(MEMBERS.values()), names=list(MEMBERS), **options)


def test_version_1_keeps_its_results():
    """The sample must never be edited: it stands for the recipes that users have stored."""
    assert combined(recipe=SAMPLE).quantiles == pytest.approx(OVERALL)
    assert combined(recipe=SAMPLE, groups="city").quantiles == pytest.approx(CITY)
    p95 = 25 + 20 * ndtri(0.95) / ndtri(0.9) + 0.3 * 38
    assert combined(recipe=SAMPLE, output_levels=[0.95]).quantiles == pytest.approx([p95])
    assert holds(Recipe.of(STORED).stored(), STORED | {"format_version": 2})


def test_step_is_recognised_in_any_case():
    by_step = STORED["calibration"] | {
        "by": "Step",
        "groups": {"1": STORED["calibration"]["overall"]},
    }
    assert order(MEMBERS, recipe=STORED | {"calibration": by_step}).calibration == "group"


def test_the_committed_schema_is_current_and_fits():
    schema = json.loads((ROOT / "openapi" / "recipe.schema.json").read_text())
    assert schema == Recipe.model_json_schema(), "run make openapi"
    jsonschema.validate(STORED, schema)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"recipe": STORED | {"format_version": 3, "novelty": 1}}, "newer_recipe"),
        ({"recipe": {}}, "invalid_recipe"),
        ({"recipe": STORED | {"level_weights": {"A": [1]}}}, "invalid_recipe"),
        ({"recipe": "nowhere.json"}, "unknown_recipe"),
        ({"recipe": STORED, "method": "mixture"}, "recipe_conflict"),
        ({"recipe": STORED, "weights": [1, 2]}, "recipe_conflict"),
    ],
)
def test_refusals(options, code):
    with pytest.raises(PoolcastError) as caught:
        combined(**options)
    assert caught.value.code == code


def test_options_that_leave_the_calibration_valid_are_welcome():
    result = combined(recipe=STORED, method="quantile_mean", crossing="sort", lower_bound=0)
    assert result.quantiles == pytest.approx(OVERALL)


def test_the_service_knows_recipes_by_name_and_nothing_outside_its_folder(tmp_path):
    (folder := tmp_path / "recipes").mkdir()
    shutil.copy(SAMPLE, tmp_path / "secret.json")
    (folder / "link.json").symlink_to(tmp_path / "secret.json")
    with serving(tmp_path, recipe_dir=folder) as server, Client(server.url) as client:
        shutil.copy(SAMPLE, folder / "shops.json")
        assert [each.name for each in client.recipes()] == ["shops"]
        answer = client.combine(MEMBERS, recipe="shops", group="city")
        assert (answer.recipe, answer.calibration) == ("shops", "group")
        assert list(answer.quantiles.values()) == pytest.approx(CITY)
        ordered = client.order(MEMBERS, recipe=STORED, group="village")
        assert (ordered.recipe, ordered.calibration, ordered.order_quantity) == (
            "inline",
            "fallback",
            51,
        )

        (folder / "shops.json").write_text(json.dumps(STORED | {"calibration": None}))
        assert client.combine(MEMBERS, recipe="shops").quantiles["p90"] == 45
        table = b"member,p10,p50,p90\nA,10,20,30\nB,18,30,50\n"
        for name in ("../secret", "../secret.json", str(tmp_path / "secret.json"), "link", "*"):
            for call, members in ((client.combine, MEMBERS), (client.combine_table, table)):
                with pytest.raises(PoolcastError, match="none is called"):
                    call(members, recipe=name)
        assert b"recipe_v1" in client.combine_table(table, recipe=SAMPLE).content


def test_a_recipe_goes_from_fit_to_combine_through_every_door(tmp_path, server):
    actuals = np.random.default_rng(0).normal(100, 10, (10, 20))
    past = history(np.broadcast_to(normal([90, 95], 5), (10, 20, 2, 9)), actuals)
    files = [tmp_path / "f.parquet", tmp_path / "a.parquet"]
    for table, file in zip(past, files, strict=True):
        table.write_parquet(file)
    assert (
        "Learned from 200"
        in run("fit", files[0], "--actuals", files[1], "-o", tmp_path / "march.json").stderr
    )
    with Client(server.url) as client:
        assert (
            client.fit(*files).to_json()
            == fit(*past).to_json()
            == (tmp_path / "march.json").read_bytes()
        )
    table = table_of(run("combine", files[0], "--recipe", tmp_path / "march.json"))
    assert table["recipe"][0] == "march"
    assert float(table["p90"][0]) == pytest.approx(np.quantile(actuals, 0.9), abs=0.5)
