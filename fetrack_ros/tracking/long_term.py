"""Knowing when the target is gone, and finding it again. Scores here are calibrated."""

import math
from collections.abc import Callable, Iterator
from itertools import cycle
from typing import NamedTuple

import numpy as np

from fetrack_ros.box import Box
from fetrack_ros.tracking.result import Result, State


class Candidate(NamedTuple):
    box: Box
    score: float


# Searches about a box. The first candidate favours the middle, and the second does not.
Look = Callable[[Box], tuple[Candidate, Candidate]]

_LIKELY, _UNLIKELY = 0.5, 0.2
# Most of what a search of the picture sees is not the target, so it needs stronger evidence.
_CONVINCING = 0.85
_FRAMES_TO_LOSE, _FRAMES_TO_FIND = 4, 2
# In target sizes. A crop spans four, so every place lies well inside some tile.
_TILE_SPACING = 2.75


class LongTerm:
    """Follows the target while it is likely there; otherwise also sweeps the picture for it."""

    def __init__(self, box: Box, size: tuple[int, int]) -> None:
        self._size = size
        self._box = self._trusted = box
        self._misses = 0
        self._tiles: Iterator[Box] | None = None
        self._suspect: Box | None = None
        self._sightings = 0

    def update(self, look: Look) -> Result:
        gone = self._misses >= _FRAMES_TO_LOSE
        near, anywhere = look(self._box)
        if not gone and near.score >= _LIKELY:
            return self._trust(near)
        if found := self._search(look, anywhere):
            return self._trust(found)
        if not gone:
            self._misses = self._misses + 1 if near.score < _UNLIKELY else 0
            # Following a poor match would carry the search away from where the target was.
            if not self._misses:
                self._box = near.box
        if self._misses >= _FRAMES_TO_LOSE:
            self._box = Box.around(*self._box.centre, *self._trusted[2:])
            return Result(State.NOT_IN_VIEW, None, near.score)
        return Result(State.UNCERTAIN, near.box, near.score)

    def _trust(self, candidate: Candidate) -> Result:
        self._box = self._trusted = candidate.box
        self._misses = self._sightings = 0
        self._tiles = self._suspect = None
        return Result(State.TRACKING, *candidate)

    def _search(self, look: Look, best: Candidate) -> Candidate | None:
        """The target, once something has been convincing on several frames running.

        It takes one look a frame, so that two cores still keep up with the camera.
        """
        if self._suspect is None:
            self._tiles = self._tiles or cycle(_tiles(self._trusted, self._size))
            best = max(best, look(next(self._tiles))[1], key=lambda candidate: candidate.score)
            is_suspect = best.score >= _LIKELY
        else:
            best, _ = look(self._suspect)
            is_suspect = best.score >= _CONVINCING
        self._suspect = best.box if is_suspect else None
        self._sightings = self._sightings + 1 if best.score >= _CONVINCING else 0
        return best if self._sightings >= _FRAMES_TO_FIND else None


def _tiles(target: Box, size: tuple[int, int]) -> list[Box]:
    """Boxes of the target's size whose crops cover the picture, the nearest first."""
    spacing_px = _TILE_SPACING * math.sqrt(target.w * target.h)
    counts = (math.ceil(extent / spacing_px) for extent in size)
    xs, ys = (((np.arange(n) + 0.5) * extent / n).tolist() for n, extent in zip(counts, size))
    centres = sorted(((x, y) for x in xs for y in ys), key=lambda at: math.dist(at, target.centre))
    return [Box.around(*centre, target.w, target.h) for centre in centres]
