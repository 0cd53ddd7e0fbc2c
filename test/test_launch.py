"""The launch file under the real `ros2 launch`."""

import re
import shutil

import pytest
from support import FRAMES, truth_of

from fetrack_ros import Box
from fetrack_ros.evaluation.scores import success_percent

pytest.importorskip("launch_ros", reason="needs a ROS 2 installation with launch")
pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="needs the ros2 command")


def launch(graph, *arguments):
    return graph.start("ros2", "launch", "fetrack_ros", "tracker.launch.py", *arguments)


def assert_stops_cleanly(graph, process):
    assert graph.interrupt(process) == 0
    log = graph.log(process)
    assert log.count("process started") == log.count("process has finished cleanly"), log
    assert not re.search("Traceback|ERROR", log), log


def test_the_demo_source(graph):
    process = launch(graph, "source:=demo")
    graph.until(lambda: sum(map(bool, graph.boxes)) >= 40)
    assert "FETrack-Small" in graph.log(process)
    assert_stops_cleanly(graph, process)


@pytest.mark.parametrize("kind", ["felt_v1", "felt_v2", "bag"])
def test_a_recording_as_the_source(graph, request, scene, kind):
    process = launch(graph, f"source:={request.getfixturevalue(kind)}")
    graph.until(lambda: len(graph.boxes) == FRAMES)
    assert success_percent(graph.boxes, truth_of(scene)) > 65
    assert_stops_cleanly(graph, process)


def test_the_default_launch_takes_a_box_a_namespace_and_a_drivers_topics(graph, bag):
    from vision_msgs.msg import Detection2DArray

    answers = graph.listen(Detection2DArray, "/left/tracker/detections")
    topics = "image_topic:=/cam/image_raw", "events_topic:=/cam/events"
    process = launch(graph, "namespace:=left", "box:=10,20,30,40", "device:=cpu", *topics)
    remaps = "-r", "__ns:=/left", "-r", "image:=/cam/image_raw", "-r", "events:=/cam/events"
    graph.replay(bag, "--lockstep", "--ros-args", *remaps)
    graph.until(lambda: len(answers) == FRAMES)
    assert Box.of_message(answers[0].detections[0].bbox) == Box(10, 20, 30, 40)
    assert_stops_cleanly(graph, process)


def test_the_box_argument_outranks_the_parameter_file_and_the_recording(graph, bag, tmp_path):
    (tmp_path / "mine.yaml").write_text("/**: {ros__parameters: {box: '5,5,30,30'}}")
    launch(graph, f"source:={bag}", f"params_file:={tmp_path}/mine.yaml", "box:=10,20,30,40")
    graph.until(lambda: graph.boxes)
    assert graph.boxes[0] == Box(10, 20, 30, 40)


def test_ctrl_c_during_start_up(graph):
    process = launch(graph, "source:=demo")
    graph.until(lambda: graph.log(process).count("process started") == 2)
    graph.pause(1.0)
    assert_stops_cleanly(graph, process)


def test_a_missing_recording_ends_the_launch_with_its_cause(graph):
    process = launch(graph, "source:=/no/such/recording")
    graph.exit_code(process)
    assert "/no/such/recording does not exist" in graph.log(process)
