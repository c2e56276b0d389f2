"""PIT tag codes: one spelling for each tag."""

import re

_EM4100 = re.compile(r"[0-9A-F]{10}")
_ISO_DECIMAL = re.compile(r"([0-9]{3})[._]?([0-9]{12})")
_ISO_HEX = re.compile(r"([0-9A-F]{3})\.([0-9A-F]{10})")


def parse_tag(text: str) -> str | None:
    """Ten hex digits for an EM4100 tag, fifteen decimal digits for an ISO one, or None for anything else."""
    text = text.strip().upper()
    if _EM4100.fullmatch(text):
        tag = text
    elif match := _ISO_DECIMAL.fullmatch(text):
        tag = match[1] + match[2]
    elif match := _ISO_HEX.fullmatch(text):
        tag = f"{int(match[1], 16):03d}{int(match[2], 16):012d}"
        if len(tag) != 15:
            return None
    else:
        return None
    # Readers give all zeros for noise.
    return tag if tag.strip("0") else None
