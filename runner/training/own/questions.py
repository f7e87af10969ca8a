"""Asks which number is a script's score, and offers each reading as overrides to paste."""

import glob
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from runner import masking
from runner.logs import files
from runner.logs.offers import Offer, is_of_validation, last_of_each_form, offers_for, other_names
from runner.logs.places import Place
from runner.logs.printed import Output
from runner.logs.reader import Reader
from runner.logs.scores import is_higher_better
from runner.logs.text import SPLITS
from runner.overrides import as_text, literal
from runner.training.command import Command
from runner.training.own.logged import Logs

LINE_WIDTH = 200


class Question:
    """About `ours`, one of runner's names. It reads the trial's output again, which a sound trial never needs."""

    def __init__(self, ours: str, reader: Reader, command: Command, output: Path, logs: Logs) -> None:
        self.ours, self.command, self.output, self.logs = ours, command, output, logs
        self.name = reader.places[ours].name
        self.rivals = reader.rivals(ours)
        self.maximize = bool(command.is_higher_better(ours.partition("/")[2]))
        lines = last_of_each_form(text for path in [output, *logs.texts()] for text in _blocks(path))
        if self.rivals:
            self.offers = [(self.name, offer) for offer in offers_for(self.name, self.rivals, lines)]
            return
        self.offers = list(other_names(self.name, self.maximize, self._read_again, lines))
        for label, offer in other_names(self.name, self.maximize, self._read_elsewhere, []):
            self.offers.append((label, offer._replace(needs_file=True)))

    @property
    def has_likely_offer(self) -> bool:
        return any(is_of_validation(label) for label, _ in self.offers)

    def __str__(self) -> str:
        if not self.rivals:
            lines = [f"your command gave no {self.name}."]
        elif any(place.ends_of_numbers_beside() for place in self.rivals):
            lines = [f"your command gave {self.name} with another number beside it, so either may be the score."]
        else:
            lines = [f"your command gave {self.name} in places that disagree."]
        if self.offers:
            lines.append("To choose, run it again with one of these before the --, in place of any that sets the same:")
        shown = None
        for label, offer in self.offers:
            if shown != (shown := origin(offer.place, self.logs.out)):
                lines.append(f"  From {shown}")
            lines.append(f"    {offer.value:<10.6g}  {self._overrides(label, offer)}")
        if not self.rivals:
            lines.append(
                "A score is read from what the command prints, and from TensorBoard, MLflow, CSV and JSON logs under "
                "{out} or wherever model.logs says."
            )
        return "\n".join([*lines, f"All its output is in {self.output}"])

    def _overrides(self, label: str, offer: Offer) -> str:
        if offer.name is None:
            return "(nothing sets this one apart: give it a label of its own in the script)"
        scores, overrides = dict(self.command.scores or {}), []
        if is_higher_better(label) in (None, self.maximize) or label == self.name:
            scores[self.ours] = offer.name
        else:  # as an accuracy, where a loss was wanted
            words = [word for word in re.findall(r"[^\W_]+", label) if word.lower() not in SPLITS]
            scores.pop(self.ours, None)
            scores = {f"{self.ours.partition('/')[0]}/{'_'.join(words)}": offer.name} | scores
        if offer.name != self.name:
            overrides.append(f"model.scores={as_text(literal(scores))}")
        if offer.needs_file:
            overrides.append(f"model.logs={as_text(literal(self._glob(offer.place.file)))}")
        return shlex.join(overrides)

    def _glob(self, file: str) -> str:
        """It should fit the other trials' files too, whose names may hold a time or a setting."""
        path = Path(file)
        is_own = path.is_relative_to(self.logs.out)
        home = self.logs.out if is_own else Path.cwd()
        exact = [glob.escape(part).replace("[*]", "*") for part in Path(_within(path, home)).parts]
        loose = [re.sub(r"\*?\d([\d_.:-]*\d)?\*?", "*", part) for part in exact]
        if not is_own and not Path(*exact).is_absolute():
            loose[1:-1] = ["*"] * len(loose[1:-1])
        others = {offer.place.file for _, offer in self.offers} - {file}
        parts = exact if any(Path(other).match(str(Path(*loose))) for other in others if other) else loose
        return str(Path("{out}" if is_own else "", *parts))

    def _read_again(self, names: Mapping[str, str]) -> Reader:
        reader = Reader(names)
        for text in _blocks(self.output):
            reader.read_text(text)
        self.logs.read(reader)
        return reader

    def _read_elsewhere(self, names: Mapping[str, str]) -> Reader:
        reader = Reader(names)
        for path in () if self.command.logs else self.logs.elsewhere():
            reader.read_file(path, files.entries(path))
        return reader


def origin(place: Place, out: Path) -> str:
    """The very line of its last value, or its file."""
    if place.printed is None:
        row = f", in the row of {', '.join(place.remark)}" if place.remark else ""
        file = Path(place.file)
        name = Path("{out}", file.relative_to(out)) if file.is_relative_to(out) else _within(file, Path.cwd())
        return masking.mask(f"the file {name}{row}")
    line, pair = place.printed
    text = " ".join(masking.mask(line.text).split())
    if len(text) > LINE_WIDTH:
        start = max(text.rfind(line.label(pair)) - LINE_WIDTH // 2, 0) if pair else 0
        text = f"{'…' if start else ''}{text[start : start + LINE_WIDTH]}…"
    return f"the line: {text}"


def _within(path: Path, home: Path) -> Path:
    return path.relative_to(home) if path.is_relative_to(home) else path


def _blocks(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        yield from Output(file).rest()
