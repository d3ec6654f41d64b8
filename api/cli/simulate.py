"""Run a model on inputs from a file, or on ready-made signals."""

import argparse
from pathlib import Path

from ..blocks.errors import BlockidError, listing, suggestion
from ..blocks.parameters import whole_number
from ..graph import Record
from ..graph.selection import select
from ..identify import Fit
from . import choices, taps
from .console import Exit, paragraph
from .files import add_reading_options, check_outputs, read_taps

_USUAL_SAMPLES, _MOST_SAMPLES = 1000, 10**8
_EXAMPLES = """\
examples:
  blockid simulate fitted.json inputs.csv --no-noise -o run.csv
  blockid simulate plant.json log.csv --taps u=volts y=rpm -o run.csv
  blockid simulate plant.json --input u=prbs:hold=5 load=0.2 -o run.csv
  blockid simulate example_h1 --input u=filtered_noise --samples 3000 -o run.csv

The run starts from rest."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "blockid simulate MODEL [INPUTS] -o RUN.csv [options]"
    parser.epilog = f"{_EXAMPLES}\n\n{paragraph('signals', choices.SIGNALS)}"
    add = parser.add_argument
    add("model", metavar="MODEL", help="a graph or fit saved as .json, or a ready-made structure with its values")
    add("data", metavar="INPUTS", nargs="?", help="a data file with a column for each input")
    add("-o", "--output", type=Path, required=True, metavar="RUN.csv", help="where to write the signals")
    add("--taps", nargs="+", default=(), metavar="TAP", help="the signals to write, each NAME or NAME=COLUMN")
    add("--input", nargs="+", default=(), metavar="NAME=SIGNAL", help="an input as a number or a ready-made signal")
    add("--samples", type=int, metavar="N", help=f"the length with no file, {_USUAL_SAMPLES} by default")
    add("--seed", type=int, default=0, metavar="N", help="of the noise and the signals, 0 by default")
    add("--no-noise", dest="noise", action="store_false", help="leave the noise blocks silent")
    add_reading_options(parser)


def run(options: argparse.Namespace) -> Exit:
    check_outputs([(options.output, [".csv"])], filter(None, [options.model, options.data]))
    loaded, written = choices.model(options.model), taps.parsed(options.taps)
    if len(set(written.values())) < len(written):
        raise BlockidError("Two taps have the same column. Give each its own.")
    graph, columns = (loaded.graph, loaded.taps.columns) if isinstance(loaded, Fit) else (loaded, {})
    made = taps.parsed(options.input, "SIGNAL")
    for name in made.keys() - set(graph.inputs):
        raise BlockidError(f"The model has no input {name!r}. {suggestion(name, graph.inputs)}")
    wanted = {name: (columns | written).get(name, name) for name in graph.inputs if name not in made}
    given = _measured(wanted, options)
    samples = given.samples if wanted else _USUAL_SAMPLES if options.samples is None else options.samples
    samples, seed = (
        whole_number(samples, "--samples", 1, _MOST_SAMPLES),
        whole_number(options.seed, "--seed", most=2**62),
    )
    dt = graph.sample_time(given.dt)
    signals = {name: choices.signal(x, samples, dt, seed + k) for k, (name, x) in enumerate(made.items(), 1)}
    inputs = Record({**select(given, wanted), **signals}, dt)
    result = graph.simulate(inputs, seed=seed, noise=options.noise, taps=list(written) or None, samples=samples)
    named = {written.get(name, name): values for name, values in result.items()}
    Record.restore(named, dt, given.time if wanted and given.timed else None, {}).save(options.output)
    print(f"Wrote {samples} samples of {listing(named)} to {options.output}.")
    return Exit.OK


def _measured(wanted: dict[str, str], options: argparse.Namespace) -> Record:
    """The inputs that come from the file. With no file, just the sample time."""
    if options.data is None:
        if wanted:
            raise BlockidError(f"Input {listing(wanted)} needs a data file, or --input {next(iter(wanted))}=prbs.")
        return Record({}, options.read_dt)
    if not wanted:
        raise BlockidError(f"No input is left to read from {options.data!r}. Leave the file out.")
    if options.samples is not None:
        raise BlockidError("The file sets the length. Leave out --samples, and use --span for a part of it.")
    return read_taps(options.data, wanted, options, options.span)
