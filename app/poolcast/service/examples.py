"""Requests that Swagger UI offers. They also warm the kernels, and tests send each one."""

from typing import Any, NamedTuple

from poolcast.contract.media import CSV, JSON


class Example(NamedTuple):
    summary: str
    value: Any
    media_type: str = JSON
    status: int = 200


def _members(*starts: float) -> list[dict[str, Any]]:
    return [
        {"name": name, "quantiles": [start + rise for rise in range(9)]}
        for name, start in zip("ABCD", starts, strict=False)
    ]


TWO_CAMPS = {"id": "part-7", "members": _members(80, 84, 136, 140)}
_THREE_DAYS = [
    {"name": name, "steps": [[start + day + 3 * rise for rise in range(9)] for day in (0, 4, 9)]}
    for name, start in (("A", 20), ("B", 23), ("C", 18))
]

COMBINE = {
    "split": Example("Split: half expect 86, half 142", TWO_CAMPS),
    "consensus": Example("Consensus: all expect 114", {"members": _members(110, 111, 110.5, 109)}),
    "outlier": Example("Outlier: one member is far off", {"members": _members(80, 82, 84, 140)}),
    "failed_member": Example(
        "Failed member: C timed out",
        {"members": [*_members(80, 84), {"name": "C", "quantiles": None, "error": "timed out"}]},
    ),
    "refused_input": Example(
        "Refused input: B's quantiles fall",
        {
            "members": [
                *_members(80),
                {"name": "B", "quantiles": [84, 85, 83, 87, 88, 89, 90, 91, 92]},
            ]
        },
        status=422,
    ),
    "other_forms": Example(
        "Other forms: samples, a normal and a mixture of normals",
        {
            "members": [
                {"name": "A", "samples": [96, 104, 99, 111, 87, 102]},
                {"name": "B", "normal": {"mean": 100, "sd": 8}},
                {"name": "C", "normal": {"mean": [95, 108], "sd": [4, 6], "weights": [2, 1]}},
            ]
        },
    ),
    "steps": Example("Steps: three days and their total", {"members": _THREE_DAYS, "total": True}),
    "options": Example(
        "Options: a weighted mixture with p95",
        TWO_CAMPS
        | {
            "method": "mixture",
            "weights": {"A": 4, "B": 3, "C": 2, "D": 1},
            "output_levels": [0.5, 0.9, 0.95],
            "lower_bound": 0,
        },
    ),
}

COMBINE_BATCH = {
    "catalogue": Example(
        "Three items, one with too few members",
        {
            "forecasts": [
                TWO_CAMPS,
                {"id": "part-8", "members": _members(20, 21, 22)},
                {"id": "part-9", "members": _members(5)},
            ]
        },
    )
}

_TABLE = """\
series,member,p10,p50,p90
part-7,A,80,84,88
part-7,B,136,140,144
part-8,A,20,24,28
part-8,B,21,25,29
"""
TABLE = {"plain": Example("Two items, two members", _TABLE, CSV)}

ORDER = {
    "split": Example(
        "Split: the order needs review", TWO_CAMPS | {"service_level": 0.9, "scenarios": [90, 145]}
    ),
    "lead_time": Example(
        "Lead time, costs, stock and packs",
        {
            "members": _THREE_DAYS,
            "lead_time": 2,
            "shortage_cost": 19,
            "leftover_cost": 1,
            "on_hand": 40,
            "pack_size": 12,
        },
    ),
    "lost_sales": Example(
        "Lead time, review period, stock, packs and arrivals, with lost sales",
        {
            "members": _THREE_DAYS,
            "unmet": "lost",
            "service_level": 0.95,
            "lead_time": 2,
            "review_period": 1,
            "on_hand": 10,
            "arrivals": [0, 24],
            "pack_size": 12,
        },
    ),
}

ORDER_BATCH = {
    "catalogue": Example(
        "Two items, each with its own stock",
        {
            "forecasts": [
                TWO_CAMPS | {"on_hand": 30},
                {"id": "part-8", "members": _THREE_DAYS, "on_hand": 12, "lead_time": 2},
            ],
            "service_level": 0.95,
        },
    )
}

_SOLD = (21, 26, 19, 30, 24, 17, 28, 23, 33, 20, 25, 27)
HISTORY = {
    "twelve_days": Example(
        "Twelve made-up days of one item",
        {
            "forecasts": [
                {"series": "part-7", "date": f"2026-03-{day:02}", "step": 1, "member": name}
                | dict(zip(("p10", "p50", "p90"), quantiles, strict=True))
                for day in range(1, 13)
                for name, quantiles in (("A", (18, 24, 31)), ("B", (16, 19, 22)))
            ],
            "actuals": [
                {"series": "part-7", "date": f"2026-03-{day:02}", "actual": sold}
                for day, sold in enumerate(_SOLD, start=1)
            ],
        },
    )
}
