"""Trajectory files as people have them: TUM's, KITTI's, or any table with a header."""

from clipset.formats.trajectories.pose_list import PoseList, read_poses, starts_as_trajectory

__all__ = ["PoseList", "read_poses", "starts_as_trajectory"]
