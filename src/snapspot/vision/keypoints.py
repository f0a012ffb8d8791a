"""OpenCV's keypoint detectors, as arrays of x and y in pixels and arrays of descriptors."""

import cv2
import numpy as np

from snapspot.arrays import Array, Pixels

_ORB_BORDER = 16


def orb_features(grey: Pixels, most: int, contrast: int, levels: int = 8) -> tuple[Array, Array]:
    """`contrast` is FAST's threshold, in grey levels."""
    if not most or min(grey.shape) <= 2 * _ORB_BORDER:
        return _none(32)
    detector = cv2.ORB.create(most, nlevels=levels, edgeThreshold=_ORB_BORDER, fastThreshold=contrast)
    return _detect(detector, grey, most)


def sift_features(grey: Pixels, most: int) -> tuple[Array, Array]:
    """Descriptors are bytes, of length 512."""
    return _detect(cv2.SIFT.create(most, 3, 0.04, 10, 1.6, cv2.CV_8U, True), grey, most)


def _detect(detector: cv2.Feature2D, grey: Pixels, most: int) -> tuple[Array, Array]:
    keypoints, descriptors = detector.detectAndCompute(grey, None)
    if not keypoints:
        return _none(detector.descriptorSize())
    # OpenCV keeps all that tie with the weakest, which on a halftone is every dot.
    return np.asarray(cv2.KeyPoint.convert(keypoints))[:most], np.asarray(descriptors)[:most]


def _none(descriptor_size: int) -> tuple[Array, Array]:
    return np.zeros((0, 2), np.float32), np.zeros((0, descriptor_size), np.uint8)
