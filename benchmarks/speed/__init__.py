"""The cases of the speed table. Peers' interpreters import these modules, so only numpy is imported at the top."""

from . import fits, simulation

SECTIONS = {"Simulation": simulation.CASES, "Fits": fits.CASES}
CASES = {case.name: case for cases in SECTIONS.values() for case in cases}
