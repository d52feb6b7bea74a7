"""Short runs on the toy graph, and readers of their files."""

import json
import re
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from qufg_lightning.experiments import Run

TOY = ["--data=tests.toy.ToyData", "--trainer.accelerator=cpu", "--trainer.enable_progress_bar=false"]
ENTROPY_QUFG = [
    "--model.network=QUFG",
    "--model.network.framelet=ChebyshevFramelet",
    "--model.network.framelet.bank=Entropy",
    "--model.network.framelet.degree=1",
]


def run_fit(*options, epochs=3, callbacks=()):
    return Run([*TOY, f"--trainer.max_epochs={epochs}", *options]).fit(callbacks, figures=False)


def read_saved_metrics(cli_output):
    """Return `metrics.json` of the run whose output is `cli_output`."""
    return json.loads(Path(re.search("Saved in (.*)", cli_output)[1], "metrics.json").read_text())


def read_events(directory):
    return EventAccumulator(str(directory)).Reload()


def read_curve(directory, name):
    """Return a TensorBoard scalar by epoch."""
    return {event.step: event.value for event in read_events(directory).Scalars(name)}
