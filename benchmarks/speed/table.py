"""Results as rows of text, for the terminal and for the docs."""

from importlib.metadata import version

import numpy as np

HEADINGS = ("Case", "With", "Time", "First call", "Ratio", "Target", "Answer")
MARK = "<!-- Everything below is written by benchmarks/run.py. -->"


def rounded(number):
    return f"{float(f'{number:.3g}'):,g}" if number < 1e6 else f"{number:,.0f}"


def duration(seconds):
    scale, unit = next((x for x in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= x[0]), (1e-9, "ns"))
    return f"{rounded(seconds / scale)} {unit}"


def agreement(answer, reference, tolerance):
    length = min(answer.shape[-1], reference.shape[-1])
    answer, reference = answer[..., :length], reference[..., :length]
    differing = ~(np.abs(answer - reference) <= tolerance * np.abs(reference).max())
    return f"**{differing.sum():,} of {differing.size:,} differ**" if differing.any() else "agrees"


def rows(case, results):
    ours, found = next(iter(results.values())), []
    for name, result in results.items():
        cells = [result]
        if not isinstance(result, str):
            time = duration(result["best"]) + (f"/{case.per}" if case.per else "")
            cells = [time + (f", {result['memory'] / 1e6:,.0f} MB" if case.memory else ""), duration(result["first"])]
            if result is not ours and not isinstance(ours, str):
                ratio, target = result["best"] / ours["best"], case.targets.get(name)
                verdict = "" if target is None else rounded(target) + ("" if ratio >= target else " **missed**")
                checked = "" if case.tolerance is None else agreement(result["answer"], ours["answer"], case.tolerance)
                cells += [rounded(ratio), verdict, checked]
        title = "" if found else f"{case.title} (`{case.name}`)"
        found.append([title, name, *cells, *[""] * (len(HEADINGS) - 2 - len(cells))])
    return found


def plain(rows):
    widths = (18, 26, 11, 8, 14, 0)
    lines = [f"{row[0]}\n" * bool(row[0]) + "    " + " ".join(map(str.ljust, row[1:], widths)).rstrip() for row in rows]
    return "\n".join(lines).replace("**", "")


def rewrite(page, sections, peers):
    lines = [page.read_text().partition(MARK)[0] + MARK]
    for title, rows in sections.items():
        lines += ["", f"## {title}", ""]
        lines += [f"| {' | '.join(row)} |" for row in (HEADINGS, ["---"] * len(HEADINGS), *rows)]
    versions = {name: version(name) for name in ("numpy", "scipy", "numba", "llvmlite")} | peers
    lines += ["", "## Versions", "", ", ".join(map(" ".join, versions.items())) + ".", ""]
    page.write_text("\n".join(lines))
