"""Deletes each barrier, wait, reserve, push and pop of the library's kernels in turn, and asks the checks.

    python -m benchmarks.mutation [--only TEXT]

A mutant is really wrong if, with the checks off, at any of three device speeds or under any of five
hostile timings, it hangs, fails, changes the result, leaves pages behind, changes the source of a write
in flight, or lets a transfer outlive its command. It is caught if the checks give a located error or warning
with one code at all three speeds.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import warnings
from collections import Counter, defaultdict
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np

import tilesim as ts
from tilesim.bounds.expectation import is_sparse
from tilesim.workload.outcome import judge
from tilesim.workload.verification import as_numbers

from .cases import CASES
from .mutants import counting, deleted, find_sites
from .oracle import ADVERSARIES, Oracle, WentWrongError

SPEEDS = {
    "as measured": {},
    "slow memory": {"link_bytes": 2, "noc": {"hop_cycles": 90}, "dram": {"bytes_per_cycle": 2}},
    "slow compute": {"compute": {"unpack_tile_cycles": 900, "pack_tile_cycles": 1500}},
}
TRIALS = [(speed, None) for speed in SPEEDS] + [("slow memory", slow) for slow in ADVERSARIES.values()]
ENOUGH_RUNS = 12  # of a site in a case, for buffers to wrap
MOST_CASES = 3  # that are searched for harm from a mutant which the checks let pass


@cache
def device(case, speed):
    return ts.load_device("wormhole", grid=[2, 2], **CASES[case][2], **SPEEDS[speed])


def run(case, speed, oracle=None):
    """The case's outcome and result, under the checks or else under the oracle."""
    workload, params, _ = CASES[case]
    with mock.patch("tilesim.checks.checkers", lambda _: [oracle]) if oracle else nullcontext():
        session = ts.Session(device(case, speed))
    with session:
        session.device = device(case, "as measured")  # so that planners choose the same at every speed
        outcome = workload.run(session, workload.Params.model_validate(params), np.random.default_rng(0))
        return outcome, as_numbers(outcome.result, "result")


def harm(case, expected):
    """What goes wrong in the first trial in which anything does."""
    for speed, is_slow in TRIALS:
        oracle = Oracle(is_slow)
        try:
            _, result = run(case, speed, oracle)
        except (ts.TilesimError, WentWrongError) as error:
            return getattr(error, "code", str(error))
        differs = (result != expected).nnz if is_sparse(result) else not np.array_equal(result, expected)
        if differs or oracle.pages_left:
            return "wrong result" if differs else "pages left"
    return None


def verdict(case, speed):
    """The code of the error, or else of the first warning."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            run(case, speed)
            found = [each.message for each in caught if each.category is ts.KernelWarning]
        except ts.KernelError as error:
            found = [error]
    return next((each.code if each.line else "unlocated" for each in found), None)


def survey(sites):
    """Each case's right result, and for each site how often each case runs it."""
    expected, reach = [], defaultdict(Counter)
    for case in range(len(CASES)):
        hits = Counter()
        with counting(sites, hits):
            outcome, result = run(case, "as measured")
        problems = [judge(replace(outcome, result=result))[1].problem, harm(case, result)]
        problems += [verdict(case, speed) for speed in SPEEDS]
        if any(problems):
            raise SystemExit(f"Case {case} fails with nothing deleted: {problems}")
        expected.append(result)
        for site, times in hits.items():
            reach[site][case] = times
    return expected, reach


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="mutate only the sites whose description has this text")
    only = parser.parse_args().only
    sites = find_sites()
    expected, reach = survey(sites)
    tally = Counter()
    for site in (site for site in sites if only in str(site)):
        cases = sorted(reach[site], key=lambda case: -min(reach[site][case], ENOUGH_RUNS))[:MOST_CASES]
        harmed, codes = None, []
        with deleted(site):
            for case in cases:
                harmed, codes = harm(case, expected[case]), [verdict(case, speed) for speed in SPEEDS]
                if harmed or any(codes):
                    break
        reported = all(codes) and "unlocated" not in codes
        if not cases:
            kind = "not reached"
        elif harmed:
            kind = "wrong, " + (
                "MISSED" if not reported else "caught" if len(set(codes)) == 1 else "codes differ"
            )
        else:
            kind = f"no harm seen, {'reported' if any(codes) else 'passed'}"
        tally[kind] += 1
        if kind != "wrong, caught":
            print(f"{kind}: {site}: {harmed or '-'}; {' '.join(map(str, dict.fromkeys(codes)))}", flush=True)
    wrong = sum(number for kind, number in tally.items() if kind.startswith("wrong"))
    print(
        f"\n{tally.total()} mutants: "
        + "; ".join(f"{number} {kind}" for kind, number in sorted(tally.items()))
    )
    caught = tally["wrong, caught"]
    print(f"Caught with one verdict: {caught} of {wrong}, {caught / max(wrong, 1):.1%}")


if __name__ == "__main__":
    main()
