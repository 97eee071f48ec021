"""Random histories of a user's folder and its dataset, with runs that are stopped anywhere."""

import json
import os
import random
import shutil
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pytest

import clipset
from annotate.execution.recaption import caption_dataset
from clipset import InputError
from clipset.store.folder import DatasetFolder
from tests.annotate.short_clips import labels, move, put_poses, put_video, run, seed_of

pytestmark = pytest.mark.usefixtures("ray_cluster")

SEEDS = range(6)
FOLDERS = ["", "sub", "train", "test", "test/day"]
STEPS, MAX_FILES = 60, 7


@dataclass
class File:
    seed: int
    shift: float | None = None
    """Of its poses, if it has a pose file."""


@contextmanager
def before_change(number, action):
    """Act just before that one of the changes that the main thread makes to the dataset."""
    left = [number]

    def counting(real):
        def change(*arguments, **options):
            if threading.current_thread() is threading.main_thread():
                left[0] -= 1
                if left[0] == 0:
                    action()
            return real(*arguments, **options)

        return change

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", counting(os.fsync))  # Before each file takes its place.
        patch.setattr(DatasetFolder, "remove_log", counting(DatasetFolder.remove_log))
        yield


class History:
    """What the user does, and what the dataset must hold after it."""

    def __init__(self, folder, seed):
        self.folder, self.random = folder, random.Random(seed)
        self.root, self.output = folder / "in", folder / "out"
        self.files = {}
        self.stored, self.captions, self.readers = set(), {}, []

    def path(self, name, suffix=".mp4"):
        return self.root / f"{name}{suffix}"

    def some_name(self):
        return self.random.choice(sorted(self.files))

    def names_of(self, seed):
        return [name for name, file in self.files.items() if file.seed == seed]

    def free_name(self):
        """Pose files must differ in their names alone, so no two files share one."""
        used = {name.rpartition("/")[2] for name in self.files}
        stem = self.random.choice(sorted(set("abcdefgh") - used))
        return f"{self.random.choice(FOLDERS)}/{stem}".lstrip("/")

    def add(self):
        unused = sorted(set(SEEDS) - {file.seed for file in self.files.values()})
        if unused and len(self.files) < MAX_FILES:
            name, seed = self.free_name(), self.random.choice(unused)
            self.put(name, seed)

    def put(self, name, seed):
        self.path(name, ".txt").unlink(missing_ok=True)
        put_video(self.path(name), seed)
        self.files[name] = File(seed)

    def overwrite(self):
        if unused := sorted(set(SEEDS) - {file.seed for file in self.files.values()}):
            self.put(self.some_name(), self.random.choice(unused))

    def move(self):
        name, to = self.some_name(), self.free_name()
        for suffix in (".mp4", ".txt"):
            if self.path(name, suffix).exists():
                move(self.path(name, suffix), self.path(to, suffix))
        self.files[to] = self.files.pop(name)

    def delete(self):
        if len(self.files) > 1:
            del self.files[name := self.some_name()]
            self.path(name).unlink(), self.path(name, ".txt").unlink(missing_ok=True)

    def edit_poses(self):
        file = self.files[name := self.some_name()]
        if len(self.names_of(file.seed)) > 1:
            return  # Two pose files for one video would ask for two clips.
        file.shift = self.random.choice([0.0, 1.0, 2.0])
        put_poses(self.path(name, ".txt"), file.seed, shift=file.shift)

    def save_poses_again(self):
        if (poses := self.path(self.some_name(), ".txt")).exists():
            poses.write_text(poses.read_text(), newline="\r\n")

    def copy(self):
        if self.files[name := self.some_name()].shift is None and len(self.files) < MAX_FILES:
            self.put(self.free_name(), self.files[name].seed)

    def annotate_one_folder(self):
        folder = self.path(self.some_name()).parent
        run(folder, self.output)
        self.annotate()

    def annotate_a_broken_file(self):
        video = self.path(self.some_name())
        whole = video.read_bytes()
        video.write_bytes(whole[:100])
        with suppress(InputError):  # It may be the only one.
            run(self.root, self.output)
        assert any(video.name in why for why in clipset.open(self.output).rejected.values())
        video.write_bytes(whole)
        self.annotate()

    def rename_input(self):
        self.root = self.root.rename(self.folder / f"in{self.random.random()}")

    def keep_only_shards(self):
        shutil.rmtree(self.output / "meta")
        self.readers.clear()  # They may need meta/replaced.

    def caption(self):
        clip = self.random.choice(list(clipset.open(self.output)))
        text = f"Caption {self.random.random()}."
        (self.folder / "captions.json").write_text(json.dumps({clip.id: text}))
        assert caption_dataset(self.output, captions_file=self.folder / "captions.json") == 1
        self.captions[seed_of(clip)] = text

    def press_ctrl_c(self):
        def interrupt():
            raise KeyboardInterrupt

        with suppress(KeyboardInterrupt), before_change(self.random.randint(1, 12), interrupt):
            run(self.root, self.output)
        self.check_any_time()
        self.annotate()

    def kill(self):
        """The dataset goes back to what it was at some moment of a run."""
        left = self.folder / "killed"
        with before_change(self.random.randint(1, 12), lambda: shutil.copytree(self.output, left)):
            run(self.root, self.output)
        if left.exists():
            shutil.rmtree(self.output), left.rename(self.output)
        self.check_any_time()
        self.annotate()

    def annotate(self):
        run(self.root, self.output)
        self.stored |= {file.seed for file in self.files.values()}
        self.check_any_time()
        clips = {seed_of(clip): clip for clip in clipset.open(self.output)}
        assert sorted(map(seed_of, clipset.open(self.output))) == sorted(self.stored)
        assert {seed: clips[seed].caption for seed in self.captions} == self.captions
        for name, file in self.files.items():
            clip, copies = clips[file.seed], self.names_of(file.seed)
            assert clip.source.removesuffix(".mp4") in copies
            split = clip.source.partition("/")[0]
            assert clip.split == "test" or not any(each.startswith("test/") for each in copies)
            if file.shift is not None or clip.reference_camera_from_world is None:
                assert clip.split == (split if split in ("train", "test") else None)
            if file.shift is not None:
                given = clipset.formats.pose_file.read_pose_file(self.path(name, ".txt"))
                assert (clip.reference_camera_from_world == given.camera_from_world).all()
        assert not clipset.open(self.output).rejected
        again = run(self.root, self.output)
        if again.copies:  # One whose row gave way to a clip with poses is read once more.
            again = run(self.root, self.output)
        assert not again.stage_seconds
        self.readers += clips.items()

    def check_any_time(self):
        labels(self.output)
        assert self.stored <= set(map(seed_of, clipset.open(self.output)))
        assert all(seed_of(clip) == seed for seed, clip in self.readers)


@pytest.mark.parametrize("seed", range(3))
def test_each_footage_is_there_once_whatever_happens(seed, tmp_path):
    history = History(tmp_path, seed)
    history.add(), history.annotate()
    changes = ["add", "overwrite", "move", "delete", "edit_poses", "edit_poses"]
    changes += ["save_poses_again", "rename_input", "caption", "copy"]
    runs = ["annotate", "press_ctrl_c", "kill", "annotate_one_folder", "annotate_a_broken_file"]
    for _ in range(STEPS):
        step = history.random.choice([*changes, *changes, *runs])
        print(step, history.files)
        getattr(history, step)()
        if step == "annotate" and history.random.random() < 0.3:
            history.keep_only_shards()
    history.annotate()
