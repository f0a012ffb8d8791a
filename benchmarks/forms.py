"""Near-identical forms and letters: is the photographed one found, and is a sibling named when it is absent?

    python benchmarks/forms.py FOLDER [--families 40] [--crowd 5000]

Each family has five variants that differ in one way. Four go in the index. With --crowd, there is
one family of that many letters instead, which differ in three fields. The photos are simulated.
"""

import argparse
import csv
import io
import random
import statistics
from collections import defaultdict
from pathlib import Path

import pypdfium2
from reportlab.lib.pagesizes import A4
from reportlab.pdfgen.canvas import Canvas

import snapspot
from snapspot.evaluation.camera import Shot, photograph

WORDS = """account address agreed amount annual balance before carriage charge claim collected contract copy credit date
delivery deposit due enclosed estimate following goods held include invoice item kindly late month notice number office
order paid payment period please price quantity receipt record refund remain return service signed statement supply
terms total transfer within the of and to in for with by on at is are will be our your this""".split()  # noqa: SIM905
FONTS = "Times-Roman", "Helvetica", "Courier", "Times-Italic", "Helvetica-Bold"
DIFFERENCES = "fields", "lines", "font", "numbers"
SHOTS = (
    Shot(),
    Shot(tilt=28, blur=1.0),
    Shot(view=1.3, turn=90, uneven=0.4),
    Shot(curl=0.04, tilt=18),
    Shot(crumple=0.004, side=2000),
    Shot(blur=1.2, shake=3, noise=5, thumb=True),
)


def letter(family, variant, difference):
    """A PDF of one page. Variants of a family share everything but their `difference`."""
    shared, own = random.Random(f"family {family}"), random.Random(f"variant {family} {variant}")
    font = FONTS[variant % 5] if difference == "font" else shared.choice(FONTS[:3])
    size = shared.choice((10, 11, 12))
    file = io.BytesIO()
    canvas = Canvas(file, A4, invariant=True)

    def words(chance, count):
        return " ".join(chance.choices(WORDS, k=count))

    canvas.setFont("Helvetica-Bold", 20)
    canvas.drawString(60, 770, words(shared, 2).title() + " Ltd")
    canvas.line(60, 760, 535, 760)
    canvas.setFont(font, size)
    y, boxed = 725, shared.random() < 0.5
    for row in range(8):
        canvas.drawString(60, y, words(shared, 2).capitalize() + ":")
        differs = row in (1, 3, 6) and difference in ("fields", "numbers")
        chance = own if differs else shared
        digits = f"{chance.randrange(10**7, 10**8)}"
        canvas.drawString(230, y, digits if row == 3 or difference == "numbers" else words(chance, 2).title())
        if boxed:
            canvas.rect(224, y - 5, 220, size + 8)
        y -= 26
    for row in range(shared.randrange(6, 24)):
        line = words(shared, 8 if font == "Courier" or difference == "font" else 12)
        canvas.drawString(60, y - 10, words(own, 8) if difference == "lines" and row == 4 else line)
        y -= size * 1.35
    canvas.drawString(60, 70, words(shared, 6))
    canvas.save()
    return file.getvalue()


def render(pdf):
    return pypdfium2.PdfDocument(pdf)[0].render(scale=2.4, grayscale=True).to_numpy().copy()


def make_set(folder, families):
    for part in ("refs", "queries"):
        (folder / part).mkdir(parents=True)
    rows = []
    for family in range(families):
        difference = DIFFERENCES[family % 4]
        for variant in range(5):
            pdf, name, absent = letter(family, variant, difference), f"{family}-{variant}", variant == family // 4 % 5
            if not absent:
                (folder / "refs" / f"{name}.pdf").write_bytes(pdf)
            for take in range(3 if absent else 1):
                seed = 100 * family + 10 * variant + take
                photo = photograph(render(pdf), seed, random.Random(seed).choice(SHOTS))
                (folder / "queries" / f"{name}-{take}.jpg").write_bytes(photo.jpeg)
                rows.append(
                    [f"{name}-{take}.jpg", "" if absent else f"{name}.pdf", "", difference + absent * " absent", ""]
                )
    with (folder / "truth.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["query", "reference", "page", "group", "region"], *rows])


def crowd(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    book = pypdfium2.PdfDocument.new()
    for variant in range(count):
        book.import_pages(pypdfium2.PdfDocument(letter(0, variant, "fields")))
    book.save(folder / "letters.pdf")
    with snapspot.Index(folder / "crowd.idx") as index:
        index.add(folder / "letters.pdf")
        for name, variants in (("present", range(0, count, count // 60)), ("absent", range(count, count + 20))):
            photos = [
                photograph(render(letter(0, n, "fields")), n, SHOTS[i % len(SHOTS)]) for i, n in enumerate(variants)
            ]
            answers = [index.find(photo.jpeg) for photo in photos]
            pages = [[match.page for match in answer.matches] for answer in answers]
            right = sum(named == [n + 1] for named, n in zip(pages, variants, strict=True))
            wrong = sum(bool(named) and n + 1 not in named for named, n in zip(pages, variants, strict=True))
            time = statistics.median(answer.ms for answer in answers)
            print(f"{name}: {len(answers)} photos, {right} found alone, {wrong} wrong, median {time:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--families", type=int, default=40)
    parser.add_argument("--crowd", type=int)
    options = parser.parse_args()
    if options.crowd:
        return crowd(options.folder, options.crowd)
    if not (options.folder / "truth.csv").exists():
        make_set(options.folder, options.families)
    outcomes = defaultdict(list)
    with snapspot.Index(options.folder / "forms.idx") as index, (options.folder / "truth.csv").open() as truth:
        index.add(options.folder / "refs")
        for row in csv.DictReader(truth):
            answer = index.find(options.folder / "queries" / row["query"])
            named = [match.id for match in answer.matches]
            for group in (row["group"], "all" if row["reference"] else "all absent"):
                outcomes[group].append(named == [row["reference"]] if row["reference"] else bool(named))
    for group, results in sorted(outcomes.items()):
        meaning = "named a sibling" if "absent" in group else "found, and alone"
        print(f"{group:16}{len(results):4} photos  {statistics.mean(results):6.1%} {meaning}")


if __name__ == "__main__":
    main()
