"""The command line of the converters in `dataset_scripts/`."""

import argparse
import sys
from collections.abc import Sequence

from ..data import uground
from ..data.export import describe_rows, export_rows
from ..data.rows import load_rows
from ..hub.data_sets import push_exported
from ..hub.upload import check_repo_id
from .data_options import add_data_options, reading_options
from .push import print_push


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
        if args.push:
            check_repo_id(args.push)
        if name == "uground":
            count, unit = args.limit or uground.PAPER_ROWS, args.box_unit or uground.UNIT
            rows = load_rows(uground.sample_uground(args.source or uground.SOURCE, count, args.seed, unit))
        else:
            reading["benchmark"] = name or args.benchmark
            rows = load_rows(args.source or str(name), **reading)
        card = describe_rows(rows, name or args.source, args.seed)
        export_rows(rows, args.out, address=args.push, **card)
        print(f"{len(rows)} rows in {args.out}")
        if args.push:
            print_push(push_exported(args.out, args.push, card["split"], private=not args.public))
    except (OSError, ValueError) as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 2
    return 0
