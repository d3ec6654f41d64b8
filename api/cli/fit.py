"""Estimate a model from measured data."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from ..blocks.errors import BlockidError
from ..graph import Record, SignalGraph
from ..identify import Fit
from . import choices, taps
from .console import Exit, paragraph, tell
from .files import add_reading_options, check_outputs, diagram_suffixes, read_file, read_taps
from .outcome import Outcome
from .searching import searched

_SEARCH = "search"
_USUAL_SKIP = 100
_EXAMPLES = """\
examples:
  blockid fit run.csv                       search for a structure and orders
  blockid fit run.csv --taps volts rpm --hold-out 0.25 --report fit.html
  blockid fit hammerstein:f=3,b=2,a=2 run1.csv run2.csv -o fitted.json
  blockid fit wiener:thresholds=0.5 bits.csv --taps u q=switch
  blockid fit model.json run.xlsx --taps u y=speed -i RLS:forgetting=0.99

MODEL is a graph or fit saved as .json, or a ready-made structure with its
orders: b and a count a linear block's numerator terms and poles after a delay,
f is a polynomial's degree, and ar and ma are the noise's orders. With no MODEL
the structure is searched for, within limits such as search:max_order=3.
The exit status is 3 if the fit did not converge."""


def configure(parser: argparse.ArgumentParser) -> None:
    lists = paragraph("structures", choices.STRUCTURES), paragraph("identifiers", choices.IDENTIFIERS)
    parser.usage, parser.epilog = "blockid fit [MODEL] DATA... [options]", "\n\n".join([_EXAMPLES, *lists])
    add = parser.add_argument
    add("files", nargs="+", metavar="[MODEL] DATA", help="CSV, TSV, xlsx, .lvm, .mat or .npz; a file an experiment")
    add("--taps", nargs="+", default=(), metavar="TAP", help="the measured signals, each NAME or NAME=COLUMN")
    add("--free", nargs="+", default=(), metavar="NAME", help="blocks or parameters whose values to forget")
    add("-i", "--identifier", default="PEM", metavar="NAME", help="the method, PEM by default; as in PEM:loss=robust")
    add = parser.add_argument_group("results").add_argument
    add("-o", "--output", type=Path, metavar="FIT.json", help="save the fit")
    add("--report", type=Path, metavar="PAGE.html", help="write a report with plots")
    add("--diagram", type=Path, metavar="FILE", help="draw the fitted model, as 'blockid draw' does")
    add("--json", action="store_true", help="print the result as JSON")
    scoring = parser.add_argument_group("scoring")
    add = scoring.add_mutually_exclusive_group().add_argument
    add("--hold-out", type=float, metavar="SHARE", help="score on this share of each file's end, and fit the rest")
    add("--validate", nargs="+", default=(), metavar="FILE", help="score on these files")
    scoring.add_argument("--skip", type=int, metavar="N", help="held-out samples that only set the initial state")
    scoring.add_argument("--horizon", type=int, metavar="N", help="predict N samples ahead, instead of a free run")
    add_reading_options(parser)


def run(options: argparse.Namespace) -> Exit:
    source, paths = _model_and_data(options.files)
    _check(options)
    identifier = choices.identifier(options.identifier)
    model, columns = _model_and_taps(source, paths[0], options)
    if len(set(columns.values())) < len(columns):
        raise BlockidError(f"Two taps have the same column, in {columns}. Give each its own.")
    estimator = None if model is None else identifier.attach(model, columns)
    records = [read_taps(path, columns, options, options.span) for path in paths]
    held_out = [read_taps(path, columns, options, None) for path in options.validate]
    training = records if options.hold_out is None else [x[: _cut(x, options.hold_out)] for x in records]
    if estimator is None:
        fit, ranking = searched(source, training, columns, identifier)
    else:
        fit, ranking = estimator.fit(_one_or_all(training)), None
    skip = max(_USUAL_SKIP, len(fit.graph.equations(fit.dt).states)) if options.skip is None else options.skip
    if options.hold_out is not None:
        skip = min(skip, *(x.samples for x in training))
        held_out = [whole[part.samples - skip :] for whole, part in zip(records, training, strict=True)]
    elif options.skip is None:
        skip = min([skip, *(x.samples // 5 for x in held_out)])
    if options.output:
        fit.save(options.output)  # First, so that nothing that goes wrong later loses the work.
    data, skip = (_one_or_all(held_out), skip) if held_out else (None, 0)
    outcome = Outcome(fit, ranking, data, skip, options.horizon)
    print(outcome.json() if options.json else outcome.text(), flush=True)
    if options.diagram:
        fit.graph.draw(options.diagram)
    if options.report:
        fit.report(options.report, data, skip, options.horizon)
    if not fit.converged:
        tell(f"The fit did not converge. {fit.faults[0]}")
    return Exit.OK if fit.converged else Exit.NOT_CONVERGED


def _model_and_data(files: Sequence[str]) -> tuple[str, Sequence[str]]:
    """The first argument is the model if it is a .json file, or a word that is no file's name."""
    first, *others = files
    named = choices.is_one_of(first, [_SEARCH, *choices.STRUCTURES])
    misspelt = bool(others) and first.partition(":")[0].replace("-", "_").isidentifier()
    if not (choices.is_model_file(first) or ((named or misspelt) and not os.path.isfile(first))):
        return _SEARCH, files
    if not others:
        raise BlockidError(f"{first!r} is a model. Give a data file after it.")
    return first, others


def _check(options: argparse.Namespace) -> None:
    """What can be refused before the work starts."""
    outputs = [(options.output, [".json"]), (options.report, [".html", ".htm"])]
    drawn = [(options.diagram, diagram_suffixes())] if options.diagram else []
    check_outputs([*outputs, *drawn], [*options.files, *options.validate])
    if options.hold_out is not None and not 0 < options.hold_out < 1:
        raise BlockidError(f"--hold-out is {options.hold_out:g}. Give a share between 0 and 1, such as 0.25.")
    if options.skip is not None and options.hold_out is None and not options.validate:
        raise BlockidError("--skip is for held-out data. To leave samples out of the fit, use --span or --skip-lines.")
    for name, least in (("skip", 0), ("horizon", 1)):
        if (value := getattr(options, name)) is not None and value < least:
            raise BlockidError(f"--{name} is {value}, but must be at least {least}.")


def _model_and_taps(source: str, path: str, options: argparse.Namespace) -> tuple[SignalGraph | None, dict[str, str]]:
    """The graph with its unknowns, or None for a search, and the column of each tap."""
    given = taps.parsed(options.taps)
    if choices.is_one_of(source, [_SEARCH]) and not choices.is_model_file(source):
        if options.free or len(given) == 1:
            raise BlockidError("A search takes --taps INPUT... OUTPUT, and no --free. Or name a model to fit.")
        return None, taps.output_last(given) or taps.input_and_output(read_file(path, options))
    loaded = choices.model(source)
    if isinstance(loaded, Fit):
        return loaded.graph.free(*options.free) if options.free else loaded.model, given or loaded.taps.columns
    model = loaded.free(*options.free) if options.free else loaded
    if not model.layout.free.any():
        raise BlockidError(f"Every value in {source!r} is known. Say which to estimate, with --free BLOCK...")
    if choices.is_model_file(source) or len(given) not in (0, 2):
        return model, given or taps.inputs_and_ends(model)
    pair = taps.output_last(given) or taps.input_and_output(read_file(path, options))
    return model, dict(zip(taps.inputs_and_ends(model), pair.values(), strict=True))


def _cut(record: Record, share: float) -> int:
    return min(round(record.samples * (1 - share)), record.samples - 1)


def _one_or_all(records: list[Record]) -> Record | list[Record]:
    return records if len(records) > 1 else records[0]
