"""Spectral signatures (Tran, Li and Madry, 2018)."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from tabdoor_ray.defences.embedding import COMPONENTS
from tabdoor_ray.defences.outliers import OutlierDefence


class SpectralSignatures(OutlierDefence):
    """Scores a row by its centred, squared projections on its class's top singular vectors.

    Each is in units of its own variance. The papers take one direction, but a class of a table
    is often several clusters, and then the first directions only tell those apart.
    """

    name: ClassVar = "spectral-signatures"

    directions: int = Field(8, ge=1, le=COMPONENTS)

    def scores(self, components: np.ndarray) -> np.ndarray:
        squares = np.square(components[:, : self.directions], dtype=np.float64)
        return (squares / squares.mean(axis=0)).mean(axis=1)
