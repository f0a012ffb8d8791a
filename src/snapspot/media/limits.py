"""How large an input may be. Each limit is checked on the header, before any pixel is decoded."""

import sys

from snapspot.errors import MediaError, TooLargeError

MAX_PIXELS = 260_000_000
MAX_SIDE = 100_000
"""In pixels for a picture, and in points (35 metres) for a PDF's page."""
MAX_PAGES = 100_000
MAX_BYTES = 1 << 30
"""For what is held in memory whole. A PDF or TIFF on disk is read a page at a time, and may be larger."""
MAX_JPEG_SCANS = 200
"""A progressive JPEG has about ten."""
MAX_FRAME_PIXELS = 36_000_000
"""An 8K video's frames fit."""
MAX_PAGE_SECONDS = 20.0
"""For a page of a PDF that is given as a photo."""
MAX_RENDERER_BYTES = 3 << 30


def check_picture(width: int, height: int, max_pixels: int = MAX_PIXELS) -> None:
    if width * height > max_pixels or max(width, height) > MAX_SIDE:
        raise too_many_pixels(f"{width:,} x {height:,} pixels", max_pixels)
    if min(width, height) < 1:
        raise MediaError("the picture has no pixels")


def too_many_pixels(declared: str, max_pixels: int = MAX_PIXELS) -> TooLargeError:
    limit = f"{max_pixels / 10**6:g} megapixels and {MAX_SIDE:,} pixels a side"
    return TooLargeError(f"the picture is too large: {declared}, and the limit is {limit}")


def check_pages(count: int) -> None:
    if count > MAX_PAGES:
        raise TooLargeError(f"the document has more than {MAX_PAGES:,} pages, which is the limit")


def cap_memory() -> None:
    """Makes this process fail, and not the machine, on a PDF that inflates without end. Only Linux enforces it."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A dump would hold the document.
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if not 0 <= soft <= MAX_RENDERER_BYTES:
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_RENDERER_BYTES, hard))


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise TooLargeError(f"the file is larger than {MAX_BYTES >> 30} GB, which is the limit")
