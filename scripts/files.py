"""Second opinions on files: prints as JSON what pyreadstat or openpyxl reads in each.

python scripts/files.py dm.xpt lb.xpt.gz listing.xlsx
"""

import gzip
import io
import json
import sys
from pathlib import Path
from typing import Any

import openpyxl
import pyreadstat


def transport(path: Path) -> dict[str, Any]:
    stored = path.read_bytes()
    plain = gzip.decompress(stored) if path.suffix == ".gz" else stored

    def read(encoding: str | None) -> tuple[Any, Any]:
        return pyreadstat.read_xport(io.BytesIO(plain), encoding=encoding, output_format="dict")

    try:
        columns, facts = read(None)
    except UnicodeDecodeError:
        columns, facts = read("windows-1252")
    return {
        "label": facts.file_label,
        "columns": [
            {
                "name": name,
                "label": facts.column_names_to_labels[name],
                "format": facts.original_variable_types[name],
                "length": facts.variable_storage_width[name],
            }
            for name in columns
        ],
        "rows": list(zip(*columns.values(), strict=True)),
    }


def workbook(path: Path) -> dict[str, Any]:
    """Each cell as its type's letter and its value. That of a formula is f."""
    return {
        sheet.title: [[f"{cell.data_type}:{cell.value}" for cell in row] for row in sheet.rows]
        for sheet in openpyxl.load_workbook(path).worksheets
    }


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        found = workbook(path) if path.suffix == ".xlsx" else transport(path)
        print(json.dumps(found, default=str, allow_nan=False))
