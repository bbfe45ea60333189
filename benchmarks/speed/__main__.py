"""Time nanoprop beside its peers, in one run and on the same cores (Linux).

    pip install ".[benchmark]"; apt-get install libfann-dev
    python benchmarks/speed [SECTION]... [--write docs]

With --write, the tables in speed.md and the chart in images/speed.png are replaced.
"""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from publishing import publish, table
from sections import SECTIONS, run_section


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)}")
    parser.add_argument("--write", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    cores, results = sorted(os.sched_getaffinity(0)), {}
    for name in arguments.sections or SECTIONS:
        # Libraries size their thread pools on import, so each section gets a fresh process.
        os.sched_setaffinity(0, cores[: SECTIONS[name].cores])
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results[name] = pool.submit(run_section, name).result()
        print(table(SECTIONS[name], results[name]), flush=True)
    if arguments.write:
        publish(results, arguments.write)


if __name__ == "__main__":
    main()
