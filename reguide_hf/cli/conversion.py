"""The command line of the converters in `dataset_scripts/`."""

import argparse
import sys
from collections.abc import Sequence

from ..data import uground
from ..data.benchmarks import BENCHMARKS
from ..data.export import export_rows
from ..data.rows import load_rows
from .data_options import add_data_options, reading_options


def convert(name: str | None, arguments: Sequence[str] | None = None) -> int:
    """Convert the benchmark `name`, "uground", or with None the user's own rows."""
    parser = argparse.ArgumentParser(description=f"Write {name or 'your rows'} as Parquet, with a card.")
    parser.add_argument("--source", required=name is None, help="a path or Hub id to read")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder")
    parser.add_argument("--push", metavar="OWNER/NAME", help="upload the folder to this Hub data set")
    parser.add_argument("--public", action="store_true", help="let everyone see it (default: private)")
    parser.add_argument("--seed", type=int, default=0, help="for --limit (default: 0)")
    add_data_options(parser)
    args = parser.parse_args(arguments)
    reading = reading_options(args)
    try:
        if name == "uground":
            count, unit = args.limit or uground.PAPER_ROWS, args.box_unit or uground.UNIT
            rows = load_rows(uground.sample_uground(args.source or uground.SOURCE, count, args.seed, unit))
            card = {"title": f"UGround box subset, seed {args.seed}", "split": "train"}
            card |= {"credit": uground.CREDIT, "licence": uground.LICENCE}
        elif name:
            reading["benchmark"] = name
            rows, benchmark = load_rows(args.source or name, **reading), BENCHMARKS[name]
            card = {"title": benchmark.title, "split": "test", "credit": benchmark.credit, "licence": benchmark.licence}
        else:
            rows, card = load_rows(args.source, **reading), {"title": "GUI grounding rows", "split": "train"}
        export_rows(rows, args.out, push=args.push, public=args.public, **card)
    except (OSError, ValueError) as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 2
    print(f"{len(rows)} rows in {args.out}")
    return 0
