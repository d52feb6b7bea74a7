"""Fit, test and predict each task on two ranks, and save each rank's results."""

import pytorch_lightning as pl
import torch

from qufg_lightning.experiments import Run
from tests.modules.task_data import BATCH_OPTIONS, KINDS, NODE_OPTIONS

FORMS = {"full": NODE_OPTIONS, "batches": BATCH_OPTIONS}


def make_trainer(**options):
    no_output_options = {
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    return pl.Trainer(
        **{"accelerator": "cpu", "logger": False, "max_epochs": 4, **no_output_options, **options}
    )


def run_all_stages(kind, form, **devices):
    """Return the test scores, the test rows' targets and predictions, and the task's state."""
    weights = [] if kind == "regression" else ["--model.class_weight=balanced"]
    run, trainer = Run([*FORMS[form], f"--data.kind={kind}", *weights]), make_trainer(**devices)
    trainer.fit(run.model, run.data)
    scores = trainer.test(run.model, run.data, verbose=False)[0]
    batches, mask = trainer.predict(run.model, run.data), run.data.masks.test
    return {
        "rank": trainer.global_rank,
        "scores": {key.removeprefix("test/"): score for key, score in scores.items()},
        "targets": run.data.data.y[mask],
        "predictions": {name: torch.cat([batch[name] for batch in batches])[mask] for name in batches[0]},
        "state": run.model.task_state.state_dict(),
    }


if __name__ == "__main__":
    for kind in KINDS:
        for form in FORMS:
            result = run_all_stages(kind, form, devices=2, strategy="ddp")
            torch.save(result, f"{kind}-{form}-{result['rank']}.pt")
    torch.distributed.destroy_process_group()
