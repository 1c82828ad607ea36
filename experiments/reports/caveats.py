"""The words that mark a result as less than the real thing. Notes are written with them, and found by them."""

from data_pipeline.sources import SIMULATED

REDUCED = "Reduced budget"
EXCERPT = "excerpt"
REBUILT = "is a reconstruction, not its authors' network."


def among(notes: list[str]) -> list[str]:
    text = " ".join(notes).lower()
    return [words for words in map(str.lower, (SIMULATED.partition(":")[0], EXCERPT, REDUCED)) if words in text]
