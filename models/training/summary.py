"""What a run says of its clips when it starts."""

from itertools import compress

from clipset.samples import TrainingSamples
from clipset.samples.selection import is_long_enough
from clipset.support.terminal import clips_in_words
from models.conditioning import WITHOUT_DEPTH, ids_without_depth
from models.interface import FamilySettings


def describe_clips(samples: TrainingSamples, model: FamilySettings) -> str:
    """A line of counts, and then one that names the clips of each shortcoming."""
    sampling, (clips,) = samples.sampling, samples.datasets
    short, stride = list(compress(clips.ids, ~is_long_enough(clips, sampling))), sampling.stride[1]
    counts = {
        "used": len(samples),
        "held out": len(clips) - len(samples) - len(short),
        "too short": len(short),
    }
    shortcomings = {
        f"Left out, with fewer than {sampling.min_frames} frames": short,
        f"Too short for a stride of {stride}, so given shorter ones": [
            clip.id for clip in samples.clips() if sampling.longest_stride(len(clip)) < stride
        ],
        WITHOUT_DEPTH: ids_without_depth(samples.clips(), model),
    }
    totals = ", ".join(f"{number:,} {kind}" for kind, number in counts.items() if number)
    lines = (f"{why}: {clips_in_words(ids)}" for why, ids in shortcomings.items() if ids)
    return "\n".join([f"Clips: {totals}.", *lines])
