"""Spectral signatures (Tran, Li and Madry, 2018)."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from tabdoor_ray.defences.embedding import COMPONENTS
from tabdoor_ray.defences.outliers import OutlierDefence, typical


class SpectralSignatures(OutlierDefence):
    """Scores a row by its centred, squared projections on its class's top singular vectors.

    The papers take one direction, but a class of a table is often several clusters, and then the
    first directions only tell those apart. Each square is divided by its direction's spread, not
    by its variance: so the first directions count most, yet do not drown the rest. Centre and
    spread are medians, or poison that is a large part of a small class would hide itself.
    """

    name: ClassVar = "spectral-signatures"

    directions: int = Field(8, ge=1, le=COMPONENTS)

    def scores(self, components: np.ndarray) -> np.ndarray:
        top = components[:, : self.directions]
        squares = np.square(top - np.median(top, axis=0))
        return squares @ typical(squares) ** -0.5
