"""The cases of the speed table. Peers' interpreters import these modules, so blockid is imported where it is used."""

from . import fits, online, scaling, simulation, workflow

SECTIONS = {
    "Simulation": simulation.CASES,
    "Fits": fits.CASES,
    "Online estimation": online.CASES,
    "Long records and large graphs": scaling.CASES,
    "Files, commands and cores": workflow.CASES,
}
CASES = {case.name: case for cases in SECTIONS.values() for case in cases}
