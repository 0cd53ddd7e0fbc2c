"""Train FETrack-Small on pairs simulated from photos and videos."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fetrack_ros.cli import options
from fetrack_ros.training.schedule import Schedule


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("material", type=Path, help="a folder with photos/, objects/ and videos/")
    parser.add_argument(
        "--out", type=Path, required=True, help="the model file; a checkpoint is kept beside it"
    )
    parser.add_argument("--steps", type=options.at_least(1), default=Schedule.steps)
    parser.add_argument("--batch", type=options.at_least(2), default=Schedule.batch)
    parser.add_argument("--seed", type=options.at_least(0), default=Schedule.seed)
    options.add_device_option(parser)
    parser.add_argument(
        "--workers", type=options.at_least(0), default=1, help="processes that make pairs"
    )


def run(arguments: Namespace) -> None:
    from fetrack_ros.training.loop import train

    schedule = Schedule(steps=arguments.steps, batch=arguments.batch, seed=arguments.seed)
    train(arguments.material, arguments.out, schedule, arguments.device, arguments.workers)
