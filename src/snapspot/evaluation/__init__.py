"""Sample sheets, a simulated camera, and scoring an index against labelled photos."""
