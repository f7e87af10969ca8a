"""What is stored on disk. Each module describes its own files.

Every JSON file, and the `about` of every .npz file, has the key `format`. Earlier ones open through `migrations`, and a
later one is refused. Files are written as drafts and renamed, so each is whole or absent. Only definitions.pkl, and
submitit's files under slurm/, hold pickles, and reading a result loads none.
"""
