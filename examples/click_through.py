"""Clicks through a live page, one phrase at a time. Needs the `data` extra and Chromium.

python examples/click_through.py examples/settings.html "Save changes" --model mini --viewport 1280x800@2
"""

import argparse
import sys
from pathlib import Path
from typing import Any

from playwright.sync_api import Page

from reguide_hf.cli.model_options import add_model_options, load_from
from reguide_hf.data.browser import chromium, open_tab
from reguide_hf.data.viewport import Viewport

SETTLE_MS = 300


def click(page: Page, ground: Any, instruction: str) -> dict[str, Any]:
    """Click what `instruction` names in the page's viewport, and return the result. With no point, click nothing."""
    result: dict[str, Any] = ground(page.screenshot(animations="disabled"), instruction)
    if result["point"]:
        # A screenshot is in device pixels and the mouse in CSS pixels. Shares of the sides are the same in both.
        width, height = page.evaluate("[innerWidth, innerHeight]")
        page.mouse.click(result["normalized"][0] * width, result["normalized"][1] * height)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("page", metavar="PAGE", help="a URL or an HTML file")
    parser.add_argument("instructions", nargs="+", metavar="INSTRUCTION", help="what to click, in order")
    parser.add_argument("--viewport", type=Viewport.parse, default="1280x800", metavar="WxH[@RATIO]")
    parser.add_argument("--screenshot", metavar="OUT.png", help="save the page after the last click")
    add_model_options(parser)
    args = parser.parse_args()

    with chromium() as browser:
        page = open_tab(browser, args.viewport)
        page.goto(args.page if "://" in args.page else Path(args.page).resolve().as_uri())
        ground = load_from(args)
        for instruction in args.instructions:
            result = click(page, ground, instruction)
            print(f"{'clicked' if result['point'] else result['status']}\t{instruction}")
            if not result["point"]:
                return 1  # the later steps expect this one's effect
            page.wait_for_timeout(SETTLE_MS)
            page.wait_for_load_state()
        if args.screenshot:
            page.screenshot(path=args.screenshot)
    return 0


if __name__ == "__main__":
    sys.exit(main())
