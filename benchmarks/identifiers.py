"""The identifiers on the papers' examples: error in percent of the true vector, as median/90th percentile.

Usage: python benchmarks/identifiers.py [runs] [first seed] [section ...]
"""

import sys
import time
from pathlib import Path

import numpy as np

import blockid as bi

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import papers
from papers import AS_PUBLISHED, GRADIENT, H_NAMES, H_THETA, H_TRUTH, S_NAMES, S_TRUTH, error, picked

UY, UQ = ["u", "y"], ["u", "q"]
DEFAULTS = [bi.SG(), bi.MISG(), bi.FilteredMISG(), bi.InternalIteration(), bi.AuxiliaryRLS(), bi.RecursivePEM()]


def show(label, errors, remark=""):
    cells = zip(*np.percentile(np.reshape(errors, (len(errors), -1)), [50, 90], axis=0), strict=True)
    print(f"  {label:<34}{''.join(f'{a:.3g}/{b:.3g}'.ljust(13) for a, b in cells)}{remark}", flush=True)


def along(identifier, model, taps, data, lengths):
    """One estimator, as it stands after each of these numbers of samples."""
    estimator = identifier.attach(model, taps)
    for length in lengths:
        estimator.update({tap: data[tap][estimator.samples : length] for tap in taps})
        yield estimator


def in_batch(identifier, model, taps, data, lengths):
    return (identifier.attach(model, taps).fit({tap: data[tap][:n] for tap in taps}) for n in lengths)


def off(results, names, truth):
    return [error(picked(result.params, names), truth) for result in results]


def h1(seeds):
    """Example H1 as published, at 100, 500 and 3,000 samples"""
    model, lengths = papers.h_model(), (100, 500, 3000)
    for std in (0.5, 1.5):
        records = [papers.h_data(seed, 3000, std) for seed in seeds]
        ratio = np.median([100 * np.std(x["y"] - x["clean"]) / np.std(x["clean"]) for x in records])
        runs = (along(bi.RLS(warmup=0), model, UY, x, lengths) for x in records)
        errors = [[error(picked(x.theta, papers.H_PRODUCTS), H_THETA) for x in run] for run in runs]
        show(f"std {std}, RLS theta", errors, f"noise-to-signal ratio {ratio:.2f}%")
        for recovery in ("average", "svd", "weighted"):
            runs = (along(bi.RLS(warmup=0, recovery=recovery), model, UY, x, lengths) for x in records)
            show(f"std {std}, RLS {recovery}", [off(run, H_NAMES, H_TRUTH) for run in runs])
        runs = (in_batch(bi.PEM(initial="rest"), model, UY, x, lengths) for x in records)
        show(f"std {std}, PEM", [off(run, H_NAMES, H_TRUTH) for run in runs])


def h2(seeds):
    """Example H2: RGELS's theta as published at 500, 3,000 and 30,000 samples, and with start-up forgetting at
    3,000; then the parameters at 3,000 from averaging, from RGELS() and from PEM()"""
    for ar, ma in (([-0.6], [0.4]), ([-0.9], [0.4]), ([0.5, 0.3], [-0.4]), ([0.5], [-1.6, 0.8]), ([0.5], [0.45])):
        model, errors = papers.h_model(ar, ma), []
        noise = [f"v.{field}[{n + 1}]" for field, part in (("ar", ar), ("ma", ma)) for n in range(len(part))]
        published = bi.RGELS(warmup=0, startup=1, recovery="average")
        for seed in seeds:
            data, row = papers.h_data(seed, 30_000, 0.5, ar, ma), []
            for identifier, lengths in ((published, (500, 3000, 30_000)), (bi.RGELS(warmup=0), (3000,))):
                run = along(identifier, model, UY, data, lengths)
                row += [error(picked(x.theta, [*papers.H_PRODUCTS, *noise]), [*H_THETA, *ar, *ma]) for x in run]
            results = [next(along(x, model, UY, data, [3000])) for x in (published, bi.RGELS())]
            results += in_batch(bi.PEM(), model, UY, data, [3000])
            errors.append(row + off(results, [*H_NAMES, *noise], [*H_TRUTH, *ar, *ma]))
        show(f"ar {ar}, ma {ma}", errors)


def s_published(seeds):
    """Example S with the reconstruction's constants, at 2,000, 20,000 and 100,000 samples"""
    methods = {
        "SG": bi.SG(**GRADIENT),
        "MISG": bi.MISG(**GRADIENT),
        "FilteredMISG": bi.FilteredMISG(**GRADIENT),
        "InternalIteration, no filter": bi.InternalIteration(**GRADIENT, smoothing=1),
        "InternalIteration": bi.InternalIteration(**GRADIENT),
        "  raw innovation, gain 100": bi.InternalIteration(**GRADIENT | {"gain": 100}, smoothing=1, innovation="raw"),
        "  sign innovation": bi.InternalIteration(**GRADIENT, smoothing=1, innovation="sign"),
        "RecursivePEM": bi.RecursivePEM(**AS_PUBLISHED, annealing=(1, 200)),
    }
    model, lengths = papers.s_model(boxed=True), (2000, 20_000, 100_000)
    for label, identifier in methods.items():
        runs = (along(identifier, model, UQ, papers.s_data(seed, lengths[-1]), lengths) for seed in seeds)
        show(label, [off(run, S_NAMES, S_TRUTH) for run in runs])


def s_defaults(seeds):
    """Example S with no arguments, at 2,000, 20,000 and 100,000 samples; then the RMS error of the friction
    signal that update returns for the last 10,000"""
    model, lengths = papers.s_model(), (2000, 20_000, 90_000)
    for identifier in DEFAULTS:
        errors, seconds = [], []
        for seed in seeds:
            data, row = papers.s_data(seed, 100_000), []
            for estimator in along(identifier, model, UQ, data, lengths):
                row += off([estimator], S_NAMES, S_TRUTH)
            started = time.process_time()
            friction = estimator.update({tap: data[tap][90_000:] for tap in UQ})["m"]
            seconds.append(time.process_time() - started)
            errors.append([*row[:2], *off([estimator], S_NAMES, S_TRUTH), error(friction, data["m"][90_000:])])
        show(repr(identifier), errors, f"{np.median(seconds) * 1e5:.0f} ns for each sample")


def s_batch(seeds):
    """Example S in batch, at 2,000, 20,000 and 100,000 samples. ThreeStep has an input of period 500"""
    model, lengths = papers.s_model(), (2000, 20_000, 100_000)
    for identifier, period in ((bi.ThreeStep(), 500), (bi.PEM(), None)):
        runs = (in_batch(identifier, model, UQ, papers.s_data(x, lengths[-1], period=period), lengths) for x in seeds)
        show(repr(identifier), [off(run, S_NAMES, S_TRUTH) for run in runs])


def stribeck(seeds):
    """Example S with the exact Stribeck curve, which jumps, at 20,000 and 100,000 samples"""
    plant = papers.stribeck_plant()
    model = plant.free("x", "m", "w")
    names = [name for name in model.layout.unknown_names() if not name.endswith(".b[1]")]
    inputs = ({"u": papers.draws(seed, 100_000)[0]} for seed in seeds)
    records = [plant.simulate(u, seed=seed, taps=UQ) for u, seed in zip(inputs, seeds, strict=True)]
    for identifier in (bi.InternalIteration(), bi.RecursivePEM()):
        runs = (along(identifier, model, UQ, data, (20_000, 100_000)) for data in records)
        show(repr(identifier), [off(run, names, picked(plant.params, names)) for run in runs])


def unselected(seeds):
    """Random plants of the structure of S, at 20,000 samples"""
    model, identifiers, rows = papers.s_model(), [bi.PEM(), *DEFAULTS], []
    for seed in seeds:
        truth = papers.unselected_plant(seed)
        data = papers.s_data(seed, 20_000, truth)
        fits = [identifier.attach(model, UQ).fit(data) for identifier in identifiers]
        shortfalls = [fits[0].log_likelihood - fit.log_likelihood for fit in fits]
        rows.append([off(fits, S_NAMES, truth), [fit.converged for fit in fits], shortfalls])
    errors, converged, shortfalls = np.transpose(rows, (1, 2, 0))
    for identifier, own, said, short in zip(identifiers, errors, converged > 0, shortfalls, strict=True):
        remark = f"below 15% on {(own < 15).sum()}, missing {((errors[0] < 15) & (own >= 15)).sum()} of PEM's; "
        remark += f"{said.sum()} converged, at most {short[said].max(initial=0):.1f} below PEM's log-likelihood"
        show(repr(identifier), own, remark)


SECTIONS = {x.__name__: x for x in (h1, h2, s_published, s_defaults, s_batch, stribeck, unselected)}

if __name__ == "__main__":
    count, first = [*map(int, sys.argv[1:3]), *(50, 1000)[len(sys.argv) - 1 :]]
    for name in sys.argv[3:] or SECTIONS:
        print(f"{name}: {SECTIONS[name].__doc__}")
        SECTIONS[name](range(first, first + count))
