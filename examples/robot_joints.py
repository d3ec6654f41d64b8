"""Fit Stribeck friction to three joints of a robot arm, from the mean torque at constant speeds."""

import os
import sys
from pathlib import Path

from scipy.io import loadmat

import blockid as bi

folder = os.environ.get("BLOCKID_DATA") or sys.exit(
    "Set BLOCKID_DATA to a folder with robot_joints/joint_t_v_mean_without_g.mat, "
    "which is published at https://github.com/yinzikang/friction-identification"
)
joints = loadmat(Path(folder, "robot_joints", "joint_t_v_mean_without_g.mat"))["joint_t_v_mean"][0]

model = bi.SignalGraph(
    {
        "speed": bi.Input(),
        "friction": bi.Stribeck.unknown()("speed"),
        "offset": bi.Constant(bi.Free()),
        "torque": bi.Sum("++")("friction", "offset"),
    }
)
fits = {}
for joint in (1, 4, 6):
    torque, speed = joints[joint - 1].T
    sliding = abs(speed) > 0.002  # A joint that sticks has no one torque for its speed.
    fits[joint] = bi.PEM().attach(model, ["speed", "torque"]).fit({"speed": speed[sliding], "torque": torque[sliding]})
    print(f"Joint {joint}: RMSE {fits[joint].compare().rmse:.3f}\n{fits[joint]}\n")
