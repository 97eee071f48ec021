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
           |here(?:\ is|.s)\ [^:.]*(?:sentence|description|summary|caption)[^:.]*(?=:)
        ):?(?:\ |(?=[.!?]*$))""",
    re.IGNORECASE | re.VERBOSE,
)
_ABBREVIATIONS = ("St", "Mt", "Mr", "Mrs", "Ms", "Dr", "vs", "approx", "sq", "ft", r"\.[A-Za-z]")
_NO_ABBREVIATION = "".join(rf"(?<!\b{abbreviation})" for abbreviation in _ABBREVIATIONS)
_CLOSERS = "\"')\N{RIGHT DOUBLE QUOTATION MARK}"
# Only the start of the next sentence tells a full stop from a decimal point.
_STOP = re.compile(rf"{_NO_ABBREVIATION}[.!?]+[{_CLOSERS}]*(?=\s*\n|\s+[^\sa-z])")
_OPEN_QUOTATION = re.compile(r'\S\s+"[^"]*$')
_LOOP_REPEATS = 3  # Twice can be meant: "a hall, a large, bright room, a large, open kitchen".
_LIST_MARK = re.compile(r"\s*(?:(?:\d\.|[-*])\s+)?")


def has_whole_sentence(answer: str) -> bool:
    """Whether the rest of an answer can no longer change its caption."""
    return _first_sentence(answer) is not None


def to_caption(answer: str, *, cut_off: bool = False) -> str | CaptionError:
    """The answer's first sentence. One that the token limit `cut_off` ends at its last comma."""
    # JSON can spell half of a character, which a shard cannot hold.
    answer = answer.encode(errors="ignore").decode()
    sentence = _first_sentence(answer)
    if sentence is None:
        is_broken = cut_off and not _has_final_stop(answer)
        sentence = answer.rpartition(", ")[0] if is_broken else answer
    sentence = " ".join(_LIST_MARK.sub("", sentence, count=1).split())
    if quoted := re.fullmatch('"([^"]*)"?', sentence):
        sentence = quoted[1].strip()
    while opening := _OPENING.match(sentence):
        sentence = sentence[opening.end() :]
    if not _has_a_word(sentence):
        return CaptionError(f"the model's answer holds no whole sentence: {answer[:80]!r}")
    if not _has_final_stop(sentence):
        sentence = sentence.rstrip(",;: ") + "."
    return sentence[0].upper() + sentence[1:]


def _first_sentence(answer: str) -> str | None:
    """Up to the first stop that follows a word and is outside quotation marks, if more follows."""
    for stop in _STOP.finditer(answer):
        sentence = answer[: stop.end()]
        if _has_a_word(sentence) and not _OPEN_QUOTATION.search(sentence):
            return _before_loop(sentence) or sentence
    return _before_loop(answer)


def _before_loop(text: str) -> str | None:
    """Greedy decoding can circle in a list ("a book, a phone, a book, ..."): end it before that."""
    clauses = text.split(", ")[:-1]
    if all(clauses.count(clause) < _LOOP_REPEATS for clause in clauses):
        return None
    first_repeat = next(index for index, clause in enumerate(clauses) if clause in clauses[:index])
    return ", ".join(clauses[:first_repeat])


def _has_a_word(text: str) -> bool:
    return any(character.isalpha() for character in text)


def _has_final_stop(text: str) -> bool:
    return text.rstrip().rstrip(_CLOSERS).endswith((".", "!", "?", "\N{IDEOGRAPHIC FULL STOP}"))
