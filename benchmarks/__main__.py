"""Run Priorly and its peers side by side, and print the tables of docs/performance.md.

    python -m benchmarks DATA [training] [serving] [batches]

DATA is a folder with train.csv and test.csv (user_id, item_id, rating) and items.csv (item_id, title, genres, year).
Serving needs wrk and PostgreSQL's server programs.
"""

import argparse
import os
import sys
from pathlib import Path

PARTS = ("training", "serving", "batches")
OPENBLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
"""Where these are set they hold OpenBLAS to older kernels, so both sides run without them."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--peers", type=Path, default=Path(".venv/peers"), help="where to install the peers")
    parser.add_argument("--without-myfm", action="store_true", help="leave out the peer that takes minutes")
    parser.add_argument("--against", type=Path, help="the `priorly` command of another installation, for batches")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    for name in OPENBLAS_OVERRIDES:
        os.environ.pop(name, None)

    # Only now, since OpenBLAS reads its variables when it is loaded.
    from benchmarks import batches, serving, training
    from benchmarks.harness import DataFolder, Peers

    data, peers = DataFolder(options.data.resolve()), Peers(options.peers.resolve())
    print(f"Python {sys.version.split()[0]}, {os.cpu_count()} cores, {data.folder.name}")
    if "training" in options.parts:
        training.run(data, peers, with_myfm=not options.without_myfm)
    if "serving" in options.parts:
        serving.run(data, peers)
    if "batches" in options.parts:
        batches.run(data, options.against and options.against.resolve())


if __name__ == "__main__":
    main()
