"""Trajectory files as people have them: TUM's, KITTI's, or any table with a header."""

from clipset.formats.trajectories.pose_list import PoseList, read_poses, why_no_trajectory

__all__ = ["PoseList", "read_poses", "why_no_trajectory"]
