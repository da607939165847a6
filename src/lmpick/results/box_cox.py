"""`BoxCox`: the wrapper of a response's best power."""

from lmpick.diagnostics.box_cox import PowerProfile
from lmpick.results.wrapper import Drawn
from lmpick.tables import defined


class BoxCox(Drawn[PowerProfile]):
    """The result of `Fit.box_cox`. `.plot()` draws the profile likelihood."""

    @property
    def power(self) -> float:
        """The most likely power of the response; 0 stands for its logarithm."""
        return self.record.power

    @property
    def conf_low(self) -> float | None:
        """The lower limit of the likelihood-ratio interval; None if there is none."""
        return defined(self.record.conf_low)

    @property
    def conf_high(self) -> float | None:
        """The upper limit of that interval."""
        return defined(self.record.conf_high)
