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
    hashed: list[int]  # for each group: the hashed group that it is, or is part of

    @classmethod
    def of(cls, clients: int, followed: dict[int, str]) -> "Groups":
        """`followed` gives ids by their hash."""
        hashes = sorted(followed)
        ids, hashed = [followed[each] for each in hashes], [each % HASHED_GROUPS for each in hashes]
        if clients <= EACH_ALONE_UP_TO:
            return cls(clients, list(range(clients)), ids, hashed)
        drawn_with = [*range(HASHED_GROUPS), *hashed]
        return cls(clients, drawn_with, ids, drawn_with)

    def by_hash(self) -> "Groups":
        """The hashed groups alone. A client is in the same one in any data."""
        return Groups(self.clients, list(range(HASHED_GROUPS)), [], list(range(HASHED_GROUPS)))

    def summed_by_hash(self, sums: np.ndarray) -> np.ndarray:
        members = np.eye(HASHED_GROUPS)[:, self.hashed]
        return np.asarray(np.tensordot(members, sums, 1))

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
