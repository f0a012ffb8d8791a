"""Names for the array types that the package passes around."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Pixels: TypeAlias = NDArray[Any]
"""uint8, rows first: (height, width) for grey and (height, width, 3) for RGB."""
Arrays: TypeAlias = dict[str, Array]
