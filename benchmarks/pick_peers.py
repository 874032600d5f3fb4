"""Train one peer on a log of interactions, and print its time and each user's top 10 as JSON.

python pick_peers.py NAME DATA SCRATCH

It runs in the peers' own environment.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import pandas as pd
from rectools.dataset import Dataset

SASREC_EPOCHS = 20


def als() -> Any:
    """`implicit`'s, with 128 factors and 15 iterations."""
    from implicit.als import AlternatingLeastSquares
    from rectools.models import ImplicitALSWrapperModel
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")  # It has threads of its own.
    return ImplicitALSWrapperModel(AlternatingLeastSquares(factors=128, regularization=50, alpha=50, random_state=0))


def sasrec() -> Any:
    """Two blocks of 64 numbers over the last ten picks, with the full softmax."""
    from pytorch_lightning import seed_everything
    from rectools.models import SASRecModel

    seed_everything(0)
    sizes = {"n_blocks": 2, "n_heads": 2, "n_factors": 64, "session_max_len": 10}
    return SASRecModel(**sizes, dropout_rate=0.3, loss="softmax", lr=0.003, batch_size=128, epochs=SASREC_EPOCHS)


if __name__ == "__main__":
    log = pd.read_csv(Path(sys.argv[2], "train.csv"), dtype={"user_id": str, "item_id": str})
    dataset = Dataset.construct(log.assign(weight=1, datetime=pd.to_datetime(log.pop("timestamp"), unit="s")))
    model, began = {"als": als, "sasrec": sasrec}[sys.argv[1]](), time.perf_counter()
    model.fit(dataset)
    seconds = time.perf_counter() - began
    found = model.recommend(log.user_id.unique(), dataset, k=10, filter_viewed=True, on_unsupported_targets="ignore")
    print("\n" + json.dumps({"seconds": seconds, "lists": found.groupby("user_id").item_id.agg(list).to_dict()}))
