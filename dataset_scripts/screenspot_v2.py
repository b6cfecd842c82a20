"""ScreenSpot-v2 as Parquet with a card. By default from the Hub's OS-Copilot/ScreenSpot-v2."""

from reguide_hf.cli.conversion import convert

if __name__ == "__main__":
    raise SystemExit(convert("screenspot_v2"))
