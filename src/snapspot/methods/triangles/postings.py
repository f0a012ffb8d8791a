"""The inverted file: codes sorted by their leading bits, each with its sheet and its triangle."""

from collections.abc import Sequence

import numpy as np

from snapspot.arrays import Array, Arrays
from snapspot.compiled import bits_set, inner, int64, kernel, uint64
from snapspot.methods.protocol import Allocate, Segment

_CORNER_STEPS = 1 << 14


@kernel
def pack_frames(frames: Array) -> Array:
    """Triangles in fractions of the sheet's longer side, in 64 bits: a corner, two edges and their exponent."""
    packed, edges = np.zeros(len(frames), np.int64), np.empty(4)
    for i in range(len(frames)):
        exponent = 0
        for axis in range(2):
            corner = min(max(round(frames[i, 0, axis] * _CORNER_STEPS), 0), _CORNER_STEPS - 1)
            packed[i] |= corner << 14 * axis
            for edge in range(2):
                edges[2 * edge + axis] = length = frames[i, 1 + edge, axis] * _CORNER_STEPS - corner
                while abs(length) > 127 << exponent:
                    exponent += 1
        packed[i] |= exponent << 28
        for part in range(4):
            packed[i] |= round(edges[part] / (1 << exponent)) + 128 << 32 + 8 * part
    return packed


@kernel
def unpack_frames(packed: Array) -> Array:
    frames = np.empty((len(packed), 3, 2), np.float32)
    for i in range(len(packed)):
        for axis in range(2):
            corner = packed[i] >> 14 * axis & _CORNER_STEPS - 1
            frames[i, 0, axis] = corner / _CORNER_STEPS
            for edge in range(2):
                steps = (packed[i] >> 32 + 16 * edge + 8 * axis & 255) - 128
                frames[i, 1 + edge, axis] = (corner + (steps << (packed[i] >> 28 & 15))) / _CORNER_STEPS
    return frames


@inner
def lies_at(frame: int, place: Array) -> bool:
    """Whether a packed triangle's first corner lies at `place`: x, y and a tolerance."""
    x, y = (frame & _CORNER_STEPS - 1) / _CORNER_STEPS, (frame >> 14 & _CORNER_STEPS - 1) / _CORNER_STEPS
    return bool(max(abs(x - place[0]), abs(y - place[1])) < place[2])


def build(sheets: Sequence[Arrays]) -> Arrays:
    codes, frames = (np.concatenate([sheet[name] for sheet in sheets]) for name in ("codes", "frames"))
    owners: Array = np.repeat(
        np.arange(len(sheets), dtype=_owner_type(len(sheets))), [len(sheet["frames"]) for sheet in sheets]
    )
    order = np.argsort(codes[:, 0])
    starts = np.zeros(_directory_size(len(codes)), np.int64)
    _count(codes, owners, np.arange(len(sheets)), starts)
    return {"codes": codes[order], "frames": frames[order], "owners": owners[order], "starts": np.cumsum(starts)}


def merge(segments: Sequence[Segment], allocate: Allocate) -> None:
    """A counting sort straight into the new files. The order within an entry of the directory does not matter."""
    firsts = np.cumsum([0, *(segment.wanted.sum() for segment in segments)])
    places = [
        np.where(s.wanted, np.cumsum(s.wanted) - 1 + first, -1) for s, first in zip(segments, firsts, strict=False)
    ]
    parts = [(s.arrays["codes"], s.arrays["owners"], place) for s, place in zip(segments, places, strict=True)]
    total = np.zeros(3, np.int64)
    for part in parts:
        _count(*part, total)
    size = int(total.sum())
    starts = np.zeros(_directory_size(size), np.int64)
    for part in parts:
        _count(*part, starts)
    np.cumsum(starts, out=starts)
    allocate("starts", starts.shape, np.int64)[:] = starts
    merged = allocate("codes", (size, 2), np.uint64), allocate("owners", (size,), _owner_type(firsts[-1]))
    frames = allocate("frames", (size,), np.int64)
    for part, segment in zip(parts, segments, strict=True):
        _scatter(*part, segment.arrays["frames"], starts, *map(np.asarray, (*merged, frames)))


def _owner_type(sheets: int) -> type:
    return np.uint16 if sheets <= 1 << 16 else np.uint32


def _directory_size(postings: int) -> int:
    return (1 << min(24, max(1, postings.bit_length() - 3))) + 1


@kernel
def _count(codes: Array, owners: Array, places: Array, starts: Array) -> None:
    shift = uint64(64 - bits_set(uint64(len(starts) - 2)))
    for i in range(len(codes)):
        starts[int64(codes[i, 0] >> shift) + 1] += places[owners[i]] >= 0


@kernel
def _scatter(
    codes: Array, owners: Array, places: Array, frames: Array, ends: Array, new_codes: Array, new_owners: Array,
    new_frames: Array,
) -> None:  # fmt: skip
    shift = uint64(64 - bits_set(uint64(len(ends) - 2)))
    for i in range(len(codes)):
        if places[owners[i]] >= 0:
            at = ends[codes[i, 0] >> shift]
            ends[codes[i, 0] >> shift] += 1
            new_codes[at, 0], new_codes[at, 1] = codes[i, 0], codes[i, 1]
            new_owners[at], new_frames[at] = places[owners[i]], frames[i]
