"""What surrounds a fit: the command line, files, scores, and work on several cores."""

import os
from functools import partial

import numpy as np

from . import fits, sandwich
from .case import Case
from .simulation import process

FIT_BY_HAND = """
import pandas as pd
from speed import by_hand
data = pd.read_csv("in.csv")
print(by_hand.box_jenkins(data.u.values, data.y.values))
"""


def on_file(contender):
    """A contender that starts from the record as a CSV file."""

    def prepared(kind, u, y):
        np.savetxt("in.csv", np.transpose([u, y]), "%.9g", ",", header="u,y", comments="")
        return contender()

    return prepared


@on_file
def read_blockid():
    import blockid as bi

    return lambda: bi.read("in.csv")["y"]


@on_file
def read_pandas():
    import pandas as pd

    return lambda: pd.read_csv("in.csv")["y"]


def score_blockid(kind, **data):
    import blockid as bi

    fit = bi.PEM().attach(bi.plants.oe(offset=False), ["u", "y"]).fit(data)
    return lambda: [fit.compare(data)["y"].rmse]


def score_lfilter(kind, u, y):
    from . import by_hand

    theta = by_hand.oe(u, y)[0]
    return lambda: [np.sqrt(np.mean((y - by_hand.response(theta, u)) ** 2))]


def draw():
    plant = sandwich.graph(closed=True)
    return lambda: [plant.draw("plant.svg") or 0]


def study(jobs):
    import blockid as bi

    plant, model = bi.plants.example_h2(), bi.plants.example_h2(unknown=True)
    methods = [bi.RGELS(), bi.PEM()]
    return bi.study(plant, model, ["u", "y"], methods, samples=3000, seeds=100, jobs=jobs, progress=False).runs["error"]


def search(jobs):
    import blockid as bi

    data = bi.plants.example_h2().simulate(fits.excitation(3000), seed=0)
    return [bi.search(data, "u", "y", jobs=jobs, progress=False).best.log_likelihood]


def on_cores(name, title, work):
    def one_core():
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        return partial(work, 1)

    return Case(
        name, title, dict, {"blockid": lambda: partial(work, 2), "one core": one_core}, {"one core": 1.7}, cores=2
    )


FIT_COMMANDS = {
    "blockid": on_file(partial(process, "-m", "blockid", "fit", "box_jenkins", "in.csv", "--taps", "u", "y")),
    "pandas, scipy": on_file(partial(process, "-c", FIT_BY_HAND)),
}


def record(samples, kind="box_jenkins"):
    return partial(fits.linear_record, kind, samples)


CASES = [
    Case("command-fit", "`blockid fit`, Box-Jenkins, 10,000 samples", record(10**4), FIT_COMMANDS, tolerance=None),
    Case("command-fit-large", "The same, 1,000,000 samples", record(10**6), FIT_COMMANDS, tolerance=None),
    Case("read", "Read a CSV file of 1,000,000 rows", record(10**6), {"blockid": read_blockid, "pandas": read_pandas}),
    Case(
        "score",
        "Score a fit on 100,000 samples, against the error alone",
        record(10**5, "oe"),
        {"blockid": score_blockid, "lfilter": score_lfilter},
        tolerance=1e-4,
    ),
    Case("draw", "Draw the closed loop as SVG", dict, {"blockid": draw}),
    on_cores("study", "A study of 200 fits, on two cores", study),
    on_cores("search", "A search over structures, 3,000 samples, on two cores", search),
]
