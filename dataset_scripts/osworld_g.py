"""OSWorld-G as Parquet with a card. By default all 564 rows, from the authors' GitHub repository."""

from reguide_hf.cli.conversion import convert

if __name__ == "__main__":
    raise SystemExit(convert("osworld_g"))
