"""The routes under /v1. Each only translates: the engine decides."""

from poolcast.contract.messages import Combination
from poolcast.documents import combine
from poolcast.service import examples
from poolcast.service.operation import JSON, Call, Operation, Reply, json_reply


def combine_one(call: Call) -> Reply:
    """Validate the members, pool their quantiles, and say who took part and whether they agree."""
    return json_reply(combine.combine_one(call.body, call.runtime, call.tally))


OPERATIONS = [
    Operation(
        "/v1/combine",
        "Combine one forecast",
        combine_one,
        takes={JSON: combine.ONE.body},
        gives={JSON: Combination},
        options=combine.ONE.options,
        examples=examples.COMBINE,
        single=True,
    ),
]
