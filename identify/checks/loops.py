"""The checks for a loop that passes through a measured signal."""

import networkx as nx

from ...blocks.errors import BlockidError, listing
from ..solver import Solution, Solver
from .rivals import better, disagreement, is_doubtful


def with_loops_searched_open(solution: Solution, solver: Solver) -> Solution:
    """Search again with the readings fed back in place of the simulated signals, and descend from that result.

    Most guesses make a simulated loop oscillate or diverge. Opened at its sensor, it has a far gentler cost.
    """
    problem, taps = solution.problem, solution.problem.taps
    network = taps.model.wiring.network
    simulated = [sensor.tap for sensor in problem.sensors if sensor.own_noise and sensor.kind == "exact"]
    if not (solver.effort and is_doubtful(solution)) or problem.criterion.gaps:
        return solution
    free = network.subgraph(network.nodes - taps.driving)
    if not any(len(loop) > 1 and loop.intersection(simulated) for loop in nx.strongly_connected_components(free)):
        return solution
    opened = solver.solve(problem.with_taps(taps.with_loops_opened()))
    return better(solution, solver.polished(problem.on(problem.experiments), opened.values))


def check_feedback(solution: Solution, solver: Solver) -> None:
    """A fault if the residual has colour, and simulating the whole loop from its outside inputs changes the estimate.

    A measured controller output carries past noise, which a wrong noise model mistakes for the plant's response.
    The outside inputs carry none, so that the simulated loop gives the right estimate whatever the noise.
    """
    conclusion, problem, taps = solution.conclusion, solution.problem, solution.problem.taps
    downstream = {x for tap in conclusion.left.coloured for x in nx.descendants(taps.model.wiring.network, tap)}
    fed_back = [tap for tap in taps.driving if tap in downstream]
    if conclusion.faults or not fed_back or not set(taps.model.inputs) <= taps.columns.keys():
        return
    try:
        closed = problem.with_taps(taps.with_loops_simulated())
    except BlockidError:
        return
    levels = {f"{sensor.own_noise}.std": 1.0 for sensor in closed.sensors}
    rival = solver.polished(closed, levels | solution.values)
    if not rival.conclusion.faults and (change := disagreement(solution, rival)):
        conclusion.faults.append(
            f"Feedback biases this estimate: the noise has a colour that the model lacks, and it returns through "
            f"{listing(fed_back)}. Without that tap, {change}. Add an ARMANoise of enough order where the noise "
            "enters, or leave the tap out."
        )
