"""A dataset of any size, without annotating it: an index whose rows share a few rendered clips.

`c2v curate` and `c2v inspect` read the index, and open shards only for pictures.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa

from clipset.curation.hashing import mirrored
from clipset.curation.landmarks import PLACE_STEPS
from clipset.curation.signatures import SIGNATURE
from clipset.room.dataset import write_rooms
from clipset.store.folder import DatasetFolder, write_records
from clipset.store.index import INDEX, read_index, save_index

CLIPS_PER_VIDEO = 11  # As in RealEstate10K.
COPY_EVERY = 50
REJECTED_SHARE = 0.05
# The number of geometry scores that a real row has beside those of a rendered one.
_GEOMETRY_SCORES = [f"geometry_{number}" for number in range(11)]
# A walk changes about an eighth of a hash between signed frames, and recoding a thirty-second.
_WALK_HALVINGS, _RECODING_HALVINGS = 3, 5


def write_large_dataset(folder: Path, count: int, frames: int, height: int, width: int) -> None:
    """Every `COPY_EVERY`th clip is a noisy copy of the last: plain, mirrored or cropped."""
    write_rooms(folder, range(3), frames, height, width)
    dataset, rng = DatasetFolder(folder), np.random.default_rng(0)
    rooms = read_index(dataset)
    table = rooms.take(np.arange(count) % len(rooms))
    ids = [f"{number:016x}" for number in range(count)]
    videos = [f"{number // CLIPS_PER_VIDEO:011d}" for number in range(count)]
    columns = {name: table[name] for name in INDEX.names} | {
        "id": ids,
        "caption": [f"A bright room with a sofa, a desk and a window, number {i}." for i in ids],
        "source": [f"videos/{video}.mp4" for video in videos],
        "source_url": [f"https://www.youtube.com/watch?v={video}" for video in videos],
        "scores": _scores(rng, rooms["scores"][0].as_py(), count),
        "signature": [row.tobytes() for row in _signatures(rng, count)],
        "origin": [{"input_id": clip_id, "digest": clip_id} for clip_id in ids],
    }
    replace_index(dataset, pa.table(columns, schema=INDEX))
    kinds = rng.choice(
        ["missing video", "bad geometry"], round(REJECTED_SHARE * count), p=[0.8, 0.2]
    )
    rejections = [{"id": f"lost{n}", "kind": k, "reason": "made up"} for n, k in enumerate(kinds)]
    write_records(dataset, dataset.rejections, rejections)


def replace_index(dataset: DatasetFolder, index: pa.Table) -> None:
    """Readers then believe it, whatever the shards hold."""
    save_index(dataset, index, {file.name: file.stat().st_size for file in dataset.shard_files()})


def _scores(rng: np.random.Generator, typical: list[dict], count: int) -> pa.Array:
    medians = {each["name"]: each["value"] for each in typical} | dict.fromkeys(_GEOMETRY_SCORES, 1)
    values = rng.lognormal(0, 0.25, (count, len(medians))) * list(medians.values())
    names = pa.array(list(medians)).take(np.tile(np.arange(len(medians)), count))
    pairs = pa.StructArray.from_arrays([names, values.ravel()], ["name", "value"])
    return pa.ListArray.from_arrays(np.arange(count + 1) * len(medians), pairs)


def _signatures(rng: np.random.Generator, count: int) -> np.ndarray:
    def random_bits(like: np.ndarray, halvings: int) -> np.ndarray:
        return np.bitwise_and.reduce(rng.integers(2**64, size=(halvings, *like.shape), dtype="u8"))

    signatures = np.zeros(count, SIGNATURE)
    hashes, landmarks = signatures["hashes"], signatures["landmarks"]
    steps = np.bitwise_xor.accumulate(random_bits(hashes, _WALK_HALVINGS), axis=1)
    hashes[:] = random_bits(hashes[:, :1], 1) ^ steps
    landmarks["hash"] = random_bits(landmarks, 1)
    for axis in "xy":
        landmarks[axis] = PLACE_STEPS * rng.uniform(0.2, 0.8, landmarks.shape)

    copies = np.arange(COPY_EVERY - 1, count, COPY_EVERY)
    flipped, cropped = copies[1::3], copies[2::3]
    unrelated = hashes[cropped]
    signatures[copies] = signatures[copies - 1]
    for each in (hashes, landmarks["hash"]):
        each[copies] ^= random_bits(each[copies], _RECODING_HALVINGS)
    hashes[flipped], hashes[cropped] = mirrored(hashes[flipped]), unrelated
    for axis in "xy":
        landmarks[axis][cropped] = (landmarks[axis][cropped] - 0.1 * PLACE_STEPS) / 0.8
    return signatures
