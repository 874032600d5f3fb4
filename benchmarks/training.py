"""Training, against myFM (the most accurate peer) and cmfrec (the fastest that comes near)."""

from benchmarks.harness import DataFolder, Peers, cost_of, median_seconds, print_table
from priorly.model.training import train
from priorly.service.settings import Settings
from priorly.service.store import dataset
from priorly.service.store.database import Database


def run(data: DataFolder, peers: Peers, *, with_myfm: bool = True) -> None:
    with data.imported() as deployment:

        def rmse() -> str:
            server = deployment.serve("--no-worker")
            try:
                return f"{data.rmse(server):.4f}"
            finally:
                deployment.kill(server.process)

        deployment.env["NUMBA_CACHE_DIR"] = str(deployment.folder / "numba")
        first, full = cost_of(deployment, "train"), cost_of(deployment, "train")
        full_rmse = rmse()
        quick, quick_rmse = min(cost_of(deployment, "train", "--quick") for _ in range(3)), rmse()
        with Database(Settings(database_url=deployment.database_url)) as database, database.snapshot() as connection:
            loaded = dataset.load(connection).dataset
        fit = min(median_seconds(lambda _: train(loaded, quick=True), 1) for _ in range(3))
        cmfrec = peers.run("cmfrec", data, deployment.folder)
        myfm = peers.run("myfm", data, deployment.folder) if with_myfm else None

    rows = []
    for name, peer, ours in (
        (
            "myFM, the fit alone",
            myfm,
            [("`train`, whole process", *full, full_rmse), ("the same, first run", *first, full_rmse)],
        ),
        (
            "cmfrec, the fit alone",
            cmfrec,
            [
                ("`train --quick`, the fit alone", fit, None, quick_rmse),
                ("the same, whole process", *quick, quick_rmse),
            ],
        ),
    ):
        if peer:
            rows.append((name, f"{peer['seconds']:.2f}", f"{peer['rmse']:.4f}", "", ""))
        for label, seconds, gigabytes, error in ours:
            ratio = f"{peer['seconds'] / seconds:.2f}" if peer else ""
            rows.append((f"Priorly: {label}", f"{seconds:.2f}", error, f"{gigabytes:.2f}" if gigabytes else "", ratio))
    print_table("Training", ["Work", "Seconds", "Test RMSE", "Peak GB", "Times as fast as the peer"], rows)
