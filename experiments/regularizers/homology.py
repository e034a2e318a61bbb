"""Remote homology tasks, from SCOP domains whose headers give class.fold.superfamily.family."""

import collections
import dataclasses
import re
from pathlib import Path

import numpy as np

from gaussjax.data import Dataset, fasta

_LEAST, _EACH_CLASS = 10, 51  # 100 to train on, and the 2 that the loop holds out
Family = tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Domains:
    """Sequences by family."""

    families: dict[Family, list[str]]

    @classmethod
    def read(cls, path: Path) -> Domains:
        families = collections.defaultdict(list)
        for header, residues in fasta.read(path):
            if not (found := re.match(r"\S+ ([a-z](?:\.\d+){3})\b", header.lower())):
                raise ValueError(f"{path} has the header {header[:60]!r}; use 'ID a.1.1.1'.")
            families[tuple(found[1].split("."))].append(residues)
        return cls(dict(sorted(families.items())))

    def targets(self) -> list[Family]:
        """Lists the families with 10 members, and 10 more elsewhere in their superfamily."""
        return [
            family
            for family, members in self.families.items()
            if min(len(members), len(self._relatives(family))) >= _LEAST
        ]

    def task(self, target: Family, length: int) -> tuple[Dataset, Dataset]:
        """Returns training and test sets that share no family. Negatives are from other folds."""
        rng = np.random.default_rng(list(".".join(target).encode()))
        strangers = [
            members for family, members in self.families.items() if family[:2] != target[:2]
        ]
        order = rng.permutation(len(strangers))
        seen, unseen = (
            [s for i in half for s in strangers[i]] for half in (order[::2], order[1::2])
        )
        pools = (seen, self._relatives(target))
        drawn = [np.resize(rng.permutation(pool), _EACH_CLASS).tolist() for pool in pools]

        def dataset(negatives: list[str], positives: list[str]) -> Dataset:
            labels = np.repeat(np.arange(2, dtype=np.int32), [len(negatives), len(positives)])
            return Dataset(
                ".".join(target), fasta.one_hot(negatives + positives, length), labels, 2
            )

        return dataset(*drawn), dataset(unseen, self.families[target])

    def _relatives(self, target: Family) -> list[str]:
        return [
            sequence
            for family, members in self.families.items()
            if family[:3] == target[:3] and family != target
            for sequence in members
        ]
