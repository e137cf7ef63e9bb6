"""Nothing that changes a number is guessed, or dropped without the answer saying so."""

import json
import shutil
import tracemalloc

import openpyxl
import polars as pl
import pytest

from poolcast import Client, PoolcastError, PoolcastNote, combine_table, evaluate, order_table
from poolcast import order as order_one
from tests.support import DATA, quantiles_in, run, table_of

pytestmark = pytest.mark.filterwarnings("ignore::poolcast.PoolcastNote")

CASES = DATA / "cases"
FOUR_DAYS = CASES / "four_days.csv"  # the example of docs/orders.md: the target is 453.2
THREE = ["p10", "p50", "p90"]


def refusal(call, *tables, **options):
    with pytest.raises(PoolcastError) as caught:
        call(*tables, **options)
    return caught.value


def items(**columns):
    return pl.DataFrame({"series": ["a", "b"], "on_hand": 50, "lead_time": 3} | columns)


def codes(orders):
    return [error and error.partition(":")[0] for error in orders["error"]]


def workbook(path, rows, change=lambda book: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book)
    book.save(path)
    return path


def test_a_blank_lead_time_needs_a_flag(server):
    blank = CASES / "items_blank_lead.csv"
    printed = table_of(run("order", FOUR_DAYS, "--items", blank, "--review-period", 1), 1)
    with Client(server.url, api_key="k1") as client:
        served = client.order_table(FOUR_DAYS, items=blank, review_period=1)
    assert codes(printed) == codes(pl.read_csv(served.content)) == ["blank_term", None]
    assert order_table(FOUR_DAYS, blank, lead_time=3)["order_quantity"].to_list() == [404, 404]


@pytest.mark.parametrize("term", ["on_order", "backorders", "lead_time", "review_period"])
def test_no_blank_fact_becomes_its_default(term):
    assert codes(order_table(FOUR_DAYS, items(**{term: [None, 1]}))) == ["blank_term", None]


def test_a_failed_lookup_is_not_filled_by_a_flag():
    orders = order_table(FOUR_DAYS, CASES / "items_lookup_failed.csv", lead_time=3, on_order=0)
    assert codes(orders) == ["not_a_number", "not_a_number"]


@pytest.mark.parametrize(
    ("column", "term"),
    [
        ("in_transit", "on_order"),
        ("QtyInTransit", "on_order"),
        ("Open PO (units)", "on_order"),
        ("allocated", "backorders"),
        ("Case Qty", "pack_size"),
        ("Min Qty", "min_order"),
        ("holding_cost", "leftover_cost"),
    ],
)
def test_a_column_that_may_be_a_term_stops_the_run(column, term):
    error = refusal(order_table, FOUR_DAYS, items(**{column: [400, 0]}))
    assert repr(column) in str(error)
    assert f"Name it {term}" in str(error)


def test_stock_in_transit_is_not_ignored_beside_stock_on_order():
    assert "Add it to on_order" in str(
        refusal(order_table, FOUR_DAYS, items(on_order=5, in_transit=400))
    )


def test_columns_that_are_no_terms_are_passed_over():
    table = items(supplier=["x", "y"], price=2.5, pack_type=["box", "bag"], stock_value=125)
    assert order_table(FOUR_DAYS, table)["order_quantity"].to_list() == [404, 404]


def test_orders_and_bare_lists_are_no_items_tables():
    orders = order_table(FOUR_DAYS, review_period=4)
    assert "table of orders" in str(refusal(order_table, FOUR_DAYS, orders, review_period=4))
    bare = pl.DataFrame({"series": ["a", "b"], "supplier": ["x", "y"]})
    assert "no terms" in str(refusal(order_table, FOUR_DAYS, bare, review_period=4))


def test_an_order_holds_what_it_took_by_default():
    result = run("order", FOUR_DAYS, "--review-period", 4)
    assert table_of(result)["assumed"][0] == "on_hand=0;lead_time=0;service_level=0.9"
    assert "--on-hand is not given, it is taken as 0" in result.stderr
    members, levels = {"A": [80, 100, 120], "B": [80, 100, 120]}, [0.1, 0.5, 0.9]
    answer = order_one(members, levels=levels, on_hand=0, shortage_cost=9, leftover_cost=1)
    assert answer.assumed == {"lead_time": 0, "review_period": 1}
    complete = items(review_period=1, service_level=0.9)
    assert order_table(FOUR_DAYS, complete)["assumed"].to_list() == [None, None]


def test_items_spelled_apart_are_shown_from_both_sides():
    with pytest.warns(PoolcastNote, match="1 rows .* series='B'; 1 forecast items .* series='b'"):
        order_table(FOUR_DAYS, items(series=["a", "B"]))


def test_two_columns_that_may_be_the_actual_need_the_flag():
    command = "evaluate", CASES / "units_forecasts.csv", "--actuals", CASES / "units_actuals.csv"
    refused = run(*command)
    assert refused.exit_code == 2
    assert all(word in refused.stderr for word in ("'quantity'", "'value'", "--actual-column"))
    report = json.loads(run(*command, "--actual-column", "quantity", "-o", "-").stdout)
    assert {each["name"]: each["mae"] for each in report["forecasters"]}["B"] == 1


@pytest.mark.parametrize(("column", "mark"), [("in_stock", 0), ("Sold out", "yes")])
def test_stockouts_are_understood_either_way_round(column, mark):
    actuals = pl.DataFrame({"series": "a", "date": ["2026-01-02", "2026-01-03"], "sales": [99, 0]})
    report = evaluate(FOUR_DAYS, actuals.with_columns(pl.Series(column, [None, mark])))
    assert (report.counts["scored"], report.counts["stockout"]) == (1, 1)


def test_forecasts_without_an_actual_are_counted_with_an_id_from_each_side(tmp_path):
    dates = [f"2026-01-0{day}" for day in range(1, 6)]
    actuals = pl.DataFrame({"series": ["a"] * 5 + ["B"] * 5, "date": dates * 2, "actual": 100})
    actuals.write_csv(tmp_path / "actuals.csv")
    result = run("fit", FOUR_DAYS, "--actuals", tmp_path / "actuals.csv")
    (note,) = (each for each in json.loads(result.stdout)["notes"] if "no actual" in each)
    assert "4 of 8 forecasts have no actual, such as series='b'" in note
    assert "6 actuals have no forecast, such as series='B'" in note
    assert note in result.stderr


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["q025", "q50", "q975"], ["p2.5", "p50", "p97.5"]),
        (["P100", "P500", "P900"], THREE),
        (["q010", "q050", "q090"], THREE),
        (["p5", "p50", "p995"], ["p5", "p50", "p99.5"]),
    ],
)
def test_three_digits_name_the_level_that_their_neighbours_imply(names, labels):
    wide = pl.read_csv(CASES / "q025.csv")
    wide.columns = ["series", "member", *names]
    long = wide.unpivot(names, index=["series", "member"], variable_name="level")
    for table in (wide, long):
        assert combine_table(table, method="quantile_mean")[labels].row(0) == (81, 100, 120)


def test_a_name_that_could_mean_two_levels_is_refused():
    table = pl.read_csv(CASES / "q025.csv").drop("q975")
    assert "could be p25 or p2.5" in str(refusal(combine_table, table))


def test_a_row_of_point_forecasts_is_not_taken_for_the_header():
    result = run("combine", CASES / "point_only.csv")
    assert result.exit_code == 2
    assert "'AutoETS'" in result.stderr
    assert "point forecasts" in result.stderr


def test_different_targets_are_never_pooled():
    def forecast(prefix, **keys):
        return pl.DataFrame({"id": ["s"], f"{prefix}q0.1": 1, f"{prefix}q0.9": 9} | keys)

    for other in (forecast("revenue_"), forecast("", target="revenue")):
        error = refusal(combine_table, {"A": forecast("units_"), "B": other})
        assert error.code == "different_targets"
    same = {"A": forecast("units_"), "B": forecast("Units_"), "C": forecast("", target="target")}
    assert combine_table(same, method="quantile_mean")["n_members"][0] == 3


def test_every_file_of_a_folder_is_read_or_listed(tmp_path):
    hub = shutil.copytree(CASES / "mixed_hub", tmp_path / "hub")
    (hub / "team-d").rename(tmp_path / "elsewhere")
    (hub / "team-d").symlink_to(tmp_path / "elsewhere")
    (hub / "README.md").write_text("About this hub")
    (hub / "_old.csv").write_text("unfinished")
    result = run("combine", hub)
    for table in (table_of(result), combine_table(hub)):
        assert quantiles_in(table, ["p50", "n_members"]).tolist() == [[201, 4]]
        assert table["disagreement_kind"][0] == "split"
    assert "not named as a table: 'README.md'" in result.stderr
    assert "hidden or temporary: '_old.csv'" in result.stderr


@pytest.mark.parametrize(
    ("name", "flags"), [("numeric_cells", ["--decimal", "comma"]), ("stray_colour", [])]
)
def test_a_numeric_cell_is_its_number(name, flags):
    combined = table_of(run("combine", CASES / f"{name}.xlsx", *flags))
    assert quantiles_in(combined, THREE).tolist() == [[1.125, 2.375, 3.625]]


def test_numeric_cells_keep_their_value_beside_text_with_a_decimal_comma(tmp_path):
    rows = [["Two\nlines"], [], ["member", *THREE], ["A", 1.125, "2,5", 4], [], ["B", 1.375, 3, 5]]
    combined = combine_table(workbook(tmp_path / "a.xlsx", rows), method="quantile_mean")
    assert combined[THREE].row(0) == (1.25, 2.75, 4.5)


def test_weights_in_a_workbook_without_a_header_keep_their_value(tmp_path):
    weights = workbook(tmp_path / "weights.xlsx", [["A", 1.125], ["B", 3.375]])
    flags = "--weights", weights, "--decimal", "comma", "--method", "quantile_mean"
    assert table_of(run("combine", CASES / "q025.csv", *flags))["p2.5"][0] == "81.5"


def test_merged_cells_hold_for_every_row_that_they_span():
    combined = table_of(run("combine", CASES / "merged_cells.xlsx"))
    assert combined["item_id", "n_members"].rows() == [("a", "2")] * 2 + [("b", "2")] * 2


def test_a_formula_without_a_stored_value_is_refused(tmp_path):
    rows = [["series", "on_hand", "on_order"], ["a", 50, "=200*2"], ["b", 50, 0]]
    table = workbook(tmp_path / "items.xlsx", rows)
    error = refusal(order_table, FOUR_DAYS, table, review_period=4, on_order=0)
    assert "cell C2: its formula has no stored value" in str(error)


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    def change(book):
        for row in (2, 3):
            book.active.cell(row, 1).number_format = "000"
        book.copy_worksheet(book.active).sheet_state = "hidden"

    rows = [["sku", "member", *THREE], [7, "A", 1, 2, 3], [7, "B", 1, 2, 3]]
    with pytest.warns(PoolcastNote, match="hidden sheets"):
        assert combine_table(workbook(tmp_path / "a.xlsx", rows, change))["sku"][0] == "007"


def test_a_stray_cell_far_to_the_right_takes_no_memory(tmp_path):
    rows = [["sku", "member", *THREE], *([i // 2, "AB"[i % 2], 1, 2, 3] for i in range(1000))]
    path = workbook(tmp_path / "a.xlsx", rows, lambda book: book.active.cell(1, 16_384, "note"))
    combine_table(CASES / "stray_colour.xlsx")  # so that imports are not counted
    tracemalloc.start()
    height, (_, peak) = combine_table(path).height, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (height, peak < 10e6) == (500, True)


def test_a_failed_first_weight_is_not_taken_for_a_header(tmp_path):
    (weights := tmp_path / "weights.csv").write_text("A,#N/A\nB,1\n")
    assert "line 1" in run("combine", FOUR_DAYS, "--weights", weights).stderr
