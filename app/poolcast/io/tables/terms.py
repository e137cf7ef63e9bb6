"""Each item's stock and terms, from its row. What could change an order is never passed over."""

from typing import Any

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote, quote_all
from poolcast.contract.orders import POLICY_FIELDS, STOCK, WORDS, Policy
from poolcast.contract.resolving import policy_for
from poolcast.contract.vocabulary import meaning_of, slip_for, words_of
from poolcast.contract.wording import Option, Words, as_plain
from poolcast.io.files.table import Table
from poolcast.io.tables.cells import Faults, as_text, fits_a_cell, holds_numbers, numbers

_TERMS = [name for name in POLICY_FIELDS if name != "arrivals"]
# A blank among these is a fact that is not known. Among the others it is a rule that is not set.
_FACTS = ("on_order", "backorders", "lead_time", "review_period", "unmet")

# Stock that is coming or owed is often kept in several columns, which add up.
_IN_PARTS = ("on_order", "backorders")


def read_terms(
    table: Table, keys: set[str], defaults: Policy, *, stock: bool
) -> tuple[list[Policy | PoolcastError], list[str]]:
    """A policy for each row, or the reason that it has none; and the columns that are no terms."""
    columns, others = _term_columns(table, keys)
    if not stock and (today := [columns.pop(name) for name in sorted(STOCK & set(columns))]):
        table.reader.tally.note(f"the replay keeps its own stock, and not {quote_all(today)}")
    faults: Faults = {}
    policies: list[Policy | PoolcastError] = []
    terms = _cells(table, columns, faults)
    needed = [name for name in _FACTS if name in columns and name not in defaults.model_fields_set]
    for row in range(table.frame.height):
        own = {name: cells[row] for name, cells in terms.items()}
        if row in faults:
            policies.append(faults[row])
        elif own.get("on_hand", 0) is None:
            fix = "Count the stock, or write 0"
            policies.append(
                table.refuse(Code.BLANK_ON_HAND, "it is blank", fix, row, columns["on_hand"])
            )
        elif blank := [name for name in needed if own[name] is None]:
            fill = Words("Fill it in, or give {} for blank cells", Option(blank[0]))
            policies.append(
                table.refuse(Code.BLANK_TERM, "it is blank", fill, row, columns[blank[0]])
            )
        else:
            try:
                policies.append(policy_for(own, defaults))
            except PoolcastError as error:
                fault = error.faults[0].spelled(as_plain)  # here the terms are columns
                found = f"{fault.where}: {fault.found}"
                policies.append(table.refuse(Code.INVALID_ITEM, found, fault.fix, row))
    return policies, others


def _cells(table: Table, columns: dict[str, str], faults: Faults) -> dict[str, list[Any]]:
    """By term, None where blank."""
    cells = {}
    if amounts := [name for name in columns if name not in WORDS]:
        read = numbers(table, [columns[name] for name in amounts], faults).fill_nan(None)
        cells = {name: column.to_list() for name, column in zip(amounts, read, strict=True)}
    for name in columns.keys() & WORDS:
        words = as_text(table.frame[columns[name]]).str.strip_chars().str.to_lowercase()
        cells[name] = words.replace("", None).to_list()
    return cells


def _term_columns(table: Table, keys: set[str]) -> tuple[dict[str, str], list[str]]:
    if table.find(["order_quantity"]) and table.find(["needs_review"]):
        fix = "Give the table of each item's stock and terms"
        raise table.refuse(Code.UNKNOWN_LAYOUT, "it is a table of orders, not of items", fix)
    if column := table.find(["arrivals"]):
        move = Words("Give deliveries in {}, or their total as on_order", Option("open_orders"))
        raise table.refuse(Code.UNKNOWN_FIELD, "a cell cannot date deliveries", move, column=column)
    columns = {name: column for name in _TERMS if (column := table.find([name]))}
    used = keys | set(columns.values())
    others = [column for column in table.frame.columns if column not in used]
    lacking = [name for name in _TERMS if name not in columns and name != "unit_cost"]
    for column in others:
        if advice := _advice(table, column, lacking):
            raise table.refuse(Code.UNKNOWN_FIELD, f"column {quote(column)} is not a term", advice)
    if not columns:
        found = f"it has no terms, only {quote_all(table.frame.columns)}"
        raise table.refuse(Code.MISSING_COLUMN, found, "Add a column such as on_hand or lead_time")
    if unfit := [name for name in others if not fits_a_cell(table.frame[name])]:
        table.note(f"columns {quote_all(unfit)} hold lists or bytes, and were left out")
    others = [name for name in others if name not in unfit]
    if figures := [name for name in others if holds_numbers(table.frame[name])]:
        table.reader.tally.note(f"{quote(table.name)}: columns {quote_all(figures)} are not terms")
    return columns, others


def _advice(table: Table, column: str, lacking: list[str]) -> str | None:
    """What to do, if this column may hold a term under another name."""
    amounts = [term for term in lacking if term not in WORDS]
    term = slip_for(column, lacking)
    if not term and holds_numbers(table.frame[column]) and (meaning := meaning_of(column)):
        if not meaning.term:
            return meaning.advice
        if meaning.term not in lacking and meaning.term in _IN_PARTS:
            return f"Add it to {meaning.term} if it is {meaning.advice}, or else remove it"
        if meaning.term in lacking:
            return f"Name it {meaning.term} if it is {meaning.advice}, or else remove it"
    term = term or next((each for each in amounts if each in words_of(column)), None)
    return term and f"Name it {term} if that is what it holds, or else remove it"
