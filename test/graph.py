"""Real ROS 2 processes on a private graph, and a node from which tests watch them."""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager, suppress

import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2DArray

from fetrack_ros.box import Box
from fetrack_ros.ros.process import private_graph, ros_running
from fetrack_ros.ros.topics import LATCHED

PATIENCE_S = 90


class Graph:
    def __init__(self, folder):
        self.node = Node("probe")
        self.heard = defaultdict(list)
        self._folder, self._processes = folder, {}
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.listen(Detection2DArray, "tracker/detections")
        self.listen(String, "tracker/state", LATCHED)
        self.listen(DiagnosticArray, "/diagnostics")

    def start(self, *command):
        log = self._folder / f"process{len(self._processes)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                list(map(str, command)), stdout=file, stderr=file, start_new_session=True
            )
        self._processes[process] = log
        return process

    def start_tracker(self, *parameters, ready=True):
        options = [word for parameter in parameters for word in ("-p", parameter)]
        module = "fetrack_ros.ros.tracker_node"
        process = self.start(sys.executable, "-m", module, "--ros-args", *options)
        if ready:
            self.until(lambda: self.state)
        return process

    def replay(self, *arguments):
        process = self.start(sys.executable, "-m", "fetrack_ros", "replay", *arguments)
        assert self.exit_code(process) == 0, self.log(process)

    def listen(self, message_type, topic, qos=1000):
        self.node.create_subscription(message_type, topic, self.heard[topic].append, qos)
        return self.heard[topic]

    def publisher(self, message_type, topic, qos=1000):
        """Returns once someone has subscribed."""
        publisher = self.node.create_publisher(message_type, topic, qos)
        self.until(publisher.get_subscription_count)
        self.pause(0.2)
        return publisher

    def reset(self):
        client = self.node.create_client(Trigger, "tracker/reset")
        self.until(client.service_is_ready)
        self.until(client.call_async(Trigger.Request()).done)

    def until(self, condition):
        end_s = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < end_s, "\n".join(map(self.log, self._processes))
            self._executor.spin_once(0.005)

    def pause(self, seconds):
        end_s = time.monotonic() + seconds
        self.until(lambda: time.monotonic() >= end_s)

    def exit_code(self, process):
        self.until(lambda: process.poll() is not None)
        return process.returncode

    def interrupt(self, process):
        """Ctrl-C, which a terminal sends to the whole process group."""
        os.killpg(process.pid, signal.SIGINT)
        return self.exit_code(process)

    def log(self, process):
        return self._processes[process].read_text()

    def close(self):
        for process in self._processes:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGINT)
                process.wait(10)
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()
        self.node.destroy_node()

    @property
    def state(self):
        return next((message.data for message in reversed(self.heard["tracker/state"])), None)

    @property
    def boxes(self):
        return [
            next((Box.of_message(each.bbox) for each in message.detections), None)
            for message in self.heard["tracker/detections"]
        ]

    def diagnostics(self):
        """The next report's values."""
        reports = self.heard["/diagnostics"]
        self.pause(0.6)
        reports.clear()
        self.until(lambda: reports)
        return {pair.key: pair.value for pair in reports[-1].status[0].values}


@contextmanager
def running_graph(folder, monkeypatch):
    for name, value in {**private_graph(), "ROS_LOG_DIR": str(folder)}.items():
        monkeypatch.setenv(name, value)
    with ros_running([]):
        graph = Graph(folder)
        try:
            yield graph
        finally:
            graph.close()
