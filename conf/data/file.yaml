# Your own table: CSV or TSV (gzipped too), Parquet or NPZ. docs/data.md has the details.
#   python -m runner data=file data.path=sales.csv data.target=price 'data.exclude=[id]'
_target_: runner.data.File
path: null          # the file; required
target: null        # the column to predict; an RBM needs none
test_path: null     # a second file with the same columns; null: test on test_fraction of the first
task: null          # classification or regression; null: classes if the target is text or up to 20 whole numbers
exclude: []         # columns to leave out
categorical: []     # columns whose values are labels, though they look like numbers, dates or identifiers
missing: refuse     # refuse, drop (the row) or fill (with the training rows' median, or with no category)
rules: 2            # 1: understand columns as version 0.1 did, which its stored runs need

# How a text file is written
encoding: utf-8     # any that Python knows, such as cp1252 or utf-16
delimiter: null     # comma, semicolon, tab, pipe or space; null: found from the file
decimal: point      # point (1.5) or comma (1,5)
thousands: false    # true: digits may be grouped in threes, as in 1,500 or 1 500 (1.500 with decimal=comma)
header: true        # false: there are no names, and the columns are column1, column2, ...
skip_rows: null     # lines above the header; null: skip a title if there is one

val_fraction: 0.15  # share of the rows of `path`
test_fraction: 0.2  # likewise; unused with test_path
split_seed: 0
stratify: true      # every split keeps the classes' shares
group: null         # a column, such as a patient, whose groups are never cut by a split; it is no feature
order_by: null      # a column of numbers or dates: validate and test on the latest rows
replicate: null     # 0, 1, ...: the split of that replicate of a comparison
all_rows: false     # true: train on every row, so that no score is held out
binarize: "${by_model:{mlp: false, rbm: true}}"     # cut at one half; values must lie from 0 to 1
standardize: "${by_model:{mlp: true, rbm: false}}"  # give number columns mean 0 and deviation 1 on the training rows
