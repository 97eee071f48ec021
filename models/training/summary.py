"""What a run says of its clips when it starts."""

from itertools import compress

from clipset.samples import TrainingSamples
from clipset.samples.selection import is_long_enough
from clipset.support.terminal import listed, printable
from models.conditioning import ids_without_depth
from models.interface import FamilySettings
from models.support.naming import clips_in_words


def describe_clips(samples: TrainingSamples, model: FamilySettings) -> str:
    """A line of counts, and then one that names the clips of each shortcoming."""
    sampling, (clips,) = samples.sampling, samples.datasets
    counts = "".join(f", {number} {why}" for why, number in samples.left_out.items())
    if lacking := ids_without_depth(samples.clips(), model):
        counts += f"; {len(lacking)} of those used have no depth ({printable(listed(lacking))})"
    stride = sampling.stride[1]
    shortcomings = {
        f"Left out, with fewer than {sampling.min_frames} frames": list(
            compress(clips.ids, ~is_long_enough(clips, sampling))
        ),
        f"Too short for a stride of {stride}, so given shorter ones": [
            clip.id for clip in samples.clips() if sampling.longest_stride(len(clip)) < stride
        ],
    }
    lines = (f"{why}: {clips_in_words(ids)}" for why, ids in shortcomings.items() if ids)
    return "\n".join([f"Clips: {len(samples)} used{counts}.", *lines])
