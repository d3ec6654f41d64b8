"""A study of a Hammerstein plant with coloured noise: how near each identifier comes to the Cramér-Rao bound.

Usage: python benchmarks/studies.py [--seeds 100] [--jobs 1]
"""

import argparse

import blockid as bi

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    plant, model = bi.plants.example_h2(), bi.plants.example_h2(unknown=True)
    methods = [bi.RGELS(), bi.PEM()]
    print(bi.study(plant, model, ["u", "y"], methods, samples=[500, 3000], seeds=options.seeds, jobs=options.jobs))
