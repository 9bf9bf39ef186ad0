"""Keeps frames that are labelled good, and do not look it, from being learned as good."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from tilewatch.errors import DataError
from tilewatch_training.learning.survey import MIN_GOOD_PARTS
from tilewatch_training.samples import Sample

_LISTED = 20


@dataclass
class Suspects:
    keep: bool
    """The user insists that all are good."""
    causes: dict[Sample, str] = field(default_factory=dict)

    def sift(
        self, found: Mapping[Sample, str], samples: Sequence[Sample], hashes: Sequence[str]
    ) -> tuple[list[Sample], list[str]]:
        """The samples without those found, or with them as relabelled ones, which set no limits."""
        self.causes |= found
        trusted = {s.part for s in samples if not (s.defective or s.relabelled or s in found)}
        if len(trusted) < MIN_GOOD_PARTS:
            heading = (
                f"Fewer than {MIN_GOOD_PARTS} good parts are left without these odd frames. Capture more:"
            )
            raise DataError(listed(heading, self.causes))
        kept = [
            (replace(sample, relabelled=True) if sample in found else sample, digest)
            for sample, digest in zip(samples, hashes, strict=True)
            if self.keep or sample not in found
        ]
        return [sample for sample, _ in kept], [digest for _, digest in kept]

    @property
    def warning(self) -> str:
        fate = (
            "They were learned as good, as you asked, but set no limits:"
            if self.keep
            else "They were not learned. If they really are good, train again with --keep-suspects:"
        )
        return listed(f"These good frames look defective or badly taken. {fate}", self.causes)


def listed(heading: str, causes: Mapping[Sample, str]) -> str:
    lines = [f"{sample.path} ({cause})" for sample, cause in causes.items()]
    if len(lines) > _LISTED:
        lines[_LISTED:] = [f"and {len(lines) - _LISTED} more"]
    return "\n  ".join([heading, *lines])
