"""What a run is scored by."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    """One kind of score. It is logged as `val` on the validation rows, and as `test` on the test rows."""

    name: str
    maximize: bool = False
    when: Literal["evaluation", "ranking", "end"] = "evaluation"  # ranking: at each evaluation only if it ranks
    note: str = ""  # shown beside a score
    other_side: str = ""  # the name of a score that estimates the same quantity, and errs the other way
    tested: bool = True  # False where a user's code gives only the validation score

    @property
    def val(self) -> str:
        return f"val/{self.name}"

    @property
    def test(self) -> str:
        return f"test/{self.name}"

    @property
    def judged(self) -> str:
        """The score that a verdict is of."""
        return self.test if self.tested else self.val

    @property
    def sign(self) -> int:
        """The factor that turns a score into one of which less is better."""
        return -1 if self.maximize else 1
