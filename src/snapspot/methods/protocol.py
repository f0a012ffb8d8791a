"""What a method implements, and what the index hands it.

A method owns how a sheet is described and how a segment is built, searched and merged. The store owns files and
commits. Everything that a method stores is a flat NumPy array.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeAlias, TypeVar

from numpy.typing import DTypeLike

from snapspot.arrays import Array, Arrays, Pixels
from snapspot.media.photo import Photo

if TYPE_CHECKING:
    from snapspot.vision.preview import Preview

Parameters = TypeVar("Parameters")
Allocate: TypeAlias = Callable[[str, tuple[int, ...], DTypeLike], Array]
"""Makes a named array of the new segment, zeroed and backed by its file, for the caller to fill."""


@dataclass(frozen=True)
class Description:
    """What a method keeps of one sheet."""

    arrays: Arrays
    rating: float | None = None
    """From 0, impossible to find, to 1, easy."""
    warning: str | None = None
    """Why the sheet will be hard to find, if it will."""


@dataclass(frozen=True)
class Segment:
    """An immutable batch of sheets. Its arrays know them by position, from 0."""

    arrays: Arrays
    sheets: Array
    """int64: each position's sheet number, which is unique in the index and never reused."""
    ranks: Array
    """int64: a hash of each sheet's item id and place in it, to break ties whatever the order of adding."""
    wanted: Array
    """bool: false for sheets that were removed, or that this search's filter leaves out."""
    cache: dict[str, Any] = field(default_factory=dict, compare=False)
    """For what a method derives from `arrays`, such as a kd-tree. It lasts while the segment is open."""


class Collection(Protocol):
    """One snapshot of an index, on this machine or spread over a cluster."""

    @property
    def size(self) -> int:
        """How many sheets the index holds, whatever the filter."""

    def search(self, query: Arrays) -> list[Arrays]:
        """The results of `Method.search` on each segment, in no set order."""

    def preview(self, sheet: int) -> "Preview":
        """The stored picture of a sheet."""


@dataclass(frozen=True)
class Placement:
    """A sheet laid on the photo."""

    sheet: int
    homography: Array
    """From pixels of the upright, full-size photo to fractions of the sheet."""
    confidence: float


@dataclass(frozen=True)
class Refusal:
    """A candidate that was not confirmed."""

    sheet: int
    score: float
    reason: str


@dataclass(frozen=True)
class Finding:
    """A method's answer to one photo."""

    sightings: Sequence[Sequence[Placement]] = ()
    """One entry for each thing seen, best first. It has several placements if the view does not tell them apart."""
    refusals: Sequence[Refusal] = ()
    """Best first."""
    reason: str | None = None
    """With no sightings: why, in words that a person can act on."""


class Method(ABC, Generic[Parameters]):
    """A way to recognise sheets. Instances go to worker processes, and threads share them."""

    parameters_type: ClassVar[type]
    """A frozen dataclass of bool, int, float, str or Literal fields with defaults; `add --set` sets them."""
    sheets_to_learn_from: ClassVar[int] = 0
    """If not 0, the first `add` describes up to this many sheets and calls `learn` before the first `build`."""

    def __init__(self, parameters: Parameters, model: Arrays) -> None:
        self.parameters = parameters
        self.model = model

    @classmethod
    def initial_model(cls, parameters: Parameters) -> Arrays:
        """The model that a new index starts with, and keeps its own copy of."""
        return {}

    def learn(self, sample: Sequence[Arrays]) -> Arrays:
        """The model to keep from now on, given the first sheets' descriptions. `describe` must not depend on it."""
        return self.model

    @abstractmethod
    def sheet_side(self, native_side: float, is_pdf: bool) -> int:
        """Pixels along the longer side at which to read a sheet that measures `native_side` points or pixels.

        A picture is never enlarged to reach it.
        """

    @abstractmethod
    def describe(self, pixels: Pixels, is_pdf: bool) -> Description:
        """Describes one sheet, given in grey or RGB."""

    @abstractmethod
    def build(self, sheets: Sequence[Arrays]) -> Arrays:
        """The arrays of a segment that holds these descriptions, in this order."""

    @abstractmethod
    def merge(self, segments: Sequence[Segment], allocate: Allocate) -> None:
        """Writes one segment that holds the wanted sheets of `segments`, in order, and no trace of the others."""

    @abstractmethod
    def search(self, segment: Segment, query: Arrays) -> Arrays:
        """Looks up a query of the method's own making among a segment's wanted sheets. It may run on another node."""

    @abstractmethod
    def find(self, photo: Photo, collection: Collection, previous: Sequence[Placement] = ()) -> Finding:
        """Answers one photo. `previous` is what the last frame of a video showed: a hint, free to ignore."""
