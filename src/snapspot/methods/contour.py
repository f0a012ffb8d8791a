"""Li et al. 2016: a rough match of words on the contours, ring by ring, then ORB on the few pictures that are left."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from snapspot.arrays import Array, Arrays, Pixels
from snapspot.media.photo import Photo
from snapspot.media.raster import to_grey
from snapspot.methods.parts import signatures
from snapspot.methods.parts.fine_match import FineMatch, accept, match_finely, pair_up
from snapspot.methods.parts.limits import require_within
from snapspot.methods.parts.rows import RowMethod, gather
from snapspot.methods.parts.verdict import NOTHING_AGREES, Candidate, conclude
from snapspot.methods.protocol import Collection, Description, Finding, Placement, Refusal, Segment
from snapspot.vision import contours
from snapspot.vision.contours import CENTRE, RADIUS, Subject
from snapspot.vision.galif import galif
from snapspot.vision.keypoints import orb_features
from snapspot.vision.paper import face_on, is_all_paper, sheet_outline, whiten_paper
from snapspot.vision.preview import shrink

_SIDE = 640
_GRID = 32
_LEAST_POINTS, _EASY_POINTS = 20, 300


@dataclass(frozen=True)
class ContourParameters:
    frame: Literal["circle", "box"] = "circle"
    """What gives O and R: the contours' smallest enclosing circle, or the paper's upright bounding box."""
    points: Literal["circles", "grid"] = "circles"
    """Where circles cross the contours; or, as Eitz et al., an upright 32 x 32 grid on the edge image."""
    alpha: float = 0.025
    """The circles are d = alpha R apart."""
    patch: float = 3.0
    """A patch's side, in units of d. The paper has 0.5."""
    edge_threshold: float = 30
    """Canny's upper threshold."""
    words: int = 180
    softness: float = 0.06
    """How far a descriptor's count spreads to words other than its nearest. The paper has 0."""
    density: bool = True
    """Leave out sheets whose number of points differs from the photo's by more than a factor of `density_ratio`."""
    density_ratio: float = 2.5
    rings: bool = True
    """A histogram for each of three rings, not one for the whole."""
    cascade: bool = False
    """Narrow the field ring by ring, as the paper does, not by the distance over all three."""
    keep_inner: int = 50
    keep_middle: int = 30
    keep: int = 8
    """How many sheets the rough match passes on."""
    sigma: bool = True
    """Reorder those by the difference in sigma."""
    fine: bool = True
    """Match them with ORB."""
    fine_within: float = 1.3
    """ORB passes over those whose rough distance is more than this many times the least. The paper matches all."""
    orb_features: int = 500
    least_inliers: int = 15
    """The paper has 100."""
    least_ratio: float = 0.25
    """Of inliers to cross-matches. The paper has 0.7."""
    confirm: bool = True
    """Compare the photo with the sheet's stored picture before answering. The paper has no such step."""

    def __post_init__(self) -> None:
        require_within(self, alpha=(0.01, 0.3), patch=(0.1, 20), edge_threshold=(1, 1000), words=(2, 4096))
        require_within(self, keep_inner=(1, 10**6), keep_middle=(1, 10**6), keep=(1, 10**6), density_ratio=(1, 1000))
        require_within(self, orb_features=(10, 10_000), least_inliers=(5, 10_000), least_ratio=(0, 1))
        require_within(self, fine_within=(1, 10**6), softness=(0, 1))


def _views(photo: Photo) -> Iterator[tuple[Pixels, Array]]:
    """The whole photo, and the sheet if its outline shows, each with a homography to fractions of the photo."""
    grey = shrink(photo.grey(_SIDE * 3 // 4), _SIDE)
    # Where paper fills the frame, a light quadrilateral is more likely a label or a picture frame's mat.
    if whole_first := is_all_paper(grey):
        yield grey, contours.to_fractions(grey)
    if (outline := sheet_outline(grey)) is not None:
        yield face_on(photo.grey(2 * _SIDE), outline)
    if not whole_first:
        yield grey, contours.to_fractions(grey)


class Contour(RowMethod[ContourParameters]):
    parameters_type = ContourParameters
    sheets_to_learn_from = 256

    def sheet_side(self, native_side: float, is_pdf: bool) -> int:
        return 1000 if is_pdf else round(min(native_side, 1000))

    def describe(self, pixels: Pixels, is_pdf: bool) -> Description:
        grey = contours.sharpen(shrink(to_grey(pixels), _SIDE))
        subject = contours.find_subject(grey, self.parameters.frame == "circle", is_photo=False) or contours.BLANK
        to_sheet = contours.to_fractions(grey) @ subject.to_picture
        arrays = (
            self._galif(subject)
            | self._orb(subject)
            | {"polar": contours.polar(subject)[None], "to_sheet": to_sheet[None]}
        )
        count = len(arrays["ring"])
        warning = f"too little detail: {count} points on its contours" if count < _LEAST_POINTS else None
        return Description(arrays, min(1.0, count / _EASY_POINTS), warning)

    def learn(self, sample: Sequence[Arrays]) -> Arrays:
        descriptors = np.concatenate([sheet["galif"] for sheet in sample])
        return {"vocabulary": signatures.learn_vocabulary(descriptors, self.parameters.words)}

    def encode(self, description: Arrays) -> Arrays:
        kept = {name: array for name, array in description.items() if name not in ("galif", "ring")}
        return kept | self._signature(description)

    def search(self, segment: Segment, query: Arrays) -> Arrays:
        """A photo takes three searches: the rough match, the fine match, and how the shortlisted subjects lie."""
        if "histograms" in query:
            return self._rough_match(segment, query)
        if "pair_with" in query:
            return pair_up(segment, query)
        asked = np.isin(segment.sheets, query["sheets"])
        return {name: segment.arrays[name][asked] for name in ("polar", "to_sheet")} | {"sheet": segment.sheets[asked]}

    def find(self, photo: Photo, collection: Collection, previous: Sequence[Placement] = ()) -> Finding:
        failures = []
        for subject in self.subjects(photo):
            finding = self.choose(self.shortlist(subject, collection), subject, photo, collection)
            if finding.sightings:
                return finding
            failures.append(finding)
        return failures[0] if failures else Finding(reason="no contour stands out from the background")

    def subjects(self, photo: Photo) -> Iterator[Subject]:
        """Preprocessing: what the subject may be, likeliest first."""
        for view, to_fractions in _views(photo):
            prepared = contours.sharpen(whiten_paper(view))
            if subject := contours.find_subject(prepared, self.parameters.frame == "circle", is_photo=True):
                yield replace(subject, to_picture=np.diag([*photo.size, 1]) @ to_fractions @ subject.to_picture)

    def shortlist(self, subject: Subject, collection: Collection) -> dict[int, float]:
        """The rough match: sheets, best first, each with its distance."""
        query = self._signature(self._galif(subject))
        if not (found := gather(collection.search(query))):
            return {}
        rows = signatures.cascade(found["distances"], found["rank"], self._keeps(query))
        if self.parameters.sigma:
            rows = rows[np.argsort(np.abs(found["sigma"][rows] - query["sigma"]), kind="stable")]
        distances = np.sqrt(found["distances"][rows].sum(axis=1))
        return dict(zip(found["sheet"][rows].tolist(), distances.tolist(), strict=True))

    def choose(self, shortlist: dict[int, float], subject: Subject, photo: Photo, collection: Collection) -> Finding:
        """The fine match among the shortlisted sheets."""
        parameters = self.parameters
        if not shortlist:
            return Finding(reason=NOTHING_AGREES)
        sheets, distances = np.array(list(shortlist)), np.array(list(shortlist.values()))
        near = (distances <= parameters.fine_within * distances.min()) & parameters.fine
        matches = match_finely(sheets[near], self._orb(subject), collection)
        matches += [FineMatch(sheet, 0, 0) for sheet in sheets[~near].tolist()]
        passed, failed = accept(matches, parameters.least_inliers, parameters.least_ratio)
        stored, from_photo = gather(collection.search({"sheets": sheets})), np.linalg.inv(subject.to_picture)

        def candidate(match: FineMatch, score: float, by_orb: bool) -> Candidate:
            row = np.argmax(stored["sheet"] == match.sheet)
            between = (
                match.homography if by_orb else contours.turn_between(contours.polar(subject), stored["polar"][row])
            )
            return Candidate(match.sheet, stored["to_sheet"][row] @ between @ from_photo, score, match.inliers)

        candidates = [candidate(match, match.ratio, by_orb=True) for match in passed]
        refusals = [
            Refusal(match.sheet, match.ratio, "its contours are alike, but ORB did not match it") for match in failed
        ]
        finding = conclude(candidates, refusals, photo, collection, parameters.confirm)
        if finding.sightings or (parameters.fine and not parameters.confirm):
            return finding
        # Plain furniture has too few corners for ORB. O and R place it all the same, once its turn is known.
        candidates = [candidate(match, -place, by_orb=False) for place, match in enumerate(failed)]
        return conclude(candidates, finding.refusals[: len(passed)], photo, collection, parameters.confirm)

    def _galif(self, subject: Subject) -> Arrays:
        edges, spacing = contours.canny(subject.grey, self.parameters.edge_threshold), self.parameters.alpha * RADIUS
        side = self.parameters.patch * spacing
        if self.parameters.points == "circles":
            offsets = contours.circle_crossings(edges, spacing)
            descriptors = galif(subject.grey, offsets + CENTRE, offsets, side)
        else:
            offsets = contours.grid_points(edges, _GRID)
            descriptors = galif(edges, offsets + CENTRE, np.tile([0.0, -1.0], (len(offsets), 1)), side, True)
        rings = np.minimum(np.hypot(*offsets.T) * signatures.RINGS / RADIUS, signatures.RINGS - 1)
        return {"galif": descriptors.astype(np.float16), "ring": rings.astype(np.uint8)}

    def _orb(self, subject: Subject) -> Arrays:
        # Subjects all have one scale, so few levels are needed.
        most = self.parameters.orb_features if self.parameters.fine else 0
        points, descriptors = orb_features(subject.grey, most, contrast=6, levels=3)
        return {"orb_points": points, "orb": descriptors}

    def count_words(self, description: Arrays) -> Array:
        """The bag of words of each ring."""
        vocabulary, softness = self.model["vocabulary"], self.parameters.softness
        return signatures.count_words(description["galif"], description["ring"], vocabulary, softness)

    def _signature(self, points: Arrays) -> Arrays:
        """One row each of the normalised histograms by ring, the density and sigma."""
        counts = self.count_words(points)
        whole = counts.sum(axis=0)
        return {
            "histograms": signatures.normalise(counts if self.parameters.rings else whole[None])[None],
            "density": np.array([len(points["ring"])]),
            "sigma": np.array([signatures.sigma(whole)]),
        }

    def _stages(self, query: Arrays) -> Array:
        """The rings that take a turn in the cascade. One that is empty in the photo would only pick among ties."""
        filled = np.flatnonzero(query["histograms"][0].any(axis=1))
        return filled if self.parameters.cascade and len(filled) > 1 else filled[:0]

    def _keeps(self, query: Arrays) -> list[int]:
        earlier = [self.parameters.keep_inner, self.parameters.keep_middle]
        return [*(earlier[ring] for ring in self._stages(query)[:-1]), self.parameters.keep]

    def _rough_match(self, segment: Segment, query: Arrays) -> Arrays:
        arrays, ratio = segment.arrays, self.parameters.density_ratio
        wanted = segment.wanted & (arrays["density"] > 0)
        if self.parameters.density:
            wanted &= (arrays["density"] <= ratio * query["density"]) & (query["density"] <= ratio * arrays["density"])
        squares = signatures.squared_distances(arrays["histograms"], query["histograms"][0], np.flatnonzero(wanted))
        stages = self._stages(query)
        distances = squares[:, stages] if len(stages) else squares.sum(axis=1, keepdims=True)
        # Only the first stage may be cut here: which sheets reach the later ones depends on the other segments.
        rows = signatures.cascade(distances, segment.ranks[wanted], self._keeps(query)[:1])
        positions = np.flatnonzero(wanted)[rows]
        return {
            "sheet": segment.sheets[positions],
            "rank": segment.ranks[positions],
            "sigma": arrays["sigma"][positions],
            "distances": distances[rows],
        }
