"""Least squares for input nonlinear plants, after Xiong, Fan and Ding (J. Appl. Math. 2012, article 684074).

The paper's tables follow one run at each noise level. Its comparison is then repeated over several seeds, beside
maximum likelihood and the Cramér-Rao bound. The paper has no example for RGELS, so that plant is our own.

Usage: python examples/xiong_2012.py [seeds]    Writes xiong_2012.png.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import blockid as bi
from blockid.plants import example_h1, example_h2

SEEDS = int(sys.argv[1]) if len(sys.argv) > 1 else 4
TAPS, LENGTHS, LEVELS = ["u", "y"], [100, 200, 500, 1000, 2000, 3000], [0.5, 1.5]
PUBLISHED = bi.RLS(warmup=0, recovery="average")

# The recursion moves theta, the products of b and c. Averaging their ratios then gives b and c themselves.
THETA = {"a1": -1.35, "a2": 0.75, "c1": 1, "c2": 0.5, "c3": 0.2, "b2 c1": 1.68, "b2 c2": 0.84, "b2 c3": 0.336}
SYMBOLS = {"y.a[1]": "a1", "y.a[2]": "a2", "x.b[2]": "b2"} | {f"m.coefficients[{n}]": f"c{n}" for n in (1, 2, 3)}


def symbol(product):
    return " ".join(sorted(SYMBOLS[name] for name in product.split(" * ")))


def show(title, rows, truth):
    table, truth = pd.DataFrame(rows, index=LENGTHS)[list(truth)], pd.Series(truth)
    table["error %"] = 100 * np.linalg.norm(table - truth, axis=1) / np.linalg.norm(truth)
    table.loc["true"] = truth
    print(title, table.to_string(float_format="{:.4f}".format, na_rep=""), "", sep="\n")


model, u = example_h1(unknown=True), np.random.default_rng(0).standard_normal(LENGTHS[-1])
for level in LEVELS:
    plant, estimator = example_h1(level), PUBLISHED.attach(model, TAPS)
    data, clean = plant.simulate({"u": u}, seed=0), plant.simulate({"u": u}, noise=False)["y"]
    products, separated = [], []
    for length in LENGTHS:
        estimator.update(data[estimator.samples : length])
        products.append({symbol(name): value for name, value in estimator.theta.items()})
        separated.append({short: estimator.params[name] for name, short in SYMBOLS.items()})
    print(f"Noise {level}: noise-to-signal ratio {np.std(data['y'] - clean) / np.std(clean):.2%}\n")
    show("The products", products, THETA)
    show("The separated parameters", separated, {short: plant.params[name] for name, short in SYMBOLS.items()})

settings = {"samples": [200, 3000], "seeds": SEEDS, "jobs": 1}
methods = {"RLS, as published": PUBLISHED, "RLS": bi.RLS(), "PEM": bi.PEM()}
white = bi.study(example_h1(), model, TAPS, methods, noise=LEVELS, **settings)
print("White noise", white, "", sep="\n")

methods = {"RGELS, as published": bi.RGELS(warmup=0, recovery="average", startup=1), "RGELS": bi.RGELS()}
coloured = bi.study(example_h2(), example_h2(unknown=True), TAPS, methods | {"PEM": bi.PEM()}, **settings)
print("Coloured noise", coloured, sep="\n")

axes = plt.figure(figsize=(10, 7), layout="constrained").subplot_mosaic("AB;CC")
bi.plot.errors(white, ax=[axes["A"], axes["B"]])
bi.plot.spread(coloured, ax=axes["C"])
plt.savefig("xiong_2012.png")
