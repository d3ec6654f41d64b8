"""Draw a model's block diagram."""

import argparse
from pathlib import Path

from ..blocks.errors import BlockidError
from ..identify import Fit
from . import choices, taps
from .console import Exit, paragraph
from .files import check_outputs, diagram_suffixes

_EXAMPLES = """\
examples:
  blockid draw plant.json -o plant.svg
  blockid draw wiener_hammerstein:first=3,f=5 -o model.tex
  blockid draw model.json --taps u q -i RecursivePEM -o estimator.pdf"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"{_EXAMPLES}\n\n{paragraph('structures', choices.STRUCTURES)}"
    add = parser.add_argument
    add("model", metavar="MODEL", help="a graph or fit saved as .json, or a ready-made structure")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help=".svg, .pdf, .png, .tex, .dot or .mmd")
    add("--taps", nargs="+", default=(), metavar="TAP", help="also show these taps and their auxiliary model")
    add("-i", "--identifier", metavar="NAME", help="the identifier beside the taps, PEM by default")


def run(options: argparse.Namespace) -> Exit:
    check_outputs([(options.output, diagram_suffixes())], [options.model])
    loaded = choices.model(options.model)
    if options.taps:
        model = loaded.model if isinstance(loaded, Fit) else loaded
        choices.identifier(options.identifier or "PEM").attach(model, taps.parsed(options.taps)).draw(options.output)
    elif options.identifier:
        raise BlockidError("An identifier is drawn with its taps. Give --taps too.")
    else:
        (loaded.graph if isinstance(loaded, Fit) else loaded).draw(options.output)
    print(f"Wrote {options.output}.")
    return Exit.OK
