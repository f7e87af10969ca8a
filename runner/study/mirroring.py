"""A study's side of the writer, which copies its folder to MLflow."""

from runner.settings import build
from runner.study.holding import Holding
from runner.study.observer import Observer
from runner.study.plan import Plan
from runner.tracking.address import Tracking, settle
from runner.tracking.checks import check_store
from runner.tracking.directions import directions
from runner.tracking.writer import LOCK, Delivery, Writer


class Mirroring:
    """Without tracking it does nothing."""

    def __init__(self, plan: Plan, writer: Writer, observer: Observer) -> None:
        self.plan, self.writer, self.observer = plan, writer, observer
        self.tracking = build("tracking", plan.shared["tracking"], Tracking)
        self.delivery: Delivery | None = None  # what MLflow got, once the writer has ended

    def prepare(self) -> None:
        """Refuse a store that cannot be used, and have the writer load."""
        if self.tracking.enabled:
            check_store(uri := settle(self.tracking.uri), self.observer.warn)
            self.writer.start(uri)

    def follow(self, holding: Holding) -> None:
        if self.tracking.enabled:
            holding.record()
            holding.made.claim([holding.root / LOCK])
            self.writer.follow(holding.root, self.plan.outline, self.tracking)

    def listen(self) -> None:
        if greeting := self.writer.greeting():
            self.observer.say(directions(settle(self.tracking.uri), greeting))
        if self.writer.has_given_up and not self.delivery:
            self.delivery = self.writer.finish()
            self.observer.warn(f"tracking has stopped, and training goes on: {self.delivery.error}")

    def close(self, error: BaseException | None) -> None:
        if self.writer.is_following:
            self.delivery = self.writer.finish(error)
        self.writer.dismiss()

    @property
    def link(self) -> str:
        """The way to the runs, if all were delivered."""
        is_whole = self.delivery and self.delivery.link and self.delivery.error is None
        return directions(settle(self.tracking.uri), self.delivery) if self.delivery and is_whole else ""

    def warnings(self, resume_command: str) -> list[str]:
        if self.delivery is None or self.delivery.error is None:
            return []
        remedy = f"{resume_command} --experiment NAME" if self.delivery.needs_experiment else resume_command
        return [
            f"MLflow lacks some of this ({self.delivery.error}).\n"
            f"The folder has everything. To deliver the rest: {remedy}"
        ]
