"""Pin-less verification (the paper's section 5.2): admit any of five clients, and refuse unseen impostors.

python examples/faces.py FOLDER    # a subfolder of images for each person; the first five are the clients
python examples/faces.py           # scikit-learn's handwritten digits: each digit plays a person
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

from passby.arrays import Floats, Ints
from passby.methods import PAPER_ROWS
from passby.training.estimator import AgentEnsemble
from passby.training.fit_combiners import CLUTTER, fit_combiner
from passby.training.metrics import pauc, type_accuracy

CLIENTS = 5
SEEN_IMPOSTORS = 20 / 34  # the paper's share; the others appear only in the test
SIZE = (84, 96)  # half of the cropped Yale images


def read_people(folder: Path) -> tuple[Floats, Ints]:
    """Pixels (images, pixels) and the person in each image, numbered in order of name."""
    suffixes = Image.registered_extensions()
    albums = [
        sorted(path for path in person.glob("[!.]*") if path.suffix.lower() in suffixes)
        for person in sorted(folder.glob("[!.]*/"))
    ]
    albums = [album for album in albums if album]
    pixels = []
    for path in (path for album in albums for path in album):
        with Image.open(path) as image:
            pixels.append(np.asarray(ImageOps.exif_transpose(image).convert("F").resize(SIZE)).ravel())
    return np.array(pixels), np.repeat(np.arange(len(albums)), [len(album) for album in albums])


def trial(pixels: Floats, people: Ints, n_images: int, rng: np.random.Generator) -> Floats:
    """Each combiner's PAUC, and how often it names the right client at 5% false alarms: (combiners, 2)."""
    impostors = rng.permutation(np.arange(CLIENTS, people.max() + 1))
    train = np.isin(people, impostors[: round(SEEN_IMPOSTORS * len(impostors))])
    for client in range(CLIENTS):
        train[rng.choice(np.flatnonzero(people == client), n_images, replace=False)] = True
    y = np.where(people < CLIENTS, people, CLUTTER)

    # The paper does not say that its PCA leaves out the test images. Ours does.
    features = PCA(0.95).fit(pixels[train]).transform(pixels)
    ensemble = AgentEnsemble(clutter=CLUTTER).fit(features[train] / features[train].std(), y[train])
    margins, truth = ensemble.margins(features[~train] / features[train].std()), y[~train]
    results = []
    for name in PAPER_ROWS:
        combiner = fit_combiner(
            name, ensemble.held_out_margins_, y[train], priors=np.ones(CLIENTS), groups=np.flatnonzero(train)
        )
        scores, is_right = combiner.score(margins), combiner.type_scores(margins).argmax(axis=1) == truth
        sides = scores[truth >= 0], scores[truth < 0]
        results.append((pauc(*sides), type_accuracy(*sides, is_right[truth >= 0])))
    return np.array(results, dtype=float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--images", type=int, nargs="+", default=[5, 10, 20, 30, 40], help="for each client")
    parser.add_argument("--repeats", type=int, default=25)
    args = parser.parse_args()
    if min(args.images) < 2 or args.repeats < 1:
        parser.error("--images must be at least 2, and --repeats at least 1")
    try:
        pixels, people = read_people(args.folder) if args.folder else load_digits(return_X_y=True)
    except OSError as error:
        parser.error(f"cannot read an image: {error}")
    counts = np.bincount(people)
    if len(counts) < CLIENTS + 2:
        parser.error(f"{args.folder} needs subfolders of images for at least {CLIENTS + 2} people")
    if counts[:CLIENTS].min() <= max(args.images):
        parser.error(f"a client has only {counts[:CLIENTS].min()} images; ask for fewer with --images")

    rng = np.random.default_rng(0)
    trials = [[trial(pixels, people, n, rng) for _ in range(args.repeats)] for n in args.images]
    print(
        f"PAUC / right client, on {args.folder or 'digits, not faces'}, by training images for each client\n"
    )
    print(f"| Combiner | {' | '.join(map(str, args.images))} |\n{'|---' * (len(args.images) + 1)}|")
    for name, row in zip(PAPER_ROWS, np.nanmean(trials, axis=1).swapaxes(0, 1), strict=True):
        print(f"| `{name}` | {' | '.join(f'{area:.3f} / {right:.0%}' for area, right in row)} |")


if __name__ == "__main__":
    main()
