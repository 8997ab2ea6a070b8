"""`--model cxr` over a test model: what the journal's key covers, and what is prepared ahead."""

import threading

import pytest
from lm_eval.api.instance import Instance
from lm_eval.api.registry import get_model, model_registry
from PIL import Image

from cxr_tasks.core.errors import SetupError
from cxr_tasks.harness.generation import rounds
from cxr_tasks.harness.models.wrapper import CxrLM
from cxr_tasks.harness.request_data import images_of, lazy_images_of
from cxr_tasks.images import ImageError, LazyImage, Rendering, load
from support.evaluation import Model, evaluate, stored, text_task, values
from support.studies import REPORTS, write_manifest

TASK = "cxr_findings_custom"
GREEDY = {"until": []}


@pytest.fixture
def seen(monkeypatch):
    """Registers the back end "test", and gives all that its instances are asked."""
    requests = []

    class Numbering(Model):
        def __init__(self, **_):
            super().__init__()

        def generate_until(self, asked):
            for each in asked:
                for image in images_of(each):
                    image.load()
            requests.extend(asked)
            return [f"Reply {number}." for number in range(len(requests))][-len(asked) :]

    get_model("dummy")
    monkeypatch.setitem(model_registry._objs, "test", Numbering)
    return requests


@pytest.fixture
def options(tmp_path):
    return {"cxr_manifest": str(write_manifest(tmp_path)), "cxr_metrics": "rougeL"}


def run(options, task=TASK, model_args=None, **arguments):
    given = {"backend": "test", "reuse_finished": True} | (model_args or {})
    return evaluate("cxr", [task], options, model_args=given, **arguments)


def request(*images, prompt="Describe.", settings=GREEDY, number=0):
    arguments = (prompt, settings, {"visual": list(images)})
    return Instance("generate_until", {}, arguments, 0, ("theirs", number, 1))


def test_both_back_ends_are_registered_beside_lm_evals():
    assert get_model("cxr") is CxrLM
    assert {"maira-2", "hf-multimodal"} <= set(model_registry)


@pytest.mark.parametrize(
    ("changed_options", "arguments"),
    [
        ({"cxr_image_max_side": 32}, {}),
        ({"cxr_degrade": "mild"}, {}),
        ({}, {"gen_kwargs": {"max_gen_toks": 9}}),
        ({}, {"system_instruction": "Be brief."}),
        ({}, {"model_args": {"dtype": "float16"}}),
        ({}, {"model_args": {"weights_id": 2}}),
    ],
)
def test_changed_settings_never_reuse_replies(seen, options, changed_options, arguments):
    run(options, limit=1)
    for _ in range(2):
        run(options | changed_options, limit=1, **arguments)
        assert len(seen) == 2


def test_a_changed_image_is_asked_about_again_and_a_moved_one_is_not(seen, options, tmp_path):
    first = stored(run(options)).samples
    (tmp_path / "moved").mkdir()
    options["cxr_manifest"] = str(write_manifest(tmp_path / "moved"))
    Image.new("L", (48, 64), 99).save(tmp_path / "moved" / "2.png")
    results = run(options, model_args={"chunk": 1, "token": "new"}, batch_size=4, device="cpu")
    same = [a.reply == b.reply for a, b in zip(first, stored(results).samples, strict=True)]
    assert same == [True, True, False, True, True, True]
    assert "unread_images" not in values(results, TASK)


def test_shards_and_a_whole_run_share_replies(seen, options):
    run(options | {"cxr_shard": "1/2"})
    run(options)
    assert len(seen) == len(REPORTS)


def test_sampled_repeats_are_distinct_and_depend_on_the_seed(seen):
    sampled = {"until": [], "do_sample": True, "temperature": 1.0}
    task = text_task([], ["a", "b"], doc_to_text="Same.", repeats=2, generation_kwargs=sampled)

    def replies(seed):
        samples = run({}, dict(task), torch_random_seed=seed)["samples"]["theirs"]
        return [reply for sample in samples for reply in sample["resps"][0]]

    first, again, other = replies(1), replies(1), replies(2)
    assert again == first
    assert len({*first, *other}) == 8


def test_other_peoples_images_are_known_by_their_pixels(seen):
    def painted(colour):
        image = Image.new("P", (4, 4))
        image.putpalette(colour)
        return image

    red, blue = painted((255, 0, 0)), painted((0, 0, 255))
    shown = [[red], [blue], [red, blue], [blue, red], [painted((255, 0, 0))]]
    replies = [
        CxrLM("test", reuse_finished=True).generate_until([request(*images)])[0] for images in shown
    ]
    assert replies == ["Reply 0.", "Reply 1.", "Reply 2.", "Reply 3.", "Reply 0."]


def test_what_cannot_be_hashed_is_asked_each_time(seen, caplog):
    asked = [request(Image.new("RGB", (4, 4)), settings={"callback": object()})]
    model = CxrLM("test", reuse_finished=True)
    assert model.generate_until(asked) != model.generate_until(asked)
    assert "not journalled" in caplog.text


def test_a_new_revision_on_the_hub_is_another_model(seen, tmp_path):
    repository = tmp_path / "models--some--model"
    (repository / "refs").mkdir(parents=True)
    for commit in "aba":
        (repository / "refs" / "main").write_text(commit * 40)
        (repository / "snapshots" / (commit * 40)).mkdir(parents=True, exist_ok=True)
        (repository / "snapshots" / (commit * 40) / "config.json").touch()
        model = CxrLM("test", pretrained="some/model", cache_dir=str(tmp_path), reuse_finished=True)
        model.generate_until([request(Image.new("RGB", (4, 4)))])
    assert len(seen) == 2


def test_unread_images_show_although_they_were_prepared_and_after_a_resume(options):
    model = Model()
    for reply in ("Clear.", "Never asked."):
        model.generate_until = lambda requests, reply=reply: [reply] * len(requests)
        results = evaluate(CxrLM(model, reuse_finished=True), [TASK], options)
        assert values(results, TASK)["unread_images"] == 1
        assert stored(results).samples[0].reply == "Clear."


def lazy_requests(folder, read):
    write_manifest(folder)
    renderings = [Rendering(folder / f"{n}.png", (48, 64), None, load=read) for n in range(6)]
    return [request(LazyImage(each), number=n) for n, each in enumerate(renderings)]


def test_the_next_chunk_and_no_more_is_decoded_while_the_model_works(tmp_path):
    decoded = [threading.Event() for _ in range(6)]
    counts = [0] * 6

    def read(path, max_side):
        counts[int(path.stem)] += 1
        decoded[int(path.stem)].set()
        return load(path, max_side)

    def reply(level):
        start = level - level % 2
        assert all(each.wait(60) for each in decoded[start + 2 : start + 4])
        assert not any(each.is_set() for each in decoded[start + 4 :])
        assert not any(lazy_images_of(each)[0]._source.held for each in asked[:start])
        return REPORTS[level]

    asked = lazy_requests(tmp_path, read)
    assert CxrLM(Model(reply), chunk=2, journal=False).generate_until(asked) == REPORTS
    assert counts == [1] * 6


def test_a_chunk_beyond_the_memory_bound_is_decoded_on_demand(tmp_path, monkeypatch):
    monkeypatch.setattr(rounds, "CHUNK_BYTES", 2 * 48 * 64)
    asked = lazy_requests(tmp_path, load)
    model = Model(lambda _: sum(bool(lazy_images_of(each)[0]._source.held) for each in asked))
    assert CxrLM(model, journal=False).generate_until(asked) == [2] * 6


def test_an_image_that_vanishes_keeps_the_replies_before_it(tmp_path, home):
    asked = lazy_requests(tmp_path, load)
    model = Model(lambda _: (tmp_path / "4.png").unlink(missing_ok=True) or "Clear.")
    with pytest.raises(ImageError, match=r"4\.png is missing"):
        CxrLM(model, chunk=2, weights_id="m").generate_until(asked)
    (file,) = home.rglob("*.jsonl")
    assert file.read_text().count("Clear.") == 4


def test_too_few_replies_are_not_matched_by_guess():
    model = Model()
    model.generate_until = lambda requests: ["Clear."]
    with pytest.raises(SetupError, match="1 replies to 2 requests"):
        CxrLM(model, journal=False).generate_until([request(), request()])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pretrained=m", "Name a back end"),
        ("backend=hf_multimodal", "Did you mean hf-multimodal"),
        ("backend=cxr", "cannot wrap"),
        ("backend=dummy,chunk=0", "chunk must be"),
        ("backend=dummy,chunk=auto", "chunk must be"),
        ("backend=dummy,box_tokens=keep", "box_tokens must be true or false"),
        ("backend=dummy,chunk=true", "chunk must be"),
        ("backend=dummy,accept_failures=some", "accept_failures must be refused or all"),
        ("backend=dummy,journal=", "is empty"),
    ],
)
def test_a_mistake_in_the_arguments_is_named(arguments, message):
    with pytest.raises(SetupError, match=message):
        CxrLM.create_from_arg_string(arguments)
