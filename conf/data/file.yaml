# Your own table: CSV or TSV (compressed too), Excel, ARFF, LIBSVM, Parquet or NPZ. docs/data.md has the details.
#   python -m runner data=file data.path=sales.csv data.target=price
_target_: runner.data.File
path: null          # the file; required
target: null        # the column to predict; an RBM needs none
test_path: null     # a second file with the same columns; null: test on test_fraction of the first
task: null          # classification or regression; null: classes if the target is text or up to 20 whole numbers
exclude: []         # columns to leave out
categorical: []     # columns whose values are labels as written, though they look like numbers, dates or identifiers
max_categories: 100 # a column keeps its commonest categories, and the rest are pooled
missing: fill       # fill (with the training rows' median, or with no category), drop (the row) or refuse
repeats: null       # drop: a row that occurs several times is used once; keep; null: ask if over a fifth are copies
replace: []         # pairs of a cell and what to read for it, in any column: [[-999, null], [high., high]]; null is a gap

# How the file is written. null: found from the file, which is refused if it could be read in two ways
encoding: utf-8     # any that Python knows, such as cp1252 or utf-16
delimiter: null     # comma, semicolon, tab, pipe or space
decimal: null       # point (1.5) or comma (1,5)
thousands: null     # true: digits may be grouped in threes, as in 1,500 or 1 500 (1.500 with decimal=comma)
day_first: null     # true: 01/02/2024 is in February; false: in January
header: null        # false: there are no names, and the columns are column1, column2, ...
skip_rows: null     # lines above the header; null: skip a title if there is one
skip_footer: null   # rows below the table, not counting blank ones; null: skip closing notes if there are any
skip_ragged: false  # true: leave out rows with more or fewer cells than the header, which are otherwise refused
sheet: null         # the name of a workbook's sheet; null: the longest that has the target and is not hidden

val_fraction: 0.15  # share of the rows of `path`
test_fraction: 0.2  # likewise; unused with test_path
split_seed: 0
stratify: true      # every split keeps the classes' shares
group: null         # a column, such as a patient, whose groups are never cut by a split; it is no feature. false: none
order_by: null      # a column of numbers or dates: validate and test on the latest rows. false: split at random
replicate: null     # 0, 1, ...: the split of that replicate of a comparison
all_rows: false     # true: train on every row, so that no score is held out
binarize: ${model_default:binarize} # cut at one half; values must lie from 0 to 1
standardize: ${model_default:standardize} # give number columns mean 0 and deviation 1 on the training rows
