"""Your own JSON Lines, JSON, CSV, Parquet or image folder as Parquet with a card."""

from reguide_hf.cli.conversion import convert

if __name__ == "__main__":
    raise SystemExit(convert(None))
