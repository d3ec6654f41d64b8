"""Second opinions on a solution. Each looks for one way in which a fit goes wrong and still converges.

A check costs little until the data hints at its trouble. It then fits a rival, and returns the better solution
or adds a fault to the conclusion.
"""

import numpy as np

from ..solver import Solution, Solver
from .excitation import check_limits_reached, check_steady_response
from .loops import check_feedback, with_loops_searched_open
from .offsets import with_offset_checked
from .spikes import check_spikes
from .steady import with_steady_start
from .unstable import with_needless_instability_removed, with_unstable_blocks


@np.errstate(all="ignore")
def reviewed(solution: Solution, solver: Solver) -> Solution:
    measured = solution.problem.experiments
    for improve in (
        with_unstable_blocks,
        with_loops_searched_open,
        with_steady_start,
        with_needless_instability_removed,
        with_offset_checked,
    ):
        solution = improve(solution, solver)
    check_steady_response(solution.conclusion)
    check_limits_reached(solution.conclusion)
    check_spikes(solution, solver, measured)
    check_feedback(solution, solver)
    return solution
