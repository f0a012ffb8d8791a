"""The bodies of requests, and those responses that are not one of the library's own types."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from snapspot import items
from snapspot.answer import Status

LAST_SHEET = 1_000_000

MetadataBody = dict[str, JsonValue]
Fraction = Annotated[float, Field(ge=0, le=1, strict=True)]
SheetNumber = Annotated[int, Field(ge=1, le=LAST_SHEET, strict=True)]
Points = list[tuple[float, float]]
Box = tuple[float, float, float, float]


class SpotRule(BaseModel):
    """A part of an item with metadata of its own."""

    model_config = ConfigDict(extra="forbid")
    first_page: SheetNumber | None = Field(None, description="A sheet's number. Without it, from the start.")
    last_page: SheetNumber | None = Field(None, description="Without it, to the end.")
    box: tuple[Fraction, Fraction, Fraction, Fraction] | None = Field(
        None, description="Left, top, right, bottom. Without it, the whole sheet."
    )
    metadata: MetadataBody = {}

    def as_rule(self) -> items.SpotRule:
        return items.SpotRule(self.first_page, self.last_page, self.box, self.metadata)


class ItemChange(BaseModel):
    model_config = ConfigDict(extra="forbid")
    metadata: MetadataBody | None = Field(None, description="Keys to set; null removes one. The others stay.")
    spots: list[SpotRule] | None = Field(None, description="All of the item's spots.")


class Item(BaseModel):
    id: str
    source: str
    sources: list[str]
    sheets: int
    metadata: dict[str, Any]
    spots: list[SpotRule]
    rating: float | None = Field(None, description="From 0, impossible to find, to 1, easy.")
    warnings: list[str]


class ItemPage(BaseModel):
    items: list[Item]
    next: str | None = Field(description="Pass it as `after` for the next page; null on the last.")
    total: int = Field(description="Items in the index.")


class Spot(BaseModel):
    box: Box
    outline: Points
    metadata: dict[str, Any]


class Link(BaseModel):
    url: str
    box: Box


class Sheet(BaseModel):
    id: str
    source: str | None = Field(None, description="The file's name. Not shown to visitors.")
    page: int | None
    sheet: int


class Match(Sheet):
    label: str | None
    confidence: float
    metadata: dict[str, Any]
    region: Points = Field(description="The part of the sheet in view, in fractions of the sheet.")
    outline: Points = Field(description="The sheet's corners in pixels of the upright photo.")
    homography: list[list[float]] = Field(description="From those pixels to fractions of the sheet.")
    spots: list[Spot]
    text: str | None = None
    links: list[Link] | None = None


class Similar(Sheet):
    score: float
    reason: str


class Answer(BaseModel):
    photo: str
    status: Status
    ms: float
    matches: list[Match]
    similar: list[Similar]
    reason: str | None = None
    photo_size: tuple[int, int] | None = None


class Problem(BaseModel):
    name: str
    cause: str


class Report(BaseModel):
    """What a catalogue or a sync changed, by id."""

    added: list[str]
    replaced: list[str]
    renamed: list[str]
    updated: list[str]
    removed: list[str]
    unchanged: int
    skipped: list[Problem]
    warnings: list[Problem]


class Duplicates(BaseModel):
    groups: list[list[Sheet]]


class Progress(BaseModel):
    name: str | None = Field(default=None, description="What is being written; null when nothing is.")
    done: int = 0
    total: int = 0
    unit: str = ""


class Session(BaseModel):
    owner: bool
    sync: bool = Field(description="Whether the server has a folder to sync with.")
    max_upload: int = Field(description="Bytes.")


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Failure(BaseModel):
    status: Literal["error"]
    error: str
