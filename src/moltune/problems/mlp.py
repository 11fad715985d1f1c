"""A one-layer perceptron under Adam, in the space of the NeurIPS 2020 black-box optimisation challenge."""

from typing import Any

from sklearn.neural_network import MLPClassifier

from moltune.experiment.space import Params
from moltune.problems.classification import Classification


class Mlp(Classification):
    def default_space(self) -> dict[str, Any]:
        return {
            "hidden_units": {"low": 50, "high": 200},
            "batch_size": {"low": 10, "high": 250},
            "alpha": {"low": 1e-5, "high": 10.0, "log": True},
            "learning_rate": {"low": 1e-5, "high": 0.1, "log": True},
            "tol": {"low": 1e-5, "high": 0.1, "log": True},
            "epsilon": {"low": 1e-9, "high": 1e-6, "log": True},
            "validation_fraction": {"low": 0.1, "high": 0.9, "logit": True},
            "beta_1": {"low": 0.5, "high": 0.99, "logit": True},
            "beta_2": {"low": 0.9, "high": 0.999999, "logit": True},
        }

    def classifier(self, params: Params, seed: int) -> Any:
        renamed = {"hidden_units": "hidden_layer_sizes", "learning_rate": "learning_rate_init"}
        options = {renamed.get(name, name): value for name, value in params.items()}
        return MLPClassifier(solver="adam", early_stopping=True, random_state=seed, **options)
