"""The words by which people call a part good or defective."""

import re

GOOD_WORDS = frozenset({"good", "ok", "okay", "pass", "passed", "normal", "io"})
DEFECTIVE_WORDS = frozenset(
    {"defective", "defect", "defects", "ng", "nok", "notok", "nogood", "notgood", "nio", "bad", "fail"}
    | {"failed", "reject", "rejects", "rejected", "anomaly", "anomalous", "abnormal", "faulty", "scrap"}
)


def plain_word(text: str) -> str:
    """A name without case or separators, so that `Not OK` and `not_ok` compare equal."""
    return re.sub(r"[\s_.-]", "", text.casefold())
