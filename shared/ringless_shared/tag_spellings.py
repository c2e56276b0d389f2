"""Tags as people, loggers and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Collection
from decimal import Decimal

from ringless_shared.errors import RinglessError
from ringless_shared.tags import parse_tag

_NUMBER = re.compile(r"[0-9]{1,20}([.,][0-9]{1,20})?(E[+-]?[0-9]{1,3})?")
_GROUPED = re.compile(r"[0-9]{1,3}([ .,'][0-9]{3}){2,4}([.,]0{1,2})?")
_LEAST_DIGITS = 6


def _bare(text: str) -> str:
    return re.sub(r"^(=\"|['*]|0X)|\"$", "", unicodedata.normalize("NFKC", text).strip().upper())


def _from_64_bits(text: str) -> str:
    """Some readers write all of an ISO tag's bits in hexadecimal, and the smart nest box writes them backwards."""
    bits = f"{int(text, 16):064b}"
    for ordered in (bits, bits[::-1]):
        # The flag for an animal, 15 bits that are unused, 10 for the country or maker, and 38 for the number.
        if ordered.startswith("1" + "0" * 15) and 0 < (country := int(ordered[16:26], 2)) < 1000:
            return f"{country:03d}{int(ordered[26:], 2):012d}"
    return text


def whole_tag(text: str) -> str | None:
    """The one spelling of an undamaged tag. A 64-bit tag that is not an ISO one keeps its reader's spelling."""
    text = _bare(text)
    if match := re.fullmatch(r"([0-9]{4})(?:[_ ]?([0-9]{16})|[_ ]([0-9]{12}))", text):  # Oregon RFID's
        number = match[2] or match[3]
        return f"{match[1]}_{number}" if int(number) else None
    if re.fullmatch(r"[0-9A-F]{16}", text) and (not text.isdigit() or text.endswith("0001")):
        return _from_64_bits(text)
    if _GROUPED.fullmatch(text):
        text = re.sub(r"\D", "", re.sub(r"[.,]0{1,2}$", "", text))
    elif re.fullmatch(r"[0-9A-F]{2}([ :-][0-9A-F]{2}){4}", text):
        text = re.sub(r"[ :-]", "", text)
    elif match := re.fullmatch(r"([0-3][0-9A-F]{2})[ _-]?([0-3][0-9A-F]{9})", text):
        text = f"{match[1]}.{match[2]}" if not text.isdigit() else text
    return parse_tag(re.sub(r"^([0-9]{3})[ ,-]([0-9]{12})$", r"\1\2", text))


def _readings(number: int) -> set[str]:
    """Every tag that a spreadsheet would have taken for this number."""
    digits = str(number)
    found = {digits.zfill(10)} if len(digits) <= 10 else {digits.zfill(15)} if len(digits) in (14, 15) else set()
    for power in range(len(digits) - len(digits.rstrip("0")) + 1):
        rest = digits[: len(digits) - power]
        found |= {f"{rest.zfill(9 - width)}E{power:0{width}d}" for width in range(1, 9)}
    return {tag for tag in found if len(tag) == 10 or (len(tag) == 15 and tag.isdigit())}


def repaired_tag(text: str, known: Collection[str]) -> str:
    """Of text that `whole_tag` could not read. Only one tag may fit it, or else only one that is `known`."""
    bare = _bare(text)
    bare = re.sub(r"\D", "", re.sub(r"[.,]0{1,2}$", "", bare)) if _GROUPED.fullmatch(bare) else bare
    if not _NUMBER.fullmatch(bare):
        raise RinglessError(f"{text[:60]!r} is not a tag")
    number = Decimal(bare.replace(",", "."))
    shown = len(number.as_tuple().digits)
    if number != number.to_integral_value() or shown < _LEAST_DIGITS:
        raise RinglessError(f"{text!r} has lost digits, or is not a tag")
    readings = _readings(int(number))
    # In scientific notation, digits that are not shown may have been rounded away.
    certain = len(readings) == 1 and shown >= len(str(int(number)))
    if len(fitting := readings if certain else {tag for tag in readings if tag in known}) == 1:
        return fitting.pop()
    if len(readings) > 1 and shown >= len(str(int(number))):
        raise RinglessError(f"a spreadsheet made {text} of one of {', '.join(sorted(readings)[:4])}")
    raise RinglessError(f"a spreadsheet has rounded a tag to {text}")


def read_tags(texts: Collection[str], known: Collection[str]) -> tuple[dict[str, str], dict[str, str], dict[str, str]]:
    """By text: its tag; those of them that were repaired; and why each of the others is none."""
    tags = {text: tag for text in texts if (tag := whole_tag(text))}
    repaired, refused = {}, {}
    for text in texts:
        if len(tags.get(text, "")) == 15 and tags[text].endswith("0" * 7) and tags[text] not in known:
            refused[text] = f"a spreadsheet has rounded a tag to {tags.pop(text)}"
        elif text not in tags and not text.strip("0_. "):
            refused[text] = f"{text!r} is a reader's noise, and no tag"
    whole = {*known, *tags.values()}
    for text in (text for text in texts if text not in tags and text not in refused):
        try:
            repaired[text] = repaired_tag(text, whole)
        except RinglessError as error:
            refused[text] = str(error)
    return tags | repaired, repaired, refused
