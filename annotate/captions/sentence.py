"""From a model's answer to a caption: one sentence, without "The video showcases"."""

import re

from annotate.captions.interface import CaptionError

_MEDIUM = r"""(?:(?:short|brief|provided|given)\ )?
    (?:(?:series|sequence|set)\ of\ (?:images|frames|photos|pictures)
      |video\ (?:clip|footage|sequence|frames)|videos?|clip|footage|images?|frames|scene)"""
_SHOWS = r"""(?:(?:appears?|seems?)\ to\ |(?:primarily|mainly)\ )?
    (?:(?:showcase|show|depict|feature|capture|display|present|portray|illustrate|highlight
          |provide|offer|reveal|contain|document|demonstrate)s?
      |(?:is|are)\ (?:showing|showcasing|depicting|about|of)
      |(?:gives?)(?:\ us|\ viewers)?|focus(?:es)?\ on|consists?\ of
      |(?:begins?|starts?|opens?)(?:\ off)?\ (?:with|by\ show(?:cas)?ing)
      |takes?\ (?:us|you|viewers|the\ viewer)\ (?:on|through)
      |(?:is|be)(?=\ an?\ ))"""
_OPENING = re.compile(
    rf"""(?:(?:the|this|these)\ {_MEDIUM}\ {_SHOWS}(?!\ (?:and|or|of|is|are)\b)(?:\ that)?
           |in\ (?:the|this|these)\ {_MEDIUM}(?:,|(?=\ (?:we|you|there|an?|the)\ ))
              (?:\ (?:(?:we|you)\ (?:can\ )?see|there\ (?:is|are)))?
           |(?:this\ is\ )?an?\ (?:short\ )?(?:video(?:\ clip)?|clip)
              \ (?:of|showing|showcasing|depicting|featuring)
        ):?(?:\ |(?=[.!?]*$))""",
    re.IGNORECASE | re.VERBOSE,
)
_ABBREVIATIONS = ("St", "Mt", "Mr", "Mrs", "Ms", "Dr", "vs", "approx", "sq", "ft", r"\.[A-Za-z]")
_NO_ABBREVIATION = "".join(rf"(?<!\b{abbreviation})" for abbreviation in _ABBREVIATIONS)
_CLOSERS = "\"')\N{RIGHT DOUBLE QUOTATION MARK}"
# Only the start of the next sentence tells a full stop from a decimal point.
_SENTENCE_END = re.compile(rf"{_NO_ABBREVIATION}[.!?]+[{_CLOSERS}]*(?=\s*\n|\s+[^\sa-z])")


def has_whole_sentence(answer: str) -> bool:
    """Whether the rest of an answer can no longer change its caption."""
    return _SENTENCE_END.search(answer) is not None


def to_caption(answer: str, *, cut_off: bool = False) -> str | CaptionError:
    """The answer's first sentence. One that the token limit `cut_off` ends at its last comma."""
    if end := _SENTENCE_END.search(answer):
        sentence = answer[: end.end()]
    elif cut_off and not _has_final_stop(answer):
        sentence = answer.rpartition(", ")[0]
    else:
        sentence = answer
    sentence = " ".join(sentence.split())
    while opening := _OPENING.match(sentence):
        sentence = sentence[opening.end() :]
    if not any(character.isalpha() for character in sentence):
        return CaptionError(f"the model's answer holds no whole sentence: {answer[:80]!r}")
    if not _has_final_stop(sentence):
        sentence = sentence.rstrip(",;: ") + "."
    return sentence[0].upper() + sentence[1:]


def _has_final_stop(text: str) -> bool:
    return text.rstrip().rstrip(_CLOSERS).endswith((".", "!", "?", "\N{IDEOGRAPHIC FULL STOP}"))
