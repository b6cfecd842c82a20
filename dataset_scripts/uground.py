"""A seeded subset of UGround's box set as Parquet with a card. By default 20,000 rows, streamed from the Hub."""

from reguide_hf.cli.conversion import convert

if __name__ == "__main__":
    raise SystemExit(convert("uground"))
