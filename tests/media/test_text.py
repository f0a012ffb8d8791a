import numpy as np
import pytest
import zstandard
from PIL import Image
from reportlab.lib.colors import black, white
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase.pdfmetrics import stringWidth

from snapspot.answer import Link
from snapspot.geometry.placement import corners
from snapspot.media import glyphs
from snapspot.media.bidi import in_logical_order
from snapspot.media.text import JOIN, pack, text_in

from .making import WHOLE, first_sheet, raw_pdf, reframed, stream, write_pdf

BEFORE, SECRET, AFTER = "The account is ", "Quixotic-4.71", " as agreed."


def read(tmp_path, draw, region=WHOLE, side=1000):
    return text_in(first_sheet(write_pdf(tmp_path / "a.pdf", draw), side).text, region)[0]


def quadrants(canvas):
    for x, y, words in [
        (330, 200, "fourth corner"),
        (50, 600, "first corner"),
        (50, 200, "third corner"),
        (330, 600, "second corner"),
    ]:
        canvas.drawString(x, y, words)
    canvas.linkURL("https://example.com/first", (60, 600, 120, 640))
    canvas.linkURL("javascript:alert(1)", (50, 500, 100, 540))


@pytest.mark.parametrize(
    ("rotation", "top_left"),
    [(0, "first corner"), (90, "third corner"), (180, "fourth corner"), (270, "second corner")],
)
def test_words_follow_the_page_when_it_turns(tmp_path, rotation, top_left):
    packed = first_sheet(reframed(write_pdf(tmp_path / "a.pdf", quadrants), rotation)).text
    assert text_in(packed, corners((0, 0, 0.5, 0.5)))[0] == top_left
    assert text_in(packed, WHOLE)[0] == "first corner second corner\nthird corner fourth corner"


def test_words_and_links_outside_the_crop_box_are_not_kept(tmp_path):
    packed = first_sheet(reframed(write_pdf(tmp_path / "a.pdf", quadrants), crop=(300, 0, 600, 400))).text
    assert text_in(packed, WHOLE) == ("fourth corner", ())
    assert b"first" not in zstandard.decompress(packed)


def test_web_links_in_the_region(tmp_path):
    packed = first_sheet(write_pdf(tmp_path / "a.pdf", quadrants)).text
    assert text_in(packed, WHOLE)[1] == (Link("https://example.com/first", (0.1, 0.2, 0.2, 0.25)),)
    assert text_in(packed, corners((0.5, 0, 1, 1)))[1] == ()


def test_a_region_cuts_a_line_between_words(tmp_path):
    left, right = (50 + stringWidth(words, "Helvetica", 12) for words in ("one two", "one two three four"))
    region = corners((left / 600, 0, right / 600, 1))
    for polygon in (region, region[::-1]):
        assert (
            read(tmp_path, lambda canvas: canvas.drawString(50, 400, "one two three four five"), polygon)
            == "three four"
        )


def test_columns_are_read_in_turn_whatever_the_order_of_drawing(tmp_path):
    lines = {x: [f"line {n} of the {name} column" for n in range(8)] for x, name in ((60, "left"), (310, "right"))}

    def draw(canvas):
        canvas.drawString(60, 40, "Footer")
        for n in reversed(range(8)):
            for x, column in lines.items():
                canvas.drawString(x, 700 - 14 * n, column[n])
        canvas.drawCentredString(300, 730, "A title that runs across both of the columns")

    expected = ["A title that runs across both of the columns", *lines[60], *lines[310], "Footer"]
    assert read(tmp_path, draw).splitlines() == expected


def test_a_column_that_starts_below_a_figure_is_still_read_first(tmp_path):
    left, right = (
        [f"line {n} of the {name} column" for n in range(count)] for name, count in (("left", 5), ("right", 9))
    )

    def draw(canvas):
        for x, column in ((60, left), (310, right)):
            for n, line in enumerate(reversed(column)):
                canvas.drawString(x, 500 + 14 * n, line)
        canvas.drawString(250, 480, "7")

    assert read(tmp_path, draw).splitlines() == [*left, *right, "7"]


def test_a_table_is_read_across(tmp_path):
    rows = [
        ("Item", "Count", "Price"),
        ("Oak shelf, long", "2", "31.00"),
        ("Brass wall bracket", "4", "2.50"),
        ("Box of screws", "1", "0.90"),
    ]

    def draw(canvas):
        for column in range(3):
            for n, row in enumerate(rows):
                canvas.drawString(60 + 160 * column, 700 - 16 * n, row[column])

    assert read(tmp_path, draw).splitlines() == [" ".join(row) for row in rows]


def test_right_to_left_columns_start_on_the_right():
    lines = [f"{word} {word} {word}" for word in ("שמאל", "ימין") for _ in range(3)]
    boxes = np.array([(x, 0.1 + 0.03 * n, x + 0.3, 0.12 + 0.03 * n) for x in (0.1, 0.6) for n in range(3)])
    packed = pack("\n".join(lines), boxes, np.zeros(6, int), np.tile([200, 128, 50], 6), [], 0.7)
    assert text_in(packed, WHOLE)[0].splitlines() == lines[3:] + lines[:3]


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(
    ("drawn", "expected"),
    [("תש abc def 12 םלש דגב", "בגד שלם abc def 12 שת"), ("one two םלש דגב three", "one two בגד שלם three")],
)
def test_hebrew_comes_in_reading_order_however_it_was_drawn(drawn, expected, backwards):
    words = np.split(np.arange(len(drawn)), [at for at, letter in enumerate(drawn) if letter == " "])
    order = np.concatenate(
        [[*word[np.array(list(drawn))[word] != " "], drawn.index(" ")] for word in words[:: -1 if backwards else 1]]
    )
    codes = np.array([ord(drawn[at]) for at in order], np.uint32)
    boxes = np.array([(6 * at, 0, 6 * at + 5, 9) for at in order], np.float32)
    characters = in_logical_order(codes, boxes, np.zeros(len(codes), np.uint8), glyphs.type_sizes(codes, boxes))
    assert "".join(map(chr, glyphs.join(*characters)[0])) == expected


def test_a_script_without_spaces_is_cut_without_adding_any():
    packed = pack(
        JOIN.join(["在任何", "一个时", "间只能"]),
        np.array([(0, 0, 0.9, 0.1)]),
        np.zeros(1, int),
        np.array([42, 128, 213]),
        [],
        1,
    )
    assert text_in(packed, corners((0.3, 0, 1, 1)))[0] == "一个时间只能"


def test_vertical_japanese_is_read_down_and_from_the_right():
    lines = ["山川草木花鳥", "風月雨雪春夏"]
    codes = np.array([ord(letter) for letter in "".join(lines)], np.uint32)
    boxes = np.array([(x, 11 * n, x + 10, 11 * n + 10) for x in (50, 30) for n in range(6)], np.float32)
    text, runs, turns, _, _ = glyphs.join(codes, boxes, np.zeros(12, np.uint8), glyphs.type_sizes(codes, boxes))
    packed = pack("".join(map(chr, text)), runs / 100, turns, np.array([64, 192] * 2), [], 1)
    assert text_in(packed, WHOLE)[0].splitlines() == lines


def test_form_entries_stand_beside_their_labels_and_secret_ones_are_left_out(tmp_path):
    def draw(canvas):
        fields = [
            ("Firm", "Brücke & Co", {}),
            ("PIN", "9041", {"fieldFlags": "password"}),
            ("Code", "77", {"annotationFlags": "hidden"}),
        ]
        for n, (label, value, options) in enumerate(fields):
            canvas.drawString(60, 706 - 40 * n, label)
            canvas.acroForm.textfield(
                value, name=label, x=150, y=700 - 40 * n, width=200, height=20, textColor=black, **options
            )

    assert read(tmp_path, draw) == "Firm Brücke & Co\nPIN\nCode"


def box(colour, alpha=1):
    def cover(canvas, *place):
        canvas.setFillColor(colour, alpha)
        canvas.rect(*place, stroke=0, fill=1)

    return cover


def labelled(canvas, x, y, width, height):
    box(black)(canvas, x, y, width, height)
    canvas.setFillColor(white)
    canvas.setFont("Helvetica-Bold", height * 0.7)
    canvas.drawCentredString(x + width / 2, y + height / 4, "REDACTED")


def in_form(canvas, x, y, width, height):
    canvas.beginForm("cover")
    labelled(canvas, 0, 0, width, height)
    canvas.endForm()
    canvas.translate(x, y)
    canvas.doForm("cover")


def black_picture(canvas, *place):
    canvas.drawImage(ImageReader(Image.effect_noise((40, 10), 8).point(lambda value: value - 100)), *place)


def marker(canvas, x, y, width, height):
    canvas.setLineWidth(height)
    canvas.line(x, y + height / 2, x + width, y + height / 2)


COVERS = {"black": box(black), "nearly opaque": box(black, 0.9), "white": box(white), "blue": box("dodgerblue")}
COVERS |= {"labelled": labelled, "in a form": in_form, "picture": black_picture, "marker": marker}


def sentence(canvas, size):
    """Draws the sentence, and returns the place of a tight cover for its secret."""
    canvas.setFont("Times-Roman", size)
    canvas.drawString(40, 400, BEFORE + SECRET + AFTER)
    left, width = 40 + stringWidth(BEFORE, "Times-Roman", size), stringWidth(SECRET, "Times-Roman", size)
    return left, 400 - 0.2 * size, width, 0.95 * size


@pytest.mark.parametrize("cover", COVERS)
@pytest.mark.parametrize(("size", "side"), [(7, 1000), (11, 1000), (28, 1000), (11, 300)])
def test_covered_words_are_not_stored(tmp_path, cover, size, side):
    path = write_pdf(tmp_path / "a.pdf", lambda canvas: COVERS[cover](canvas, *sentence(canvas, size)))
    packed = first_sheet(path, side).text
    assert text_in(packed, WHOLE)[0].replace("REDACTED", "").split() == (BEFORE + AFTER).split()
    assert b"Quix" not in zstandard.decompress(packed)


def test_black_words_on_a_black_highlight(tmp_path):
    def draw(canvas):
        box(black)(canvas, *sentence(canvas, 11))

    def underneath(canvas):
        box(black)(canvas, 40 + stringWidth(BEFORE, "Times-Roman", 11), 397, stringWidth(SECRET, "Times-Roman", 11), 12)
        sentence(canvas, 11)

    assert read(tmp_path, underneath) == read(tmp_path, draw) == "The account is as agreed."


def test_only_the_covered_part_of_a_word_goes(tmp_path):
    def draw(canvas):
        canvas.setFont("Courier", 10)
        canvas.drawString(100, 400, "4111222233334444")
        box(black)(canvas, 100, 397, 72, 11)

    assert read(tmp_path, draw) == "4444"


def test_a_link_on_covered_words_goes_too(tmp_path):
    def draw(canvas):
        x, y, width, height = sentence(canvas, 11)
        canvas.linkURL("https://example.com/secret", (x, y, x + width, y + height))
        box(black)(canvas, x, y, width, height)

    assert b"example.com" not in zstandard.decompress(first_sheet(write_pdf(tmp_path / "a.pdf", draw)).text)


@pytest.mark.parametrize(
    "entries", [b"/Subtype /Square /IC [0 0 0]", b"/Subtype /Redact", b"/Subtype /Stamp /AP << /N 6 0 R >>"]
)
def test_annotations_hide_words(tmp_path, entries):
    look = stream(b"/Subtype /Form /BBox [0 0 10 10]", b"0 0 10 10 re f 1 g 1 4 8 2 re f")
    data = raw_pdf(
        b"BT /F 10 Tf 100 400 Td (open secret open) Tj ET",
        b"/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Courier >> >>",
        [b"<< /Type /Annot /Rect [129 396 167 409] %s >>" % entries, look],
        b"/MediaBox [0 0 600 800] /Annots [5 0 R]",
    )
    (tmp_path / "a.pdf").write_bytes(data)
    assert text_in(first_sheet(tmp_path / "a.pdf").text, WHOLE)[0] == "open open"


def test_a_scan_keeps_its_ocr_text_except_where_it_is_blacked_out(tmp_path):
    printed = write_pdf(tmp_path / "printed.pdf", lambda canvas: marker(canvas, *sentence(canvas, 12)))
    scanned = first_sheet(printed, 2000).pixels * 0.8 + np.random.default_rng(0).normal(25, 5, (2000, 1500))

    def draw(canvas):
        canvas.drawImage(ImageReader(Image.fromarray(scanned.astype(np.uint8))), 0, 0, 600, 800)
        text = canvas.beginText(40.4, 400.3)
        text.setFont("Times-Roman", 12)
        text.setTextRenderMode(3)
        text.textLine(BEFORE + SECRET + AFTER)
        canvas.drawText(text)

    assert read(tmp_path, draw) == "The account is as agreed."


@pytest.mark.parametrize(
    ("ground", "ink"),
    [("black", "white"), ("navy", "yellow"), ("yellow", "black"), ("red", "black"), ("white", "lightgrey")],
)
@pytest.mark.parametrize(("font", "size"), [("Helvetica-Bold", 40), ("Helvetica-Bold", 7), ("Times-Roman", 9)])
def test_visible_words_are_all_kept(tmp_path, ground, ink, font, size):
    words = "I fill, L-shaped. MMM: 1 - 2"

    def draw(canvas):
        box(ground)(canvas, 10, 380, 580, 70)
        canvas.setFillColor(ink)
        canvas.setFont(font, size)
        canvas.drawString(20, 400, words)

    assert read(tmp_path, draw) == words


def test_a_highlighter_hides_nothing(tmp_path):
    assert read(tmp_path, lambda canvas: box("yellow", 0.5)(canvas, *sentence(canvas, 11))) == BEFORE + SECRET + AFTER
