"""The times in a file of subtitles, in milliseconds, and how the file writes them."""

import regex

from lenbeam.formats.splice import Edit

TIMESTAMP = (
    r"(?:(?P<hours>\d{1,4}):)?(?P<minutes>\d{1,2}):(?P<seconds>\d{1,2})"
    r"(?:(?P<point>[,.:])(?P<fraction>\d{1,9}))?"
)


class Timestamp:
    """A time that was found in the file, by a pattern with the groups of TIMESTAMP."""

    def __init__(self, match: regex.Match[str]) -> None:
        self._match = match
        minutes = 60 * int(match["hours"] or 0) + int(match["minutes"])
        seconds = 60 * minutes + int(match["seconds"])
        fraction = (match["fraction"] or "").ljust(3, "0")
        self.time = 1000 * seconds + int(fraction[:3])
        self.offset = match.start()  # In the file.

    def moved_to(self, time: int, decimals: int) -> Edit:
        """Returns the edit that writes another time in the form of this one."""
        point = self._match["point"] or "."
        hour_digits = len(self._match["hours"] or "")
        text = spelled_time(time, point, decimals, hour_digits)
        return Edit(self.offset, self._match.end(), text)


def spelled_time(time: int, point: str, decimals: int = 3, hour_digits: int = 2) -> str:
    """With no digits for the hours, they are written only if there are any."""
    seconds, milliseconds = divmod(time, 1000)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    fraction = f"{milliseconds:03}"[:decimals]
    text = f"{minutes:02}:{seconds:02}{point}{fraction}"
    if hours or hour_digits:
        return f"{str(hours).zfill(hour_digits or 2)}:{text}"
    return text
