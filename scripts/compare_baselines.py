"""Run the default comparison from Python, as `pobe compare` does."""

import argparse

from pobe_agents import compare, print_ranking

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--horizon", type=int, default=10_000)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--out", default="runs/baselines")
    print_ranking(compare(**vars(parser.parse_args())))
