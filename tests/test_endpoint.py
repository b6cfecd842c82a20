"""The endpoint sampler against loopback servers that behave, or misbehave, as real ones do."""

import base64
import json
import logging
import random
import threading
import traceback

import pytest
from simulated import find_red, image_of, parts_of, red_screen, reply, say, serving, status
from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize

import reguide_hf
from reguide_hf import FAMILIES, EndpointError
from reguide_hf.hub.settings import to_settings

SCREEN = red_screen((900, 500), (680, 380, 720, 420))
TARGET = pytest.approx([700, 400], abs=2)
KEY = "secret-0123"


def qwen(body, max_pixels=12_845_056, min_pixels=3136, dialect="qwen2.5-vl", factor=28):
    """Resizes as a server does, looks, and counts tokens."""
    if (image := image_of(body)) is None:
        return reply(["Hello"], 40)
    size = smart_resize(image.height, image.width, factor, min_pixels, max_pixels)[::-1]
    text = say(find_red(image.resize(size)), size, dialect)
    texts = [text + " " * ((body["seed"] + index) % 7) for index in range(body.get("n", 1))]
    return reply(texts, 42 + size[0] * size[1] // factor**2)


def load(server, model=None, /, **options):
    return reguide_hf.load(model, endpoint=server.url, **{"search": "greedy", **options})


def with_images(server):
    return [body for body in server.bodies if len(parts_of(body)) > 1]


def test_a_view_is_sent_at_the_size_that_its_prompt_states():
    with serving(qwen) as server:
        ground = load(server, "Qwen/Qwen2.5-VL-7B-Instruct", family="reguide", search="reguide", max_pixels=200_000)
        assert ground(SCREEN, "Save")["point"] == TARGET
    assert (ground.name, ground.endpoint) == ("Qwen/Qwen2.5-VL-7B-Instruct", server.url)
    assert [body["n"] for body in with_images(server)] == [16, 16]
    for body in with_images(server):
        width, height = image_of(body).size
        assert f"({width},{height})" in parts_of(body)[1]["text"]
        assert width * height <= 200_000


def test_the_model_and_family_can_come_from_the_server():
    with serving(lambda body: qwen(body, dialect="holo2", factor=32), model="Hcompany/Holo2-4B") as server:
        assert load(server)(SCREEN, "Save")["point"] == TARGET
    assert server.bodies[0]["model"] == "Hcompany/Holo2-4B"
    assert server.bodies[0]["chat_template_kwargs"] == {"thinking": False}


def test_another_generations_family_is_put_on_the_models_own_grid():
    with serving(lambda body: qwen(body, factor=32), model="Qwen/Qwen3-VL-2B-Instruct") as server:
        assert load(server, family="reguide")(SCREEN, "Save")["point"] == TARGET
    assert image_of(server.bodies[0]).size == (896, 512)


def test_settings_saved_in_a_folder_come_before_its_name(tmp_path):
    folder = tmp_path / "Qwen2.5-VL-tuned"
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"gui_grounding": to_settings(FAMILIES["showui"])}))
    with serving(qwen, model=str(folder)) as server:
        assert load(server).family.name == "showui"
        assert load(server, family="gta1").family.name == "gta1"


def test_a_server_with_another_kind_of_model_is_refused():
    with serving(qwen, "llamacpp", "Qwen3-VL-8B-Instruct-Q8_0.gguf") as server:
        with pytest.raises(ValueError, match="another frame"):
            load(server, "Qwen/Qwen2.5-VL-7B-Instruct")(SCREEN, "Save")
        with pytest.raises(ValueError, match="Cannot tell"):
            load(server, "my model:latest")
    assert server.bodies == []


@pytest.mark.parametrize(
    ("limits", "remedy"), [({"max_pixels": 440_000}, "max_pixels"), ({"min_pixels": 900_000}, "min_pixels")]
)
def test_a_server_that_resizes_again_is_an_error_whose_remedy_works(limits, remedy):
    with serving(lambda body: qwen(body, **limits)) as server:
        ground = load(server)
        for _ in range(2):
            with pytest.raises(ValueError, match=f"resized a 896x504 view.*{remedy}=") as error:
                ground(SCREEN, "Save")
        pixels = int(str(error.value).partition(f"{remedy}=")[2].partition(".")[0])
        assert load(server, **{remedy: pixels})(SCREEN, "Save")["point"] == TARGET


def test_resizing_is_only_a_warning_where_it_cannot_move_the_point():
    with (
        serving(lambda body: qwen(body, 200_000, dialect="qwen3-vl", factor=32), model="Qwen3-VL-2B") as server,
        pytest.warns(UserWarning, match="resizes the views"),
    ):
        assert load(server)(SCREEN, "Save")["point"] == TARGET


def test_a_server_that_counts_no_tokens_is_said_to_be_unchecked():
    with serving(lambda body: {**qwen(body), "usage": None}) as server, pytest.warns(UserWarning, match="unseen"):
        assert load(server)(SCREEN, "Save")["point"] == TARGET


def test_a_family_without_a_grid_is_said_to_be_unchecked():
    with serving(qwen) as server, pytest.warns(UserWarning, match="unseen.*factor="):
        load(server, family=reguide_hf.Family("own", "{instruction}", "pixels"))(SCREEN, "Save")


def sampling_server(kind):
    """The checkpoint ships top_k=1. Each kind has its own way to lift that, and refuses what its real one refuses."""
    standard = {"model", "messages", "seed", "temperature", "top_p", "max_tokens", "n"}

    def respond(body):
        config = json.loads(body.get("generation_config", "{}"))
        refused, varies, count = {
            "vllm": (body.get("n", 1) > 1 and not body["temperature"], body.get("top_k") in {0, -1}, body.get("n", 1)),
            "sglang": (body.get("top_k") == 0, body.get("top_k") == -1, body.get("n", 1)),
            "llamacpp": (body.get("n", 1) > 4, body.get("top_k") == 0 and body.get("min_p") == 0, 1),
            "transformers": ("top_k" in body, config.get("do_sample") and config.get("top_k") == 0, 1),
            "strict": (body.keys() - standard, True, 1),
            "capped": (False, "top_k" in body, min(3, body.get("n", 1))),
        }[kind]
        seeds = [body["seed"] + index if varies and body["temperature"] else 0 for index in range(count)]
        return status(422) if refused else reply([f"({random.Random(seed).random()}, 5)" for seed in seeds])

    return serving(respond, {"transformers": "local", "strict": None, "capped": "gateway"}.get(kind, kind), "mini")


@pytest.mark.filterwarnings("error:All samples")
@pytest.mark.parametrize("kind", ["vllm", "sglang", "llamacpp", "transformers", "strict", "capped"])
def test_every_kind_of_server_gives_as_many_different_samples_as_asked(kind):
    with sampling_server(kind) as server:
        ground = load(server, "mini", family="mini")
        samples = ground.sample(SCREEN, "Save", samples=8, seed=1)
        assert len(samples) == len(set(samples)) == 8
        assert ground.sample(SCREEN, "Save", samples=8, seed=1) == samples
        sent = len(server.bodies)
        assert len(ground.sample(SCREEN, "Save", samples=3, temperature=0)) == 3
        assert len(server.bodies) == sent + 1


def test_identical_samples_are_reported():
    with sampling_server("vllm") as server, pytest.warns(UserWarning, match="identical.*server="):
        result = load(server, family="mini", server="openai")(SCREEN, "Save", search="reguide", return_trace=True)
    assert [view["distinct"] for view in result["trace"]["views"]] == [1, 1]


def test_requests_run_together_up_to_the_limit():
    barrier, slots = threading.Barrier(3, timeout=30), threading.Semaphore(3)

    def respond(body):
        if not slots.acquire(blocking=False):
            return status(400, "a fourth request")
        barrier.wait()  # only three at once get past
        slots.release()
        return reply([f"({parts_of(body)[1]['text']},40)"])

    with serving(respond, model="mini") as server:
        ground = load(server, family="mini", concurrency=3, retries=0)
        rows = [{"image": SCREEN, "instruction": str(x)} for x in range(0, 48, 8)]
        for results in (ground(rows), ground(rows, batch_size=6)):
            assert [result["point"][0] for result in results] == [0, 90, 180, 270, 360, 450]


FAULTS = {
    "429": (status(429), "429.*concurrency"),
    "500": (status(500, "out of memory"), "500.*out of memory"),
    "hang": (lambda handler: handler.server.closing.wait(), "did not answer within.*timeout="),
    "hang-up": (lambda handler: None, "No reply"),
    "empty body": (lambda handler: handler.send(b""), "empty or broken"),
    "no choices": (reply([]), "empty or broken"),
    "aborted": (reply(["(1, 2)"], finish_reason="abort"), "empty or broken"),
    "web page": (lambda handler: handler.send(b"<html>", **{"Content-Type": "text/html"}), "empty or broken"),
    "cut JSON": (lambda handler: handler.send(b'{"choices": [{"mess'), "empty or broken"),
    "cut body": (lambda handler: handler.send(b'{"choices"', **{"Content-Length": 99}), "No reply"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried_and_a_lasting_one_is_a_clear_error(fault):
    response, message = FAULTS[fault]
    script = iter([response, reply(["(40,40)"]), response, response])
    with serving(lambda _: next(script), model="mini") as server:
        ground = load(server, family="mini", retries=1, timeout=1.5 if fault == "hang" else 60)
        assert ground(SCREEN, "Save")["point"] == [450, 256]  # the height is padded to the tile's 512
        with pytest.raises(EndpointError, match=message):
            ground(SCREEN, "Save")
    assert len(server.bodies) == 4


THOUGHT = 'It could be {"point_2d": [100, 100]}'
CALL = {"function": {"arguments": '{"coordinate": [500, 500]}'}}


@pytest.mark.filterwarnings("ignore:An answer was cut off")
@pytest.mark.parametrize(
    ("message", "finish_reason", "point"),
    [
        ({"content": "[500, 500]", "reasoning_content": THOUGHT}, "stop", [450, 250]),
        ({"content": None, "tool_calls": [CALL]}, "tool_calls", [450, 250]),
        ({"content": None, "reasoning": THOUGHT}, "length", None),
        ({"content": THOUGHT}, "length", None),
        ({"content": '{"point_2d": [500, 50'}, "length", None),
        ({"content": ""}, "stop", None),
    ],
)
def test_a_reply_is_read_however_the_server_split_it(message, finish_reason, point):
    with serving(lambda _: {"choices": [{"message": message, "finish_reason": finish_reason}]}) as server:
        result = load(server, family="qwen3-vl")(SCREEN, "Save")
    assert (result["point"], result["status"]) == (point, "found" if point else "unreadable")


def test_running_out_of_tokens_names_the_option():
    with (
        serving(lambda _: reply(["<think>top"], finish_reason="length"), model="mini") as server,
        pytest.warns(UserWarning, match="cut off at 24 tokens.*max_new_tokens"),
    ):
        load(server, family="mini")(SCREEN, "Save")


def test_log_probabilities_are_summed():
    choice = {"message": {"content": "(1,2)"}, "logprobs": {"content": [{"logprob": -0.5}, {"logprob": -0.25}]}}
    with serving(lambda _: {"choices": [choice]}, model="mini") as server:
        (view,) = load(server, family="mini")(SCREEN, "Save", return_trace=True)["trace"]["views"]
    assert (view["answers"][0]["logprob"], view["answers"][0]["tokens"]) == (-0.75, 2)


def test_other_services_keys_are_never_sent(monkeypatch):
    monkeypatch.delenv("REGUIDE_API_KEY", raising=False)
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "HF_TOKEN"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway-Key: {KEY}\nAuthorization: Bearer {KEY}")
    with serving(qwen) as server:
        assert load(server)(SCREEN, "Save")["point"] == TARGET
    assert not any(KEY in str(headers) or "Authorization" in headers for headers in server.headers)


@pytest.mark.parametrize("route", ["argument", "environment", "url"])
def test_a_key_reaches_its_server_and_nothing_else(route, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("REGUIDE_API_KEY", KEY if route == "environment" else "another")
    with serving(lambda _: status(401, f"wrong key {KEY}")) as server:
        url = server.url.replace("//", f"//me:{KEY}@") if route == "url" else server.url
        ground = reguide_hf.load(endpoint=url, api_key=KEY if route == "argument" else None)
        with pytest.raises(EndpointError, match=r"401.*REGUIDE_API_KEY") as error:
            ground(SCREEN, "Save")
    basic = base64.b64encode(f"me:{KEY}".encode()).decode()
    assert server.headers[-1]["Authorization"] == (f"Basic {basic}" if route == "url" else f"Bearer {KEY}")
    shown = [*traceback.format_exception(error.value), caplog.text, repr(ground), ground.endpoint, repr(ground.family)]
    assert not any(secret in text for text in shown for secret in (KEY, basic))


def test_neither_a_redirect_nor_a_proxy_takes_a_local_request_elsewhere(monkeypatch):
    with serving(qwen) as other, serving(lambda _: status(307, Location=f"{other.url}/chat/completions")) as server:
        for name in ("http_proxy", "HTTP_PROXY"):
            monkeypatch.setenv(name, other.url.removesuffix("/v1"))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with pytest.raises(EndpointError, match="Redirects are not followed"):
            load(server, api_key=KEY)(SCREEN, "Save")
    assert other.headers == []


@pytest.mark.parametrize("ending", ["", "/", "/v1/", "/v1/chat/completions"])
def test_the_usual_spellings_of_a_url_work(ending):
    with serving(qwen) as server:
        assert reguide_hf.load(endpoint=server.url.removesuffix("/v1") + ending).endpoint == server.url


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"endpoint": "127.0.0.1:8000"}, "not an http or https URL"),
        ({"endpoint": f"http://127.0.0.1/v1?key={KEY}"}, "api_key="),
        ({"api_key": f"{KEY}\nx"}, "header cannot carry"),
        ({"token": KEY}, "api_key="),
        ({"dtype": "float32"}, "dtype is for a model loaded here"),
        ({"concurrency": 0}, "concurrency is 0"),
        ({"server": "other"}, "choose from"),
    ],
)
def test_bad_options_are_refused_before_anything_is_sent(options, message):
    with serving(qwen) as server, pytest.raises(ValueError, match=message) as error:
        reguide_hf.load(**{"endpoint": server.url, **options})
    assert KEY not in str(error.value)
    assert server.headers == []


def test_served_weights_cannot_be_saved(tmp_path):
    with serving(qwen) as server, pytest.raises(ValueError, match="without endpoint="):
        load(server).save_pretrained(tmp_path)
