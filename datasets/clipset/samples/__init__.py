"""Training and evaluation samples from shards, for torch. docs/guides/read.md is the guide."""

from clipset.support.libraries import naming_libraries

with naming_libraries("clipset.samples", "torch", "rich", "scipy"):
    from clipset.samples.context import choose_window
    from clipset.samples.dataset import Draw, EvaluationSamples, TrainingSamples
    from clipset.samples.sample import Sample, SampleViews, load_sample
    from clipset.samples.share import held_out_share
    from clipset.samples.split import Split, make_split, read_ids, read_split_or_ids
    from clipset.samples.stream import Stream
    from clipset.samples.windows import EVALUATION, TRAINING, Sampling, Window

__all__ = [
    "EVALUATION",
    "TRAINING",
    "Draw",
    "EvaluationSamples",
    "Sample",
    "SampleViews",
    "Sampling",
    "Split",
    "Stream",
    "TrainingSamples",
    "Window",
    "choose_window",
    "held_out_share",
    "load_sample",
    "make_split",
    "read_ids",
    "read_split_or_ids",
]
