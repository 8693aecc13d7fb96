"""Choosing a file's reader, by its content before its name."""

from pathlib import Path

from chainforest.data.arff import looks_like_arff, read_arff
from chainforest.data.binary_file import binary_format
from chainforest.data.delimited import read_delimited
from chainforest.data.libsvm import looks_like_libsvm, read_libsvm
from chainforest.data.options import ReadOptions
from chainforest.data.table import Request, Table
from chainforest.data.text_file import open_text


def read_file(path: Path, options: ReadOptions, request: Request) -> Table:
    # Each binary format's library is slow to import, so only the one that is needed is.
    match binary_format(path):
        case "parquet":
            from chainforest.data.parquet import read_parquet

            return read_parquet(path)
        case "xlsx":
            from chainforest.data.xlsx import read_xlsx

            return read_xlsx(path, options, keeps_blank_rows=request.keeps_blank_rows)
        case "npz":
            from chainforest.data.npz import read_npz

            return read_npz(path)
    file = open_text(path, options.encoding)
    if looks_like_arff(file) or path.name.lower().endswith((".arff", ".arff.gz")):
        return read_arff(file)
    if options.delimiter is None and looks_like_libsvm(file):
        return read_libsvm(file, request.features)
    return read_delimited(file, options, request)
