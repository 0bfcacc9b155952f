"""The table of model kinds. Loads no heavy library."""

from typing import NamedTuple

from rsmdist.errors import InputError
from rsmdist.models import networks, own, rivals
from rsmdist.models.learner import Learner
from rsmdist.models.unit_names import EMBEDDED
from rsmdist.plugins import is_plugin

SOFTMAX, BLEND = "replicated-softmax", "blend"


class Kind(NamedTuple):
    meaning: str
    learner: type[Learner] = networks.Tuned
    wings: tuple[str, ...] = (SOFTMAX,)  # each one's visible units
    hidden: str | None = "bernoulli"  # None: `hidden_units` says
    spelt: bool = False  # whether `wings` can name others
    signed: bool = True  # whether it can take an embedding
    upper: int = 0  # the usual width of an RBM on top, if it has one


KINDS = {
    "rsm": Kind("The Replicated Softmax model (thesis, section 2.7.7).", spelt=True),
    "dual-rsm": Kind(
        "An RSM with two wings (thesis, section 3.6).", wings=(SOFTMAX, SOFTMAX), spelt=True
    ),
    "dbn": Kind("A deep belief network: an RSM under RBMs.", spelt=True, upper=512),
    "gaussian-rsm": Kind("An RSM with Gaussian hidden units (chapter 4).", hidden="gaussian"),
    "constrained-poisson": Kind(
        "Poisson counts that sum to the row's length (thesis, section 2.7.6).",
        wings=("constrained-poisson",),
    ),
    "rate-adapting-poisson": Kind(
        "Poisson counts under binomial units (thesis, section 2.7.5).",
        wings=("poisson",),
        hidden="binomial",
    ),
    "up-lsi": Kind(
        "A softmax over each word's count (thesis, section 2.7.4).",
        wings=("categorical",),
        hidden="gaussian",
    ),
    "harmonium": Kind("Any unit types (thesis, section 2.7.8).", hidden=None, spelt=True),
    "autoencoder": Kind(
        "A deep auto-encoder; an SVM classifies its codes.",
        networks.Unrolling,
        signed=False,
        upper=128,
    ),
    "logistic": Kind("Logistic regression: the output layer alone.", rivals.Logistic, spelt=True),
    "mlp": Kind(
        "One hidden layer without pre-training, stopped on validation.",
        rivals.Perceptron,
        spelt=True,
    ),
    "svm": Kind("A linear SVM for each class.", rivals.Svm, spelt=True),
    "naive-bayes": Kind("Complement naive Bayes.", rivals.NaiveBayes, signed=False),
    "kernel-svm": Kind("An SVM with an RBF kernel for each class.", rivals.KernelSvm, spelt=True),
    "lda": Kind(
        "Latent Dirichlet allocation; an SVM classifies its topics.", rivals.Lda, signed=False
    ),
    "embedding": Kind(
        "For retrieval: an [encoder](encoders.md)'s vectors as codes.", rivals.Embedded, (EMBEDDED,)
    ),
}


def kind_named(name: str) -> Kind:
    if is_plugin(name):
        return Kind("The user's own classifier.", own.OwnClassifier)
    if name == BLEND:
        return Kind("The average of the best points' calibrated scores.", rivals.Blend)
    if name not in KINDS:
        raise InputError(f"kind must be one of {', '.join(KINDS)} or module:name, not {name!r}.")
    return KINDS[name]
