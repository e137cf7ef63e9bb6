"""What became of each member, in one byte."""

import numpy as np

from poolcast.contract.codes import Code
from poolcast.numerics.kernel import Codes

# A member that is used holds the bits of what was done to it.
USED = 0
REPAIRED = 1
CLIPPED = 2

# From here on it is left out. These two are by the caller's wish:
EXCLUDED = 8
NOT_EXPECTED = 8
ZERO_WEIGHT = 9

# From here on the forecast is degraded:
DEGRADED = 10
MISSING = 10
FAILED = 11

# From here on the member is invalid, which rejects the forecast unless on_invalid is exclude:
INVALID = 12
WRONG_LENGTH = 12
NOT_FINITE = 13
CROSSING = 14
UNWEIGHTED = 15
TOO_FEW_STEPS = 16

# From here on the forecast is rejected under either policy:
FATAL = 17
MISSPELLED = 17
UNEXPECTED = 18
DUPLICATE = 19

CODES = {
    ZERO_WEIGHT: Code.ZERO_WEIGHT,
    MISSING: Code.MISSING,
    FAILED: Code.FAILED,
    WRONG_LENGTH: Code.WRONG_LENGTH,
    NOT_FINITE: Code.NOT_FINITE,
    CROSSING: Code.CROSSING,
    UNWEIGHTED: Code.UNWEIGHTED,
    TOO_FEW_STEPS: Code.WRONG_LENGTH,
    MISSPELLED: Code.UNWEIGHTED,
    UNEXPECTED: Code.UNEXPECTED_MEMBER,
    DUPLICATE: Code.DUPLICATE_MEMBER,
}


def over_steps(status: Codes) -> Codes:
    """From ``(member, step, lane)``: a member that is out at any step is out of the total."""
    worst = status.max(axis=1)
    changes = np.bitwise_or.reduce(status, axis=1)
    return np.ascontiguousarray(np.where(worst >= EXCLUDED, worst, changes))
