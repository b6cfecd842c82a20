"""Stage 1 of ReGUIDE: accelerate launch train_grpo.py --config RECIPE [--SETTING VALUE ...]"""

import sys

from reguide_hf.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "grpo", *sys.argv[1:]]))
