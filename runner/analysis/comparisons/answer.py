"""The sections that the terminal shows too. They need the findings alone."""

from dataclasses import replace

from runner.analysis.comparisons import tables
from runner.analysis.prose import across, advice, method, progress, recipe, verdicts
from runner.analysis.report import Section
from runner.findings.stored import Across, Condition, Findings
from runner.words import paragraph, paragraphs


def answer_section(findings: Findings) -> Section:
    """The first section: the verdict, or of several conditions the overall one or the leader of each."""
    if not findings.is_finished:
        opening = "Standings so far: this comparison is unfinished, and they may change."
        section = Section("Unfinished", advice=[paragraph(opening, progress.left(findings.spending))])
    elif findings.across and findings.by_rank:
        text = advice.overall_advice(findings, findings.across, noun_of(findings))
        section = replace(overall_section(findings, findings.across), advice=[text])
    elif len(findings.conditions) > 1:
        section = replace(leaders_section(findings), advice=advice.advice_under_each(findings))
    else:
        section = verdict_section(findings, findings.main)
    sentences = [*section.sentences, *verdicts.failures(findings), *findings.notes]
    caveats = [*section.caveats, *method.coverage(findings)]
    if findings.spending and findings.is_finished:
        (sentences if findings.has_budget else caveats).append(progress.spent(findings.spending))
    return replace(section, sentences=sentences, caveats=caveats)


def verdict_section(findings: Findings, condition: Condition) -> Section:
    table = tables.candidates_table(findings, condition)
    if not findings.is_finished:
        return Section("Standings", progress.so_far(condition), table, name="candidates")
    edges = paragraphs(recipe.edges(condition)) if findings.task == "tune" else []
    return Section(
        "Verdict",
        advice=[advice.advice(findings, condition)],
        sentences=[*edges, *verdicts.evidence(findings, condition)],
        table=table,
        caveats=verdicts.caveats(condition),
        name="candidates",
    )


def overall_section(findings: Findings, overall: Across) -> Section:
    sentences = across.evidence(overall, findings.conditions, noun_of(findings))
    return Section("Overall", sentences, tables.overall_table(overall), name="overall", caveats=across.caveats(overall))


def leaders_section(findings: Findings) -> Section:
    sentences = [] if findings.source else across.changes(findings.conditions)
    heading = f"The leader {'on' if findings.source else 'under'} each"
    return Section(heading, sentences, tables.leaders_table(findings.conditions), name="leaders")


def noun_of(findings: Findings) -> str:
    return "data set" if findings.source else "condition"
