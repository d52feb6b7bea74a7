"""Fit, test and predict in every form, and save this rank's results: `ranks.py DEVICES NODES`."""

import sys

import pytorch_lightning as pl
import torch

from qufg_lightning.experiments import Run
from tests.batched import FORMS

NO_OUTPUT_OPTIONS = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}


class IndexRecorder(pl.Callback):
    def __init__(self):
        self.indices_by_epoch = {}

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        self.indices_by_epoch.setdefault(trainer.current_epoch, []).extend(batch.indices.tolist())


def run_all_stages(form, state=None, **devices):
    """Train for two epochs, or load `state`, and return the scores, predictions and weights."""
    run, recorder = Run(FORMS[form]), IndexRecorder()
    trainer = pl.Trainer(
        accelerator="cpu",
        max_epochs=2,
        callbacks=recorder,
        enable_model_summary=False,
        **NO_OUTPUT_OPTIONS,
        **devices,
    )
    if state is None:
        trainer.fit(run.model, run.data)
        scores = {name: float(value) for name, value in trainer.callback_metrics.items()}
    else:
        run.model.load_state_dict(state)
        scores = trainer.validate(run.model, run.data, verbose=False)[0]
    scores |= trainer.test(run.model, run.data, verbose=False)[0]
    batches = trainer.predict(run.model, run.data)
    predictions = {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}
    state = run.model.state_dict()
    return {
        "rank": trainer.global_rank,
        "indices_by_epoch": recorder.indices_by_epoch,
        "state": state,
        "scores": scores,
        **predictions,
    }


if __name__ == "__main__":
    devices, num_nodes = map(int, sys.argv[1:])
    for name in FORMS:
        result = run_all_stages(name, devices=devices, num_nodes=num_nodes, strategy="ddp")
        torch.save(result, f"{name}-{result['rank']}.pt")
    torch.distributed.destroy_process_group()
