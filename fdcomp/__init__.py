"""Fast compression of depth maps and depth videos: exact, or within a relative error."""

from typing import Any

try:
    from fdcomp._api import byte_ranges, concatenate, dumps, info, load, loads, save
    from fdcomp._info import FormatError, Info
    from fdcomp._rvl import (
        CompressRVL,
        Decoder,
        DecoderRVL,
        DecoderTRVL,
        DecompressRVL,
        Encoder,
        EncoderRVL,
        EncoderTRVL,
        RVLCompress,
        RVLDecompress,
        dump,
    )
    from fdcomp._writer import Writer
except ImportError as error:
    # In a checkout that was never built, code that only might read depth can still be imported.
    _CAUSE = str(error)

    def __getattr__(name: str) -> Any:
        kind = ImportError if name in __all__ else AttributeError
        raise kind(f"fdcomp has no {name}, since its compiled part does not load: {_CAUSE}")


__all__ = [
    "CompressRVL",
    "Decoder",
    "DecoderRVL",
    "DecoderTRVL",
    "DecompressRVL",
    "Encoder",
    "EncoderRVL",
    "EncoderTRVL",
    "FormatError",
    "Info",
    "RVLCompress",
    "RVLDecompress",
    "Writer",
    "byte_ranges",
    "concatenate",
    "dump",
    "dumps",
    "info",
    "load",
    "loads",
    "save",
]
