"""scikit-learn. Each model must find what was planted in its data, and imports only itself."""

from typing import Any

import numpy as np

from kerntax.suites.shipped.ml.job import Job, noise, two_classes, without

with without("pandas"):
    import sklearn  # noqa: F401

COLUMNS = 100
CLUSTERS = 16
ITERATIONS = 10


def pca(rows: int) -> Job[Any]:
    from sklearn.decomposition import PCA

    features = noise(rows, COLUMNS)
    features[:, 0] *= 10
    return Job(
        lambda: PCA(10, svd_solver="full").fit(features),
        lambda model: abs(model.components_[0, 0]) > 0.99,
    )


def linear_regression(rows: int) -> Job[Any]:
    from sklearn.linear_model import LinearRegression

    features, weights = noise(rows, COLUMNS), noise(COLUMNS)
    targets = features @ weights
    return Job(
        lambda: LinearRegression().fit(features, targets),
        lambda model: np.allclose(model.coef_, weights),
    )


def logistic_regression(rows: int) -> Job[Any]:
    from sklearn.linear_model import LogisticRegression

    features, labels = two_classes(rows, COLUMNS)
    return Job(
        lambda: LogisticRegression().fit(features, labels),
        lambda model: set(np.argsort(model.coef_[0])[-2:]) == {0, 1},
    )


def knn(rows: int) -> Job[Any]:
    from sklearn.neighbors import KNeighborsClassifier

    features, labels = two_classes(rows, COLUMNS)
    features[:, :2] *= 10
    known = rows * 4 // 5
    return Job(
        lambda: (
            KNeighborsClassifier().fit(features[:known], labels[:known]).predict(features[known:])
        ),
        lambda found: np.mean(found == labels[known:]) > 0.8,
    )


def k_means(rows: int) -> Job[Any]:
    """Noise has no clusters to settle on, so every iteration is made."""
    from sklearn.cluster import KMeans

    features = noise(rows, COLUMNS)
    model = KMeans(CLUSTERS, init=features[:CLUSTERS], n_init=1, max_iter=ITERATIONS, tol=0)
    spread = np.square(features - features.mean(axis=0)).sum()
    return Job(
        lambda: model.fit(features),
        lambda fitted: fitted.n_iter_ == ITERATIONS and fitted.inertia_ < spread,
    )
