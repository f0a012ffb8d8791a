"""The results as Markdown tables and a plot, with the published figures alongside."""

from statistics import fmean

import dang
import li

# Table I of Dang et al.: video accuracy, seconds a frame, millions of descriptors. Their LLAH used letters.
PUBLISHED = {
    "srif": (0.908, 0.38, 22.6),
    "llah": (0.481, 1.06, 22.6),
    "llah-letters": (0.481, 1.06, 22.6),
    "sift": (0.732, 1.28, 8.1),
    "surf": (0.926, 3.06, 15.7),
    "orb": (0.806, 6.81, 9.9),
}
# Table 2 of Li et al.
PUBLISHED_DISTANCES = 0, 0.0171, 0.0124, 0.02, 0.0135, 0.0109, 0.0039, 0.0119, 0.0028, 0.0147, 0.0081, 0.0192


def tables(results):
    pages, pictures = _measured(results, dang), _measured(results, li)
    parts = [_videos(pages), _frames(pages)] if pages else []
    parts += [_ablations(pictures)] if pictures else []
    parts += [_rotation(*pictures["contour"]["rotation"])] if "contour" in pictures else []
    return "\n\n".join(parts)


def _measured(results, experiment):
    measured = results[experiment.__name__]
    return {row: measured[row] for row in experiment.ROWS if row in measured}


def _table(header, rows):
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def _over_angles(result, figure):
    return fmean(result["trials"][str(angle)][figure] for angle in dang.ANGLES)


def _videos(results):
    rows = []
    for row, result in results.items():
        accuracies = [f"{result['trials'][str(angle)]['accuracy']:.0%}" for angle in dang.ANGLES]
        descriptors = f"{result['descriptors'] / 1e6:.1f} M" if result["descriptors"] else ""
        theirs = "{:.1%}, {} s, {} M".format(*PUBLISHED[row]) if row in PUBLISHED else ""
        means = f"{_over_angles(result, 'accuracy'):.1%}", f"{_over_angles(result, 'ms'):.0f}"
        rows.append([f"`{row}`", result["sheets"], result["videos"], *accuracies, *means, descriptors, theirs])
    return _table(
        ["method", "pages", "videos", "0°", "90°", "180°", "mean", "ms a frame", "descriptors", "published"], rows
    )


def _frames(results):
    rows = []
    for row, result in results.items():
        trials = result["trials"]
        cells = [
            [f"{trial['frames']:.1%}", f"{trial['wrong']:.1%}", f"{trial['ms']:.0f}"] if trial else [""] * 3
            for trial in ((trials["0"], trials["confirmed"]) if "confirmed" in trials else (None, trials["0"]))
        ]
        rows.append([f"`{row}`", *cells[0], *cells[1]])
    return _table(["method", "frames right", "wrong page", "ms", "with Confirm: right", "wrong page", "ms"], rows)


def _ablations(results):
    rows = []
    for row, result in results.items():
        groups, (rough, fine, total) = result["groups"], result["ms"]
        ranks = [f"{fmean(part):.3f}" for part in (groups, groups[::2], groups[1::2])]
        stages = [f"{rough:.1f}", f"{fine:.1f}"] if li.ROWS[row].method == "contour" else ["", ""]
        shares = f"{result['right']:.1%}", f"{result['wrong']:.1%}"
        rows.append([li.ROWS[row].label, result["photos"], *ranks, *shares, *stages, f"{total:.1f}"])
    return _table(["system", "photos", "MRR", "upright", "turned", "named", "wrong", "rough ms", "fine ms", "ms"], rows)


def _rotation(result, hard):
    rows = [
        [f"points, median of {result['pictures']} pictures", *(f"{count:.0f}" for count in result["points"])],
        ["distance", *(f"{distance:.3f}" for distance in result["distances"])],
        ["with `softness=0`", *(f"{distance:.3f}" for distance in hard["distances"])],
        ["published, one picture", *(f"{distance:.3f}" for distance in PUBLISHED_DISTANCES)],
    ]
    return _table(["turn", *(f"{turn}°" for turn in li.TURNS)], rows)


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 4.4), layout="constrained")
    pages, pictures = figure.subplots(1, 2)
    for row, result in _measured(results, dang).items():
        point = _over_angles(result, "ms"), 100 * _over_angles(result, "accuracy")
        (ours,) = pages.plot(*point, "o", label=row)
        if row in PUBLISHED:
            pages.plot(1000 * PUBLISHED[row][1], 100 * PUBLISHED[row][0], "o", color=ours.get_color(), fillstyle="none")
    pages.set(xscale="log", xlabel="CPU ms a frame", ylabel="videos right, %")
    pages.set_title("Dang et al.: simulated here (solid); published, on other\ndata and hardware (hollow)", size=11)
    pages.legend(loc="lower left")
    pages.grid(alpha=0.3)
    measured = _measured(results, li)
    labels = [li.ROWS[row].label.strip("`") for row in measured]
    pictures.barh(labels, [fmean(result["groups"]) for result in measured.values()], color="#9dbcd9")
    for at, result in enumerate(measured.values()):
        pictures.plot(result["groups"], [at] * li.GROUPS, "|", color="#23486b", alpha=0.6)
        pictures.text(1.23, at, f"{result['ms'][2]:,.0f} ms", ha="right", va="center")
    pictures.set(xlabel="mean reciprocal rank; a tick for each group", xlim=(0, 1.25), xticks=[0, 0.25, 0.5, 0.75, 1])
    pictures.set_title("Li et al.: simulated photos", size=11)
    pictures.invert_yaxis()
    figure.savefig(path, dpi=100)
