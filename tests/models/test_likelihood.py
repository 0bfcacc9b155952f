from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import logsumexp

import rsmdist
from rsmdist.models.likelihood import topic_perplexity, unigram_perplexity
from tests.samples import topic_counts


@pytest.mark.parametrize("recipe", ["fast", "thesis"])
@pytest.mark.parametrize("kind", ["RSM", "ConstrainedPoisson"])
def test_ais_is_within_one_percent_of_enumeration(kind, recipe):
    train, test = (topic_counts(rows, classes=6, length=100, seed=rows)[0] for rows in (1200, 100))
    model = getattr(rsmdist, kind)(10, epochs=40, recipe=recipe, scaling="raw", learning_rate=3e-3)
    state, counts = model.fit(train).state_, test.toarray().astype(float)
    hidden = np.array(list(product((0, 1), repeat=10))) - state["hidden_offset"]
    lengths, logits = (
        counts.sum(1, keepdims=True),
        hidden @ state["weights"].T + state["visible_bias"],
    )
    centring = state["offsets"] @ state["weights"] if "offsets" in state else 0
    alone = ((lengths if kind == "RSM" else 1) * state["bias"] - lengths * centring) @ hidden.T
    log_p = logsumexp(alone + counts @ logits.T, 1) - logsumexp(
        alone + lengths * logsumexp(logits, 1), 1
    )
    exact, found = np.exp(-log_p.sum() / lengths.sum()), model.perplexity(test)
    assert found.value == pytest.approx(exact, rel=0.01)
    assert 0 < found.error < 0.01 * exact
    assert exact < 0.97 * unigram_perplexity(train, test)


def test_the_topic_perplexity_agrees_with_quadrature():
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(20, 0.5), 2).T + 1e-4
    counts = np.array([rng.multinomial(30, topics @ [s, 1 - s] / 1.002) for s in rng.random(60)])
    shares = (np.arange(2000) + 0.5) / 2000  # the Dirichlet(1, 1) prior is uniform
    log_p = logsumexp(counts @ np.log(topics @ [shares, 1 - shares]), 1) - np.log(2000)
    found = topic_perplexity(topics, 1.0, sp.csr_array(counts), 400, 0)
    assert found.value == pytest.approx(np.exp(-log_p.sum() / counts.sum()), rel=0.01)
