"""Clients gathered into the groups that are resampled.

Groups of independent clients are independent, so drawing groups is a cluster bootstrap whose cost does not grow with
the data. 256 groups give the same coverage and width as 1,024.
"""

from dataclasses import dataclass

import numpy as np

HASHED_GROUPS = 256
EACH_ALONE_UP_TO = 1024  # clients


@dataclass(frozen=True)
class Groups:
    """Each client alone, or else hashed groups and then a few followed clients.

    A followed client has sums of its own, so that it can be left out, but is drawn with its hashed group.
    """

    clients: int
    drawn_with: list[int]  # for each group
    followed: list[str]  # the ids of the clients that make up the last groups

    @classmethod
    def of(cls, clients: int, followed: dict[int, str]) -> "Groups":
        """`followed` gives ids by their hash."""
        hashes = sorted(followed)
        if clients <= EACH_ALONE_UP_TO:
            drawn_with = list(range(clients))
        else:
            drawn_with = [*range(HASHED_GROUPS), *(each % HASHED_GROUPS for each in hashes)]
        return cls(clients, drawn_with, [followed[each] for each in hashes])

    def __len__(self) -> int:
        return len(self.drawn_with)

    @property
    def drawn(self) -> int:
        """How many groups a replicate draws from."""
        return max(self.drawn_with) + 1

    @property
    def followed_groups(self) -> slice:
        return slice(len(self) - len(self.followed), len(self))

    def as_drawn(self, sums: np.ndarray) -> np.ndarray:
        """Sums by group, with each followed client added to its hashed group."""
        pooled = sums[: self.drawn].copy()
        np.add.at(pooled, self.drawn_with[self.drawn :], sums[self.drawn :])
        return pooled


EVERYBODY = Groups.of(1, {})
