"""The families that ship with the package."""

from .family import Family

JSON_POINT = '[{{"point_2d": [{x:.0f}, {y:.0f}]}}]'
JSON_PROMPT = 'Point to this element of the screenshot: {instruction}\nAnswer in JSON, as [{"point_2d": [x, y]}].'
JSON_STOP = r'"(point|bbox)_2d":\s*\[[^\]]*\]'

FAMILIES = {
    family.name: family
    for family in [
        # The prompt is Table 13 of ReGUIDE (arXiv 2505.15259).
        Family(
            "reguide",
            prompt="What is the coordinate of [{instruction}] in the image? The size of image is ({width},{height}). "
            "Output the thinking process in <think> </think> and final answer (coordinate (x,y)) in "
            "<answer> </answer> tags.",
            frame="pixels",
            factor=28,
            max_new_tokens=256,
            stop=r"(?s)</think>.*</answer>",
            answer="<think>{reasoning}</think><answer>({x:.0f},{y:.0f})</answer>",
        ),
        # The makers' prompts for these two are long tool definitions. This one is ours, in their JSON format.
        Family("qwen2.5-vl", prompt=JSON_PROMPT, frame="pixels", factor=28, stop=JSON_STOP, answer=JSON_POINT),
        Family(
            "qwen3-vl",
            prompt=JSON_PROMPT,
            frame=1000,
            factor=32,
            min_pixels=65_536,
            max_pixels=16_777_216,
            stop=JSON_STOP,
            answer=JSON_POINT,
        ),
        # SmolVLM reads a tile as 8x8 tokens. In a frame of 80, a number's first digit is the token's column or row.
        Family(
            "mini",
            prompt="{instruction}",
            frame=80,
            tile=512,
            max_new_tokens=24,
            search="scan",
            search_settings={"scan": {"window": 512}},
            stop=r"</think>(\(\d+,\d+\)|none)",
            answer="<think>{reasoning}</think>({x:02.0f},{y:02.0f})",
            refusal="<think>not here</think>none",
        ),
    ]
}
