"""Who took part in a total."""

from poolcast.combining.plan import Plan
from poolcast.combining.report import Report
from poolcast.combining.roster import Roster
from poolcast.data.forecasts import Forecasts
from poolcast.data.status import over_steps
from poolcast.numerics.kernel import Codes, Flags, Floats


class CoverReport(Report):
    """A report on totals, which says at which step a member went wrong."""

    def __init__(
        self,
        steps: Forecasts,
        plan: Plan,
        roster: Roster,
        step_status: Codes,
        failed: Flags,
        own_weights: Floats | None,
    ) -> None:
        super().__init__(steps, plan, roster, over_steps(step_status), failed, own_weights)
        self._step_status = step_status

    def _found(self, forecast: int, member: int, status: int) -> str:
        by_step = self._step_status[member, :, forecast] == status
        step = int(by_step.argmax())
        found = super()._found(forecast * len(by_step) + step, member, status)
        return found if by_step.all() or not self._with_values else f"at step {step + 1}, {found}"
