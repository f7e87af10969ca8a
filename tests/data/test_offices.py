"""Tables as offices publish them: every line is accounted for, and every remedy works."""

import bz2
import csv
import datetime
import gzip
import io
import lzma
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from runner.data import File, Frame
from runner.settings import InputError
from tests.data.support import cases, pasted

N = np.arange(40)
ROWS = [[["East", "Old Mill"][n % 2], n * 0.25, 3.5 + n % 7] for n in range(40)]
NAMES = ["plot", "rain", "yield"]
X = [[1 - n % 2, n % 2, n * 0.25] for n in range(40)]
Y = [row[2] for row in ROWS]


def lines(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def changed(column, cells):
    """The table, with other cells in some rows of a column."""
    rows = [[*row[:column], cells.get(n, row[column]), *row[column + 1 :]] for n, row in enumerate(ROWS)]
    return lines([NAMES, *rows])


HEADER, BODY = lines([NAMES]), lines(ROWS)
CLEAN = HEADER + BODY


def workbook(rows=(NAMES, *ROWS), change=lambda sheet: None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(file)
    return file.getvalue()


def add_sheet(cell, rows=(), state="visible"):
    def change(sheet):
        other = sheet.parent.create_sheet("other", 0)
        for row in rows:
            other.append(row)
        other[cell], other.sheet_state, sheet.parent.active = 1, state, 1

    return change


def merge_plots(sheet):
    for top in range(2, 42, 10):
        sheet.merge_cells(f"A{top}:A{top + 9}")


HIDDEN = workbook(change=add_sheet("A2", [NAMES, *ROWS * 2], "hidden"))


def open_document():
    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(f"<table:table-row>{''.join(map(text.format, row))}</table:table-row>" for row in [NAMES, *ROWS])
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="one">{rows}</table:table>')
    return out.getvalue()


ARFF = "@relation r\n@attribute plot {East,'Old Mill'}\n@attribute rain integer\n@attribute yield real\n@data\n"
ARFF_ROWS = BODY.replace("Old Mill", "'Old Mill'")


@pytest.fixture
def file(save):
    def file(content, name="t.csv", **settings):
        return File(path=save(content, name), **{"target": "yield", "standardize": False} | settings)

    return file


@cases(
    ("content", "settings", "skipped"),
    {
        "a footnote": ("Harvest\n" + CLEAN + "Source: the farm\n", {}, "1 title row(s), 1 row(s) of closing notes"),
        "padded notes": (CLEAN + ",,\nNote 1,,\nNote 2,,\n", {}, "2 row(s) of closing notes ('Note 2'), 1 blank"),
        "a note with commas": (CLEAN + "Data: ours, theirs, and yours, too\n", {}, "1 row(s) of closing notes"),
        "a note as wide as a row": (CLEAN + "Data: ours, theirs, yours\n", {}, "1 row(s) of closing notes"),
        "a note below a total": (CLEAN + "Total,195,255\n* estimated\n", {}, "1 row(s) of closing notes"),
        "semicolons in remarks": ("All; by; year\nMonday\n" + CLEAN + "Farm; own; books\n", {}, "2 title row(s), 1"),
        "commas in remarks": (
            "Harvest, by plot\n" + CLEAN.replace(",", ";").replace(".", ",") + "Ours, 2024\n",
            {},
            "1 title row(s), 1 row(s) of closing notes",
        ),
        "files joined": (HEADER + lines([*ROWS[:20], NAMES, *ROWS[20:]]), {}, "1 row(s) that repeat the header"),
        "a title as wide as the header": ("Harvest,by plot,2024\n\n" + CLEAN, {}, "1 title row(s), 1 blank"),
        "a block of facts": ("Office:,Farm\nSaved:,2024-01-05\n" + CLEAN, {}, "2 title row(s)"),
        "facts below the names": (HEADER + "Saved,17-01-2024,\nNotes,,\n" + BODY, {}, "2 row(s) of units or notes"),
        "units": (HEADER + ",mm,t/ha\n" + BODY, {}, "1 row(s) of units or notes ('mm, t/ha')"),
        "units with digits": (HEADER + "name,l/m2,1000 t\n" + BODY, {}, "1 row(s) of units"),
        "one unit": (
            HEADER + ",,%\n" + BODY + "Note: dry,,\n",
            {"missing": "drop"},
            "1 row(s) of units or notes ('%'), 1",
        ),
        "a title and no names": (
            "|1x3 Farm\n" + BODY,
            {"header": False, "target": "column3"},
            "1 row(s) of units or notes",
        ),
        "told": (CLEAN + "East,1,1\n\n", {"skip_footer": 1}, "1 row(s) of closing notes ('East, 1, 1'), 1 blank"),
        "page numbers": (
            HEADER + lines([*ROWS[:20], ["Page 1"], *ROWS[20:], ["Page 2"]]),
            {"skip_ragged": True},
            "1 row(s) with another number of cells, 1 row(s) of closing notes",
        ),
        "a workbook": (
            workbook([["Harvest"], [], NAMES, [None, "mm", "t"], *ROWS, [], ["Source: the farm"]]),
            {"name": "t.xlsx"},
            "1 title row(s), 1 row(s) of units or notes ('mm, t'), 1 row(s) of closing notes",
        ),
        "a far cell": (
            workbook(change=lambda sheet: sheet.cell(900, 30, "x")),
            {"name": "t.xlsx"},
            "1 row(s) of closing notes ('x'), 858 blank",
        ),
    },
)
def test_what_is_no_data_is_left_out_and_counted(file, content, settings, skipped):
    raw = file(content, **settings).read()
    assert (raw.x.tolist(), raw.y.tolist()) == (X, Y)
    assert f"skipped {skipped}" in "\n".join(raw.notes)


@pytest.mark.parametrize("line", ["Thanks to a, b, c, d, e, f and g", "\n", " ,,\n"])
def test_what_is_no_data_is_found_far_down(file, line):
    raw = file(HEADER + BODY * 500 + line).read()
    assert raw.y.tolist() == Y * 500
    assert "skipped 1 " in "\n".join(raw.notes)


@pytest.mark.parametrize(
    "closing",
    ["Total,195,255", "Average,4.9,6.4", "MEAN:,4.9,6.4", ",Avg,6.4", "Total,195,255\nMean,4.9,6.4\nStd dev,2.9,2"],
)
def test_closing_totals_and_averages_are_left_out(file, closing):
    raw = file(CLEAN + closing).read()
    assert (raw.x.tolist(), raw.y.tolist()) == (X, Y)


def test_a_row_of_sums_needs_no_label(file):
    raw = file(changed(2, {n: n % 2 for n in N}) + ",195,20\n").read()
    assert (raw.y.tolist(), raw.encoding.classes) == ((N % 2).tolist(), [0, 1])


@pytest.mark.parametrize(("label", "summary"), [("Subtotal", np.sum), ("Average", np.mean)])
def test_the_summary_of_each_stretch_is_left_out(file, label, summary):
    rows = [NAMES]
    for stretch in ROWS[:15], ROWS[15:28], ROWS[28:]:
        rows += [*stretch, [label, *summary([row[1:] for row in stretch], axis=0).round(2)]]
    raw = file(lines(rows)).read()
    assert (raw.x.tolist(), raw.y.tolist()) == (X, Y)


@pytest.mark.parametrize("at_the_end", [False, True])
def test_the_mean_and_spread_of_each_group_are_left_out(file, at_the_end):
    table = pd.DataFrame({"kind": np.repeat(["a", "b"], 10), "rate": np.tile(np.repeat([0.1, 0.5], 5), 2)})
    table = table.assign(site="x", seed=N[:20] % 5, **{"yield": np.random.default_rng(0).normal(size=20).round(3)})
    groups = table.groupby(["kind", "rate", "site"], as_index=False)["yield"]
    padded = pd.concat([table, *(groups.agg(what).round(3).assign(seed=what) for what in ("mean", "std"))])
    padded = padded if at_the_end else padded.sort_values(["kind", "rate"], kind="stable")
    assert file(padded.to_csv(index=False)).read().y.tolist() == table["yield"].tolist()


@pytest.mark.parametrize(
    "plots", [{3: "Average", 39: "Average"}, {39: "Max"}, dict.fromkeys(range(30, 40), "mean"), {7: "Total"}]
)
def test_a_category_is_no_summary(file, plots):
    assert file(changed(0, plots)).read().y.tolist() == Y


@pytest.mark.parametrize("row", ["East,unknown,3.5", "North,,3.5", ",NA,3.5"])
def test_an_odd_row_of_data_at_either_end_is_still_a_row(file, row):
    assert len(file(f"{HEADER}{row}\n{BODY}{row}\n").read().x) == 42


@pytest.mark.parametrize("plots", [{3: "'90s", 9: "dogs'"}, {3: '5" nail', 9: '7" nail'}, {3: "'90s", 9: "'a'"}])
def test_apostrophes_and_quotes_within_a_cell_are_text(file, plots):
    raw = file(changed(0, plots)).read()
    assert raw.y.tolist() == Y
    assert set(raw.encoding.columns[0]["categories"]) == {"East", "Old Mill", *plots.values()}


@pytest.mark.parametrize(
    "plots", [{30: '"5 in'}, {39: '"5 in'}, {30: '"5 in', 35: '"7 in'}, {30: '"5 in', 35: '"North, wet"'}]
)
def test_a_quote_that_would_swallow_rows_is_refused_with_its_line(file, plots):
    with pytest.raises(InputError, match=f"line {min(plots) + 2} "):
        file(changed(0, plots)).read()


def test_lines_in_a_quoted_cell_are_no_rows_however_like_rows_they_look(file):
    rows = [[*rest, '"rerun of\n7,1,East\n8,1,East"' if n == 1 else plot] for n, (plot, *rest) in enumerate(ROWS)]
    assert file(lines([["rain", "yield", "plot"], *rows])).read().y.tolist() == Y


@pytest.mark.parametrize("cell", ['"a ""big"", wet one"', '"a \\"big\\", wet one"', '  "a ""big"", wet one" '])
@pytest.mark.parametrize("copies", [1, 500])
def test_a_quoted_cell_is_the_same_near_the_top_and_far_down(file, cell, copies):
    raw = file(changed(0, {3: cell}) + BODY * copies + f"{cell},1,2\n").read()
    assert raw.y.tolist() == [*Y * (copies + 1), 2]
    assert raw.encoding.columns[0]["categories"] == ['a "big", wet one', "East", "Old Mill"]


@pytest.mark.parametrize("seed", range(6))
def test_whatever_the_csv_module_writes_is_read_back(file, seed):
    random = np.random.default_rng(seed)
    pieces = ["a", "b", ",", '"', "'", ";", "\\", "1,2,3", *["\n"] * (seed % 2)]
    texts = ["".join(random.choice(pieces, 4)).strip() or "c" for _ in range(15)]
    rows = [[texts[n % 15], "x" * 300, n] for n in range(1000)]
    csv.writer(out := io.StringIO(), quoting=seed % 3).writerows([NAMES, *rows])
    raw = file(out.getvalue(), exclude=["rain"], categorical=["plot"]).read()
    assert raw.y.tolist() == list(range(1000))
    assert [raw.encoding.columns[0]["categories"][code] for code in raw.x.argmax(axis=1)] == [row[0] for row in rows]


def test_a_quote_left_open_far_down_is_refused_with_its_line(file):
    with pytest.raises(InputError, match="line 20,002 "):
        file(HEADER + BODY * 500 + '"5 in,1,2\n' + BODY + '"7 in,1,2\n').read()


@pytest.mark.parametrize("copies", [0, 500])
@pytest.mark.parametrize("row", [0, 20, 39])
def test_a_quoted_cell_may_span_lines_which_are_counted(file, row, copies):
    raw = file(changed(0, {row: '"North,\n\nwet"'}).replace(HEADER, HEADER + BODY * copies)).read()
    assert raw.y.tolist() == Y * (copies + 1)
    assert re.search(r"2 line\(s\) of .* continue a quoted cell", "\n".join(raw.notes))


def test_a_quoted_text_is_no_row_for_having_enough_commas(file):
    texts = {7: '"dry\nthen, at last, wet"'}
    rows = [[*rest, texts.get(n, plot)] for n, (plot, *rest) in enumerate(ROWS)]
    assert file(lines([["rain", "yield", "plot"], *rows])).read().y.tolist() == Y


def test_single_quotes_may_span_lines_too(file):
    rows = [[f"'{plot}, {'wet' if n else chr(10)} soil'", *rest] for n, (plot, *rest) in enumerate(ROWS)]
    assert file(lines([NAMES, *rows])).read().y.tolist() == Y


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(("wet " * 40 + ", ") * 1000, id="long phrases"),
        pytest.param("wet, " * 30_000, id="many commas", marks=pytest.mark.slow),
    ],
)
def test_a_cell_may_be_very_long(file, text):
    assert file(changed(0, {3: f'"{text}"'})).read().y.tolist() == Y


@cases(
    ("content", "name"),
    {
        "OpenDocument": (open_document(), "t.ods"),
        "a long hidden sheet": (HIDDEN, "t.xlsx"),
        "a sheet with one far cell": (workbook(change=add_sheet("C900")), "t.xlsx"),
        "a long sheet of notes": (workbook(change=add_sheet("A99", [["rain"], ["yield"]] * 40)), "t.xlsx"),
        "a margin": (workbook([[], *([None, *row] for row in [NAMES, *ROWS])]), "t.xlsx"),
        "fractions among integers": (ARFF + ARFF_ROWS, "t.arff"),
        "tabs": (ARFF.replace("e ", "e\t").replace("n ", "n\t") + ARFF_ROWS.replace(",", "\t"), "t.arff"),
        "comments": ((ARFF + ARFF_ROWS).replace("\n", " % it's {so}\n% more\n"), "t.arff"),
        "comments with no space": (ARFF + ARFF_ROWS.replace("\n", "%so\n"), "t.arff"),
        "a total never calculated": (workbook([NAMES, *ROWS, ["Sum", "=SUM(B2:B41)"]]), "t.xlsx"),
        "weights": (ARFF + ARFF_ROWS.replace("\n", ", {2}\n"), "t.arff"),
        "sparse": (
            ARFF + lines(["{" + "0 'Old Mill', " * x[1] + f"1 {x[2]}, 2 {y}}}"] for x, y in zip(X, Y, strict=True)),
            "t.arff",
        ),
        "gzip": (gzip.compress((ARFF + ARFF_ROWS).encode()), "t.arff.gz"),
        "xz": (lzma.compress(CLEAN.encode()), "t.csv.xz"),
    },
)
def test_other_formats_read_as_in_their_own_programs(file, content, name):
    raw = file(content, name).read()
    assert (raw.x.tolist(), raw.y.tolist()) == (X, Y)


def test_libsvm_may_be_compressed(file):
    content = bz2.compress(lines([[n % 2, f"1:{n}", "2:7"] for n in N], " ").encode())
    assert file(content, "a9a.bz2", target="label").read().x.tolist() == [[n, 7] for n in N]


def test_merged_cells_fill_their_rows(file):
    rows = [[f"farm {n // 10}", *row[1:]] for n, row in enumerate(ROWS)]
    raw = file(workbook([NAMES, *rows], merge_plots), "t.xlsx", target="plot").read()
    assert raw.y.tolist() == (N // 10).tolist()


def test_a_calculated_formula_is_its_value_even_if_that_is_empty(file):
    calculated = {"B2": b'<c r="B2" t="str"><f>""</f><v></v></c>', "B3": b'<c r="B3"><f>1/4</f><v>0.25</v></c>'}
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook())) as plain, zipfile.ZipFile(out, "w") as archive:
        for name in plain.namelist():
            archive.writestr(
                name, re.sub(rb'<c r="(B[23])".*?</c>', lambda c: calculated[c[1].decode()], plain.read(name))
            )
    np.testing.assert_array_equal(file(out.getvalue(), "t.xlsx").read().x[:3, 2], [np.nan, 0.25, 0.5])


@pytest.mark.parametrize(
    ("java", "python"),
    [("yyyyMMdd", "%Y%m%d"), ("yyyyMMddHHXXX", "%Y%m%d01+01:00"), ("\"MM/dd/yy 'at' HH:mm\"", "'%m/%d/%y at %H:%M'")],
)
def test_an_arff_date_has_its_declared_format(file, java, python):
    rows = [[datetime.date(2024, 1 + n % 3, 2).strftime(python), n] for n in N]
    raw = file(f"@relation r\n@attribute day date {java}\n@attribute yield real\n@data\n{lines(rows)}", "t.arff").read()
    assert raw.x[:3, 0].tolist() == [19724, 19724 + 31, 19724 + 60]


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        ([" $1,155.00 ", " $(1,515.00)", " $-   ", "($2.50)", "$    7.00"], [1155, -1515, 0, -2.5, 7]),
        (["1.155,00 €", "(1.515,00) €", "- €", "-2,50 €"], [1155, -1515, 0, -2.5]),
        (["12.5", "(3.25)", "4.5-", "-", "7.5*"], [12.5, -3.25, -4.5, np.nan, 7.5]),
        (["12%", "(3%)"], [12, -3]),
        (["–1.5", "2.5 (r)", "3.5[p]"], [-1.5, 2.5, 3.5]),
        (["$65,000.00", "$1,67,254.00", "-$12,34,56,789.00"], [65000, 167254, np.float32(-123456789)]),
        (["1,500", "1,67,254", "12"], [1500, 167254, 12]),
        (["USD 1.50", "USD -2.25"], [1.5, -2.25]),
        (["R$ 1.200,50", "R$ 3,25"], [1200.5, 3.25]),
    ],
)
def test_numbers_of_accounts(cells, wanted):
    np.testing.assert_array_equal(Frame({"a": cells * 20}, standardize=False).load().raw.x[: len(cells), 0], wanted)


def test_times_have_one_answer():
    times = ["2024-01-01T10:00+02:00", "2024-01-01 10:00", "2024-01-01T10:00-05:00", "9999-12-31"]
    days = Frame({"a": times * 10}, standardize=False).load().raw.x[:4, 0]
    np.testing.assert_allclose(days, [19723 + 8 / 24, 19723 + 10 / 24, 19723 + 15 / 24, 2932896], rtol=1e-7)


DURATIONS = pd.DataFrame({"wait": pd.to_timedelta(N % 8, "h"), "rain": N % 3, "yield": Y})


def test_a_duration_is_seconds_in_a_file_as_in_a_frame(file):
    data = file(DURATIONS.to_parquet(), "t.parquet").load()
    assert data.raw.x[:2, 0].tolist() == [0, 3600]
    assert data.fingerprint == Frame(DURATIONS, "yield", standardize=False).load().fingerprint


@pytest.mark.parametrize("form", ["t.csv", "t.parquet"])
def test_replaced_cells_are_replaced_in_new_rows_too(file, form):
    table = pd.DataFrame(ROWS, columns=NAMES).replace({0.25: -999})
    content = table.to_csv(index=False).replace("-999.0", "-999") if form == "t.csv" else table.to_parquet()
    data = file(content, form, replace=[[-999, None], ["Old Mill", "Mill"]]).load()
    assert data.encoding.columns[0]["categories"] == ["East", "Mill"]
    assert np.isnan(data.raw.x[:, 2]).tolist() == (N == 1).tolist()
    assert data.encoding.inputs({"plot": "Old Mill", "rain": 2}).tolist() == [[0, 1, 2]]
    with pytest.warns(UserWarning, match="filled 1 missing"):
        data.encoding.inputs({"plot": "East", "rain": -999})


def cell(name, value):
    return workbook(change=lambda sheet: sheet.__setitem__(name, value))


DOLLARS = {n: f"${n}.50" for n in N}
LABELS = changed(2, {n: ["<=50K", ">50K"][n % 2] for n in N})


@cases(
    ("content", "settings", "cause", "rows"),
    {
        "stars in the target": (changed(2, {39: "***"}), {}, r"'yield' in row 40 .* '\*\*\*'", 39),
        "stars among classes": (changed(2, {n: n % 2 for n in N} | {8: "***"}), {}, "row 9 ", 39),
        "stars, when dropping": (changed(1, {5: "***"}), {"missing": "drop"}, "'rain' in row 6 ", 39),
        "one bad cell among dollars": (changed(2, DOLLARS | {7: "about 5"}), {}, "row 8 .* 'about 5'", 39),
        "a fraction among percentages": (changed(1, {n: f"{n}%" for n in N} | {7: 0.5}), {}, "row 8 .* '0.5'", 40),
        "a bound": (changed(1, {5: "<0.1"}), {}, "row 6 .* '<0.1'", 40),
        "infinity in the target": (changed(2, {5: "inf"}), {}, "row 6 .* finite", 39),
        "mixed units": (changed(1, {n: f"{n} {'mc'[n % 2]}m" for n in N}), {}, "'rain' in row 1 ", 40),
        "no such date": (changed(1, {n: f"2024-02-{n % 21 + 10}" for n in N}), {}, "'2024-02-30'", 40),
        "no such date to order by": (
            changed(1, {n: f"2024-02-{n % 21 + 10}" for n in N}),
            {"order_by": "rain"},
            "'2024-02-30'",
            39,
        ),
        "day or month": (changed(1, {n: f"0{n % 9 + 1}/02/2024" for n in N}), {}, "day_first", 40),
        "thousands or decimals": (changed(1, {n: f'"1,{n + 500}"' for n in N}), {}, "if that is 1500", 40),
        "points beside commas": (
            "a;b;yield\n" + lines([[f"{n},5", f"1.{n + 500}", n] for n in N], ";"),
            {},
            "1.500",
            40,
        ),
        "a gap": (changed(1, {5: ""}), {"missing": "refuse"}, "row 6 .* no value", 40),
        "no target": (changed(2, {5: ""}), {"missing": "refuse"}, "row 6 .* no value", 39),
        "text for regression": (LABELS, {"task": "regression"}, "not a number", 40),
        "a target like an identifier": (changed(2, {n: f"k{n % 25}" for n in N}), {}, "identifier", 40),
        "twin names": (lines([["a", "a", *NAMES], *([1, 2, *row] for row in ROWS)]), {}, "several columns", 40),
        "no names, and a title": ("Harvest\n" + BODY, {"target": "3.5"}, "starts with values", 40),
        "a broken row in the middle": (changed(1, {9: "1,2"}), {}, r"row 10 .* the 1 such row", 39),
        "cut off": (CLEAN[:-5], {}, "row 40 .* cut off", 39),
        "a second table": (CLEAN + "\nyear,sum\n2023,5\n2024,6\n", {}, "row 41 .* 'year'", 40),
        "an error in a workbook": (cell("B7", "#DIV/0!"), {"name": "t.xlsx"}, "'rain' in row 6 .* '#DIV/0!'", 40),
        "a formula never calculated": (cell("B7", "=C7/2"), {"name": "t.xlsx"}, "B7 .* never calculated", 40),
        "full stops": (LABELS, {"test_path": LABELS.replace("K\n", "K.\n")}, r"'<=50K\.', '>50K\.'", 80),
    },
)
def test_a_refusal_names_the_cause_and_its_remedy_works(file, save, content, settings, cause, rows):
    settings = settings | {key: save(settings[key]) for key in settings.keys() & {"test_path"}}
    with pytest.raises(InputError, match=cause) as refusal:
        file(content, **settings).load()
    remedy = pasted(str(refusal.value).partition("is right, add:\n")[2])
    assert remedy
    assert len(file(content, **settings | remedy).load().raw.x) == rows


@cases(
    ("content", "settings", "cause"),
    {
        "a target with mixed units": (changed(2, {n: f"{n} {'kg'[n % 2 :]}" for n in N}), {}, "Mend such cells$"),
        "a title that names the target": ("Of,yield,\nIn,t,\n" + CLEAN, {}, "Most rows do not.* data.skip_rows"),
        "an encoding that was tried": (b"\x81" + CLEAN.encode(), {"encoding": "cp1252"}, "not cp1252"),
        "a target never calculated": (cell("C7", "=B7*2"), {"name": "t.xlsx"}, "C7 .* save it$"),
        "the last cell of a sheet": (cell("XFD1048576", 1), {"name": "t.xlsx"}, "XFD1048576"),
        "a relational attribute": (ARFF.replace("integer", "relational"), {"name": "t.arff"}, "line 3 .* declares no"),
        "an undeclared value": (ARFF + "North,1,1\n", {"name": "t.arff"}, "'plot' .* 'North' is not among"),
        "a word for a number": (ARFF + "East,wet,1\n", {"name": "t.arff"}, "'rain' .* 'wet'"),
    },
)
def test_where_no_setting_helps_none_is_offered(file, content, settings, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        file(content, **settings).load()
    assert "add:" not in str(refusal.value)


@pytest.mark.parametrize(("text", "name"), [(CLEAN, "t.csv"), (ARFF + ARFF_ROWS, "t.arff")], ids=["csv", "arff"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_with_the_setting_that_reads_it(file, text, name, encoding):
    content = text.replace("East", "Île").encode(encoding)
    with pytest.raises(InputError, match=f"data.encoding={encoding}"):
        file(content, name).read()
    assert file(content, name, encoding=encoding).read().y.tolist() == Y
