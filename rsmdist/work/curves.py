"""The curves of a trainer so far, under the names that they have in a point's outcome."""

from rsmdist.models.autoencoder import Unrolled
from rsmdist.models.contrastive import Pretrainer
from rsmdist.models.self_training import SelfTrainer
from rsmdist.models.stacking import Trainer
from rsmdist.store.graph import RunStage
from rsmdist.store.progress import Curves
from rsmdist.store.stages import Stage


def layer_curve(run: RunStage) -> str:
    return f"rbm{len(run.below.stack)}_loss" if run.below else "pretrain_loss"


def curves_of(stage: Stage, trainer: Trainer) -> Curves:
    if isinstance(stage, RunStage) and isinstance(trainer, Pretrainer):
        return {layer_curve(stage): trainer.losses}
    if isinstance(trainer, Unrolled):
        return {"finetune_loss": trainer.losses}
    # An outcome keeps only the last round of self-training.
    if isinstance(trainer, SelfTrainer) and trainer.round + 1 == len(trainer.plan):
        return {"finetune_loss": trainer.tuner.whole.losses, "finetune_score": trainer.tuner.scores}
    return {}
