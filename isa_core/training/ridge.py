"""Ridge regression onto classes, for fewer examples than features."""

import numpy as np

from exchange.boxes import Array


def fit_ridge(centred: Array, labels: Array, classes: int, ridge: float) -> tuple[Array, ...]:
    """The (features, classes) weights, the (classes,) bias, and (examples, classes) what each
    example is predicted as when it is left out, which has a closed form."""
    targets = np.eye(classes)[labels]
    bias = targets.mean(axis=0)
    inverse = np.linalg.inv(centred @ centred.T + ridge * np.eye(len(labels)))
    dual = inverse @ (targets - bias)
    return centred.T @ dual, bias, targets - dual / np.diag(inverse)[:, None]
