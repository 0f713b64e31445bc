"""Choosing a fit's stiffness and damping, iteration by iteration, and deciding when it is done.

The stiffness is the weight of the movement's roughness, beside the sum of the points' squared distances. It is the
largest of three.

- The one that makes the data most likely, as in Bayesian ridge regression: the noise's variance, over the roughness for
  each degree of freedom. So it is high where the start was right already.
- One that keeps the cage from folding to follow noise, or detail that it has too few faces for.
- One that fades, so that a far start moves as a whole before it bends.

The last two go with the square of the misfit, in units of an edge. So on clean points all three vanish.

Near the end of a clean fit, two more things matter.

- A step needs a stiffness that goes with the misfit itself, as in the Levenberg-Marquardt method. With less, the cage
  slides far along the surface to gain little.
- Only a few points may be left to meet, as at a rim that is growing. That is no noise, so the cage must not *recoil*
  toward its start. Points that a rim has passed no longer pull at it, and it would fall back behind them.
"""

from __future__ import annotations

import math

import numpy as np

from subdivlab.fit.edges import Edges
from subdivlab.fit.newton import Outcome
from subdivlab.fit.pairs import Holds, Misfit

# Stiffnesses, in units of the points' weight for each edge.
_AGAINST_FOLDS = (1.5, 6)  # at a misfit of one edge, for each of the `_NOISES`
_AT_FIRST = 150  # likewise
_AGAINST_SLIDING = 0.1  # likewise
_MOST_HELD_WHILE_FAR = 0.5  # see `Schedule._hold`
_LEAST = 1e-12
_MOST = 1e6

_NOISES = (0.005, 0.015)  # of the cage's size. The larger is as thick as thin parts are, and would inflate them
_LARGEST_MISFIT = 0.1  # of the cage's size. A larger one would keep a small cage from growing
_HOLD = 2  # for each edge and unit of stiffness
_FAR_HOLD = 5  # times the stiffness against sliding
_FADE = 0.55  # the share of the fading stiffness that is left after an iteration
_FASTEST_FALL = 30  # the stiffness's divisor in one iteration, at most
_MOST_FREEDOM = 0.9  # for each point. The rest tells the noise
_FEWEST_POINTS = 20  # fewer cannot tell noise from shape, and are taken to be exact
_EVEN_MISFIT = 0.25  # the median distance over the RMS, below which the recoil fades. Gaussian noise has 0.67

_SETBACK = 1.1  # the misfit's growth in one iteration, beyond which the damping rises
_DAMPING_RISE = 4
_DAMPING_FALL = 2

_EXACT = 2e-6  # the misfit, as a share of the cage's size, at which the fit ends if no point is unmet
_STALLED = 1e-3  # the share of the squared distances that a step must save, for the fit to go on


class Schedule:
    """The weights in the next step's equation (newton.py). A given `smoothness` replaces the two that do not fade."""

    def __init__(self, edges: Edges, misfit: Misfit, smoothness: float | None) -> None:
        self._edges = edges
        self._smoothness = smoothness
        self._misfit = misfit
        self._faded = 1.0
        self._edge_length = edges.usual_length
        self._evident = 0.0  # the stiffness that the data call for
        self.damping = 1.0
        self._stiffness = self._bounded(max(self._fading(), self._lasting()))
        self.is_done = False

    def update(self, outcome: Outcome, misfit: Misfit) -> None:
        """Take in a step, and the misfit that it led to."""
        is_setback = misfit.rms > _SETBACK * self._misfit.rms
        self.damping = self.damping * _DAMPING_RISE if is_setback else max(self.damping / _DAMPING_FALL, 1)
        self._misfit = misfit
        self._faded *= _FADE
        growth = math.sqrt(outcome.roughness / self._edges.edge_count)  # of a usual edge, if the cage was far too small
        self._edge_length = max(self._edges.usual_length, growth)
        self._evident = self._most_likely(outcome)

        lasting = self._lasting()
        passing = max(self._fading(), self._stiffness / _FASTEST_FALL)
        stiffness = self._bounded(max(lasting, passing))
        has_settled = passing <= self._bounded(lasting) and stiffness > self._stiffness / 2
        is_exact = misfit.rms < _EXACT and misfit.unmet < 1 / 2
        self.is_done = is_exact or (has_settled and outcome.saving < _STALLED * misfit.squares)
        self._stiffness = stiffness

    @property
    def stiffness(self) -> float:
        """The weight of the step's roughness."""
        return self._bounded(max(self._stiffness, self._against_sliding()))

    @property
    def recoil(self) -> float:
        """The weight of the roughness of the movement so far. That of a given smoothness never fades."""
        even = _EVEN_MISFIT * self._misfit.rms
        share = (self._misfit.median / even) ** 2 if self._misfit.median < even else 1
        return max(share * self._stiffness, min((self._smoothness or 0) * self._unit(), self._stiffness))

    @property
    def holds(self) -> Holds:
        """Surface near the scan may only lie in a gap of it, and so is let go sooner than the rest."""
        far_stiffness = max(self._stiffness, _FAR_HOLD * self._against_sliding())
        return Holds(near=self._hold(self._stiffness), far=self._hold(far_stiffness))

    def _hold(self, stiffness: float) -> float:
        """One that acts within about an edge.

        While the cage is stiff only because it is far, a full hold on a few sites would pin all of it.
        """
        stiffness = min(stiffness, max(self._evident, _MOST_HELD_WHILE_FAR * self._unit()))
        return _HOLD * stiffness * self._edges.edge_count

    def _lasting(self) -> float:
        if self._smoothness is not None:
            return self._smoothness * self._unit()
        against_folds = float(np.interp(self._misfit.rms, _NOISES, _AGAINST_FOLDS))
        return max(against_folds * self._unit() * self._squared_misfit(), self._evident)

    def _most_likely(self, outcome: Outcome) -> float:
        if not outcome.roughness > 0 or self._misfit.weight < _FEWEST_POINTS:
            return 0.0
        freedom = min(outcome.freedom, _MOST_FREEDOM * self._misfit.weight)
        variance = self._misfit.squares / (self._misfit.weight - freedom) if freedom else 0.0
        return variance * freedom / outcome.roughness

    def _fading(self) -> float:
        return _AT_FIRST * self._faded * self._unit() * self._squared_misfit()

    def _against_sliding(self) -> float:
        return _AGAINST_SLIDING * self.damping * self._unit() * math.sqrt(self._squared_misfit())

    def _bounded(self, stiffness: float) -> float:
        return min(max(stiffness, _LEAST * self._unit()), _MOST * self._unit())

    def _unit(self) -> float:
        return self._misfit.weight / self._edges.edge_count

    def _squared_misfit(self) -> float:
        return (min(self._misfit.rms, _LARGEST_MISFIT) / self._edge_length) ** 2
