"""Lets `pipeline(model=repo, trust_remote_code=True)` find the pipeline without an import."""

# transformers demands trust_remote_code for any task that a config lists, even a registered one. So this is not
# "gui-grounding", which must load without it.
TASK = "reguide-gui-grounding"
STUB_FILE = "gui_grounding.py"
CUSTOM_PIPELINES = {TASK: {"impl": "gui_grounding.ReGUIDEGroundingPipeline", "pt": ["AutoModelForImageTextToText"]}}
# Outside a `try`, transformers would advise `pip install reguide_hf`, a name that anyone may take on PyPI.
STUB = '''"""The pipeline of this model lives in the reguide_hf package."""

try:
    from reguide_hf import ReGUIDEGroundingPipeline
except ModuleNotFoundError as error:
    raise ImportError("This model needs the reguide_hf package. Install it from its source.") from error
'''
