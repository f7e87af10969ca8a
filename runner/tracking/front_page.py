"""The experiment's description, which is the one thing of ours that the UI shows to someone who comes with no link."""

from runner.overrides import markdown_text, shortened
from runner.tracking import edits, views
from runner.tracking.address import Tracking
from runner.tracking.labels import DESCRIPTION
from runner.tracking.store import Store

_MOST_CHARACTERS = 4000  # an experiment's tag holds 5,000


def blank(experiment_id: str | None = None) -> str:
    """For an experiment that we are making, or one whose latest study has been deleted."""
    description = "Made by runner. Choose **Model training**, and then **Runs**."
    if experiment_id:
        description += f" Or see [all studies]({views.studies_link(experiment_id)})."
    return _sealed(description)


def show_study(store: Store, run_id: str, title: str, advice: str, curves_view: str) -> None:
    """Put a study on the front page, and save its views. Whatever a person has written there stays."""
    link = views.run_link("", store.experiment_id, run_id)
    others = f"[all studies]({views.studies_link(store.experiment_id)})"
    description = f"The latest of {others} here, [{markdown_text(title)}]({link}), says: {advice}"
    wanted = {views.VIEW_TAG + run_id: curves_view, views.VIEW_TAG + views.STUDIES: views.studies_view()}
    current = store.experiment_tags()
    if DESCRIPTION in current or store.experiment == Tracking.experiment:  # any other was made by somebody else
        wanted[DESCRIPTION] = _sealed(description)
    free = {key: text for key, text in wanted.items() if key not in current or edits.is_sealed(current[key])}
    if changed := {key: text for key, text in free.items() if text != current.get(key)}:
        store.tag_experiment(changed)


def _sealed(description: str) -> str:
    return edits.sealed(f"{shortened(description, _MOST_CHARACTERS)}\n\n<!-- {edits.SEAL} -->")
