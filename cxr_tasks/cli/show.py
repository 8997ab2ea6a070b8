"""Print the exact prompt, images and reference of a task's first studies."""

import argparse
from pathlib import Path

from cxr_tasks.cli.arguments import add_metadata, options_from
from cxr_tasks.cli.pictures import save_image
from cxr_tasks.core.errors import SetupError

EXAMPLES = """
  cxr-tasks show cxr_demo
  cxr-tasks show cxr_findings --limit 5 --images seen/
  cxr-tasks show cxr_demo --metadata cxr_control=shuffled
  cxr-tasks show cxr_demo_grounded --model Qwen/Qwen2.5-VL-7B-Instruct"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK")
    parser.add_argument(
        "--limit", type=int, default=3, metavar="N", help="how many studies (default: 3)"
    )
    parser.add_argument(
        "--images", type=Path, metavar="FOLDER", help="save the pixels that a model is sent"
    )
    parser.add_argument(
        "--model", default="", metavar="NAME", help="the model, whose name tells its box dialect"
    )
    add_metadata(parser)


def run(arguments: argparse.Namespace) -> int:
    from cxr_tasks.tasks import presentation, questions
    from cxr_tasks.tasks.registry import Task

    if arguments.limit < 1:
        raise SetupError("--limit must be 1 or more.")
    task = Task.named(arguments.task)
    options = options_from(arguments, task)
    question_set = questions.for_task(task, options)
    asked = question_set.questions[: arguments.limit]
    sizes = questions.check_images(asked)
    shown = presentation.for_task(task, options, asked, arguments.model)
    print(f"{task.name}: {question_set.summary()}\n{shown.signed(question_set.signature)}")
    for number, sample in enumerate(shown.samples(asked, sizes)):
        print(f"\n--- {sample.id}")
        renderings = shown.renderings(asked[number], sizes)
        for place, image in enumerate(sample.images):
            own, sent = (" x ".join(map(str, size)) for size in (image.size_px, image.sent_px))
            print(f"Image: {image.path} ({image.view}, {own}, sent as {sent})")
            if image.replaced_by:
                print(f"Replaced by: {image.replaced_by}")
            if arguments.images:
                target = arguments.images / f"{number + 1}-{place + 1}.png"
                save_image(renderings[place].pixels(), target)
                print(f"Saved: {target}")
        print(f"Prompt:\n{sample.prompt}\nReference:\n{sample.reference}")
    return 0
