"""The little that extraction needs of HiGHS."""

import importlib
import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from .interrupts import run_interruptibly


class Solution(NamedTuple):
    ones: set[int]
    """The variables that are at least 1. Empty if nothing was found."""
    bound: float
    is_optimal: bool


class IntegerProgram:
    """A mixed integer program to minimise, with a feasible point to start from."""

    def __init__(self) -> None:
        self._columns: list[tuple[float, float, float, float, bool]] = []
        self._rows: list[tuple[Mapping[int, float], float, float]] = []

    def variable(
        self, start: float, *, cost: float = 0, low: float = 0, high: float = 1, whole: bool = True
    ) -> int:
        self._columns.append((float(start), cost, float(low), high, whole))
        return len(self._columns) - 1

    def require(self, terms: Mapping[int, float], low: float, high: float = math.inf) -> None:
        self._rows.append((terms, low, high))

    def solve(self, deadline: float) -> Solution:
        """Search until the optimum is proved, or until `time.monotonic()` passes the deadline."""
        highspy: Any = importlib.import_module("highspy")  # Only some of its versions have annotations.
        solver = highspy.Highs()
        for option, value in {"output_flag": False, "parallel": "off", "mip_rel_gap": 0.0}.items():
            solver.setOptionValue(option, value)
        solver.passModel(self._model(highspy))
        start = highspy.HighsSolution()
        start.col_value = [column[0] for column in self._columns]
        solver.setSolution(start)
        solver.setOptionValue("time_limit", max(deadline - time.monotonic(), 0.0))
        solver.HandleUserInterrupt = True
        run_interruptibly(solver.run, solver.cancelSolve)
        status, statuses = solver.getModelStatus(), highspy.HighsModelStatus
        if status not in (statuses.kOptimal, statuses.kTimeLimit):
            return Solution(set(), -math.inf, False)
        ones = {column for column, value in enumerate(solver.getSolution().col_value) if value > 0.5}
        return Solution(ones, solver.getInfo().mip_dual_bound, status == statuses.kOptimal)

    def _model(self, highspy: Any) -> Any:
        model, kinds = highspy.HighsLp(), highspy.HighsVarType
        model.num_col_, model.num_row_ = len(self._columns), len(self._rows)
        _, model.col_cost_, model.col_lower_, model.col_upper_, whole = zip(*self._columns, strict=True)
        model.integrality_ = [kinds.kInteger if each else kinds.kContinuous for each in whole]
        rows, model.row_lower_, model.row_upper_ = zip(*self._rows, strict=True)
        starts = [0]
        for terms in rows:
            starts.append(starts[-1] + len(terms))
        matrix = model.a_matrix_
        matrix.format_, matrix.start_ = highspy.MatrixFormat.kRowwise, starts
        matrix.index_ = [column for terms in rows for column in terms]
        matrix.value_ = [value for terms in rows for value in terms.values()]
        return model
