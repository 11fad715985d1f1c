"""Combined algorithm selection and hyperparameter optimisation: which classifier, and how set."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from moltune.experiment.space import Params
from moltune.problems.classification import Classification


def _log(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


_FOREST = {"n_estimators": _log(10, 200), "max_features": _log(0.02, 0.5), "min_samples_leaf": _log(1, 20)}

# Name -> the estimator, and the ranges of its own arguments.
CLASSIFIERS: dict[str, tuple[Callable[..., Any], dict[str, dict[str, Any]]]] = {
    "logistic": (LogisticRegression, {"C": _log(1e-4, 1e3)}),
    "sgd": (SGDClassifier, {"alpha": _log(1e-6, 0.1), "loss": {"choices": ["hinge", "modified_huber"]}}),
    "svm": (SVC, {"C": _log(0.01, 1e3), "gamma": _log(1e-5, 1.0)}),
    "knn": (
        KNeighborsClassifier,
        {"n_neighbors": _log(1, 30), "weights": {"choices": ["uniform", "distance"]}},
    ),
    "tree": (DecisionTreeClassifier, {"max_depth": _log(2, 40), "min_samples_leaf": _log(1, 20)}),
    "forest": (RandomForestClassifier, _FOREST),
    "extra_trees": (ExtraTreesClassifier, _FOREST),
    "adaboost": (AdaBoostClassifier, {"n_estimators": _log(10, 200), "learning_rate": _log(0.01, 2.0)}),
    "bayes": (GaussianNB, {"var_smoothing": _log(1e-10, 1.0)}),
    "lda": (partial(LinearDiscriminantAnalysis, solver="lsqr"), {"shrinkage": {"low": 0.0, "high": 1.0}}),
}


class Cash(Classification):
    def default_space(self) -> dict[str, Any]:
        space: dict[str, Any] = {"classifier": {"choices": list(CLASSIFIERS)}}
        for name, (_, ranges) in CLASSIFIERS.items():
            space |= {f"{name}_{argument}": span | {"when": {"classifier": name}} for argument, span in ranges.items()}
        return space

    def classifier(self, params: Params, seed: int) -> Any:
        name = params["classifier"]
        build, ranges = CLASSIFIERS[name]
        estimator = build(**{argument: params[f"{name}_{argument}"] for argument in ranges})
        return estimator.set_params(random_state=seed) if "random_state" in estimator.get_params() else estimator
