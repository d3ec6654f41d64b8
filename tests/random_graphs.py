"""Random diagrams with branches and nested feedback, and an independent simulator for them."""

import math

import numpy as np

import blockid as bi

STATIC = {
    "saturation": (bi.Saturation(-0.8, 0.6), lambda x: min(max(x, -0.8), 0.6)),
    "dead zone": (bi.DeadZone(-0.1, 0.2), lambda x: x - min(max(x, -0.1), 0.2)),
    "abs": (bi.Abs(), abs),
    "friction": (
        bi.SmoothFriction(0.05, 0.08, 0.3),
        lambda x: 0.05 * (math.tanh(5 * x) - math.tanh(x)) + 0.08 * math.tanh(5 * x) + 0.3 * x,
    ),
}


def random_stages(seed, count=6):
    """Each stage is a sum of two signals, a filter and a curve. Gains below 1 keep every loop stable."""
    rng, stages = np.random.default_rng(seed), []
    for number in range(count):
        other = int(rng.integers(count))
        delay = int(rng.choice([1, 2, 15] if other >= number else [0, 0, 1, 15]))
        a = np.poly(rng.uniform(-0.6, 0.6, rng.integers(1, 4)))
        b = rng.standard_normal(rng.integers(1, 4))
        b *= 0.45 * np.prod(1 - abs(np.roots(a))) / abs(b).sum()
        ahead = f"m{rng.integers(number)}" if number else "u"
        stages.append((ahead, f"m{other}", [0.0] * delay + b.tolist(), a.tolist(), str(rng.choice(list(STATIC)))))
    return stages


def blocks_of(stages):
    blocks = {"u": bi.Input()}
    for number, (ahead, other, b, a, curve) in enumerate(stages):
        blocks[f"s{number}"] = bi.Sum("++-")("u", ahead, other)
        blocks[f"x{number}"] = bi.TransferFunction(b, a)(f"s{number}")
        blocks[f"m{number}"] = STATIC[curve][0](f"x{number}")
    return blocks


def plain_loop(stages, u):
    """Each signal is worked out when something asks for it, and remembered."""
    known = {}

    def value(name, k):
        if k < 0 or name == "u":
            return float(u[k]) if k >= 0 else 0.0
        if (name, k) not in known:
            number = int(name[1:])
            ahead, other, b, a, curve = stages[number]
            if name[0] == "s":
                known[name, k] = value("u", k) + value(ahead, k) - value(other, k)
            elif name[0] == "x":
                forced = sum(c * value(f"s{number}", k - age) for age, c in enumerate(b) if c)
                known[name, k] = forced - sum(c * value(name, k - age) for age, c in enumerate(a) if age)
            else:
                known[name, k] = STATIC[curve][1](value(f"x{number}", k))
        return known[name, k]

    names = [f"{kind}{number}" for number in range(len(stages)) for kind in "sxm"]
    return dict(zip(names, np.array([[value(name, k) for name in names] for k in range(len(u))]).T, strict=True))
