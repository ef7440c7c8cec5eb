"""Counts a server's verdicts against what onnxruntime did. docs/reference/signatures.md defines them."""

import re
from collections import Counter
from dataclasses import dataclass, field

from client import Json

PROVED_GOAL = 0.92
REFUSED_GOAL = 0.90


def is_refusal(error: Json) -> bool:
    """Whether a check found that the inputs do not fit, or an analysis named a node that cannot run."""
    names_a_node = error.get("subject") and re.search(r"node .* cannot run", error["message"])
    return error["reason"] == "SIGNATURE_MISMATCH" or bool(names_a_node)


def verdict_of(answer: Json) -> str:
    """One of the three verdicts, or "failed" for an error that is none of them."""
    if "error" not in answer:
        return "unchecked" if answer["unchecked"] else "proved"
    if answer["error"]["reason"] == "LIMIT_EXCEEDED":
        # Running out of steps says nothing of the request.
        return "unchecked"
    return "refused" if is_refusal(answer["error"]) else "failed"


def kind_of(message: str) -> str:
    """The message without the names and numbers of one graph."""
    return re.sub(r"\d+", "#", message)[:200]


def share(part: int, whole: int) -> str:
    return f"{part}/{whole} ({part / max(whole, 1):.1%})"


@dataclass
class Verdicts:
    # By verdict, and by whether the request ran.
    counts: Counter[tuple[str, bool]] = field(default_factory=Counter)
    # Those among them that had the other outcome with other data, by whether they ran.
    on_data: Counter[bool] = field(default_factory=Counter)
    # Why requests were unchecked, by whether they ran, and the first place where each cause was seen.
    causes: dict[bool, Counter[str]] = field(default_factory=lambda: {True: Counter(), False: Counter()})
    examples: dict[tuple[str, bool], str] = field(default_factory=dict)

    def count(self, answer: Json, failure: str | None, place: str, hangs_on_data: bool = False) -> str | None:
        """Counts one request, which ran unless it has a `failure`. Says what is wrong with its verdict, if anything."""
        verdict, runs = verdict_of(answer), failure is None
        self.counts[verdict, runs] += 1
        if verdict == "failed":
            return f"no verdict, but {answer['error']['reason']}: {answer['error']['message']}"
        if hangs_on_data:
            self.on_data[runs] += 1
            return None if verdict == "unchecked" else f"{verdict}, but it runs with some data and fails with other"
        if verdict == "unchecked":
            for cause in set(map(kind_of, answer.get("unchecked") or [answer["error"]["message"]])):
                self.causes[runs][cause] += 1
                self.examples.setdefault((cause, runs), place)
        elif verdict == "proved" and not runs:
            return f"proved, but it fails: {failure}"
        elif verdict == "refused" and runs:
            return f"refused, but it runs: {answer['error']['message']}"
        return None

    def total(self, runs: bool) -> int:
        return sum(count for (_, ran), count in self.counts.items() if ran == runs)

    def print_causes(self, most: int) -> None:
        for runs, causes in self.causes.items():
            print(f"most common causes among unchecked requests that {'run' if runs else 'fail'}:")
            for cause, count in causes.most_common(most):
                print(f"{count:7}  {cause}  ({self.examples[cause, runs]})")

    def summary(self) -> str:
        return (
            f"proved but fails {self.counts['proved', False]}, refused but runs {self.counts['refused', True]}\n"
            f"valid requests proved {share(self.counts['proved', True], self.total(True))}\n"
            f"failing requests refused {share(self.counts['refused', False], self.total(False))}\n"
            f"the data decides {share(self.on_data[True], self.total(True))} of the valid ones, "
            f"and {share(self.on_data[False], self.total(False))} of the failing ones"
        )

    def meets_goals(self) -> bool:
        proves = self.counts["proved", True] >= PROVED_GOAL * self.total(True) > 0
        return proves and self.counts["refused", False] >= REFUSED_GOAL * self.total(False) > 0
