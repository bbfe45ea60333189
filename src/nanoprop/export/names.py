"""Names that do not collide."""

from collections import Counter
from collections.abc import Iterable


class Names:
    """Hands out each name once: asked again, it adds a number."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = set(reserved)
        self._repeats: Counter[str] = Counter()

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            self._repeats[wanted] += 1
            name = f"{wanted}_{self._repeats[wanted] + 1}"
        self._taken.add(name)
        return name
