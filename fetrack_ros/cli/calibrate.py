"""Calibrate a model's score on labelled recordings, so that it can tell when the target is gone."""

import logging
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from fetrack_ros.cli import options
from fetrack_ros.errors import InputError
from fetrack_ros.output import refuse_existing

_log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "recordings", nargs="+", type=Path, help="sequences with a groundtruth.txt row a frame"
    )
    parser.add_argument("--model", default="", help="default: the shipped model")
    options.add_device_option(parser)
    parser.add_argument("--out", type=Path, required=True, help="the calibrated model file")


def run(arguments: Namespace) -> None:
    from tqdm import tqdm

    from fetrack_ros.nn.loading import load_model, read_model
    from fetrack_ros.nn.model_file import write_model_file
    from fetrack_ros.sources.box_file import read_boxes
    from fetrack_ros.sources.opening import open_recording
    from fetrack_ros.tracking.tracker import Tracker
    from fetrack_ros.training.calibration import fit_calibration, outcomes_on_recording

    refuse_existing(arguments.out)
    labelled = []
    for path in arguments.recordings:
        if (recording := open_recording(path)).box_file is None:
            raise InputError(f"{path} has no groundtruth.txt")
        labelled.append(zip(recording, list(read_boxes(recording.box_file))))
    model = load_model(arguments.model, arguments.device)
    model.spec = replace(model.spec, calibration=None)
    tracker = Tracker(model)
    tracker.warm_up()
    outcomes = [
        outcome
        for frames in labelled
        for outcome in outcomes_on_recording(tracker, tqdm(frames, unit=" frames", disable=None))
    ]
    spec, network = read_model(arguments.model)
    write_model_file(arguments.out, replace(spec, calibration=fit_calibration(outcomes)), network)
    right = sum(is_right for _, is_right in outcomes)
    _log.info(
        "Wrote %s, from %d right and %d wrong boxes", arguments.out, right, len(outcomes) - right
    )
