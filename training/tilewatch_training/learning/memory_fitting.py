"""Fits a nearest-neighbour memory, and gives every good frame the errors it would have had if left out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from scipy.sparse import csr_array
from sklearn.metrics import pairwise_distances_argmin

from tilewatch.records import Array, Floats, Indices
from tilewatch.vision.memory import BATCH, errors_of, nearest
from tilewatch_training.learning.coreset import coreset
from tilewatch_training.learning.quantise import Exported, dense, export_dynamic

_SHELVES = 10
_PROTOTYPES = 1024
"""On each shelf."""
_KEY_DEPTH = 62
"""The search uses this many principal components of the features, and a code's place."""
_KEY_FRAMES = 16
"""The components are found from as many codes as this many frames have."""
_RIDGE = 0.1
"""Of the mean variance. It keeps directions in which good parts never differ from counting without bound."""
_INSISTED = 256
_INSISTED_PER_FRAME = 48
_ROWS = 256


class _Shelf(NamedTuple):
    keys: Floats
    features: Floats
    averaging: csr_array
    """From one row for each code that the shelf was filled from, to one for each prototype."""


class Compared(NamedTuple):
    differences: Floats
    """Whitened."""
    errors: Floats


class FittedMemory:
    """Frames are arrays of codes, with `depth` features and then any columns for the place."""

    def __init__(self, frames: Sequence[Floats], parts: Sequence[str], depth: int, seed: int) -> None:
        self._frames, self._parts, self._depth = frames, parts, depth
        self._rng = np.random.default_rng(seed)
        count = min(_SHELVES, len(set(parts)))
        self._shelf_of = {part: n % count for n, part in enumerate(dict.fromkeys(parts))}
        self._members = [
            [n for n, part in enumerate(parts) if self._shelf_of[part] == s] for s in range(count)
        ]
        every = -(-len(frames) // _KEY_FRAMES)
        self._fit_keys(np.concatenate([frame[::every] for frame in frames], dtype=np.float32))
        size = min(_PROTOTYPES, *(sum(len(frames[n]) for n in own) for own in self._members))
        shelves = [self._fill(self._codes_on(shelf), size) for shelf in range(count)]
        self._keys = np.stack([shelf.keys for shelf in shelves])
        self._features = np.stack([shelf.features for shelf in shelves])
        self._own_matches = [
            self._matches(frame, self._shelf_of[part]) for frame, part in zip(frames, parts, strict=True)
        ]
        self._fit_errors(shelves)

    def _codes_on(self, shelf: int) -> Floats:
        return np.concatenate([self._frames[n] for n in self._members[shelf]], dtype=np.float32)

    def _differences_on(self, shelf: int) -> Floats:
        matches = np.concatenate([self._own_matches[n] for n in self._members[shelf]])
        return self._differences(self._codes_on(shelf), matches)

    def _fit_errors(self, shelves: Sequence[_Shelf]) -> None:
        """Learn how good codes differ from those on the other shelves, and make their typical error 1."""
        numbers = range(len(shelves))
        scatters = [own.T @ own / len(own) for own in map(self._differences_on, numbers)]
        self._whitening = _whitening(np.mean(scatters, axis=0))
        # A whitening that has seen a frame flatters it, so each shelf's frames get one from the others.
        self._whitenings = [_whitening((sum(scatters) - own) / (len(shelves) - 1)) for own in scatters]
        lengths = [np.linalg.norm(self._differences_on(n) @ self._whitenings[n], axis=1) for n in numbers]
        self._usual = np.stack([shelves[n].averaging @ lengths[n] for n in numbers])
        matches = np.concatenate([self._own_matches[n] for own in self._members for n in own])
        typical = np.median(errors_of(np.concatenate(lengths)[:, None], self._usual_of(matches)))
        for array in (self._usual, self._whitening, *self._whitenings):
            array /= max(typical, 1e-3)

    def left_out(self, number: int) -> Compared:
        """One of the memory's own frames, as if its shelf had been left out."""
        shelf = self._shelf_of[self._parts[number]]
        return self._compared(self._frames[number], self._own_matches[number], shelf)

    def compare(self, codes: Floats, without_part: str | None = None) -> Compared:
        shelf = None if without_part is None else self._shelf_of[without_part]
        return self._compared(codes, self._matches(codes, shelf), shelf)

    def _compared(self, codes: Floats, matches: Indices, shelf: int | None) -> Compared:
        differences = self._differences(codes, matches)
        whitened = differences @ self._whitening
        unseen = whitened if shelf is None else differences @ self._whitenings[shelf]
        return Compared(whitened, errors_of(unseen, self._usual_of(matches)))

    def export(
        self, name: str, insisted: Sequence[Floats], defects: Floats
    ) -> tuple[dict[str, Exported], dict[str, Array]]:
        """What is odd in the `insisted` frames goes on every shelf, so that it is excused in full."""
        keys, features, usual = self._keys, self._features, self._usual
        if insisted:
            odd = np.concatenate(
                [codes[np.argsort(-self.compare(codes).errors)[:_INSISTED_PER_FRAME]] for codes in insisted],
                dtype=np.float32,
            )
            extra = self._fill(odd, min(_INSISTED, len(odd)))
            lengths = np.linalg.norm(self.compare(odd).differences, axis=1)
            keys, features, usual = (
                np.concatenate([own, np.broadcast_to(more, (len(own), *more.shape))], axis=1)
                for own, more in zip(
                    (keys, features, usual),
                    (extra.keys, extra.features, extra.averaging @ lengths),
                    strict=True,
                )
            )
        steps = np.abs(features).max(axis=(0, 1)) / 127 + 1e-9
        arrays = {"usual": usual, "steps": steps, "mean": self._mean, "defects": defects}
        arrays = {key: array.astype(np.float32) for key, array in arrays.items()}
        arrays["prototypes"] = np.rint(features / steps).astype(np.int8)
        graphs = self._export_graphs(name, keys.reshape(-1, keys.shape[2]))
        return graphs, {f"{name}/{key}": array for key, array in arrays.items()}

    def _export_graphs(self, name: str, keys: Floats) -> dict[str, Exported]:
        def search(codes: tf.Tensor) -> tf.Tensor:
            components = dense(codes[..., : self._depth] - self._mean, self._projection)
            return dense(tf.concat([components, codes[..., self._depth :]], axis=-1), keys.T, _key_bias(keys))

        codes = self._rng.choice(self._frames[0], (1, BATCH)).astype(np.float32)
        differences = self._differences(codes[0], self._matches(codes[0], 0))[None]
        return {
            f"{name}/search": export_dynamic(f"{name}/search", search, codes),
            f"{name}/whiten": export_dynamic(
                f"{name}/whiten", lambda x: dense(x, self._whitening), differences
            ),
        }

    def _fit_keys(self, codes: Floats) -> None:
        self._mean = codes[:, : self._depth].mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov(codes[:, : self._depth], rowvar=False))
        spread = np.sqrt(variances[-_KEY_DEPTH:].sum() + 1e-9)
        self._projection = (axes[:, -_KEY_DEPTH:] / spread).astype(np.float32)

    def _keys_of(self, codes: Floats) -> Floats:
        return np.hstack([(codes[:, : self._depth] - self._mean) @ self._projection, codes[:, self._depth :]])

    def _fill(self, codes: Floats, size: int) -> _Shelf:
        """Prototypes that cover the rare codes too. Each is the mean of the codes nearest to it."""
        keys = self._keys_of(codes)
        chosen = coreset(keys, size, self._rng)
        members = np.append(pairwise_distances_argmin(keys, keys[chosen]), np.arange(size))
        # Of two equal prototypes one gets no members, so each also counts its own code, very slightly.
        weights = np.append(np.ones(len(codes)), np.full(size, 1e-3))
        weights = (weights / np.bincount(members, weights)[members]).astype(np.float32)
        averaging = csr_array((weights, (members, np.append(np.arange(len(codes)), chosen))))
        return _Shelf(averaging @ keys, averaging @ (codes[:, : self._depth] - self._mean), averaging)

    def _matches(self, codes: Floats, without_shelf: int | None) -> Indices:
        prototypes = self._keys.reshape(-1, self._keys.shape[2])
        bias = _key_bias(self._keys)
        if without_shelf is not None:
            bias[without_shelf] = -1e9
        weights = np.vstack([prototypes.T, bias.ravel()])
        keys = np.pad(self._keys_of(codes), ((0, 0), (0, 1)), constant_values=1)
        return np.concatenate(
            [
                nearest((keys[n : n + _ROWS] @ weights).reshape(-1, *bias.shape))
                for n in range(0, len(keys), _ROWS)
            ]
        )

    def _differences(self, codes: Floats, matches: Indices) -> Floats:
        expected = self._features.reshape(-1, self._depth)[matches].mean(axis=1)
        return np.asarray(codes[:, : self._depth] - self._mean - expected)

    def _usual_of(self, matches: Indices) -> Floats:
        return np.asarray(self._usual.ravel()[matches].mean(axis=1))


def _key_bias(keys: Floats) -> Floats:
    """The nearest p to z is the one with the largest z·p − |p|²/2."""
    return np.asarray(-np.square(keys).sum(axis=-1) / 2)


def _whitening(covariance: Floats) -> Floats:
    ridge = _RIDGE * np.trace(covariance) / len(covariance) + 1e-9
    lower = np.linalg.cholesky(covariance + ridge * np.eye(len(covariance)))
    return np.asarray(np.linalg.inv(lower).T, np.float32)
